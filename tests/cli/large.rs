//! Streaming, under a limit that the kernel holds the command to.
#![cfg(target_os = "linux")]

use std::io;
use std::process::{Command, Stdio};
use std::time::Instant;

use relayout::Writer;

use crate::support::{BINARY, Folder};

/// Saves one manager of about this many MiB.
fn save(folder: &Folder, file: &str, mib: usize) {
    let mut writer = Writer::create(folder.0.path().join(file)).unwrap();
    writer.add("rows", &vec![(7u32, 0.5f32, "x".repeat(4080)); mib * 256]).unwrap();
    writer.finish().unwrap();
}

/// Dumps `big.rly` with at most `limit` MiB of heap and stacks, and checks that it all came out.
fn dump_within(folder: &Folder, mib: u64, limit: u64, format: &str) {
    let script = format!("ulimit -d {} && exec \"$0\" dump big.rly --format {format}", limit << 10);
    let mut command = Command::new("sh");
    let mut child =
        command.current_dir(&folder.0).args(["-c", &script, BINARY]).stdout(Stdio::piped()).spawn().unwrap();
    let written = io::copy(child.stdout.as_mut().unwrap(), &mut io::sink()).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(written > mib * 256 * 4080);
}

#[test]
#[cfg_attr(emulated, ignore = "the limit on memory would apply to the emulator")]
fn a_dump_takes_less_memory_than_the_file() {
    let folder = Folder::new();
    save(&folder, "big.rly", 24);
    dump_within(&folder, 24, 16, "json");
    dump_within(&folder, 24, 16, "msgpack");
}

#[test]
#[ignore = "takes 2 GiB of memory and 1 GiB of disk, and compares times"]
fn a_gibibyte_is_dumped_in_64_mib_and_inspected_at_once() {
    let folder = Folder::new();
    save(&folder, "big.rly", 1024);
    save(&folder, "small.rly", 1);
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..51 {
        for (file, times) in ["small.rly", "big.rly"].into_iter().zip(&mut times) {
            let start = Instant::now();
            folder.run(&["inspect", file, "--schema"]).output(0);
            times.push(start.elapsed());
        }
    }
    let [small, big] = times.map(|mut times| *times.select_nth_unstable(25).1);
    println!("inspect: {small:.2?} for 1 MiB, {big:.2?} for 1 GiB");
    assert!(big < 2 * small);
    dump_within(&folder, 1024, 64, "json");
    dump_within(&folder, 1024, 64, "msgpack");
}
