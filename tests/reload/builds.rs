//! Builds `game/lib.rs` as real dynamic libraries, and loads them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;
use relayout::reload::{Entry, Host, SYMBOL, Summary};

/// The folder of this run's builds.
pub struct Builds(PathBuf);

impl Builds {
    pub fn new() -> Builds {
        let library = Path::new(env!("CARGO_MANIFEST_DIR"));
        let source = library.join("tests/reload/game/lib.rs");
        // The profile and the target folder are those of the `edits` test, so that the
        // dependencies are compiled once for both.
        let manifest = format!(
            "[package]\nname = \"game\"\nedition = \"2024\"\n\n[lib]\npath = {source:?}\ncrate-type = [\"cdylib\"]\n\n\
             [dependencies]\nrelayout = {{ path = {library:?} }}\n\n\
             [profile.dev]\ndebug = false\nincremental = false\n\n[workspace]\n"
        );
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("reload");
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::copy(library.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Builds(folder.canonicalize().unwrap())
    }

    /// The game with these edits, built unless this run has done so already.
    pub fn get(&self, edits: &[&str]) -> PathBuf {
        let path = self.0.join(format!("game-{}.so", edits.join("-")));
        if !path.exists() {
            let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("edits/target");
            let mut cargo = Command::new(env!("CARGO"));
            cargo.args(["rustc", "--offline", "--quiet", "--target-dir"]).arg(&target).current_dir(&self.0);
            cargo.args(["--", "-Awarnings"]).args(edits.iter().map(|edit| format!("--cfg={edit}")));
            let output = cargo.output().unwrap();
            assert!(output.status.success(), "{:.6000}", String::from_utf8_lossy(&output.stderr));
            fs::copy(target.join("debug/libgame.so"), &path).unwrap();
        }
        path
    }
}

pub fn open(path: &Path) -> (Library, Entry) {
    // SAFETY: it is a build of the game, which runs no code on loading.
    let library = unsafe { Library::new(path) }.unwrap();
    // SAFETY: `export_game!` gives this symbol this type.
    let entry = *unsafe { library.get::<Entry>(SYMBOL) }.unwrap();
    (library, entry)
}

pub fn load(host: &mut Host<Library>, path: &Path) -> relayout::Result<Summary> {
    let (library, entry) = open(path);
    // SAFETY: `library` keeps `entry` loaded, and the game starts no thread and lends no callback.
    unsafe { host.load(library, entry) }
}

/// The builds whose code is in this process. Other mappings do not count: printing a backtrace maps
/// the library's file as data, for good.
pub fn mapped() -> Vec<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    let paths = code.filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..])));
    let mut games: Vec<_> =
        paths.filter(|path| path.file_name().unwrap().as_encoded_bytes().starts_with(b"game-")).collect();
    games.dedup();
    games
}
