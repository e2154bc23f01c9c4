//! Builds `game/lib.rs` and `tour/lib.rs` as real dynamic libraries, and loads them.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;
use relayout::reload::{Entry, Host, SYMBOL, Summary};

/// Each feature of relayout, whether this test has it, and the crate that the tour needs to use it.
const FEATURES: [(&str, bool, &str); 11] = [
    ("packet", cfg!(feature = "packet"), ""),
    ("lz4", cfg!(feature = "lz4"), ""),
    ("zstd", cfg!(feature = "zstd"), ""),
    ("serde", cfg!(feature = "serde"), r#"serde_json = "1""#),
    ("hecs-0_11", cfg!(feature = "hecs-0_11"), r#"hecs = { version = "0.11", default-features = false }"#),
    ("bevy-0_20", cfg!(feature = "bevy-0_20"), r#"bevy_ecs = { version = "0.20", default-features = false }"#),
    ("glam-0_33", cfg!(feature = "glam-0_33"), r#"glam_0_33 = { package = "glam", version = "0.33" }"#),
    ("glam-0_34", cfg!(feature = "glam-0_34"), r#"glam_0_34 = { package = "glam", version = "0.34" }"#),
    ("indexmap-2", cfg!(feature = "indexmap-2"), r#"indexmap = "2""#),
    ("smallvec-1", cfg!(feature = "smallvec-1"), r#"smallvec = "1""#),
    ("uuid-1", cfg!(feature = "uuid-1"), r#"uuid = { version = "1", default-features = false }"#),
];

/// Each version of the game, named for its edits. An emulated test cannot run cargo, so for such a test
/// `prebuild.py` builds these and the tour beforehand.
const VERSIONS: &str = include_str!("builds.txt");

fn folder() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("reload");
    fs::create_dir_all(&folder).unwrap();
    // Linux lists a loaded library by its canonical path. On Windows, cargo does not take such a path.
    if cfg!(windows) { std::path::absolute(folder) } else { folder.canonicalize() }.unwrap()
}

/// The folder of this run's builds.
pub struct Builds(PathBuf);

impl Builds {
    pub fn new() -> Builds {
        if !cfg!(emulated) {
            fs::remove_dir_all(folder()).unwrap();
        }
        Builds(folder())
    }

    /// The game with these edits, built unless this run has done so already.
    pub fn get(&self, edits: &[&str]) -> PathBuf {
        let name = format!("game-{}", edits.join("-"));
        assert!(VERSIONS.lines().any(|listed| listed == name), "add {name} to tests/reload/builds.txt");
        let path = self.0.join(name + DLL_SUFFIX);
        if !path.exists() {
            self.build("game", &[], "", edits.iter().map(|edit| edit.to_string()), &path);
        }
        path
    }

    /// Builds the library that calls the whole API, with the features that this test has.
    pub fn tour(&self) -> PathBuf {
        let enabled = FEATURES.iter().filter(|(_, is_enabled, _)| *is_enabled);
        let (features, crates): (Vec<_>, Vec<_>) = enabled.map(|&(feature, _, needs)| (feature, needs)).unzip();
        let path = self.0.join(format!("game-tour{DLL_SUFFIX}"));
        if !path.exists() {
            self.build(
                "tour",
                &features,
                &crates.join("\n"),
                features.iter().map(|it| format!("feature={it:?}")),
                &path,
            );
        }
        path
    }

    /// Builds `NAME/lib.rs` with these features of relayout, further dependencies and `cfg`s.
    fn build(&self, name: &str, features: &[&str], crates: &str, cfgs: impl Iterator<Item = String>, to: &Path) {
        let (library, package) = (Path::new(env!("CARGO_MANIFEST_DIR")), self.0.join(name));
        if !package.exists() {
            let source = library.join("tests/reload").join(name).join("lib.rs");
            // The profile and the target folder are those of the `edits` test, so that the
            // dependencies are compiled once for both.
            let manifest = format!(
                "[package]\nname = {name:?}\nedition = \"2024\"\n\n[lib]\npath = {source:?}\ncrate-type = [\"cdylib\"]\n\n\
                 [dependencies]\nrelayout = {{ path = {library:?}, features = {features:?} }}\n{crates}\n\n\
                 [profile.dev]\ndebug = false\nincremental = false\n\n[workspace]\n"
            );
            fs::create_dir(&package).unwrap();
            fs::write(package.join("Cargo.toml"), manifest).unwrap();
            fs::copy(library.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
        }
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("edits/target");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["rustc", "--offline", "--quiet", "--target-dir"]).arg(&target).current_dir(&package);
        cargo.args(["--", "-Awarnings"]).args(cfgs.map(|cfg| format!("--cfg={cfg}")));
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{:.6000}", String::from_utf8_lossy(&output.stderr));
        fs::copy(target.join(format!("debug/{DLL_PREFIX}{name}{DLL_SUFFIX}")), to).unwrap();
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
#[cfg(target_os = "linux")]
pub fn mapped() -> Vec<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    let paths = code.filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..])));
    let mut games: Vec<_> =
        paths.filter(|path| path.file_name().unwrap().as_encoded_bytes().starts_with(b"game-")).collect();
    games.dedup();
    games
}

/// The builds that Windows has loaded into this process.
#[cfg(windows)]
pub fn mapped() -> Vec<PathBuf> {
    let files = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let libraries = files.filter(|path| path.extension().is_some_and(|extension| extension == "dll"));
    libraries.filter(|path| libloading::os::windows::Library::open_already_loaded(path).is_ok()).collect()
}
