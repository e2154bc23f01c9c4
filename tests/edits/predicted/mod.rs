//! Compares each load after random chains of edits with what the documented rules predict.

mod expect;
mod generate;
mod model;
mod sample;
mod source;

use std::collections::{BTreeMap, BTreeSet};

use expect::{Refusal, Upgrade};
use generate::Generator;
use source::Source;

use crate::{SEED, project};

const PAIRS: usize = 200;
const VALUES_PER_PAIR: usize = 3;

/// One stored value, and what must come of it.
struct Case {
    pair: usize,
    stored: String,
    /// Today's value, as `Debug` prints it.
    loaded: Result<String, Refusal>,
    upgrade: Upgrade,
}

impl Case {
    /// What the program must print, for the strict and then the standard policy.
    fn expected(&self) -> String {
        match &self.loaded {
            Ok(value) if self.upgrade.has_loss() => format!("Incompatible\tlossy {value}"),
            Ok(value) => format!("whole {value}\twhole {value}"),
            Err(_) => "Incompatible\tIncompatible".to_owned(),
        }
    }
}

/// The source of each pair, and the cases that they print, in order.
fn generate(seed: u64) -> (Vec<String>, Vec<Case>) {
    let (mut generator, mut blocks, mut cases) = (Generator::new(seed), Vec::new(), Vec::new());
    for pair in 0..PAIRS {
        let ((old, new), mut source) = (generator.pair(), Source::default());
        let types = format!("{}, {}", source.ty(&old), source.ty(&new));
        let values = [(); VALUES_PER_PAIR].map(|()| {
            let (value, mut upgrade) = (sample::sample(&old, &mut generator.rng), Upgrade::default());
            let loaded = upgrade.convert(&old, &new, &value).map(|value| source.debug(&new, &value));
            cases.push(Case { pair, stored: source.debug(&old, &value), loaded, upgrade });
            source.expression(&old, &value)
        });
        blocks.push(format!("{}run::<{types}>(&[\n    {},\n]);\n", source.items, values.join(",\n    ")));
    }
    (blocks, cases)
}

#[test]
#[cfg_attr(emulated, ignore = "it would only test programs that the host's cargo builds for the host")]
fn random_edits_load_as_the_rules_say() {
    crate::seeds().for_each(check);
}

fn check(seed: u64) {
    let (blocks, cases) = generate(seed);
    let output = project::run("predicted", include_str!("prelude.rs"), &blocks);
    assert_eq!(output.lines().count(), cases.len());

    let mut failures = BTreeMap::new();
    for (case, line) in cases.iter().zip(output.lines()) {
        let ((found, detail), expected) = (line.rsplit_once('\t').unwrap(), case.expected());
        if found != expected {
            let source: Vec<_> = blocks[case.pair].lines().take_while(|line| !line.starts_with(' ')).collect();
            let (source, stored, refusal) = (source.join("\n"), &case.stored, case.loaded.as_ref().err());
            let failure = format!(
                "\n{source}\n  stored: {stored:.400}\nexpected: {expected:.600}\n refusal: {refusal:?}\n   \
                 found: {found:.600}\n  detail: {detail}\n"
            );
            failures.insert(case.pair, failure);
        }
    }
    assert!(
        failures.is_empty(),
        "seed {seed}, {} pairs:\n{}",
        failures.len(),
        String::from_iter(failures.into_values())
    );
}

/// A change to the generator must not quietly leave a rule untried.
#[test]
fn the_usual_seed_meets_every_rule() {
    let (_, cases) = generate(SEED);
    let loaded: Vec<_> = cases.iter().filter(|case| case.loaded.is_ok()).collect();
    let rules: BTreeSet<_> = loaded.iter().flat_map(|case| case.upgrade.rules.keys()).collect();
    let refusals: BTreeSet<_> = cases.iter().filter_map(|case| case.loaded.as_ref().err()).collect();
    assert_eq!((rules.len(), refusals.len()), (21, 8), "{rules:?} {refusals:?}");
    let lossy = loaded.iter().filter(|case| case.upgrade.has_loss()).count();
    let (whole, refused) = (loaded.len() - lossy, cases.len() - loaded.len());
    println!("{whole} values load whole, {lossy} with loss, and {refused} are refused");
    assert!(whole >= cases.len() / 3 && lossy.min(refused) >= cases.len() / 10);
}
