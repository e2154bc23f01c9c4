//! Runs one edit under every policy, through every way to read, and at several places in a type.
//!
//! A change is expected as the start of `"LOSS .path x2: action"`. Its path is relative to the edited value, and
//! its count is for one such value and left out if 1.

use std::fmt::Debug;

use relayout::{Action, Archive, Bytes, Change, Error, ErrorKind, Policy, Relayout, Report, Result, Writer};

/// Declares types with the derives that the harness needs.
macro_rules! types {
    ($($item:item)*) => { $(#[derive(relayout::Relayout, Clone, Debug, PartialEq)] $item)* };
}

pub const POLICIES: [Policy; 3] = [Policy::Strict, Policy::Standard, Policy::Lenient];
/// Enough for the block copier.
pub const ROWS: usize = 300;

/// Lent to every writer and archive of the harness.
pub struct Registry(pub [&'static str; 3]);
pub static REGISTRY: Registry = Registry(["Axe", "Bow", "Sword"]);

pub trait Data: Relayout + Clone + Debug + PartialEq {}
impl<T: Relayout + Clone + Debug + PartialEq> Data for T {}

types! {
    /// None of these has a default that could answer a refusal in the `T`.
    enum At<T> { One(T), Rows(Vec<T>), Deep(Vec<Box<Nest<T>>>) }
    struct Nest<T> { before: u8, inner: T }
}

/// The path of each place, and how many values it holds.
const PLACES: [(&str, usize); 3] = [("root.One.0", 1), ("root.Rows.0[]", ROWS), ("root.Deep.0[].inner", 1)];

fn put<T: Data>(place: usize, value: &T) -> At<T> {
    match place {
        0 => At::One(value.clone()),
        1 => At::Rows(vec![value.clone(); ROWS]),
        _ => At::Deep(vec![Box::new(Nest { before: 7, inner: value.clone() })]),
    }
}

pub fn save<T: Relayout>(value: &T) -> Bytes {
    let mut writer = Writer::new().context(&REGISTRY);
    writer.add("root", value).unwrap();
    writer.finish().unwrap()
}

pub fn open(bytes: &[u8], policy: Policy) -> Archive<'_> {
    Archive::from_bytes(bytes).unwrap().policy(policy).context(&REGISTRY)
}

/// One load, for values that differ from row to row or from load to load.
pub fn upgrade<N: Relayout>(old: &impl Relayout, policy: Policy) -> Result<(N, Report)> {
    open(&save(old), policy).load_with("root", policy)
}

/// Checks that `view`, `load` and `load_into` agree, and that a value that loads is `new`.
#[track_caller]
fn read<N: Data>(bytes: &[u8], policy: Policy, place: usize, new: Option<&N>) -> Result<Report> {
    let archive = open(bytes, policy);
    let mut target = At::<N>::Rows(Vec::new());
    let into = archive.load_into("root", &mut target);
    let view = archive.view::<At<N>>("root").map(|view| view.report().clone());
    let loaded = archive.load::<At<N>>("root");
    assert_eq!(format!("{view:?}"), format!("{into:?}"));
    assert_eq!(format!("{:?}", loaded.as_ref().err()), format!("{:?}", into.as_ref().err()));
    match (loaded, new) {
        (Ok(loaded), Some(new)) => {
            assert_eq!(loaded, put(place, new), "{policy:?}");
            assert_eq!(target, loaded);
        }
        (Ok(loaded), None) => panic!("{policy:?} loaded {loaded:?}"),
        (Err(_), _) => assert_eq!(target, At::Rows(Vec::new())),
    }
    into
}

#[derive(Clone, Copy)]
enum Expect<'a> {
    Changes(&'a [&'a str]),
    /// The kind, the path, and part of the message.
    Error(ErrorKind, &'a str, &'a str),
    /// Part of the reason.
    Reset(&'a str),
}

#[track_caller]
fn run<O: Data, N: Data>(old: O, new: Option<N>, expected: [Expect<'_>; 3]) {
    for place in 0..PLACES.len() {
        let bytes = save(&put(place, &old));
        for (policy, expected) in POLICIES.into_iter().zip(expected) {
            judge(read(&bytes, policy, place, new.as_ref()), expected, policy, place);
        }
    }
}

#[track_caller]
fn judge(result: Result<Report>, expected: Expect<'_>, policy: Policy, place: usize) {
    let (prefix, values) = PLACES[place];
    match (result, expected) {
        (Ok(report), Expect::Changes(expected)) => {
            let lines: Vec<_> = report.changes().iter().map(|change| line(change, prefix, values as u64)).collect();
            let all = expected.iter().all(|start| lines.iter().any(|line| line.starts_with(start)));
            assert!(all && lines.len() == expected.len(), "{policy:?} at {prefix}: {lines:#?}");
        }
        (Ok(report), Expect::Reset(words)) => {
            let says = |change: &Change| matches!(&change.action, Action::Reset { reason } if reason.contains(words));
            assert!(report.losses().any(|change| says(change) && change.count == values as u64), "{report}");
        }
        (Err(error), Expect::Error(kind, path, words)) => {
            assert_error(&error, kind, &(prefix.replace("[]", "[0]") + path), words);
        }
        (result, _) => panic!("{policy:?} at {prefix}: {result:?}"),
    }
}

fn line(change: &Change, prefix: &str, values: u64) -> String {
    assert!(change.path.starts_with(prefix) && change.count.is_multiple_of(values), "{change}");
    let loss = if change.is_loss { "LOSS " } else { "" };
    let count = if change.count == values { String::new() } else { format!(" x{}", change.count / values) };
    format!("{loss}{}{count}: {}", &change.path[prefix.len()..], change.action)
}

#[track_caller]
pub fn assert_error(error: &Error, kind: ErrorKind, path: &str, words: &str) {
    assert!(error.kind() == kind && error.path() == path && error.to_string().contains(words), "{error:?}");
}

/// Every policy gives `new`, with exactly these changes.
#[track_caller]
pub fn keeps(old: impl Data, new: impl Data, changes: &[&str]) {
    run(old, Some(new), [Expect::Changes(changes); 3]);
}

/// A loss: `Strict` fails at `path`, and the other policies give `new` with exactly these changes.
#[track_caller]
pub fn loses(old: impl Data, new: impl Data, changes: &[&str], path: &str, words: &str) {
    let done = Expect::Changes(changes);
    run(old, Some(new), [Expect::Error(ErrorKind::Incompatible, path, words), done, done]);
}

/// A refusal that `Lenient` answers with a default, giving `new`.
#[track_caller]
pub fn resets(old: impl Data, new: impl Data, path: &str, words: &str) {
    let error = Expect::Error(ErrorKind::Incompatible, path, words);
    run(old, Some(new), [error, error, Expect::Reset(words)]);
}

/// A refusal, or an error of a hook, that stands under every policy.
#[track_caller]
pub fn refuses<N: Data>(old: impl Data, path: &str, words: &str) {
    fails::<N>(old, ErrorKind::Incompatible, path, words);
}

/// An error under every policy.
#[track_caller]
pub fn fails<N: Data>(old: impl Data, kind: ErrorKind, path: &str, words: &str) {
    run(old, None::<N>, [Expect::Error(kind, path, words); 3]);
}
