//! Words the refusals of a struct's fields, with advice that suits the kind of struct.

use super::feeds::Unpaired;
use super::fields::Pair;
use super::state::Planner;
use crate::error::name_list;
use crate::typed::Form;
use crate::upgrade::plan::Step;

/// What keeps the value of a variant that an `EnumMap`'s key has lost.
pub(super) const KEEP_KEY: &str =
    "keep the variant, or if it was renamed, write `#[relayout(alias = \"old name\")]` on the key's variant";
const HOOK_ON_HOLDER: &str = "give the field that holds it a `from_old` hook";

impl Planner<'_> {
    /// The reason to refuse two sets of fields that cannot be paired.
    pub fn unpaired(&mut self, Pair { step, record, native, .. }: Pair<'_>, unpaired: Unpaired) -> String {
        let Step { node, shape, .. } = self.plan.steps[step];
        let (from, to) = (self.schema.type_name(node), shape.type_name());
        let (stored, today) = (record.members.len(), native.fields.len());
        let (problem, advice) = match unpaired {
            Unpaired::RangeEnd => {
                return self.keep(format!(
                    "the stored {from} cannot become {to}, since only one includes its end; convert it in a \
                     `from_old` hook"
                ));
            }
            Unpaired::NoSharedName => (
                format!(
                    "the stored {from} (fields {}) shares no field with {to} (fields {}), so it is probably the wrong \
                     type",
                    name_list(record.names()),
                    name_list(native.fields.iter().map(|field| field.name))
                ),
                "if fields were renamed, write `#[relayout(alias = \"old name\")]`, and if they were replaced, write \
                 `#[relayout(removed = \"old name\")]` on the struct or variant",
            ),
            Unpaired::OtherCount => (
                format!(
                    "the stored {from} has {stored} fields and {to} has {today}, so they cannot be matched by position"
                ),
                if stored > today {
                    "name each field that is gone in a `#[relayout(removed = \"…\")]`, or write a `from_old` hook"
                } else {
                    "give each added field a `#[relayout(default)]`, in a struct where they come last, or write a \
                     `from_old` hook"
                },
            ),
        };
        self.keep(match shape.form {
            _ if shape.is_table && record.style.is_named() => format!("{problem}; {KEEP_KEY}, or {HOOK_ON_HOLDER}"),
            _ if shape.is_table => format!("{problem}; {HOOK_ON_HOLDER}"),
            Form::Struct(..) if !shape.is_derived => format!(
                "{problem}; {to} takes no attributes, so {HOOK_ON_HOLDER}, or use a struct of your own, and \
                 there {advice}"
            ),
            _ if !record.style.is_named() && native.has_paths() => format!(
                "{problem}; a path in an alias does not apply where a tuple was stored, so to move a field, make \
                 this struct in a `from_old` hook on the field that holds it; otherwise {advice}"
            ),
            _ => format!("{problem}; {advice}"),
        })
    }
}
