//! The whole job: build a world, save it, map it, query it in place, resume it, and load it into edited structs.
//!
//! `cargo run --release --example world` simulates a crowd. Add the path of a CSV file with the
//! columns `frame`, `id`, `x`, `y` and `height` (in cm) to use a recorded one.

mod after;
mod before;
mod crowd;
mod resume;

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use relayout::{Archive, Archived, Policy, Report, Writer};

use crowd::Sighting;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: world [CSV]\nThe file needs the columns frame, id, x, y and height.";

fn main() -> ExitCode {
    let result = match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [] => run(&crowd::simulate()),
        [flag] if flag == "-h" || flag == "--help" => {
            println!("{USAGE}");
            Ok(())
        }
        [path] => crowd::read(Path::new(path)).and_then(|crowd| run(&crowd)),
        _ => Err(USAGE.into()),
    };
    if let Err(error) = result {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(crowd: &[Sighting]) -> Result<()> {
    let world = before::World::new(crowd);
    println!("World: {} sightings of {} people", crowd.len(), world.people.len());

    // Removed, with the archive in it, when this function returns.
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("world.rly");
    let mut timings = Vec::new();
    timed(&mut timings, "save and sync", || save(&world, &path))?;

    // SAFETY: the file is in a folder of our own, and nothing writes to it from here on.
    #[allow(unsafe_code)]
    let archive = timed(&mut timings, "map", || Ok(unsafe { Archive::map(&path) }?))?;
    println!("Archive: {} bytes", archive.as_bytes().len());
    println!("In place: {}", timed(&mut timings, "view and query", || query(&archive))?);
    println!("Slice: {}", timed(&mut timings, "slice and average", || resume::describe(&archive))?);

    let later = folder.path().join("later.rly");
    let was_mapped = timed(&mut timings, "resume and save", || resume::step_and_save(&archive, &later))?;
    let (resumed, source) = (Archive::open(&later)?, if was_mapped { "a private mapping" } else { "a copy" });
    resume::check(&archive, &resumed, &world.walkers)?;
    println!("Resumed from {source} for {} frames: {}", resume::FRAMES, resume::describe(&resumed)?);

    let (upgraded, report) = timed(&mut timings, "load and upgrade", || load(&archive))?;
    println!("\nReport:\n{}", report.to_string().trim_end());
    check(&upgraded, &world, crowd)?;
    println!("\nChecked: all {} upgraded rows match the input", crowd.len());

    println!("\nTimings:");
    timings.iter().for_each(|(step, milliseconds)| println!("{step:<18}{milliseconds:>8.3} ms"));
    Ok(())
}

fn save(world: &before::World, path: &Path) -> Result<()> {
    let mut writer = Writer::create(path)?;
    writer.add("tracks", &world.tracks)?;
    writer.add("people", &world.people)?;
    writer.add("index", &world.index)?;
    writer.add("walkers", &world.walkers)?;
    writer.finish()?;
    Ok(())
}

/// Finds who was seen furthest east. Each view points into the mapped file: no row is copied.
fn query(archive: &Archive) -> Result<String> {
    let tracks = archive.view::<before::Tracks>("tracks")?;
    let people = archive.view::<Vec<before::Person>>("people")?;
    let index = archive.view::<HashMap<u32, u32>>("index")?;

    let east = tracks.positions.iter().map(|position| position.x.to_native());
    let (row, x) = east.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).ok_or("nobody was seen")?;
    let slot = index.get(&tracks.ids[row].to_native()).ok_or("a track has no person")?;
    let person = &people[slot.to_native() as usize];
    let doing = match &person.gait {
        Archived::<before::Gait>::Standing => "standing".to_owned(),
        Archived::<before::Gait>::Walking { distance } => format!("on a walk of {distance:.0} cm"),
    };
    Ok(format!("{} got furthest east, to x = {x} in frame {}, {doing}", person.name, tracks.frames[row]))
}

/// Loads the same file as the next build of the game would, with no word of the old types.
fn load(archive: &Archive) -> Result<(after::World, Report)> {
    let (tracks, mut report) = archive.load_with("tracks", Policy::Standard)?;
    let (people, of_people) = archive.load_with("people", Policy::Standard)?;
    let (index, of_index) = archive.load_with("index", Policy::Standard)?;
    report.append(of_people);
    report.append(of_index);
    Ok((after::World { tracks, people, index }, report))
}

/// Compares each upgraded row with the input that it came from.
fn check(new: &after::World, old: &before::World, crowd: &[Sighting]) -> Result<()> {
    let tracks = &new.tracks;
    if [tracks.frames.len(), tracks.ids.len(), tracks.positions.len(), tracks.visible.len()] != [crowd.len(); 4] {
        return Err("an upgraded column has the wrong length".into());
    }
    for (row, seen) in crowd.iter().enumerate() {
        let saved = &old.people[old.index[&seen.id] as usize];
        let gait = match saved.gait {
            before::Gait::Standing => after::Gait::Idle,
            before::Gait::Walking { distance } => after::Gait::Walking { distance: distance.into() },
        };
        let person = after::Person { gait, name: saved.name.clone(), height_cm: seen.height, stamina: 100 };
        let position = after::Position { x: seen.x, y: seen.y, z: 0.0 };
        let expected = (seen.frame.into(), seen.id.into(), &position, true, Some(&person));

        let person = new.index.get(&tracks.ids[row]).and_then(|&slot| new.people.get(slot as usize));
        let found = (tracks.frames[row], tracks.ids[row], &tracks.positions[row], tracks.visible[row], person);
        if found != expected {
            return Err(format!("row {row} was loaded as {found:?}, not {expected:?}").into());
        }
    }
    Ok(())
}

fn timed<T>(timings: &mut Vec<(&str, f64)>, step: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let value = work()?;
    timings.push((step, start.elapsed().as_secs_f64() * 1e3));
    Ok(value)
}
