//! Matches the fields of structs and the variants of enums.

use std::collections::BTreeMap;

use super::peel::{extends, shares_name};
use super::state::{Edge, Hookable, Planner, Role};
use crate::error::{Result, name_list};
use crate::stored::{Body, Case, Member, Record, Seq, Style};
use crate::typed::{Field, Form, Shape, Variant};
use crate::upgrade::plan::*;
use crate::upgrade::{Action, DefaultFrom, HintKind};

/// A stored struct or variant, and the native one that it becomes.
#[derive(Clone, Copy)]
struct Pair<'a> {
    step: StepId,
    /// The position of the stored variant.
    arm: usize,
    place: Place,
    record: &'a Record,
    style: Style,
    fields: &'static [Field],
}

/// What feeds a native field.
#[derive(Clone, PartialEq)]
enum Feed {
    Nothing,
    Member(usize),
    Ambiguous(String),
}

impl Planner<'_> {
    /// The step from a stored struct or array to a native struct.
    pub fn record(&mut self, step: StepId, style: Style, fields: &'static [Field]) -> Result<Op> {
        let Step { node, shape, .. } = self.plan.steps[step];
        let by_position;
        let record = match self.schema.node(node).body {
            Body::Struct(ref record) => record,
            Body::Array(node, len) if len == fields.len() => {
                let size = self.schema.node(node).measure.size;
                let members =
                    (0..len).map(|index| Member { name: index.to_string().into(), node, offset: index * size });
                by_position = Record { style: Style::Tuple, members: members.collect() };
                &by_position
            }
            _ => return Ok(self.mismatch(node, shape)),
        };
        if record.style.is_named() != style.is_named() || matches!(self.schema.node(node).body, Body::Array(..)) {
            self.converted(step);
        }
        let pair = Pair { step, arm: 0, place: Place::at(step), record, style, fields };
        Ok(self.fields(pair)?.map_or_else(Op::Refuse, |op| Op::Fields(Box::new(op))))
    }

    /// The step to a native struct from a document's enum, which has a variant for each set of fields.
    #[cfg(feature = "serde")]
    pub fn field_sets(&mut self, step: StepId, sets: &[Case], style: Style, fields: &'static [Field]) -> Result<Op> {
        let arms = sets.iter().enumerate().map(|(arm, Case { record, .. })| {
            let pair = Pair { step, arm, place: Place::at(step), record, style, fields };
            Ok(self.fields(pair)?.map_or_else(Arm::Refuse, |op| Arm::To(0, op)))
        });
        arms.collect::<Result<_>>().map(Op::Variants)
    }

    /// The step from a stored value to a native one-field struct around it.
    pub fn wrapper(&mut self, step: StepId, field: &'static Field) -> Result<Op> {
        let inner = self.peeled(step, self.plan.steps[step].node, field.shape, true)?;
        let source = Source::Stored { offset: 0, step: inner };
        let only = FieldOp {
            field,
            label: "",
            source,
            unchanged: None,
            note: None,
            default: None,
            reset: None,
            none_replaced: None,
        };
        let op = FieldsOp { variant: "", fields: vec![only], dropped: Vec::new(), notes: Vec::new(), hooked: false };
        Ok(Op::Fields(Box::new(op)))
    }

    pub fn variants(&mut self, step: StepId, cases: &[Case], variants: &'static [Variant]) -> Result<Op> {
        self.spend(cases.len() + variants.len())?;
        // Later entries win, so an exact name beats an alias.
        let numbered = || variants.iter().enumerate();
        let aliases = numbered().flat_map(|(index, variant)| variant.aliases.iter().map(move |&alias| (alias, index)));
        let by_name: BTreeMap<_, _> = aliases.chain(numbered().map(|(index, variant)| (variant.name, index))).collect();
        let other = variants.iter().position(|variant| variant.other);
        let here = Place::at(step);
        let reordered = self.note(here, Action::Reordered, false);

        let mut arms = Vec::with_capacity(cases.len());
        for (arm, case) in cases.iter().enumerate() {
            let from = || case.name.to_string();
            arms.push(match (by_name.get(&*case.name), other) {
                (Some(&index), _) => {
                    let Variant { name, style, fields, .. } = variants[index];
                    let place = Place { variant: name, ..here };
                    match self.fields(Pair { step, arm, place, record: &case.record, style, fields })? {
                        Ok(mut op) => {
                            op.notes.extend((index != arm).then_some(reordered));
                            if *case.name != *name {
                                op.notes.push(self.note(place, Action::Renamed { from: from() }, false));
                            }
                            Arm::To(index, op)
                        }
                        Err(reason) => Arm::Refuse(format!("in the variant `{name}`, {reason}")),
                    }
                }
                (None, Some(index)) => {
                    let action = Action::VariantReplaced { from: from(), to: variants[index].name.to_owned() };
                    let notes = vec![self.note(here, action, true)];
                    Arm::To(
                        index,
                        FieldsOp { variant: "", fields: Vec::new(), dropped: Vec::new(), notes, hooked: false },
                    )
                }
                (None, None) => Arm::Refuse(format!(
                    "{} has no variant `{}`; name it in an `#[relayout(alias = …)]` if it was renamed, or mark \
                     a unit variant `#[relayout(other)]` to take its place",
                    self.plan.steps[step].shape.type_name(),
                    case.name
                )),
            });
        }
        Ok(Op::Variants(arms))
    }

    /// The inner result is a refusal of the pair as a whole.
    fn fields(&mut self, pair: Pair<'_>) -> Result<Result<FieldsOp, String>> {
        let Pair { record, fields, place, .. } = pair;
        self.spend(2 * (record.members.len() + fields.len()))?;
        let feeds = match self.feeds(pair) {
            Ok(feeds) => feeds,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let unused = record.members.iter().enumerate().filter(|(index, _)| !feeds.contains(&Feed::Member(*index)));
        let unused: Vec<&Member> = unused.map(|(_, member)| member).collect();
        let used = feeds.iter().filter_map(|feed| if let Feed::Member(index) = feed { Some(index) } else { None });
        let notes = Vec::from_iter((!used.is_sorted()).then(|| self.note(place, Action::Reordered, false)));

        let ops = (0..fields.len()).map(|index| self.field(pair, index, &feeds, &unused));
        let ops = ops.collect::<Result<Vec<_>>>()?;
        // A refusal says more than the loss of the field that it is about, which `Strict` would meet first.
        let doomed = !self.lenient && ops.iter().any(|op| matches!(op.source, Source::Refuse(_)));
        let dropped = unused.iter().filter(|_| !doomed).map(|member| self.dropped(place, member)).collect();
        let hooked = ops.iter().any(|op| matches!(op.source, Source::Hook(_)));
        Ok(Ok(FieldsOp { variant: place.variant, fields: ops, dropped, notes, hooked }))
    }

    /// Pairs each native field with a stored one, by name or by position.
    fn feeds(&self, Pair { step, record, style, fields, .. }: Pair<'_>) -> Result<Vec<Feed>, String> {
        let Step { node, shape, ref migrate, .. } = self.plan.steps[step];
        let types = || (self.schema.type_name(node), shape.type_name());
        let (stored, native) = (record.members.len(), fields.len());
        let has_hook = migrate.is_some() || fields.iter().any(|field| field.from_old.is_some());
        let shares = shares_name(record, style, fields);
        if record.style.is_named() && style.is_named() {
            if record.style != style {
                let (from, to) = types();
                return Err(format!("the stored {from} cannot become {to}, since only one includes its end"));
            }
            if !(shares || has_hook || stored == 0 || native == 0) {
                let (from, to) = types();
                return Err(format!(
                    "the stored {from} (fields {}) shares no field with {to} (fields {}), so it is probably the \
                     wrong type; if fields were renamed, write `#[relayout(alias = \"old name\")]`",
                    name_list(record.names()),
                    name_list(fields.iter().map(|field| field.name))
                ));
            }
        } else if stored == native && !shares {
            return Ok((0..native).map(Feed::Member).collect());
        } else if !(shares || has_hook || stored == 0 || native == 0 || extends(record, style, fields)) {
            let (from, to) = types();
            return Err(format!(
                "the stored {from} has {stored} fields and {to} has {native}, so they cannot be matched by \
                 position; give each added field a `#[relayout(default)]`, or write a `from_old` hook"
            ));
        }

        let exact: Vec<_> = fields.iter().map(|field| record.position(field.name)).collect();
        let claims = |field: usize, name: &str| exact[field].is_none() && fields[field].aliases.contains(&name);
        let by_alias = |field: usize| {
            let found =
                record.names().enumerate().filter(|&(at, name)| claims(field, name) && !exact.contains(&Some(at)));
            match found.collect::<Vec<_>>()[..] {
                [] => Feed::Nothing,
                [(at, name)] if (0..native).all(|other| other == field || !claims(other, name)) => Feed::Member(at),
                [(_, name)] => Feed::Ambiguous(format!("two fields have the alias `{name}`; remove it from one")),
                ref several => Feed::Ambiguous(format!(
                    "the aliases {} each match a stored field; remove all but one, or write a `from_old` hook",
                    name_list(several.iter().map(|&(_, name)| name))
                )),
            }
        };
        Ok((0..native).map(|field| exact[field].map_or_else(|| by_alias(field), Feed::Member)).collect())
    }

    fn field(&mut self, pair: Pair<'_>, index: usize, feeds: &[Feed], unused: &[&Member]) -> Result<FieldOp> {
        let field = &pair.fields[index];
        let (label, role) = match (self.edges[pair.step].role, index) {
            (Role::Pair, 0) if pair.fields.len() == 2 => ("key", Role::Key),
            (Role::Pair, _) if pair.fields.len() == 2 => ("value", Role::Free),
            (Role::Free, _) => (field.name, Role::Free),
            _ => (field.name, Role::Key),
        };
        let place = pair.place.part(label);
        let default = self.fallback(pair, index, feeds);
        let reset = self.reset_note(place, role, default.is_some());
        let (mut note, mut none_replaced) = (None, None);
        let source = match (&feeds[index], field.from_old) {
            (&Feed::Member(at), hook) => {
                let member = &pair.record.members[at];
                if *member.name != *field.name && field.aliases.contains(&&*member.name) {
                    note = Some(self.note(place, Action::Renamed { from: member.name.to_string() }, false));
                }
                if let Some(Fallback::Attribute(_) | Fallback::Column(..)) = default {
                    none_replaced = Some(self.note(place, Action::NoneReplaced, true));
                }
                if let Some(hook) = hook {
                    let (hooked, dropped) = (self.note(place, Action::Hooked, false), self.dropped(pair.place, member));
                    self.hookable.push(Hookable {
                        step: pair.step,
                        arm: pair.arm,
                        field: index,
                        hook,
                        hooked,
                        dropped,
                    });
                }
                Source::Stored {
                    offset: member.offset,
                    step: self.child(place, member.node, field.shape, Edge::part(role))?,
                }
            }
            (_, Some(hook)) => {
                note = Some(self.note(place, Action::Hooked, false));
                Source::Hook(hook)
            }
            (Feed::Ambiguous(reason), None) => Source::Refuse(reason.clone()),
            (Feed::Nothing, None) => match self.added(pair, field, default, unused)? {
                Ok(fallback) => {
                    note = Some(self.added_note(pair, field, place, fallback));
                    Source::Default(fallback)
                }
                Err(reason) => Source::Refuse(reason),
            },
        };
        // Emptying a column that may only have been renamed would leave it shorter than its siblings.
        let reset = reset.filter(|_| !(matches!(source, Source::Refuse(_)) && Self::is_column(pair, field, feeds)));
        let unchanged = match feeds[index] {
            Feed::Member(at) if note.is_none() && self.same(pair.record.members[at].node, field.shape)? => {
                Some(pair.record.members[at].offset)
            }
            _ => None,
        };
        Ok(FieldOp { field, label, source, unchanged, note, default, reset, none_replaced })
    }

    /// Whether a field is a list beside one that keeps its stored rows, and has no `len_of`.
    fn is_column(pair: Pair<'_>, field: &Field, feeds: &[Feed]) -> bool {
        let mut kept = pair.fields.iter().zip(feeds).filter(|(_, feed)| matches!(feed, Feed::Member(_)));
        field.len_of.is_none() && is_list(field.shape) && kept.any(|(sibling, _)| is_list(sibling.shape))
    }

    /// The first default that a field has.
    fn fallback(&self, pair: Pair<'_>, index: usize, feeds: &[Feed]) -> Option<Fallback> {
        let (field, owner) = (&pair.fields[index], self.plan.steps[pair.step].shape);
        match (field.default, field.len_of) {
            (Some(make), None) => Some(Fallback::Attribute(make)),
            (Some(make), Some(sibling)) => {
                // A sibling that is new as well is as long as the one that it names.
                let siblings = std::iter::successors(Some(sibling), |&sibling| pair.fields[sibling].len_of);
                siblings.take(pair.fields.len()).find_map(|sibling| {
                    let Feed::Member(at) = feeds[sibling] else { return None };
                    Some(Fallback::Column(make, pair.record.members[at].node, pair.record.members[at].offset))
                })
            }
            _ if owner.lends_default && (owner.default.exists)() => Some(Fallback::Struct),
            _ => (field.type_default.exists)().then_some(Fallback::Type(field.type_default.make)),
        }
    }

    /// The default for a field that is not stored, or why it gets none.
    fn added(
        &mut self,
        pair: Pair<'_>,
        field: &'static Field,
        default: Option<Fallback>,
        unused: &[&Member],
    ) -> Result<Result<Fallback, String>> {
        if field.default.is_none() {
            for member in unused {
                if self.same(member.node, field.shape)? {
                    return Ok(Err(format!(
                        "this field is new, and the stored `{old}` of the same type is gone; if it was renamed, write \
                         `#[relayout(alias = \"{old}\")]`, and if not, write `#[relayout(default)]`",
                        old = member.name
                    )));
                }
            }
        }
        Ok(default.ok_or_else(|| match field.len_of {
            Some(sibling) => {
                format!("this column is new, and so is `{}`, which `len_of` names", pair.fields[sibling].name)
            }
            None => {
                let hint = self.hides_default(pair).then(|| format!("; or, {}", HintKind::StructDefault.advice()));
                format!(
                    "this field is new, and {} has no default; write `#[relayout(default = …)]`{}",
                    field.shape.type_name(),
                    hint.unwrap_or_default()
                )
            }
        }))
    }

    fn added_note(&mut self, pair: Pair<'_>, field: &Field, place: Place, fallback: Fallback) -> NoteId {
        let from = match fallback {
            Fallback::Attribute(_) => DefaultFrom::Attribute,
            Fallback::Column(..) => DefaultFrom::Column,
            Fallback::Struct => DefaultFrom::Struct,
            Fallback::Type(_) => DefaultFrom::Type,
        };
        let is_loss = from == DefaultFrom::Type && !starts_empty(field.shape) && field.shape.stored.size > 0;
        let may_be_column = field.default.is_none()
            && is_list(field.shape)
            && pair
                .record
                .members
                .iter()
                .any(|member| matches!(self.schema.node(member.node).body, Body::Seq(Seq::List, _)));
        let note = self.note(place, Action::Added(from), is_loss);
        self.plan.notes[note].hints = [
            may_be_column.then_some(HintKind::LenOf),
            (from == DefaultFrom::Type && self.hides_default(pair)).then_some(HintKind::StructDefault),
        ];
        note
    }

    fn hides_default(&self, pair: Pair<'_>) -> bool {
        let owner = self.plan.steps[pair.step].shape;
        owner.generic && !(owner.default.exists)()
    }

    fn dropped(&mut self, place: Place, member: &Member) -> Dropped {
        let is_loss = self.schema.node(member.node).measure.size > 0;
        let [removed, read_by_hook] =
            [(Action::Removed, is_loss), (Action::ReadByHook, false)].map(|(action, is_loss)| {
                let note = self.note(place, action, is_loss);
                self.plan.notes[note].stored_name = Some(member.name.clone());
                note
            });
        Dropped { node: member.node, offset: member.offset, removed, read_by_hook }
    }

    /// Hands each field that no rule converts to its hook.
    pub fn apply_hooks(&mut self) {
        if self.hookable.is_empty() {
            return;
        }
        let refuses = self.plan.refusals();
        for Hookable { step, arm, field, hook, hooked, dropped } in self.hookable.drain(..) {
            let op = match &mut self.plan.steps[step].op {
                Op::Fields(op) => &mut **op,
                Op::Variants(arms) => match &mut arms[arm] {
                    Arm::To(_, op) => op,
                    Arm::Refuse(_) => continue,
                },
                _ => continue,
            };
            if matches!(op.fields[field].source, Source::Stored { step, .. } if refuses[step]) {
                (op.fields[field].source, op.fields[field].note) = (Source::Hook(hook), Some(hooked));
                op.dropped.push(dropped);
                op.hooked = true;
            }
        }
    }
}

/// Whether the default of a type is `None` or an empty collection.
fn starts_empty(shape: &Shape) -> bool {
    match shape.form {
        // A type with an adapter has a default of its own, whatever it is stored as.
        Form::Via(inner) => ((inner.default.exists)() || !(shape.default.exists)()) && starts_empty(inner),
        form => matches!(form, Form::Option(_) | Form::Seq(..)),
    }
}

fn is_list(shape: &'static Shape) -> bool {
    matches!(shape.resolved().form, Form::Seq(Seq::List, _))
}
