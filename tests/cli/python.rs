//! The command as Python sees it: through its `json` and `msgpack`, and on its pseudo-terminals.

use std::io::Write;
use std::process::Command;

use crate::sample::sample;
use crate::support::{BINARY, Folder};

/// Runs a script with the command's path as its argument.
#[track_caller]
fn python(folder: &Folder, script: &str) {
    if !Command::new("python3").args(["-c", "import msgpack"]).output().is_ok_and(|ran| ran.status.success()) {
        let needs = "this test needs python3 and its msgpack package";
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{needs}");
        // Not `eprintln!`, which the harness would hide.
        let notice = format!("\nSKIPPED {}: {needs}\n", std::panic::Location::caller());
        return std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    let ran = Command::new("python3").current_dir(&folder.0).args(["-c", script, BINARY]).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
}

#[test]
#[cfg_attr(emulated, ignore = "the host's Python cannot start the emulated command")]
fn json_and_msgpack_hold_the_same_data() {
    let folder = Folder::new();
    folder.save("sample.rly", |writer| {
        writer.add("sample", &sample())?;
        writer.add("nan", &[f32::NAN, -f32::NAN])
    });
    let script = r#"
import json, msgpack, subprocess, sys

dump = lambda *more: subprocess.check_output([sys.argv[1], "dump", "sample.rly", *more])
text, packed = json.loads(dump()), msgpack.unpackb(dump("--format", "msgpack"))

# Python has no f32: it widens one from MessagePack, and reads its shortest digits from JSON.
for index in 0, 2:
    digits, widened = text["sample"]["floats"][index], packed["sample"]["floats"][index]
    assert abs(digits - widened) <= abs(widened) * 2 ** -24, (digits, widened)
    packed["sample"]["floats"][index] = digits

assert repr(text) == repr(packed), (text, packed)
"#;
    python(&folder, script);
}

#[test]
#[cfg_attr(emulated, ignore = "the host's Python cannot start the emulated command")]
#[cfg(unix)]
fn a_terminal_gets_progress_and_no_message_pack() {
    let script = r#"
import os, pty, select, subprocess, sys

screen, terminal = pty.openpty()
ran = subprocess.run([sys.argv[1], "dump", "world.rly", "--format", "msgpack"], stdout=terminal, stderr=subprocess.PIPE)
assert ran.returncode == 2 and b"terminal" in ran.stderr, ran

def wait_for(text):
    shown = b""
    while text not in shown:
        assert select.select([screen], [], [], 60)[0], shown
        shown += os.read(screen, 1)

child = subprocess.Popen([sys.argv[1], "verify", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=terminal)
wait_for(b"\rreading: ")
assert child.communicate(open("world.rly", "rb").read())[0] == b"standard input: ok\n"
wait_for(b"   \r")
"#;
    python(&Folder::new(), script);
}
