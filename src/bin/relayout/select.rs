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

pub fn select<'a>(mut value: Value<'a>, path: &Path) -> Outcome<Selection<'a>> {
    let fail = |done: usize, message: String| {
        let so_far = Path { manager: path.manager.clone(), steps: path.steps[..done].to_vec(), range: None };
        Failure::trouble(format_args!("{so_far}: {message}"))
    };
    // A step that names the current variant does not move into the value. The next step is then a
    // field, even if it has the same name.
    let mut in_variant = false;
    for (done, step) in path.steps.iter().enumerate() {
        value = look_through(value, matches!(step, Step::Name(name) if name == "0"));
        in_variant = !in_variant && matches!(step, Step::Name(name) if value.variant() == Some(name));
        if !in_variant {
            value = take(value, step).map_err(|message| fail(done, message))?;
        }
    }
    let Some(range) = path.range else { return Ok(Selection { value, range: None }) };
    let value = look_through(value, false);
    match value.len() {
        Some(len) if range.start <= len => {
            Ok(Selection { value, range: Some(range.start..range.end.map_or(len, |end| end.min(len))) })
        }
        Some(len) => Err(fail(path.steps.len(), format!("the range starts at {}, and there are {len}", range.start))),
        None => Err(fail(path.steps.len(), format!("the stored {} has no elements", value.type_name()))),
    }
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
