//! Bounds on what is written and read.

use crate::error::{Error, Result};

/// Bounds on what is written and read. Past one, a call fails with
/// [`ErrorKind::Limit`](crate::ErrorKind::Limit).
///
/// A writer refuses whatever a reader with the same limits would refuse.
///
/// ```
/// use relayout::{Archive, ErrorKind, Limits};
///
/// const SMALL: Limits = Limits::new().memory(4096, 0);
///
/// let bytes = relayout::to_bytes(&vec![0u64; 1000])?;
/// let archive = Archive::from_bytes(&bytes)?.limits(SMALL);
/// assert_eq!(archive.load::<Vec<u64>>("root").unwrap_err().kind(), ErrorKind::Limit);
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub(crate) manager_bytes: usize,
    pub(crate) schema_bytes: usize,
    pub(crate) depth: u32,
    memory_base: u64,
    memory_factor: u64,
}

impl Limits {
    /// The most bytes in one manager, before compression. Set by the format.
    pub const MAX_MANAGER_BYTES: usize = 0x7fff_ffff;
    /// The most managers in one archive. Set by the format.
    pub const MAX_MANAGERS: usize = 65_535;
    /// The default for [`schema_bytes`](Limits::schema_bytes).
    pub const DEFAULT_SCHEMA_BYTES: usize = 4 << 20;
    /// The default for [`depth`](Limits::depth).
    pub const DEFAULT_DEPTH: u32 = 256;
    /// The default base for [`memory`](Limits::memory).
    pub const DEFAULT_MEMORY_BASE: u64 = 256 << 20;
    /// The default factor for [`memory`](Limits::memory).
    pub const DEFAULT_MEMORY_FACTOR: u64 = 64;

    /// The default limits.
    pub const fn new() -> Limits {
        Limits {
            manager_bytes: Limits::MAX_MANAGER_BYTES,
            schema_bytes: Limits::DEFAULT_SCHEMA_BYTES,
            depth: Limits::DEFAULT_DEPTH,
            memory_base: Limits::DEFAULT_MEMORY_BASE,
            memory_factor: Limits::DEFAULT_MEMORY_FACTOR,
        }
    }

    /// Sets the most bytes in one manager, up to [`Limits::MAX_MANAGER_BYTES`].
    #[must_use]
    pub const fn manager_bytes(self, bytes: usize) -> Limits {
        Limits { manager_bytes: within_format(bytes), ..self }
    }

    /// Sets the most bytes in one manager's schema.
    #[must_use]
    pub const fn schema_bytes(self, bytes: usize) -> Limits {
        Limits { schema_bytes: within_format(bytes), ..self }
    }

    /// Sets how deep boxes, lists, sets and maps may nest. The default fits a 1 MiB stack; a
    /// larger limit may need a larger one, if only to drop the value. A type counts for more than one level if its
    /// pointers lie over 3 structs, enums, options or arrays deep in it, or beside 256 bytes or more.
    #[must_use]
    pub const fn depth(self, levels: u32) -> Limits {
        Limits { depth: levels, ..self }
    }

    /// Lets one load allocate `base` bytes, plus `factor` times the bytes that the manager takes
    /// in the archive. A stored value of no size counts as 8 bytes, which bounds the work too.
    /// What your own `Default`s, hooks and adapters allocate is not counted.
    #[must_use]
    pub const fn memory(self, base: u64, factor: u64) -> Limits {
        Limits { memory_base: base, memory_factor: factor, ..self }
    }

    /// The bytes that a load of a manager of `stored_len` bytes may allocate.
    pub(crate) fn budget(&self, stored_len: usize) -> u64 {
        self.memory_factor.saturating_mul(stored_len as u64).saturating_add(self.memory_base)
    }

    pub(crate) fn check_schema(&self, len: usize) -> Result<()> {
        if len > self.schema_bytes {
            return Err(Error::limit(format_args!(
                "the schema takes {len} bytes, and the limit is {}; see `Limits::schema_bytes`",
                self.schema_bytes
            )));
        }
        Ok(())
    }
}

/// Lowers a number of bytes to what the format allows. `Ord::min` is not `const`.
const fn within_format(bytes: usize) -> usize {
    if bytes < Limits::MAX_MANAGER_BYTES { bytes } else { Limits::MAX_MANAGER_BYTES }
}

impl Default for Limits {
    fn default() -> Limits {
        Limits::new()
    }
}

/// How much memory a parsed schema may take before it counts against the memory limit. A plan has
/// as much, and so has a report. This keeps a small limit from refusing ordinary types.
pub(crate) const FREE_OVERHEAD: u64 = 256 << 10;

/// What a stored value of no size costs against the memory limit.
pub(crate) const EMPTY_VALUE_COST: u64 = 8;

#[cold]
pub(crate) fn too_big(limit: usize) -> Error {
    Error::limit(format_args!("a manager may take at most {limit} bytes; split the data into several managers"))
}

#[cold]
pub(crate) fn too_deep(limit: u32) -> Error {
    Error::limit(format_args!(
        "with each large node counted as several levels, the value is nested more than {limit} levels deep; see \
         `Limits::depth`"
    ))
}

#[cold]
pub(crate) fn over_budget(budget: u64) -> Error {
    Error::limit(format_args!("loading takes more memory than the limit of {budget} bytes; see `Limits::memory`"))
}

#[cold]
pub(crate) fn out_of_memory(bytes: usize) -> Error {
    Error::limit(format_args!("out of memory: cannot allocate {bytes} bytes"))
}
