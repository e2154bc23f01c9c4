//! The encoding `Columns`, which `format-spec/columns.md` specifies.
//!
//! A blob is taken apart in two steps. Its blocks are joined into *tables*, each of which holds rows of one type.
//! Each table is then cut into *columns*, one for each leaf, tag and count. Pointers and padding are dropped, since
//! the layout rules imply them. The columns, each transformed to suit its values, form the *body*, which Zstandard
//! compresses.
//!
//! | File | Job |
//! | --- | --- |
//! | `plan.rs` | Which tables and columns a schema has |
//! | `sweep.rs` | Visits many rows of a table, one column at a time |
//! | `word.rs`, `decimal.rs` | The integers that columns hold, and the floats that are stored as integers |
//! | `pack/` | From a blob to a content. All choices are made here, and a later release may make them differently |
//! | `unpack/` | From an untrusted content to a blob |

mod decimal;
mod pack;
mod plan;
mod sweep;
mod unpack;
mod word;

pub(crate) use pack::pack;
pub(crate) use unpack::unpack;

/// The first byte of a column of numbers.
mod number_mode {
    pub const WHOLE: u8 = 0;
    pub const PLANES: u8 = 1;
    pub const DIFFERENCES: u8 = 2;
    pub const DICTIONARY: u8 = 3;
    pub const RUNS: u8 = 4;
    pub const DECIMALS: u8 = 5;
}

/// The first byte of a column of strings.
mod text_mode {
    pub const WHOLE: u8 = 0;
    pub const PREFIXES: u8 = 1;
    pub const DICTIONARY: u8 = 2;
}

/// What each item of a list that a reader keeps whole costs in working memory. Those are the strings that are spelled
/// out, the entries of a dictionary of numbers, and the numbers and lengths of runs.
const ENTRY_COST: u64 = 8;

/// The slot of a long string whose text starts at `start`, in place of an offset from the slot.
#[inline(always)]
fn long_slot(len: usize, start: usize) -> u64 {
    u64::from(super::text::long_slot_head(len as u32)) | (start as u64) << 32
}

/// The text of a slot that [`long_slot`] made.
#[inline(always)]
fn long_text(slot: u64, bytes: &[u8]) -> &[u8] {
    &bytes[(slot >> 32) as usize..][..super::text::long_text_len(slot)]
}
