//! The sources of an `Error`, and its conversion to an `io::Error`.

use std::error::Error as StdError;
use std::{fmt, io, iter};

use relayout::{Adapter, Archive, Context, Error, ErrorKind, Relayout, Result, Writer};

#[derive(Debug, thiserror::Error)]
#[error("bad level\u{1b}")]
struct BadLevel(#[source] std::num::ParseIntError);

struct Level;

impl Adapter<u8> for Level {
    type Stored = String;

    fn store(level: &u8, _: &Context) -> Result<String> {
        Ok(level.to_string())
    }

    fn load(text: String, _: &Context) -> Result<u8> {
        text.parse().map_err(|cause| Error::custom("unreadable").with_source(&BadLevel(cause)))
    }
}

fn sources(error: &Error) -> Vec<String> {
    iter::successors(error.source(), |&cause| cause.source()).map(|cause| cause.to_string()).collect()
}

#[test]
fn the_source_of_an_adapters_error_reaches_the_caller() {
    #[derive(Relayout, Debug)]
    struct Hero(#[relayout(with = Level)] u8);
    #[derive(Relayout)]
    struct SameLayout(String);

    let same = relayout::to_bytes(&vec![SameLayout("x".into())]).unwrap();
    let upgraded = relayout::to_bytes(&['x']).unwrap();
    for bytes in [same, upgraded] {
        let error = relayout::from_bytes::<Vec<Hero>>(&bytes).unwrap_err();
        assert!(error.path().starts_with("root[0]") && error.to_string().ends_with(": unreadable"), "{error}");
        assert_eq!(sources(&error), ["bad level\\u{1b}", "invalid digit found in string"]);
        // The original would point into the library that made it.
        assert!(!error.source().unwrap().is::<BadLevel>());
    }
}

#[test]
fn a_circle_of_sources_is_cut() {
    #[derive(Debug)]
    struct Circle;

    impl fmt::Display for Circle {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("again")
        }
    }

    impl StdError for Circle {
        fn source(&self) -> Option<&(dyn StdError + 'static)> {
            Some(&Circle)
        }
    }

    assert_eq!(sources(&Error::custom("stuck").with_source(&Circle)), ["again"; 32]);
}

#[test]
fn an_io_error_is_the_source() {
    fn io_source(error: &(impl StdError + Send + Sync + Unpin + 'static)) -> &io::Error {
        error.source().unwrap().downcast_ref().unwrap()
    }

    let folder = tempfile::tempdir().unwrap();
    let missing = Archive::open(folder.path().join("none")).unwrap_err();
    assert!(io_source(&missing).raw_os_error().is_some());

    // The library's own explanation is in the message. In the source, it would be a boxed error.
    let error = Writer::create(folder.path()).unwrap_err();
    assert!(error.to_string().ends_with("it is a folder"), "{error}");
    assert_eq!(io_source(&error).kind(), io::ErrorKind::IsADirectory);
    assert!(io_source(&error).get_ref().is_none());

    let converted = Error::from(io::Error::other(fmt::Error));
    assert!(io_source(&converted).get_ref().unwrap().is::<fmt::Error>());
}

#[test]
fn it_converts_to_an_io_error_and_back() {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), relayout::to_bytes(&300u32).unwrap());
    let archive = Archive::from_bytes(&bytes).unwrap();
    for (error, kind, io_kind) in [
        (Archive::open(folder.path().join("none")).unwrap_err(), ErrorKind::Io, io::ErrorKind::NotFound),
        (archive.load::<u32>("none").unwrap_err(), ErrorKind::Missing, io::ErrorKind::InvalidData),
        (archive.load::<u8>("root").unwrap_err(), ErrorKind::Incompatible, io::ErrorKind::InvalidData),
        (Writer::new().add("relayout.x", &0u8).unwrap_err(), ErrorKind::Misuse, io::ErrorKind::InvalidInput),
    ] {
        let message = error.to_string();
        let converted = io::Error::from(error);
        assert_eq!((converted.kind(), converted.to_string()), (io_kind, message));
        assert_eq!(converted.downcast::<Error>().unwrap().kind(), kind);
    }
}
