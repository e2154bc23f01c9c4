//! Lets a tool examine the types in a stored schema, without having the Rust types.

use std::hash::{Hash, Hasher};
use std::{fmt, ptr, slice};

use super::{Body, MAX_HEIGHT, Member, NodeId, Schema, Seq};
use crate::error::Escaped;

/// What sort of thing a [`Value`](crate::Value) is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A number, `bool`, `char`, string or `Duration`: see [`Value::scalar`](crate::Value::scalar).
    Scalar,
    /// An `Option`: see [`Value::some`](crate::Value::some).
    Option,
    /// An array: see [`Value::elements`](crate::Value::elements).
    Array,
    /// A list: see [`Value::elements`](crate::Value::elements).
    List,
    /// A set: see [`Value::elements`](crate::Value::elements).
    Set,
    /// A map: see [`Value::entries`](crate::Value::entries).
    Map,
    /// A struct or a tuple: see [`Value::fields`](crate::Value::fields).
    Struct,
    /// An enum: see [`Value::variant`](crate::Value::variant) and [`Value::fields`](crate::Value::fields).
    Enum,
}

/// One type in a [`Schema`]. `Display` prints it as it would be written in a field. The methods look through
/// boxes, so for a `Box<T>` they describe `T`.
///
/// A type may contain itself, so code that walks types must remember which ones it has seen. Two `Type`s are
/// equal when they are the same type of the same schema.
///
/// ```
/// #[derive(relayout::Relayout)]
/// struct Actor { name: String, leader: Option<u32> }
///
/// let schema = relayout::Schema::of::<Vec<Actor>>()?;
/// let actor = schema.root().element().unwrap();
/// let fields: Vec<_> = actor.fields().map(|(name, of)| format!("{name}: {of}")).collect();
/// assert_eq!(fields, ["name: String", "leader: Option<u32>"]);
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Type<'a> {
    schema: &'a Schema,
    node: NodeId,
}

/// The names and types of the fields of a struct or variant. Unnamed fields are named "0", "1" and
/// so on.
#[derive(Clone, Debug)]
pub struct TypeFields<'a> {
    schema: &'a Schema,
    members: slice::Iter<'a, Member>,
}

impl Schema {
    /// The type that it describes.
    pub fn root(&self) -> Type<'_> {
        Type { schema: self, node: NodeId::ROOT }
    }
}

impl<'a> Type<'a> {
    /// What sort of thing its values are.
    pub fn kind(&self) -> Kind {
        self.schema.node(self.unboxed()).body.kind()
    }

    /// Its `revision`; 0 if it has none.
    pub fn revision(&self) -> u32 {
        self.schema.node(self.unboxed()).revision
    }

    /// The type inside an option, array or collection. For a map, it is the pair of a key and its value.
    pub fn element(&self) -> Option<Type<'a>> {
        match *self.body() {
            Body::Option(node) | Body::Array(node, _) | Body::Seq(_, node) => Some(Type { node, ..*self }),
            _ => None,
        }
    }

    /// The number of elements, if it is an array.
    pub fn array_len(&self) -> Option<usize> {
        if let Body::Array(_, len) = *self.body() { Some(len) } else { None }
    }

    /// The fields of a struct. Empty for anything else.
    pub fn fields(&self) -> TypeFields<'a> {
        let members = if let Body::Struct(record) = self.body() { &record.members[..] } else { &[] };
        TypeFields { schema: self.schema, members: members.iter() }
    }

    /// The variants of an enum, with their fields. Empty for anything else.
    pub fn variants(&self) -> impl ExactSizeIterator<Item = (&'a str, TypeFields<'a>)> + use<'a> {
        let (schema, cases) = (self.schema, if let Body::Enum(cases) = self.body() { &cases[..] } else { &[] });
        cases.iter().map(move |case| (&*case.name, TypeFields { schema, members: case.record.members.iter() }))
    }

    fn body(&self) -> &'a Body {
        &self.schema.node(self.unboxed()).body
    }

    /// Returns the type inside any boxes. The loop is bounded, because a forged schema may have a box that
    /// holds itself.
    fn unboxed(&self) -> NodeId {
        let mut node = self.node;
        for _ in 0..MAX_HEIGHT {
            let Body::Boxed(inner) = self.schema.node(node).body else { break };
            node = inner;
        }
        node
    }
}

impl Body {
    pub(crate) fn kind(&self) -> Kind {
        match *self {
            Body::Leaf(_) | Body::Boxed(_) => Kind::Scalar,
            Body::Option(_) => Kind::Option,
            Body::Array(..) => Kind::Array,
            Body::Seq(Seq::List, _) => Kind::List,
            Body::Seq(seq, _) if seq.is_map() => Kind::Map,
            Body::Seq(..) => Kind::Set,
            Body::Struct(_) => Kind::Struct,
            Body::Enum(_) => Kind::Enum,
        }
    }
}

impl<'a> Iterator for TypeFields<'a> {
    type Item = (&'a str, Type<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.members.next().map(|member| (&*member.name, Type { schema: self.schema, node: member.node }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.members.size_hint()
    }
}

impl ExactSizeIterator for TypeFields<'_> {}

impl PartialEq for Type<'_> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.schema, other.schema) && self.node == other.node
    }
}

impl Eq for Type<'_> {}

impl Hash for Type<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.node.hash(state);
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Escaped(&self.schema.type_name(self.node)))
    }
}

impl fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
