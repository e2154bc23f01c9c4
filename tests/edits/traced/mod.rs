//! Follows each stored leaf through random edits: it must be found in the result at the place that
//! the edits meant for it, or a loss must name it, or the load must be refused for a reason.
//!
//! Nothing here predicts what the rules do. The generator knows which field became which, and every
//! leaf has a value of its own. Each value is saved and loaded on a stack of 1 MiB.

mod generate;
mod history;
mod oracle;
mod path;
mod result;
mod source;
mod trace;

use std::collections::{BTreeMap, BTreeSet};

use generate::Generator;
use history::{Edit, Side};
use oracle::Load;
use trace::{Fate, Trace};

use crate::project;

const HISTORIES: usize = 70;
const LARGE_HISTORIES: usize = 4;
const VALUES_PER_HISTORY: usize = 4;

/// One stored value.
struct Case {
    history: usize,
    /// The declarations of both sides.
    types: String,
    trace: Trace,
}

/// The source of each history, and the cases that they print, in order.
fn generate(seed: u64) -> (Vec<String>, Vec<Case>) {
    let (mut generator, mut blocks, mut cases) = (Generator::new(seed), Vec::new(), Vec::new());
    for history in 0..HISTORIES + LARGE_HISTORIES {
        let (node, values) = if history < HISTORIES {
            (generator.history(history), VALUES_PER_HISTORY)
        } else {
            (generator.large_history(), 1)
        };
        let types = source::module(&node, Side::Old) + &source::module(&node, Side::New);
        let traces = Vec::from_iter((0..values).map(|_| trace::trace(&node, &mut generator.rng)));
        let values: String = traces.iter().map(|trace| format!("    {},\n", trace.expression)).collect();
        blocks
            .push(format!("{types}use old::*;\nrun::<Root, new::Root>(\"history {history}\", || vec![\n{values}]);\n"));
        cases.extend(traces.into_iter().map(|trace| Case { history, types: types.clone(), trace }));
    }
    (blocks, cases)
}

#[test]
#[cfg_attr(emulated, ignore = "it would only test programs that the host's cargo builds for the host")]
fn every_leaf_is_kept_in_its_place_or_reported_lost() {
    for seed in crate::seeds() {
        let (blocks, cases) = generate(seed);
        let output = project::run("traced", include_str!("prelude.rs"), &blocks);
        let lines = Vec::from_iter(output.lines());
        assert_eq!(lines.len(), 3 * cases.len());

        let (mut failures, mut resets) = (BTreeMap::new(), 0);
        for (Case { history, types, trace }, lines) in cases.iter().zip(lines.as_chunks::<3>().0) {
            let loads = lines.map(Load::parse);
            resets += usize::from(matches!(loads, [_, Load::Failed { .. }, Load::Loaded { .. }]));
            if let Err(fault) = oracle::judge(trace, &loads) {
                let ([strict, standard, lenient], stored) = (lines, &trace.expression);
                failures.entry(history).or_insert(format!(
                    "\nhistory {history}: {fault}\n{types}  stored: {stored:.900}\n  strict: {strict:.900}\n\
                     standard: {standard:.1500}\n lenient: {lenient:.1500}\n"
                ));
            }
        }
        assert!(
            failures.is_empty(),
            "seed {seed}, {} histories:\n{}",
            failures.len(),
            String::from_iter(failures.into_values())
        );
        assert!(seed != crate::SEED || resets >= 5, "`Lenient` saves only {resets} values that `Standard` refuses");
    }
}

/// A value that is in doubt passes by being refused, so each edit must also meet one that is not.
#[test]
fn the_usual_seed_makes_every_kind_of_edit() {
    let traces = Vec::from_iter(generate(crate::SEED).1.into_iter().map(|case| case.trace));
    let clear = Vec::from_iter(traces.iter().filter(|trace| trace.doubts.is_empty()));
    let is_lossless =
        |trace: &Trace| trace.facts.iter().all(|fact| matches!(fact.fate, Fate::Kept(_) | Fate::Declared));

    let always_in_doubt = [Edit::LeafDoesNotFit, Edit::FieldNamesSwapped, Edit::VariantNamesSwapped, Edit::SerdePutOn];
    let mut met = BTreeSet::from_iter(clear.iter().flat_map(|trace| &trace.edits));
    met.extend(traces.iter().flat_map(|trace| &trace.edits).filter(|edit| always_in_doubt.contains(edit)));
    if !cfg!(feature = "serde") {
        met.extend(&[Edit::SerdePutOn, Edit::SerdeTakenOff, Edit::SerdeKept, Edit::DroppedInsideSerde]);
    }
    let missing = Vec::from_iter(Edit::ALL.iter().filter(|edit| !met.contains(edit)));
    assert!(missing.is_empty(), "no value meets {missing:?}");

    let lossless = clear.iter().filter(|trace| is_lossless(trace)).count();
    let (lossy, in_doubt) = (clear.len() - lossless, traces.len() - clear.len());
    println!("{lossless} values must load whole, {lossy} must load with loss, and {in_doubt} may be refused");
    assert!(lossless.min(lossy) >= traces.len() / 5 && in_doubt >= traces.len() / 10);
}
