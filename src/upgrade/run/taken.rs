//! Remembers which stored data hooks have taken, and finds what they left behind.
//!
//! Taking a value marks the bytes where it lies, but not those that it points to: a marked pointer
//! stands for everything behind it. Taking the name of a variant marks just the tag.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::Result;
use crate::stack::{Pass, Room};
use crate::stored::{Body, Raw, Record, Rows};
use crate::upgrade::plan::extend_path;

/// The stack for surveying one level of a stored value.
pub(super) const FRAME: usize = 4096;
/// The most parts of one value that are named. Any others count for the value as a whole.
const MAX_PARTS: usize = 64;

/// The marked bytes of a blob.
#[derive(Default)]
pub(super) struct Taken {
    /// There is a bit for each byte. The key is the position of the word's first byte, divided by 64.
    words: RefCell<BTreeMap<usize, u64>>,
    /// While a hook's load can still fail, this holds each changed word as it was before.
    earlier: RefCell<Vec<(usize, u64)>>,
}

/// What is left of a stored value that no hook has taken.
pub(super) enum Left {
    Nothing,
    Everything,
    /// The paths of the parts, and how many values lie at each. An empty path is the value itself.
    Parts(BTreeMap<String, u64>),
}

/// The key and the bits of each word that a range of bytes touches.
fn words_of(bytes: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (bytes.start / 64..bytes.end.div_ceil(64)).map(move |word| {
        let below = |position: usize| !u64::MAX.unbounded_shl(position.saturating_sub(word * 64).min(64) as u32);
        (word, below(bytes.end) & !below(bytes.start))
    })
}

impl Taken {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.borrow().is_empty()
    }

    pub fn clear(&self) {
        self.words.borrow_mut().clear();
    }

    /// Marks some bytes. If the marks are `provisional`, [`undo`](Taken::undo) can take them back.
    pub fn mark(&self, bytes: Range<usize>, provisional: bool) {
        let mut words = self.words.borrow_mut();
        for (key, bits) in words_of(bytes).filter(|&(_, bits)| bits != 0) {
            let word = words.entry(key).or_default();
            if provisional && *word & bits != bits {
                self.earlier.borrow_mut().push((key, *word));
            }
            *word |= bits;
        }
    }

    /// A point that [`undo`](Taken::undo) can go back to.
    pub fn checkpoint(&self) -> usize {
        self.earlier.borrow().len()
    }

    pub fn undo(&self, checkpoint: usize) {
        self.words.borrow_mut().extend(self.earlier.borrow_mut().drain(checkpoint..).rev());
    }

    /// Makes the provisional marks final.
    pub fn settle(&self) {
        self.earlier.borrow_mut().clear();
    }

    /// Removes all marks and returns them, for [`restore`](Taken::restore).
    pub fn set_aside(&self) -> BTreeMap<usize, u64> {
        self.words.take()
    }

    /// Goes back to the marks that were set aside.
    pub fn restore(&self, marks: BTreeMap<usize, u64>) {
        self.words.replace(marks);
    }

    pub fn has_all(&self, bytes: Range<usize>) -> bool {
        let words = self.words.borrow();
        words_of(bytes).all(|(key, bits)| words.get(&key).copied().unwrap_or(0) & bits == bits)
    }

    fn has_any(&self, bytes: Range<usize>) -> bool {
        let words = self.words.borrow();
        words_of(bytes).any(|(key, bits)| words.get(&key).is_some_and(|word| word & bits != 0))
    }

    /// What is left of a validated value. Those of its own fields that are `excused` do not count.
    pub fn left(&self, raw: Raw<'_>, excused: &dyn Fn(&str) -> bool, mut room: &Room) -> Result<Left> {
        if self.has_all(raw.span()) {
            return Ok(Left::Nothing);
        }
        let is_excused = raw.record().is_some_and(|record| record.names().any(excused));
        if raw.info().measure.flat && !is_excused && !self.has_any(raw.span()) {
            return Ok(Left::Everything);
        }
        let has_tag = self.has_any(raw.at..raw.at + 1);
        room.descend(FRAME, |&mut room| match *raw.body() {
            Body::Leaf(_) => Ok(Left::Everything),
            Body::Boxed(inner) => self.left(raw.target(inner), excused, room),
            Body::Option(inner) => match raw.payload(inner) {
                _ if !has_tag => Ok(Left::Everything),
                Some(payload) => self.left(payload, excused, room),
                None => Ok(Left::Nothing),
            },
            Body::Struct(ref record) => self.left_of_fields(raw, record, excused, Survey::default(), room),
            Body::Enum(ref cases) => {
                let mut survey = Survey::default();
                if has_tag || cases.len() > 1 {
                    survey.add("", if has_tag { Left::Nothing } else { Left::Everything });
                }
                let case = raw.case(cases).1;
                self.left_of_fields(raw, &case.record, excused, Survey { variant: &case.name, ..survey }, room)
            }
            Body::Array(element, len) => self.left_of_rows(raw.array(element, len), room),
            Body::Seq(_, element) => self.left_of_rows(raw.list(element), room),
        })
    }

    fn left_of_fields(
        &self,
        raw: Raw<'_>,
        record: &Record,
        excused: &dyn Fn(&str) -> bool,
        mut survey: Survey<'_>,
        room: &Room,
    ) -> Result<Left> {
        for member in record.members.iter().filter(|member| !raw.member(member).span().is_empty()) {
            let left =
                if excused(&member.name) { Left::Nothing } else { self.left(raw.member(member), &|_| false, room)? };
            survey.add(&member.name, left);
        }
        Ok(survey.finish())
    }

    fn left_of_rows(&self, rows: Rows<'_>, room: &Room) -> Result<Left> {
        // Rows of no size can lose only their number, and a hook that reads the number marks the whole list.
        if rows.len == 0 || rows.stride == 0 {
            return Ok(Left::Everything);
        }
        let mut survey = Survey::default();
        for row in rows.iter() {
            survey.add("[]", self.left(row, &|_| false, room)?);
        }
        Ok(survey.finish())
    }
}

/// Adds up what is left of the parts of one value.
#[derive(Default)]
struct Survey<'a> {
    /// The name of the variant that the parts are fields of, if any.
    variant: &'a str,
    parts: BTreeMap<String, u64>,
    has_taken_part: bool,
}

impl Survey<'_> {
    fn add(&mut self, name: &str, left: Left) {
        self.has_taken_part |= !matches!(left, Left::Everything);
        match left {
            Left::Nothing => {}
            Left::Everything => self.count(name, "", 1),
            Left::Parts(parts) => parts.into_iter().for_each(|(rest, count)| self.count(name, &rest, count)),
        }
    }

    fn count(&mut self, name: &str, rest: &str, count: u64) {
        let mut path = String::new();
        [self.variant, name, rest].into_iter().for_each(|part| extend_path(&mut path, part));
        if self.parts.len() >= MAX_PARTS && !self.parts.contains_key(&path) {
            path.clear();
        }
        *self.parts.entry(path).or_default() += count;
    }

    fn finish(self) -> Left {
        match (self.parts.is_empty(), self.has_taken_part) {
            (true, _) => Left::Nothing,
            (false, false) => Left::Everything,
            (false, true) => Left::Parts(self.parts),
        }
    }
}
