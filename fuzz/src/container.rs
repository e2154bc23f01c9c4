//! The header, the directory and decompression.
//!
//! The input is a byte that says what to repair, and an archive.

use relayout::{Archive, Bytes, Writer};

use super::forge::{compression, limits, reading, repair_entries, repair_header, upgrading};
use super::memory::within;
use super::observe::{kind, print, stored};

const REPAIR_HEADER: u8 = 1;
const REPAIR_ENTRIES: u8 = 2;
const MISALIGN: u8 = 4;

/// Checks one input.
pub fn run(input: &[u8]) {
    let Some((&mode, rest)) = input.split_first() else { return };
    let mut buffer = Bytes::from(if mode & MISALIGN == 0 { rest } else { input });
    let start = buffer.len() - rest.len();
    let bytes = &mut buffer[start..];
    if mode & REPAIR_ENTRIES != 0 {
        repair_entries(bytes);
    }
    if mode & REPAIR_HEADER != 0 {
        repair_header(bytes);
    }
    if let Ok(archive) = within(0, || Archive::from_bytes(bytes)).map_err(|error| kind(&error)) {
        check(&archive.limits(limits()));
    }
}

fn check(archive: &Archive<'_>) {
    print(format_args!("{archive:?} {}", archive.digest()));
    let verified = upgrading(archive, || archive.verify()).map_err(|error| kind(&error));
    assert_eq!(archive.contains("units"), archive.manager("units").map_err(|error| kind(&error)).is_ok());

    let mut writer = Writer::new();
    writer.keep_rest(archive).expect("managers cannot be carried along");
    let copy = Archive::from_owned(writer.finish().expect("the copy cannot be finished"));
    let copy = copy.expect("the copy cannot be opened").limits(limits());
    if verified.is_ok() {
        assert_eq!(copy.digest(), archive.digest());
        copy.verify().expect("the copy of a sound archive is not sound");
    }

    for manager in archive.managers() {
        print(format_args!("{:?} {}", manager.compression(), manager.has_checksum()));
        let rows = manager.rows();
        if let Ok(blob) = reading(archive, || manager.blob()) {
            assert_eq!(blob.len() as u64, manager.unpacked_len());
        }
        let value = upgrading(archive, || manager.value());
        match &value {
            Ok(value) => assert!(rows.is_none() || rows == value.len()),
            Err(error) => assert!(verified.is_err(), "`verify` missed this: {error}"),
        }
        // Copying neither mends nor damages a manager.
        let [own, copied] =
            [value, copy.value(manager.name())].map(|value| value.map(stored).map_err(|error| kind(&error)));
        assert_eq!(own, copied);
    }
}

/// Archives of up to three managers, and files that are often mistaken for one.
pub fn seeds() -> Vec<Vec<u8>> {
    let archive = |managers: u8, encoding: u8| -> relayout::Result<Bytes> {
        let mut writer = Writer::new().checksums(managers != 2);
        for name in ["units", "", "é"].into_iter().take(managers.into()) {
            let rows = vec![(managers, name.repeat(3)); 12 - 2 * name.len()];
            writer.add_compressed(name, &rows, compression(encoding))?;
        }
        writer.finish()
    };
    let mut seeds = Vec::new();
    for (managers, encoding) in (0..4).flat_map(|managers| (0..3).map(move |encoding| (managers, encoding))) {
        let bytes = archive(managers, encoding).expect("a seed cannot be written");
        seeds.extend([0, REPAIR_HEADER, REPAIR_HEADER | REPAIR_ENTRIES].map(|mode| [&[mode], &*bytes].concat()));
    }
    let others: [&[u8]; 4] = [b"version https://git-lfs", b" {}", b"\x89RLY\n\x1a\n", b"\x28\xb5\x2f\xfd"];
    seeds.extend(others.map(|bytes| [&[0], bytes].concat()));
    seeds
}
