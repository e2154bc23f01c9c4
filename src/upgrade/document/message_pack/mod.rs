//! The MessagePack that the `Serde` adapter stores, as format-spec/serde.md defines it.
//!
//! `rmp-serde` writes and reads the values that have no parts. The nesting is done here, since
//! `rmp-serde` does not limit every kind of it, and cannot tell `Some(None)` from `None`.

mod decode;
mod encode;
mod hint;
mod token;

use std::fmt::Display;

pub(crate) use decode::{Reading, Trace};
pub(crate) use encode::{Encoded, encode, outline};
pub(super) use hint::{Hint, Hinted};
pub(crate) use token::{Span, Token};

use crate::error::{Error, ErrorKind, Result};
use crate::stack::with_room;

/// How deep arrays and maps may nest. A struct is a map, and a variant with content is another.
const MAX_CONTAINERS: usize = 128;
/// How deep values may nest when options and newtypes, which store nothing, are counted too.
const MAX_LEVELS: u32 = 1024;
/// How many levels run on the caller's stack.
const SHALLOW: u32 = 8;
/// The most stored bytes that are read on the caller's stack. More may be a large array.
const SHORT: usize = 256;
/// The stack for all deeper levels.
const DEEP_STACK: usize = MAX_LEVELS as usize * (16 << 10);

/// The byte that MessagePack never uses. It starts a numbered encoding, and marks a `Some` in one.
const MARK: u8 = 0xc1;

/// How a value is encoded. The discriminant is its number in the format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// Standard MessagePack, in which a `Some` is just its content.
    Standard,
    /// A `Some` whose content would read as `None` has a mark before it.
    Marked,
    /// As `Marked`, and types write the form that they have in text formats.
    Readable,
}

/// Stored bytes that hold exactly one well-formed value, within the limit on containers.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub encoding: Encoding,
    pub root: Span<'a>,
    /// Whether the long headers in it are [`Hint`]s. In stored bytes they mean nothing.
    pub has_hints: bool,
    /// How deep its arrays, maps and marks nest.
    depth: usize,
}

impl<'a> Packed<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Packed<'a>> {
        let (encoding, body) = match bytes {
            [MARK, 1, body @ ..] => (Encoding::Marked, body),
            [MARK, 2, body @ ..] => (Encoding::Readable, body),
            [MARK, number, ..] => {
                let message = format_args!("the serde value has an encoding ({number}) that needs a newer relayout");
                return Err(Error::new(ErrorKind::TooNew, message));
            }
            body => (Encoding::Standard, body),
        };
        let (root, depth) = Span::check(body, encoding != Encoding::Standard)?;
        Ok(Packed { encoding, root, has_hints: false, depth })
    }

    /// Runs `work`, which builds the value or recurses as deep as it nests, on a stack that is large enough.
    pub fn with_room<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let is_small = self.depth < SHALLOW as usize && self.root.bytes.len() <= SHORT;
        if is_small { work() } else { with_room(DEEP_STACK, work)? }
    }
}

/// The state of a pass that recurses through a type's own `Serialize` or `Deserialize`.
trait Nesting: Sized {
    fn levels(&mut self) -> &mut u32;

    /// Runs `work` one level deeper.
    fn nested<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R, Failure>) -> Result<R, Failure> {
        let outer = *self.levels();
        if outer == MAX_LEVELS {
            let limit =
                format_args!("a serde value may nest at most {MAX_LEVELS} levels deep, with options and newtypes");
            return Err(Error::limit(limit).into());
        }
        *self.levels() = outer + 1;
        let result = if outer == SHALLOW { with_room(DEEP_STACK, || work(self))? } else { work(self) };
        *self.levels() = outer;
        result
    }
}

/// The short name of a type of std, hashbrown or indexmap, and nothing for any other type. serde does not
/// say whether a collection has an order or drops repeats, so the name of its type has to.
fn collection_name(type_name: &str) -> &str {
    let path = type_name.trim_start_matches('&').split('<').next().unwrap_or_default();
    match (path.split(':').next(), path.rsplit(':').next()) {
        (Some("std" | "alloc" | "hashbrown" | "indexmap"), Some(name)) => name,
        _ => "",
    }
}

#[cold]
fn too_many_containers() -> Error {
    Error::limit(format_args!("a serde value may nest at most {MAX_CONTAINERS} levels deep"))
}

/// The crate's error, with the traits that serde asks of one.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct Failure(#[from] Error);

impl serde::ser::Error for Failure {
    fn custom<T: Display>(message: T) -> Failure {
        Failure(Error::custom(message))
    }
}

impl serde::de::Error for Failure {
    fn custom<T: Display>(message: T) -> Failure {
        Failure(Error::custom(message))
    }
}
