//! `ArchiveFile`, and `load` from a path.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::time::{Duration, SystemTime};

use relayout::ErrorKind;

use super::*;

fn save(title: &str, checksums: bool) -> Bytes {
    let mut writer = Writer::new().checksums(checksums);
    writer.add("title", &title.to_owned()).unwrap();
    writer.add("root", &transforms(30_000)).unwrap();
    writer.add("level", &3u8).unwrap();
    writer.finish().unwrap()
}

#[test]
fn managers_are_listed_and_read_by_name() {
    let bytes = save("docks", true);
    let (_folder, path) = file_of(&bytes);
    let (file, whole) = (ArchiveFile::open(&path).unwrap(), Archive::from_bytes(&bytes).unwrap());
    assert!(file.names().eq(["title", "root", "level"]));
    assert!(file.contains("level") && !file.contains("levels"));
    assert_eq!(file.load::<u32>("level").unwrap(), 3);
    assert_eq!(file.load::<u8>("x").unwrap_err().to_string(), whole.load::<u8>("x").unwrap_err().to_string());
    assert_eq!(file.read(["title", "x"]).unwrap_err().kind(), ErrorKind::Missing);

    let some = file.read(["level", "root", "level"]).unwrap();
    some.verify().unwrap();
    assert!(some.managers().map(|manager| manager.name()).eq(["root", "level"]));
    assert!(some.view::<Vec<Transform>>("root").unwrap().is_in_place());
    assert!(file.read(file.names()).unwrap().as_bytes() == &*bytes);
    assert_eq!(file.read([""; 0]).unwrap().managers().len(), 0);
}

#[test]
fn the_settings_reach_every_read() {
    #[derive(Relayout)]
    struct Layered {
        #[relayout(from_context = layer)]
        layer: u32,
        entity: u32,
    }
    fn layer(context: &relayout::Context<'_>) -> Result<u32> {
        context.get().copied()
    }
    let (_folder, path) = file_of(&save("docks", true));
    let open = || ArchiveFile::open(&path).unwrap();
    assert_eq!(open().load::<Vec<Layered>>("root").err().unwrap().kind(), ErrorKind::Incompatible);
    let rows: Vec<Layered> = open().context(&5u32).load("root").unwrap();
    assert!(rows.iter().map(|row| (row.layer, row.entity)).eq((0..30_000).map(|entity| (5, entity))));
    let strict = open().policy(Policy::Strict);
    assert!(strict.load::<Vec<Edited>>("root").is_err());
    assert!(strict.read(["root"]).unwrap().load::<Vec<Edited>>("root").is_err());
}

#[test]
fn a_damaged_manager_leaves_the_others_readable() {
    let mut bytes = save("docks", true);
    let at = blob_range(&bytes, "root").start;
    bytes[at] ^= 1;
    let (_folder, path) = file_of(&bytes);
    assert_eq!(ArchiveFile::open(&path).unwrap().load::<String>("title").unwrap(), "docks");
    assert_eq!(relayout::load::<Vec<Transform>>(&path).err().unwrap().kind(), ErrorKind::Damaged);
}

#[test]
fn opening_fails_as_it_does_for_an_archive() {
    let bytes = save("docks", true);
    let flipped = |at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
    let cuts = [0, 5, 40, 72, 1_200_000, bytes.len() - 1].map(|len| bytes[..len].to_vec());
    let others = [flipped(0), flipped(9), flipped(30), flipped(bytes.len() - 1), [&bytes[..], &[0]].concat()];
    for broken in cuts.into_iter().chain(others) {
        let (folder, path) = file_of(&broken);
        for path in [path, folder.path().to_owned(), folder.path().join("absent")] {
            let expected = Archive::open(&path).unwrap_err();
            for error in [ArchiveFile::open(&path).unwrap_err(), relayout::load::<u8>(&path).unwrap_err()] {
                assert_eq!((error.kind(), error.to_string()), (expected.kind(), expected.to_string()));
            }
        }
    }
}

#[test]
fn a_file_that_is_changed_in_place_is_refused() {
    let bytes = save("docks", false);
    for is_cut in [false, true] {
        let (_folder, path) = file_of(&bytes);
        let mut other = File::options().write(true).open(&path).unwrap();
        other.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        let file = ArchiveFile::open(&path).unwrap();
        if is_cut {
            other.set_len(500_000).unwrap();
        } else {
            other.seek(SeekFrom::Start(500_000)).and_then(|_| other.write_all(&[1; 8])).unwrap();
        }
        drop(other);
        let (same, edited) = (file.load::<Vec<Transform>>("root").err(), file.load::<Vec<Edited>>("root").err());
        for error in [same, edited, file.load::<String>("title").err(), file.read(["level"]).err()].map(Option::unwrap)
        {
            assert_eq!(error.kind(), ErrorKind::Damaged);
            assert!(error.to_string().contains("after it was opened"), "{error}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_is_replaced_is_still_read() {
    let (_folder, path) = file_of(&save("docks", true));
    let file = ArchiveFile::open(&path).unwrap();
    relayout::save(&path, &1u8).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(file.load::<Vec<Transform>>("root").unwrap() == transforms(30_000)));
        assert_eq!(file.load::<String>("title").unwrap(), "docks");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_read_whole() {
    use std::os::fd::AsRawFd;

    fn piped<R>(read: impl FnOnce(String) -> R) -> R {
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || writer.write_all(&save("docks", true)).unwrap());
            read(format!("/proc/self/fd/{}", reader.as_raw_fd()))
        })
    }
    assert!(piped(relayout::load::<Vec<Transform>>).unwrap() == transforms(30_000));
    let file = piped(ArchiveFile::open).unwrap();
    assert_eq!(file.load::<String>("title").unwrap(), "docks");
    assert!(file.load::<Vec<Transform>>("root").unwrap() == transforms(30_000));
}
