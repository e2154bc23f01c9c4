//! The fields and variants of a type, with their attributes.

use super::{Shape, TypeDefault};
use crate::stored::Style;
use crate::typed::fill::Maker;
use crate::typed::relayout::Hook;

/// A stored field of a struct or variant.
pub struct Field {
    pub(crate) name: &'static str,
    pub(crate) shape: &'static Shape,
    /// The offset of the field in memory. It has a meaning only if the struct is [`whole`](Shape::whole).
    pub(crate) native_offset: usize,
    pub(crate) aliases: &'static [&'static str],
    /// Whether one of the aliases has a dot.
    has_path: bool,
    pub(crate) default: Option<Maker>,
    /// Whether `default` gives a literal, or calls `Default`. For a primitive type it then has no side effect.
    pub(crate) has_constant_default: bool,
    pub(crate) type_default: TypeDefault,
    /// For a field with an adapter, whether its type's default is `None` or an empty collection.
    pub(crate) default_is_empty: Option<fn() -> bool>,
    /// For `len_of`, the index of the sibling field whose length a new column takes.
    pub(crate) len_of: Option<usize>,
    pub(crate) from_old: Option<Hook>,
    #[cfg_attr(not(feature = "packet"), expect(dead_code, reason = "it has no effect on an archive"))]
    pub(crate) step: Option<f64>,
}

/// A variant of an enum.
pub struct Variant {
    pub(crate) name: &'static str,
    pub(crate) style: Style,
    pub(crate) fields: &'static [Field],
    pub(crate) aliases: &'static [&'static str],
    pub(crate) removed: &'static [&'static str],
    pub(crate) other: bool,
    /// Whether a value that was stored before the enum existed becomes this variant.
    pub(crate) takes_old: bool,
}

impl Field {
    /// Whether any of the fields, or a field of a struct that they hold by value, has an alias that is a path.
    pub(crate) const fn have_paths(mut fields: &[Field]) -> bool {
        while let [field, rest @ ..] = fields {
            if field.has_path || field.shape.has_paths {
                return true;
            }
            fields = rest;
        }
        false
    }

    /// A field with no attributes.
    pub const fn new(name: &'static str, shape: &'static Shape, native_offset: usize) -> Field {
        Field {
            name,
            shape,
            native_offset,
            aliases: &[],
            has_path: false,
            default: None,
            has_constant_default: false,
            type_default: shape.default,
            default_is_empty: None,
            len_of: None,
            from_old: None,
            step: None,
        }
    }

    /// Sets the names that `#[relayout(alias)]` gives.
    pub const fn aliases(self, aliases: &'static [&'static str], has_path: bool) -> Field {
        Field { aliases, has_path, ..self }
    }

    /// Sets the default that `#[relayout(default)]` or `#[relayout(from_context)]` gives.
    pub const fn default(self, make: Maker) -> Field {
        Field { default: Some(make), ..self }
    }

    /// Sets a default that is a literal, an array of literals, or the type's `Default`.
    pub const fn constant_default(self, make: Maker) -> Field {
        Field { has_constant_default: true, ..self.default(make) }
    }

    /// Sets the `Default` of the field's own type, for a field whose shape is that of its adapter.
    pub const fn type_default(self, exists: fn() -> bool, is_empty: fn() -> bool, make: Maker) -> Field {
        Field { type_default: TypeDefault { exists, make }, default_is_empty: Some(is_empty), ..self }
    }

    /// Sets the sibling that `#[relayout(len_of)]` names, and the function that makes a column of its length.
    pub const fn len_of(self, sibling: usize, make: Maker) -> Field {
        Field { len_of: Some(sibling), default: Some(make), ..self }
    }

    /// Sets the hook that `#[relayout(from_old)]` gives.
    pub const fn hook(self, make: Hook) -> Field {
        Field { from_old: Some(make), ..self }
    }

    /// Sets the precision that `#[relayout(step)]` gives.
    pub const fn step(self, step: f64) -> Field {
        Field { step: Some(step), ..self }
    }
}

impl Variant {
    /// A variant and its attributes.
    pub const fn new(
        name: &'static str,
        style: Style,
        fields: &'static [Field],
        aliases: &'static [&'static str],
        other: bool,
    ) -> Variant {
        Variant { name, style, fields, aliases, removed: &[], other, takes_old: false }
    }

    /// `#[relayout(from_old)]`
    pub const fn taking_old(self) -> Variant {
        Variant { takes_old: true, ..self }
    }

    /// Sets the names that `#[relayout(removed)]` gives.
    pub const fn removed(self, removed: &'static [&'static str]) -> Variant {
        Variant { removed, ..self }
    }
}
