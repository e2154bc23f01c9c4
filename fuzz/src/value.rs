//! The schema parser, the validator by schema, and `Value`.
//!
//! The input is a mode, a schema, and the content.

use std::hint::black_box;

use relayout::visit::Scalar;
use relayout::{ErrorKind, Kind, Value};

use super::forge::{NAME, Parts, upgrading};
use super::observe::{kind, print, stored};

/// Checks one input.
pub fn run(input: &[u8]) {
    let Some(parts) = Parts::split(input) else { return };
    let archive = parts.archive();
    let manager = archive.manager(NAME).expect("a forged archive has its manager");
    if let Ok(schema) = upgrading(&archive, || manager.schema()) {
        assert_eq!(schema.digest(), manager.digest());
        print(format_args!("{schema} {schema:?} {:?}", manager.rows()));
    }
    let value = upgrading(&archive, || manager.value()).map_err(|error| kind(&error));
    assert_eq!(archive.verify().map_err(|error| error.kind()), value.map(drop));
    if let Ok(value) = value {
        print(format_args!("{value:?} {}", value.type_name()));
        black_box(stored(value));
        walk(value, &mut 200);
    }
}

/// Sees that the accessors agree with each other, on as many values as there is `fuel` for.
fn walk(value: Value<'_>, fuel: &mut u32) {
    let Some(left) = fuel.checked_sub(1) else { return };
    *fuel = left;
    let sort = value.kind();
    black_box(value.revision());
    assert_eq!(value.variant().is_some(), sort == Kind::Enum);
    assert_eq!(value.len().is_some(), matches!(sort, Kind::Array | Kind::List | Kind::Set | Kind::Map));
    assert_eq!(value.scalar().is_some() || value.some().is_some(), matches!(sort, Kind::Scalar | Kind::Option));
    match value.scalar() {
        Some(Scalar::Str(text)) => assert_eq!(value.as_str(), Some(text)),
        _ => assert_eq!(value.as_str(), None),
    }

    let len = value.len().unwrap_or(0);
    assert_eq!(value.elements().len(), len);
    assert_eq!(value.entries().count(), if sort == Kind::Map { len } else { 0 });
    if left % 16 == 7 {
        // No stored name is empty.
        for absent in [value.element(len), value.field("")] {
            assert_eq!(absent.map(drop).map_err(|error| kind(&error)), Err(ErrorKind::Missing));
        }
    }
    if let Some(last) = value.elements().next_back() {
        assert_eq!(value.element(len - 1).map(|found| found.kind()).ok(), Some(last.kind()));
    }
    for (name, field) in value.fields() {
        assert_eq!(value.field(name).map(|found| found.kind()).ok(), Some(field.kind()));
        walk(field, fuel);
    }
    value.elements().chain(value.some()).for_each(|part| walk(part, fuel));
}

/// The schemas and values that the upgrade target starts from.
pub fn seeds() -> Vec<Vec<u8>> {
    super::upgrade::seeds().into_iter().map(|seed| seed[1..].to_vec()).collect()
}
