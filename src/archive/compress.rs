//! Compresses and decompresses the content of a manager.

use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;

pub(super) const RAW: u16 = 0;
const LZ4: u16 = 1;
const ZSTD: u16 = 2;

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
            Compression::Zstd(level) => {
                Some((ZSTD, zstd::bulk::compress(blob, level).map_err(|error| Error::cannot("compress it", error))?))
            }
        };
        Ok(packed.filter(|(_, packed)| is_usable(packed)))
    }
}

pub(super) fn name(encoding: u16) -> Option<&'static str> {
    match encoding {
        RAW => Some("none"),
        LZ4 => Some("lz4"),
        ZSTD => Some("zstd"),
        _ => None,
    }
}

pub(super) struct Unpacker {
    /// Unpacks into a buffer, and returns how much of it was filled.
    fill: fn(&[u8], &mut [u8]) -> Option<usize>,
    /// The most bytes that one packed byte can stand for.
    max_ratio: usize,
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
            return Ok(Some(Unpacker { fill, max_ratio: 255 }));
        }
        #[cfg(feature = "zstd")]
        (ZSTD, _) => {
            // A Zstandard block takes at least 4 bytes, and unpacks to at most 128 KiB.
            let fill = |packed: &[u8], blob: &mut [u8]| zstd::bulk::decompress_to_buffer(packed, blob).ok();
            return Ok(Some(Unpacker { fill, max_ratio: 32 << 10 }));
        }
        (_, Some(name)) => format!("it is compressed with {name}; build relayout with the feature `{name}` to read it"),
        (_, None) => format!("its encoding ({encoding}) needs a newer version of relayout"),
    };
    Err(Error::new(ErrorKind::TooNew, message))
}

/// Unpacks exactly `len` bytes. The caller has checked `len` against the memory limit.
pub(super) fn unpack(unpacker: Unpacker, packed: &[u8], len: usize) -> Result<Bytes> {
    let mut blob = Bytes::new();
    let is_possible = len <= packed.len().saturating_mul(unpacker.max_ratio);
    if !is_possible || (unpacker.fill)(packed, blob.extend_zeroed(len)?) != Some(len) {
        return Err(Error::damaged(format_args!(
            "its content does not unpack to the {len} bytes that the directory gives"
        )));
    }
    Ok(blob)
}
