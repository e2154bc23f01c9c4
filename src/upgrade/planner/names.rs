//! Decides which stored name feeds which field or variant, from names and aliases alone.
//!
//! A name may be in use again after a rename: `speed` became `top_speed`, and a new `speed` was
//! added. Data that has `speed` and lacks `top_speed` is from before the rename, so its `speed`
//! belongs to `top_speed`. Data that has both is from after it.

use crate::error::name_list;

/// The name and the aliases of a field or variant.
#[derive(Clone, Copy)]
pub(super) struct Names {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
}

/// Who gets the stored value that has the name of one of today's fields or variants.
#[derive(Clone, PartialEq)]
pub(super) enum Owner {
    /// The field or variant of that name.
    Namesake,
    /// The one at this position, which had that name before.
    Renamed(usize),
    /// It cannot be told, for this reason.
    Unclear(String),
}

/// What the names belong to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    /// The fields of a stored struct, each of which feeds one field at most.
    Fields,
    /// The fields of a document, which may have left out any that has a default.
    DocumentFields,
    /// The variants of a stored enum, several of which may merge into one.
    Variants,
    /// The fields or variants of a type whose layout has not changed, so that no alias applies.
    Unchanged,
}

/// The owner of each of today's names, in their order. It is empty if no alias is a name as well,
/// since every name then belongs to its namesake.
pub(super) fn owners(
    naming: Naming,
    names: impl Iterator<Item = Names> + Clone,
    is_stored: impl Fn(&str) -> bool,
) -> Vec<Owner> {
    if naming == Naming::Unchanged || names.clone().all(|names| names.aliases.is_empty()) {
        return Vec::new();
    }
    let all = Vec::from_iter(names);
    let namesake = |alias: &str| all.iter().position(|other| other.name == alias);
    let stored_aliases = |index: usize| {
        let Names { name, aliases } = all[index];
        aliases.iter().copied().filter(|&alias| is_stored(alias)).filter(move |&alias| alias != name)
    };
    // For each one, those whose stored name it has as an alias.
    let claims = Vec::from_iter((0..all.len()).map(|index| Vec::from_iter(stored_aliases(index).filter_map(namesake))));
    if claims.iter().all(Vec::is_empty) {
        return Vec::new();
    }

    let mut owners = vec![Owner::Namesake; all.len()];
    // These have no stored value under their own name, so their aliases apply.
    let mut lacking = Vec::from_iter((0..all.len()).filter(|&index| !is_stored(all[index].name)));
    while let Some(index) = lacking.pop() {
        let has_other_source = stored_aliases(index).any(|alias| namesake(alias).is_none());
        let is_clear = match naming {
            // The field was stored under another of its old names, so the name in use is a later one's.
            Naming::Fields | Naming::DocumentFields if has_other_source => continue,
            Naming::Fields => claims[index].len() == 1,
            Naming::DocumentFields | Naming::Unchanged => false,
            Naming::Variants => !has_other_source,
        };
        for &claimed in &claims[index] {
            let is_first = owners[claimed] == Owner::Namesake;
            owners[claimed] = if is_clear && is_first { Owner::Renamed(index) } else { unclear(&all, claimed) };
            lacking.extend(is_first.then_some(claimed));
        }
    }
    // Names that were swapped are all there both before and after the swap.
    for (index, owner) in owners.iter_mut().enumerate() {
        if naming != Naming::DocumentFields && *owner == Owner::Namesake && claims_itself(&claims, index) {
            *owner = unclear(&all, index);
        }
    }
    owners
}

/// Whether following claims from `start` leads back to it.
fn claims_itself(claims: &[Vec<usize>], start: usize) -> bool {
    let (mut pending, mut seen) = (claims[start].clone(), Vec::new());
    while let Some(index) = pending.pop() {
        if !seen.contains(&index) {
            seen.push(index);
            pending.extend(&claims[index]);
        }
    }
    seen.contains(&start)
}

fn unclear(all: &[Names], index: usize) -> Owner {
    let name = all[index].name;
    let claimants = all.iter().filter(|other| other.name != name && other.aliases.contains(&name));
    Owner::Unclear(format!(
        "the stored `{name}` may be today's `{name}`, or be from before it was renamed to {}; remove that alias if \
         the data is newer than the rename, or keep the old stored names with `#[relayout(rename = …)]` if it is older",
        name_list(claimants.map(|other| other.name))
    ))
}
