//! Makes up the schema of a document: the type's own, with just the fields that were met.
//!
//! `upgrade/planner/document.rs` says how a struct or variant with several sets of fields looks.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::stored::{Leaf, Num, Schema, Seq, Style, code, tag_size};
use crate::typed::{Form, Shape};

/// The most sets of fields, and types of unknown fields, in one document.
const MAX_SETS: usize = 4096;

/// The number of a node.
pub(super) type Id = u32;

/// The fields that one value of a struct or variant has.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FieldSet {
    /// Empty for a struct.
    pub variant: Box<str>,
    pub style: u8,
    pub members: Vec<(Box<str>, Id)>,
}

enum Draft {
    /// The bytes of a node that is neither a struct nor an enum.
    Done(Vec<u8>),
    /// Each set of fields has the number that values know it by.
    Record { name: &'static str, revision: u32, is_enum: bool, sets: BTreeMap<FieldSet, u32> },
}

#[derive(Default)]
pub(super) struct Drafts {
    nodes: Vec<Draft>,
    of_types: BTreeMap<TypeId, Id>,
    /// Nodes for the values of unknown fields, which no type describes.
    plain: BTreeMap<Vec<u8>, Id>,
    structs: BTreeMap<FieldSet, Id>,
    sets: usize,
}

impl Drafts {
    /// Numbers every type that `root` reaches, with `root` first.
    pub fn new(root: &'static Shape) -> Drafts {
        let mut drafts = Drafts::default();
        let mut shapes = vec![root.resolved()];
        drafts.of_types.insert(root.resolved().id, 0);
        while let Some(&shape) = shapes.get(drafts.nodes.len()) {
            let mut children = Vec::new();
            shape.children(|child| {
                children.push(*drafts.of_types.entry(child.resolved().id).or_insert_with(|| {
                    shapes.push(child.resolved());
                    shapes.len() as Id - 1
                }));
            });
            drafts.nodes.push(match shape.form {
                Form::Leaf(leaf) => Draft::Done(vec![leaf.code()]),
                Form::Option(_) => Draft::Done(node(code::OPTION, &children)),
                Form::Boxed(_) => Draft::Done(node(code::BOX, &children)),
                Form::Array(_, len) => Draft::Done(node(code::ARRAY, &[len as u32, children[0]])),
                // A list, so that the upgrade sorts the keys and finds those that repeat.
                Form::Seq(..) => Draft::Done(node(Seq::List as u8, &children)),
                form => {
                    let is_enum = matches!(form, Form::Enum(_));
                    Draft::Record { name: shape.name, revision: shape.revision, is_enum, sets: BTreeMap::new() }
                }
            });
        }
        drafts
    }

    pub fn of(&self, shape: &'static Shape) -> Id {
        self.of_types[&shape.resolved().id]
    }

    /// The number of a set of fields, among those of its struct or enum.
    pub fn note(&mut self, owner: &'static Shape, set: FieldSet) -> Result<u32> {
        let id = self.of(owner);
        let Draft::Record { sets, .. } = &mut self.nodes[id as usize] else { unreachable!("only records have fields") };
        let next = sets.len() as u32;
        let number = *sets.entry(set).or_insert(next);
        self.count(number == next).map(|()| number)
    }

    pub fn leaf(&mut self, leaf: Leaf) -> Result<Id> {
        self.plain(leaf.code(), &[])
    }

    /// A node that is its kind and some numbers.
    pub fn plain(&mut self, kind: u8, words: &[u32]) -> Result<Id> {
        let (bytes, next) = (node(kind, words), self.nodes.len() as Id);
        let id = *self.plain.entry(bytes.clone()).or_insert(next);
        self.nodes.extend((id == next).then_some(Draft::Done(bytes)));
        self.count(id == next).map(|()| id)
    }

    /// A struct of no type, whose one set of fields has the number 0.
    pub fn untyped(&mut self, set: FieldSet) -> Result<Id> {
        let next = self.nodes.len() as Id;
        let id = *self.structs.entry(set.clone()).or_insert(next);
        self.nodes.extend((id == next).then(|| plain_struct("", 0, set)));
        self.count(id == next).map(|()| id)
    }

    fn count(&mut self, is_new: bool) -> Result<()> {
        self.sets += usize::from(is_new);
        if self.sets > MAX_SETS + self.of_types.len() {
            return Err(Error::limit(format_args!("the data has more than {MAX_SETS} different sets of fields")));
        }
        Ok(())
    }

    pub fn finish(mut self, limits: &Limits) -> Result<Schema> {
        let (mut bytes, mut names) = (vec![0; 4], Vec::new());
        let mut index = 0;
        while let Some(draft) = self.nodes.get_mut(index) {
            match std::mem::replace(draft, Draft::Done(Vec::new())) {
                Draft::Done(done) => bytes.extend(done),
                Draft::Record { name, revision, is_enum, sets } => {
                    let mut sets = Vec::from_iter(sets);
                    sets.sort_by_key(|&(_, number)| number);
                    let mut sets = Vec::from_iter(sets.into_iter().map(|(set, _)| set));
                    let is_plain = !is_enum && sets.len() <= 1;
                    if is_enum {
                        number_repeats(&mut sets);
                    } else if !is_plain {
                        sets = self.variants_of_struct(name, revision, sets)?;
                    } else if sets.is_empty() {
                        sets.push(FieldSet::new(Style::Named, Vec::new()));
                    }
                    put_record(&mut bytes, revision, is_plain, &sets);
                    put_name(&mut names, name);
                }
            }
            index += 1;
        }
        bytes[..4].copy_from_slice(&(index as u32).to_le_bytes());
        bytes.extend(names);
        limits.check_schema(bytes.len())?;
        Schema::parse(&bytes)
    }

    fn variants_of_struct(&mut self, name: &'static str, revision: u32, sets: Vec<FieldSet>) -> Result<Vec<FieldSet>> {
        // No field of a type has this name, and no type is a struct with this field.
        let unnamed = |id: Id| (Box::from("\0"), id);
        let number = self.leaf(Leaf::Num(if tag_size(2 * sets.len()) == 1 { Num::U8 } else { Num::U16 }))?;
        let tag = self.untyped(FieldSet::new(Style::Named, vec![unnamed(number)]))?;
        let mut variants = sets.clone();
        for mut set in sets {
            // An empty struct has no offsets to keep, and must stay empty to match any type.
            if !set.members.is_empty() {
                set.members.insert(0, unnamed(tag));
            }
            variants.push(FieldSet::new(Style::Newtype, vec![("0".into(), self.nodes.len() as Id)]));
            self.nodes.push(plain_struct(name, revision, set));
        }
        variants.iter_mut().enumerate().for_each(|(number, set)| set.variant = number.to_string().into());
        Ok(variants)
    }
}

impl FieldSet {
    pub fn new(style: Style, members: Vec<(Box<str>, Id)>) -> FieldSet {
        FieldSet { variant: Box::default(), style: style as u8, members }
    }
}

fn plain_struct(name: &'static str, revision: u32, set: FieldSet) -> Draft {
    Draft::Record { name, revision, is_enum: false, sets: BTreeMap::from([(set, 0)]) }
}

fn number_repeats(sets: &mut [FieldSet]) {
    let mut seen = BTreeSet::new();
    for (number, set) in sets.iter_mut().enumerate() {
        if !seen.insert(set.variant.clone()) {
            set.variant = format!("{}\0{number}", set.variant).into();
        }
    }
}

fn node(kind: u8, words: &[u32]) -> Vec<u8> {
    [kind].into_iter().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect()
}

fn put_record(out: &mut Vec<u8>, revision: u32, is_struct: bool, sets: &[FieldSet]) {
    out.extend(if is_struct {
        node(code::STRUCT, &[revision])
    } else {
        node(code::ENUM, &[revision, sets.len() as u32])
    });
    for set in sets {
        if !is_struct {
            put_name(out, &set.variant);
        }
        out.extend(node(set.style, &[set.members.len() as u32]));
        if Style::from_code(set.style).is_some_and(Style::is_named) {
            set.members.iter().for_each(|(name, _)| put_name(out, name));
        }
    }
    out.extend(sets.iter().flat_map(|set| &set.members).flat_map(|(_, id)| id.to_le_bytes()));
}

fn put_name(out: &mut Vec<u8>, name: &str) {
    let name = &name[..name.floor_char_boundary(u8::MAX.into())];
    out.push(name.len() as u8);
    out.extend(name.as_bytes());
}
