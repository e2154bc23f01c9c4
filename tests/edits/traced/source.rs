//! One side of a history, as Rust source.

use super::history::*;

/// A module that declares the types of one side.
pub fn module(node: &Node, side: Side) -> String {
    let mut source = Source { side, items: String::new(), is_cloned: false, is_in_serde: false };
    source.declare(node);
    let name = if side == Side::Old { "old" } else { "new" };
    format!("mod {name} {{\nuse crate::*;\n{}pub type Root = {};\n}}\n", source.items, ty(node, side))
}

/// How a type is written.
fn ty(node: &Node, side: Side) -> String {
    match node {
        Node::Leaf(leaf) => (*leaf.get(side)).to_owned(),
        Node::Wrapped(_, Some(only), inner) if *only != side => ty(inner, side),
        Node::Wrapped(Wrapper::Box, _, inner) => format!("Box<{}>", ty(inner, side)),
        Node::Wrapped(Wrapper::Option, _, inner) => format!("Option<{}>", ty(inner, side)),
        Node::Wrapped(Wrapper::List, _, inner) => format!("Vec<{}>", ty(inner, side)),
        Node::List(list, element) => match list.get(side) {
            List::Vec => format!("Vec<{}>", ty(element, side)),
            List::Deque => format!("VecDeque<{}>", ty(element, side)),
            List::Array(len) => format!("[{}; {len}]", ty(element, side)),
        },
        Node::Map(map, key, value) => match map.get(side) {
            Map::Hash => format!("HashMap<{}, {}>", key.get(side), ty(value, side)),
            Map::Tree => format!("BTreeMap<{}, {}>", key.get(side), ty(value, side)),
            Map::Pairs => format!("Vec<({}, {})>", key.get(side), ty(value, side)),
        },
        Node::Wrapped(Wrapper::Newtype(number) | Wrapper::Named(number) | Wrapper::Adapted(number), ..)
        | Node::Struct(number, _)
        | Node::Enum(number, _)
        | Node::Itself(number) => format!("T{number}"),
    }
}

fn field_ty(field: &Field, side: Side) -> String {
    let inner = ty(&field.node, side);
    let routed = match (&field.route, side) {
        (Some(Route::Part(number, _)), Side::Old) => format!("T{number}"),
        (Some(Route::First), Side::Old) => format!("Vec<{inner}>"),
        _ => inner,
    };
    if *field.adapter.get(side) == Some(Adapter::User) { format!("Foreign<{routed}>") } else { routed }
}

/// An expression for a wrapper around a value.
pub fn wrap(wrapper: Wrapper, value: &str) -> String {
    match wrapper {
        Wrapper::Box => format!("Box::new({value})"),
        Wrapper::Option => format!("Some({value})"),
        Wrapper::List => format!("vec![{value}]"),
        Wrapper::Newtype(number) | Wrapper::Adapted(number) => format!("T{number}({value})"),
        Wrapper::Named(number) => format!("T{number} {{ inner: {value} }}"),
    }
}

/// An expression for a struct or variant. Braces do for every style, with `0: …` for a tuple.
pub fn construct<'a>(path: &str, record: &'a Record, side: Side, mut value: impl FnMut(&'a Field) -> String) -> String {
    let fields = record.on(side).into_iter().map(|(name, field)| match field.adapter.get(side) {
        Some(Adapter::User) => format!("{name}: Foreign({})", value(field)),
        _ => format!("{name}: {}", value(field)),
    });
    format!("{path} {{ {} }}", fields.collect::<Vec<_>>().join(", "))
}

/// An expression for a value that holds no leaf but zeros. On the old side it must have no hooks.
pub fn blank(node: &Node, side: Side) -> String {
    let record = |path: String, record| construct(&path, record, side, |field| blank(&field.node, side));
    match node {
        Node::Wrapped(_, Some(only), inner) if *only != side => blank(inner, side),
        Node::Wrapped(Wrapper::Option, ..) => "None".to_owned(),
        Node::Wrapped(wrapper, _, inner) => wrap(*wrapper, &blank(inner, side)),
        Node::List(list, element) if matches!(list.get(side), List::Array(_)) => {
            format!("std::array::from_fn(|_| {})", blank(element, side))
        }
        Node::Struct(number, fields) => record(format!("T{number}"), fields),
        Node::Enum(number, variants) => {
            let first = variants.iter().find_map(|variant| Some((variant.name.on.get(side).as_ref()?, variant)));
            let (name, variant) = first.expect("each side has a variant");
            record(format!("T{number}::{name}"), &variant.record)
        }
        _ => "Default::default()".to_owned(),
    }
}

/// An expression that loads a field's value in a hook, from the stored struct `old`.
fn take(field: &Field, route: &Route) -> String {
    let way = match route {
        Route::Whole => "",
        Route::Part(..) => ".field(\"taken\")?",
        Route::First => ".element(0)?",
    };
    format!("old.field({:?})?{way}.load()?", field.name.on.old.as_ref().expect("a hook has a field to read"))
}

fn glance(record: &Record) -> &'static str {
    if record.is_curious { "glance(old); " } else { "" }
}

struct Source {
    side: Side,
    items: String,
    /// Whether the types that are being declared lie inside a user's adapter, which clones them.
    is_cloned: bool,
    is_in_serde: bool,
}

impl Source {
    fn item(&mut self, item: &str) {
        let stored = if self.is_in_serde { "serde::Serialize, serde::Deserialize" } else { "Relayout" };
        let debug = if self.side == Side::New { ", Debug" } else { "" };
        let clone = if self.is_cloned { ", Clone" } else { "" };
        self.items += &format!("#[derive({stored}{debug}{clone})] {item}\n");
    }

    fn attribute(&self, parts: impl IntoIterator<Item = String>) -> String {
        let tool = if self.is_in_serde { "serde" } else { "relayout" };
        parts.into_iter().map(|part| format!("#[{tool}({part})] ")).collect()
    }

    /// Declares the types in a node that lies inside an adapter, or inside none.
    fn declare_inside(&mut self, adapter: Option<Adapter>, node: &Node) {
        let outer = (self.is_cloned, self.is_in_serde);
        self.is_cloned |= adapter == Some(Adapter::User);
        self.is_in_serde |= adapter == Some(Adapter::Serde);
        self.declare(node);
        (self.is_cloned, self.is_in_serde) = outer;
    }

    fn declare(&mut self, node: &Node) {
        match node {
            Node::Leaf(_) | Node::Itself(_) => {}
            Node::Wrapped(wrapper, only, inner) if only.is_none_or(|only| only == self.side) => {
                self.declare_wrapper(*wrapper, inner);
            }
            Node::Wrapped(_, _, inner) | Node::List(_, inner) | Node::Map(_, _, inner) => self.declare(inner),
            Node::Struct(number, record) => {
                let (revision, removed) = (self.revision(*number, record), self.removed(record));
                let (fields, end) = (self.fields(record, "pub "), if record.is_tuple { ";" } else { "" });
                self.item(&format!("{revision}{removed}pub struct T{number}{fields}{end}"));
            }
            Node::Enum(number, variants) => {
                let variants: String = variants.iter().filter_map(|variant| self.variant(variant)).collect();
                self.item(&format!("pub enum T{number} {{ {variants}}}"));
            }
        }
    }

    fn declare_wrapper(&mut self, wrapper: Wrapper, inner: &Node) {
        self.declare_inside(matches!(wrapper, Wrapper::Adapted(_)).then_some(Adapter::User), inner);
        let inner = ty(inner, self.side);
        match wrapper {
            Wrapper::Box | Wrapper::Option | Wrapper::List => {}
            Wrapper::Newtype(number) => self.item(&format!("pub struct T{number}(pub {inner});")),
            Wrapper::Named(number) => self.item(&format!("pub struct T{number} {{ pub inner: {inner} }}")),
            Wrapper::Adapted(number) => {
                self.item(&format!("#[relayout(with = Open)] pub struct T{number}(pub {inner});"));
                self.items += &format!("open!(T{number}, {inner});\n");
            }
        }
    }

    fn variant(&mut self, variant: &Variant) -> Option<String> {
        let name = variant.name.on.get(self.side).as_ref()?;
        let attributes =
            self.attribute(self.alias(&variant.name).into_iter().chain(variant.is_other.then(|| "other".into())));
        Some(format!("{attributes}{}{name}{}, ", self.removed(&variant.record), self.fields(&variant.record, "")))
    }

    fn alias(&self, name: &Name) -> Option<String> {
        name.alias.as_ref().filter(|_| self.side == Side::New).map(|alias| format!("alias = {alias:?}"))
    }

    fn removed(&self, record: &Record) -> String {
        let declared =
            record.on(Side::Old).into_iter().filter(|(_, field)| field.is_declared && self.side == Side::New);
        self.attribute(declared.map(|(name, _)| format!("removed = {name:?}")))
    }

    /// Declares the hook of a struct, if it has one, and returns the attribute that names it.
    fn revision(&mut self, number: TypeNumber, record: &Record) -> String {
        let (name, glance) = (format!("T{number}"), glance(record));
        let (kind, rest) = match (self.side, record.hooks) {
            (Side::Old, _) | (_, Hooks::OnFields) => return String::new(),
            (_, Hooks::Migrate) => {
                let fields = record.on(Side::New).into_iter();
                let steps = fields
                    .filter_map(|(name, field)| Some(format!("new.{name} = {}; ", take(field, field.route.as_ref()?))));
                let steps: String = steps.collect();
                ("migrate", format!("(new: &mut {name}, old: Value, _: u32) -> Result<()> {{ {glance}{steps}Ok(()) }}"))
            }
            (_, Hooks::Rebuild) => {
                let value = construct(&name, record, Side::New, |field| match &field.route {
                    Some(route) => take(field, route),
                    None => blank(&field.node, Side::New),
                });
                ("from_old", format!("(old: Value, _: u32) -> Result<{name}> {{ {glance}Ok({value}) }}"))
            }
        };
        self.items += &format!("fn revise{number}{rest}\n");
        format!("#[relayout(revision = 1, {kind} = revise{number})] ")
    }

    fn fields(&mut self, record: &Record, visibility: &str) -> String {
        let fields = record.on(self.side).into_iter().map(|(name, field)| {
            let (attributes, ty) = (self.field(name, field, record), field_ty(field, self.side));
            let name = if record.is_tuple { String::new() } else { format!("{name}: ") };
            format!("{attributes}{visibility}{name}{ty}")
        });
        match fields.collect::<Vec<_>>().join(", ") {
            fields if fields.is_empty() => fields,
            fields if record.is_tuple => format!("({fields})"),
            fields => format!(" {{ {fields} }}"),
        }
    }

    /// Declares what a field needs, and returns its attributes.
    fn field(&mut self, name: &str, field: &Field, record: &Record) -> String {
        let adapter = *field.adapter.get(self.side);
        self.declare_inside(adapter, &field.node);
        let mut parts = Vec::from_iter(self.alias(&field.name));
        parts
            .extend(adapter.map(|adapter| {
                format!("with = {}", if adapter == Adapter::User { "Open" } else { "relayout::Serde" })
            }));
        match (self.side, &field.route) {
            (Side::Old, Some(Route::Part(number, left))) => {
                self.declare(left);
                let (taken, left) = (ty(&field.node, Side::Old), ty(left, Side::Old));
                self.item(&format!("pub struct T{number} {{ pub taken: {taken}, pub left: {left} }}"));
            }
            (Side::New, Some(route)) if record.hooks == Hooks::OnFields => {
                let (ty, glance, value) = (field_ty(field, Side::New), glance(record), take(field, route));
                self.items += &format!("fn make_{name}(old: Value) -> Result<{ty}> {{ {glance}Ok({value}) }}\n");
                parts.push(format!("from_old = make_{name}"));
            }
            _ => {}
        }
        if field.has_default && self.side == Side::New && record.hooks != Hooks::Rebuild {
            parts.push(match field.node {
                Node::Leaf(_) => "default".to_owned(),
                _ => format!("default = {}", blank(&field.node, Side::New)),
            });
        }
        self.attribute(parts)
    }
}
