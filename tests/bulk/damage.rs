//! Damage is found wherever it lies, and gives the error that a separate check gives.

use relayout::ErrorKind;

use super::*;

#[test]
fn a_wrong_bit_in_any_block_is_found() {
    let mut bytes = archive_of(&transforms(55_000), true);
    let blob = blob_range(&bytes, "root");
    for at in blob.clone().step_by(100_003).chain(blob.end - 9..blob.end) {
        bytes[at] ^= 1;
        for error in [load::<Vec<Transform>>(&bytes).err(), load::<Vec<Edited>>(&bytes).err()] {
            assert_eq!(error.unwrap().to_string(), "root: its content is damaged: the checksum is wrong");
        }
        bytes[at] ^= 1;
    }
}

#[test]
fn load_into_leaves_its_value_after_damage() {
    let (rows, old) = (transforms(ROWS), vec![transforms(2)[1]; ROWS as usize]);
    let mut bytes = archive_of(&rows, true);
    let blob = blob_range(&bytes, "root");
    for threads in [1, 2] {
        let (mut same, mut edited) = (old.clone(), Vec::<Edited>::new());
        for at in blob.clone().step_by(2_000_003).chain([blob.end - 9]) {
            bytes[at] ^= 1;
            let archive = Archive::from_bytes(&bytes).unwrap().threads(threads);
            assert_eq!(archive.load_into("root", &mut same).unwrap_err().kind(), ErrorKind::Damaged);
            assert_eq!(archive.load_into("root", &mut edited).unwrap_err().kind(), ErrorKind::Damaged);
            assert!(same == old && edited.is_empty());
            bytes[at] ^= 1;
        }
        let archive = Archive::from_bytes(&bytes).unwrap().threads(threads);
        archive.load_into("root", &mut edited).unwrap();
        archive.load_into("root", &mut same).unwrap();
        assert!(same == rows && edited.len() == rows.len());
    }
}

#[test]
fn invalid_values_are_found_with_no_checksum() {
    let mut bytes = archive_of(&units(), false);
    let blob = blob_range(&bytes, "root");
    for (row, offset, field) in [(0, 1, "mood"), (100_000, 0, "alive"), (ROWS as usize - 1, 1, "mood")] {
        let at = blob.start + row * size_of::<Unit>() + offset;
        let valid = std::mem::replace(&mut bytes[at], 2);
        let (same, loose) = (load::<Vec<Unit>>(&bytes).err(), load::<Vec<LooseUnit>>(&bytes).err());
        for error in [same, loose, load::<Vec<EditedUnit>>(&bytes).err()].map(Option::unwrap) {
            assert_eq!((error.kind(), error.path()), (ErrorKind::Damaged, &*format!("root[{row}].{field}")));
        }
        bytes[at] = valid;
    }
}

#[test]
fn a_forged_pointer_or_length_is_refused() {
    let mut bytes = archive_of(&transforms(30_000), false);
    let end = blob_range(&bytes, "root").end;
    for at in [end - 8, end - 5, end - 4, end - 1] {
        bytes[at] ^= 0x84;
        assert_eq!(load::<Vec<Transform>>(&bytes).err().unwrap().kind(), ErrorKind::Damaged);
        assert_eq!(load::<Vec<Edited>>(&bytes).err().unwrap().kind(), ErrorKind::Damaged);
        bytes[at] ^= 0x84;
    }
}
