//! Generated values: what is written can be read, unchanged or upgraded as expected.
//!
//! The input is a byte that picks the type, one that picks the encoding, and the value's noise.

use relayout::{Archive, ErrorKind, Limits, Policy, Relayout, Writer};

use super::edits::{Edit, LENT, for_each_edit};
use super::forge::{NAME, compression, limits, reading};
use super::model::{Generated, Model, for_each_model, noise};
use super::observe::{assert_loads_into, kind, live, outcome, print, stored};

type Check = fn(u8, &[u8]);

fn checks() -> Vec<Check> {
    [&for_each_model!(unchanged)[..], &for_each_edit!(upgraded)].concat()
}

/// Checks one input.
pub fn run(input: &[u8]) {
    let &[choice, encoding, ref noise @ ..] = input else { return };
    let checks = checks();
    checks[usize::from(choice) % checks.len()](encoding, noise);
}

/// The archive of a value, unless that passes a limit.
fn write<T: Relayout>(value: &T, encoding: u8) -> Option<Archive<'static>> {
    let mut writer = Writer::new().limits(limits());
    if let Err(error) = writer.add_compressed(NAME, value, compression(encoding)) {
        assert_eq!(kind(&error), ErrorKind::Limit, "{error}");
        return None;
    }
    let archive = Archive::from_owned(writer.finish().expect("cannot finish")).expect("cannot open");
    let archive = archive.limits(limits());
    archive.verify().expect("what was written is not sound");
    Some(archive)
}

fn unchanged<T: Model>(encoding: u8, noise: &[u8]) {
    let value = T::generate(noise);
    let Some(archive) = write(&value, encoding) else { return };
    let events = live(&value);
    assert_eq!(archive.value(NAME).map(stored).ok(), Some(events));

    let loaded: T = reading(&archive, || archive.load(NAME)).expect("what was written cannot be loaded");
    assert_eq!(live(&loaded), events);
    T::probe(&archive.view::<T>(NAME).expect("what was written cannot be viewed"), &value);
    assert_loads_into(&archive, T::generate(&noise[noise.len() / 2..]), Ok(events));
    let again = write(&loaded, encoding).expect("what was loaded cannot be written");
    assert!(again.as_bytes() == archive.as_bytes(), "equal values have different bytes");
}

fn upgraded<T: Edit>(encoding: u8, noise: &[u8]) {
    let old = T::Old::generate(noise);
    let Some(archive) = write(&old, encoding) else { return };
    // The new type may be larger and deeper than the one that the writer measured.
    let archive = archive.limits(Limits::new()).context(&LENT);
    let expected = T::expected(old);
    let events = expected.as_ref().map(live).ok_or(ErrorKind::Incompatible);
    assert_eq!(outcome(&archive.load_with::<T>(NAME, Policy::Standard).map(|(new, _)| new)), events);

    if let Some(direct) = expected.and_then(|expected| write(&expected, 0)) {
        let show = |archive: &Archive<'_>| print(format_args!("{:?}", archive.view::<T>(NAME).expect("no view")));
        assert_eq!(show(&archive), show(&direct));
    }
}

/// Noise for each type.
pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = |choice| noise().zip(0..).map(move |(noise, index)| [vec![choice, index % 3], noise].concat());
    (0..checks().len() as u8).flat_map(seeds).collect()
}
