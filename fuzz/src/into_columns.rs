//! The writer of columns, on blobs that relayout may not have written.
//!
//! The input is a schema and a blob.

use super::columns::{assert_survives_columns, limits, with_counter};
use super::forge::{Parts, take_apart_within};
use super::model::{Model, for_each_model, noise};

/// Checks one input.
pub fn run(input: &[u8]) {
    let input = [&[0], input].concat();
    let Some(archive) = Parts::split(&input).map(|parts| parts.archive().limits(limits())) else { return };
    if archive.verify().is_ok() {
        assert_survives_columns(&archive);
    }
}

fn samples<T: Model>() -> Vec<Vec<u8>> {
    let parts = |noise: Vec<u8>| take_apart_within(&with_counter(T::generate(&noise)), 0, limits()).ok();
    noise().step_by(4).filter_map(parts).map(|(_, schema, blob)| [schema, blob].concat()).collect()
}

/// The schemas and blobs of generated values.
pub fn seeds() -> Vec<Vec<u8>> {
    for_each_model!(samples).iter().flat_map(|samples| samples()).collect()
}
