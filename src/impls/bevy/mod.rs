//! The types of Bevy's crates other than `bevy_ecs`. Their stored names are those that Bevy gives them.

mod color;
mod space;
mod time;

use std::hash::{BuildHasher, Hash};

use bevy_ecs_0_20::entity::{Entity, EntityHash, EntityIndexMap, EntityIndexSet};
use bevy_platform_0_20::collections::{HashMap, HashSet};
use bevy_state_0_20::prelude::{DespawnOnEnter, DespawnOnExit, States};
use indexmap::{IndexMap, IndexSet};

use super::prelude::*;
use super::transparent::transparent;

/// Implements `Relayout` for a struct whose fields are all public. A field that the stored struct lacks is taken from
/// the type's default. A program names the archived type as `Archived<T>`.
macro_rules! public_fields {
    ($($type:ident $archived:ident { $($field:ident $index:tt: $part:ty),+ })*) => {$(
        #[doc = concat!("The stored form of Bevy's `", stringify!($type), "`.")]
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C)]
        pub struct $archived {$(
            #[doc = concat!("The stored `", stringify!($field), "`.")]
            pub $field: <$part as Relayout>::Archived
        ),+}

        $crate::impls::key::archived_keys!([] $archived);
        $crate::impls::key::equal_to_native!([] $archived);

        // The struct expression names every field, so these fields are all that the type has.
        $crate::impls::record::record!([] $type, $archived, stringify!($type), Style::Named, whole: true, |this| {
            $($field $index stringify!($field), $part, .$field, &this.$field, std::mem::offset_of!($type, $field);)+
        } => $type { $($field),+ }, default: Some($type::default), fetch: upgraded, lends: true, {});
    )*};
}
use public_fields;

transparent!([K: Relayout + Hash + Eq, S: BuildHasher + Default + 'static]
    HashSet<K, S>, hashbrown_0_16::HashSet<K, S>, |this| &**this, HashSet::from);
transparent!([K: Relayout + Hash + Eq, T: Relayout, S: BuildHasher + Default + 'static]
    HashMap<K, T, S>, hashbrown_0_16::HashMap<K, T, S>, |this| &**this, HashMap::from);
transparent!([] EntityIndexSet, IndexSet<Entity, EntityHash>, |this| &**this, EntityIndexSet::from_index_set);
transparent!([T: Relayout] EntityIndexMap<T>, IndexMap<Entity, T, EntityHash>, |this| &**this,
    EntityIndexMap::from_index_map);

// `State<S>` is left out on purpose. Inserting it as a resource would change the state without running `OnEnter`.
transparent!([S: States + Relayout] DespawnOnEnter<S>, S, |this| &this.0, DespawnOnEnter);
transparent!([S: States + Relayout] DespawnOnExit<S>, S, |this| &this.0, DespawnOnExit);
