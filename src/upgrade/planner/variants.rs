//! The rules for the variants of an enum.

use std::collections::BTreeMap;

use super::feeds::NativeFields;
use super::fields::Pair;
use super::names::{Names, Naming, Owner, owners};
use super::state::Planner;
use crate::error::Result;
use crate::stored::Case;
use crate::typed::Variant;
use crate::upgrade::plan::*;
use crate::upgrade::report::Action;

impl Planner<'_> {
    /// The step from a stored enum to a native one.
    pub fn variants(&mut self, step: StepId, cases: &[Case], variants: &'static [Variant]) -> Result<Op> {
        self.hold::<Arm>(cases.len());
        self.spend(cases.len() + variants.len())?;
        // Later entries win, so a name beats an alias here. `owners` says where it must not.
        let numbered = || variants.iter().enumerate();
        let aliases = numbered().flat_map(|(index, variant)| variant.aliases.iter().map(move |&alias| (alias, index)));
        let by_name: BTreeMap<_, _> = aliases.chain(numbered().map(|(index, variant)| (variant.name, index))).collect();
        // A document names only the variants that it uses, and is taken to use today's names.
        let names = variants.iter().filter(|_| !self.is_document);
        let names = names.map(|variant| Names { name: variant.name, aliases: variant.aliases });
        let naming = if self.is_unchanged { Naming::Unchanged } else { Naming::Variants };
        let owners = owners(naming, names, |name| cases.iter().any(|case| *case.name == *name));
        let reordered = self.note(Place::at(step), Action::Reordered, false);

        let mut arms = Vec::with_capacity(cases.len());
        for (arm, case) in cases.iter().enumerate() {
            let found = by_name.get(&*case.name).copied();
            let namesake = found.filter(|&index| *variants[index].name == *case.name);
            let mut planned = match (namesake.and_then(|index| owners.get(index)), found) {
                (Some(Owner::Unclear(reason)), _) => Arm::Refuse(self.keep(reason.clone())),
                (Some(&Owner::Renamed(index)), _) | (_, Some(index)) => {
                    self.kept_variant(step, arm, case, index, variants)?
                }
                (_, None) => self.removed_variant(step, case, variants),
            };
            if let Arm::To(index, op) = &mut planned
                && found.is_some()
                && *index != arm
            {
                op.notes.insert(0, reordered);
            }
            arms.push(planned);
            self.spend(0)?;
        }
        Ok(Op::Variants(arms))
    }

    fn kept_variant(
        &mut self,
        step: StepId,
        arm: usize,
        case: &Case,
        index: usize,
        variants: &'static [Variant],
    ) -> Result<Arm> {
        let Variant { name, style, fields, removed, .. } = variants[index];
        let place = Place { variant: name, ..Place::at(step) };
        let pair = Pair { step, arm, place, record: &case.record, native: NativeFields { style, fields, removed } };
        Ok(match self.fields(pair)? {
            Ok(mut op) => {
                if *case.name != *name {
                    let from = self.keep(case.name.to_string());
                    op.notes.push(self.note(place, Action::Renamed { from }, false));
                }
                Arm::To(index, op)
            }
            Err(reason) => Arm::Refuse(self.keep(format!("in the variant `{name}`, {reason}"))),
        })
    }

    fn removed_variant(&mut self, step: StepId, case: &Case, variants: &'static [Variant]) -> Arm {
        let Some(index) = variants.iter().position(|variant| variant.other) else {
            let shape = self.plan.steps[step].shape;
            let advice = shape.removed_variant_advice.unwrap_or(
                "name it in an `#[relayout(alias = …)]` if it was renamed, or mark a unit variant \
                 `#[relayout(other)]` to take its place",
            );
            return Arm::Refuse(self.keep(format!("{} has no variant `{}`; {advice}", shape.type_name(), case.name)));
        };
        let (from, to) = (self.keep(case.name.to_string()), self.keep(variants[index].name.to_owned()));
        let note = self.note(Place::at(step), Action::VariantReplaced { from, to }, true);
        Arm::To(index, FieldsOp { notes: vec![note], ..FieldsOp::default() })
    }
}
