//! The rules for the fields of a struct or variant: what is kept, added, dropped and hooked.

use std::ops::Range;

use super::advice::KEEP_KEY;
use super::feeds::{Feed, NativeFields};
use super::moves::{Arrival, Moves, receiving_struct, within};
use super::names::Naming;
use super::state::{Edge, Hookable, Layouts, Planner, Role, Suspect};
use crate::error::Result;
use crate::stored::{Body, Member, Record, Seq, Style};
use crate::typed::{Field, Form, Shape};
use crate::upgrade::plan::*;
use crate::upgrade::report::{Action, DefaultFrom, HintKind};

/// The most pairs of an added and a dropped field that are tried as a rename, in one plan.
const MAX_SUSPECTS: usize = 256;

/// A stored struct or variant, and the native one that it becomes.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub step: StepId,
    /// The position of the stored variant.
    pub arm: usize,
    pub place: Place,
    pub record: &'a Record,
    pub native: NativeFields,
}

impl Planner<'_> {
    /// The step from a stored struct or array to a native struct.
    pub fn record(&mut self, step: StepId, native: NativeFields) -> Result<Op> {
        let Step { node, shape, .. } = self.plan.steps[step];
        let by_position;
        let record = match self.schema.node(node).body {
            Body::Struct(ref record) => record,
            Body::Array(node, len)
                if len == native.fields.len() || (len > 0 && native.are_explicit_from(len) && !native.has_hook()) =>
            {
                let size = self.schema.node(node).measure.size;
                let members =
                    (0..len).map(|index| Member { name: index.to_string().into(), node, offset: index * size });
                by_position = Record { style: Style::Tuple, members: members.collect() };
                &by_position
            }
            _ => return Ok(self.mismatch(node, shape)),
        };
        let is_array = matches!(self.schema.node(node).body, Body::Array(..));
        if record.style.is_named() != native.style.is_named() || is_array {
            self.converted(step);
        }
        let pair = Pair { step, arm: 0, place: Place::at(step), record, native };
        Ok(self.fields(pair)?.map_or_else(Op::Refuse, |op| Op::Fields(Box::new(op))))
    }

    /// The step to a native struct from a document's enum, which has a variant for each set of fields.
    #[cfg(feature = "serde")]
    pub fn field_sets(&mut self, step: StepId, sets: &[crate::stored::Case], native: NativeFields) -> Result<Op> {
        let arms = sets.iter().enumerate().map(|(arm, set)| {
            let pair = Pair { step, arm, place: Place::at(step), record: &set.record, native };
            Ok(self.fields(pair)?.map_or_else(Arm::Refuse, |op| Arm::To(0, op)))
        });
        arms.collect::<Result<_>>().map(Op::Variants)
    }

    /// The step for a struct that is not stored, but that stored fields have moved into.
    pub fn new_struct(&mut self, step: StepId, native: NativeFields) -> Result<Op> {
        let record = &Record { style: Style::Named, members: Vec::new() };
        let pair = Pair { step, arm: 0, place: Place::at(step), record, native };
        Ok(self.fields(pair)?.map_or_else(Op::Refuse, |op| Op::Fields(Box::new(op))))
    }

    /// The step from a stored value to a native one-field struct around it.
    pub fn wrapper(&mut self, step: StepId, field: &'static Field) -> Result<Op> {
        let inner = self.peeled(step, self.plan.steps[step].node, field.shape, true)?;
        let only = FieldOp {
            field,
            label: "",
            source: Source::Stored { offset: 0, step: inner },
            unchanged: None,
            note: None,
            default: None,
            reset: None,
            none_replaced: None,
            rescue: None,
        };
        Ok(Op::Fields(Box::new(FieldsOp { fields: vec![only], ..FieldsOp::default() })))
    }

    /// Plans each field. The inner error is the reason to refuse the struct or variant as a whole.
    pub fn fields(&mut self, pair: Pair<'_>) -> Result<Result<FieldsOp, String>> {
        let Pair { record, native, place, .. } = pair;
        self.hold::<FieldOp>(native.fields.len());
        self.hold::<&Member>(record.members.len());
        self.spend(2 * (record.members.len() + native.fields.len()))?;
        let naming = match (self.is_unchanged, self.is_document) {
            (true, _) => Naming::Unchanged,
            (false, true) => Naming::DocumentFields,
            (false, false) => Naming::Fields,
        };
        let mut moves = self.moves.remove(&pair.step).unwrap_or_default();
        if record.style.is_named() {
            self.find_moves(record, native, &mut moves)?;
        }
        let mut feeds = match native.feeds(record, naming, self.plan.steps[pair.step].migrate.is_some()) {
            Ok(feeds) => feeds,
            Err(_) if !moves.is_empty() => native.by_name(record, naming),
            Err(unpaired) => return Ok(Err(self.unpaired(pair, unpaired))),
        };
        let mut displaced = Vec::new();
        for (index, feed) in feeds.iter_mut().enumerate().filter(|_| !moves.is_empty()) {
            // A stored field that moves does not also feed a new field of its name, nor one that others move into.
            let member = if let Feed::Member(at) = *feed { Some(&record.members[at]) } else { None };
            let is_displaced = member.is_some_and(|member| {
                let cannot_receive = self.named_struct(member.node).is_none();
                moves.take(&self.bytes_of(member)) || (cannot_receive && !moves.inside(index, None).is_empty())
            });
            if is_displaced || moves.to(index).is_some() {
                *feed = Feed::Nothing;
            }
            if is_displaced && moves.to(index).is_none() && moves.inside(index, None).is_empty() {
                displaced.push(index);
            }
        }
        // Another stored field may have been renamed to the name that the move has freed.
        for index in displaced {
            let is_free =
                |at: &usize| !feeds.contains(&Feed::Member(*at)) && !moves.take(&self.bytes_of(&record.members[*at]));
            let renamed = native.fields[index].aliases.iter().filter_map(|alias| record.position(alias));
            if let [at] = Vec::from_iter(renamed.filter(is_free))[..] {
                feeds[index] = Feed::Member(at);
            }
        }
        let unused = record.members.iter().enumerate().filter(|(index, _)| !feeds.contains(&Feed::Member(*index)));
        let (mut unused, mut remainders) = (Vec::from_iter(unused.map(|(_, member)| member)), Vec::new());
        let moved_out = [self.moved_out_of(pair.step), moves.leaving.clone()].concat();
        if !moved_out.is_empty() {
            for member in unused.drain(..) {
                self.remainder(member.clone(), &moved_out, &mut remainders)?;
            }
        }
        unused.extend(&remainders);
        let used = feeds.iter().filter_map(|feed| if let Feed::Member(index) = feed { Some(index) } else { None });
        let notes = Vec::from_iter((!used.is_sorted()).then(|| self.note(place, Action::Reordered, false)));

        let ops = (0..native.fields.len()).map(|index| self.field(pair, index, &feeds, &unused, &moves, &moved_out));
        let ops = ops.collect::<Result<Vec<_>>>()?;
        // Such a struct fails anyway. Its refusal says more than the loss that `Strict` would meet first.
        let is_refused = !self.lenient && ops.iter().any(|op| matches!(op.source, Source::Refuse(_)));
        let dropped = unused
            .iter()
            .filter(|_| !is_refused)
            .map(|member| self.dropped(place, member, native.declares_removed(&member.name)));
        let dropped = dropped.collect::<Result<Vec<_>>>()?;
        if !self.plan.steps[pair.step].shape.is_table {
            self.suspect_renames(&ops, &dropped);
        }
        let hooked = ops.iter().any(|op| matches!(op.source, Source::Hook(_)));
        Ok(Ok(FieldsOp { variant: place.variant, position: 0, fields: ops, dropped, notes, hooked }))
    }

    fn field(
        &mut self,
        pair: Pair<'_>,
        index: usize,
        feeds: &[Feed],
        unused: &[&Member],
        moves: &Moves,
        moved_out: &[Range<usize>],
    ) -> Result<FieldOp> {
        let field = &pair.native.fields[index];
        let (label, role) = match (self.edges[pair.step].role, index) {
            (Role::Pair, 0) if feeds.len() == 2 => ("key", Role::Key),
            (Role::Pair, _) if feeds.len() == 2 => ("value", Role::Free),
            (Role::Free, _) => (field.name, Role::Free),
            _ => (field.name, Role::Key),
        };
        let place = pair.place.part(label);
        let default = self.fallback(pair, index, feeds, moves);
        let reset = self.reset_note(place, role, default.is_some());
        let (mut note, mut none_replaced, mut rescue) = (None, None, None);
        let moved =
            moves.to(index).map(|&Arrival { alias, node, offset, .. }| Member { name: alias.into(), node, offset });
        let member = if let Feed::Member(at) = feeds[index] { Some(&pair.record.members[at]) } else { moved.as_ref() };
        let inside = match member {
            _ if moves.is_empty() || moved.is_some() || receiving_struct(field).is_none() => None,
            Some(member) => self.named_struct(member.node).map(|_| moves.inside(index, Some(self.bytes_of(member)))),
            None => Some(moves.inside(index, None)),
        };
        let inside = inside.filter(|inside| !inside.is_empty());
        let is_unique = inside.is_some();
        let source = match (member, &feeds[index], field.from_old) {
            _ if moved.is_some() && !moves.inside(index, None).arriving.is_empty() => Source::Refuse(self.keep(
                "this struct has moved, and another field has moved into it; make it in a `from_old` hook".to_owned(),
            )),
            (Some(member), _, hook) => {
                if *member.name != *field.name && field.aliases.contains(&&*member.name) {
                    let from = self.keep(member.name.to_string());
                    note = Some(self.note(place, Action::Renamed { from }, false));
                }
                if let Some(Fallback::Attribute(_) | Fallback::Column(..)) = default {
                    none_replaced = Some(self.note(place, Action::NoneReplaced, true));
                }
                let moved_inside = if moved.is_none() { within(moved_out, &self.bytes_of(member)) } else { Vec::new() };
                if let Some(hook) = hook {
                    let hooked = self.note(place, Action::Hooked, false);
                    let dropped = self.dropped(pair.place, member, false)?;
                    let remainder = (!moved_inside.is_empty()).then(|| self.dropped_parts(pair, member, moved_out));
                    let (step, arm) = (pair.step, pair.arm);
                    self.hookable.push(Hookable { step, arm, field: index, remainder: remainder.transpose()? });
                    let left = self.note(place, Action::Removed, true);
                    rescue = Some(Box::new(Rescue { hook, hooked, left, dropped, moved_out: moved_inside.clone() }));
                }
                let edge = Edge { is_unique, ..Edge::part(role) };
                let step = self.child_without(moved_inside, place, member.node, field.shape, edge)?;
                self.moves.extend(inside.map(|inside| (step, inside)));
                Source::Stored { offset: member.offset, step }
            }
            (None, ..) if is_unique => {
                let around = self.plan.steps[pair.step].node;
                let step = self.child(place, around, field.shape, Edge { is_unique, ..Edge::part(role) })?;
                self.moves.extend(inside.map(|inside| (step, inside)));
                Source::Stored { offset: 0, step }
            }
            (None, _, Some(hook)) => {
                note = Some(self.note(place, Action::Hooked, false));
                Source::Hook(hook)
            }
            (None, Feed::Ambiguous(reason), None) => Source::Refuse(self.keep(reason.clone())),
            (None, _, None) => match self.added(pair, field, default, unused)? {
                Ok(fallback) => {
                    note = Some(self.added_note(pair, field, place, fallback));
                    Source::Default(fallback)
                }
                Err(reason) => Source::Refuse(self.keep(reason)),
            },
        };
        // Emptying a column that may only have been renamed would leave it shorter than its siblings.
        let reset = reset.filter(|_| !(matches!(source, Source::Refuse(_)) && is_column(pair, field, feeds)));
        let unchanged = match feeds[index] {
            Feed::Member(at)
                if note.is_none()
                    && !is_unique
                    && self.layouts(pair.record.members[at].node, field.shape)? == Layouts::Same =>
            {
                Some(pair.record.members[at].offset)
            }
            _ => None,
        };
        Ok(FieldOp { field, label, source, unchanged, note, default, reset, none_replaced, rescue })
    }

    /// The first default that a field has.
    fn fallback(&self, pair: Pair<'_>, index: usize, feeds: &[Feed], moves: &Moves) -> Option<Fallback> {
        let (fields, owner) = (pair.native.fields, self.plan.steps[pair.step].shape);
        let field = &fields[index];
        match (field.default, field.len_of) {
            (Some(make), None) => Some(Fallback::Attribute(make)),
            (Some(make), Some(sibling)) => {
                // A sibling that is new as well is as long as the one that it names.
                let siblings = std::iter::successors(Some(sibling), |&sibling| fields[sibling].len_of);
                siblings.take(fields.len()).find_map(|sibling| {
                    let Feed::Member(at) = feeds[sibling] else {
                        return moves.to(sibling).map(|moved| Fallback::Column(make, moved.node, moved.offset));
                    };
                    Some(Fallback::Column(make, pair.record.members[at].node, pair.record.members[at].offset))
                })
            }
            _ if owner.lends_default && (owner.default.exists)() => Some(Fallback::Struct),
            _ => (field.type_default.exists)().then_some(Fallback::Type(field.type_default.make)),
        }
    }

    /// The default for a field that is not stored. The inner error says why it gets none.
    fn added(
        &mut self,
        pair: Pair<'_>,
        field: &'static Field,
        default: Option<Fallback>,
        unused: &[&Member],
    ) -> Result<Result<Fallback, String>> {
        let undeclared = unused.iter().filter(|member| !pair.native.declares_removed(&member.name));
        let may_be_renamed = field.default.is_none() && !self.plan.steps[pair.step].shape.is_table;
        for member in undeclared.filter(|_| may_be_renamed) {
            if self.same(member.node, field.shape)? {
                let advice = HintKind::Rename.advice(Some(&member.name));
                let old = &member.name;
                return Ok(Err(format!(
                    "this field is new, and the stored `{old}` of the same type is gone; {advice}"
                )));
            }
        }
        Ok(default.ok_or_else(|| match field.len_of {
            Some(sibling) => {
                format!("this column is new, and so is `{}`, which `len_of` names", pair.native.fields[sibling].name)
            }
            None if self.plan.steps[pair.step].shape.is_table => format!(
                "this key is new, and {} has no default; implement `Default` for it, or make the map in a `from_old` \
                 hook on the field that holds the map",
                field.shape.type_name()
            ),
            None => {
                let hint = self.hides_default(pair).then(|| format!("; or, {}", HintKind::StructDefault.advice(None)));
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
        let is_empty = field.default_is_empty.map_or_else(|| starts_empty(field.shape), |is_empty| is_empty());
        let is_loss = from == DefaultFrom::Type && !is_empty && field.shape.stored.size > 0;
        let is_stored_list = |member: &Member| matches!(self.schema.node(member.node).body, Body::Seq(Seq::List, _));
        let may_be_column =
            field.default.is_none() && is_list(field.shape) && pair.record.members.iter().any(is_stored_list);
        let hints = [
            may_be_column.then_some(HintKind::LenOf),
            (from == DefaultFrom::Type && self.hides_default(pair)).then_some(HintKind::StructDefault),
        ];
        let note = self.note(place, Action::Added(from), is_loss);
        self.plan.notes[note].hints.extend(hints.into_iter().flatten().map(|kind| PlannedHint { kind, removal: None }));
        note
    }

    /// Whether the struct may have a `Default` that its bounds hide from the derive.
    fn hides_default(&self, pair: Pair<'_>) -> bool {
        let owner = self.plan.steps[pair.step].shape;
        owner.generic && !(owner.default.exists)()
    }

    fn dropped(&mut self, place: Place, member: &Member, is_declared: bool) -> Result<Dropped> {
        let is_loss = !is_declared && self.schema.node(member.node).measure.size > 0;
        let [removed, read_by_hook] =
            [(Action::Removed, is_loss), (Action::ReadByHook, false)].map(|(action, is_loss)| {
                let note = self.note(place, action, is_loss);
                self.plan.notes[note].stored_name = Some(self.keep(member.name.to_string()).into());
                note
            });
        if place.step.is_some_and(|step| self.plan.steps[step].shape.is_table) {
            self.plan.notes[removed].remedy = Some(KEEP_KEY);
        }
        self.hold::<Dropped>(1);
        self.spend(0)?;
        Ok(Dropped { node: member.node, offset: member.offset, removed, read_by_hook })
    }

    /// Drops what remains of a stored field when some parts of it have moved out.
    fn dropped_parts(&mut self, pair: Pair<'_>, member: &Member, moved_out: &[Range<usize>]) -> Result<Vec<Dropped>> {
        let mut parts = Vec::new();
        self.remainder(member.clone(), moved_out, &mut parts)?;
        parts.iter().map(|part| self.dropped(pair.place, part, pair.native.declares_removed(&part.name))).collect()
    }

    /// Remembers each added field beside each lost one, to try them as a rename when the plan is done.
    fn suspect_renames(&mut self, ops: &[FieldOp], dropped: &[Dropped]) {
        let added = ops.iter().filter(|op| matches!(op.source, Source::Default(_)));
        let lost = dropped.iter().filter(|dropped| self.plan.notes[dropped.removed].is_loss);
        let suspects = added.filter_map(|op| Some((op.note?, op.field.shape))).flat_map(|(added, shape)| {
            lost.clone().map(move |&Dropped { removed, node, .. }| Suspect { added, shape, removed, node })
        });
        self.suspects.extend(suspects.take(MAX_SUSPECTS - self.suspects.len()));
    }

    /// Hands each field that no rule converts to its hook.
    pub fn apply_hooks(&mut self) {
        if self.hookable.is_empty() {
            return;
        }
        let refuses = self.plan.refusals();
        for Hookable { step, arm, field, remainder } in self.hookable.drain(..) {
            let op = match &mut self.plan.steps[step].op {
                Op::Fields(op) => &mut **op,
                Op::Variants(arms) => match &mut arms[arm] {
                    Arm::To(_, op) => op,
                    Arm::Refuse(_) => continue,
                },
                _ => continue,
            };
            if matches!(op.fields[field].source, Source::Stored { step, .. } if refuses[step])
                && let Some(rescue) = op.fields[field].rescue.take()
            {
                let Rescue { hook, hooked, dropped, .. } = *rescue;
                (op.fields[field].source, op.fields[field].note) = (Source::Hook(hook), Some(hooked));
                op.dropped.extend(remainder.unwrap_or_else(|| vec![dropped]));
                op.hooked = true;
            }
        }
    }
}

/// Whether a field is a list with no `len_of`, beside another list that keeps its stored rows.
fn is_column(pair: Pair<'_>, field: &Field, feeds: &[Feed]) -> bool {
    let mut kept = pair.native.fields.iter().zip(feeds).filter(|(_, feed)| matches!(feed, Feed::Member(_)));
    field.len_of.is_none() && is_list(field.shape) && kept.any(|(sibling, _)| is_list(sibling.shape))
}

/// Whether the default of a type is `None` or an empty collection.
fn starts_empty(shape: &Shape) -> bool {
    match shape.form {
        // A cell has the default of the type inside. A type with an adapter has one of its own,
        // whatever it is stored as, and its inner shape has none.
        Form::Via(inner) => (inner.default.exists)() && starts_empty(inner),
        form => matches!(form, Form::Option(_) | Form::Seq(..)),
    }
}

fn is_list(shape: &'static Shape) -> bool {
    matches!(shape.resolved().form, Form::Seq(Seq::List, _))
}
