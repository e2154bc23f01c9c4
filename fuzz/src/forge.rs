//! Gives mutated bytes the lengths, checksums and digests that let them past the header.
//!
//! The offsets are those of format-spec/container.md.

use std::ops::Range;

use relayout::{Archive, Bytes, Compression, Limits, Relayout, Result, Writer};

use super::memory::{UPGRADE_OVERHEAD, within};

/// The name of the manager in a forged archive.
pub const NAME: &str = "root";

/// The number of the encoding `Columns`.
pub const COLUMNS: u8 = 3;

const MEMORY_BASE: usize = 16 << 10;
const MEMORY_FACTOR: usize = 8;

/// Low, so that a run is quick, and so that short inputs reach them.
pub fn limits() -> Limits {
    let limits = Limits::new().depth(12).schema_bytes(3 << 10).manager_bytes(32 << 10);
    limits.memory(MEMORY_BASE as u64, MEMORY_FACTOR as u64)
}

/// The memory that [`limits`] allows for a manager as large as the whole archive.
pub fn budget(archive: &Archive<'_>) -> usize {
    MEMORY_BASE + MEMORY_FACTOR * archive.as_bytes().len()
}

/// Holds a read that needs no upgrade to the memory limit.
#[track_caller]
pub fn reading<R>(archive: &Archive<'_>, read: impl FnOnce() -> R) -> R {
    within(budget(archive), read)
}

/// Holds a read that may parse the stored schema and upgrade the value to the memory limit.
#[track_caller]
pub fn upgrading<R>(archive: &Archive<'_>, read: impl FnOnce() -> R) -> R {
    within(budget(archive) + UPGRADE_OVERHEAD, read)
}

/// The compression that has this encoding, or none if the build lacks it.
pub fn compression(encoding: u8) -> Compression {
    match encoding {
        #[cfg(feature = "lz4")]
        1 => Compression::Lz4,
        #[cfg(feature = "zstd")]
        2 => Compression::Zstd(1),
        #[cfg(feature = "zstd")]
        COLUMNS => Compression::Columns,
        _ => Compression::None,
    }
}

const HEADER: usize = 72;
const ENTRY: usize = 66;

/// The bits of a [`Parts::mode`] that hold the encoding.
const ENCODING: u8 = 0b11;
const NO_CHECKSUM: u8 = 0b100;
/// Puts zeros before the content, so that a root which a mutation grew is still there, and aligned.
const PADDED: u8 = 0b1000;

/// One manager, with nothing in it that [`Parts::archive`] can work out.
pub struct Parts<'a> {
    pub mode: u8,
    pub schema: &'a [u8],
    /// If compressed, this starts with the blob's length as a `u16`.
    pub content: &'a [u8],
}

impl<'a> Parts<'a> {
    /// Reads a mode, a schema and a content. The schema has no length before it, so that a
    /// mutation may grow it.
    pub fn split(input: &'a [u8]) -> Option<Parts<'a>> {
        let (&mode, rest) = input.split_first()?;
        let (schema, content) = rest.split_at(skim(rest).map_or(rest.len(), |names| names.end));
        Some(Parts { mode, schema, content })
    }

    /// An archive that is sound in all but its schema and content.
    pub fn archive(&self) -> Archive<'static> {
        let encoding = self.mode & ENCODING;
        let (blob_len, content) = match self.content.split_first_chunk() {
            Some((len, packed)) if encoding != 0 => (Some(usize::from(u16::from_le_bytes(*len))), packed),
            _ => (None, self.content),
        };
        let zeros = if self.mode & PADDED == 0 { 0 } else { content.len().next_multiple_of(16) - content.len() + 256 };
        let content_len = zeros + content.len();

        let mut bytes = b"\x89RLY\r\n\x1a\n\x01\0\x01\x04\x01".to_vec();
        bytes.resize(HEADER, 0);
        bytes.extend(self.schema);
        bytes.resize(bytes.len().next_multiple_of(16) + zeros, 0);
        bytes.extend(content);
        let directory = bytes.len();
        put(&mut bytes, 24, &(directory as u64).to_le_bytes());

        let mut entry = [0; ENTRY];
        put(&mut entry, 32, &(content_len as u64).to_le_bytes());
        put(&mut entry, 40, &(blob_len.unwrap_or(content_len) as u64).to_le_bytes());
        put(&mut entry, 52, &(self.schema.len() as u32).to_le_bytes());
        put(&mut entry, 60, &[encoding, 0, 0, u8::from(self.mode & NO_CHECKSUM == 0), NAME.len() as u8]);
        bytes.extend(entry.iter().chain(NAME.as_bytes()));

        repair_entries(&mut bytes);
        repair_header(&mut bytes);
        Archive::from_owned(Bytes::from(&bytes[..])).expect("a forged container is sound").limits(limits())
    }
}

/// The mode, schema and content that relayout writes for a value.
pub fn take_apart<T: Relayout>(value: &T, encoding: u8) -> Result<(u8, Vec<u8>, Vec<u8>)> {
    take_apart_within(value, encoding, limits())
}

/// The same, with other limits.
pub fn take_apart_within<T: Relayout>(value: &T, encoding: u8, limits: Limits) -> Result<(u8, Vec<u8>, Vec<u8>)> {
    let mut writer = Writer::new().limits(limits);
    writer.add_compressed(NAME, value, compression(encoding))?;
    let bytes = writer.finish()?;
    let entry = bytes.len() - NAME.len() - ENTRY;
    let schema = &bytes[HEADER..][..number(&bytes, entry + 52, 4).expect("the entry is whole")];
    let content = &bytes[(HEADER + schema.len()).next_multiple_of(16)..entry];
    let encoding = bytes[entry + 60];
    let blob_len = if encoding == 0 { &[] } else { &bytes[entry + 40..][..2] };
    Ok((encoding, schema.to_vec(), [blob_len, content].concat()))
}

/// Sets the archive's length, and the checksums of the directory and the header.
pub fn repair_header(bytes: &mut [u8]) {
    if bytes.len() < HEADER {
        return;
    }
    put(bytes, 16, &(bytes.len() as u64).to_le_bytes());
    if let Some(directory) = number(bytes, 24, 8).and_then(|at| bytes.get(at..)) {
        put(bytes, 64, &checksum(directory));
    }
    put(bytes, 68, &checksum(&bytes[..68]));
}

/// Sets the checksums and digests of the managers, and the archive's digest. Gives up, with
/// `None`, at the first entry that leads outside the bytes.
pub fn repair_entries(bytes: &mut [u8]) -> Option<()> {
    let (mut entry, mut at) = (number(bytes, 24, 8).filter(|&at| at >= HEADER)?, HEADER);
    let mut managers = Vec::new();
    while entry < bytes.len() {
        let name = bytes.get(entry + ENTRY..)?.get(..number(bytes, entry + 64, 2)?)?.to_vec();
        let schema = bytes.get(at..)?.get(..number(bytes, entry + 52, 4)?)?;
        at = (at + schema.len()).next_multiple_of(16);
        let content = bytes.get(at..)?.get(..number(bytes, entry + 32, 8)?)?;
        at += content.len();

        let nodes = skim(schema).map_or(schema, |names| &schema[..names.start]);
        let digest = *blake3::Hasher::new().update(b"relayout layout 1").update(nodes).finalize().as_bytes();
        let (of_schema, of_content) = (checksum(schema), checksum(content));
        put(bytes, entry, &digest);
        put(bytes, entry + 56, &of_schema);
        if bytes[entry + 63] & 1 != 0 {
            put(bytes, entry + 48, &of_content);
        }
        entry += ENTRY + name.len();
        managers.push((name, digest));
    }
    managers.sort();
    let mut hasher = blake3::Hasher::new();
    hasher.update(b"relayout archive 1");
    for (name, digest) in &managers {
        hasher.update(&(name.len() as u16).to_le_bytes()).update(name).update(digest);
    }
    bytes.get_mut(32..64)?.copy_from_slice(hasher.finalize().as_bytes());
    Some(())
}

/// Finds the type names of the schema that `bytes` starts with, checking nothing else.
fn skim(bytes: &[u8]) -> Option<Range<usize>> {
    let mut cursor = Cursor { bytes, at: 0 };
    let mut named = 0;
    for _ in 0..cursor.number(4)? {
        let children = match cursor.number(1)? {
            32 | 33 | 35..=39 => 1,
            34 => cursor.number(4).map(|_length| 1)?,
            kind @ (40 | 41) => {
                named += 1;
                let _revision = cursor.number(4)?;
                if kind == 40 { cursor.fields()? } else { cursor.variants()? }
            }
            _ => 0,
        };
        cursor.skip(children.checked_mul(4)?)?;
    }
    let start = cursor.at;
    cursor.names(named)?;
    Some(start..cursor.at)
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn skip(&mut self, len: usize) -> Option<()> {
        self.at = self.at.checked_add(len).filter(|&end| end <= self.bytes.len())?;
        Some(())
    }

    fn number(&mut self, size: usize) -> Option<usize> {
        self.skip(size)?;
        number(self.bytes, self.at - size, size)
    }

    fn names(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| self.number(1).and_then(|len| self.skip(len)))
    }

    /// Returns how many fields there are.
    fn fields(&mut self) -> Option<usize> {
        let (style, count) = (self.number(1)?, self.number(4)?);
        self.names(if style >= 3 { count } else { 0 }).map(|()| count)
    }

    /// Returns how many fields they have in all.
    fn variants(&mut self) -> Option<usize> {
        (0..self.number(4)?).try_fold(0, |sum, _| self.names(1).and_then(|()| self.fields()?.checked_add(sum)))
    }
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let mut wide = [0; 8];
    put(&mut wide, 0, bytes.get(at..)?.get(..size)?);
    u64::from_le_bytes(wide).try_into().ok()
}

fn put(bytes: &mut [u8], at: usize, field: &[u8]) {
    bytes[at..][..field.len()].copy_from_slice(field);
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}
