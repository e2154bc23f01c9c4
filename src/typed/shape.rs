//! What a Rust type says about itself, as constants that the derive fills in.

mod cast;
mod members;

use std::any::TypeId;

pub(crate) use cast::Obstacle;
pub use members::{Field, Variant};

use super::fill::{Maker, drop_at, fill_default, fill_stored};
use super::frames::Frames;
use super::relayout::{Hook, Migrate, Relayout};
use super::reserve::ListUnstored;
use crate::stored::{Leaf, MAX_HEIGHT, Measure, Num, Seq, Style, tag_size};

/// Gives the shape behind a pointer. It is a function so that a type may point to itself.
pub(crate) type Pointee = fn() -> &'static Shape;

/// A Rust type: how it is stored, where its fields are in memory, and its attributes.
pub struct Shape {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
    pub(crate) form: Form,
    pub(crate) stored: Measure,
    pub(crate) native_size: usize,
    /// The size of the contents of the boxes that every value has. Even a default allocates this much.
    pub(crate) boxed_size: u64,
    pub(crate) frames: Frames,
    /// The types of its skipped fields. In the shape of a field with an adapter, it is the field's own type.
    pub(crate) unstored: Option<ListUnstored>,
    pub(crate) revision: u32,
    /// A hash of everything that the schema takes from this type, apart from the types behind its pointers.
    pub(crate) stamp: u64,
    /// Whether it is a struct with no fields but its stored ones, each at its `native_offset`. Writing those fields
    /// then makes a valid value.
    pub(crate) whole: bool,
    /// Whether every native byte is a stored number or padding, and dropping a value does nothing.
    pub(crate) plain: bool,
    /// Whether it is plain, has its stored size, and has every number at its stored offset.
    pub(crate) exact: bool,
    /// Whether the bytes of every valid stored value are also that value in memory, wherever they are aligned for it.
    /// Such a type has its stored size, no interior mutability and nothing to drop. Unlike an exact type, it may have
    /// parts that need validating, such as a `bool`.
    pub(crate) castable: bool,
    /// Whether its stored form is known to have no padding. A type that is also castable is saved by copying its bytes,
    /// so each of its values must be its own valid stored form, and its `__write` must do nothing more.
    pub(crate) dense: bool,
    /// Whether reading valid bytes can fail. The types behind its pointers are not considered.
    pub(crate) fallible: bool,
    /// Reads values that are stored in this layout.
    pub(crate) read: Maker,
    /// Drops a value of this type in place.
    pub(crate) drop: unsafe fn(*mut u8),
    /// Whether dropping a value does anything.
    pub(crate) has_drop: bool,
    pub(crate) default: TypeDefault,
    /// Whether added fields may be taken from the type's default.
    pub(crate) lends_default: bool,
    /// Whether it is a struct of the user's own, which can be given attributes.
    pub(crate) is_derived: bool,
    /// Whether it has type parameters, whose bounds can hide its `Default` from the derive.
    pub(crate) generic: bool,
    /// The names of stored fields that a struct drops on purpose.
    pub(crate) removed: &'static [&'static str],
    /// Whether it refers to something else, as an entity does. No other type's value may become one.
    pub(crate) is_handle: bool,
    /// Whether its fields have one type by nature. A new field and a dropped one are then no sign of a rename.
    pub(crate) is_table: bool,
    /// Whether it is stored as an array whose meaning would change if it were padded or cut, as an address's would.
    pub(crate) keeps_length: bool,
    /// What to advise when a stored variant is gone, if the variants cannot be given attributes.
    pub(crate) removed_variant_advice: Option<&'static str>,
    /// Whether a field of this struct, or of a struct that it holds by value, has an alias that is a path.
    pub(crate) has_paths: bool,
    pub(crate) has_after_load: bool,
    pub(crate) migrate: Option<Migrate>,
    pub(crate) from_old: Option<Hook>,
}

#[derive(Clone, Copy)]
pub(crate) enum Form {
    Leaf(Leaf),
    /// Stored exactly as another type is: a cell, or a type behind an adapter.
    Via(&'static Shape),
    Option(&'static Shape),
    Boxed(Pointee),
    Array(&'static Shape, usize),
    Seq(Seq, Pointee),
    Struct(Style, &'static [Field]),
    /// The variants are behind a function because rustc walks the references in a constant as a tree. With
    /// enums nested by value, that would take exponential time.
    Enum(fn() -> &'static [Variant]),
}

#[derive(Clone, Copy)]
pub(crate) struct TypeDefault {
    pub exists: fn() -> bool,
    pub make: Maker,
}

pub(crate) fn shape_of<T: Relayout>() -> &'static Shape {
    T::SHAPE
}

fn variants_of<T: Relayout>() -> &'static [Variant] {
    T::__VARIANTS
}

impl Shape {
    /// Fails to compile unless the layout rules give `T::Archived` its real size and alignment.
    const fn new<T: Relayout>(form: Form, stored: Measure, stamp: u64, parts: Frames) -> Shape {
        assert!(stored.size == size_of::<T::Archived>() && stored.align == align_of::<T::Archived>());
        assert!(stored.height <= MAX_HEIGHT, "relayout: this type nests too deep to store");
        Shape {
            id: TypeId::of::<T>(),
            name: "",
            form,
            stored,
            native_size: size_of::<T>(),
            boxed_size: 0,
            frames: parts.inside(size_of::<T>()),
            unstored: None,
            revision: 0,
            stamp,
            whole: false,
            plain: false,
            exact: false,
            castable: false,
            dense: false,
            fallible: false,
            read: fill_stored::<T>,
            drop: drop_at::<T>,
            has_drop: std::mem::needs_drop::<T>(),
            default: TypeDefault { exists: has_default::<T>, make: fill_default::<T> },
            lends_default: false,
            is_derived: false,
            generic: false,
            removed: &[],
            is_handle: false,
            is_table: false,
            keeps_length: false,
            removed_variant_advice: None,
            has_paths: false,
            has_after_load: false,
            migrate: None,
            from_old: None,
        }
    }

    pub(crate) const fn leaf<T: Relayout>(leaf: Leaf) -> Shape {
        Shape::new::<T>(Form::Leaf(leaf), leaf.measure(), mix(0, leaf.code() as u64), Frames::NONE)
    }

    /// A primitive number. Only `usize` and `isize` on a 32-bit target are narrower than `num`.
    pub(crate) const fn number<T: Relayout>(num: Num) -> Shape {
        let plain = size_of::<T>() == num.size();
        Shape { plain, exact: plain, ..Shape::primitive::<T>(Leaf::Num(num)) }
    }

    /// A number, a `NonZero`, a `bool` or a `char`, whose valid values have the same bytes stored as in memory.
    pub(crate) const fn primitive<T: Relayout>(leaf: Leaf) -> Shape {
        let castable = size_of::<T>() == leaf.measure().size;
        Shape { castable, dense: true, fallible: !castable, ..Shape::leaf::<T>(leaf) }
    }

    /// A type that is stored as `inner` is.
    pub const fn via<T: Relayout>(inner: &'static Shape) -> Shape {
        Shape {
            fallible: inner.fallible,
            boxed_size: inner.boxed_size,
            ..Shape::new::<T>(Form::Via(inner), inner.stored, inner.stamp, inner.frames.converting())
        }
    }

    pub(crate) const fn option<T: Relayout>(inner: &'static Shape) -> Shape {
        let shape = Shape::new::<T>(Form::Option(inner), inner.stored.option(), mix(inner.stamp, 1), inner.frames);
        Shape { fallible: inner.fallible, ..shape }
    }

    pub(crate) const fn boxed<T: Relayout, Inner: Relayout>(extra: u64) -> Shape {
        Shape {
            boxed_size: size_of::<Inner>() as u64 + extra,
            ..Shape::new::<T>(Form::Boxed(shape_of::<Inner>), Measure::BOX, mix(1, 0), Frames::NONE)
        }
    }

    pub(crate) const fn seq<T: Relayout, Element: Relayout>(seq: Seq) -> Shape {
        Shape::new::<T>(Form::Seq(seq, shape_of::<Element>), seq.measure(), mix(0, seq as u64), Frames::NONE)
    }

    pub(crate) const fn array<T: Relayout>(element: &'static Shape, len: usize) -> Shape {
        assert!(len as u64 <= u32::MAX as u64, "relayout: this array is too long to store");
        let stamp = mix(mix(element.stamp, 2), len as u64);
        Shape {
            plain: element.plain,
            exact: element.exact,
            castable: element.castable,
            dense: element.dense,
            fallible: element.fallible,
            boxed_size: element.boxed_size.saturating_mul(len as u64),
            ..Shape::new::<T>(Form::Array(element, len), element.stored.array(len), stamp, element.frames)
        }
    }

    /// A struct or tuple. `whole` says that `fields` are all of its fields, at their real offsets.
    pub const fn record<T: Relayout>(name: &'static str, style: Style, fields: &'static [Field], whole: bool) -> Shape {
        let mut plain = whole && !std::mem::needs_drop::<T>();
        let (mut castable, mut dense, mut payload, mut boxed_size) = (plain, true, 0, 0u64);
        let mut stored = Measure::open(0);
        let mut index = 0;
        while index < fields.len() {
            let Field { shape, native_offset, .. } = fields[index];
            plain &= shape.plain;
            castable &= shape.castable && (native_offset == stored.offset_of(shape.stored) || shape.stored.size == 0);
            dense &= shape.dense;
            payload += shape.stored.size;
            boxed_size = boxed_size.saturating_add(shape.boxed_size);
            stored = stored.then(shape.stored);
            index += 1;
        }
        let stored = stored.close();
        let castable = castable && size_of::<T>() == stored.size;
        let summary = Summary::new(mix_text(3, name)).add(style, fields);
        Shape {
            name,
            whole,
            has_paths: Field::have_paths(fields),
            plain,
            exact: plain && castable,
            castable,
            dense: dense && payload == stored.size,
            fallible: summary.fallible,
            boxed_size,
            ..Shape::new::<T>(Form::Struct(style, fields), stored, summary.stamp, summary.frames(size_of::<T>()))
        }
    }

    /// An enum, with the variants that `T::__VARIANTS` lists.
    pub const fn choice<T: Relayout>(name: &'static str) -> Shape {
        let variants = T::__VARIANTS;
        let tag = Measure::open(tag_size(variants.len()));
        let (mut stored, mut summary) = (tag, Summary::new(mix_text(4, name)));
        let mut index = 0;
        while index < variants.len() {
            let Variant { name, style, fields, .. } = variants[index];
            let (mut payload, mut field) = (tag, 0);
            while field < fields.len() {
                payload = payload.then(fields[field].shape.stored);
                field += 1;
            }
            summary = Summary { stamp: mix_text(summary.stamp, name), ..summary }.add(style, fields);
            stored = stored.or(payload);
            index += 1;
        }
        let frames = summary.frames(size_of::<T>().saturating_mul(variants.len()));
        Shape {
            name,
            fallible: summary.fallible,
            ..Shape::new::<T>(Form::Enum(variants_of::<T>), stored.close(), summary.stamp, frames)
        }
    }

    /// Marks a type whose reading runs the user's fallible code.
    pub const fn fallible(self) -> Shape {
        Shape { fallible: true, castable: false, ..self }
    }

    /// Marks a type with an `after_load` hook. Each of its values must pass through the hook, so none may be
    /// copied as plain bytes.
    pub const fn after_load(self) -> Shape {
        Shape { has_after_load: true, whole: false, plain: false, exact: false, dense: false, ..self.fallible() }
    }

    /// Sets the types that the user's code makes in a load, and that no stored field has.
    pub const fn holding(&self, unstored: ListUnstored) -> Shape {
        Shape { unstored: Some(unstored), ..*self }
    }

    /// Marks a derived struct, and lets added fields come from its own `Default`.
    pub const fn lending_default(self, generic: bool) -> Shape {
        Shape { lends_default: true, is_derived: true, generic, ..self }
    }

    /// Sets the names that `#[relayout(removed)]` gives.
    pub const fn removed(self, removed: &'static [&'static str]) -> Shape {
        Shape { removed, ..self }
    }

    /// Sets the revision and its hook.
    pub const fn revised(self, revision: u32, migrate: Option<Migrate>, from_old: Option<Hook>) -> Shape {
        Shape { revision, migrate, from_old, stamp: mix(self.stamp, revision as u64), ..self }
    }

    /// Whether `T` has a `migrate` hook, or a field with a `from_old` hook.
    pub(crate) const fn has_hooks<T: Relayout>() -> bool {
        let mut fields: &[Field] = if let Form::Struct(_, fields) = T::SHAPE.form { fields } else { &[] };
        let mut variants = T::__VARIANTS;
        loop {
            match (fields, variants) {
                ([Field { from_old: Some(_), .. }, ..], _) => return true,
                ([_, rest @ ..], _) => fields = rest,
                ([], [next, rest @ ..]) => (fields, variants) = (next.fields, rest),
                ([], []) => return T::SHAPE.migrate.is_some(),
            }
        }
    }

    /// The shape that decides how this one is stored.
    pub(crate) const fn resolved(&'static self) -> &'static Shape {
        match self.form {
            Form::Via(inner) => inner.resolved(),
            _ => self,
        }
    }

    /// The stored number type, if it is stored as a bare number.
    pub(crate) const fn num(&'static self) -> Option<Num> {
        match self.resolved().form {
            Form::Leaf(Leaf::Num(num)) => Some(num),
            _ => None,
        }
    }

    /// Calls `each` with the shapes directly inside this one, in the schema's order.
    pub(crate) fn children(&self, mut each: impl FnMut(&'static Shape)) {
        match self.form {
            Form::Leaf(_) => {}
            Form::Via(inner) | Form::Option(inner) | Form::Array(inner, _) => each(inner),
            Form::Boxed(pointee) | Form::Seq(_, pointee) => each(pointee()),
            Form::Struct(_, fields) => fields.iter().for_each(|field| each(field.shape)),
            Form::Enum(variants) => {
                variants().iter().flat_map(|variant| variant.fields).for_each(|field| each(field.shape));
            }
        }
    }
}

fn has_default<T: Relayout>() -> bool {
    T::__default().is_some()
}

/// The properties of a struct or enum that follow from its fields.
#[derive(Clone, Copy)]
struct Summary {
    stamp: u64,
    fallible: bool,
    fields: usize,
    /// The frames of the field that needs the most.
    deepest: Frames,
}

impl Summary {
    const fn new(stamp: u64) -> Summary {
        Summary { stamp, fallible: false, fields: 0, deepest: Frames::NONE }
    }

    /// Adds the fields of a struct, or of one variant.
    const fn add(mut self, style: Style, fields: &[Field]) -> Summary {
        self.stamp = mix(self.stamp, style as u64);
        let mut index = 0;
        while index < fields.len() {
            let Field { name, shape, .. } = fields[index];
            self.stamp = mix(mix_text(self.stamp, name), shape.stamp);
            self.fallible |= shape.fallible;
            self.deepest = self.deepest.or(shape.frames);
            index += 1;
        }
        Summary { stamp: mix(self.stamp, index as u64), fields: self.fields + index, ..self }
    }

    /// The frames for all the fields, which take `size` bytes together.
    const fn frames(self, size: usize) -> Frames {
        self.deepest.with_fields(self.fields, size)
    }
}

pub(super) const fn mix(hash: u64, word: u64) -> u64 {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) ^ word).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

const fn mix_text(mut hash: u64, text: &str) -> u64 {
    let mut bytes = text.as_bytes();
    let mut word = 0;
    while let [byte, rest @ ..] = bytes {
        word = word << 8 | *byte as u64;
        bytes = rest;
        if rest.len() % 8 == 0 {
            (hash, word) = (mix(hash, word), 0);
        }
    }
    mix(hash, text.len() as u64)
}
