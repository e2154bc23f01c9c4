//! Assertions, and running a test again in a child process.

use std::fs;
use std::path::{Path, PathBuf};

use relayout::{Archive, Bytes, ErrorKind, Result, SaveHandle, SaveSlot, Saver, Writer};
use tempfile::TempDir;

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("expected {kind:?} with {words:?}, and it succeeded") };
    assert!(error.kind() == kind && error.to_string().contains(words), "expected {kind:?} with {words:?}: {error:?}");
}

/// A new folder, and the path of a save in it.
pub fn slot() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = folder.path().join("slot.rly");
    (folder, path)
}

/// The files beside `path`.
pub fn litter(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path.parent().unwrap()).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|other| other != path).collect()
}

#[track_caller]
pub fn map(path: &Path) -> Result<Archive<'static>> {
    // SAFETY: each test has its own folder, and writes to no file that it has mapped.
    #[allow(unsafe_code)]
    unsafe {
        Archive::map(path)
    }
}

/// Adds several managers, one of them large enough to stream, that all tell of `generation`.
fn with_generation(mut writer: Writer<'_>, generation: u64) -> Result<Writer<'_>> {
    writer.add("generation", &generation)?;
    writer.add("rows", &vec![generation; 40_000])?;
    Ok(writer)
}

pub fn save_generation(path: &Path, generation: u64) -> Result<()> {
    with_generation(Writer::create(path)?, generation)?.finish().map(drop)
}

pub fn generation_bytes(generation: u64) -> Bytes {
    with_generation(Writer::new(), generation).unwrap().finish().unwrap()
}

pub fn autosave(saver: &Saver, slot: &SaveSlot, generation: u64) -> SaveHandle {
    saver.save(slot, with_generation(saver.writer(), generation).unwrap())
}

pub fn backup(path: &Path, number: u8) -> PathBuf {
    path.with_added_extension(number.to_string())
}

/// The generations in a save and in those of its backups that exist, which must all be whole.
#[track_caller]
pub fn kept(path: &Path) -> Vec<u64> {
    let paths = [path.to_owned()].into_iter().chain((1..10).map(|number| backup(path, number)));
    paths.filter(|path| path.exists()).map(|path| generation(&path)).collect()
}

/// The temporary files beside `path`.
pub fn temporaries(path: &Path) -> Vec<PathBuf> {
    litter(path).into_iter().filter(|other| other.extension().is_some_and(|end| end == "tmp")).collect()
}

/// Flips a bit in the rows of a generation.
pub fn damage(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    bytes[5000] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// The generation in a file, which must be whole.
#[track_caller]
pub fn generation(path: &Path) -> u64 {
    let archive = Archive::open(path).unwrap();
    archive.verify().unwrap();
    let generation = archive.load("generation").unwrap();
    assert!(archive.load::<Vec<u64>>("rows").unwrap() == vec![generation; 40_000]);
    generation
}

pub mod child {
    use std::env;
    use std::ffi::OsStr;
    use std::path::PathBuf;
    use std::process::{Command, Stdio};

    const VARIABLE: &str = "RELAYOUT_TEST_CHILD";

    /// What the parent passed, if this process is a child.
    pub fn argument() -> Option<PathBuf> {
        env::var_os(VARIABLE).map(PathBuf::from)
    }

    /// Runs the one test named `test` under the command `wrapper`.
    pub fn command(wrapper: &[&str], test: &str, argument: impl AsRef<OsStr>) -> Command {
        let alone = crate::process::command(env::current_exe().unwrap());
        let mut words = wrapper.iter().map(OsStr::new).chain([alone.get_program()]).chain(alone.get_args());
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args([test, "--exact", "--nocapture"]).env(VARIABLE, argument).stdin(Stdio::null());
        command
    }

    /// Sees that the test ran and passed.
    #[track_caller]
    pub fn assert_passes(command: &mut Command) {
        let output = command.output().unwrap();
        let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success() && out.contains(" 1 passed"), "{}\n{out}\n{err}", output.status);
    }

    /// Whether a test that needs `tool` has to be skipped, which CI does not allow.
    #[cfg(target_os = "linux")]
    pub fn lacks(tool: &str) -> bool {
        if Command::new(tool).arg("--version").output().is_ok() {
            return false;
        }
        assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "this test needs {tool}");
        // The harness would hide what `eprintln!` prints.
        let notice = format!("\nSKIPPED: a test needs {tool}, which is not installed\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
        true
    }
}
