//! The path syntax of the `relayout` command.

#[path = "../../src/bin/relayout/path.rs"]
mod syntax;

use syntax::{Path, Step};

use super::memory::within;

/// Parses the input as a path, and uses it as a name.
pub fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input).into_owned();
    let named = Path { manager: text.clone(), steps: vec![Step::Name(text.clone()), Step::Index(1)], range: None };
    // A step takes two bytes of text or more, and lies in a list that may be growing.
    for path in within(2 * size_of::<Step>() * text.len(), || text.parse::<Path>()).into_iter().chain([named]) {
        assert_eq!(path.to_string().parse(), Ok(path));
    }
}

/// Each step, and each way to write a name.
pub fn seeds() -> Vec<Vec<u8>> {
    let paths =
        ["actors[41].items", "transforms[0..10]", "a.0.é[*][..]", r#""a.b"."\u001b\"\ud83e\udd80"[7..]"#, "\"\""];
    paths.map(Vec::from).into()
}
