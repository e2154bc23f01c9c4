//! Files whose offsets pass 32 bits.

use relayout::{ErrorKind, Writer};

use crate::support::{assert_fails, map, slot};

/// Zeros, which take no memory until they are written to, between two marks.
fn marked(len: usize, mark: u8) -> Vec<u8> {
    let mut bytes = vec![0; len];
    (bytes[0], bytes[len - 1]) = (mark, mark);
    bytes
}

#[test]
#[ignore = "writes 5 GiB to the disk"]
fn five_gibibytes_save_and_map_but_no_manager_reaches_two() {
    // With its 8 bytes of root, aligned to 4, this is the longest list that fits.
    const LONGEST: usize = (1 << 31) - 12;
    let managers = [("a", LONGEST, 1), ("b", 3 << 29, 2), ("c", 3 << 29, 3)];
    let (_folder, path) = slot();

    // A dev build would take minutes over the checksums.
    let mut writer = Writer::create(&path).unwrap().checksums(false);
    for (name, len, mark) in managers {
        writer.add(name, &marked(len, mark)).unwrap();
    }
    for len in [LONGEST + 1, (1 << 31) + 1, (1 << 32) + 1] {
        assert_fails(writer.add("too big", &marked(len, 4)), ErrorKind::Limit, "split the data");
    }
    let mut writer = writer.checksums(true);
    writer.add("last", &vec![5u8, 6]).unwrap();
    writer.finish().unwrap();

    let archive = map(&path).unwrap();
    assert!(archive.as_bytes().len() >= 5 << 30);
    archive.verify().unwrap();
    for (name, len, mark) in managers {
        let view = archive.view::<Vec<u8>>(name).unwrap();
        assert_eq!((view.len(), view[0], view[len / 2], view[len - 1]), (len, mark, 0, mark));
    }
    assert_eq!(archive.load::<Vec<u32>>("last").unwrap(), [5, 6]);
}
