//! Rules 10 to 12.

use std::num::NonZero;

use relayout::{ErrorKind, Policy};

use crate::harness::*;

#[test]
fn rule_10_an_integer_keeps_its_number_or_is_refused() {
    keeps(255u32, 255u8, &[": converted from u32 to u8"]);
    keeps(-128i8, -128i128, &[": converted from i8 to i128"]);
    resets(256u32, 0u8, "", "256 does not fit in u8; use a type that holds it");
    resets(-1i32, 0u32, "", "-1 does not fit in u32");
    resets(u128::MAX, 0i128, "", "does not fit in i128");
}

#[test]
fn rule_10_bool_is_0_or_1_and_nonzero_is_its_integer() {
    keeps(true, 1u8, &[": converted from bool"]);
    keeps(1u32, true, &[": converted from u32 to bool"]);
    resets(2u32, false, "", "2 does not fit in bool");
    let seven = NonZero::new(7u8).unwrap();
    keeps(7u32, seven, &[": converted"]);
    keeps(seven, 7u32, &[": converted"]);
    refuses::<NonZero<u8>>(0u32, "", "0 does not fit in");
    resets(true, 0f32, "", "the stored bool cannot become f32");
}

#[test]
fn rule_10_usize_max_comes_back() {
    keeps(usize::MAX, usize::MAX, &[]);
    assert_eq!(upgrade::<u128>(&usize::MAX, Policy::Strict).unwrap().0, usize::MAX as u128);
}

#[test]
fn rule_10_one_bad_row_among_thousands_is_named_or_reset_alone() {
    types! {
        struct Old { id: u32, count: u32 }
        struct New { id: u64, #[relayout(default = 9)] count: u8 }
    }
    for bad in [0, 2500, 4999] {
        let old = Vec::from_iter((0..5000).map(|id| Old { id, count: if id == bad { 300 } else { id % 7 } }));
        let error = upgrade::<Vec<New>>(&old, Policy::Standard).unwrap_err();
        assert_error(&error, ErrorKind::Incompatible, &format!("root[{bad}].count"), "300 does not fit in u8");

        let (new, report) = upgrade::<Vec<New>>(&old, Policy::Lenient).unwrap();
        let row = |id: u32| New { id: id.into(), count: if id == bad { 9 } else { (id % 7) as u8 } };
        assert!(new.into_iter().eq((0..5000).map(row)));
        let counts = Vec::from_iter(report.changes().iter().map(|change| (&*change.path, change.count)));
        assert_eq!(counts, [("root[].count", 1), ("root[].id", 5000), ("root[].count", 4999)]);
    }
}

#[test]
fn rule_11_integers_and_floats_keep_the_number_and_never_the_bits() {
    keeps(21u32, 21f32, &[": converted from u32 to f32"]);
    keeps(-21f32, -21i32, &[": converted from f32 to i32"]);
    resets(16_777_217u32, 0f32, "", "16777217 does not fit in f32");
    resets(u32::MAX, 0f32, "", "does not fit in f32");
    resets(u128::MAX, 0f64, "", "does not fit in f64");
    for bad in [0.5, f32::NAN, f32::INFINITY, 2_147_483_648.0] {
        resets(bad, 0i32, "", "does not fit in i32");
    }
}

#[test]
fn rule_12_floats_are_exact_rounded_or_refused() {
    keeps(0.1f32, f64::from(0.1f32), &[": converted from f32 to f64"]);
    for exact in [0.5, f64::INFINITY, f64::NEG_INFINITY] {
        keeps(exact, exact as f32, &[": converted from f64 to f32"]);
    }
    for inexact in [0.1, 1e-300] {
        loses(inexact, inexact as f32, &[": converted", "LOSS : rounded"], "", "keep it as f64");
    }
    resets(1e300, 0f32, "", "does not fit in f32");
}

#[test]
fn rule_12_nan_carries_over_and_only_rounded_rows_count() {
    for len in [1, ROWS] {
        let (narrow, _) = upgrade::<Vec<f32>>(&vec![f64::NAN; len], Policy::Strict).unwrap();
        let (wide, _) = upgrade::<Vec<f64>>(&narrow, Policy::Strict).unwrap();
        assert!(wide.len() == len && wide.iter().all(|value| value.is_nan()));
    }
    let old = Vec::from_iter((0..5000).map(|row| if row % 1000 == 999 { 0.1 } else { f64::from(row) }));
    let (new, report) = upgrade::<Vec<f32>>(&old, Policy::Standard).unwrap();
    assert!(new.into_iter().eq(old.iter().map(|&value| value as f32)));
    assert_eq!(Vec::from_iter(report.changes().iter().map(|change| change.count)), [5, 5000]);
    assert_eq!(upgrade::<Vec<f32>>(&old, Policy::Strict).unwrap_err().path(), "root[999]");
}
