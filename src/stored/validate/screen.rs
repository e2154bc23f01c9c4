//! Validates a large blob quickly, by a program that is compiled from its schema.
//!
//! This pass only says yes or no. It accepts nothing that the walk in `walk.rs` refuses, and that walk is run after
//! a refusal to find the reason. A program is a flat list of the checks that one value needs, with its structs opened up
//! and its numbers left out.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::walk::Validation;
use crate::error::Error;
use crate::stack::Pass;
use crate::stored::raw::{FRAME, Raw};
use crate::stored::schema::{Body, Check, Leaf, NodeId, Record, Schema, Seq};
use crate::stored::text::{MAX_INLINE, is_ascii_up_to_32, is_inline_ascii, is_long, long_text_len, long_text_offset};

/// The programs for a schema.
pub(super) struct Screen {
    tests: Vec<Test>,
    /// For each node that a pointer leads to, the tests of its program.
    programs: Vec<Option<Program>>,
    /// For each variant of each enum in a program, its tests.
    variants: Vec<Range<u32>>,
}

#[derive(Clone)]
struct Program {
    /// The tags that every value has. Each is checked in many rows at once.
    tags: Range<u32>,
    others: Range<u32>,
}

const ROWS_IN_BLOCK: usize = 128;

/// One check, of the value at `offset` from where its program starts.
#[derive(Clone, Copy)]
struct Test {
    offset: u32,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    /// The byte is at most this.
    Tag(u8),
    Text,
    /// An option. If it is `None`, the next so many tests are skipped.
    Option(u32),
    /// An enum with a tag of one byte. The tests of its variants come next, and take up `tests`.
    Enum {
        first_variant: u32,
        last_tag: u8,
        tests: u32,
    },
    /// A list whose elements need no check.
    Numbers {
        size: u32,
        align: u8,
    },
    List(NodeId),
    /// A set or a map.
    Keyed(NodeId),
    Boxed(NodeId),
    /// Any other value, which is left to the walk.
    Other(NodeId),
}

/// The blob is not valid, or it exceeds a limit.
pub(super) struct Refused;

impl From<Error> for Refused {
    fn from(_: Error) -> Refused {
        Refused
    }
}

impl Screen {
    /// The blob must have this many bytes for each step of compiling. That bounds the time and the memory it takes.
    const BYTES_PER_STEP: usize = 64;
    const MIN_BYTES: usize = 2048;

    /// Compiles the programs for a value, unless the blob is too small to repay that.
    pub fn new(value: Raw<'_>) -> Option<Screen> {
        let (schema, steps) = (value.schema, value.bytes.len() / Screen::BYTES_PER_STEP);
        if value.bytes.len() < Screen::MIN_BYTES || value.info().measure.any_bytes {
            return None;
        }
        let steps_left = steps.checked_sub(schema.node_count())?;
        let screen = Screen { tests: Vec::new(), programs: vec![None; schema.node_count()], variants: Vec::new() };
        let mut compiler =
            Compiler { screen, schema, steps_left, pending: vec![value.node], tags: Vec::new(), choices: 0 };
        while let Some(node) = compiler.pending.pop() {
            if compiler.screen.programs[node.index()].is_none() {
                let start = compiler.len();
                compiler.add(node, 0, 0)?;
                let others = start..compiler.len();
                compiler.screen.tests.append(&mut compiler.tags);
                compiler.screen.programs[node.index()] = Some(Program { tags: others.end..compiler.len(), others });
            }
        }
        Some(compiler.screen)
    }

    #[inline(always)]
    fn tests(&self, range: &Range<u32>) -> &[Test] {
        &self.tests[range.start as usize..range.end as usize]
    }
}

struct Compiler<'a> {
    screen: Screen,
    schema: &'a Schema,
    steps_left: usize,
    /// The nodes that need a program.
    pending: Vec<NodeId>,
    /// The tests for the tags that every value of the program has.
    tags: Vec<Test>,
    /// How many options and enums are around the value that is being added.
    choices: u32,
}

impl Compiler<'_> {
    /// Values that lie deeper than this in one program are left to the walk, which keeps this recursion shallow.
    const MAX_NESTING: u32 = 12;
    /// So are arrays that are longer than this.
    const MAX_UNROLLED: usize = 8;

    fn len(&self) -> u32 {
        self.screen.tests.len() as u32
    }

    /// Adds the tests for a value of the type `id` at `offset`. Returns `None` if compiling has taken too many steps.
    fn add(&mut self, id: NodeId, offset: usize, nesting: u32) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        let (node, own) = (self.schema.node(id), self.screen.tests.len());
        let mut push = |kind| self.screen.tests.push(Test { offset: offset as u32, kind });
        match (node.check, &node.body) {
            (Check::Nothing, _) => {}
            (Check::Tag(last), _) if self.choices == 0 => {
                self.tags.push(Test { offset: offset as u32, kind: Kind::Tag(last) })
            }
            (Check::Tag(last), _) => push(Kind::Tag(last)),
            (Check::Text, _) => push(Kind::Text),
            (Check::List { size, align }, _) => push(Kind::Numbers { size: size as u32, align: align as u8 }),
            (_, &(Body::Seq(_, inner) | Body::Boxed(inner))) => {
                push(match node.body {
                    Body::Boxed(_) => Kind::Boxed(inner),
                    Body::Seq(Seq::List, _) => Kind::List(inner),
                    _ => Kind::Keyed(id),
                });
                self.pending.push(inner);
            }
            _ if nesting == Compiler::MAX_NESTING => push(Kind::Other(id)),
            (_, Body::Struct(record)) => self.add_fields(record, offset, nesting)?,
            (_, &Body::Array(element, len @ ..=Compiler::MAX_UNROLLED)) => {
                let size = self.schema.node(element).measure.size;
                (0..len).try_for_each(|index| self.add(element, offset + index * size, nesting + 1))?;
            }
            (_, &Body::Option(inner)) => {
                push(Kind::Option(0));
                self.choices += 1;
                self.add(inner, offset + self.schema.payload_offset(inner), nesting + 1)?;
                self.choices -= 1;
                self.screen.tests[own].kind = Kind::Option(self.len() - own as u32 - 1);
            }
            (_, Body::Enum(cases)) if (1..=256).contains(&cases.len()) => {
                push(Kind::Other(id));
                self.steps_left = self.steps_left.checked_sub(cases.len())?;
                let first = self.screen.variants.len();
                self.screen.variants.resize(first + cases.len(), 0..0);
                self.choices += 1;
                for (index, case) in cases.iter().enumerate() {
                    let start = self.len();
                    self.add_fields(&case.record, offset, nesting)?;
                    self.screen.variants[first + index] = start..self.len();
                }
                self.choices -= 1;
                let (last_tag, tests) = ((cases.len() - 1) as u8, self.len() - own as u32 - 1);
                self.screen.tests[own].kind = Kind::Enum { first_variant: first as u32, last_tag, tests };
            }
            _ => push(Kind::Other(id)),
        }
        Some(())
    }

    fn add_fields(&mut self, record: &Record, offset: usize, nesting: u32) -> Option<()> {
        record.members.iter().try_for_each(|member| self.add(member.node, offset + member.offset, nesting + 1))
    }
}

impl Validation {
    /// Checks the `len` values that a pointer leads to, of which `first` is the first.
    #[inline]
    pub(super) fn screen(&mut self, screen: &Screen, first: Raw<'_>, len: usize) -> Result<(), Refused> {
        let measure = first.info().measure;
        self.behind_pointer(first.at, len, &measure, |validation| {
            let program = screen.programs[first.node.index()].as_ref().ok_or(Refused)?;
            let (tags, tests) = (screen.tests(&program.tags), screen.tests(&program.others));
            // The rows are taken in blocks, so that they are still in the cache for each further test.
            let (mut at, mut left) = (first.at, len);
            while left > 0 {
                let count = if tags.is_empty() || measure.size == 1 { left } else { left.min(ROWS_IN_BLOCK) };
                let block = &first.bytes[at..at + count * measure.size];
                if !tags.iter().all(|test| has_valid_tags(block, measure.size, test)) {
                    return Err(Refused);
                }
                match *tests {
                    [] => {}
                    // The commonest programs get a loop of their own, with no dispatch in it.
                    [Test { offset, kind: Kind::Text }] => (0..count)
                        .try_for_each(|row| validation.text(&first, at + row * measure.size + offset as usize))?,
                    [Test { offset, kind: Kind::Numbers { size, align } }] => (0..count).try_for_each(|row| {
                        validation.numbers(first.bytes, at + row * measure.size + offset as usize, size, align)
                    })?,
                    _ => validation.descend((measure.height as usize + 2) * FRAME, |validation| {
                        validation.run(screen, tests, &first, at, count, measure.size)
                    })?,
                }
                (at, left) = (at + block.len(), left - count);
            }
            Ok(())
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn text(&mut self, blob: &Raw<'_>, at: usize) -> Result<(), Refused> {
        // Whether a name is inline is hard to predict, so short ASCII of both kinds takes the same branches.
        let slot = word(blob.bytes, at)?;
        let is_long = is_long(slot);
        let start = at.wrapping_add_signed(select_unpredictable(is_long, long_text_offset(slot), 0));
        let len = select_unpredictable(is_long, long_text_len(slot), MAX_INLINE);
        let end = start.wrapping_add(len);
        if let Some(text) = blob.bytes.get(start..end).filter(|_| (MAX_INLINE..=32).contains(&len)) {
            let is_free = (len > MAX_INLINE) & (start >= self.window.start) & (end <= self.window.end);
            if select_unpredictable(is_long, is_free & is_ascii_up_to_32(text), is_inline_ascii(slot)) {
                self.window.start = select_unpredictable(is_long, end, self.window.start);
                return Ok(());
            }
        }
        self.other_text(blob, at)
    }

    #[inline(never)]
    fn other_text(&mut self, blob: &Raw<'_>, at: usize) -> Result<(), Refused> {
        Ok(self.leaf(Raw { at, ..*blob }, Leaf::Str)?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn numbers(&mut self, bytes: &[u8], at: usize, size: u32, align: u8) -> Result<(), Refused> {
        let list = word(bytes, at)?;
        let (start, size) = (target(at, list), ((list >> 32) as usize).saturating_mul(size as usize));
        let is_valid = start & (usize::from(align) - 1) == 0 && self.levels > 0 && self.take(start, size);
        if is_valid { Ok(()) } else { Err(Refused) }
    }

    /// Runs a program on `len` values in the blob of `blob`. The first is at `at`, and they are `stride` bytes apart.
    fn run(
        &mut self,
        screen: &Screen,
        tests: &[Test],
        blob: &Raw<'_>,
        mut at: usize,
        len: usize,
        stride: usize,
    ) -> Result<(), Refused> {
        let bytes = blob.bytes;
        let byte = |at: usize| bytes.get(at).copied().ok_or(Refused);
        for _ in 0..len {
            let mut rest = tests;
            while let [test, after @ ..] = rest {
                rest = after;
                let here = at + test.offset as usize;
                let value = |node| Raw { node, at: here, ..*blob };
                match test.kind {
                    Kind::Tag(last) if byte(here)? <= last => {}
                    Kind::Tag(_) => return Err(Refused),
                    Kind::Text => self.text(blob, here)?,
                    Kind::Option(skipped) => match byte(here)? {
                        0 => rest = &rest[skipped as usize..],
                        1 => {}
                        _ => return Err(Refused),
                    },
                    Kind::Enum { first_variant, last_tag, tests } => {
                        let tag = Some(byte(here)?).filter(|&tag| tag <= last_tag).ok_or(Refused)?;
                        let variant = screen.tests(&screen.variants[first_variant as usize + usize::from(tag)]);
                        if !variant.is_empty() {
                            self.run(screen, variant, blob, at, 1, 0)?;
                        }
                        rest = &rest[tests as usize..];
                    }
                    Kind::Numbers { size, align } => self.numbers(bytes, here, size, align)?,
                    Kind::List(node) => {
                        let list = word(bytes, here)?;
                        self.screen(screen, Raw { node, at: target(here, list), ..*blob }, (list >> 32) as usize)?;
                    }
                    Kind::Keyed(node) => self.screen_keyed(screen, value(node))?,
                    Kind::Boxed(node) => self.screen_boxed(screen, value(node).target(node))?,
                    Kind::Other(node) => self.body(value(node), value(node).body())?,
                }
            }
            at += stride;
        }
        Ok(())
    }

    #[inline(never)]
    fn screen_boxed(&mut self, screen: &Screen, target: Raw<'_>) -> Result<(), Refused> {
        self.screen(screen, target, 1)
    }

    #[inline(never)]
    fn screen_keyed(&mut self, screen: &Screen, raw: Raw<'_>) -> Result<(), Refused> {
        let Body::Seq(seq, element) = *raw.body() else { return Err(Refused) };
        let entries = raw.list(element);
        self.screen(screen, entries.first, entries.len)?;
        Ok(self.keys(raw, seq, element)?)
    }
}

/// Runs the test of a tag on rows of `size` bytes.
#[inline(always)]
fn has_valid_tags(rows: &[u8], size: usize, test: &Test) -> bool {
    let (mut at, mut largest) = (test.offset as usize, 0);
    if size == 1 {
        largest = rows.iter().fold(0, |largest, &tag| tag.max(largest));
    } else {
        while let Some(&tag) = rows.get(at) {
            (at, largest) = (at + size, tag.max(largest));
        }
    }
    matches!(test.kind, Kind::Tag(last) if largest <= last)
}

/// Reads the slot of a string or a list.
#[inline(always)]
fn word(bytes: &[u8], at: usize) -> Result<u64, Refused> {
    bytes.get(at..at + 8).and_then(<[u8]>::first_chunk).map(|&word| u64::from_le_bytes(word)).ok_or(Refused)
}

/// Where the list whose slot is at `at` starts.
#[inline(always)]
fn target(at: usize, list: u64) -> usize {
    at.wrapping_add_signed(list as i32 as isize)
}
