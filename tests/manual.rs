//! The manual reads well both as Markdown and in rustdoc: no example hides a line, and no link is dead.
//!
//! `src/manual.rs` says how one page serves both. `cargo doc` checks that the Rust paths in the links exist.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{BrokenLink, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

const RUSTDOC_LINKS: &str = "docs/rustdoc-links.md";

/// What the checks need of one Markdown file.
#[derive(Default)]
struct Page {
    /// The label of each link and image, which is empty for an inline one, and its target.
    links: Vec<(String, String)>,
    undefined_labels: Vec<String>,
    /// The anchor of each heading.
    anchors: Vec<String>,
    hidden_lines: Vec<String>,
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn parse(text: &str) -> Page {
    let (mut page, mut undefined_labels) = (Page::default(), Vec::new());
    let on_undefined = |link: BrokenLink<'_>| {
        undefined_labels.push(link.reference.to_string());
        None
    };
    // The text since the start of the last heading or code block.
    let mut content = String::new();
    let mut is_rust = false;
    for event in Parser::new_with_broken_link_callback(text, Options::ENABLE_TABLES, Some(on_undefined)) {
        match event {
            Event::Start(Tag::Link { link_type, id, dest_url, .. } | Tag::Image { link_type, id, dest_url, .. }) => {
                let label = if link_type == LinkType::Inline { String::new() } else { id.to_string() };
                page.links.push((label, dest_url.to_string()));
            }
            Event::Start(Tag::Heading { .. }) => content.clear(),
            Event::Start(Tag::CodeBlock(kind)) => {
                content.clear();
                // Rustdoc takes a block that names no language for Rust.
                is_rust = !matches!(kind, CodeBlockKind::Fenced(tag) if !tag.is_empty() && !tag.starts_with("rust"));
            }
            Event::Text(text) | Event::Code(text) => content.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let dashed = content.to_lowercase().replace(' ', "-");
                page.anchors.push(dashed.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', ""));
            }
            Event::End(TagEnd::CodeBlock) if is_rust => {
                let hidden = content.lines().map(str::trim).filter(|line| *line == "#" || line.starts_with("# "));
                page.hidden_lines.extend(hidden.map(str::to_owned));
            }
            _ => {}
        }
    }
    // The parser reports `[text][label]` a second time, as `[label]`.
    undefined_labels.dedup();
    Page { undefined_labels, ..page }
}

/// The faults of the file at `path` when it is read as Markdown.
fn markdown_faults(path: &str, page: &Page) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(path).with_file_name("");
    let is_dead = |target: &str| match target.split_once('#') {
        _ if target.starts_with("https://") => false,
        None => !folder.join(target).exists(),
        Some(("", anchor)) => !page.anchors.iter().any(|known| known == anchor),
        Some((file, anchor)) => !fs::read_to_string(folder.join(file))
            .is_ok_and(|text| parse(&text).anchors.iter().any(|known| known == anchor)),
    };
    let hidden = page.hidden_lines.iter().map(|line| format!("{path} hides the line `{line}`"));
    let undefined = page.undefined_labels.iter().map(|label| format!("{path} does not define the label [{label}]"));
    let dead = page.links.iter().filter(|(_, target)| is_dead(target));
    hidden.chain(undefined).chain(dead.map(|(_, target)| format!("{path} has a dead link to {target}"))).collect()
}

/// The links of a page that would not work in rustdoc, which defines the labels in `rustdoc_links`.
fn rustdoc_faults(path: &str, page: &Page, rustdoc_links: &str) -> Vec<String> {
    let parser = Parser::new(rustdoc_links);
    let to_files = page.links.iter().filter(|(_, target)| !target.starts_with("https://") && !target.starts_with('#'));
    let faults = to_files.filter_map(|(label, target)| {
        if label.is_empty() {
            Some(format!("{path} links to {target} inline: write [text][label], and define the label at the foot"))
        } else {
            let is_defined = parser.reference_definitions().get(label).is_some();
            (!is_defined).then(|| format!("{path} uses the label [{label}]: add it to {RUSTDOC_LINKS}"))
        }
    });
    faults.collect()
}

/// The pages that rustdoc shows, by their paths.
fn manual() -> BTreeMap<String, Page> {
    let folders = ["docs", "format-spec"].into_iter().flat_map(|folder| {
        let entries = fs::read_dir(PathBuf::from_iter([env!("CARGO_MANIFEST_DIR"), folder])).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    });
    let paths = folders.filter(|path| path.ends_with(".md") && path != RUSTDOC_LINKS);
    paths.map(|path| (path.clone(), parse(&read(path)))).collect()
}

#[test]
fn every_page_works_as_markdown_and_in_rustdoc() {
    let (rustdoc_links, included) = (read(RUSTDOC_LINKS), read("src/manual.rs") + &read("src/lib.rs"));
    let mut faults = Vec::new();
    for (path, page) in manual() {
        faults.extend(markdown_faults(&path, &page));
        faults.extend(rustdoc_faults(&path, &page, &rustdoc_links));
        if !included.contains(&format!("{path}\"")) {
            faults.push(format!("{path} is not listed in src/manual.rs"));
        }
    }
    for path in ["README.md", "CONTRIBUTING.md"] {
        faults.extend(markdown_faults(path, &parse(&read(path))));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_fault_is_found() {
    let page = parse(
        "# A `page`\n\n```rust\n# use hidden;\n#[derive(Shown)]\n```\n\n```sh\n# a comment\n```\n\n\
         [a](#a-page) [b](#gone) [c](types.md) [d][known] [e][unknown] [f][undefined]\n\n\
         [known]: types.md#gone\n[unknown]: gone.md\n",
    );
    assert_eq!(
        markdown_faults("docs/a.md", &page),
        [
            "docs/a.md hides the line `# use hidden;`",
            "docs/a.md does not define the label [undefined]",
            "docs/a.md has a dead link to #gone",
            "docs/a.md has a dead link to types.md#gone",
            "docs/a.md has a dead link to gone.md",
        ]
    );
    assert_eq!(
        rustdoc_faults("docs/a.md", &page, "[known]: crate::manual::types"),
        [
            "docs/a.md links to types.md inline: write [text][label], and define the label at the foot",
            "docs/a.md uses the label [unknown]: add it to docs/rustdoc-links.md",
        ]
    );
}
