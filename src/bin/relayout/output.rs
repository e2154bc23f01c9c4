//! Standard output, on which nothing from a file can steer a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use crate::progress;

/// Buffered standard output. Flush it, or an error in the last write is lost.
pub type Output = BufWriter<Stdout>;

pub fn stdout() -> Output {
    BufWriter::with_capacity(64 << 10, Stdout { is_terminal: io::stdout().is_terminal() })
}

/// Writes one line, whatever the text holds.
pub fn line(out: &mut Output, text: impl Display) -> io::Result<()> {
    writeln!(out, "{}", escape(&text.to_string()))
}

/// Spells controls, line separators and the marks that reorder text as JSON does, so that the
/// result is right in a JSON string and in a quoted name of a path.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_unsafe(c) { escaped.push_str(&format!("\\u{:04x}", u32::from(c))) } else { escaped.push(c) }
    }
    escaped.into()
}

/// Escapes what serde_json leaves raw. Such characters occur only in strings, which it writes in
/// whole characters.
pub struct Json<'a>(pub &'a mut Output);

impl Write for Json<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_ascii() && !bytes.contains(&0x7f) {
            self.0.write_all(bytes)?;
        } else {
            // A piece at a time, since one string may be most of a file.
            let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at(rest.floor_char_boundary(4096));
                self.0.write_all(escape(piece).as_bytes())?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Keeps the line of progress out of the way of the output.
pub struct Stdout {
    is_terminal: bool,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        progress::advance(bytes.len());
        if self.is_terminal && !bytes.ends_with(b"\n") {
            progress::stop();
        }
        let write = || io::stdout().write_all(bytes).map(|()| bytes.len());
        if self.is_terminal { progress::aside(write) } else { write() }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
