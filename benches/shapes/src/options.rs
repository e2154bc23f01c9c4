//! The command line.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use relayout_bench_peers::{PEERS, Race, Results};

use crate::ours::OURS;
use crate::{shapes, transforms};

pub struct Options {
    shapes: Vec<String>,
    operations: Vec<String>,
    scale: f64,
    patience: Duration,
    times: u32,
    pub once: Option<String>,
    pub checksums: bool,
    pub no_huge_pages: bool,
    pub chart: Option<PathBuf>,
    pub recordings: Option<PathBuf>,
}

fn shape_names() -> Vec<&'static str> {
    shapes::SHAPES.iter().map(|shape| shape.name).chain([transforms::NAME]).collect()
}

pub fn usage() -> String {
    format!(
        "usage: shapes [OPTION...] [SHAPE...] [OPERATION...]
shapes: {}
operations: {} (`sizes` runs only if it is named)
operations on transforms: {}
  --scale X         multiply the number of rows by X
  --seconds X       give each race X seconds, and at least 7 rounds (default 0.7)
  --checksums       turn our checksums on; on transforms, each contender's name says if they are
  --no-huge-pages   refuse huge pages to the process (Linux only)
  --once CONTENDER  run only this contender of one shape and operation, inside the function `measured`
  --times N         with --once, call `measured` N times
  --recordings DIR  run `sizes` on cars.csv and crowd.csv in DIR too
  --chart SVG       run with and without huge pages, and draw the ratios",
        shape_names().join(" "),
        shapes::OPERATIONS.join(" "),
        transforms::OPERATIONS.join(" "),
    )
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Options, Box<dyn Error>> {
        let mut options = Options {
            shapes: Vec::new(),
            operations: Vec::new(),
            scale: 1.0,
            patience: Duration::from_millis(700),
            times: 1,
            once: None,
            checksums: false,
            no_huge_pages: false,
            chart: None,
            recordings: None,
        };
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
            match &*argument {
                "--scale" => options.scale = value()?.parse()?,
                "--seconds" => options.patience = Duration::try_from_secs_f64(value()?.parse()?)?,
                "--checksums" => options.checksums = true,
                "--no-huge-pages" => options.no_huge_pages = true,
                "--once" => options.once = Some(value()?),
                "--times" => options.times = value()?.parse()?,
                "--recordings" => options.recordings = Some(value()?.into()),
                "--chart" => options.chart = Some(value()?.into()),
                name if shape_names().contains(&name) => options.shapes.push(argument),
                name if shapes::OPERATIONS.contains(&name) || transforms::OPERATIONS.contains(&name) => {
                    options.operations.push(argument);
                }
                name => return Err(format!("`{name}` is no option, shape or operation").into()),
            }
        }
        for shape in &options.shapes {
            let known = if shape == transforms::NAME { transforms::OPERATIONS } else { shapes::OPERATIONS };
            if !known.iter().any(|operation| options.has_operation(operation)) {
                return Err(format!("`{shape}` has none of these operations").into());
            }
        }
        if options.once.is_some() && (options.shapes.len(), options.operations.len()) != (1, 1) {
            return Err("--once needs one shape and one operation".into());
        }
        Ok(options)
    }

    pub fn has_shape(&self, name: &str) -> bool {
        self.shapes.is_empty() || self.shapes.iter().any(|shape| shape == name)
    }

    pub fn has_operation(&self, name: &str) -> bool {
        self.operations.is_empty() || self.operations.iter().any(|operation| operation == name)
    }

    /// Whether the command line itself names this operation.
    pub fn names_operation(&self, name: &str) -> bool {
        !self.operations.is_empty() && self.has_operation(name)
    }

    /// Whether a peer may run. Making the peers' data takes long under a profiler.
    pub fn has_peers(&self) -> bool {
        self.once.as_ref().is_none_or(|name| PEERS.iter().any(|peer| name.starts_with(peer)))
    }

    /// The number of rows at this scale.
    pub fn len(&self, len: usize) -> usize {
        ((len as f64 * self.scale) as usize).max(1)
    }

    /// Runs the race, or with `--once` a single contender, which gives no results.
    pub fn run(&self, race: Race<'_>) -> Option<Results> {
        let Some(name) = &self.once else { return Some(race.patience(self.patience).run()) };
        if let Err(names) = race.once(name, self.times) {
            eprintln!("`{name}` is not in this race. Use `{OURS}`, or one of {names:?}.");
            std::process::exit(2);
        }
        None
    }
}
