// What each generated program starts with. It is no module of the test.
#![allow(warnings)]
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Debug;
use std::num::NonZero;

use relayout::{Archive, Error, ErrorKind, Policy, Relayout, Report};

/// Prints a line for each value.
fn run<Old: Relayout, New: Relayout + Debug>(values: &[Old]) {
    for value in values {
        check(&relayout::to_bytes(value).unwrap(), |archive, policy| {
            let (loaded, report) = archive.load_with::<New>("root", policy)?;
            Ok((format!("{loaded:?}"), report))
        });
    }
}

fn check(bytes: &[u8], load: fn(&Archive, Policy) -> Result<(String, Report), Error>) {
    let archive = Archive::from_bytes(bytes).unwrap();
    let mut detail = String::new();
    for policy in [Policy::Strict, Policy::Standard] {
        detail = match load(&archive, policy) {
            Ok((loaded, report)) => {
                print!("{} {loaded}\t", if report.has_loss() { "lossy" } else { "whole" });
                report.to_string()
            }
            Err(error) => {
                print!("{:?}\t", error.kind());
                error.to_string()
            }
        };
    }
    println!("{}", detail.replace('\n', ""));
}
