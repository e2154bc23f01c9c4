//! The syntax of a path: `actors[41].items`, `actors[*].name`, `transforms[0..10]`, `"a.b"."c d"`.
//!
//! This file stands alone, so that a fuzz target can include it.

use std::fmt;
use std::str::FromStr;

/// A manager, the steps into it, and perhaps a range of the elements found there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    pub manager: String,
    pub steps: Vec<Step>,
    pub range: Option<Range>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// A field, a variant, or the key of a map.
    Name(String),
    /// A position in an array or collection.
    Index(usize),
    /// Each position in an array or collection.
    Each,
}

/// From `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub start: usize,
    pub end: Option<usize>,
}

/// Displays a name, in quotes if it needs them.
pub struct Name<'a>(pub &'a str);

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Path, String> {
        let mut rest = text;
        path(&mut rest).map_err(|expected| {
            let column = text[..text.len() - rest.len()].chars().count() + 1;
            format!("at character {column}, expected {expected}")
        })
    }
}

/// Parses a path. On an error it returns what was expected, and leaves `rest` at the fault.
fn path(rest: &mut &str) -> Result<Path, &'static str> {
    let mut path = Path { manager: name(rest)?, steps: Vec::new(), range: None };
    while !rest.is_empty() {
        if path.range.is_some() {
            return Err("the end, since nothing may follow a range");
        } else if eat(rest, ".") {
            path.steps.push(Step::Name(name(rest)?));
        } else if eat(rest, "[*]") {
            path.steps.push(Step::Each);
        } else if eat(rest, "[") {
            let start = number(rest)?;
            if eat(rest, "..") {
                let range = Range { start: start.unwrap_or(0), end: number(rest)? };
                if range.end.is_some_and(|end| end < range.start) {
                    return Err("a range that does not end before it starts");
                }
                path.range = Some(range);
            } else {
                path.steps.push(Step::Index(start.ok_or("a number or a range; a key goes after a dot")?));
            }
            if !eat(rest, "]") {
                return Err("`]`");
            }
        } else {
            return Err("`.` or `[`");
        }
    }
    Ok(path)
}

fn eat(rest: &mut &str, token: &str) -> bool {
    rest.strip_prefix(token).map(|after| *rest = after).is_some()
}

fn name(rest: &mut &str) -> Result<String, &'static str> {
    let (name, len) = if rest.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let name = strings.next().and_then(Result::ok).ok_or("a whole JSON string")?;
        (name, strings.byte_offset())
    } else {
        match rest.find(['.', '[', ']', '"']).unwrap_or(rest.len()) {
            0 => return Err("a name; an empty one is written \"\""),
            len => (rest[..len].to_owned(), len),
        }
    };
    *rest = &rest[len..];
    Ok(name)
}

fn number(rest: &mut &str) -> Result<Option<usize>, &'static str> {
    let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let number = (!digits.is_empty()).then(|| digits.parse()).transpose().map_err(|_| "a smaller number")?;
    *rest = after;
    Ok(number)
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_empty() && self.0.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-')) {
            return f.write_str(self.0);
        }
        f.write_str(&serde_json::to_string(self.0).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::Name(name) => write!(f, ".{}", Name(name)),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Each => f.write_str("[*]"),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Name(&self.manager).fmt(f)?;
        self.steps.iter().try_for_each(|step| step.fmt(f))?;
        match self.range {
            Some(Range { start, end: Some(end) }) => write!(f, "[{start}..{end}]"),
            Some(Range { start, end: None }) => write!(f, "[{start}..]"),
            None => Ok(()),
        }
    }
}
