//! The snapshot file. Users commit it, so version 1 must stay readable for ever.
//!
//! It is UTF-8 text: the schema as Rust-like source, then `// relayout-snapshot 1 CHECKSUM SCHEMA`.
//! SCHEMA is the schema's bytes in hex, and the source is never parsed. CHECKSUM is the CRC-32, in
//! hex, of the source without its white space and comment lines, then of those bytes. It shows that
//! what a reviewer reads is what the test compares, however later versions print a schema.

use crate::stored::Schema;

const HEADER: &str = "// A layout snapshot, written by `relayout::testing::assert_layout`. Commit it; do not edit it.";
const MARKER: &str = "relayout-snapshot";
const VERSION: u32 = 1;

/// Why a file gives no schema.
pub(super) enum Fault {
    /// The file is a damaged snapshot or is missing, so it may be overwritten.
    Spoiled(String),
    /// The file is not a snapshot that this version reads, so it is never overwritten.
    Foreign(String),
}

pub(super) fn write(schema: &Schema, bytes: &[u8]) -> String {
    let source = schema.to_string();
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{HEADER}\n\n{source}\n\n// {MARKER} {VERSION} {:08x} {hex}\n", checksum(source.lines(), bytes))
}

pub(super) fn read(file: &[u8]) -> Result<Schema, Fault> {
    if file.starts_with(&[0xff, 0xfe]) || file.starts_with(&[0xfe, 0xff]) || file.contains(&0) {
        return Err(Fault::Foreign("it is UTF-16 or binary, and a snapshot is UTF-8 text".to_owned()));
    }
    // Bytes that are not UTF-8 do no harm in a comment, and fail the checksum elsewhere.
    let text = String::from_utf8_lossy(file);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines = || text.split(['\n', '\r']).map(|line| line.trim_matches(is_blank));
    let spoiled = |reason: &str| Fault::Spoiled(reason.to_owned());

    let records: Vec<Vec<&str>> = lines().filter_map(record).collect();
    if records.is_empty() && !lines().any(|line| line == HEADER) && !text.trim().is_empty() {
        return Err(Fault::Foreign(format!("it has no `// {MARKER}` line, so it is not a layout snapshot")));
    }
    if let Some(version) = records.iter().filter_map(|words| words.first()?.parse::<u32>().ok()).find(|&v| v > VERSION)
    {
        return Err(Fault::Foreign(format!("it is a version {version} snapshot, which needs a newer relayout")));
    }
    let is_conflict =
        |line: &str| ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].iter().any(|mark| line.starts_with(mark));
    if let Some(index) = lines().position(is_conflict) {
        let line = index + 1;
        return Err(spoiled(&format!("line {line} is a merge conflict marker; take the whole file from one side")));
    }
    let (sum, hex) = match &records[..] {
        [] => return Err(spoiled(&format!("it is empty or cut short: the `// {MARKER}` line is missing"))),
        [words] => match words[..] {
            ["1", sum, hex] => (u32::from_str_radix(sum, 16).ok(), from_hex(hex)),
            _ => (None, None),
        },
        _ => return Err(spoiled(&format!("it has several `// {MARKER}` lines; take the whole file from one side"))),
    };
    let (sum, bytes) = sum.zip(hex).ok_or_else(|| spoiled(&format!("its `// {MARKER}` line is damaged")))?;
    if checksum(lines(), &bytes) != sum {
        return Err(spoiled("it was edited or merged after it was written: the checksum is wrong"));
    }
    Schema::parse(&bytes).map_err(|error| Fault::Foreign(error.to_string()))
}

/// Returns the words after the marker, or `None` if the line is not the marker's line.
fn record(line: &str) -> Option<Vec<&str>> {
    let mut words = line.strip_prefix("//")?.split_whitespace();
    (words.next()? == MARKER).then(|| words.collect())
}

/// Whether `c` is white space, or the end-of-file mark that some Windows tools append.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\x1a'
}

fn checksum<'a>(lines: impl Iterator<Item = &'a str>, schema: &[u8]) -> u32 {
    let source = lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| line.split(is_blank));
    let mut hasher = crc32fast::Hasher::new();
    source.map(str::as_bytes).chain([schema]).for_each(|bytes| hasher.update(bytes));
    hasher.finalize()
}

fn from_hex(hex: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, []) = hex.as_bytes().as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}
