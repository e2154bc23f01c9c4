//! Documents: data in a self-describing serde format, such as JSON or MessagePack.
//!
//! A document is a dump that the user loads, or the content of a `Serde` adapter that was put on a
//! field or taken off it. The upgrade pass loads it, after it has been read into a tree, fitted to
//! the type, and written as a blob under a schema that has just the fields that it named.

mod adapter;
mod blob;
mod drafts;
#[cfg(feature = "cli")]
pub(crate) mod edit;
mod fit;
mod float;
mod leaf;
pub(crate) mod message_pack;
mod sink;
mod slots;
mod tree;
mod write;

use std::collections::BTreeMap;

use serde::Deserializer;
use serde::de::DeserializeSeed;

pub(super) use adapter::Inward;
use fit::Fitted;
use message_pack::Encoding;
pub(crate) use sink::LossSink;
use tree::TreeReader;
#[cfg(feature = "cli")]
pub(crate) use write::Decoded;
pub use write::SafeNumbers;

use super::{Origin, Policy, Report, Settings};
use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::limits::too_big;
use crate::stack::with_room;
use crate::stored::{NodeId, Raw, Schema, validate};
use crate::typed::{Relayout, with_room_for};

/// Where a document came from, which decides how its values are spelt.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    /// A dump, which a person or a tool may have edited. `deny_unknown` makes an error of a field
    /// that the type lacks, unless a hook may read it.
    Dump { deny_unknown: bool },
    /// What a type's own `Serialize` wrote into the `Serde` adapter.
    Adapter(Encoding),
}

/// What the load of a document may do and use.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub policy: Policy,
    /// The levels of depth that are left.
    pub depth: u32,
    /// The bytes of memory that are left.
    pub memory: u64,
}

/// A document that has been fitted to a type, as a schema and a blob.
pub(super) struct Document {
    schema: Schema,
    blob: Bytes,
    /// The memory that loading it may take.
    budget: u64,
    /// The nodes that stand for a value that did not fit its field, each with the reason.
    pub misfits: BTreeMap<NodeId, String>,
}

impl Document {
    fn new(Fitted { root, drafts, misfits }: Fitted, max_blob: u64, budget: u64) -> Result<Document> {
        let budget = budget.saturating_sub(drafts.cost());
        let schema = drafts.finish()?;
        let blob = blob::write(root, &schema, max_blob)?;
        Ok(Document { schema, blob, budget, misfits })
    }

    /// The validated root, and the memory that is left for loading it.
    pub fn root(&self) -> Result<(Raw<'_>, u64)> {
        // Fitting has already held the depth to the limit, by the measures of the type itself.
        validate(&self.schema, &self.blob, u32::MAX, self.budget.saturating_sub(self.blob.len() as u64))
    }
}

/// Lets the lenient policy answer an error with a default, if the error is that a value does not fit.
pub(super) fn resettable(error: Error) -> Error {
    if error.kind() == ErrorKind::Incompatible { error.with_remedy(Remedy::LenientDefault) } else { error }
}

/// The stack for reading a document under this depth limit.
fn stack_for(depth: u32) -> usize {
    depth.clamp(64, 8192) as usize * (32 << 10)
}

/// Loads a `T` from a dump. `deny_unknown` refuses a field that `T` lacks, unless a hook may read it.
pub(crate) fn load_dump<'de, T: Relayout>(
    deserializer: impl Deserializer<'de>,
    settings: &Settings<'_>,
    deny_unknown: bool,
) -> Result<(T, Report)> {
    let limits = &settings.limits;
    let document = with_room(stack_for(limits.depth), || {
        let mut reader = TreeReader::for_dump(limits);
        let tree = reader.deserialize(deserializer).map_err(Error::custom);
        let (tree, size) = reader.finish(tree, || too_big(limits.manager_bytes))?;
        let budget = limits.budget(size as usize);
        let allowance = Allowance { policy: settings.policy, depth: limits.depth, memory: budget };
        let fitted = fit::fit(tree, T::SHAPE, Dialect::Dump { deny_unknown }, allowance)?;
        Document::new(fitted, budget.min(limits.manager_bytes as u64), budget)
    })??;
    let (root, budget) = document.root()?;
    with_room_for::<T, _>(|| Origin { settings, budget, session: None }.load_document(root))?
}
