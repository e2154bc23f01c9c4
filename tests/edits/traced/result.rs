//! Finds the data in a loaded value, from what `Debug` printed for it.
//!
//! A place is a chain of `.field`, `.Variant`, `[index]` and `{key}`. The key of a map's entry is its
//! field `0`, and the value its field `1`.

use std::collections::BTreeSet;

use super::trace::FIRST_LEAF;

/// Each place that holds a leaf, a variant or an empty collection, and the text of that.
/// Numbers that are too small to be leaves are left out.
pub fn contents(debug: &str) -> BTreeSet<(String, String)> {
    let mut parser = Parser { rest: debug, place: String::new(), found: BTreeSet::new() };
    parser.value();
    assert_eq!(parser.rest, "", "the value ends early");
    parser.found
}

struct Parser<'a> {
    rest: &'a str,
    place: String,
    found: BTreeSet<(String, String)>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// A name, a number or a string.
    fn word(&mut self) -> &'a str {
        let len = self.rest.bytes().position(|byte| b" ,:(){}[]".contains(&byte)).unwrap_or(self.rest.len());
        assert!(len > 0, "a word should come next: {:.100}", self.rest);
        let (word, rest) = self.rest.split_at(len);
        self.rest = rest;
        word.strip_suffix(".0").unwrap_or(word).trim_matches('"')
    }

    fn note(&mut self, text: &str) {
        self.found.insert((self.place.clone(), text.to_owned()));
    }

    /// Reads values up to `end`. Before each, `enter` is given its index, and extends the place.
    fn parts(&mut self, end: &str, enter: fn(&mut Self, usize)) {
        if self.eat(end) {
            return self.note("empty");
        }
        let len = self.place.len();
        for index in 0.. {
            enter(self, index);
            self.value();
            self.place.truncate(len);
            if self.eat(end) {
                break;
            }
            assert!(self.eat(", "), "a comma should come next: {:.100}", self.rest);
        }
    }

    fn value(&mut self) {
        if self.eat("[") {
            return self.parts("]", |parser, index| parser.place += &format!("[{index}]"));
        }
        if self.eat("{") {
            return self.parts("}", Parser::key);
        }
        let len = self.place.len();
        let word = if self.rest.starts_with('(') { "" } else { self.word() };
        if word.starts_with('V') || word == "Some" || word == "None" {
            self.note(word);
            self.place += &format!(".{word}");
        } else if word.parse().is_ok_and(|number: u32| number >= FIRST_LEAF) {
            self.note(word);
        }
        if self.eat("(") {
            self.parts(")", |parser, index| parser.place += &format!(".{index}"));
        } else if self.eat(" { ") {
            self.parts(" }", Parser::field);
        }
        self.place.truncate(len);
    }

    fn field(&mut self, _: usize) {
        let name = self.word();
        self.eat(": ");
        self.place.extend([".", name]);
    }

    fn key(&mut self, _: usize) {
        let key = self.word();
        self.eat(": ");
        self.place.extend(["{", key, "}"]);
        self.found.insert((format!("{}.0", self.place), key.to_owned()));
        self.place += ".1";
    }
}
