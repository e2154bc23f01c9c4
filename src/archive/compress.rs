//! Compresses and decompresses the content of a manager.

use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::stored::Schema;
#[cfg(feature = "zstd")]
use crate::stored::columns;

pub(super) const RAW: u16 = 0;
const LZ4: u16 = 1;
const ZSTD: u16 = 2;
const COLUMNS: u16 = 3;

/// How [`Writer::add_compressed`](crate::Writer::add_compressed) packs a manager.
///
/// A compressed manager is unpacked into memory when it is read, so it gains nothing from a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// The manager is not compressed.
    #[default]
    None,
    /// With LZ4, which is fast. Needs the feature `lz4`, to read as well.
    #[cfg(feature = "lz4")]
    Lz4,
    /// With Zstandard at this level (1 to 22; 3 is usual). Needs the feature `zstd`, to read as well.
    #[cfg(feature = "zstd")]
    Zstd(i32),
    /// Split into a column for each field, and then with Zstandard. This usually gives the smallest save. Needs the
    /// feature `zstd`, to read as well.
    ///
    /// Where columns do not help, the manager is stored as with `Zstd(3)`.
    #[cfg(feature = "zstd")]
    Columns,
}

impl Compression {
    /// Returns the number of the encoding and the packed bytes, or `None` if the blob is to be stored as it is.
    ///
    /// `schema` is the stored schema of the blob, and `cost` is what reading the unpacked blob spends of the memory
    /// limit. The result is smaller than the blob, and a reader with these `limits` accepts it.
    #[allow(unused_variables, reason = "there may be no compressor in the build")]
    pub(super) fn pack(self, schema: &[u8], blob: &[u8], limits: &Limits, cost: u64) -> Result<Option<(u16, Vec<u8>)>> {
        let is_usable = |packed: &[u8]| {
            packed.len() < blob.len() && cost.saturating_add(blob.len() as u64) <= limits.budget(packed.len())
        };
        let packed: Option<(u16, Vec<u8>)> = match self {
            Compression::None => None,
            #[cfg(feature = "lz4")]
            Compression::Lz4 => Some((LZ4, lz4_flex::block::compress(blob))),
            #[cfg(feature = "zstd")]
            Compression::Zstd(level) => Some((ZSTD, pack_zstd(blob, level)?)),
            #[cfg(feature = "zstd")]
            Compression::Columns => match pack_columns(schema, blob, limits).filter(|packed| is_usable(packed)) {
                Some(packed) if !may_zstd_beat(blob, packed.len())? => Some((COLUMNS, packed)),
                packed => {
                    let plain = Some((ZSTD, pack_zstd(blob, USUAL_LEVEL)?)).filter(|(_, plain)| is_usable(plain));
                    plain.into_iter().chain(packed.map(|packed| (COLUMNS, packed))).min_by_key(|(_, bytes)| bytes.len())
                }
            },
        };
        Ok(packed.filter(|(_, packed)| is_usable(packed)))
    }
}

/// The level of Zstandard that [`Compression::Columns`] falls back to.
#[cfg(feature = "zstd")]
const USUAL_LEVEL: i32 = 3;

#[cfg(feature = "zstd")]
fn pack_zstd(blob: &[u8], level: i32) -> Result<Vec<u8>> {
    zstd::bulk::compress(blob, level).map_err(|error| Error::cannot("compress it", error))
}

/// Returns `None` if columns cannot hold this blob exactly, or if a reader with these limits could not unpack them.
#[cfg(feature = "zstd")]
fn pack_columns(schema: &[u8], blob: &[u8], limits: &Limits) -> Option<Vec<u8>> {
    let schema = Schema::parse_within(schema, limits.budget(blob.len())).ok()?;
    let packed = columns::pack(&schema, blob, limits.depth).ok()?;
    let fits = packed.working_memory.saturating_add(blob.len() as u64) <= limits.budget(packed.content.len());
    fits.then_some(packed.content)
}

/// Whether Zstandard alone may pack the blob into at most `len` bytes, to judge by a sample. It can where whole rows
/// repeat, or where there are too few rows to pay for the headers of their columns.
#[cfg(feature = "zstd")]
fn may_zstd_beat(blob: &[u8], len: usize) -> Result<bool> {
    const PIECES: usize = 4;
    let (gap, piece) = (blob.len() / PIECES, (blob.len() / (32 * PIECES)).clamp(2 << 10, 256 << 10));
    if gap < 2 * piece {
        return Ok(true);
    }
    let sample = Vec::from_iter((0..PIECES).map(|index| &blob[index * gap + (gap - piece) / 2..][..piece])).concat();
    let packed = pack_zstd(&sample, USUAL_LEVEL)?;
    Ok(packed.len() as u64 * blob.len() as u64 <= len as u64 * sample.len() as u64)
}

pub(super) fn name(encoding: u16) -> Option<&'static str> {
    match encoding {
        RAW => Some("none"),
        LZ4 => Some("lz4"),
        ZSTD => Some("zstd"),
        COLUMNS => Some("columns"),
        _ => None,
    }
}

#[allow(dead_code, reason = "there may be no compressor in the build")]
pub(super) enum Unpacker {
    /// For an encoding that knows nothing of the schema.
    Plain {
        /// Unpacks into a buffer, and returns how much of it was filled.
        fill: fn(&[u8], &mut [u8]) -> Option<usize>,
        /// The most bytes that one packed byte can stand for.
        max_ratio: usize,
    },
    #[cfg(feature = "zstd")]
    Columns,
}

/// Returns the unpacker for an encoding, or `None` for content that is not compressed. Fails if this
/// build cannot read the encoding.
pub(super) fn unpacker(encoding: u16) -> Result<Option<Unpacker>> {
    let message = match (encoding, name(encoding)) {
        (RAW, _) => return Ok(None),
        #[cfg(feature = "lz4")]
        (LZ4, _) => {
            // In LZ4, each byte that encodes the length of a match adds at most 255 bytes of output.
            let fill = |packed: &[u8], blob: &mut [u8]| lz4_flex::block::decompress_into(packed, blob).ok();
            return Ok(Some(Unpacker::Plain { fill, max_ratio: 255 }));
        }
        #[cfg(feature = "zstd")]
        (ZSTD, _) => {
            // A Zstandard block takes at least 4 bytes, and unpacks to at most 128 KiB.
            let fill = |packed: &[u8], blob: &mut [u8]| zstd::bulk::decompress_to_buffer(packed, blob).ok();
            return Ok(Some(Unpacker::Plain { fill, max_ratio: 32 << 10 }));
        }
        #[cfg(feature = "zstd")]
        (COLUMNS, _) => return Ok(Some(Unpacker::Columns)),
        #[cfg(not(feature = "zstd"))]
        (COLUMNS, _) => "it is compressed in columns; build relayout with the feature `zstd` to read it".to_owned(),
        (_, Some(name)) => format!("it is compressed with {name}; build relayout with the feature `{name}` to read it"),
        (_, None) => format!("its encoding ({encoding}) needs a newer version of relayout"),
    };
    Err(Error::new(ErrorKind::TooNew, message))
}

/// Unpacks exactly `len` bytes. The caller has counted `len` against the memory limit, which leaves `budget`.
#[allow(unused_variables, reason = "only columns need the schema and the limits")]
pub(super) fn unpack<'a>(
    unpacker: Unpacker,
    packed: &[u8],
    len: usize,
    schema: impl FnOnce() -> Result<&'a Schema>,
    depth: u32,
    budget: u64,
) -> Result<Bytes> {
    match unpacker {
        Unpacker::Plain { fill, max_ratio } => {
            let mut blob = Bytes::new();
            let is_possible = len <= packed.len().saturating_mul(max_ratio);
            if !is_possible || fill(packed, blob.extend_zeroed(len)?) != Some(len) {
                return Err(Error::damaged(format_args!(
                    "its content does not unpack to the {len} bytes that the directory gives"
                )));
            }
            Ok(blob)
        }
        #[cfg(feature = "zstd")]
        Unpacker::Columns => columns::unpack(schema()?, packed, len, depth, budget),
    }
}
