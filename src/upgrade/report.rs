//! What an upgrade did.

use std::collections::HashMap;
use std::fmt;

use crate::error::{Escaped, name_list};

/// What a load did to fit old data to today's types. Empty when the layouts matched.
///
/// It has one entry for each change that touched a value, so it does not grow with the rows.
/// `Display` prints a line for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub(crate) changes: Vec<Change>,
    pub(crate) hints: Vec<Hint>,
}

/// One kind of change, at one place in the type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Where, with `[]` for every element: `actors[].items[].count`. A recursive type is named
    /// where it first occurs.
    pub path: String,
    /// What was done.
    pub action: Action,
    /// Whether something stored was lost, or a value was made up that nobody chose.
    pub is_loss: bool,
    /// How many values it touched.
    pub count: u64,
}

/// What was done to a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Fields or variants moved, and the values followed their names.
    Reordered,
    /// The field is new, and took a default.
    Added(DefaultFrom),
    /// The stored field has no place in the type, and was dropped; or it is a part of a stored value
    /// that a hook left behind. This is no loss if the type declares the field as `removed`.
    Removed,
    /// The stored field has no place in the type, but a hook took it or a part of it. Any part that
    /// the hook left behind is reported as [`Removed`](Action::Removed).
    ReadByHook,
    /// The field, variant or manager was found under an alias.
    Renamed {
        /// Its stored name.
        from: String,
    },
    /// Nothing is stored for this manager, component or resource, but the archive has an unknown one
    /// that would fit it. It may have been renamed without an alias.
    PossiblyRenamed {
        /// The stored names that would fit, the likeliest first. At most four are given.
        from: Vec<String>,
    },
    /// The value was kept, as another type.
    Converted {
        /// The stored type.
        from: String,
        /// Today's type.
        to: String,
    },
    /// An `f64`, or an integer inside the `Serde` adapter, became the nearest `f32`.
    Rounded,
    /// A stored `None` took the field's default.
    NoneReplaced,
    /// Elements with their default were added to fill an array.
    Extended,
    /// Elements past the end of an array were dropped.
    Truncated,
    /// Elements that a set already had were dropped.
    Deduplicated,
    /// A value of a removed variant became the `other` variant.
    VariantReplaced {
        /// The removed variant.
        from: String,
        /// The `other` variant.
        to: String,
    },
    /// A field's `from_old` hook made the value.
    Hooked,
    /// A type's `migrate` or `from_old` hook brought the value to today's revision.
    Migrated {
        /// The stored revision.
        from: u32,
        /// Today's revision.
        to: u32,
    },
    /// The value was refused, and took a default under [`Policy::Lenient`](super::Policy::Lenient).
    Reset {
        /// Why the first such value was refused.
        reason: String,
    },
    /// An integer inside the `Serde` adapter became the nearest `f64`.
    RoundedToF64,
    /// A component or resource of a Bevy world referred to a live entity that was not saved, and that link is gone.
    LinkCut,
    /// The archive does not set this part of a Bevy world, such as a resource that it lacks, so it was left as it was.
    Kept,
}

/// Where the value of an added field came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DefaultFrom {
    /// Its `default` or `from_context` attribute.
    Attribute,
    /// Its `len_of` attribute: one default element for each row of a sibling.
    Column,
    /// The `Default` of the struct that it is in.
    Struct,
    /// The default of its type.
    Type,
}

/// An attribute that may give a better result, or the reason why a [`Slice`](crate::Slice) is a copy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hint {
    /// The field that it is about, as in [`Change::path`].
    pub path: String,
    /// What to write.
    pub kind: HintKind,
    /// The stored field that it names, if any.
    pub(crate) stored_name: Option<String>,
}

/// What a [`Hint`] suggests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HintKind {
    /// A list was added empty beside other lists: `#[relayout(len_of = sibling)]` keeps it parallel.
    LenOf,
    /// A generic struct's `Default` may be hidden by its bounds: `#[relayout(default)]` on the
    /// struct brings it in.
    StructDefault,
    /// A field was added, and a stored one that would load into it was lost. If it was renamed,
    /// `#[relayout(alias = "old")]` keeps the data. If not, `#[relayout(removed = "old")]` says so.
    Rename,
    /// A slice is a copy, because this type is laid out in memory in another way than it is stored. `#[repr(C)]` on a
    /// struct, or `#[repr(u8)]` with no explicit discriminants on an enum, makes the two the same.
    NativeLayout,
    /// A slice is a copy, because this part of a row is not [plain](crate::manual::views#plain-rows).
    NotPlain,
    /// A slice is a copy, because the manager was stored as another type. Once it is saved again, it matches.
    Outdated,
    /// A slice is a copy, because the row's type needs more alignment than the stored rows have.
    Misaligned,
    /// A [`SliceMut`](crate::SliceMut) is a copy, because its rows are not in a file that could be mapped.
    NotMapped,
}

impl Report {
    /// Every change, outermost first.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The changes that lost something.
    pub fn losses(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.is_loss)
    }

    /// Attributes that may give a better result, and the reason why a slice is a copy.
    pub fn hints(&self) -> &[Hint] {
        &self.hints
    }

    /// Whether no value was changed.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Whether any change lost something.
    pub fn has_loss(&self) -> bool {
        self.losses().next().is_some()
    }

    /// Adds the changes and hints of another load, such as that of another manager.
    pub fn append(&mut self, other: Report) {
        self.changes.extend(other.changes);
        self.hints.extend(other.hints);
    }

    /// Adds up equal changes. Several steps can share a path: variants that merge, or the fields
    /// that become the elements of an array.
    pub(super) fn merge_repeats(&mut self) {
        if self.changes.len() < 2 {
            return;
        }
        let mut firsts = HashMap::with_capacity(self.changes.len());
        for Change { path, action, is_loss, count } in &mut self.changes {
            let first = firsts.entry((&*path, &*action, *is_loss));
            first.and_modify(|first: &mut &mut u64| **first += std::mem::take(count)).or_insert(count);
        }
        self.changes.retain(|change| change.count > 0);
    }

    /// Says why a slice is a copy.
    pub(crate) fn hint(&mut self, path: String, kind: HintKind) {
        self.hints.push(Hint { path, kind, stored_name: None });
    }

    /// For the calls that return no report.
    pub(crate) fn log_losses(&self) {
        for change in self.losses() {
            log::warn!(target: "relayout", "{change}");
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.changes.len() {
            0 => f.write_str("no changes")?,
            1 => f.write_str("1 change")?,
            count => write!(f, "{count} changes")?,
        }
        match self.losses().count() {
            _ if self.is_empty() => {}
            0 => f.write_str(", no loss:")?,
            losses => write!(f, ", {losses} with loss:")?,
        }
        self.changes.iter().try_for_each(|change| write!(f, "\n  {change}"))?;
        self.hints.iter().try_for_each(|hint| write!(f, "\n  hint: {hint}"))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let loss = if self.is_loss { "LOSS " } else { "" };
        let plural = if self.count == 1 { "" } else { "s" };
        let colon = if self.path.is_empty() { "" } else { ": " };
        write!(f, "{loss}{}{colon}{} ({} value{plural})", Escaped(&self.path), self.action, self.count)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Action::Reordered => f.write_str("reordered"),
            Action::Added(DefaultFrom::Attribute) => f.write_str("added, with its default"),
            Action::Added(DefaultFrom::Column) => f.write_str("added, with a default for each row"),
            Action::Added(DefaultFrom::Struct) => f.write_str("added, from the struct's `Default`"),
            Action::Added(DefaultFrom::Type) => f.write_str("added, with the default of its type"),
            Action::Removed => f.write_str("removed, and its data dropped"),
            Action::ReadByHook => f.write_str("removed, after a hook read it"),
            Action::Renamed { from } => write!(f, "renamed from `{}`", Escaped(from)),
            Action::PossiblyRenamed { from } => write!(
                f,
                "not stored, but the unknown {} would fit it; if it was renamed, call the registry's `alias` with \
                 both names, and if not, call `added` with this name or `removed` with the old one",
                Escaped(&name_list(from.iter().map(String::as_str)))
            ),
            Action::Converted { from, to } => write!(f, "converted from {} to {to}", Escaped(from)),
            Action::Rounded => f.write_str("rounded to the nearest f32"),
            Action::RoundedToF64 => f.write_str("rounded to the nearest f64"),
            Action::LinkCut => f.write_str("link to an entity that was not saved cut"),
            Action::Kept => f.write_str("not set from the archive, and left as the world had it"),
            Action::NoneReplaced => f.write_str("`None` replaced by the field's default"),
            Action::Extended => f.write_str("extended with default elements"),
            Action::Truncated => f.write_str("elements past the end dropped"),
            Action::Deduplicated => f.write_str("duplicate elements dropped"),
            Action::VariantReplaced { from, to } => write!(f, "removed variant `{}` replaced by `{to}`", Escaped(from)),
            Action::Hooked => f.write_str("made by its `from_old` hook"),
            Action::Migrated { from, to } => write!(f, "migrated from revision {from} to {to}"),
            Action::Reset { reason } => write!(f, "reset to its default, since {}", Escaped(reason)),
        }
    }
}

impl Action {
    /// What would keep this action from being a loss.
    pub(super) fn remedy(&self) -> &'static str {
        match self {
            Action::Added(_) => "choose its value with `#[relayout(default = …)]`",
            Action::Removed => {
                "keep the field, name it in an `alias`, read it in a `from_old` hook, declare it with \
                 `#[relayout(removed = …)]`"
            }
            Action::Rounded => "keep it as f64",
            Action::NoneReplaced => "keep the `Option`",
            Action::Truncated | Action::Deduplicated => "load it as a `Vec`",
            Action::VariantReplaced { .. } => "keep the variant, or name it in an `alias`",
            _ => "convert it in a `from_old` hook",
        }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Escaped(&self.path), Escaped(&self.kind.advice(self.stored_name.as_deref())))
    }
}

impl HintKind {
    /// What to write. `stored_name` is the lost field of a possible rename.
    pub(super) fn advice(self, stored_name: Option<&str>) -> String {
        let old = stored_name.unwrap_or_default();
        match self {
            HintKind::LenOf => "if it is a column beside another list, write `#[relayout(len_of = that_list)]`".into(),
            HintKind::StructDefault => {
                "if the generic struct has a `Default`, write `#[relayout(default)]` on the struct to use it".into()
            }
            HintKind::Rename => format!(
                "if it was renamed from `{old}`, write `#[relayout(alias = {old:?})]`, and if not, write \
                 `#[relayout(removed = {old:?})]` on the struct or variant"
            ),
            HintKind::NativeLayout => "the rows were copied, since this type is laid out in memory otherwise than it is \
                 stored; give a struct `#[repr(C)]`, with no `align` or `packed` and no padding before a SIMD field, and \
                 give an enum `#[repr(u8)]` with no explicit discriminants"
                .into(),
            HintKind::NotPlain => "the rows were copied, since this is not plain; a plain type holds only numbers, \
                 `bool`s, `char`s, enums without fields, and arrays and structs of those, and has no hidden or skipped \
                 field, adapter, `after_load` or `Drop`"
                .into(),
            HintKind::Outdated => {
                "the rows were copied, since they were stored as another type; save them again to use them in place".into()
            }
            HintKind::Misaligned => "the rows were copied, since their type needs more alignment than they have in the \
                 archive; only the alignment of the widest number in a row is certain"
                .into(),
            HintKind::NotMapped => "the rows were copied, since they could not be mapped; that takes `Archive::map`, a \
                 manager that is not compressed, and at most 64 archives that are mapped at once"
                .into(),
        }
    }
}
