//! The blake3 digests of layouts.

use std::fmt;

/// The blake3 hash of a layout. `Display` gives 64 hex digits.
///
/// It covers the names, kinds and order of fields and variants at every depth, and revisions. It
/// leaves out type names, module paths, defaults, aliases and skipped fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub(crate) [u8; 32]);

impl Digest {
    /// The 32 bytes of the hash.
    pub fn as_bytes(&self) -> &[u8; 32] {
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
