//! Stored data, read through its stored schema with no Rust type.

use std::fmt;

use super::session::{Origin, Settings};
use super::trail::Trail;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::stack::{Pass, Room};
use crate::stored::{Body, Kind, Leaf, Raw, Rows, Scalar, Visitor, tag_size, validate_part, walk};

/// A stored value, seen through the schema stored with it. No Rust type is needed.
///
/// Get one from [`Archive::value`](crate::Archive::value), or in a hook. It is validated before it
/// is handed out, borrows the archive, and is cheap to copy. Boxes are looked through.
///
/// A hook *takes* data with [`load`](Value::load), [`scalar`](Value::scalar), [`as_str`](Value::as_str),
/// [`variant`](Value::variant) or [`visit`](Value::visit). Stored data that has no place in today's
/// type is a loss unless a hook took it. Finding a field or an element does not take it.
///
/// ```
/// #[derive(relayout::Relayout)]
/// struct Actor { name: String, health: u8 }
///
/// let bytes = relayout::to_bytes(&vec![Actor { name: "Ada".into(), health: 90 }])?;
/// let archive = relayout::Archive::from_bytes(&bytes)?;
/// let actor = archive.value("root")?.element(0)?;
/// assert_eq!(actor.field("name")?.as_str(), Some("Ada"));
/// assert_eq!(actor.field("health")?.load::<f32>()?, 90.0);
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// Invariant: this is not a box, and it has been validated with all that it points to. The rest of the blob may be
    /// invalid.
    pub(crate) raw: Raw<'a>,
    pub(crate) origin: Origin<'a>,
    /// In the hook of a type, the path from the value that the hook was given.
    pub(super) trail: Option<Trail>,
}

impl<'a> Value<'a> {
    pub(crate) fn new(raw: Raw<'a>, origin: Origin<'a>) -> Value<'a> {
        Value { raw: raw.unboxed(), origin, trail: None }
    }

    /// A value inside this one. `name` is that of its field, "[]" for an element, or nothing.
    fn part(&self, raw: Raw<'a>, name: &str) -> Value<'a> {
        let trail = self.trail.zip(self.origin.session).map(|(trail, session)| {
            let variant = if let Body::Enum(cases) = self.raw.body() { &*self.raw.case(cases).1.name } else { "" };
            let parts = [variant, name].into_iter().filter(|part| !part.is_empty());
            parts.fold(trail, |trail, part| session.trails.then(trail, part))
        });
        Value { trail, ..Value::new(raw, self.origin) }
    }

    /// Validates a value in an aligned blob. Loading it may then allocate what is left of `budget`.
    pub(crate) fn validated(raw: Raw<'a>, settings: &'a Settings<'a>, budget: u64) -> Result<Value<'a>> {
        let budget = validate_part(raw, settings.limits.depth, budget)?;
        Ok(Value::new(raw, Origin { settings, budget, session: None }))
    }

    /// What sort of thing it is.
    pub fn kind(&self) -> Kind {
        self.raw.body().kind()
    }

    /// Its type as Rust-like text, for display only: types of one layout share one name.
    pub fn type_name(&self) -> String {
        self.raw.schema.type_name(self.raw.node)
    }

    /// The `revision` that its type was stored with; 0 if it had none.
    pub fn revision(&self) -> u32 {
        self.raw.info().revision
    }

    /// What the caller lent to the archive.
    pub fn context(&self) -> &'a Context<'a> {
        &self.origin.settings.context
    }

    /// The value, if it has no parts. A stored `None` gives [`Scalar::None`].
    pub fn scalar(&self) -> Option<Scalar<'a>> {
        let scalar = match *self.raw.body() {
            Body::Leaf(leaf) => self.raw.scalar(leaf),
            Body::Option(inner) if self.raw.payload(inner).is_none() => Scalar::None,
            _ => return None,
        };
        self.take_whole();
        Some(scalar)
    }

    /// The text, if it is a string.
    pub fn as_str(&self) -> Option<&'a str> {
        match self.raw.body() {
            Body::Leaf(Leaf::Str) => str::from_utf8(self.raw.text_bytes()).ok().inspect(|_| self.take_whole()),
            _ => None,
        }
    }

    /// The value inside, if it is an `Option` that is `Some`.
    pub fn some(&self) -> Option<Value<'a>> {
        let Body::Option(inner) = *self.raw.body() else { return None };
        self.take_first(1);
        self.raw.payload(inner).map(|payload| self.part(payload, ""))
    }

    /// The name of the variant, if it is an enum.
    pub fn variant(&self) -> Option<&'a str> {
        let Body::Enum(cases) = self.raw.body() else { return None };
        self.take_first(tag_size(cases.len()));
        Some(&self.raw.case(cases).1.name)
    }

    /// A field of a struct or variant. Unnamed fields are named "0", "1" and so on.
    ///
    /// Fails with [`Missing`](crate::ErrorKind::Missing), listing the fields there are.
    pub fn field(&self, name: &str) -> Result<Value<'a>> {
        let record = self.raw.record();
        match record.and_then(|record| record.members.get(record.position(name)?)) {
            Some(member) => Ok(self.part(self.raw.member(member), name)),
            None => Err(self.raw.no_field(name, record)),
        }
    }

    /// The fields of a struct or variant, with their names. Empty for anything else.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let this = *self;
        let members = self.raw.record().map_or(&[][..], |record| &record.members);
        members.iter().map(move |member| (&*member.name, this.part(this.raw.member(member), &member.name)))
    }

    /// The number of elements or entries, if it is an array or a collection.
    #[allow(clippy::len_without_is_empty, reason = "a value may have no length at all")]
    pub fn len(&self) -> Option<usize> {
        self.counted_rows().map(|rows| rows.len)
    }

    /// An element of an array or collection. That of a map is the pair of a key and its value.
    ///
    /// Fails with [`Missing`](crate::ErrorKind::Missing) if there is none at `index`.
    pub fn element(&self, index: usize) -> Result<Value<'a>> {
        match self.counted_rows() {
            Some(rows) if index < rows.len => Ok(self.part(rows.at(index), "[]")),
            rows => Err(self.raw.no_element(index, rows)),
        }
    }

    /// The elements of an array or collection, in stored order. Empty for anything else.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = Value<'a>> + DoubleEndedIterator + use<'a> {
        let this = *self;
        let rows = self.counted_rows().unwrap_or(Rows { first: self.raw, len: 0, stride: 0 });
        rows.iter().map(move |element| this.part(element, "[]"))
    }

    /// The keys and values of a map, in stored order. Empty for anything else.
    pub fn entries(&self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> + use<'a> {
        let entries = self.elements().take(if self.kind() == Kind::Map { usize::MAX } else { 0 });
        entries.filter_map(|entry| {
            let mut pair = entry.fields().map(|(_, value)| value);
            pair.next().zip(pair.next())
        })
    }

    /// Walks the value, giving the events that [`visit`](crate::visit::visit) gave before it was
    /// stored. Fails only if the visitor does.
    pub fn visit<V: Visitor + ?Sized>(&self, visitor: &mut V) -> Result<()> {
        walk(self.raw, visitor, &self.room()).inspect(|()| self.take_whole())
    }

    /// The stack that a walk over the value may count on. In a hook, the load has used some already.
    pub(crate) fn room(&self) -> Room {
        self.origin.session.map_or_else(Room::new, |session| session.reader.room().nested())
    }

    /// The elements, for a caller who learns their number. If they hold no data, that takes the list.
    fn counted_rows(&self) -> Option<Rows<'a>> {
        let rows = self.raw.rows()?;
        if rows.len == 0 || rows.stride == 0 {
            self.take_whole();
        }
        Some(rows)
    }

    /// In a hook, notes that the hook has taken the value and all that is inside it.
    pub(crate) fn take_whole(&self) {
        self.take_first(self.raw.span().len());
    }

    fn take_first(&self, bytes: usize) {
        if let Some(session) = self.origin.session {
            session.take(self.raw.at..self.raw.at + bytes);
        }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Printing a field in a hook does not count as taking it.
        Printed(Value { origin: Origin { session: None, ..self.origin }, ..*self }, &self.room()).fmt(f)
    }
}

/// A value that is being printed, and the stack that is left for it.
struct Printed<'a>(Value<'a>, &'a Room);

/// The most stack that printing takes for one level of a value, with the formatter's own frames.
const PRINTING_FRAME: usize = 4096;

impl fmt::Debug for Printed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Printed(this, mut room) = *self;
        let part = |value| Printed(value, self.1);
        let mut print = || match (this.scalar(), this.kind()) {
            (Some(scalar), _) => scalar.fmt(f),
            (_, Kind::Option) => this.some().map(part).fmt(f),
            (_, Kind::Map) => {
                f.debug_map().entries(this.entries().map(|(key, value)| (part(key), part(value)))).finish()
            }
            (_, Kind::Struct | Kind::Enum) => {
                let name = this.variant().unwrap_or(&this.raw.info().name).escape_debug().to_string();
                let mut fields = f.debug_struct(&name);
                for (name, value) in this.fields() {
                    fields.field(&name.escape_debug().to_string(), &part(value));
                }
                fields.finish()
            }
            _ => f.debug_list().entries(this.elements().map(part)).finish(),
        };
        room.descend(PRINTING_FRAME, |_| Ok::<_, Error>(print())).unwrap_or(Err(fmt::Error))
    }
}
