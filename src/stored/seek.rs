//! Finds a value in a blob that has not been validated, and checks only the steps that lead to it.
//!
//! Each step starts at a value that lies inside the blob, and ends at another.

use super::raw::{Raw, Rows};
use super::schema::{Body, Record};
use super::validate::{invalid, stray_pointer};
use crate::error::{Error, ErrorKind, Result, name_list};

impl<'a> Raw<'a> {
    /// Follows boxes, and options that are `Some`, until it reaches any other value.
    pub fn seek_inside(mut self) -> Result<Raw<'a>> {
        // A target lies before its pointer, and a type cannot contain itself but through a pointer, so this ends.
        loop {
            self = match *self.body() {
                Body::Boxed(inner) => self.target(inner).array(inner, 1).before(self)?.first,
                Body::Option(inner) => match self.read(0) {
                    [0] => return Ok(self),
                    [1] => self.part(inner, self.schema.payload_offset(inner)),
                    [tag] => return Err(invalid(tag.into(), "the tag of an option")),
                },
                _ => return Ok(self),
            };
        }
    }

    /// Returns the fields of this value, if it is a struct or an enum.
    pub fn seek_record(self) -> Result<Option<&'a Record>> {
        match self.body() {
            Body::Enum(cases) if self.tag(cases.len()) >= cases.len() => {
                Err(invalid(self.tag(cases.len()) as u32, "the tag of a variant"))
            }
            _ => Ok(self.record()),
        }
    }

    /// Returns the elements of this value, if it is an array or a collection.
    pub fn seek_rows(self) -> Result<Option<Rows<'a>>> {
        match *self.body() {
            Body::Seq(_, element) => self.list(element).before(self).map(Some),
            _ => Ok(self.rows()),
        }
    }

    /// The error for a field that is not among this value's own, which are `record`.
    #[cold]
    pub fn no_field(self, name: &str, record: Option<&Record>) -> Error {
        let (stored, names) = (self.schema.type_name(self.node), name_list(record.into_iter().flat_map(Record::names)));
        if self.rows().is_some() {
            let message =
                format_args!("the stored {stored} has no field `{name}`; it has elements, which `element` reads");
            return Error::new(ErrorKind::Missing, message);
        }
        Error::new(ErrorKind::Missing, format_args!("the stored {stored} has no field `{name}`; its fields: {names}"))
    }

    /// The error for an element that is not among this value's own, which are `rows`.
    #[cold]
    pub fn no_element(self, index: usize, rows: Option<Rows<'_>>) -> Error {
        if let Some(name) =
            self.seek_record().ok().flatten().and_then(|record| record.names().nth(index).or(record.names().next()))
        {
            let stored = self.schema.type_name(self.node);
            let message = format_args!(
                "the stored {stored} has no element {index}; it has fields, which `field({name:?})` and the like read"
            );
            return Error::new(ErrorKind::Missing, message);
        }
        let (stored, len) = (self.schema.type_name(self.node), rows.map_or(0, |rows| rows.len));
        Error::new(ErrorKind::Missing, format_args!("the stored {stored} has no element {index}; it has {len}"))
    }
}

impl<'a> Rows<'a> {
    /// Checks that the rows end before the pointer that leads to them.
    fn before(self, pointer: Raw<'_>) -> Result<Rows<'a>> {
        let end = self.first.at.saturating_add(self.len.saturating_mul(self.stride));
        if end <= pointer.at { Ok(self) } else { Err(stray_pointer()) }
    }
}
