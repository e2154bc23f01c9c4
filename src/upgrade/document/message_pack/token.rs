//! Splits MessagePack into tokens and values, with no type to guide it.

use rmp::Marker;
use serde::ser::{Serialize, Serializer};

use super::{MAX_CONTAINERS, too_many_containers};
use crate::error::{Error, Result};
use crate::stored::{Num, Number};

/// A value that has no parts, or the start of one that has.
#[derive(Clone, Copy)]
pub(crate) enum Token<'a> {
    Nil,
    Bool(bool),
    Number(Number),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Extension(i8, &'a [u8]),
    /// The mark before the content of a `Some`.
    Some,
    Array(u32),
    Map(u32),
}

impl Token<'_> {
    /// How many of the values that follow belong to this one.
    fn parts(self) -> u64 {
        match self {
            Token::Some => 1,
            Token::Array(len) => len.into(),
            Token::Map(len) => 2 * u64::from(len),
            _ => 0,
        }
    }
}

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub rest: &'a [u8],
    /// How many bytes come before them.
    pub at: usize,
}

impl<'a> Tokens<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(len).ok_or_else(|| malformed("ends early"))?;
        (self.rest, self.at) = (rest, self.at + len);
        Ok(taken)
    }

    /// Reads a big-endian number of up to 8 bytes.
    fn unsigned(&mut self, size: usize) -> Result<u64> {
        Ok(self.take(size)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Reads a length of up to 4 bytes.
    fn length(&mut self, size: usize) -> Result<u32> {
        self.unsigned(size).map(|len| len as u32)
    }

    fn number(&mut self, num: Num) -> Result<Token<'a>> {
        Ok(Token::Number(Number::from_bits(num, self.unsigned(num.size())?.into())))
    }

    fn counted(&mut self, size: usize) -> Result<&'a [u8]> {
        self.length(size).and_then(|len| self.take(len as usize))
    }

    fn extension(&mut self, len: u32) -> Result<Token<'a>> {
        Ok(Token::Extension(self.unsigned(1)? as i8, self.take(len as usize)?))
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        match Marker::from_u8(self.unsigned(1)? as u8) {
            Marker::Null => Ok(Token::Nil),
            Marker::Reserved => Ok(Token::Some),
            Marker::False => Ok(Token::Bool(false)),
            Marker::True => Ok(Token::Bool(true)),
            Marker::FixPos(value) => Ok(Token::Number(Number::Unsigned(value.into()))),
            Marker::FixNeg(value) => Ok(Token::Number(Number::Negative(value.into()))),
            Marker::U8 => self.number(Num::U8),
            Marker::U16 => self.number(Num::U16),
            Marker::U32 => self.number(Num::U32),
            Marker::U64 => self.number(Num::U64),
            Marker::I8 => self.number(Num::I8),
            Marker::I16 => self.number(Num::I16),
            Marker::I32 => self.number(Num::I32),
            Marker::I64 => self.number(Num::I64),
            Marker::F32 => self.number(Num::F32),
            Marker::F64 => self.number(Num::F64),
            Marker::FixStr(len) => self.take(len.into()).map(Token::Text),
            Marker::Str8 => self.counted(1).map(Token::Text),
            Marker::Str16 => self.counted(2).map(Token::Text),
            Marker::Str32 => self.counted(4).map(Token::Text),
            Marker::Bin8 => self.counted(1).map(Token::Bytes),
            Marker::Bin16 => self.counted(2).map(Token::Bytes),
            Marker::Bin32 => self.counted(4).map(Token::Bytes),
            Marker::FixArray(len) => Ok(Token::Array(len.into())),
            Marker::Array16 => self.length(2).map(Token::Array),
            Marker::Array32 => self.length(4).map(Token::Array),
            Marker::FixMap(len) => Ok(Token::Map(len.into())),
            Marker::Map16 => self.length(2).map(Token::Map),
            Marker::Map32 => self.length(4).map(Token::Map),
            Marker::FixExt1 => self.extension(1),
            Marker::FixExt2 => self.extension(2),
            Marker::FixExt4 => self.extension(4),
            Marker::FixExt8 => self.extension(8),
            Marker::FixExt16 => self.extension(16),
            Marker::Ext8 => self.length(1).and_then(|len| self.extension(len)),
            Marker::Ext16 => self.length(2).and_then(|len| self.extension(len)),
            Marker::Ext32 => self.length(4).and_then(|len| self.extension(len)),
        }
    }

    pub fn peek(mut self) -> Result<Token<'a>> {
        self.next()
    }

    /// Reads one whole value. It does not recurse.
    pub fn value(&mut self) -> Result<Span<'a>> {
        let (start, mut pending) = (*self, 1u64);
        while pending > 0 {
            pending = (pending - 1).saturating_add(self.next()?.parts());
        }
        Ok(Span { bytes: &start.rest[..self.at - start.at], at: start.at })
    }
}

/// The bytes of one well-formed value.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub bytes: &'a [u8],
    /// Its offset in the outermost value, which tells it from all other parts of that value.
    pub at: usize,
}

impl<'a> Span<'a> {
    /// Checks that the bytes are one value, and returns it with the depth to which it nests.
    pub(super) fn check(bytes: &'a [u8], allow_marks: bool) -> Result<(Span<'a>, usize)> {
        let mut tokens = Tokens { rest: bytes, at: 0 };
        // `left` counts the values to come in the innermost open container, and `outer` those in the others.
        let (mut left, mut outer) = (1, Vec::new());
        let (mut marks, mut depth) = (0, 0);
        while left > 0 {
            let token = tokens.next()?;
            marks = if matches!(token, Token::Some) { marks + 1 } else { 0 };
            match token {
                Token::Some if allow_marks => {}
                Token::Some => return Err(malformed("holds a byte that MessagePack does not use")),
                Token::Array(_) | Token::Map(_) if outer.len() == MAX_CONTAINERS => return Err(too_many_containers()),
                Token::Array(_) | Token::Map(_) => {
                    outer.push(left - 1);
                    left = token.parts();
                }
                _ => left -= 1,
            }
            depth = depth.max(outer.len() + marks);
            while left == 0
                && let Some(next) = outer.pop()
            {
                left = next;
            }
        }
        if tokens.rest.is_empty() { Ok((Span { bytes, at: 0 }, depth)) } else { Err(malformed("has bytes left over")) }
    }

    pub(super) fn tokens(self) -> Tokens<'a> {
        Tokens { rest: self.bytes, at: self.at }
    }

    /// The token that the value starts with.
    pub fn token(self) -> Token<'a> {
        self.tokens().peek().unwrap_or(Token::Nil)
    }

    /// The elements of an array, the keys and values of a map in turn, or the content of a `Some`.
    pub fn parts(self) -> impl Iterator<Item = Span<'a>> {
        let mut tokens = self.tokens();
        (0..tokens.next().map_or(0, Token::parts)).map_while(move |_| tokens.value().ok())
    }

    /// The keys and values of a map. Any other value has none.
    pub fn entries(self) -> impl Iterator<Item = (Span<'a>, Span<'a>)> {
        let mut parts = matches!(self.token(), Token::Map(_)).then(|| self.parts()).into_iter().flatten();
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }

    /// The text, if the value is a valid string.
    pub fn text(self) -> Option<&'a str> {
        if let Token::Text(text) = self.token() { str::from_utf8(text).ok() } else { None }
    }
}

/// Writes the value again, as a part of another one.
impl Serialize for Span<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.token() {
            Token::Array(_) => out.collect_seq(self.parts()),
            Token::Map(_) => out.collect_map(self.entries()),
            Token::Some => self.parts().next().serialize(out),
            token => token.serialize(out),
        }
    }
}

/// Writes a token that is a whole value.
impl Serialize for Token<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Token::Bool(value) => out.serialize_bool(value),
            Token::Number(Number::Unsigned(value)) => out.serialize_u64(value as u64),
            Token::Number(Number::Negative(value)) => out.serialize_i64(value as i64),
            Token::Number(Number::F32(value)) => out.serialize_f32(value),
            Token::Number(Number::F64(value)) => out.serialize_f64(value),
            Token::Text(text) => out.serialize_str(str::from_utf8(text).map_err(serde::ser::Error::custom)?),
            Token::Bytes(bytes) => out.serialize_bytes(bytes),
            Token::Extension(kind, data) => {
                out.serialize_newtype_struct(rmp_serde::MSGPACK_EXT_STRUCT_NAME, &(kind, Token::Bytes(data)))
            }
            Token::Nil | Token::Some | Token::Array(_) | Token::Map(_) => out.serialize_unit(),
        }
    }
}

#[cold]
fn malformed(fault: &str) -> Error {
    Error::custom(format_args!("the MessagePack of the serde value {fault}"))
}
