//! Builds and runs generated programs, as a crate that depends on the library.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// Runs blocks of statements after a prelude, and returns what they print. They are split between
/// two programs, since each is checked by one thread of the compiler.
pub fn run(name: &str, prelude: &str, blocks: &[String]) -> String {
    // All programs are in one crate, so that the library is built once.
    static CRATE: Mutex<()> = Mutex::new(());
    let _turn = CRATE.lock().unwrap_or_else(PoisonError::into_inner);

    let (library, folder) = (env!("CARGO_MANIFEST_DIR"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("edits"));
    let (features, serde) = if cfg!(feature = "serde") {
        ("\"serde\"", "serde = { version = \"1\", features = [\"derive\"] }\n")
    } else {
        ("", "")
    };
    let manifest = format!(
        "[package]\nname = \"edits\"\nedition = \"2024\"\n\n\
         [dependencies]\nrelayout = {{ path = {library:?}, features = [{features}] }}\n{serde}\n\
         [profile.dev]\ndebug = false\nincremental = false\n\n[workspace]\n"
    );
    fs::create_dir_all(folder.join("src/bin")).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(Path::new(library).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();

    let (first, second) = blocks.split_at(blocks.len() / 2);
    let programs = [(format!("{name}-first"), first), (format!("{name}-second"), second)];
    for (name, blocks) in &programs {
        let functions = blocks.iter().enumerate().map(|(index, block)| format!("\nfn pair{index}() {{\n{block}}}\n"));
        let calls: String = (0..blocks.len()).map(|index| format!("    pair{index}();\n")).collect();
        let program = format!("{prelude}{}\nfn main() {{\n{calls}}}\n", functions.collect::<String>());
        // An untouched file is not compiled again.
        let path = folder.join(format!("src/bin/{name}.rs"));
        if fs::read_to_string(&path).ok().as_ref() != Some(&program) {
            fs::write(path, program).unwrap();
        }
    }
    cargo(&folder, &["build", "--bin", &programs[0].0, "--bin", &programs[1].0]);
    programs.map(|(name, _)| cargo(&folder, &["run", "--bin", &name])).concat()
}

fn cargo(folder: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).args(["--offline", "--quiet", "--target-dir", "target"]).current_dir(folder);
    let output = command.output().unwrap();
    assert!(output.status.success(), "in {}:\n{:.6000}", folder.display(), String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
