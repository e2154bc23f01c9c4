//! Saving, loading and upgrading many shapes of data, beside rkyv, bitcode, wincode and savefile.
//!
//! It rebuilds quickly after a change to relayout, its races are short, and it can run one contender for a profiler.

macro_rules! storable {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, relayout::Relayout)]
        $item
    )*};
}

#[macro_use]
mod declare;
mod data;

/// Declares the struct with its added field.
macro_rules! growing {
    ($($tokens:tt)*) => { declare! { $($tokens)* } };
}

#[path = "data.rs"]
#[allow(clippy::duplicate_mod, reason = "this is the second version of the types")]
mod grown;

#[path = "../../src/chart.rs"]
mod chart;
#[path = "../../src/edits.rs"]
mod edits;
mod options;
#[path = "../../src/ours.rs"]
mod ours;
mod overview;
mod recorded;
mod shapes;
mod sizes;
mod transforms;
#[path = "../../src/workloads.rs"]
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod workloads;

use std::error::Error;
use std::process::ExitCode;

use options::Options;
use relayout_bench_peers::{Race, Table, allocator};

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("{error}\n\n{}", options::usage());
    ExitCode::from(2)
}

fn run() -> Result<(), Box<dyn Error>> {
    if std::env::args().any(|argument| argument == "--help") {
        println!("{}", options::usage());
        return Ok(());
    }
    let options = Options::parse(std::env::args().skip(1))?;
    if let Some(path) = &options.chart {
        return overview::draw(path);
    }
    if options.no_huge_pages {
        allocator::refuse_huge_pages()?;
    }
    let (mut table, mut sizes) = (Table::default(), sizes::Sizes::default());
    for shape in shapes::SHAPES.iter().filter(|shape| options.has_shape(shape.name)) {
        (shape.run)(shape, &options, &mut table);
        if options.names_operation(sizes::OPERATION) {
            (shape.sizes)(shape, &options, &mut table, &mut sizes);
        }
    }
    if let Some(folder) = &options.recordings {
        sizes.race_recordings(folder, &options, &mut table)?;
    }
    sizes.add_mean(&mut table);
    if options.has_shape(transforms::NAME) {
        transforms::run(&options, &mut table);
    }
    if options.once.is_none() {
        println!("\n{table}");
    }
    Ok(())
}
