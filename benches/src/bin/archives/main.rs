//! Saving, viewing, loading and upgrading, beside rkyv, savefile, bitcode, MessagePack and `memcpy`.

mod actors;
mod builds;
mod chart;
mod contenders;
mod files;
mod rows;
mod transforms;
mod views;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use chart::Panel;
use contenders::Saved;
use relayout_bench::{Table, workloads};

/// A group of races, by the name that selects it.
type Group = (&'static str, fn(&mut Table));

const GROUPS: &[Group] = &[
    ("copy", transforms::copy),
    ("load", transforms::load),
    ("upgrade", transforms::upgrade),
    ("map", files::view),
    ("views", views::run),
    ("file", files::load),
    ("flagged", rows::flagged),
    ("actors", actors::run),
    ("small", rows::small),
    ("huge-pages", transforms::huge_pages),
    ("scaling", scaling),
    ("dev", builds::run),
    ("compile", builds::compile),
];

/// The races that the chart shows.
const CHARTED: &[&str] = &[
    "transforms: save into a reused buffer",
    "transforms: load into a new `Vec`",
    "transforms: four edits",
    "transforms: load into a new `Vec`, huge pages for all",
    "actors: save",
    "actors: load",
    "actors: add a field",
];

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    let groups = Vec::from_iter(GROUPS.iter().map(|group| group.0)).join(" ");
    eprintln!("{error}\nusage: archives [--crowd CSV] [--chart SVG] [GROUP...]\ngroups: {groups}");
    ExitCode::from(2)
}

fn run() -> Result<(), Box<dyn Error>> {
    let (mut wanted, mut crowd, mut chart) = (Vec::new(), None, None);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut path = || arguments.next().map(PathBuf::from).ok_or(format!("{argument} needs a path"));
        match &*argument {
            "--crowd" => crowd = Some(path()?),
            "--chart" => chart = Some(path()?),
            name => wanted.push(GROUPS.iter().find(|group| group.0 == name).ok_or(format!("no group `{name}`"))?),
        }
    }
    if wanted.is_empty() {
        wanted.extend(GROUPS);
    }

    let mut table = Table::default();
    if let Some(path) = crowd {
        rows::crowd(&mut table, &path).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    wanted.iter().for_each(|(_, run)| run(&mut table));
    println!("\n{table}");
    if let Some(path) = chart {
        let times = CHARTED.iter().filter_map(|title| table.race(title)).map(Panel::of_times);
        std::fs::write(path, chart::draw(&Vec::from_iter(times.chain([sizes()]))))?;
    }
    Ok(())
}

fn scaling(table: &mut Table) {
    transforms::scaling(table);
    actors::scaling(table);
}

fn sizes() -> Panel {
    let saved = Saved::new(&workloads::actors(actors::ROWS));
    let bar = |(name, bytes): (&str, &[u8])| {
        (name.to_owned(), bytes.len() as f64, format!("{:.1} MB", bytes.len() as f64 / 1e6))
    };
    Panel { title: "actors: size, uncompressed".to_owned(), bars: saved.all().map(bar).into() }
}
