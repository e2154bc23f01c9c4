//! Finds what is lost when several fields of a struct each load a part of one stored value.
//!
//! One field's load may drop what another's keeps. So while such a struct is built, a dropped field is only written
//! down, and so is each load that dropped one. Afterwards, a stored field is lost if every load that reached it
//! dropped it. Until then those loads have taken nothing, so any other code that meets the data reports it as lost.

use super::taken::FRAME;
use super::tally::{CounterId, Pending};
use super::{Old, Run, forbidden_removal};
use crate::error::Result;
use crate::stack::{Pass, Room};
use crate::stored::{Body, Raw};
use crate::upgrade::plan::*;

/// The struct that is being built, for which dropped fields are written down.
#[derive(Clone, Copy)]
pub(super) struct Split {
    /// How many scopes were open, and how many loads were running, when it began.
    pub scopes: u32,
    pub loads: u32,
    /// The position of its first pending entry in the tally.
    pub first: usize,
}

/// What a pending entry says about a stored value.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// A hook loaded it.
    Loaded,
    /// The rules matched it with a field of the struct.
    Matched,
    /// A hook's load dropped it. The counter is for the loss.
    Dropped(CounterId),
    /// The rules dropped it. The counters are for the loss, and for a hook having read it.
    Unmatched(CounterId, CounterId),
}

impl Run<'_> {
    /// Starts to postpone dropped fields, if the fields of `old` may share a value. The result is for `end_split`.
    pub(super) fn begin_split(&self, old: Old<'_>) -> Option<Option<Split>> {
        old.fields.is_some_and(|op| self.may_split(op)).then(|| self.session.begin_split())
    }

    /// Ends what `begin_split` began. If the fields were made, it counts what none of them kept.
    pub(super) fn end_split(&self, old: Old<'_>, outer: Option<Option<Split>>, is_made: bool) -> Result<()> {
        match old.fields.zip(outer.map(|outer| self.session.end_split(outer))) {
            Some((op, pending)) if is_made && !pending.is_empty() => self.count_pending(old, op, pending),
            _ => Ok(()),
        }
    }

    fn count_pending(&self, old: Old<'_>, op: &FieldsOp, mut pending: Vec<Pending>) -> Result<()> {
        for field in &op.fields {
            // A new struct that fields move into reads the stored struct around it, but does not answer for all of it.
            if let Source::Stored { offset, step } = field.source
                && self.plan.steps[step].node != old.step.node
            {
                pending.push(Pending::new(old.raw().part(self.plan.steps[step].node, offset), Event::Matched));
            }
        }
        pending.sort_unstable_by_key(Pending::key);
        self.settle(old.raw(), &pending, 0, self.session.reader.room())?;
        // A field that has moved into the struct lies outside it, where nothing is known to keep its parts.
        for entry in pending.iter().filter(|entry| !entry.is_settled.get()) {
            self.count_event(entry.event, false)?;
        }
        for entry in pending.iter().filter(|entry| matches!(entry.event, Event::Loaded)) {
            self.session.take(self.raw(entry.node, entry.at).span());
        }
        Ok(())
    }

    /// Whether a hook makes one field, and another field may keep a part of the same stored value.
    fn may_split(&self, op: &FieldsOp) -> bool {
        let may_keep_part = |field: &&FieldOp| match field.source {
            Source::Hook(_) => true,
            Source::Stored { step, .. } => !matches!(self.plan.steps[step].op, Op::Same | Op::Number(_)),
            _ => false,
        };
        op.hooked && op.fields.iter().filter(may_keep_part).nth(1).is_some()
    }

    /// Counts the dropped fields in a stored value. `keepers` is the number of loads that have reached it.
    fn settle(&self, raw: Raw<'_>, pending: &[Pending], mut keepers: isize, mut room: &Room) -> Result<()> {
        let key = (raw.at, raw.node);
        let here = pending[pending.partition_point(|entry| entry.key() < key)..].iter();
        let here = here.take_while(|entry| entry.key() == key);
        for entry in here.clone() {
            keepers += if matches!(entry.event, Event::Loaded | Event::Matched) { 1 } else { -1 };
        }
        keepers += isize::from(self.session.taken.has_all(raw.span()));
        for entry in here {
            self.count_event(entry.event, keepers > 0)?;
            entry.is_settled.set(true);
        }
        if raw.span().is_empty() {
            return Ok(());
        }
        room.descend(FRAME, |&mut room| {
            let settle = |part| self.settle(part, pending, keepers, room);
            let variant = match *raw.body() {
                Body::Leaf(_) => return Ok(()),
                Body::Boxed(inner) => return settle(raw.target(inner)),
                Body::Option(inner) => return raw.payload(inner).map_or(Ok(()), settle),
                Body::Array(..) | Body::Seq(..) => {
                    let mut rows =
                        raw.rows().filter(|rows| rows.stride > 0).into_iter().flat_map(|rows| rows.iter().enumerate());
                    return rows.try_for_each(|(index, row)| settle(row).map_err(|error| error.in_row(index)));
                }
                Body::Struct(_) => "",
                Body::Enum(ref cases) => &raw.case(cases).1.name,
            };
            raw.record().iter().flat_map(|record| &record.members).try_for_each(|member| {
                settle(raw.member(member)).map_err(|error| error.in_field(&member.name).in_field(variant))
            })
        })
    }

    fn count_event(&self, event: Event, is_kept: bool) -> Result<()> {
        match event {
            Event::Dropped(_) | Event::Unmatched(..) if !is_kept && self.strict => return Err(forbidden_removal()),
            Event::Dropped(lost) | Event::Unmatched(lost, _) if !is_kept => self.session.tally.add(lost, 1),
            Event::Unmatched(_, read) => self.session.tally.add(read, 1),
            _ => {}
        }
        Ok(())
    }

    /// Writes down a dropped field that another field may keep. Returns `false` if it is to be counted now.
    pub(super) fn postpone(&self, field: Raw<'_>, dropped: &Dropped) -> bool {
        let [lost, read] = [dropped.removed, dropped.read_by_hook].map(|note| self.active.first_counter + note);
        let event =
            if self.session.is_loading_for_split() { Event::Dropped(lost) } else { Event::Unmatched(lost, read) };
        self.session.may_postpone() && self.session.postpone(Pending::new(field, event))
    }
}
