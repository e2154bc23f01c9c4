//! Sorts many stored keys by their leading bytes, with few comparisons.
//!
//! A key is cut into *words*: numbers of 64 bits that are in the same order as the keys, when taken one after another.
//! All keys are sorted by their first word with a radix sort. Those that share it are then sorted by their second, and
//! so on. The words need not cover a whole key, since keys that share all of them are compared in the end.

use std::cmp::Ordering;

use rkyv::string::ArchivedString;

use crate::stored::text::text_of;
use crate::stored::{Leaf, Measure, Num, tag_size};
use crate::typed::{Form, Shape};

/// For at most this many keys, a radix sort does not pay.
pub(super) const FEW: usize = 24;
/// The most words that are taken from one key.
const MAX_WORDS: usize = 16;

/// A number or a string in a stored key.
#[derive(Clone, Copy)]
struct Piece {
    offset: usize,
    size: usize,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unsigned,
    Signed,
    Float,
    Text,
}

/// The word that a key is being sorted by, and the index of that key.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(4))]
struct Item {
    word: u64,
    index: u32,
}

struct Sorter<'a> {
    first: *const u8,
    stride: usize,
    compare: &'a dyn Fn(u32, u32) -> Ordering,
    /// The index of a key that equals another.
    twin: Option<u32>,
}

/// Returns the indices of the keys in their order, or the index of a key that equals another. `compare` compares the
/// keys at two indices.
///
/// # Safety
/// `first` must point to `len` valid archived values of `shape`.
pub(super) unsafe fn sort(
    shape: &'static Shape,
    first: *const u8,
    len: u32,
    compare: &dyn Fn(u32, u32) -> Ordering,
) -> Result<Vec<u32>, u32> {
    let mut pieces = Vec::new();
    find_pieces(shape, 0, &mut pieces);
    let mut items = Vec::from_iter((0..len).map(|index| Item { word: 0, index }));
    let mut sorter = Sorter { first, stride: shape.stored.size, compare, twin: None };
    // SAFETY: the caller promises the keys, every index is below `len`, and the pieces are those of their shape.
    unsafe { sorter.sort(&mut items, &mut vec![Item::default(); len as usize], &pieces, 0) };
    sorter.twin.map_or_else(|| Ok(items.iter().map(|item| item.index).collect()), Err)
}

/// Appends the pieces that decide the order of a value at `offset`, as far as they lie at fixed places. Returns `None`
/// if something is left out, so that no later piece may follow.
fn find_pieces(shape: &'static Shape, offset: usize, pieces: &mut Vec<Piece>) -> Option<()> {
    let mut push = |offset, size, kind| (pieces.len() < MAX_WORDS).then(|| pieces.push(Piece { offset, size, kind }));
    match shape.resolved().form {
        _ if shape.stored.size == 0 => Some(()),
        Form::Leaf(Leaf::Num(num) | Leaf::NonZero(num)) => {
            let kind = match num {
                Num::F32 | Num::F64 => Kind::Float,
                _ if num.is_signed() => Kind::Signed,
                _ => Kind::Unsigned,
            };
            match num.size() {
                16 => push(offset + 8, 8, kind).and_then(|()| push(offset, 8, Kind::Unsigned)),
                size => push(offset, size, kind),
            }
        }
        Form::Leaf(Leaf::Bool | Leaf::Char) => push(offset, shape.stored.size, Kind::Unsigned),
        Form::Leaf(Leaf::Str) => push(offset, 8, Kind::Text).and(None),
        Form::Enum(variants) => push(offset, tag_size(variants().len()), Kind::Unsigned)
            .filter(|()| variants().iter().all(|variant| variant.fields.is_empty())),
        Form::Array(element, len) => {
            (0..len).try_for_each(|index| find_pieces(element, offset + index * element.stored.size, pieces))
        }
        Form::Struct(_, fields) => {
            let mut so_far = Measure::open(0);
            fields.iter().try_for_each(|field| {
                let inner = so_far.offset_of(field.shape.stored);
                so_far = so_far.then(field.shape.stored);
                find_pieces(field.shape, offset + inner, pieces)
            })
        }
        _ => None,
    }
}

impl Sorter<'_> {
    /// Sorts keys that agree in all before `pieces`. If the first piece is text, they agree in `skipped` bytes of it too.
    ///
    /// # Safety
    /// Each item must have the index of a valid key at `self.first`, and the pieces must be those of its type.
    unsafe fn sort(&mut self, items: &mut [Item], spare: &mut [Item], pieces: &[Piece], skipped: usize) {
        if pieces.is_empty() || skipped >= 8 * MAX_WORDS {
            items.sort_unstable_by(|a, b| (self.compare)(a.index, b.index));
            let twins = items.array_windows().find(|[a, b]| (self.compare)(a.index, b.index).is_eq());
            self.twin = self.twin.or(twins.map(|[a, _]| a.index));
            return;
        }
        let place =
            |item: &Item, piece: &Piece| self.first.wrapping_add(item.index as usize * self.stride + piece.offset);
        let (rest, skipped) = if pieces[0].kind == Kind::Text {
            for item in &mut *items {
                // SAFETY: the caller promises a valid key for the item, which has a string at this place.
                let text = text_of(unsafe { &*place(item, &pieces[0]).cast::<ArchivedString>() });
                item.word = text_word(text.as_bytes(), skipped);
            }
            (pieces, skipped + 8)
        } else {
            let mut bytes = 0;
            let fitting = pieces.iter().take_while(|piece| {
                bytes += piece.size;
                bytes <= 8
            });
            let (numbers, rest) = pieces.split_at(fitting.count());
            items.iter_mut().for_each(|item| item.word = 0);
            for piece in numbers {
                for item in &mut *items {
                    // SAFETY: the caller promises a valid key for the item, which has this number at this place.
                    let number = unsafe { piece.number(place(item, piece)) };
                    item.word = item.word.unbounded_shl(8 * piece.size as u32) | number;
                }
            }
            (rest, 0)
        };
        sort_by_words(items, spare);
        for run in items.chunk_by_mut(|a, b| { a.word } == { b.word }).filter(|run| run.len() > 1) {
            // SAFETY: these are some of the same items, and the pieces that are left of the same type.
            unsafe { self.sort(run, spare, rest, skipped) };
        }
    }
}

impl Piece {
    /// Reads the number, and turns it into an unsigned one of the same size and order.
    ///
    /// # Safety
    /// `at` must point to `self.size` initialised bytes.
    #[inline(always)]
    unsafe fn number(&self, at: *const u8) -> u64 {
        // SAFETY: each arm reads `self.size` bytes, which the caller promises, and needs no alignment.
        let bits = unsafe {
            match self.size {
                1 => at.read().into(),
                2 => at.cast::<u16>().read_unaligned().into(),
                4 => at.cast::<u32>().read_unaligned().into(),
                _ => at.cast::<u64>().read_unaligned(),
            }
        };
        let sign = 1 << (8 * self.size - 1);
        match self.kind {
            Kind::Float if bits & sign != 0 => !bits & (sign - 1),
            Kind::Float | Kind::Signed => bits ^ sign,
            _ => bits,
        }
    }
}

/// Returns the 8 bytes of `text` that follow the first `skipped`, with zeros for those that it lacks.
#[inline(always)]
fn text_word(text: &[u8], skipped: usize) -> u64 {
    let rest = text.get(skipped..).unwrap_or_default();
    let missing = 8 * 8u32.saturating_sub(rest.len() as u32);
    match (rest.first_chunk(), text.last_chunk()) {
        (Some(&word), _) => u64::from_be_bytes(word),
        (None, Some(&last)) => u64::from_be_bytes(last).unbounded_shl(missing),
        (None, None) => rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)).unbounded_shl(missing),
    }
}

#[inline]
fn sort_by_words(items: &mut [Item], spare: &mut [Item]) {
    if items.len() > FEW { radix_sort(items, spare) } else { insertion_sort(items) }
}

/// Sorts items by their words, from the highest bit in which those differ. `spare` is at least as long.
fn radix_sort(items: &mut [Item], spare: &mut [Item]) {
    const MAX_BITS: u32 = 11;
    if items.is_sorted_by_key(|item| item.word) {
        return;
    }
    let differing = items.iter().fold(0, |bits, item| bits | (item.word ^ items[0].word));
    let bits = (items.len().ilog2() + 1).min(MAX_BITS).min(differing.ilog2() + 1);
    let shift = differing.ilog2() + 1 - bits;
    let bucket = |item: &Item| (item.word >> shift) as usize & ((1 << bits) - 1);

    let mut ends = vec![0u32; 1 << bits];
    items.iter().for_each(|item| ends[bucket(item)] += 1);
    let (mut total, mut largest) = (0, 0);
    for end in &mut ends {
        largest = largest.max(*end);
        (*end, total) = (total, total + *end);
    }
    for item in &*items {
        let end = &mut ends[bucket(item)];
        spare[*end as usize] = *item;
        *end += 1;
    }
    items.copy_from_slice(&spare[..items.len()]);

    if largest as usize > FEW {
        let mut start = 0;
        for end in ends {
            let run = &mut items[std::mem::replace(&mut start, end as usize)..end as usize];
            sort_by_words(run, spare);
        }
    } else {
        // No item has to move past the few others in its bucket.
        insertion_sort(items);
    }
}

#[inline]
fn insertion_sort(items: &mut [Item]) {
    for next in 1..items.len() {
        let (item, mut place) = (items[next], next);
        while place > 0 && { items[place - 1].word } > { item.word } {
            items[place] = items[place - 1];
            place -= 1;
        }
        items[place] = item;
    }
}
