//! Encodes and parses the header and the directory of an archive.

use std::ops::Range;

use super::sniff;
use crate::bytes::{ALIGN, Bytes};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::stored::{Digest, Input};

/// The magic number has a byte above 127 and both kinds of line ending. A transfer in text mode changes
/// at least one of them, so such damage is noticed at once.
pub(super) const MAGIC: [u8; 8] = *b"\x89RLY\r\n\x1a\n";
pub(super) const HEADER_LEN: usize = 72;
const VERSION: u16 = 1;
/// These two bytes say that numbers are little-endian and aligned, and that a pointer takes 4 bytes.
const BLOB_FORMAT: [u8; 2] = [1, 4];
/// The length of a directory entry, not counting its name.
pub(super) const ENTRY_LEN: usize = 66;

/// A reader must refuse a manager that has one of these flags unless it knows the flag. No such flag is
/// defined yet.
pub(super) const REQUIRED_FLAGS: u16 = 0x00ff;
pub(super) const HAS_CHECKSUM: u16 = 0x0100;

pub(super) struct Header {
    pub managers: usize,
    pub total_len: u64,
    pub directory_at: u64,
    pub digest: Digest,
    pub directory_checksum: u32,
}

/// Everything that the directory stores about one manager, except its name.
#[derive(Clone, Copy, Debug)]
pub(super) struct DirectoryEntry {
    pub digest: Digest,
    pub content_len: u64,
    pub blob_len: u64,
    pub content_checksum: u32,
    pub schema_len: u32,
    pub schema_checksum: u32,
    pub encoding: u16,
    pub flags: u16,
}

/// A directory entry, with the byte ranges of its manager's name, schema and content in the archive.
#[derive(Clone, Debug)]
pub(super) struct Located {
    pub entry: DirectoryEntry,
    pub name: Range<usize>,
    pub schema: Range<usize>,
    pub content: Range<usize>,
}

impl Header {
    pub fn to_bytes(&self) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        bytes[..8].copy_from_slice(&MAGIC);
        bytes[8..10].copy_from_slice(&VERSION.to_le_bytes());
        bytes[10..12].copy_from_slice(&BLOB_FORMAT);
        bytes[12..16].copy_from_slice(&(self.managers as u32).to_le_bytes());
        bytes[16..24].copy_from_slice(&self.total_len.to_le_bytes());
        bytes[24..32].copy_from_slice(&self.directory_at.to_le_bytes());
        bytes[32..64].copy_from_slice(&self.digest.0);
        bytes[64..68].copy_from_slice(&self.directory_checksum.to_le_bytes());
        let checksum = crc32fast::hash(&bytes[..68]);
        bytes[68..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// Parses the header. `start` must hold the first [`HEADER_LEN`] bytes, or all of a shorter input.
    pub fn parse(start: &[u8]) -> Result<Header> {
        let Some(rest) = start.strip_prefix(&MAGIC) else { return Err(lacks_magic(start)) };
        let cut = || {
            Error::damaged(format_args!(
                "the archive is cut short: it has {} bytes, and its header alone takes {HEADER_LEN}",
                start.len()
            ))
        };
        let mut input = Input::new(rest, "header");
        // The version is checked before the checksum, because a later version may put the checksum elsewhere.
        let version = input.u16().map_err(|_| cut())?;
        if version > VERSION {
            let message =
                format_args!("the archive has format version {version}, and this build reads up to {VERSION}");
            return Err(Error::new(ErrorKind::TooNew, message));
        }
        let (body, checksum) = start.get(..HEADER_LEN).and_then(<[u8]>::split_last_chunk).ok_or_else(cut)?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) || version != VERSION {
            return Err(input.fault("is damaged: its checksum or version is wrong"));
        }
        if input.array()? != BLOB_FORMAT {
            let message = "the archive uses a byte order or pointer width that this build does not read";
            return Err(Error::new(ErrorKind::TooNew, message));
        }
        let managers = usize::try_from(input.u32()?).ok().filter(|&count| count <= Limits::MAX_MANAGERS);
        Ok(Header {
            managers: managers.ok_or_else(too_many_managers)?,
            total_len: input.u64()?,
            directory_at: input.u64()?,
            digest: Digest(input.array()?),
            directory_checksum: input.u32()?,
        })
    }

    pub fn check_len(&self, len: u64) -> Result<()> {
        let expected = self.total_len;
        if len < expected {
            Err(Error::damaged(format_args!("the archive is cut short: it has {len} of its {expected} bytes")))
        } else if len > expected {
            Err(Error::damaged(format_args!(
                "trailing bytes follow the archive: it takes {expected} bytes, and there are {len}"
            )))
        } else {
            Ok(())
        }
    }

    /// Reads the directory from `bytes`, which is the whole archive. The directory stores lengths and
    /// no offsets, so managers can neither overlap nor leave a gap.
    pub fn directory<T>(&self, bytes: &[u8], each: impl FnMut(Located) -> T) -> Result<Vec<T>> {
        let start = self.directory_start(bytes.len())?;
        self.entries(&bytes[start..], start, each)
    }

    /// Returns the offset of the directory in an archive of `len` bytes.
    pub fn directory_start(&self, len: usize) -> Result<usize> {
        let start = usize::try_from(self.directory_at).ok().filter(|at| (HEADER_LEN..=len).contains(at));
        start.ok_or_else(|| Error::damaged("the header puts the directory outside the archive"))
    }

    /// Reads the bytes of the directory, which follows the managers at the offset `end`.
    pub fn entries<T>(&self, directory: &[u8], end: usize, mut each: impl FnMut(Located) -> T) -> Result<Vec<T>> {
        let mut input = Input::new(directory, "directory");
        if crc32fast::hash(input.rest) != self.directory_checksum {
            return Err(input.fault("is damaged: its checksum is wrong"));
        }
        let mut managers = Vec::with_capacity(self.managers.min(input.rest.len() / ENTRY_LEN));
        let mut at = HEADER_LEN;
        for _ in 0..self.managers {
            let entry = DirectoryEntry::parse(&mut input)?;
            let name_len = input.u16()?.into();
            let name_at = end + directory.len() - input.rest.len();
            input.text(name_len)?;
            let span = |start: usize, len: u64| {
                Some(start..start.checked_add(len.try_into().ok()?).filter(|&stop| stop <= end)?)
            };
            let spans = span(at, entry.schema_len.into()).and_then(|schema| {
                Some((span(schema.end.checked_next_multiple_of(ALIGN)?, entry.content_len)?, schema))
            });
            let (content, schema) = spans.ok_or_else(|| input.fault("claims more bytes than the archive has"))?;
            at = content.end;
            managers.push(each(Located { entry, name: name_at..name_at + name_len, schema, content }));
        }
        input.finish()?;
        if at != end {
            return Err(input.fault("leaves some of the archive unaccounted for"));
        }
        Ok(managers)
    }
}

impl DirectoryEntry {
    #[inline]
    fn parse(input: &mut Input<'_>) -> Result<DirectoryEntry> {
        Ok(DirectoryEntry {
            digest: Digest(input.array()?),
            content_len: input.u64()?,
            blob_len: input.u64()?,
            content_checksum: input.u32()?,
            schema_len: input.u32()?,
            schema_checksum: input.u32()?,
            encoding: input.u16()?,
            flags: input.u16()?,
        })
    }

    /// Appends the entry to `out`. The caller has checked that `name` takes at most 65,535 bytes.
    pub fn write(&self, name: &str, out: &mut Bytes) -> Result<()> {
        let bytes = out.extend_zeroed(ENTRY_LEN + name.len())?;
        bytes[..32].copy_from_slice(&self.digest.0);
        bytes[32..40].copy_from_slice(&self.content_len.to_le_bytes());
        bytes[40..48].copy_from_slice(&self.blob_len.to_le_bytes());
        bytes[48..52].copy_from_slice(&self.content_checksum.to_le_bytes());
        bytes[52..56].copy_from_slice(&self.schema_len.to_le_bytes());
        bytes[56..60].copy_from_slice(&self.schema_checksum.to_le_bytes());
        bytes[60..62].copy_from_slice(&self.encoding.to_le_bytes());
        bytes[62..64].copy_from_slice(&self.flags.to_le_bytes());
        bytes[64..66].copy_from_slice(&(name.len() as u16).to_le_bytes());
        bytes[ENTRY_LEN..].copy_from_slice(name.as_bytes());
        Ok(())
    }
}

/// Returns the indices of `count` managers, sorted by name. Fails if two have the same name.
pub(super) fn sort_by_name<'a>(count: usize, name: impl Fn(usize) -> &'a [u8]) -> Result<Vec<usize>> {
    let mut by_name = Vec::from_iter(0..count);
    by_name.sort_unstable_by_key(|&index| name(index));
    if by_name.array_windows().any(|&[a, b]| name(a) == name(b)) {
        return Err(Error::damaged("the directory names two managers alike"));
    }
    Ok(by_name)
}

#[cold]
fn lacks_magic(start: &[u8]) -> Error {
    if !start.is_empty() && MAGIC.starts_with(start) {
        return Error::damaged(format_args!("the archive is cut short: it has only {} bytes", start.len()));
    }
    sniff::explain(start)
}

#[cold]
pub(super) fn too_many_managers() -> Error {
    Error::limit(format_args!("an archive holds at most {} managers", Limits::MAX_MANAGERS))
}
