//! Cargo says nothing when it leaves a suite out for lack of a feature, or on another platform. This
//! file lists each such suite as an ignored test, with what it needs.

macro_rules! suites {
    ($($name:ident: $condition:meta, $reason:literal;)*) => {$(
        #[cfg(not($condition))]
        #[test]
        #[ignore = $reason]
        fn $name() {
            panic!($reason);
        }
    )*};
}

suites! {
    cli: feature = "cli", "this suite needs `--features cli`";
    cli_large: target_os = "linux", "this suite needs Linux's limit on the memory of a process";
    ecs_bevy: feature = "bevy-0_20", "this suite needs `--features bevy-0_20`";
    ecs_bevy_app: feature = "bevy-app-0_20", "this suite needs `--features bevy-app-0_20`";
    ecs_hecs: feature = "hecs-0_11", "this suite needs `--features hecs-0_11`";
    fuzz_replay: all(feature = "hecs-0_11", feature = "packet", feature = "serde", feature = "slotmap-1"),
        "this suite needs `--features hecs-0_11,packet,serde,slotmap-1`";
    history: all(feature = "bitflags-2", feature = "mint-0_5", feature = "slotmap-1"),
        "this suite needs `--features bitflags-2,mint-0_5,slotmap-1`";
    more_types_of_other_crates: all(
        feature = "arrayvec-0_7", feature = "bitflags-2", feature = "bitvec-1", feature = "enum-map-3",
        feature = "hashbrown-0_16", feature = "hashbrown-0_17", feature = "mint-0_5"
    ), "this part of the suite needs the feature of each crate that it tests";
    packet: feature = "packet", "this suite needs `--features packet`";
    reload: any(target_os = "linux", windows), "this suite can tell which libraries are loaded only on Linux and Windows";
    safety_crashes: target_os = "linux", "this suite needs strace, and so Linux";
    safety_padding: target_os = "linux", "this suite needs Valgrind, and so Linux";
    serde: feature = "serde", "this suite needs `--features serde`";
    slots: feature = "slotmap-1", "this suite needs `--features slotmap-1`";
}
