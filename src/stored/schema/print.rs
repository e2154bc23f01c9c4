//! Prints stored types as Rust-like source, for messages, layout snapshots and `relayout inspect`.

use std::collections::BTreeMap;
use std::fmt;

use super::{Body, NodeId, Record, Schema, Style};
use crate::error::Escaped;

/// The most types that one printed type may mention. Without this bound, a small forged schema could describe
/// a type whose name is enormous.
const PARTS: u32 = 64;

impl Schema {
    /// Returns a stored type as it would be written in a field, such as `Vec<Option<Item>>`.
    pub(crate) fn type_name(&self, id: NodeId) -> String {
        self.spell(id, &mut { PARTS }, &|id| &self.node(id).name)
    }

    /// Writes out a type, and prints `…` for the rest once it has mentioned `parts` types. `name` returns the
    /// name of a struct or enum, or an empty string for a tuple.
    fn spell<'a>(&self, id: NodeId, parts: &mut u32, name: &dyn Fn(NodeId) -> &'a str) -> String {
        let Some(left) = parts.checked_sub(1) else { return "…".to_owned() };
        *parts = left;
        let mut inner = |id| self.spell(id, parts, name);
        match &self.node(id).body {
            Body::Leaf(leaf) => leaf.name(),
            Body::Option(id) => format!("Option<{}>", inner(*id)),
            Body::Boxed(id) => format!("Box<{}>", inner(*id)),
            Body::Array(id, len) => format!("[{}; {len}]", inner(*id)),
            Body::Seq(seq, id) => match &self.node(*id).body {
                Body::Struct(pair) if seq.is_map() => {
                    spell_collection(seq.name(), pair.members.iter().map(|member| inner(member.node)))
                }
                _ => spell_collection(seq.name(), [inner(*id)].into_iter()),
            },
            Body::Struct(record) if name(id).is_empty() => {
                spell_tuple(record.members.iter().take(PARTS as usize).map(|member| inner(member.node)))
            }
            Body::Struct(_) | Body::Enum(_) => name(id).to_owned(),
        }
    }

    /// Returns a name for each node. A struct or enum that is printed as a declaration gets a distinct name,
    /// and every other node gets an empty one.
    fn declared_names(&self) -> Vec<String> {
        let mut uses = BTreeMap::<&str, usize>::new();
        let names = self.nodes.iter().map(|node| {
            let name = match &node.body {
                Body::Struct(_) | Body::Enum(_) if !node.name.is_empty() => &*node.name,
                Body::Struct(record) if !record.style.is_named() && node.revision == 0 => return String::new(),
                Body::Struct(_) | Body::Enum(_) => "Unnamed",
                _ => return String::new(),
            };
            match *uses.entry(name).and_modify(|count| *count += 1).or_insert(1) {
                1 => Escaped(name).to_string(),
                count => format!("{}#{count}", Escaped(name)),
            }
        });
        names.collect()
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.declared_names();
        let spell = |id| self.spell(id, &mut { PARTS }, &|id: NodeId| &names[id.index()]);
        write!(f, "type Root = {};", spell(NodeId::ROOT))?;
        for (node, name) in self.nodes.iter().zip(&names).filter(|(_, name)| !name.is_empty()) {
            f.write_str("\n\n")?;
            if node.revision != 0 {
                writeln!(f, "#[relayout(revision = {})]", node.revision)?;
            }
            match &node.body {
                Body::Struct(record) => {
                    write!(f, "struct {name}")?;
                    fields(f, record, "", &spell)?;
                    f.write_str(if record.style.is_named() { "" } else { ";" })?;
                }
                Body::Enum(cases) => {
                    writeln!(f, "enum {name} {{")?;
                    for case in cases {
                        write!(f, "    {}", Escaped(&case.name))?;
                        fields(f, &case.record, "    ", &spell)?;
                        f.write_str(",\n")?;
                    }
                    f.write_str("}")?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn fields(f: &mut fmt::Formatter<'_>, record: &Record, indent: &str, spell: &dyn Fn(NodeId) -> String) -> fmt::Result {
    if record.style.is_named() {
        f.write_str(" {\n")?;
        for member in &record.members {
            writeln!(f, "{indent}    {}: {},", Escaped(&member.name), spell(member.node))?;
        }
        write!(f, "{indent}}}")?;
    } else if record.style != Style::Unit {
        f.write_str("(")?;
        for (position, member) in record.members.iter().enumerate() {
            write!(f, "{}{}", if position == 0 { "" } else { ", " }, spell(member.node))?;
        }
        f.write_str(")")?;
    }
    Ok(())
}

pub(crate) fn spell_collection(name: &str, parts: impl Iterator<Item = String>) -> String {
    format!("{name}<{}>", parts.collect::<Vec<_>>().join(", "))
}

pub(crate) fn spell_tuple(parts: impl Iterator<Item = String>) -> String {
    match &parts.collect::<Vec<_>>()[..] {
        [only] => format!("({only},)"),
        parts => format!("({})", parts.join(", ")),
    }
}
