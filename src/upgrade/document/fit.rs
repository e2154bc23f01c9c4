//! Reads a document as a type says to, and notes which fields each struct has.

use super::blob::Item;
use super::drafts::{Drafts, FieldSet, Untyped};
use super::leaf::leaf;
use super::tree::Tree;
use crate::error::{Error, Result, name_list};
use crate::limits::{Limits, too_deep};
use crate::stored::{Leaf, MAX_HEIGHT, NodeId, Num, Number, Seq, Style};
use crate::typed::{Field, Form, Shape, Variant};

const MAX_UNTYPED_DEPTH: u32 = 16;
const BYTE: Untyped = Untyped::Leaf(Leaf::Num(Num::U8));
const NONE: Item = Item::Bits([0; 16]);

/// `deny_unknown` makes an error of a field that the type lacks, unless a hook may want it.
pub(super) fn fit(tree: Tree, shape: &'static Shape, limits: &Limits, deny_unknown: bool) -> Result<(Item, Drafts)> {
    let mut fitter = Fitter {
        drafts: Drafts::new(shape),
        levels: limits.depth.saturating_add(1),
        depth: limits.depth,
        deny_unknown,
    };
    let item = fitter.pointee(tree, shape)?;
    Ok((item, fitter.drafts))
}

struct Fitter {
    drafts: Drafts,
    levels: u32,
    depth: u32,
    deny_unknown: bool,
}

/// A struct, or one variant of an enum.
struct Destination {
    owner: &'static Shape,
    variant: Box<str>,
    style: Style,
    fields: &'static [Field],
}

/// A field of a document: its name, node and value.
type FittedField = (Box<str>, NodeId, Item);

// Each sort of value has a function of its own, which keeps the frames of this recursion small.
impl Fitter {
    fn value(&mut self, tree: Tree, shape: &'static Shape) -> Result<Item> {
        match shape.form {
            Form::Leaf(kind) => leaf(tree, kind),
            Form::Via(inner) => self.value(tree, inner),
            Form::Boxed(inner) => self.pointee(tree, inner()),
            Form::Option(inner) => self.option(tree, inner),
            Form::Array(element, len) => self.rows(exactly(len, tree)?, element),
            Form::Seq(seq, element) => self.collection(tree, seq, element()),
            Form::Struct(style, fields) => {
                self.record(tree, &Destination { owner: shape, variant: Box::default(), style, fields })
            }
            Form::Enum(variants) => self.variant(tree, shape, variants),
        }
    }

    /// Pays for following a pointer, and returns the levels to go back to.
    fn deeper(&mut self, shape: &Shape) -> Result<u32> {
        let left = self.levels.checked_sub(shape.stored.levels()).ok_or_else(|| too_deep(self.depth))?;
        Ok(std::mem::replace(&mut self.levels, left))
    }

    fn pointee(&mut self, tree: Tree, shape: &'static Shape) -> Result<Item> {
        let outer = self.deeper(shape)?;
        self.value(tree, shape).inspect(|_| self.levels = outer)
    }

    fn option(&mut self, tree: Tree, inner: &'static Shape) -> Result<Item> {
        match inside_some(tree, inner) {
            Some(tree) => self.value(tree, inner).map(|item| Item::Rows(Box::new([item]))),
            None => Ok(NONE),
        }
    }

    fn collection(&mut self, tree: Tree, seq: Seq, element: &'static Shape) -> Result<Item> {
        let outer = self.deeper(element)?;
        self.rows(elements(tree, seq)?, element).inspect(|_| self.levels = outer)
    }

    fn rows(&mut self, trees: Vec<Tree>, element: &'static Shape) -> Result<Item> {
        let mut items = Vec::with_capacity(trees.len());
        for tree in trees {
            match self.value(tree, element) {
                Ok(item) => items.push(item),
                Err(error) => return Err(error.in_row(items.len())),
            }
        }
        Ok(Item::Rows(items.into()))
    }

    fn variant(&mut self, tree: Tree, owner: &'static Shape, variants: &'static [Variant]) -> Result<Item> {
        let (target, content) = choose(tree, owner, variants)?;
        self.record(content, &target).map_err(|error| error.in_field(&target.variant))
    }

    fn record(&mut self, tree: Tree, target: &Destination) -> Result<Item> {
        let mut found = Vec::new();
        for (name, tree) in members(tree, target)? {
            let known = target.fields.iter().find(|field| field.name == &*name);
            let fitted = match known.or_else(|| target.fields.iter().find(|field| field.aliases.contains(&&*name))) {
                Some(field) => self.value(tree, field.shape).map(|item| (self.drafts.node_of(field.shape), item)),
                None => self.unknown(tree, target),
            };
            match fitted {
                Ok((id, item)) => found.push((name, id, item)),
                Err(error) => return Err(error.in_field(&name)),
            }
        }
        self.close(found, target)
    }

    fn close(&mut self, found: Vec<FittedField>, target: &Destination) -> Result<Item> {
        let (mut set, items) = field_set(target.style, found)?;
        set.variant = target.variant.clone();
        Ok(Item::Record(self.drafts.tag_of(target.owner, set)?, items))
    }

    /// A field that the type lacks.
    fn unknown(&mut self, tree: Tree, target: &Destination) -> Result<(NodeId, Item)> {
        if target.fields.iter().any(|field| field.from_old.is_some()) {
            return self.untyped(tree, MAX_UNTYPED_DEPTH);
        }
        if self.deny_unknown {
            let names = name_list(target.fields.iter().map(|field| field.name));
            return Err(Error::custom(format_args!("{} has no such field; its fields: {names}", target.owner.name)));
        }
        Ok((self.drafts.node_for(Untyped::Unread)?, NONE))
    }

    /// A value for a hook to read, with a type made up from the value itself.
    fn untyped(&mut self, tree: Tree, depth: u32) -> Result<(NodeId, Item)> {
        let depth = depth.checked_sub(1).ok_or_else(|| {
            Error::limit(format_args!("a field that the type lacks may nest {MAX_UNTYPED_DEPTH} levels deep"))
        })?;
        let kind = match tree {
            Tree::Null => {
                let byte = self.drafts.node_for(BYTE)?;
                return Ok((self.drafts.node_for(Untyped::Option(byte))?, NONE));
            }
            Tree::List(trees) => {
                let named = trees.into_iter().enumerate().map(|(index, tree)| (index.to_string().into(), tree));
                return self.untyped_parts(Style::Tuple, named.collect(), depth);
            }
            Tree::Map(trees) => return self.untyped_parts(Style::Named, named(trees)?, depth),
            Tree::Bool(_) => Leaf::Bool,
            Tree::Text(_) => Leaf::Str,
            ref number => Leaf::Num(match number.number() {
                Some(Number::Unsigned(_)) => Num::U128,
                Some(Number::Negative(_)) => Num::I128,
                _ => Num::F64,
            }),
        };
        Ok((self.drafts.node_for(Untyped::Leaf(kind))?, leaf(tree, kind)?))
    }

    fn untyped_parts(&mut self, style: Style, parts: Vec<(Box<str>, Tree)>, depth: u32) -> Result<(NodeId, Item)> {
        let mut found = Vec::new();
        for (name, tree) in parts {
            let (id, item) = self.untyped(tree, depth).map_err(|error| error.in_field(&name))?;
            found.push((name, id, item));
        }
        let (set, items) = field_set(style, found)?;
        let first = set.members.first().map_or_else(|| self.drafts.node_for(BYTE), |&(_, id)| Ok(id))?;
        if style == Style::Tuple && set.members.iter().all(|&(_, id)| id == first) {
            return Ok((self.drafts.node_for(Untyped::Array(first, items.len()))?, Item::Rows(items)));
        }
        Ok((self.drafts.node_for(Untyped::Struct(set))?, Item::Record(0, items)))
    }
}

/// Named fields are sorted, so that their order in the document makes no new set.
fn field_set(style: Style, mut found: Vec<FittedField>) -> Result<(FieldSet, Box<[Item]>)> {
    if style.is_named() {
        found.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([(name, ..), _]) = found.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(Error::custom("this field is given twice").in_field(name));
        }
    }
    let (members, items): (_, Vec<_>) = found.into_iter().map(|(name, id, item)| ((name, id), item)).unzip();
    Ok((FieldSet::new(style, members), items.into()))
}

/// The value of an option, if it is `Some`.
fn inside_some(tree: Tree, inner: &'static Shape) -> Option<Tree> {
    let inside = |shape: &&'static Shape| match shape.form {
        Form::Via(inner) => Some(inner),
        Form::Boxed(inner) => Some(inner()),
        Form::Struct(Style::Newtype, [field]) => Some(field.shape),
        _ => None,
    };
    let can_be_null = || {
        let last = std::iter::successors(Some(inner), inside).take(MAX_HEIGHT as usize).last();
        last.is_some_and(|shape| matches!(shape.form, Form::Option(_) | Form::Struct(Style::Unit, _)))
    };
    match tree {
        Tree::Null => None,
        Tree::List(mut only) if only.len() == 1 && can_be_null() => only.pop(),
        tree => Some(tree),
    }
}

fn exactly(len: usize, tree: Tree) -> Result<Vec<Tree>> {
    match tree {
        Tree::List(trees) if trees.len() == len => Ok(trees),
        tree => Err(tree.is_not(format_args!("a list of {len}"))),
    }
}

fn pairs(trees: Vec<Tree>) -> impl Iterator<Item = (Tree, Tree)> {
    let mut trees = trees.into_iter();
    std::iter::from_fn(move || trees.next().zip(trees.next()))
}

fn elements(tree: Tree, seq: Seq) -> Result<Vec<Tree>> {
    match tree {
        Tree::List(trees) => Ok(trees),
        Tree::Map(trees) if seq.is_map() => Ok(pairs(trees).map(|(key, value)| Tree::List(vec![key, value])).collect()),
        tree => Err(tree.is_not(if seq.is_map() { "a map, or a list of pairs" } else { "a list" })),
    }
}

fn name(key: Tree) -> Result<Box<str>> {
    match key {
        Tree::Text(name) if (1..=255).contains(&name.len()) => Ok(name),
        key => Err(key.is_not("a name")),
    }
}

fn named(trees: Vec<Tree>) -> Result<Vec<(Box<str>, Tree)>> {
    pairs(trees).map(|(key, value)| Ok((name(key)?, value))).collect()
}

/// The values of a struct or variant, each under its name.
fn members(tree: Tree, target: &Destination) -> Result<Vec<(Box<str>, Tree)>> {
    let trees = match (target.style, tree) {
        (Style::Unit, Tree::Null) => Vec::new(),
        (Style::Unit, Tree::List(trees) | Tree::Map(trees)) if trees.is_empty() => trees,
        (Style::Unit, tree) => return Err(tree.is_not("null")),
        (Style::Newtype, tree) => vec![tree],
        (Style::Tuple, tree) => exactly(target.fields.len(), tree)?,
        (_, Tree::Map(trees)) => return named(trees),
        // The compact form of MessagePack, among others.
        (_, Tree::List(trees)) if trees.len() == target.fields.len() => trees,
        (_, tree) => return Err(tree.is_not(format_args!("a map with the fields of {}", target.owner.name))),
    };
    Ok(target.fields.iter().map(|field| field.name.into()).zip(trees).collect())
}

/// The variant that a value names, and its content.
fn choose(tree: Tree, owner: &'static Shape, variants: &'static [Variant]) -> Result<(Destination, Tree)> {
    let (key, content) = match tree {
        Tree::Text(_) => (tree, None),
        Tree::Map(mut entry) if entry.len() == 2 => {
            let content = entry.pop();
            (entry.remove(0), content)
        }
        tree => return Err(tree.is_not(format_args!("a variant of {}, as a string or a map of 1", owner.name))),
    };
    let variant = name(key)?;
    let exact = variants.iter().find(|known| known.name == &*variant);
    let known = exact.or_else(|| variants.iter().find(|known| known.aliases.contains(&&*variant)));
    match (known, content) {
        (Some(&Variant { style, fields, .. }), Some(content)) => {
            Ok((Destination { owner, variant, style, fields }, content))
        }
        // A bare name is a unit variant. The upgrade gives it what fields it has gained, or finds
        // what takes the place of an unknown one.
        _ => Ok((Destination { owner, variant, style: Style::Unit, fields: &[] }, Tree::Null)),
    }
}
