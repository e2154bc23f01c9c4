//! Documents: data in a self-describing serde format, such as JSON or MessagePack.
//!
//! A document is loaded by the upgrade pass. It is read into a tree, fitted to the type, and written
//! as a blob under a schema that has just the fields that it named.

mod blob;
mod drafts;
mod fit;
mod float;
mod leaf;
mod tree;
mod write;

use serde::Deserializer;

use super::{Origin, Report, Settings};
use crate::error::Result;
use crate::stored::validate;
use crate::typed::Relayout;

/// Loads a `T` from a dump. `deny_unknown` refuses a field that `T` lacks, unless a hook may read it.
pub(crate) fn load_dump<'de, T: Relayout>(
    deserializer: impl Deserializer<'de>,
    settings: &Settings<'_>,
    deny_unknown: bool,
) -> Result<(T, Report)> {
    let limits = &settings.limits;
    let (tree, size) = tree::read(deserializer, limits)?;
    let (item, drafts) = fit::fit(tree, T::SHAPE, limits, deny_unknown)?;
    let schema = drafts.finish()?;
    let budget = limits.budget(size);
    let bytes = blob::write(item, &schema, budget.min(limits.manager_bytes as u64))?;
    // Fitting has already held the depth to the limit, by the measures of the type itself.
    let (root, budget) = validate(&schema, &bytes, u32::MAX, budget)?;
    Origin { settings, budget, session: None }.load_document(root)
}
