//! Makes a random value of a history's old side, and notes where the edits mean each leaf to go.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::history::*;
use super::path::ReportPath;
use super::source::{blank, construct, wrap};

/// Leaves are numbered from here, so the first few fit in a `u8`. No default is as large.
pub const FIRST_LEAF: u32 = 250;

/// A stored value, and what must become of it.
#[derive(Default)]
pub struct Trace {
    pub expression: String,
    pub facts: Vec<Fact>,
    /// The places where an edit has no safe result, so that the load may be refused.
    pub doubts: Vec<ReportPath>,
    /// The edits that the value meets.
    pub edits: BTreeSet<Edit>,
}

/// A piece of data: a leaf, the name of a variant, or that a collection is empty.
pub struct Fact {
    /// How `Debug` prints it. That of a leaf is a number which no other leaf has.
    pub text: String,
    pub fate: Fate,
    pub path: ReportPath,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// It belongs at this place in the result, written as `result.rs` writes places.
    Kept(String),
    Dropped,
    /// It is dropped, and the new type declares that.
    Declared,
    /// It was never stored, and nobody chose its value.
    MadeUp,
}

/// Where a value is going.
#[derive(Clone)]
struct Spot<'a> {
    fate: Fate,
    path: ReportPath,
    /// The nearest struct around it, and how long the path was there.
    around: Option<(&'a Node, usize)>,
    /// How many times a struct has held itself on the way here.
    turns: usize,
    is_in_serde: bool,
}

impl<'a> Spot<'a> {
    /// Goes on to a part of the result.
    fn at(mut self, part: &str) -> Spot<'a> {
        if let Fate::Kept(place) = &mut self.fate {
            *place += part;
        }
        self
    }

    /// Goes on to a part that the report calls by one of these names.
    fn called(mut self, names: &[&str]) -> Spot<'a> {
        self.path.push(names);
        self
    }

    /// Goes on to a field or variant.
    fn member(self, name: &Name) -> Spot<'a> {
        let spot = self.called(&Vec::from_iter([&name.on.old, &name.on.new].into_iter().flatten().map(|name| &**name)));
        match &name.on.new {
            Some(new) => spot.at(&format!(".{new}")),
            None => spot.ending(Fate::Dropped),
        }
    }

    /// The value goes no further, unless it has met its end already.
    fn ending(self, fate: Fate) -> Spot<'a> {
        if self.is_kept() { Spot { fate, ..self } } else { self }
    }

    fn is_kept(&self) -> bool {
        matches!(self.fate, Fate::Kept(_))
    }
}

pub fn trace(node: &Node, rng: &mut Rng) -> Trace {
    let mut tracer = Tracer { rng, trace: Trace::default(), next_leaf: FIRST_LEAF };
    let root = Spot {
        fate: Fate::Kept(String::new()),
        path: ReportPath::default(),
        around: None,
        turns: 0,
        is_in_serde: false,
    };
    let expression = tracer.value(node, root.called(&["root"]));
    Trace { expression, ..tracer.trace }
}

struct Tracer<'r> {
    rng: &'r mut Rng,
    trace: Trace,
    next_leaf: u32,
}

impl Tracer<'_> {
    fn fact(&mut self, text: &str, spot: &Spot) {
        self.trace.facts.push(Fact { text: text.to_owned(), fate: spot.fate.clone(), path: spot.path.clone() });
    }

    fn doubt(&mut self, spot: &Spot) {
        self.trace.doubts.extend(spot.is_kept().then(|| spot.path.clone()));
    }

    fn meet(&mut self, edit: Edit, spot: &Spot) {
        self.trace.edits.extend(spot.is_kept().then_some(edit));
    }

    /// How many values an option or a collection holds, if `most` is the most that it may.
    fn count(&mut self, most: usize, spot: &Spot) -> usize {
        if spot.turns >= 2 || self.rng.u8(..6) == 0 { 0 } else { self.rng.usize(1..=most) }
    }

    /// Returns an expression for the value.
    fn value<'a>(&mut self, node: &'a Node, mut spot: Spot<'a>) -> String {
        match node {
            Node::Leaf(leaf) => self.leaf(*leaf, spot),
            Node::Wrapped(wrapper, only, inner) => self.wrapped(*wrapper, *only, inner, spot),
            Node::List(lists, element) => self.list(*lists, element, spot),
            Node::Map(maps, keys, value) => self.map(*maps, *keys, value, spot),
            Node::Struct(number, record) => {
                spot.around = Some((node, spot.path.len()));
                self.record(&format!("T{number}"), record, spot)
            }
            Node::Enum(number, variants) => self.variant(*number, variants, spot),
            Node::Itself(_) => {
                self.meet(Edit::Recursion, &spot);
                let (around, start) = spot.around.expect("only a struct holds itself");
                // The report names a recursive type where it first occurs.
                spot.path.loosen_from(start);
                self.value(around, Spot { turns: spot.turns + 1, ..spot })
            }
        }
    }

    fn leaf(&mut self, Both { old, new }: Both<Leaf>, mut spot: Spot) -> String {
        let number = self.next_leaf;
        self.next_leaf += 1;
        if (old == "String") != (new == "String") || (new == "u8" && number > 255) {
            self.meet(Edit::LeafDoesNotFit, &spot);
            self.doubt(&spot);
            spot = spot.ending(Fate::Dropped);
        } else if old != new {
            self.meet(Edit::LeafConverted, &spot);
        }
        self.fact(&number.to_string(), &spot);
        if old == "String" { format!("String::from(\"{number}\")") } else { format!("{number}{old}") }
    }

    fn wrapped<'a>(&mut self, wrapper: Wrapper, only: Option<Side>, inner: &'a Node, mut spot: Spot<'a>) -> String {
        let edit = match (wrapper, only) {
            (Wrapper::Adapted(_), _) => Edit::AdapterOnType,
            (_, None) => Edit::Unchanged,
            (Wrapper::Named(_), Some(Side::New)) => Edit::OneFieldStructAdded,
            (Wrapper::Named(_), Some(Side::Old)) => Edit::OneFieldStructRemoved,
            (_, Some(Side::New)) => Edit::WrapperAdded,
            (_, Some(Side::Old)) => Edit::WrapperRemoved,
        };
        self.meet(edit, &spot);
        let (is_old, is_new) = (only != Some(Side::New), only != Some(Side::Old));
        if wrapper == Wrapper::Option && is_old && self.count(1, &spot) == 0 {
            if !is_new {
                self.doubt(&spot);
                spot = spot.ending(Fate::Dropped);
            }
            self.fact("None", &spot);
            return "None".to_owned();
        }
        // With no name in common, nothing shows which struct of one side is which of the other.
        if only.is_some() && inner.reaches(&|node| matches!(node, Node::Struct(_, record) if record.shares_no_name())) {
            self.doubt(&spot);
        }
        let (part, name) = match wrapper {
            Wrapper::Box => ("", None),
            Wrapper::Option => (".Some.0", None),
            Wrapper::List => ("[0]", Some("[]")),
            Wrapper::Newtype(_) | Wrapper::Adapted(_) => (".0", Some("0")),
            Wrapper::Named(_) => (".inner", Some("inner")),
        };
        if let Some(name) = name {
            spot = spot.called(&[name]);
            spot.path.loosen_from(spot.path.len() - 1);
        }
        let value = self.value(inner, spot.at(if is_new { part } else { "" }));
        if is_old { wrap(wrapper, &value) } else { value }
    }

    fn list<'a>(&mut self, Both { old, new }: Both<List>, element: &'a Node, spot: Spot<'a>) -> String {
        let len = match (old, new) {
            (List::Array(len), _) | (_, List::Array(len @ LARGE..)) => len,
            _ => self.count(if matches!(element, Node::Leaf(_)) { 4 } else { 2 }, &spot),
        };
        let room = if let List::Array(room) = new { room } else { len };
        if old != new {
            self.meet(if room < len { Edit::ArrayCut } else { Edit::ListChanged }, &spot);
        }
        if len == 0 && (room == 0 || !spot.is_kept()) {
            self.fact("empty", &spot);
        } else if room > len && !matches!(element, Node::Leaf(_)) {
            // There may be no default to fill the array with.
            self.doubt(&spot);
        }
        let indices = if len < LARGE { Vec::from_iter(0..len) } else { vec![0, self.rng.usize(1..len - 1), len - 1] };
        let elements = Vec::from_iter(indices.iter().map(|&index| {
            let spot = spot.clone().called(&["[]"]).at(&format!("[{index}]"));
            self.value(element, if index < room { spot } else { spot.ending(Fate::Dropped) })
        }));
        if len >= LARGE {
            self.meet(Edit::LargeArray, &spot);
            let arms: String =
                indices.iter().zip(elements).map(|(index, value)| format!("{index} => {value}, ")).collect();
            let element = format!("|index| match index {{ {arms}_ => {} }}", blank(element, Side::Old));
            return match old {
                List::Array(_) => format!("std::array::from_fn({element})"),
                _ => format!("(0..{len}).map({element}).collect()"),
            };
        }
        format!("[{}]{}", elements.join(", "), if matches!(old, List::Array(_)) { "" } else { ".into()" })
    }

    fn map<'a>(&mut self, maps: Both<Map>, keys: Both<Leaf>, value: &'a Node, spot: Spot<'a>) -> String {
        let len = self.count(2, &spot);
        if len == 0 {
            self.fact("empty", &spot);
        } else if maps.old != maps.new || keys.old != keys.new {
            self.meet(Edit::HashMapChanged, &spot);
        }
        let entries = (0..len).map(|index| {
            let entry = if maps.new == Map::Pairs { format!("[{index}]") } else { format!("{{{}}}", self.next_leaf) };
            let entry = spot.clone().called(&["[]"]).at(&entry);
            let key = self.leaf(keys, entry.clone().called(&["key", "0"]).at(".0"));
            format!("({key}, {})", self.value(value, entry.called(&["value", "1"]).at(".1")))
        });
        format!("[{}].into()", entries.collect::<Vec<_>>().join(", "))
    }

    fn variant<'a>(&mut self, number: TypeNumber, variants: &'a [Variant], spot: Spot<'a>) -> String {
        // A variant that was edited, or has fields, is chosen more often.
        let weight = |variant: &Variant| {
            if variant.name.edit == Edit::Unchanged && variant.record.fields.is_empty() { 1 } else { 4 }
        };
        let stored = variants.iter().filter(|variant| variant.name.on.old.is_some());
        let choices = Vec::from_iter(stored.flat_map(|variant| vec![variant; weight(variant)]));
        let Variant { name, record, .. } = choices[self.rng.usize(..choices.len())];
        let old = name.on.old.as_ref().expect("the variant is stored");

        self.meet(name.edit, &spot);
        if variants.iter().any(|variant| variant.name.on.old.is_none()) {
            self.meet(Edit::VariantAdded, &spot);
        }
        let has_no_place = name.on.new.is_none() && !variants.iter().any(|variant| variant.is_other);
        if has_no_place || name.edit == Edit::VariantNamesSwapped {
            self.doubt(&spot);
        }
        match &name.on.new {
            Some(new) => self.fact(new, &spot),
            None => self.fact(old, &spot.clone().ending(Fate::Dropped)),
        }
        self.record(&format!("T{number}::{old}"), record, spot.member(name))
    }

    fn record<'a>(&mut self, path: &str, record: &'a Record, spot: Spot<'a>) -> String {
        let has_hook = record.fields.iter().any(|field| field.route.is_some());
        if record.shares_no_name() && !has_hook {
            self.doubt(&spot);
        }
        for field in &record.fields {
            self.meet(field.name.edit, &spot);
            if field.name.edit == Edit::FieldDropped && has_hook && record.is_curious {
                self.meet(Edit::HookOnlyLooks, &spot);
            }
            if field.name.edit == Edit::FieldDropped && spot.is_in_serde {
                self.meet(Edit::DroppedInsideSerde, &spot);
            }
            if field.name.on.old.is_none() && !field.has_default && spot.is_kept() {
                let spot = spot.clone().member(&field.name);
                // It may be taken for a rename of a stored field that has gone.
                if record.on(Side::Old).iter().any(|(_, field)| !field.is_accounted_for()) {
                    self.doubt(&spot);
                }
                self.fact("a default", &spot.ending(Fate::MadeUp));
            }
        }
        construct(path, record, Side::Old, |field| {
            let outer = if field.is_declared { spot.clone().ending(Fate::Declared) } else { spot.clone() };
            self.field(field, record.hooks, outer.member(&field.name))
        })
    }

    fn field<'a>(&mut self, field: &'a Field, hooks: Hooks, mut spot: Spot<'a>) -> String {
        let edit = match (field.adapter.old, field.adapter.new) {
            (None, None) => Edit::Unchanged,
            (None, Some(Adapter::User)) => Edit::AdapterPutOn,
            (Some(Adapter::User), None) => Edit::AdapterTakenOff,
            (Some(Adapter::User), _) => Edit::AdapterKept,
            (None, Some(Adapter::Serde)) => Edit::SerdePutOn,
            (Some(Adapter::Serde), None) => Edit::SerdeTakenOff,
            (Some(Adapter::Serde), _) => Edit::SerdeKept,
        };
        self.meet(edit, &spot);
        spot.is_in_serde |= field.adapter.old == Some(Adapter::Serde);
        if edit == Edit::SerdePutOn || field.name.edit == Edit::FieldNamesSwapped {
            self.doubt(&spot);
        }
        let Some(route) = &field.route else { return self.value(&field.node, spot) };

        let edit = match hooks {
            Hooks::OnFields => Edit::FieldHook,
            Hooks::Migrate => Edit::MigrateHook,
            Hooks::Rebuild => Edit::TypeHook,
        };
        self.meet(edit, &spot);
        spot.path.enter_hook(hooks == Hooks::OnFields);
        match route {
            Route::Whole => self.value(&field.node, spot),
            Route::Part(number, left) => {
                self.meet(Edit::HookTakesPart, &spot);
                let taken = self.value(&field.node, spot.clone().called(&["taken"]));
                let left = self.value(left, spot.called(&["left"]).ending(Fate::Dropped));
                format!("T{number} {{ taken: {taken}, left: {left} }}")
            }
            Route::First => {
                self.meet(Edit::HookTakesFirst, &spot);
                let spot = spot.called(&["[]"]);
                let first = self.value(&field.node, spot.clone());
                let second = self.rng.bool().then(|| self.value(&field.node, spot.ending(Fate::Dropped)));
                format!("vec![{first}, {}]", second.unwrap_or_default())
            }
        }
    }
}
