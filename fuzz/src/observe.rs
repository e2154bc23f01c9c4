//! Reads all of a value, in ways that let two readings be compared.

use std::fmt::{self, Write as _};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{hint, mem};

use relayout::visit::{Group, Scalar, visit};
use relayout::{Archive, Error, ErrorKind, Policy, Relayout, Result, Value, Visitor};

use super::forge::{NAME, upgrading};

/// A hash of a visitor's events. Unlike `==`, it tells floats apart by their bits.
#[derive(Default)]
struct Events(DefaultHasher);

impl Visitor for Events {
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        mem::discriminant(&value).hash(&mut self.0);
        match value {
            Scalar::F32(number) => number.to_bits().hash(&mut self.0),
            Scalar::F64(number) => number.to_bits().hash(&mut self.0),
            _ => self.print(format_args!("{value:?}")),
        }
        Ok(())
    }

    fn begin(&mut self, group: Group<'_>) -> Result<()> {
        self.print(format_args!("{group:?}"));
        Ok(())
    }

    fn field(&mut self, name: &str) -> Result<()> {
        name.hash(&mut self.0);
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.0.write_u8(b'}');
        Ok(())
    }
}

impl Events {
    fn print(&mut self, text: fmt::Arguments<'_>) {
        self.write_fmt(text).expect("formatting failed");
    }
}

impl fmt::Write for Events {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.write(text.as_bytes());
        Ok(())
    }
}

/// The hash of a live value's events.
pub fn live<T: Relayout>(value: &T) -> u64 {
    let mut events = Events::default();
    visit(value, &mut events).expect("a live value cannot be visited");
    events.0.finish()
}

/// The hash of a stored value's events.
pub fn stored(value: Value<'_>) -> u64 {
    let mut events = Events::default();
    value.visit(&mut events).expect("a stored value cannot be visited");
    events.0.finish()
}

/// Formats some text, which reads all that it shows, and returns its hash.
pub fn print(text: fmt::Arguments<'_>) -> u64 {
    let mut events = Events::default();
    events.print(text);
    hint::black_box(events.0.finish())
}

/// The kind of an error, after seeing that it prints, and that bytes in memory can have caused it.
pub fn kind(error: &Error) -> ErrorKind {
    print(format_args!("{error} {error:?} {}", error.path()));
    assert!(!matches!(error.kind(), ErrorKind::Io | ErrorKind::Misuse), "{error}");
    error.kind()
}

/// What a load gave: the hash of its value, or the kind of its error.
pub type Outcome = Result<u64, ErrorKind>;

/// The outcome of a load.
pub fn outcome<T: Relayout>(loaded: &Result<T>) -> Outcome {
    loaded.as_ref().map(live).map_err(kind)
}

/// Asserts that two ways to read agree. They may spend memory differently, so one may pass a limit.
#[track_caller]
pub fn assert_agree(a: Outcome, b: Outcome) {
    assert!(a == b || [a, b].contains(&Err(ErrorKind::Limit)), "{a:?} is not {b:?}");
}

/// From the strictest to the most lenient.
pub const POLICIES: [Policy; 3] = [Policy::Strict, Policy::Standard, Policy::Lenient];

/// Asserts that the [`POLICIES`] agree where nothing is lost. Each gives its outcome, and whether it
/// reported a loss.
#[track_caller]
pub fn assert_policies_agree([(strict, strict_lost), (standard, standard_lost), (lenient, _)]: [(Outcome, bool); 3]) {
    assert!(!strict_lost, "the strict policy lost something");
    if strict.is_ok() || (standard.is_ok() && !standard_lost) {
        assert_agree(strict, standard);
    }
    if standard.is_ok() {
        assert_agree(standard, lenient);
    }
}

/// Asserts that `load_into` has the outcome of `load`, and changes nothing if that is an error.
pub fn assert_loads_into<T: Relayout>(archive: &Archive<'_>, mut value: T, expected: Outcome) {
    let before = live(&value);
    let loaded = upgrading(archive, || archive.load_into(NAME, &mut value));
    let after = live(&value);
    assert!(loaded.is_ok() || before == after, "a failed load_into changed the value");
    assert_eq!(loaded.map(|_| after).map_err(|error| kind(&error)), expected);
}
