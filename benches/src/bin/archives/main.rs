//! Saving, viewing, loading and upgrading, beside rkyv, savefile, bitcode, MessagePack and `memcpy`.

mod actors;
mod contenders;
mod transforms;

use std::process::ExitCode;

use relayout_bench::Table;

/// A group of races, by the name that selects it.
type Group = (&'static str, fn(&mut Table));

const GROUPS: &[Group] = &[
    ("copy", transforms::copy),
    ("load", transforms::load),
    ("upgrade", transforms::upgrade),
    ("actors", actors::run),
    ("scaling", actors::scaling),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = wanted.iter().find(|name| GROUPS.iter().all(|group| group.0 != *name)) {
        eprintln!("no group `{unknown}`; the groups: {}", Vec::from_iter(GROUPS.iter().map(|group| group.0)).join(" "));
        return ExitCode::from(2);
    }
    let mut table = Table::default();
    for (name, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run(&mut table);
        }
    }
    println!("\n{table}");
    ExitCode::SUCCESS
}
