//! Follows a path into a value.

use std::borrow::Cow;
use std::ops::Range;

use relayout::visit::Scalar;
use relayout::{Kind, Value};

use crate::failure::{Failure, Outcome};
use crate::path::{Path, Step};

/// What a path leads to.
pub struct Selection<'a> {
    pub value: Value<'a>,
    pub range: Option<Range<usize>>,
}

/// Gets a path with no wildcard, and what it leads to.
pub type Found<'f, 'a> = &'f mut dyn FnMut(&Path, Selection<'a>) -> Outcome;

/// Calls `found` for each value that the path leads to. An element that the rest of the path does not fit, such as a
/// `None` or another variant, is skipped. But if the path fits no element, that is an error, since it may be misspelt.
pub fn for_each_match<'a>(value: Value<'a>, path: &Path, found: Found<'_, 'a>) -> Outcome {
    let mut search = Search { pattern: path, path: path.clone(), found, has_match: false, first_miss: None };
    search.follow(value, 0)?;
    search.first_miss.filter(|_| !search.has_match).map_or(Ok(()), Err)
}

struct Search<'s, 'a> {
    pattern: &'s Path,
    /// The pattern, with the current position in place of each wildcard.
    path: Path,
    found: Found<'s, 'a>,
    has_match: bool,
    first_miss: Option<Failure>,
}

impl<'a> Search<'_, 'a> {
    /// Follows the steps from the one at `start`.
    fn follow(&mut self, mut value: Value<'a>, start: usize) -> Outcome {
        // A step that names the current variant does not move into the value. The next step is then a
        // field, even if it has the same name.
        let mut in_variant = false;
        for (done, step) in self.pattern.steps.iter().enumerate().skip(start) {
            value = look_through(value, matches!(step, Step::Name(name) if name == "0"));
            in_variant = !in_variant && matches!(step, Step::Name(name) if value.variant() == Some(name));
            if *step == Step::Each && value.len().is_some() {
                return value.elements().enumerate().try_for_each(|(index, element)| {
                    self.path.steps[done] = Step::Index(index);
                    self.follow(element, done + 1)
                });
            } else if !in_variant {
                value = match take(value, step) {
                    Ok(value) => value,
                    Err(message) => return self.miss(done, &message),
                };
            }
        }
        let (done, list) = (self.path.steps.len(), look_through(value, false));
        let selection = match self.path.range.map(|range| (range, list.len())) {
            None => Selection { value, range: None },
            Some((range, Some(len))) if range.start <= len => {
                Selection { value: list, range: Some(range.start..range.end.map_or(len, |end| end.min(len))) }
            }
            Some((range, Some(len))) => {
                return self.miss(done, &format!("the range starts at {}, and there are {len}", range.start));
            }
            Some((_, None)) => return self.miss(done, &no_elements(list)),
        };
        self.has_match = true;
        (self.found)(&self.path, selection)
    }

    fn miss(&mut self, done: usize, message: &str) -> Outcome {
        self.first_miss.get_or_insert_with(|| {
            let steps = self.path.steps[..done].to_vec();
            let so_far = Path { manager: self.path.manager.clone(), steps, range: None };
            Failure::trouble(format_args!("{so_far}: {message}"))
        });
        Ok(())
    }
}

fn no_elements(value: Value<'_>) -> String {
    format!("the stored {} has no elements", value.type_name())
}

/// Returns the value inside a `Some`, or inside a struct with one unnamed field.
pub fn wrapped(value: Value<'_>) -> Option<Value<'_>> {
    match (value.kind(), value.fields().len()) {
        (Kind::Struct, 1) => value.fields().next().filter(|&(name, _)| name == "0").map(|(_, inner)| inner),
        _ => value.some(),
    }
}

/// How a path names the key of a map, if the key is a string, a number or the like.
pub fn key_name(key: Value<'_>) -> Option<Cow<'_, str>> {
    let key = look_through(key, false);
    match key.scalar() {
        Some(Scalar::Str(text)) => Some(text.into()),
        Some(Scalar::Char(c)) => Some(c.to_string().into()),
        Some(Scalar::None | Scalar::Duration(_)) => None,
        Some(_) => serde_json::to_string(&key).ok().map(|json| json.trim_matches('"').to_owned().into()),
        None => key.variant().filter(|_| key.fields().len() == 0).map(Cow::from),
    }
}

fn look_through(mut value: Value<'_>, keep_struct: bool) -> Value<'_> {
    while let Some(inner) = wrapped(value).filter(|_| !keep_struct || value.kind() == Kind::Option) {
        value = inner;
    }
    value
}

fn take<'a>(value: Value<'a>, step: &Step) -> Result<Value<'a>, String> {
    match (step, value.kind()) {
        (_, Kind::Option) => Err("it is `None`".to_owned()),
        (Step::Each, _) => Err(no_elements(value)),
        (Step::Index(index), _) => value.element(*index).map_err(|error| error.to_string()),
        (Step::Name(name), Kind::Map) => {
            let found = value.entries().find(|&(key, _)| key_name(key).is_some_and(|key| key == *name));
            found.map(|(_, value)| value).ok_or_else(|| format!("the map has no key `{name}`"))
        }
        (Step::Name(name), _) => value.field(name).map_err(|error| match value.variant() {
            Some(variant) => format!("it is `{variant}`, and {error}"),
            None => error.to_string(),
        }),
    }
}
