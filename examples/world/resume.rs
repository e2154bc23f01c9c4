//! Goes on simulating from a mapped save, without loading it.

use std::path::Path;

use relayout::{Archive, Relayout, Writer};

use crate::Result;
use crate::crowd::{Sighting, ends};

/// How many frames a resumed simulation runs for.
pub const FRAMES: u32 = 100;

/// A person in motion. `repr(C)` gives it the layout in memory that it has in the file, so its rows are used in place.
#[derive(Relayout, Clone, Debug, PartialEq)]
#[repr(C)]
pub struct Walker {
    pub position: [f32; 2],
    /// In cm for each frame.
    pub velocity: [f32; 2],
}

/// Everyone where they were last seen, at their mean velocity.
pub fn walkers(crowd: &[Sighting]) -> Vec<Walker> {
    let walker = |(first, last): (&Sighting, &Sighting)| {
        let frames = (last.frame - first.frame).max(1) as f32;
        Walker { position: [last.x, last.y], velocity: [(last.x - first.x) / frames, (last.y - first.y) / frames] }
    };
    ends(crowd).into_values().map(walker).collect()
}

/// The middle of the crowd. This function and the next are ordinary game code, which knows nothing of archives.
fn centre(walkers: &[Walker]) -> [f64; 2] {
    [0, 1].map(|axis| walkers.iter().map(|walker| f64::from(walker.position[axis])).sum::<f64>() / walkers.len() as f64)
}

/// Moves everyone on by one frame.
fn step(walkers: &mut [Walker]) {
    for Walker { position, velocity } in walkers {
        *position = [position[0] + velocity[0], position[1] + velocity[1]];
    }
}

/// Says where the crowd is, from the rows as they lie in the archive.
pub fn describe(archive: &Archive) -> Result<String> {
    let walkers = archive.slice::<Walker>("walkers")?;
    let ([x, y], how) = (centre(&walkers), if walkers.is_in_place() { "in place" } else { "copied" });
    Ok(format!("{} walkers, {how}, centred on ({x:.1}, {y:.1})", walkers.len()))
}

/// Steps the saved walkers, and saves them to `path` with the other managers. Returns whether they were mapped.
pub fn step_and_save(archive: &Archive, path: &Path) -> Result<bool> {
    // Only the pages that `step` changes are copied, and the file stays as it is.
    let mut walkers = archive.slice_mut::<Walker>("walkers")?;
    (0..FRAMES).for_each(|_| step(&mut walkers));

    let mut writer = Writer::create(path)?;
    writer.add("walkers", &walkers)?;
    writer.keep_rest(archive)?;
    writer.finish()?;
    Ok(walkers.is_in_place())
}

/// Compares both saves with a simulation that was never saved.
pub fn check(first: &Archive, resumed: &Archive, walkers: &[Walker]) -> Result<()> {
    if first.load::<Vec<Walker>>("walkers")? != walkers {
        return Err("resuming changed the first save".into());
    }
    let mut expected = walkers.to_vec();
    (0..FRAMES).for_each(|_| step(&mut expected));
    if *resumed.slice::<Walker>("walkers")? != *expected || resumed.digest() != first.digest() {
        return Err("the resumed save differs from a simulation that never stopped".into());
    }
    Ok(())
}
