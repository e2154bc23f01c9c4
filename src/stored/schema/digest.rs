//! The blake3 digests of layouts.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// The blake3 hash of a layout. `Display` gives 64 hex digits, and `parse` reads them. It can be stored, as its
/// 32 bytes.
///
/// It covers the names, kinds and order of fields and variants at every depth, and revisions. It
/// leaves out type names, module paths, defaults, aliases and skipped fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub(crate) [u8; 32]);

impl Digest {
    /// The digest whose [`as_bytes`](Digest::as_bytes) are these.
    pub const fn from_bytes(bytes: [u8; 32]) -> Digest {
        Digest(bytes)
    }

    /// The 32 bytes of the hash.
    pub const fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(crate) fn of_layout(canonical: &[u8]) -> Digest {
        let mut hasher = blake3::Hasher::new();
        Digest(hasher.update(b"relayout layout 1").update(canonical).finalize().into())
    }

    /// Computes the digest of a whole archive. The managers must be sorted by name.
    pub(crate) fn of_archive<'a>(managers: impl Iterator<Item = (&'a str, Digest)>) -> Digest {
        let mut hasher = blake3::Hasher::new();
        hasher.update(b"relayout archive 1");
        for (name, digest) in managers {
            hasher.update(&(name.len() as u16).to_le_bytes()).update(name.as_bytes()).update(&digest.0);
        }
        Digest(hasher.finalize().into())
    }
}

/// Reads 64 hex digits of either case. Any other text fails with [`Incompatible`](crate::ErrorKind::Incompatible).
impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Digest> {
        let invalid = |_| Error::custom(format_args!("`{text:.80}` is not a digest, which is 64 hex digits"));
        blake3::Hash::from_hex(text).map(|hash| Digest(hash.into())).map_err(invalid)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Digest({self})")
    }
}
