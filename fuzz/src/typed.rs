//! Views and loads of a manager that has the digest of its type.
//!
//! The input is a byte that picks the type, a mode, and the content.

use std::sync::LazyLock;

use relayout::{ErrorKind, Policy};

use super::forge::{NAME, Parts, reading, take_apart, upgrading};
use super::model::{Model, for_each_model};
use super::observe::{assert_agree, assert_loads_into, kind, outcome, print, stored};

/// Checks one input.
pub fn run(input: &[u8]) {
    static SCHEMAS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| for_each_model!(schema).map(|make| make()).into());
    let &[model, mode, ref content @ ..] = input else { return };
    let model = usize::from(model) % SCHEMAS.len();
    for_each_model!(check)[model](&Parts { mode, schema: &SCHEMAS[model], content });
}

fn schema<T: Model>() -> Vec<u8> {
    take_apart(&T::generate(&[]), 0).expect("the least value cannot be written").1
}

fn check<T: Model>(parts: &Parts<'_>) {
    let archive = parts.archive();
    let (view, value) = (reading(&archive, || archive.view::<T>(NAME)), reading(&archive, || archive.value(NAME)));
    let loaded = reading(&archive, || archive.load::<T>(NAME));
    let load = outcome(&loaded);
    assert_loads_into(&archive, T::generate(parts.content), load);

    let (view, value) = match (view, value) {
        (Ok(view), Ok(value)) => (view, value),
        (Err(typed), Err(by_schema)) => return assert_eq!([Err(kind(&typed)), load], [Err(by_schema.kind()); 2]),
        (view, value) => panic!("the validators disagree: typed {:?}, by schema {:?}", view.err(), value.err()),
    };
    assert!(view.is_in_place());
    print(format_args!("{view:?}"));
    let upgraded = upgrading(&archive, || value.load_with::<T>(Policy::Strict));
    assert_agree(outcome(&upgraded.map(|(value, _)| value)), load);

    if let Ok(loaded) = &loaded {
        T::probe(&view, loaded);
    }
    if T::EXACT {
        assert_agree(load, Ok(stored(value)));
    } else {
        assert!(matches!(load, Ok(_) | Err(ErrorKind::Limit | ErrorKind::Incompatible)), "{load:?}");
    }
}

/// Values of each type.
pub fn seeds() -> Vec<Vec<u8>> {
    fn of<T: Model>(model: u8) -> Vec<Vec<u8>> {
        T::samples().into_iter().map(|(mode, _, content)| [vec![model, mode], content].concat()).collect()
    }
    for_each_model!(of).into_iter().zip(0..).flat_map(|(seeds, model)| seeds(model)).collect()
}
