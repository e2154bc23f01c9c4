//! Finds the stored fields that a serde type dropped when it read its stored value.
//!
//! The loaded value is written again and compared with the stored one. A stored field that is gone
//! was dropped if the type skipped it. If serde buffered the field instead, it may also have been
//! read under an alias, so the value is loaded once more with that field spoiled. The field was
//! dropped if this changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::mem::discriminant;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::MAX_BYTES;
use crate::error::Result;
use crate::upgrade::Action;
use crate::upgrade::document::LossSink;
use crate::upgrade::document::message_pack::{Packed, Reading, Span, Token, Trace, encode, outline};

/// The most loads with spoiled fields, for one value. Fields that are still in doubt then count as dropped.
const MAX_TRIALS: usize = 64;
/// How often the comparison may read each byte, on average. It reads a byte once for each container
/// around it, unless many stored entries are compared with the same one, as forged repeats of a key are.
const MAX_PASSES: usize = 256;
/// The most paths that the suspects of one value have. Further ones are named for the value as a whole.
const MAX_PATHS: usize = 256;
/// The most bytes of a stored name that go into a path.
const MAX_NAME: usize = 64;

pub(super) fn report<T: Serialize + DeserializeOwned>(
    stored: &Packed<'_>,
    trace: &Trace,
    loaded: &T,
    sink: &LossSink,
) -> Result<()> {
    if !trace.may_have_lost() {
        return Ok(());
    }
    let again = encode(loaded, stored.encoding, MAX_BYTES).ok();
    let again = again.as_ref().and_then(|again| Packed::parse(&again.bytes).ok());
    let mut expected = None;
    stored.with_room(|| {
        compare(stored.root, again.map(|again| again.root), trace, sink, &mut |spoiled| {
            let trial = stored.decode(PhantomData::<T>, spoiled);
            trial.is_ok_and(|(copy, _)| outline(&copy) == *expected.get_or_insert_with(|| outline(loaded)))
        });
        Ok(())
    })
}

/// `is_unread` says whether the type loads the same with the values at some offsets spoiled.
fn compare(
    stored: Span<'_>,
    again: Option<Span<'_>>,
    trace: &Trace,
    sink: &LossSink,
    is_unread: &mut dyn FnMut(&[usize]) -> bool,
) {
    let fuel = again.map_or(0, |again| again.bytes.len() + stored.bytes.len()).saturating_mul(MAX_PASSES);
    let mut comparison = Comparison { trace, sink, fuel, path: String::new(), paths: Vec::new(), suspects: Vec::new() };
    comparison.value(stored, again, false);
    let Comparison { paths, suspects, .. } = comparison;
    // What lies inside a dropped field is not a further loss.
    let mut end = 0;
    for Suspect { bytes, path, .. } in unread(&suspects, paths.len(), is_unread) {
        if bytes.start >= end {
            end = bytes.end;
            sink.add(paths.get(*path).map_or("", String::as_str), Action::Removed, true);
        }
    }
}

/// The suspects that the type did not read. Those of one path, or else of one name, share a trial.
fn unread<'s, 'a>(
    suspects: &'s [Suspect<'a>],
    paths: usize,
    is_unread: &mut dyn FnMut(&[usize]) -> bool,
) -> impl Iterator<Item = &'s Suspect<'a>> + use<'s, 'a> {
    let group = move |suspect: &Suspect<'a>| (if paths <= MAX_TRIALS { suspect.path } else { 0 }, suspect.name);
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    suspects.iter().for_each(|suspect| groups.entry(group(suspect)).or_default().push(suspect.bytes.start));
    let all = Vec::from_iter(suspects.iter().map(|suspect| suspect.bytes.start));
    let mut read = BTreeSet::new();
    if groups.len() < 2 || !is_unread(&all) {
        read.extend(groups.into_iter().take(MAX_TRIALS).filter(|(_, at)| !is_unread(at)).map(|(group, _)| group));
    }
    suspects.iter().filter(move |suspect| !read.contains(&group(suspect)))
}

/// A field that may have been dropped: serde buffered it, and the loaded value does not write it again.
struct Suspect<'a> {
    /// Where the stored value is.
    bytes: Range<usize>,
    /// An index into [`Comparison::paths`].
    path: usize,
    name: &'a [u8],
}

/// A walk over the stored value, beside the loaded value as it was written again.
struct Comparison<'a> {
    trace: &'a Trace,
    sink: &'a LossSink,
    /// How many more bytes of the loaded value may be read. What cannot be compared counts as dropped.
    fuel: usize,
    /// The path of the value at hand, with a dot before each name.
    path: String,
    paths: Vec<String>,
    /// The suspects are kept in stored order.
    suspects: Vec<Suspect<'a>>,
}

fn range_of(value: Span<'_>) -> Range<usize> {
    value.at..value.at + value.bytes.len()
}

/// The name of a field or variant, cut short if it is long, or the number that stands in its place.
fn name_of(value: Span<'_>) -> String {
    let key = value.entries().next().map_or(value, |(variant, _)| variant);
    match (key.token(), key.text()) {
        (Token::Number(number), _) => number.to_string(),
        (_, Some(name)) => name[..name.floor_char_boundary(MAX_NAME)].to_owned(),
        (_, None) => "?".to_owned(),
    }
}

impl<'a> Comparison<'a> {
    fn value(&mut self, stored: Span<'a>, again: Option<Span<'_>>, is_buffered: bool) {
        let (trace, is_buffered) = (self.trace, is_buffered || self.trace.has(stored.at, Reading::Buffered));
        match (stored.token(), again) {
            _ if trace.has(stored.at, Reading::Repeated) => self.lose(Action::Deduplicated),
            (_, Some(again)) if again.bytes == stored.bytes => {}
            // A type that skips a field and still writes it has declared the drop, as `removed` does.
            (_, Some(_)) if trace.has(stored.at, Reading::Ignored) => self.sink.add(&self.path, Action::Removed, false),
            (_, None) if trace.has(stored.at, Reading::Ignored) => self.lose(Action::Removed),
            _ if trace.has(stored.at, Reading::Rounded) => self.lose(Action::Rounded),
            _ if trace.has(stored.at, Reading::RoundedToF64) => self.lose(Action::RoundedToF64),
            (_, Some(again)) if trace.has(stored.at, Reading::UnknownVariant) && name_of(stored) != name_of(again) => {
                self.lose(Action::VariantReplaced { from: name_of(stored), to: name_of(again) });
            }
            (Token::Array(_) | Token::Map(_), Some(again)) if !self.spend(again) => self.lose(Action::Removed),
            (Token::Array(_), _) => {
                let again = again.filter(|again| matches!(again.token(), Token::Array(_)));
                self.count_merged(stored, again);
                let mut again = again.into_iter().flat_map(Span::parts);
                self.inside("[]", |this| stored.parts().for_each(|part| this.value(part, again.next(), is_buffered)));
            }
            (Token::Map(_), _) => {
                let again = again.filter(|again| matches!(again.token(), Token::Map(_)));
                self.count_merged(stored, again);
                self.entries(stored, again, is_buffered);
            }
            _ => {}
        }
    }

    /// Counts the entries of a set or map that are gone because their key became equal to another.
    fn count_merged(&mut self, stored: Span<'_>, again: Option<Span<'_>>) {
        let Some(again) = again.filter(|_| self.trace.has(stored.at, Reading::MayMerge)) else { return };
        let len =
            |value: Span<'_>| if let Token::Array(len) | Token::Map(len) = value.token() { len as usize } else { 0 };
        let repeats = stored.parts().filter(|part| self.trace.has(part.at, Reading::Repeated)).count();
        self.inside("[]", |this| (len(again) + repeats..len(stored)).for_each(|_| this.lose(Action::Deduplicated)));
    }

    fn entries(&mut self, stored: Span<'a>, again: Option<Span<'_>>, is_buffered: bool) {
        let written = || again.into_iter().flat_map(Span::entries);
        // Each value that was written again, and whether its key is stored too.
        let mut by_key = BTreeMap::from_iter(written().map(|(key, value)| (key.bytes, (value, false))));
        stored.entries().for_each(|(key, _)| by_key.get_mut(key.bytes).into_iter().for_each(|found| found.1 = true));
        // A field that is gone may have been renamed to one that is new.
        let is_nested = |value: &Span<'_>| matches!(value.token(), Token::Array(_) | Token::Map(_));
        let new = written().filter(|(key, _)| matches!(by_key.get(key.bytes), Some((_, false))));
        let new = Vec::from_iter(new.map(|(_, value)| value).filter(is_nested).take(MAX_TRIALS));
        let mut unclaimed = new.clone();

        let is_map = self.trace.has(stored.at, Reading::Map);
        for (key, value) in stored.entries() {
            if !by_key.contains_key(key.bytes) {
                self.inside("[].key", |this| this.value(key, None, false));
            }
            let step = if is_map || key.text().is_none() { "[].value".into() } else { format!(".{}", name_of(key)) };
            self.inside(&step, |this| match by_key.get(key.bytes) {
                Some(&(again, _)) => this.value(value, Some(again), is_buffered),
                None if this.trace.has(value.at, Reading::Ignored) => this.lose(Action::Removed),
                None => {
                    if again.is_some() && !is_map && (is_buffered || this.trace.has(value.at, Reading::Buffered)) {
                        let path = this.number_of_path();
                        this.suspects.push(Suspect { bytes: range_of(value), path, name: key.bytes });
                    }
                    let is_alike = |new: &Span<'_>| discriminant(&new.token()) == discriminant(&value.token());
                    let renamed = unclaimed.iter().position(is_alike).map(|index| unclaimed.remove(index));
                    this.value(value, renamed.or_else(|| new.iter().copied().find(is_alike)), is_buffered);
                }
            });
        }
    }

    fn inside(&mut self, step: &str, work: impl FnOnce(&mut Self)) {
        let outer = self.path.len();
        self.path.push_str(step);
        work(self);
        self.path.truncate(outer);
    }

    fn number_of_path(&mut self) -> usize {
        self.paths.iter().position(|known| *known == self.path).unwrap_or_else(|| {
            let next = self.paths.len();
            self.paths.extend((next < MAX_PATHS).then(|| self.path.clone()));
            next
        })
    }

    /// Takes the cost of reading the parts of a value from the fuel, if enough is left.
    fn spend(&mut self, value: Span<'_>) -> bool {
        self.fuel.checked_sub(value.bytes.len()).map(|left| self.fuel = left).is_some()
    }

    fn lose(&self, action: Action) {
        self.sink.add(&self.path, action, true);
    }
}
