//! Reads and writes archives. An archive is a header, the managers, and a directory that lists them.

mod archive_file;
mod compress;
mod file;
mod format;
mod manager;
mod mapping;
mod native;
mod order;
mod part;
mod reader;
mod renames;
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
mod rows;
mod saving;
mod sharing;
mod slice;
mod slice_mut;
mod sniff;
mod storable;
mod stream;
mod suspects;
mod temporary;
mod view;
mod writer;

use std::path::Path;

pub use archive_file::ArchiveFile;
pub use compress::Compression;
pub use manager::Manager;
pub use native::from_archived;
pub use part::Part;
pub use reader::Archive;
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
pub(crate) use reader::rewrite::Rewriter;
pub(crate) use renames::{Renames, manager_change, report_as};
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
pub(crate) use rows::RowReader;
pub use saving::{OpenedSlot, SaveHandle, SaveOutcome, SaveSlot, Saver};
pub(crate) use sharing::retry_while_held;
pub use slice::Slice;
pub use slice_mut::SliceMut;
pub use storable::Storable;
pub(crate) use suspects::Suspects;
pub(crate) use temporary::TemporaryPath;
pub use view::View;
pub use writer::Writer;
#[cfg(feature = "cli")]
pub(crate) use writer::with_blob;
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
pub(crate) use writer::{RESERVED, WriteBlob};
pub(crate) use writer::{check_name, copy_alone};

use crate::bytes::Bytes;
use crate::error::Result;
use crate::typed::{Relayout, Stream};

/// The name of the manager in an archive of one value.
const ROOT: &str = "root";

/// Archives one value in memory, as a manager named "root".
///
/// Fails if the value passes a [limit](crate::Limits) or cannot be stored.
///
/// ```
/// let bytes = relayout::to_bytes(&vec![1u8, 2, 3])?;
/// assert_eq!(relayout::from_bytes::<Vec<u32>>(&bytes)?, [1, 2, 3]);
/// # Ok::<(), relayout::Error>(())
/// ```
pub fn to_bytes<T: Storable + ?Sized>(value: &T) -> Result<Bytes> {
    let mut writer = Writer::new();
    writer.add(ROOT, value)?;
    writer.finish()
}

/// Loads the manager named "root" from bytes at any alignment, upgrading it if `T` has changed.
///
/// Each loss is logged as a warning. Fails as [`Archive::from_bytes`] and [`Archive::load`] do.
pub fn from_bytes<T: Relayout>(bytes: &[u8]) -> Result<T> {
    Archive::from_bytes(bytes)?.load(ROOT)
}

/// Saves one value to a file, as a manager named "root". The file is replaced whole or not at all.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("scores.rly");
/// relayout::save(&path, &vec![("Ada".to_owned(), 1200u32)])?;
/// let scores: Vec<(String, u32)> = relayout::load(&path)?;
/// assert_eq!(scores[0].1, 1200);
/// # Ok::<(), relayout::Error>(())
/// ```
pub fn save<T: Storable + ?Sized>(path: impl AsRef<Path>, value: &T) -> Result<()> {
    let mut writer = Writer::create(path)?;
    writer.add(ROOT, value)?;
    writer.finish().map(drop)
}

/// Loads the manager named "root" from a file, upgrading it if `T` has changed.
///
/// Each loss is logged as a warning. Fails as [`ArchiveFile::open`] and [`ArchiveFile::load`] do.
pub fn load<T: Relayout>(path: impl AsRef<Path>) -> Result<T> {
    let path = path.as_ref();
    let (file, len) = file::open(path)?;
    // A small file takes fewer calls to the system if it is read whole, and a pipe has to be.
    if len.is_none_or(|len| len < Stream::MIN_LEN as u64) {
        return Archive::read_whole(path, file, len)?.load(ROOT);
    }
    ArchiveFile::new(path, file, len)?.load(ROOT)
}
