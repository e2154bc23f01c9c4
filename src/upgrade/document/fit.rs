//! Reads a document as a type says to, and notes which fields each struct has.

use std::collections::BTreeMap;

use super::blob::Item;
use super::drafts::{Drafts, FieldSet, Untyped};
use super::leaf::leaf;
use super::message_pack::{Encoding, encode};
use super::tree::Tree;
use super::{Allowance, Dialect, resettable, slots};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::limits::too_deep;
use crate::stored::{Leaf, MAX_HEIGHT, NodeId, Num, Number, Seq, Style};
use crate::typed::{Field, Form, Shape, Variant};
use crate::upgrade::Policy;

const MAX_UNTYPED_DEPTH: u32 = 16;
const BYTE: Untyped = Untyped::Leaf(Leaf::Num(Num::U8));
const NONE: Item = Item::Bits([0; 16]);

/// A document whose values have been checked against a type.
pub(super) struct Fitted {
    pub root: Item,
    pub drafts: Drafts,
    /// The nodes that stand for a value that did not fit its field, each with the reason.
    pub misfits: BTreeMap<NodeId, String>,
}

pub(super) fn fit(tree: Tree, shape: &'static Shape, dialect: Dialect, allowance: Allowance) -> Result<Fitted> {
    let Allowance { policy, depth, memory } = allowance;
    let mut drafts = Drafts::new(shape, memory);
    if let Dialect::Adapter(_) = dialect {
        drafts.widen_floats();
    }
    let lenient = policy == Policy::Lenient;
    let mut fitter = Fitter {
        drafts,
        misfits: BTreeMap::new(),
        levels: depth.saturating_add(1),
        depth,
        dialect,
        lenient,
        is_final: false,
    };
    let root = fitter.pointee(tree, shape);
    let root = if fitter.is_adapter() && !fitter.is_final { root.map_err(resettable) } else { root }?;
    Ok(Fitted { root, drafts: fitter.drafts, misfits: fitter.misfits })
}

/// The document for `shape`, which is the struct that the `Serde` adapter stores, with these bytes in it.
pub(super) fn message_pack(bytes: Vec<u8>, shape: &'static Shape) -> Result<Fitted> {
    let mut drafts = Drafts::new(shape, 0);
    Ok(Fitted { root: message_pack_item(&mut drafts, bytes, shape)?, drafts, misfits: BTreeMap::new() })
}

fn message_pack_item(drafts: &mut Drafts, bytes: Vec<u8>, shape: &'static Shape) -> Result<Item> {
    let fields = if let Form::Struct(_, fields) = shape.form { fields } else { &[] };
    let members = fields.iter().map(|field| (field.name.into(), drafts.node_of(field.shape))).collect();
    let tag = drafts.tag_of(shape, FieldSet::new(Style::Named, members))?;
    Ok(Item::Record(tag, Box::new([Item::Bytes(bytes.into())])))
}

struct Fitter {
    drafts: Drafts,
    misfits: BTreeMap<NodeId, String>,
    /// The levels of depth that are left, and the limit that they started from.
    levels: u32,
    depth: u32,
    dialect: Dialect,
    lenient: bool,
    /// Whether an element of a collection did not fit. No default answers that, since it would change the length.
    is_final: bool,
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
    fn is_adapter(&self) -> bool {
        matches!(self.dialect, Dialect::Adapter(_))
    }

    fn value(&mut self, tree: Tree, shape: &'static Shape) -> Result<Item> {
        match shape.form {
            Form::Leaf(kind) => leaf(tree, kind, self.dialect),
            Form::Via(inner) if shape.is_slot_key() && self.is_adapter() => {
                slots::check_key(&tree)?;
                self.value(tree, inner)
            }
            Form::Via(inner) => self.value(tree, inner),
            Form::Boxed(inner) => self.pointee(tree, inner()),
            Form::Option(inner) => self.option(tree, inner),
            Form::Array(element, len) => self.rows(exactly(len, tree)?.into_iter(), element),
            Form::Seq(seq, element) => self.collection(tree, seq, element()),
            Form::Struct(style, fields) => match self.dialect {
                Dialect::Adapter(encoding) if shape.is_message_pack() => self.still_adapted(&tree, shape, encoding),
                // The one element of this list would be read as MessagePack.
                _ if shape.is_message_pack() && !matches!(tree, Tree::Map(_)) => {
                    Err(tree.is_not("the `message_pack` that a dump shows for a field with the `Serde` adapter"))
                }
                _ => self.record(tree, &Destination { owner: shape, variant: Box::default(), style, fields }),
            },
            Form::Enum(variants) => self.variant(tree, shape, variants()),
        }
    }

    /// A part of an adapter's value that has the adapter itself now.
    fn still_adapted(&mut self, tree: &Tree, shape: &'static Shape, whole: Encoding) -> Result<Item> {
        message_pack_item(&mut self.drafts, encode(tree, whole, u64::MAX)?.bytes, shape)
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
        match inside_some(tree, inner, self.dialect) {
            Some(tree) => self.value(tree, inner).map(|item| Item::Rows(Box::new([item]))),
            None => Ok(NONE),
        }
    }

    fn collection(&mut self, tree: Tree, seq: Seq, element: &'static Shape) -> Result<Item> {
        let outer = self.deeper(element)?;
        let items = match tree.without_bytes() {
            Tree::List(trees) if seq.is_map() && slots::are_slots(&trees, element) => {
                self.rows(slots::entries(trees)?.into_iter(), element)
            }
            Tree::List(trees) => self.rows(trees.into_iter(), element),
            Tree::Map(trees) if seq.is_map() => {
                self.rows(pairs(trees).map(|(key, value)| Tree::List(vec![key, value])), element)
            }
            // Some tools cannot tell an empty list from an empty map.
            Tree::Map(trees) if trees.is_empty() => Ok(Item::Rows(Box::default())),
            tree => return Err(tree.is_not(if seq.is_map() { "a map, or a list of pairs" } else { "a list" })),
        };
        let items = items.inspect_err(|_| self.is_final = true)?;
        self.levels = outer;
        if seq.is_map() && !self.is_adapter() {
            check_keys(&items, element)?;
        }
        Ok(items)
    }

    fn rows(&mut self, trees: impl ExactSizeIterator<Item = Tree>, element: &'static Shape) -> Result<Item> {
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
        let (target, content) = choose(tree, owner, variants, !self.lenient && !self.is_adapter())?;
        let name = &*target.variant;
        if self.is_adapter()
            && variants.iter().any(|known| known.name == name)
            && variants.iter().any(|known| known.name != name && known.aliases.contains(&name))
        {
            return Err(name_in_use_again(name));
        }
        self.record(content, &target).map_err(|error| error.in_field(&target.variant))
    }

    fn record(&mut self, tree: Tree, target: &Destination) -> Result<Item> {
        self.drafts.check_room(if let Tree::Map(entries) = &tree { entries.len() / 2 } else { 0 })?;
        let members = members(tree, target)?;
        let mut found = Vec::with_capacity(members.len());
        for (name, tree) in members {
            let known = target.fields.iter().find(|field| field.name == &*name);
            if self.is_adapter() && known.is_some_and(|field| may_be_swapped(field, target.fields)) {
                return Err(name_in_use_again(&name));
            }
            let fitted = match known.or_else(|| target.fields.iter().find(|field| answers_to(field, &name))) {
                Some(field) => self.field(tree, target.owner, field),
                None => self.unknown(tree, target),
            };
            match fitted {
                Ok((id, item)) => found.push((name, id, item)),
                Err(error) => return Err(error.in_field(&name)),
            }
        }
        self.close(found, target)
    }

    fn field(&mut self, tree: Tree, owner: &'static Shape, field: &Field) -> Result<(NodeId, Item)> {
        let levels = self.levels;
        match self.value(tree, field.shape) {
            Ok(item) => Ok((self.drafts.node_of(field.shape), item)),
            Err(error) => {
                self.levels = levels;
                self.misfit(error, owner, field)
            }
        }
    }

    /// Leaves a value of an adapter that does not fit its field to the lenient policy, which may reset it.
    #[cold]
    fn misfit(&mut self, error: Error, owner: &'static Shape, field: &Field) -> Result<(NodeId, Item)> {
        if self.is_final || !(self.lenient && self.is_adapter() && error.kind() == ErrorKind::Incompatible) {
            return Err(error);
        }
        let node = self.drafts.node_for(Untyped::Misfit(self.drafts.node_of(owner), field.name))?;
        self.misfits.entry(node).or_insert_with(|| error.to_string());
        Ok((node, NONE))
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
        if self.dialect == (Dialect::Dump { deny_unknown: true }) {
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
        let tree = tree.without_bytes();
        if let Tree::List(parts) | Tree::Map(parts) = &tree {
            self.drafts.check_room(parts.len())?;
        }
        let kind = match tree {
            Tree::Null => {
                let byte = self.drafts.node_for(BYTE)?;
                return Ok((self.drafts.node_for(Untyped::Option(byte))?, NONE));
            }
            Tree::Some(inner) => {
                let (node, item) = self.untyped(*inner, depth)?;
                return Ok((self.drafts.node_for(Untyped::Option(node))?, Item::Rows(Box::new([item]))));
            }
            Tree::List(trees) => {
                let named = trees.into_iter().enumerate().map(|(index, tree)| (index.to_string().into(), tree));
                return self.untyped_parts(Style::Tuple, named.collect(), depth);
            }
            Tree::Map(trees) if trees.iter().step_by(2).any(|key| !is_name(key)) => {
                let entries = pairs(trees).map(|(key, value)| Tree::List(vec![key, value]));
                return self.untyped(Tree::List(entries.collect()), depth);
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
        Ok((self.drafts.node_for(Untyped::Leaf(kind))?, leaf(tree, kind, self.dialect)?))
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
fn inside_some(tree: Tree, inner: &'static Shape, dialect: Dialect) -> Option<Tree> {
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
        Tree::Some(inner) => Some(*inner),
        Tree::List(mut only) if only.len() == 1 && matches!(dialect, Dialect::Dump { .. }) && can_be_null() => {
            only.pop()
        }
        tree => Some(tree),
    }
}

fn exactly(len: usize, tree: Tree) -> Result<Vec<Tree>> {
    match tree.without_bytes() {
        Tree::List(trees) if trees.len() == len => Ok(trees),
        tree => Err(tree.is_not(format_args!("a list of {len}"))),
    }
}

fn pairs(trees: Vec<Tree>) -> impl ExactSizeIterator<Item = (Tree, Tree)> {
    let mut trees = trees.into_iter();
    (0..trees.len() / 2).map(move |_| (trees.next().unwrap_or(Tree::Null), trees.next().unwrap_or(Tree::Null)))
}

/// Refuses the entries of a map if two have the same key. `entry` is the pair of its key and value.
fn check_keys(entries: &Item, entry: &'static Shape) -> Result<()> {
    let (Item::Rows(entries), Form::Struct(_, [key_field, _])) = (entries, entry.resolved().form) else {
        return Ok(());
    };
    let key = |row: usize| if let Item::Record(_, pair) = &entries[row] { pair.first() } else { None };
    let mut rows = Vec::from_iter(0..entries.len());
    rows.sort_by_key(|&row| key(row));
    let Some(&[first, second]) = rows.array_windows().find(|&&[a, b]| key(a) == key(b)) else { return Ok(()) };
    let spelt = match (key(first), key_field.shape.num()) {
        (Some(Item::Text(text)), _) => format!("the key \"{text:.64}\""),
        (Some(Item::Bits(bits)), Some(num)) => {
            let unused = 128 - 8 * num.size();
            format!("the key {}", Number::from_bits(num, u128::from_le_bytes(*bits) << unused >> unused))
        }
        _ => "a key".to_owned(),
    };
    Err(Error::custom(format_args!(
        "{spelt} is given twice, in entries {first} and {second}, so two keys became equal; remove one of them"
    )))
}

/// Whether a field has this name, or has it as an alias.
pub(super) fn answers_to(field: &Field, name: &str) -> bool {
    field.name == name || field.aliases.contains(&name)
}

/// Whether another field has this one's name as an alias, and this one has another's.
fn may_be_swapped(field: &Field, fields: &[Field]) -> bool {
    let mut others = fields.iter().filter(|other| other.name != field.name);
    others.clone().any(|other| field.aliases.contains(&other.name))
        && others.any(|other| other.aliases.contains(&field.name))
}

/// The adapter stores no list of a type's names, which would show if the data is older than a rename.
#[cold]
fn name_in_use_again(name: &str) -> Error {
    Error::custom(format_args!(
        "the stored `{name}` is both a name and an alias today, and data of the `Serde` adapter does not show which \
         is meant; take the adapter off in one edit, and reuse the name in a later one"
    ))
}

/// Whether a key could be the name of a field or variant in a schema.
fn is_name(key: &Tree) -> bool {
    matches!(key, Tree::Text(name) if (1..=255).contains(&name.len()))
}

fn name(key: Tree) -> Result<Box<str>> {
    match (is_name(&key), key) {
        (true, Tree::Text(name)) => Ok(name),
        (_, key) => Err(key.is_not("a name")),
    }
}

fn named(trees: Vec<Tree>) -> Result<Vec<(Box<str>, Tree)>> {
    pairs(trees).map(|(key, value)| Ok((name(key)?, value))).collect()
}

/// Whether a list of `len` values can stand for these fields. As in serde, it may leave out the last ones if
/// they have a `default`.
fn is_enough(len: usize, fields: &[Field]) -> bool {
    len == fields.len()
        || (len > 0 && fields.get(len..).is_some_and(|rest| rest.iter().all(|field| field.default.is_some())))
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
        (_, Tree::List(trees)) if is_enough(trees.len(), target.fields) => trees,
        (_, tree) => return Err(tree.is_not(format_args!("a map with the fields of {}", target.owner.name))),
    };
    Ok(target.fields.iter().map(|field| field.name.into()).zip(trees).collect())
}

/// The variant that a value names, and its content. `deny_unknown` makes an error of a name that the
/// enum lacks, unless it has an `other` variant.
fn choose(
    tree: Tree,
    owner: &'static Shape,
    variants: &'static [Variant],
    deny_unknown: bool,
) -> Result<(Destination, Tree)> {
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
        (None, _) if deny_unknown && !variants.iter().any(|known| known.other) => {
            let names = name_list(variants.iter().map(|known| known.name));
            let like = variants.iter().find(|known| known.name.eq_ignore_ascii_case(variant.trim()));
            let advice = like.map_or(format!("its variants: {names}"), |like| format!("it is spelt `{}`", like.name));
            Err(Error::custom(format_args!("{} has no variant `{variant}`; {advice}", owner.name)))
        }
        (Some(&Variant { style, fields, .. }), Some(content)) => {
            Ok((Destination { owner, variant, style, fields }, content))
        }
        // A bare name is a unit variant. The upgrade gives it what fields it has gained, or finds
        // what takes the place of an unknown one.
        _ => Ok((Destination { owner, variant, style: Style::Unit, fields: &[] }, Tree::Null)),
    }
}
