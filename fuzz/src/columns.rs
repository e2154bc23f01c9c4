//! The reader of columns.
//!
//! The input is a schema, the blob's length as a `u16`, and the body. The harness wraps the body in a frame of
//! Zstandard, so that a mutation changes the columns themselves.

use relayout::{Archive, Limits, Writer};

use super::forge::{COLUMNS, NAME, Parts, compression, take_apart_within};
use super::memory::{UPGRADE_OVERHEAD, within};
use super::model::{Model, for_each_model, noise};
use super::observe::kind;

const MEMORY: usize = 1 << 20;

/// Columns need more working memory than the limits of the other targets allow.
pub fn limits() -> Limits {
    Limits::new().depth(12).schema_bytes(3 << 10).memory(MEMORY as u64, 0)
}

/// Beside this counter, even a small value is smaller in columns than in any other encoding.
pub fn with_counter<T>(value: T) -> (Vec<u32>, T) {
    ((0..500).map(|n| n * 7_000_003).collect(), value)
}

/// Checks one input.
pub fn run(input: &[u8]) {
    let input = [&[COLUMNS], input].concat();
    let Some(parts) = Parts::split(&input) else { return };
    let Some((blob_len, body)) = parts.content.split_first_chunk::<2>() else { return };
    // This is a frame with a window of 128 KiB, and one block that is not compressed.
    let (frame, block) = (b"\x28\xb5\x2f\xfd\x00\x38", ((body.len() as u32) << 3 | 1).to_le_bytes());
    let content = [&blob_len[..], &(body.len() as u32).to_le_bytes(), frame, &block[..3], body].concat();
    let archive = Parts { content: &content, ..parts }.archive().limits(limits());
    if within(MEMORY + UPGRADE_OVERHEAD / 3, || archive.verify()).map_err(|error| kind(&error)).is_ok() {
        assert_survives_columns(&archive);
    }
}

/// Checks that the blob of a sound archive is the same after it is asked to go into columns.
pub fn assert_survives_columns(archive: &Archive<'_>) {
    let mut writer = Writer::new().limits(limits());
    if let Err(error) = writer.reencode(archive, |_| compression(COLUMNS)) {
        return assert_eq!(kind(&error), relayout::ErrorKind::Limit, "{error}");
    }
    let again = Archive::from_owned(writer.finish().expect("cannot finish")).expect("cannot open").limits(limits());
    let blob = |archive: &Archive<'_>| archive.manager(NAME).and_then(|root| root.blob()).expect("no blob").to_vec();
    assert!(blob(&again) == blob(archive), "the blob has changed");
}

fn samples<T: Model>() -> Vec<Vec<u8>> {
    let lists = [1, 12].map(|len| Vec::from_iter(noise().skip(2).take(len).map(|noise| T::generate(&noise))));
    lists.into_iter().filter_map(|list| seed(&with_counter(list))).collect()
}

fn seed<T: relayout::Relayout>(value: &T) -> Option<Vec<u8>> {
    let (encoding, schema, content) = take_apart_within(value, COLUMNS, limits()).ok()?;
    #[cfg(feature = "zstd")]
    if encoding == COLUMNS {
        return Some([schema, content[..2].to_vec(), zstd::decode_all(&content[6..]).ok()?].concat());
    }
    (encoding == 0).then_some([schema, content].concat())
}

/// The bodies of generated values, and of values that call for each mode.
pub fn seeds() -> Vec<Vec<u8>> {
    let row = |n: u32| {
        (
            format!("door/{n:03}"),
            ["axe", "a long word"][n as usize % 2].to_owned(),
            [1u64 << 60, 5, 1 << 20][(n * n % 7 % 3) as usize],
            n % 13,
            n / 20,
            (n * n * 37 % 1000) as f32 / 100.0,
        )
    };
    let modes = seed(&with_counter(Vec::from_iter((0..80).map(row))));
    for_each_model!(samples).iter().flat_map(|samples| samples()).chain(modes).collect()
}
