//! Each version reads what the other stored. `then` is a release, and `now` is today's source.

use std::{env, fs};

/// Each seed gives other values, and the seed 0 gives empty collections.
const SEEDS: std::ops::Range<u64> = 0..24;

/// Defines a test that runs with the release as `writer`, and another with the release as `reader`.
macro_rules! both_ways {
    ($name:ident, |$seed:ident| $body:block) => {
        mod $name {
            #[test]
            fn from_the_release_to_today() {
                use {now as reader, then as writer};
                crate::for_each_seed(|$seed| $body);
            }

            #[test]
            fn from_today_to_the_release() {
                use {now as writer, then as reader};
                crate::for_each_seed(|$seed| $body);
            }
        }
    };
}

fn for_each_seed(check: impl Fn(u64)) {
    for seed in SEEDS {
        println!("seed {seed}");
        check(seed);
    }
}

#[track_caller]
fn assert_same_bytes(released: &[u8], today: &[u8]) {
    if let Some(at) = (0..released.len().max(today.len())).find(|&at| released.get(at) != today.get(at)) {
        panic!("byte {at} is {:?} in the release and {:?} today", released.get(at), today.get(at));
    }
}

#[test]
fn two_versions_are_linked() {
    assert_ne!(then::library(), now::library());
}

#[test]
fn uncompressed_archives_have_equal_bytes() {
    for_each_seed(|seed| {
        assert_same_bytes(&then::archives::write(seed, "none"), &now::archives::write(seed, "none"));
        assert_same_bytes(&then::upgrades::write(seed), &now::upgrades::write(seed));
    });
}

#[test]
fn uncompressed_worlds_have_equal_bytes() {
    for_each_seed(|seed| {
        assert_same_bytes(&then::hecs_worlds::write(seed, "none"), &now::hecs_worlds::write(seed, "none"));
        assert_same_bytes(&then::bevy_worlds::write(seed, "none"), &now::bevy_worlds::write(seed, "none"));
    });
}

both_ways!(archives, |seed| {
    for compression in writer::COMPRESSIONS {
        reader::archives::check(seed, compression, &writer::archives::write(seed, compression));
    }
});

both_ways!(copied_managers, |seed| {
    for compression in writer::COMPRESSIONS {
        writer::archives::check(
            seed,
            compression,
            &reader::archives::copy(&writer::archives::write(seed, compression)),
        );
    }
});

both_ways!(files, |seed| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("save.rly");
    writer::archives::write_file(seed, &path);
    reader::archives::check_file(seed, &path);
});

both_ways!(upgrades, |seed| { reader::upgrades::check(seed, &writer::upgrades::write(seed)) });

both_ways!(hecs_worlds, |seed| {
    for compression in writer::COMPRESSIONS {
        let saved = writer::hecs_worlds::write(seed, compression);
        reader::hecs_worlds::check(seed, &saved);
        writer::hecs_worlds::check(seed, &reader::hecs_worlds::carry_unknown(&saved));
    }
});

both_ways!(bevy_worlds, |seed| {
    for compression in writer::COMPRESSIONS {
        let saved = writer::bevy_worlds::write(seed, compression);
        reader::bevy_worlds::check(seed, &saved);
        writer::bevy_worlds::check(seed, &reader::bevy_worlds::carry_unknown(&saved));
    }
});

both_ways!(packets, |seed| {
    let (description, packets) = writer::packets::send(seed);
    reader::packets::check(seed, None, &packets);
    reader::packets::check(seed, Some(&description), &packets);
    reader::packets::check_upgraded(seed, &description, &packets);
});

/// A snapshot is written only while an environment variable is set, and setting one is unsound
/// beside other threads. So this test runs itself again as a process to write the snapshots.
#[test]
fn each_version_accepts_the_layout_snapshots_of_the_other() {
    const FOLDER: &str = "RELAYOUT_BOTH_SNAPSHOTS";
    if let Some(folder) = env::var_os(FOLDER).map(std::path::PathBuf::from) {
        then::archives::assert_layouts(&folder.join("then"));
        now::archives::assert_layouts(&folder.join("now"));
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut writing = std::process::Command::new(env::current_exe().unwrap());
    writing.args(["--exact", "each_version_accepts_the_layout_snapshots_of_the_other"]);
    let output = writing.env(FOLDER, folder.path()).env("RELAYOUT_ACCEPT", "1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert_ne!(fs::read_dir(folder.path().join("then")).unwrap().count(), 0);

    now::archives::assert_layouts(&folder.path().join("then"));
    then::archives::assert_layouts(&folder.path().join("now"));
}
