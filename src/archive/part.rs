//! Loads one part of a manager, without reading the rest.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use super::Archive;
use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::impls::bisect;
use crate::limits::over_budget;
use crate::stack::Room;
use crate::stored::{Body, Raw, Rows, Schema, root_of, validate_part};
use crate::typed::{Relayout, Serializer, with_room_for};
use crate::upgrade::{Policy, Report, Settings, Value, upgrade};

/// A place in a manager, from [`Archive::part`]. Go down to a row or a field, and [`load`](Part::load) that alone.
///
/// Only the way to the part and the part itself are read and validated, and only the part is upgraded. So the hooks and
/// attributes of the types around it do not run, and fields go by their stored names. Each step looks through boxes, and
/// through an `Option` that is `Some`.
///
/// ```
/// use relayout::{Archive, Relayout};
///
/// #[derive(Relayout)]
/// struct Old { health: u8 }
/// #[derive(Relayout)]
/// struct New { health: f32, armour: Option<u8> }
///
/// let bytes = relayout::to_bytes(&vec![Old { health: 90 }, Old { health: 15 }])?;
/// let archive = Archive::from_bytes(&bytes)?;
/// let second: New = archive.part("root")?.element(1)?.load()?;
/// assert_eq!(second.health, 15.0);
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Clone)]
pub struct Part<'a> {
    /// It lies inside its blob, but has not been validated.
    raw: Raw<'a>,
    settings: &'a Settings<'a>,
    /// The memory that a load may allocate.
    budget: u64,
    path: String,
}

impl Archive<'_> {
    /// Finds a manager, so that a part of it can be loaded alone, whether or not its type has changed.
    ///
    /// A compressed manager is unpacked whole, and kept. The checksum is checked as for a [`view`](Archive::view).
    /// Fails with [`Missing`](ErrorKind::Missing), [`Damaged`](ErrorKind::Damaged), [`TooNew`](ErrorKind::TooNew) or
    /// [`Limit`](ErrorKind::Limit).
    pub fn part(&self, name: &str) -> Result<Part<'_>> {
        let (raw, budget) =
            self.manager(name)?.unvalidated(self.checks_content).map_err(|error| error.in_field(name))?;
        Ok(Part { raw, settings: &self.settings, budget, path: name.to_owned() })
    }
}

impl<'a> Part<'a> {
    /// A field of a struct or variant, by its stored name. Unnamed fields are named "0", "1" and so on.
    ///
    /// Fails with [`Missing`](ErrorKind::Missing), listing the fields there are.
    pub fn field(&self, name: &str) -> Result<Part<'a>> {
        let raw = self.inside(|raw| {
            let record = raw.seek_record()?;
            let member = record.and_then(|record| record.members.get(record.position(name)?));
            member.map(|member| raw.member(member)).ok_or_else(|| raw.no_field(name, record))
        })?;
        Ok(Part { raw, path: format!("{}.{name}", self.path), ..*self })
    }

    /// The number of elements or entries. Fails with [`Missing`](ErrorKind::Missing) if it is not an array or a
    /// collection.
    #[allow(clippy::len_without_is_empty, reason = "a part may have no length at all")]
    pub fn len(&self) -> Result<usize> {
        self.inside(|raw| raw.seek_rows()?.map(|rows| rows.len).ok_or_else(|| not_a(raw, "collection")))
    }

    /// An element of an array or collection. That of a map is the pair of a key and its value.
    ///
    /// Fails with [`Missing`](ErrorKind::Missing) if there is none at `index`.
    pub fn element(&self, index: usize) -> Result<Part<'a>> {
        let raw = self.inside(|raw| match raw.seek_rows()? {
            Some(rows) if index < rows.len => Ok(rows.at(index)),
            rows => Err(raw.no_element(index, rows)),
        })?;
        Ok(Part { raw, path: format!("{}[{index}]", self.path), ..*self })
    }

    /// The value of a map under `key`, which has today's key type or is a `str`.
    ///
    /// This is a binary search if the keys were stored as that type. Otherwise the whole map is validated and each key is
    /// upgraded in turn, which can take longer than loading the map. Fails with [`Missing`](ErrorKind::Missing) if there
    /// is no such key, and as [`load`](Part::load) does.
    pub fn get<Q: ToOwned<Owned: Relayout + PartialEq> + ?Sized>(&self, key: &Q) -> Result<Part<'a>> {
        let index = self.inside(|map| {
            let found = self.position(map, &key.to_owned())?;
            found.ok_or_else(|| Error::new(ErrorKind::Missing, "the stored map has no such key"))
        })?;
        self.element(index)?.field("1")
    }

    /// Validates the part, and shows it through its stored schema.
    pub fn value(&self) -> Result<Value<'a>> {
        Value::validated(self.raw, self.settings, self.budget).map_err(|error| error.in_field(&self.path))
    }

    /// Loads the part, upgrading it if `T` has changed. Each loss is logged as a warning. Fails as [`Archive::load`]
    /// does.
    pub fn load<T: Relayout>(&self) -> Result<T> {
        let (value, report) = self.load_with(self.settings.policy)?;
        report.log_losses();
        Ok(value)
    }

    /// Loads the part under a policy, and reports what the upgrade did. Fails as [`Archive::load`] does.
    pub fn load_with<T: Relayout>(&self, policy: Policy) -> Result<(T, Report)> {
        let value = self.value()?;
        with_room_for::<T, _>(|| upgrade(value, policy, &self.path))?.map_err(|error| error.in_field(&self.path))
    }

    /// Takes one step, from what this part holds inside any boxes and options.
    fn inside<R>(&self, step: impl FnOnce(Raw<'a>) -> Result<R>) -> Result<R> {
        self.raw.seek_inside().and_then(step).map_err(|error| error.in_field(&self.path))
    }

    /// Finds the entry of `map` that has this key.
    fn position<K: Relayout + PartialEq>(&self, map: Raw<'a>, key: &K) -> Result<Option<usize>> {
        let (entries, seq) = match (map.seek_rows()?, map.body()) {
            (Some(entries), Body::Seq(seq, _)) if seq.is_map() => (entries, *seq),
            _ => return Err(not_a(map, "map")),
        };
        let keys = Rows { first: entries.first.part(map.schema.key_of(seq, entries.first.node), 0), ..entries };
        // Keys of no size are all alike, so a map has at most one, whatever length it claims.
        let len = if keys.stride == 0 { keys.len.min(1) } else { keys.len };
        let own = Schema::of::<K>()?;
        if !map.schema.has_type(keys.first.node, &own) {
            return self.position_among_old(map, Rows { len, ..keys }, key);
        }
        let mut blob = Bytes::new();
        Serializer::new(&mut blob, None, self.settings.limits, &self.settings.context).root(key)?;
        // The two schemas give the key one layout, so the stored one can read both.
        let wanted = Raw { schema: map.schema, node: keys.first.node, ..root_of(&own, &blob)? };
        let index = map.part(map.node, 8).list(map.node).first;
        let row_of = |rank: usize| if seq.has_index() { index.u32(rank.wrapping_mul(4)) as usize } else { rank };
        let compare = |rank| -> Result<Ordering> {
            if row_of(rank) >= len {
                return Err(Error::damaged("an index names an entry that is not there"));
            }
            let stored = keys.at(row_of(rank));
            validate_part(stored, self.settings.limits.depth, self.budget)?;
            stored.compare(&wanted, &Room::new())
        };
        Ok(bisect(len, compare)?.map(row_of))
    }

    /// Upgrades each of the `keys` of `map` in turn, until one equals `key`.
    fn position_among_old<K: Relayout + PartialEq>(
        &self,
        map: Raw<'a>,
        keys: Rows<'a>,
        key: &K,
    ) -> Result<Option<usize>> {
        // If each key were validated alone, forged keys could all point to one large value, which each would then read.
        let map = Value::validated(map, self.settings, self.budget)?;
        // Each key's upgrade is planned anew, which takes longer the larger its stored type is.
        let (work, mut work_left) = (description_len(keys.first), self.budget);
        for (index, stored) in keys.iter().enumerate() {
            work_left = work_left.checked_sub(work).ok_or_else(|| over_budget(self.budget))?;
            // The key is a part of `map`, so it has been validated.
            if Value::new(stored, map.origin).load::<K>().map_err(|error| error.in_row(index))? == *key {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

/// The bytes of the schema that describe the type of `raw`, and the types inside it.
fn description_len(raw: Raw<'_>) -> u64 {
    let (mut pending, mut seen, mut len) = (vec![raw.node], BTreeSet::new(), 0);
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            let node = raw.schema.node(id);
            len += (node.label().len() + node.body.children().count() * size_of::<u32>()) as u64;
            pending.extend(node.body.children());
        }
    }
    len
}

#[cold]
fn not_a(raw: Raw<'_>, what: &str) -> Error {
    Error::new(ErrorKind::Missing, format_args!("the stored {} is not a {what}", raw.schema.type_name(raw.node)))
}

impl fmt::Debug for Part<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stored = self.raw.schema.type_name(self.raw.node);
        f.debug_struct("Part").field("path", &self.path).field("stored", &stored).finish_non_exhaustive()
    }
}
