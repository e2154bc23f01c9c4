//! The chart of every shape, with and without huge pages.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

use relayout_bench_peers::PEERS;

use crate::chart::{self, Bar, Panel};

/// Each panel's title, and the work of the table's rows that it shows, after the shape's name.
const PANELS: &[(&str, &[&str])] = &[
    ("save", &["save", "save, no checksum"]),
    ("load", &["load"]),
    ("load_into", &["load, `load_into`"]),
    ("load after an edit", &["load, a field added", "four edits"]),
];

/// Runs this program twice with its other arguments, since a process keeps the huge pages that it has been given.
pub fn draw(path: &Path) -> Result<(), Box<dyn Error>> {
    let mut arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--no-huge-pages"));
    while let Some(at) = arguments.iter().position(|argument| argument == "--chart") {
        arguments.drain(at..at + 2);
    }
    let mut tables = Vec::new();
    for (pages, flag) in [("huge pages on request", None), ("no huge pages", Some("--no-huge-pages"))] {
        let output =
            Command::new(std::env::current_exe()?).args(&arguments).args(flag).stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(format!("the run with {pages} failed").into());
        }
        let table = String::from_utf8(output.stdout)?;
        println!("\n# With {pages}\n{table}");
        tables.push((pages, table));
    }
    let panels = PANELS.iter().flat_map(|(title, works)| {
        tables.iter().map(move |(pages, table)| Panel {
            title: format!("{title}, {pages}: ratio of times"),
            bars: table.lines().filter_map(|row| bar(row, works)).collect(),
            mark: Some(1.0),
        })
    });
    Ok(std::fs::write(path, chart::draw(&Vec::from_iter(panels.filter(|panel| !panel.bars.is_empty()))))?)
}

/// The bar for a row of a `Table`, if it compares one of `works` with a peer.
fn bar(row: &str, works: &[&str]) -> Option<Bar> {
    let [_, work, _, beside, ratio, ..] = Vec::from_iter(row.split('|').map(str::trim))[..] else { return None };
    let (shape, work) = work.split_once(": ").filter(|(_, work)| works.contains(work))?;
    let peer = PEERS.iter().find(|peer| beside.starts_with(*peer))?;
    let has_checksum = shape == crate::transforms::NAME && !work.ends_with("no checksum");
    let name = if has_checksum { format!("{shape}, checksum") } else { shape.to_owned() };
    Some(Bar { name, value: ratio.parse().ok()?, label: format!("{ratio} × {peer}"), is_ours: true })
}
