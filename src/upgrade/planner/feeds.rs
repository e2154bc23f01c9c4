//! Pairs the fields of a stored struct or variant with those of a native one.

use super::names::{Names, Naming, Owner, owners};
use crate::error::name_list;
use crate::stored::{Record, Style};
use crate::typed::{Field, Form, Shape};

/// The fields of a native struct or variant.
#[derive(Clone, Copy)]
pub(super) struct NativeFields {
    pub style: Style,
    pub fields: &'static [Field],
    /// The stored names that are declared as removed.
    pub removed: &'static [&'static str],
}

/// What feeds a native field.
#[derive(Clone, PartialEq)]
pub(super) enum Feed {
    Nothing,
    /// The stored field at this position.
    Member(usize),
    /// Its name and aliases do not settle it, for this reason.
    Ambiguous(String),
}

/// Why two sets of fields cannot be paired at all.
pub(super) enum Unpaired {
    /// Only one of two ranges includes its end.
    RangeEnd,
    NoSharedName,
    OtherCount,
}

impl NativeFields {
    /// The fields of a shape, if it is a struct.
    pub fn of(shape: &Shape) -> Option<NativeFields> {
        let Form::Struct(style, fields) = shape.form else { return None };
        Some(NativeFields { style, fields, removed: shape.removed })
    }

    /// Whether these fields are named, and know one of the stored names: as their own, as an alias,
    /// or as removed.
    pub fn shares_name(self, record: &Record) -> bool {
        let is_known = |name: &str| {
            self.fields.iter().any(|field| field.name == name || field.aliases.contains(&name))
                || (record.style.is_named() && self.removed.contains(&name))
        };
        self.style.is_named() && record.names().any(is_known)
    }

    /// Whether a stored field is declared as removed, or is a part of one that is.
    pub fn declares_removed(self, path: &str) -> bool {
        let rests = self.removed.iter().filter_map(|removed| path.strip_prefix(removed));
        rests.into_iter().any(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether any of the fields may have moved, or hold one that may have.
    pub fn has_paths(self) -> bool {
        self.style.is_named() && Field::have_paths(self.fields)
    }

    pub fn has_hook(self) -> bool {
        self.fields.iter().any(|field| field.from_old.is_some())
    }

    /// Whether the fields from `start` on each have an attribute that gives them a value when new.
    pub fn are_explicit_from(self, start: usize) -> bool {
        let is_explicit = |field: &Field| field.default.is_some() || field.from_old.is_some();
        self.fields.get(start..).is_some_and(|added| added.iter().all(is_explicit))
    }

    /// The positions of the stored fields that feed the first native ones in turn, if the fields
    /// can be matched in that way. Unnamed fields may have been added to.
    pub fn by_position(self, record: &Record) -> Option<Vec<usize>> {
        let (stored, native) = (record.members.len(), self.fields.len());
        if stored > native + self.removed.len() {
            return None;
        }
        // Unnamed fields are numbered afresh after a removal, so as many as today's are today's.
        let is_current = !record.style.is_named() && stored == native;
        let kept = record.names().enumerate().filter(|(_, name)| is_current || !self.removed.contains(name));
        let kept = Vec::from_iter(kept.map(|(position, _)| position));
        // After several removals in turn, only the first layout has its fields at the declared positions.
        let positions = self.removed_positions();
        if !record.style.is_named() && !is_current && stored - kept.len() < positions {
            return None;
        }
        let is_extended =
            !record.style.is_named() && !self.style.is_named() && positions == 0 && self.are_explicit_from(kept.len());
        (kept.len() == native || is_extended).then_some(kept)
    }

    /// How many unnamed fields are declared as removed.
    fn removed_positions(self) -> usize {
        self.removed.iter().filter(|name| name.parse::<usize>().is_ok()).count()
    }

    /// Whether these named fields can be the unnamed stored ones in turn, followed by new ones with defaults. A
    /// hook may have been written to pair them in another way, so there must be none.
    pub fn extend_tuple(self, record: &Record) -> bool {
        let len = record.members.len();
        // A default before a field that has none suggests that the new field is not at the end.
        let has_default = self.fields.iter().map(|field| field.default.is_some());
        has_default.is_sorted()
            && !record.style.is_named()
            && self.style.is_named()
            && len > 0
            && self.removed_positions() == 0
            && !self.has_hook()
            && self.are_explicit_from(len)
    }

    /// What feeds each native field. `has_migrate` says that the type's hook will see the stored value.
    pub fn feeds(self, record: &Record, naming: Naming, has_migrate: bool) -> Result<Vec<Feed>, Unpaired> {
        let both_named = record.style.is_named() && self.style.is_named();
        if both_named && record.style != self.style {
            return Err(Unpaired::RangeEnd);
        }
        if !self.shares_name(record) {
            let extended = || (!has_migrate && self.extend_tuple(record)).then(|| (0..record.members.len()).collect());
            if !both_named && let Some(kept) = self.by_position(record).or_else(extended) {
                let feed = |index: usize| kept.get(index).map_or(Feed::Nothing, |&at| Feed::Member(at));
                return Ok((0..self.fields.len()).map(feed).collect());
            }
            if !(has_migrate || self.has_hook() || record.members.is_empty() || self.fields.is_empty()) {
                return Err(if both_named { Unpaired::NoSharedName } else { Unpaired::OtherCount });
            }
        }
        Ok(self.by_name(record, naming))
    }

    pub fn by_name(self, record: &Record, naming: Naming) -> Vec<Feed> {
        let fields = self.fields;
        let names = fields.iter().map(|field| Names { name: field.name, aliases: field.aliases });
        let mut feeds =
            Vec::from_iter(fields.iter().map(|field| record.position(field.name).map_or(Feed::Nothing, Feed::Member)));

        let owners = owners(naming, names, |name| record.position(name).is_some());
        for (feed, owner) in feeds.iter_mut().zip(&owners) {
            match owner {
                Owner::Namesake => {}
                Owner::Renamed(_) => *feed = Feed::Nothing,
                Owner::Unclear(reason) => *feed = Feed::Ambiguous(reason.clone()),
            }
        }
        for (field, owner) in fields.iter().zip(&owners) {
            if let (&Owner::Renamed(to), Some(at)) = (owner, record.position(field.name))
                && feeds[to] == Feed::Nothing
            {
                feeds[to] = Feed::Member(at);
            }
        }

        // A document's field with an alias whose owner is unclear is not new, so it is refused for the same reason.
        for (namesake, owner) in fields.iter().zip(&owners).filter(|_| naming == Naming::DocumentFields) {
            let (Owner::Unclear(reason), None) = (owner, namesake.from_old) else { continue };
            for (field, feed) in fields.iter().zip(&mut feeds) {
                if *feed == Feed::Nothing && field.aliases.contains(&namesake.name) {
                    *feed = Feed::Ambiguous(reason.clone());
                }
            }
        }

        // The fields that are still unfed try those aliases that are no field's name today.
        let unfed =
            (0..fields.len()).filter(|&index| feeds[index] == Feed::Nothing && !fields[index].aliases.is_empty());
        let unfed = Vec::from_iter(unfed);
        for &index in &unfed {
            let is_old =
                |name: &str| fields[index].aliases.contains(&name) && fields.iter().all(|field| field.name != name);
            let is_shared =
                |name: &str| unfed.iter().any(|&other| other != index && fields[other].aliases.contains(&name));
            feeds[index] = match Vec::from_iter(record.names().enumerate().filter(|&(_, name)| is_old(name)))[..] {
                [] => Feed::Nothing,
                [(at, name)] if !is_shared(name) => Feed::Member(at),
                [(_, name)] => Feed::Ambiguous(format!("two fields have the alias `{name}`; remove it from one")),
                ref several => Feed::Ambiguous(format!(
                    "the aliases {} each match a stored field; remove all but one, or write a `from_old` hook",
                    name_list(several.iter().map(|&(_, name)| name))
                )),
            };
        }
        feeds
    }
}
