//! Today's code against the golden archives (rule V4).

use std::fs;
use std::path::Path;

use crate::golden_values::GOLDENS;

#[test]
fn every_golden_verifies_and_loads_to_its_values() {
    GOLDENS.iter().for_each(|golden| golden.check_reading());
}

#[test]
fn the_same_values_give_the_same_bytes() {
    let mut differing = Vec::new();
    for golden in GOLDENS.iter().filter(|golden| !golden.is_compressed() || golden.bytes.is_empty()) {
        let written = golden.write();
        if written != golden.bytes {
            // Never beside the golden file: a test must not be able to mend what it checks.
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.rly", golden.name));
            fs::write(&path, written).unwrap();
            differing.push(path);
        }
    }
    assert!(differing.is_empty(), "these differ from their golden archives: {differing:#?}");
}

#[test]
fn the_bytes_do_not_depend_on_the_platform() {
    crate::portable::check_bytes();
}
