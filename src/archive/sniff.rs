//! Guesses what some bytes are when they are not an archive, so that the error can say so.

use crate::error::{Error, ErrorKind};

/// Returns the error for input that lacks the magic number. `start` is the first bytes of that input.
#[cold]
pub(super) fn explain(start: &[u8]) -> Error {
    let text = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start();
    let what = match start {
        [] => "it is empty",
        [0x89, b'R', b'L', b'Y', rest @ ..] if is_rewritten(rest) => {
            return Error::damaged(
                "the archive's line endings were changed by a text-mode transfer; fetch it again as binary \
                 (in Git, mark it `binary` in .gitattributes)",
            );
        }
        [0x09 | b'?', b'R', b'L', b'Y', ..]
        | [0xef, 0xbf, 0xbd, b'R', b'L', b'Y', ..]
        | [0xc2, 0x89, b'R', b'L', b'Y', ..] => {
            return Error::damaged("the archive was re-encoded as text; fetch it again as binary");
        }
        _ if start.starts_with(b"version https://git-lfs") => "it is a Git LFS pointer; run `git lfs pull`",
        [0x1f, 0x8b, ..] => "it is a gzip file; decompress it first",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "it is a zstd file; decompress it first",
        [b'P', b'K', 3, 4, ..] => "it is a zip file; unpack it first",
        _ if matches!(text, [b'{' | b'[', ..]) && !text.contains(&0) => "it looks like JSON",
        _ if start.iter().all(|&byte| byte == 0) => "it starts with zeros, as a file does that never reached the disk",
        _ => "it does not start with the magic number",
    };
    Error::new(ErrorKind::NotAnArchive, format_args!("not a relayout archive: {what}"))
}

/// Whether `rest` starts with the second half of the magic number after a conversion of its line endings.
fn is_rewritten(rest: &[u8]) -> bool {
    let forms: [&[u8]; 6] =
        [b"\n\x1a\n", b"\r\n\x1a\r\n", b"\r\r\n\x1a\r\n", b"\r\x1a\r", b"\r\r\x1a\r", b"\n\n\x1a\n"];
    forms.iter().any(|form| rest.starts_with(form))
}
