//! The rules for the variants of an enum.

use std::collections::BTreeMap;

use super::feeds::NativeFields;
use super::fields::Pair;
use super::names::{Names, Naming, Owner, owners};
use super::peel::stored_chain;
use super::state::Planner;
use crate::error::Result;
use crate::stored::{Body, Case, Member, NodeId, Record, Style};
use crate::typed::{Form, Shape, Variant};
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

    /// The variant with `from_old` and its position, if the stored type is from before the native enum existed.
    pub fn variant_for_old(&mut self, node: NodeId, shape: &Shape) -> Result<Option<(usize, &'static Variant)>> {
        let (Form::Enum(variants), false) = (shape.form, self.is_unchanged) else { return Ok(None) };
        let Some((position, taker)) = variants().iter().enumerate().find(|(_, variant)| variant.takes_old) else {
            return Ok(None);
        };
        for inner in stored_chain(self.schema, node) {
            let Body::Enum(cases) = &self.schema.node(inner).body else { continue };
            self.spend(cases.len() * variants().len() / 16)?;
            let is_stored = |variant: &Variant| {
                cases.iter().any(|case| *case.name == *variant.name || variant.aliases.contains(&&*case.name))
            };
            // An enum that shares a name with this one is an older form of it, unless the variant holds just that enum.
            let is_held = matches!(taker.fields, [field] if self.same(inner, field.shape)?);
            if is_stored(taker) || (variants().iter().any(is_stored) && !is_held) {
                return Ok(None);
            }
        }
        // Several fields are matched with those of a struct, so any wrapper around that struct goes first.
        let is_struct = matches!(&self.schema.node(node).body, Body::Struct(record)
            if record.members.len() > 1 || record.style.is_named());
        let native = NativeFields { style: taker.style, fields: taker.fields, removed: taker.removed };
        Ok((native.are_explicit_from(1) || is_struct).then_some((position, taker)))
    }

    /// The step from a stored value to the variant that takes it.
    pub fn wrap_in_variant(&mut self, step: StepId, position: usize, variant: &'static Variant) -> Result<Op> {
        let Variant { name, style, fields, removed, .. } = *variant;
        let native = NativeFields { style, fields, removed };
        let node = self.plan.steps[step].node;
        let alone = Record { style: Style::Newtype, members: vec![Member { name: "0".into(), node, offset: 0 }] };
        let record = match &self.schema.node(node).body {
            Body::Struct(record) if fields.len() > 1 || native.shares_name(record) => Some(record),
            // The value goes into the first field, and the others are new.
            _ => (fields.len() > 1).then_some(&alone),
        };
        let mut op = match record {
            Some(record) => {
                self.converted(step);
                let place = Place { variant: name, ..Place::at(step) };
                let op = self.fields(Pair { step, arm: 0, place, record, native })?;
                op.map_or_else(Op::Refuse, |op| Op::Fields(Box::new(op)))
            }
            None => self.wrapper(step, &fields[0])?,
        };
        if let Op::Fields(op) = &mut op {
            op.position = position;
        }
        Ok(op)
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
