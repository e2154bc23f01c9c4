//! Imports between the top modules of `src` run one way, from higher levels to lower ones.
//!
//! The check reads tokens, so it sees code behind every feature and inside macros, and ignores comments and strings.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The top modules, lowest level first. A module may import only from the levels before its own.
const LEVELS: &[&[&str]] = &[
    &["error", "thread"],
    &["limits"],
    &["bytes", "context", "stack"],
    &["stored"],
    &["typed"],
    &["upgrade"],
    &["impls"],
    &["archive", "private", "visit"],
    &["archived", "command", "ecs", "manual", "packet", "registry", "serde", "testing"],
    &["reload"],
];

/// The imports that may point upwards: a file, and the path that it imports.
const EXCEPTIONS: &[(&str, &str)] = &[
    // The `Relayout` trait has a method that upgrades a value, and its hooks receive the stored value. Their
    // signatures have to name these two types.
    ("typed/relayout.rs", "upgrade::Old"),
    ("typed/relayout.rs", "upgrade::Value"),
    // These derive `Relayout` for the structs that they store, and derived code calls `crate::__private`.
    ("impls/bevy/color.rs", "__private"),
    ("impls/bevy/time.rs", "__private"),
    ("impls/bitvec.rs", "__private"),
    ("impls/net.rs", "__private"),
    ("impls/serde.rs", "__private"),
    ("impls/time.rs", "__private"),
];

/// The text of each file, by its path below `src`.
type Sources = BTreeMap<String, String>;

/// The segments of a path, counted from the crate root.
type ItemPath = Vec<String>;

fn read_sources(src: &Path, folder: &Path, sources: &mut Sources) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.strip_prefix(src).unwrap().to_str().unwrap().replace('\\', "/");
        // The command is a crate of its own, which can reach only the public API.
        if path.is_dir() && name != "bin" {
            read_sources(src, &path, sources);
        } else if name.ends_with(".rs") {
            sources.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
}

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

fn starts_with_colons(tokens: &[TokenTree]) -> bool {
    is(tokens.first(), ":") && is(tokens.get(1), ":")
}

/// Reads the path or `use` tree at the start of `rest`, as seen from the module `path`, and adds each path that it
/// names to `found`. Returns the tokens after it.
fn read_tree<'a>(mut rest: &'a [TokenTree], mut path: ItemPath, found: &mut Vec<ItemPath>) -> &'a [TokenTree] {
    while let [token, after @ ..] = rest {
        match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                for branch in tokens(group.stream()).split(|token| is(Some(token), ",")) {
                    if !branch.is_empty() {
                        read_tree(branch, path.clone(), found);
                    }
                }
                return after;
            }
            TokenTree::Ident(name) if name == "crate" => path.clear(),
            TokenTree::Ident(name) if name == "super" => drop(path.pop()),
            TokenTree::Ident(name) if name == "self" => {}
            TokenTree::Ident(name) => path.push(name.to_string()),
            // A glob or generic arguments end the path.
            _ => break,
        }
        rest = after;
        if !starts_with_colons(rest) {
            break;
        }
        rest = &rest[2..];
    }
    found.push(path);
    rest
}

/// Adds to `found` each path that starts with `crate`, `$crate` or `super` in the code of `module`.
fn find_paths(code: &[TokenTree], module: &[String], found: &mut Vec<ItemPath>) {
    let mut rest = code;
    while let [token, after @ ..] = rest {
        rest = match (token, after) {
            (TokenTree::Ident(word), [TokenTree::Ident(name), TokenTree::Group(body), after @ ..]) if word == "mod" => {
                find_paths(&tokens(body.stream()), &[module, &[name.to_string()]].concat(), found);
                after
            }
            // `#[relayout(crate = crate)]` tells the derive to generate paths that start with `crate::__private`.
            (TokenTree::Ident(word), _) if word == "crate" && is(after.first(), "=") => {
                found.push(vec!["__private".to_owned()]);
                &after[1..]
            }
            (TokenTree::Ident(word), _)
                if (word == "crate" || word == "super") && (starts_with_colons(after) || is(after.first(), "as")) =>
            {
                read_tree(rest, module.to_vec(), found)
            }
            (TokenTree::Group(group), _) => {
                find_paths(&tokens(group.stream()), module, found);
                after
            }
            _ => after,
        };
    }
}

/// The module that a file holds.
fn module_of(file: &str) -> ItemPath {
    file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(str::to_owned).collect()
}

fn level_of(top: &str) -> Option<usize> {
    LEVELS.iter().position(|level| level.contains(&top))
}

/// For each name in the crate root that is not a top module's own, the top module that it comes from.
fn root_names(sources: &Sources) -> BTreeMap<String, String> {
    let mut names = BTreeMap::from([("__private".to_owned(), "private".to_owned())]);
    for (file, text) in sources {
        let code = tokens(text.parse().unwrap());
        let mut exported = Vec::new();
        for (at, token) in code.iter().enumerate() {
            if file == "lib.rs" && is(Some(token), "use") {
                read_tree(&code[at + 1..], Vec::new(), &mut exported);
            } else if matches!(token, TokenTree::Group(attribute) if attribute.stream().to_string() == "macro_export") {
                let keyword = code[at..].iter().position(|token| is(Some(token), "macro_rules")).unwrap();
                exported.push([module_of(file), vec![code[at + keyword + 2].to_string()]].concat());
            }
        }
        for path in exported.into_iter().filter(|path| level_of(&path[0]).is_some()) {
            names.insert(path[path.len() - 1].clone(), path[0].clone());
        }
    }
    names
}

/// Describes each import that breaks the rule, each module with no level, and each exception that nothing uses.
fn faults(sources: &Sources, exceptions: &[(&str, &str)]) -> Vec<String> {
    let root_names = root_names(sources);
    let mut unused = BTreeSet::from_iter(exceptions);
    let mut faults = BTreeSet::new();
    for (file, text) in sources.iter().filter(|(file, _)| *file != "lib.rs") {
        let module = module_of(file);
        let own = &module[0];
        let Some(own_level) = level_of(own) else {
            faults.insert(format!("`{own}` has no level: add it to LEVELS"));
            continue;
        };
        let mut paths = Vec::new();
        find_paths(&tokens(text.parse().unwrap()), &module, &mut paths);
        for path in paths {
            let Some(first) = path.first() else {
                faults.insert(format!("{file} imports the whole crate root: name each item"));
                continue;
            };
            let (top, path) = (root_names.get(first).unwrap_or(first), path.join("::"));
            if top == own || level_of(top).is_some_and(|level| level < own_level) {
                continue;
            }
            if let Some(exception) = exceptions.iter().find(|exception| **exception == (file, &path)) {
                unused.remove(exception);
            } else {
                faults.insert(format!("{file} imports `{path}`, but `{top}` is not below `{own}`"));
            }
        }
    }
    faults.extend(unused.iter().map(|(file, path)| format!("{file} no longer needs its exception for `{path}`")));
    faults.into_iter().collect()
}

#[test]
fn imports_run_one_way() {
    let (src, mut sources) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Sources::new());
    read_sources(&src, &src, &mut sources);
    let faults = faults(&sources, EXCEPTIONS);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The faults of a small crate that has `code` in `file`.
fn faults_of(file: &str, code: &str, exceptions: &[(&str, &str)]) -> Vec<String> {
    let root = "pub use archive::{Archive, Writer}; pub use error::Error;";
    let exported_macro = "#[macro_export] macro_rules! export { () => {} }";
    let files = [("lib.rs", root), ("reload/mod.rs", exported_macro), (file, code)];
    faults(&files.into_iter().map(|(file, text)| (file.to_owned(), text.to_owned())).collect(), exceptions)
}

#[test]
fn every_way_to_import_upwards_is_found() {
    for (code, path, top) in [
        ("use crate::upgrade::Plan;", "upgrade::Plan", "upgrade"),
        ("use crate::{error::Error, upgrade::{self, }};", "upgrade", "upgrade"),
        ("use crate::upgrade::*;", "upgrade", "upgrade"),
        ("use crate::{Error, Writer as W};", "Writer", "archive"),
        ("fn f() { crate::stored::g::<crate::Archive>() }", "Archive", "archive"),
        ("macro_rules! m { () => { $crate::impls::f() } }", "impls::f", "impls"),
        ("crate::export!();", "export", "reload"),
        ("use super::super::packet::Sender;", "packet::Sender", "packet"),
        ("use super::{super::packet};", "packet", "packet"),
        ("mod inner { use super::super::super::packet; }", "packet", "packet"),
        ("#[relayout(crate = crate)] struct S;", "__private", "private"),
    ] {
        let expected = format!("typed/a.rs imports `{path}`, but `{top}` is not below `typed`");
        assert_eq!(faults_of("typed/a.rs", code, &[]), [expected], "{code}");
    }
    for code in ["use crate::*;", "use crate as root;", "use super::*;"] {
        assert_eq!(faults_of("typed/mod.rs", code, &[]), ["typed/mod.rs imports the whole crate root: name each item"]);
    }
    let sideways = faults_of("packet/mod.rs", "use super::ecs;", &[]);
    assert_eq!(sideways, ["packet/mod.rs imports `ecs`, but `ecs` is not below `packet`"]);
}

#[test]
fn comments_strings_and_imports_from_below_pass() {
    let code = r#"
        use crate::{Error, stored::Schema, typed::Shape};
        /// See [`crate::Archive`].
        pub(crate) const NAME: &str = "crate::Archive"; // crate::Archive
        mod inner { use super::super::upgrade; }
    "#;
    assert_eq!(faults_of("typed/a.rs", code, &[]), [""; 0]);
}

#[test]
fn the_lists_must_be_kept_current() {
    let exceptions = [("typed/a.rs", "upgrade::Old")];
    assert_eq!(faults_of("typed/a.rs", "use crate::upgrade::Old;", &exceptions), [""; 0]);
    assert_eq!(
        faults_of("typed/a.rs", "", &exceptions),
        ["typed/a.rs no longer needs its exception for `upgrade::Old`"]
    );
    assert_eq!(faults_of("audio/mod.rs", "", &[]), ["`audio` has no level: add it to LEVELS"]);
}
