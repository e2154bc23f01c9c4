//! Builds and runs generated programs, as a crate that depends on the library.

use std::fs;
use std::path::Path;
use std::process::Command;

/// What every program starts with. `run` prints a line for each value.
const PRELUDE: &str = r#"#![allow(warnings)]
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Debug;
use std::num::NonZero;

use relayout::{Archive, Error, ErrorKind, Policy, Relayout, Report};

fn run<Old: Relayout, New: Relayout + Debug>(values: &[Old]) {
    for value in values {
        check(&relayout::to_bytes(value).unwrap(), |archive, policy| {
            let (loaded, report) = archive.load_with::<New>("root", policy)?;
            Ok((format!("{loaded:?}"), report))
        });
    }
}

fn check(bytes: &[u8], load: fn(&Archive, Policy) -> Result<(String, Report), Error>) {
    let archive = Archive::from_bytes(bytes).unwrap();
    let mut detail = String::new();
    for policy in [Policy::Strict, Policy::Standard] {
        detail = match load(&archive, policy) {
            Ok((loaded, report)) => {
                print!("{} {loaded}\t", if report.has_loss() { "lossy" } else { "whole" });
                report.to_string()
            }
            Err(error) => {
                print!("{:?}\t", error.kind());
                error.to_string()
            }
        };
    }
    println!("{}", detail.replace('\n', ""));
}
"#;

/// Runs blocks of statements, and returns what they print. They are split between two programs,
/// since each is checked by one thread of the compiler.
pub fn run(blocks: &[String]) -> String {
    let (library, folder) = (env!("CARGO_MANIFEST_DIR"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("edits"));
    let manifest = format!(
        "[package]\nname = \"edits\"\nedition = \"2024\"\n\n[dependencies]\nrelayout = {{ path = {library:?} }}\n\n\
         [profile.dev]\ndebug = false\nincremental = false\n\n[workspace]\n"
    );
    fs::create_dir_all(folder.join("src/bin")).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(Path::new(library).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();

    let (first, second) = blocks.split_at(blocks.len() / 2);
    let programs = [("first", first), ("second", second)];
    for (name, blocks) in programs {
        let functions = blocks.iter().enumerate().map(|(index, block)| format!("\nfn pair{index}() {{\n{block}}}\n"));
        let calls: String = (0..blocks.len()).map(|index| format!("    pair{index}();\n")).collect();
        let program = format!("{PRELUDE}{}\nfn main() {{\n{calls}}}\n", functions.collect::<String>());
        // An untouched file is not compiled again.
        let path = folder.join(format!("src/bin/{name}.rs"));
        if fs::read_to_string(&path).ok().as_ref() != Some(&program) {
            fs::write(path, program).unwrap();
        }
    }
    cargo(&folder, &["build"]);
    programs.map(|(name, _)| cargo(&folder, &["run", "--bin", name])).concat()
}

fn cargo(folder: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).args(["--offline", "--quiet", "--target-dir", "target"]).current_dir(folder);
    let output = command.output().unwrap();
    assert!(output.status.success(), "in {}:\n{:.6000}", folder.display(), String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
