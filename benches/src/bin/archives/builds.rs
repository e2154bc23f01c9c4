//! What a game's dev build sees: its own crate unoptimised, and its dependencies at `opt-level = 3`.

use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use relayout_bench::Table;

const STRUCTS: usize = 200;

/// A crate outside the workspace, so that relayout is a dependency like any other.
fn game() -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folder = repository.join("target/dev-build");
    fs::create_dir_all(folder.join("src/bin")).unwrap();
    let manifest = format!(
        "[package]\nname = \"game\"\nedition = \"2024\"\n[workspace]\n\
         [dependencies]\nrelayout = {{ path = {repository:?} }}\nfastrand = \"2\"\nrkyv = \"0.8\"\n\
         [profile.dev]\nincremental = false\n[profile.dev.package.\"*\"]\nopt-level = 3\ndebug = false\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(repository.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    folder
}

/// Compiles `source` afresh, and returns the program.
fn build(game: &Path, name: &str, source: &str) -> PathBuf {
    fs::write(game.join(format!("src/bin/{name}.rs")), source).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    let status = cargo.args(["build", "--quiet", "--target-dir", "target", "--bin", name]).current_dir(game).status();
    assert!(status.unwrap().success(), "{name} does not build");
    game.join("target/debug").join(name)
}

pub fn run(table: &mut Table) {
    println!("\ndev build: compiling a game and its dependencies");
    let game = game();
    fs::write(game.join("src/workloads.rs"), include_str!("../../workloads.rs")).unwrap();
    let output = Command::new(build(&game, "load", include_str!("../../../dev-build/load.rs"))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let [work, ours, theirs, target] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("unexpected output: {line}")
        };
        println!("  {work}: {ours} ms, and rkyv {theirs} ms");
        let ratio = ours.parse::<f64>().unwrap() / theirs.parse::<f64>().unwrap();
        table.add(
            &format!("dev build, {work}"),
            &format!("{ours}ms"),
            &format!("rkyv: {theirs}ms"),
            ratio,
            Some(target.parse().unwrap()),
        );
    }
}

pub fn compile(table: &mut Table) {
    let game = game();
    let contenders = [
        ("relayout", "relayout::Relayout", "relayout::from_bytes::<T>(bytes).and_then(|v| relayout::to_bytes(&v))"),
        (
            "rkyv",
            "rkyv::Archive, rkyv::Serialize, rkyv::Deserialize",
            "rkyv::from_bytes::<T, rkyv::rancor::Error>(bytes).and_then(|v| rkyv::to_bytes(&v))",
        ),
    ];
    // So that no timed build includes the dependencies.
    build(&game, "empty", "fn main() {}");
    for (title, is_used, rounds, target) in
        [("200 derived structs", false, 3, Some(1.5)), ("the same, each saved and loaded", true, 1, None)]
    {
        let title = format!("compiling {title}, dev build");
        println!("\n{title}");
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            for ((name, derives, round_trip), times) in contenders.into_iter().zip(&mut times) {
                let start = Instant::now();
                let program = build(&game, &format!("with_{name}"), &source(derives, is_used.then_some(round_trip)));
                times.push(start.elapsed());
                println!("  {name:<44} {:>10.2?}", start.elapsed());
                assert!(Command::new(program).status().unwrap().success());
            }
        }
        let [ours, theirs] = times.map(|mut times| *times.select_nth_unstable(rounds / 2).1);
        table.add(
            &title,
            &format!("{ours:.1?}"),
            &format!("rkyv: {theirs:.1?}"),
            ours.div_duration_f64(theirs),
            target,
        );
    }
}

/// Structs of seven fields, one of which is an earlier struct.
fn source(derives: &str, round_trip: Option<&str>) -> String {
    let (mut items, mut calls) = (String::from("#![allow(dead_code)]\n"), String::new());
    for n in 0..STRUCTS {
        let inner = if n % 10 == 0 { "u8".to_owned() } else { format!("S{}", n / 10 * 10) };
        let fields = format!(
            "id{n}: u32, position: [f32; 3], name: String, alive: bool, target: Option<u64>, items: Vec<u16>, inner: {inner}"
        );
        writeln!(items, "#[derive({derives})] pub struct S{n} {{ {fields} }}").unwrap();
        if let Some(round_trip) = round_trip {
            writeln!(
                calls,
                "{{ type T = S{n}; let bytes = std::hint::black_box(&[]); assert!({round_trip}.is_err()); }}"
            )
            .unwrap();
        }
    }
    format!("{items}fn main() {{\n{calls}}}\n")
}
