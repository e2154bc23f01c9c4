//! A reader that follows `format-spec/` and uses nothing of the library: the container.

mod blob;
#[cfg(feature = "zstd")]
pub mod columns;
mod schema;

pub use schema::Schema;

/// The number of the rule that some bytes break.
pub type Rule = &'static str;

pub const MAGIC: [u8; 8] = [0x89, 0x52, 0x4c, 0x59, 0x0d, 0x0a, 0x1a, 0x0a];

fn require(holds: bool, rule: Rule) -> Result<(), Rule> {
    if holds { Ok(()) } else { Err(rule) }
}

fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

fn crc(bytes: &[u8]) -> usize {
    crc32fast::hash(bytes) as usize
}

/// Bytes read from the front, and the rule that running out of them breaks.
struct Cursor<'a>(&'a [u8], Rule);

impl<'a> Cursor<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8], Rule> {
        self.0.split_off(..len).ok_or(self.1)
    }

    fn number(&mut self, size: usize) -> Result<usize, Rule> {
        little_endian(self.take(size)?).try_into().map_err(|_| self.1)
    }

    fn name(&mut self, length_size: usize, rule: Rule) -> Result<&'a str, Rule> {
        let len = self.number(length_size)?;
        str::from_utf8(self.take(len)?).map_err(|_| rule)
    }
}

pub struct Manager<'a> {
    pub name: &'a str,
    pub schema: &'a [u8],
    digest: &'a [u8],
    pub content: &'a [u8],
    padding: &'a [u8],
    pub blob_len: usize,
    content_crc: usize,
    schema_crc: usize,
    encoding: usize,
    flags: usize,
}

/// S10.
pub fn archive_digest(mut managers: Vec<(&str, &[u8])>) -> blake3::Hash {
    managers.sort();
    let mut input = b"relayout archive 1".to_vec();
    for (name, digest) in managers {
        input.extend([&(name.len() as u16).to_le_bytes(), name.as_bytes(), digest].concat());
    }
    blake3::hash(&input)
}

/// The archive digest, and the managers.
pub fn open(bytes: &[u8]) -> Result<(blake3::Hash, Vec<Manager<'_>>), Rule> {
    let mut header = Cursor(bytes.strip_prefix(&MAGIC).ok_or("C1")?, "C3");
    let version = header.number(2)?;
    require(version <= 1, "C2")?;
    let (format, count, len, directory_at) = (header.take(2)?, header.number(4)?, header.number(8)?, header.number(8)?);
    let (stored_digest, directory_crc) = (header.take(32)?, header.number(4)?);
    require(header.number(4)? == crc(&bytes[..68]) && version != 0, "C3")?;
    require(format == [1, 4], "C4")?;
    require(count <= 65_535, "C5")?;
    require(len == bytes.len(), "C6")?;
    require((72..=len).contains(&directory_at) && crc(&bytes[directory_at..]) == directory_crc, "C7")?;

    let (mut body, mut entry) = (Cursor(&bytes[72..directory_at], "C9"), Cursor(&bytes[directory_at..], "C7"));
    let mut managers = Vec::<Manager<'_>>::new();
    for _ in 0..count {
        let (digest, content_len, blob_len) = (entry.take(32)?, entry.number(8)?, entry.number(8)?);
        let (content_crc, schema_len, schema_crc) = (entry.number(4)?, entry.number(4)?, entry.number(4)?);
        let (encoding, flags, name) = (entry.number(2)?, entry.number(2)?, entry.name(2, "C8")?);
        require(managers.iter().all(|other| other.name != name), "C8")?;
        let schema = body.take(schema_len)?;
        let at = directory_at - body.0.len();
        let (padding, content) = (body.take(at.next_multiple_of(16) - at)?, body.take(content_len)?);
        let manager =
            Manager { name, schema, digest, content, padding, blob_len, content_crc, schema_crc, encoding, flags };
        managers.push(manager);
    }
    require(entry.0.is_empty(), "C7")?;
    require(body.0.is_empty(), "C9")?;
    let digest = archive_digest(managers.iter().map(|manager| (manager.name, manager.digest)).collect());
    require(digest == *stored_digest, "C10")?;
    Ok((digest, managers))
}

impl Manager<'_> {
    /// Checks the manager, and shows its value as text. Of the compressed encodings, this reader knows columns.
    pub fn decode(&self) -> Result<String, Rule> {
        let has_checksum = self.flags & 0x0100 != 0;
        require(self.flags & 0xff == 0, "C11")?;
        require(crc(self.schema) == self.schema_crc, "C12")?;
        let schema = Schema::parse(self.schema)?;
        require(schema.digest == *self.digest, "C13")?;
        require(!has_checksum || crc(self.content) == self.content_crc, "C14")?;
        require(self.padding.iter().all(|&byte| byte == 0) && (has_checksum || self.content_crc == 0), "C15")?;
        require(self.encoding == 0 || (self.encoding == 3 && cfg!(feature = "zstd")), "C16")?;
        require(self.blob_len < 1 << 31, "L1")?;
        #[cfg(feature = "zstd")]
        if self.encoding == 3 {
            return blob::decode(&schema, &columns::unpack(&schema, self.content, self.blob_len)?.blob);
        }
        require(self.content.len() == self.blob_len, "C17")?;
        blob::decode(&schema, self.content)
    }
}
