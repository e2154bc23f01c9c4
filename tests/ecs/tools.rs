//! What the tests of each ECS share.

use std::ops::Range;
use std::path::Path;

use relayout::{Adapter, Archive, Bytes, Context, Relayout, Result, Writer};

/// The archive that `save` writes. It has no checksums, so that a test can forge it.
pub fn archived(save: impl FnOnce(&mut Writer<'_>) -> Result<()>) -> Bytes {
    let mut writer = Writer::new().checksums(false);
    save(&mut writer).unwrap();
    writer.finish().unwrap()
}

pub fn open(bytes: &[u8]) -> Archive<'_> {
    Archive::from_bytes(bytes).unwrap()
}

/// The archive, with one manager replaced.
pub fn replaced(bytes: &[u8], name: &str, value: &impl Relayout) -> Bytes {
    archived(|writer| writer.add(name, value).and_then(|()| writer.keep_rest(&open(bytes))))
}

fn table(bytes: &Bytes) -> Range<usize> {
    let archive = open(bytes);
    let blob = archive.manager("relayout.world").unwrap().blob().unwrap();
    let start = blob.as_ptr().addr() - bytes.as_ptr().addr();
    start..start + blob.len()
}

/// The archive, with the first occurrence of some words in its entity table replaced.
pub fn forged(bytes: &Bytes, from: &[u32], to: &[u32]) -> Vec<u8> {
    let [from, to] = [from, to].map(|words| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())));
    let at = table(bytes).step_by(4).find(|&at| bytes[at..].starts_with(&from)).expect("the words are in the table");
    [&bytes[..at], &to, &bytes[at + from.len()..]].concat()
}

/// The archive with each word of its entity table set to each of some awkward values.
pub fn forgeries(bytes: &Bytes) -> impl Iterator<Item = Vec<u8>> {
    table(bytes).step_by(4).flat_map(move |at| {
        let values = [0, 1, 2, 3, 5, 1 << 30, u32::MAX - 1, u32::MAX];
        values.map(|value: u32| [&bytes[..at], &value.to_le_bytes(), &bytes[at + 4..]].concat())
    })
}

#[track_caller]
pub fn assert_golden(name: &str, written: &[u8], golden: &[u8]) {
    if written != golden {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        std::fs::write(&path, written).unwrap();
        panic!("{} differs from the golden archive", path.display());
    }
}

/// Stores a number as its multiple of a lent factor.
pub struct Scaled;

impl<T: Copy + From<u32> + Into<u32>> Adapter<T> for Scaled {
    type Stored = u32;

    fn store(value: &T, context: &Context<'_>) -> Result<u32> {
        Ok((*value).into() * context.get::<u32>()?)
    }

    fn load(stored: u32, context: &Context<'_>) -> Result<T> {
        Ok(T::from(stored / context.get::<u32>()?))
    }
}
