//! Saves that travel between platforms. `.ci/platforms exchange` runs `save` on each, and then `open` on each.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;
use std::{env, fs};

use relayout::{Archive, Compression, Writer};

use crate::portable::{Row, rows};

const COMPRESSIONS: &[(&str, Compression)] = &[
    ("none", Compression::None),
    #[cfg(feature = "lz4")]
    ("lz4", Compression::Lz4),
    #[cfg(feature = "zstd")]
    ("zstd", Compression::Zstd(3)),
];

fn folder() -> PathBuf {
    env::var_os("RELAYOUT_EXCHANGE").expect("RELAYOUT_EXCHANGE must name the folder of the saves").into()
}

#[test]
#[ignore = "`.ci/platforms exchange` runs this on each platform"]
fn save() {
    let mut writer = Writer::create(folder().join(format!("{OS}-{ARCH}.rly"))).unwrap();
    for &(name, compression) in COMPRESSIONS {
        writer.add_compressed(name, &rows(), compression).unwrap();
    }
    writer.finish().unwrap();
}

#[test]
#[ignore = "`.ci/platforms exchange` runs this on each platform"]
fn open() {
    let saves = Vec::from_iter(fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()));
    assert!(saves.len() > 1, "no other platform has saved");
    let expected = rows();
    for path in saves {
        let archive = Archive::open(&path).unwrap();
        archive.verify().unwrap();
        for &(name, _) in COMPRESSIONS {
            assert_eq!(archive.manager(name).unwrap().compression(), Some(name));
            assert!(archive.load::<Vec<Row>>(name).unwrap() == expected, "{name} in {}", path.display());
        }
        println!("{OS}-{ARCH} has opened {}", path.file_name().unwrap().display());
    }
}
