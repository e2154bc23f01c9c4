//! Saving, viewing, loading and upgrading, beside rkyv, savefile, bitcode, wincode, MessagePack and `memcpy`.

mod actors;
mod builds;
mod contenders;
mod files;
mod rows;
mod transforms;
mod views;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use contenders::{CHECKED, PEERS, Saved, UNCHECKED};
use relayout_bench::chart::{self, Bar, Panel};
use relayout_bench::{Results, Table, workloads};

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
        let panels = CHARTED.iter().filter_map(|title| table.race(title)).map(times);
        std::fs::write(path, chart::draw(&Vec::from_iter(panels.chain([sizes()]))))?;
    }
    Ok(())
}

fn scaling(table: &mut Table) {
    transforms::scaling(table);
    actors::scaling(table);
}

fn bar(name: &str, value: f64, unit: &str) -> Bar {
    Bar { name: name.to_owned(), value, label: format!("{value:.1} {unit}"), is_ours: name.starts_with(CHECKED) }
}

fn times(results: &Results) -> Panel {
    let is_shown = |name: &str| [CHECKED, UNCHECKED].contains(&name) || PEERS.iter().any(|peer| name.starts_with(peer));
    let rows = results.rows.iter().filter(|(name, ..)| is_shown(name));
    let bars = rows.map(|(name, seconds, _)| bar(name, seconds * 1e3, "ms")).collect();
    Panel { title: results.title.replace('`', ""), bars, mark: None }
}

fn sizes() -> Panel {
    let saved = Saved::new(&workloads::actors(actors::ROWS));
    let bars = saved.all().map(|(name, bytes)| bar(name, bytes.len() as f64 / 1e6, "MB")).into();
    Panel { title: "actors: size, uncompressed".to_owned(), bars, mark: None }
}
