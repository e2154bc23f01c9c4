//! The bytes of a blob that has not been checked yet, in memory or in a file.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crc32fast::Hasher;

use crate::bytes::{Bytes, Prefault, SHARE, STEP, Shared, share};

/// Where some bytes are.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Memory(&'a [u8]),
    /// The part of a file that starts at this offset.
    File(&'a File, u64),
}

impl<'a> Source<'a> {
    /// Returns the source that starts `offset` bytes later.
    pub fn skip(self, offset: usize) -> Source<'a> {
        match self {
            Source::Memory(bytes) => Source::Memory(bytes.get(offset..).unwrap_or_default()),
            Source::File(file, start) => Source::File(file, start.saturating_add(offset as u64)),
        }
    }

    /// Initialises all of `to` with the first bytes of the source. Fails with `UnexpectedEof` if there are too few.
    pub fn copy_to(self, mut to: &mut [MaybeUninit<u8>]) -> io::Result<()> {
        match self {
            Source::Memory(bytes) => {
                to.write_copy_of_slice(bytes.get(..to.len()).ok_or(io::ErrorKind::UnexpectedEof)?);
            }
            Source::File(file, mut at) => {
                while !to.is_empty() {
                    match read_at(file, at, to) {
                        Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                        Ok(count) => (at, to) = (at + count as u64, &mut to[count..]),
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        Err(error) => return Err(error),
                    }
                }
            }
        }
        Ok(())
    }

    /// Appends the first `count` bytes of the source to `bytes`, on up to `threads` threads. After an error, `bytes`
    /// is as it was.
    ///
    /// It panics if `bytes` has no room for them.
    pub fn append_to(self, bytes: &mut Bytes, count: usize, threads: usize) -> io::Result<()> {
        let len = bytes.len();
        assert!(count <= bytes.capacity() - len);
        let (end, failure) = (Shared::new(bytes.start().wrapping_add(len)), Mutex::new(None));
        share(threads, count, SHARE, &|part| {
            let mut pages = Prefault::new(end.at(part.start), part.len());
            let copied = steps(part.clone(), STEP).try_for_each(|step| {
                // SAFETY: the assertion shows that the part is spare capacity of `bytes`, which is borrowed mutably.
                // No other call is given this part, and nothing has been written to it from this step on.
                let to = unsafe {
                    pages.reach(step.end - part.start);
                    std::slice::from_raw_parts_mut(end.at(step.start).cast(), step.len())
                };
                self.skip(step.start).copy_to(to)
            });
            copied.map_err(|error| *failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error)).is_ok()
        });
        if let Some(error) = failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
            return Err(error);
        }
        // SAFETY: no part has failed, so all `count` bytes have been initialised, and they lie within the capacity.
        unsafe { bytes.set_len(len + count) };
        Ok(())
    }

    /// Returns the first `count` bytes, which are read into `buffer` unless they are in memory.
    pub fn first<'b>(self, count: usize, buffer: &'b mut Bytes) -> Option<&'b [u8]>
    where
        'a: 'b,
    {
        if let Source::Memory(bytes) = self {
            return bytes.get(..count);
        }
        buffer.truncate(0);
        buffer.reserve(count).ok()?;
        self.append_to(buffer, count, 1).ok()?;
        Some(buffer)
    }
}

/// Cuts a range into ranges of at most `step`.
pub(super) fn steps(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(step).map(move |start| start..start + step.min(range.end - start))
}

/// The checksums of the parts of some bytes, which may arrive in any order.
#[derive(Default)]
pub(super) struct Checksums(Mutex<Vec<(usize, Hasher)>>);

impl Checksums {
    /// Adds the checksum of the part that starts at `offset`.
    pub fn add(&self, offset: usize, part: Hasher) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((offset, part));
    }

    pub fn total(self) -> u32 {
        let (mut parts, mut total) = (self.0.into_inner().unwrap_or_else(PoisonError::into_inner), Hasher::new());
        parts.sort_unstable_by_key(|&(offset, _)| offset);
        parts.iter().for_each(|(_, part)| total.combine(part));
        total.finalize()
    }
}

/// Computes a checksum on up to `threads` threads.
///
/// Large bytes are taken from back to front. Their start is then still in the cache for the pass that reads them next.
#[inline]
pub(crate) fn checksum(bytes: &[u8], threads: usize) -> u32 {
    if bytes.len() <= SHARE {
        return crc32fast::hash(bytes);
    }
    let checksums = Checksums::default();
    share(threads, bytes.len(), SHARE, &|from_back| {
        let (start, mut part) = (bytes.len() - from_back.end, Hasher::new());
        part.update(&bytes[start..][..from_back.len()]);
        checksums.add(start, part);
        true
    });
    checksums.total()
}

/// Reads bytes at an offset, and returns how many at the start of `to` it has initialised.
#[cfg(all(any(target_os = "linux", target_vendor = "apple"), target_pointer_width = "64"))]
fn read_at(file: &File, at: u64, to: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
    let at = at.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    // SAFETY: `to` is writable for its length, and `pread` does not read it. `file` is borrowed for the whole call,
    // so its descriptor stays open.
    let count = unsafe { libc::pread(std::os::fd::AsRawFd::as_raw_fd(file), to.as_mut_ptr().cast(), to.len(), at) };
    usize::try_from(count).map_err(|_| io::Error::last_os_error())
}

/// Reads bytes at an offset, and returns how many at the start of `to` it has initialised.
#[cfg(not(all(any(target_os = "linux", target_vendor = "apple"), target_pointer_width = "64")))]
fn read_at(file: &File, at: u64, to: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
    // The reads of std take only initialised bytes.
    to.fill(MaybeUninit::new(0));
    // SAFETY: every byte has just been initialised.
    let to = unsafe { to.assume_init_mut() };
    #[cfg(unix)]
    let count = std::os::unix::fs::FileExt::read_at(file, to, at);
    #[cfg(windows)]
    let count = std::os::windows::fs::FileExt::seek_read(file, to, at);
    #[cfg(not(any(unix, windows)))]
    let count = {
        // A file has one position, which no other thread may move between the seek and the read.
        static POSITION: Mutex<()> = Mutex::new(());
        let (_held, mut file) = (POSITION.lock().unwrap_or_else(PoisonError::into_inner), file);
        io::Seek::seek(&mut file, io::SeekFrom::Start(at))?;
        io::Read::read(&mut file, to)
    };
    count
}
