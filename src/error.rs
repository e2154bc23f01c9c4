//! The crate's one error type.

use std::fmt::{self, Display, Write as _};
use std::path::Path;
use std::{io, iter};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// Match on [`kind`](Error::kind). The message says where and what:
/// `actors[41].items[2].count: 300 does not fit in u8`.
///
/// Its [`source`](std::error::Error::source) is the [`io::Error`] behind an [`Io`](ErrorKind::Io) error, or what
/// [`with_source`](Error::with_source) gave it. `?` converts it to and from an `io::Error`.
pub struct Error(Box<Details>);

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are some other kind of file.
    NotAnArchive,
    /// The data needs a newer build, or a Cargo feature that this build lacks.
    TooNew,
    /// The data was cut short or altered.
    Damaged,
    /// There is no such manager, field or element.
    Missing,
    /// The data does not fit the type under the chosen policy, a value cannot be stored, or a hook
    /// or adapter failed.
    Incompatible,
    /// A limit was passed: see [`Limits`](crate::Limits).
    Limit,
    /// The operating system reported a failure.
    Io,
    /// The call itself is wrong, as when two managers are given one name.
    Misuse,
}

impl Error {
    /// Makes an [`Incompatible`](ErrorKind::Incompatible) error with your own message, for hooks, adapters
    /// and visitors. When a hook or an adapter returns it, the library adds the path of the value.
    pub fn custom(message: impl Display) -> Error {
        Error::new(ErrorKind::Incompatible, message)
    }

    /// Makes `cause` the [`source`](std::error::Error::source) of this error.
    ///
    /// It copies the messages of `cause` and of the sources behind it, up to 32 in all. It does not keep the values,
    /// whose code a hot reload may unload, so the source cannot be downcast.
    ///
    /// ```
    /// use std::error::Error as _;
    ///
    /// let cause = "x".parse::<u8>().unwrap_err();
    /// let error = relayout::Error::custom("the level is no number").with_source(&cause);
    /// assert_eq!(error.source().unwrap().to_string(), cause.to_string());
    /// ```
    #[must_use]
    pub fn with_source(mut self, cause: &dyn std::error::Error) -> Error {
        let chain = iter::successors(Some(cause), |cause| cause.source());
        let messages: Vec<_> = chain.take(MAX_CAUSES).map(|cause| cause.to_string()).collect();
        self.0.cause = messages.into_iter().rfold(None, |source, message| Some(Box::new(Cause { message, source })));
        self
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The path of the value that the error is about, such as `actors[41].items[2].count`. It is empty when
    /// the error is about the archive as a whole.
    pub fn path(&self) -> &str {
        self.0.path.strip_prefix('.').unwrap_or(&self.0.path)
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Error {
        Error(Box::new(Details {
            kind,
            path: String::new(),
            message: message.to_string(),
            remedy: Remedy::None,
            io: None,
            cause: None,
        }))
    }

    #[cold]
    pub(crate) fn damaged(message: impl Display) -> Error {
        Error::new(ErrorKind::Damaged, message)
    }

    #[cold]
    pub(crate) fn limit(message: impl Display) -> Error {
        Error::new(ErrorKind::Limit, message)
    }

    /// Makes an `Incompatible` error for a value that cannot be upgraded. `Policy::Lenient` may use a default
    /// in place of that value.
    #[cold]
    pub(crate) fn refusal(message: impl Display) -> Error {
        Error::custom(message).with_remedy(Remedy::LenientDefault)
    }

    #[cold]
    pub(crate) fn io(action: &str, path: &Path, source: io::Error) -> Error {
        Error::cannot(format_args!("{action} {}", path.display()), source)
    }

    /// Makes an `Io` error that says which action failed.
    #[cold]
    pub(crate) fn cannot(action: impl Display, source: io::Error) -> Error {
        let mut error = Error::new(ErrorKind::Io, format_args!("cannot {action}: {source}"));
        // An `io::Error` with a message of its own points into the library that made it. A code or a kind does not.
        error.0.io = Some(if source.raw_os_error().is_some() { source } else { source.kind().into() });
        error
    }

    /// The messages that [`with_source`](Error::with_source) copied, outermost first.
    pub(crate) fn causes(&self) -> impl Iterator<Item = &str> {
        iter::successors(self.0.cause.as_deref(), |cause| cause.source.as_deref()).map(|cause| &*cause.message)
    }

    /// A copy of an error that has no [cause](Error::with_source), for when several callers wait for one result.
    pub(crate) fn duplicate(&self) -> Error {
        let mut copy = Error::new(self.kind(), self.message());
        copy.0.path.clone_from(&self.0.path);
        copy.0.io =
            self.0.io.as_ref().map(|io| io.raw_os_error().map_or(io.kind().into(), io::Error::from_raw_os_error));
        copy
    }

    /// Whether the system reported that there is no such file.
    pub(crate) fn is_not_found(&self) -> bool {
        self.0.io.as_ref().is_some_and(|io| io.kind() == io::ErrorKind::NotFound)
    }

    /// Adds sentences to the message that say what to do.
    pub(crate) fn with_advice(mut self, advice: &str) -> Error {
        self.0.message = format!("{}. {advice}", self.0.message);
        self
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn remedy(&self) -> Remedy {
        self.0.remedy
    }

    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Error {
        self.0.remedy = remedy;
        self
    }

    /// Marks an error that a hook or an adapter returned. No policy may replace the value with a default.
    ///
    /// `Missing` becomes `Incompatible`. Otherwise a caller would take a field that the hook did not find for
    /// a manager that the archive lacks.
    #[cold]
    pub(crate) fn in_user_code(mut self) -> Error {
        if self.0.kind == ErrorKind::Missing {
            self.0.kind = ErrorKind::Incompatible;
        }
        self.with_remedy(Remedy::None)
    }

    #[cold]
    pub(crate) fn in_file(mut self, path: &Path) -> Error {
        self.0.message = format!("{}: {}", path.display(), self.0.message);
        self
    }

    /// Puts a field, variant or manager name in front of the path.
    #[cold]
    pub(crate) fn in_field(mut self, name: &str) -> Error {
        if !name.is_empty() {
            self.0.path.insert_str(0, name);
            self.0.path.insert(0, '.');
        }
        self
    }

    /// Puts a path in front of the path. It starts with a name, or with "[]" for elements.
    #[cold]
    pub(crate) fn in_path(mut self, path: &str) -> Error {
        if !path.starts_with("[]") {
            return self.in_field(path);
        }
        self.0.path.insert_str(0, path);
        self
    }

    #[cold]
    pub(crate) fn in_row(mut self, row: usize) -> Error {
        self.0.path.insert_str(0, &format!("[{row}]"));
        self
    }

    /// Takes the row from the front of the path, for a value that was loaded as a list of one.
    #[cfg(feature = "packet")]
    pub(crate) fn out_of_first_row(mut self) -> Error {
        if let Some(rest) = ["[0]", "[]"].iter().find_map(|row| self.0.path.strip_prefix(row)) {
            self.0.path = rest.to_owned();
        }
        self
    }
}

/// Keeps the `io::Error` itself as the source. If that has a message or a payload of its own, it must not outlive the
/// dynamic library that made it, and so neither may this error.
impl From<io::Error> for Error {
    fn from(source: io::Error) -> Error {
        let mut error = Error::new(ErrorKind::Io, &source);
        error.0.io = Some(source);
        error
    }
}

/// Wraps the error, which [`io::Error::downcast`] gives back. An [`Io`](ErrorKind::Io) error keeps the kind that the
/// system gave it, [`Misuse`](ErrorKind::Misuse) becomes `InvalidInput`, and any other becomes `InvalidData`. So
/// `NotFound` always means a missing file, and never a missing manager.
impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        let kind = match error.kind() {
            ErrorKind::Io => error.0.io.as_ref().map_or(io::ErrorKind::Other, io::Error::kind),
            ErrorKind::Misuse => io::ErrorKind::InvalidInput,
            _ => io::ErrorKind::InvalidData,
        };
        io::Error::new(kind, error)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0.cause {
            Some(cause) => Some(&**cause),
            None => Some(self.0.io.as_ref()?),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", PathPrefix(&self.0.path), Escaped(&self.0.message))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// Which default, if any, may stand in for the value that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    None,
    /// An element of a collection was refused, or `try_from` rejected a value. No default may stand in, but a hook may.
    Hook,
    /// `Policy::Lenient` may use a default.
    LenientDefault,
    /// A stored `None` met a type that is not an `Option`. If the field has a `default` attribute,
    /// `Policy::Standard` may use that too.
    ExplicitDefault,
}

impl Remedy {
    /// Whether `Policy::Lenient` may use a default.
    pub fn allows_reset(self) -> bool {
        matches!(self, Remedy::LenientDefault | Remedy::ExplicitDefault)
    }
}

struct Details {
    kind: ErrorKind,
    path: String,
    message: String,
    remedy: Remedy,
    io: Option<io::Error>,
    cause: Option<Box<Cause>>,
}

/// The most causes that an error keeps. A chain of sources can be a circle.
const MAX_CAUSES: usize = 32;

/// A copy of another error. It holds only text, so it outlives the library that made the original.
#[derive(Debug, thiserror::Error)]
#[error("{}", Escaped(message))]
struct Cause {
    message: String,
    source: Option<Box<Cause>>,
}

/// Prints a path as the start of a message. It leaves out the middle of a very long path.
struct PathPrefix<'a>(&'a str);

impl Display for PathPrefix<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const KEPT: usize = 100;
        let path = self.0.strip_prefix('.').unwrap_or(self.0);
        if path.is_empty() {
            Ok(())
        } else if path.len() <= 3 * KEPT {
            write!(f, "{}: ", Escaped(path))
        } else {
            let head = &path[..path.floor_char_boundary(KEPT)];
            let tail = &path[path.floor_char_boundary(path.len() - KEPT)..];
            write!(f, "{}…{}: ", Escaped(head), Escaped(tail))
        }
    }
}

/// Prints text that came from a file. It escapes each character that could control a terminal or change the
/// order in which a line is shown.
pub(crate) struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            if c.is_control()
                || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            {
                write!(f, "{}", c.escape_default())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// Lists names for a message, as in "`a`, `b`, `c`". A long list is cut short.
pub(crate) fn name_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{name:.64}`")).collect();
    match (shown.is_empty(), names.next()) {
        (true, _) => "none".to_owned(),
        (false, None) => shown.join(", "),
        (false, Some(_)) => shown.join(", ") + ", …",
    }
}
