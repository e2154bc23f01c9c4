//! Loads a world in two steps. The first reads everything and may fail; only the second changes the world.

use bevy_ecs_0_20::prelude::World;

use super::map::{EntityMap, ReferenceFinder};
use super::stage::{Mode, Staged};
use super::storage::Segment;
use super::{Loaded, Registry};
use crate::archive::Archive;
use crate::ecs::Unknown;
use crate::ecs::groups::{Grouping, group};
use crate::ecs::table::{Member, Reference, Table, budget};
use crate::error::Result;
use crate::limits::over_budget;
use crate::upgrade::Report;

pub(super) fn world(registry: &Registry, world: &mut World, archive: &Archive<'_>) -> Result<Loaded> {
    let (mut staged, mut report) = (Staged::default(), Report::default());
    let unknown = staged.open(registry, world, archive, &mut report)?;
    let unknown = Vec::from_iter(unknown.into_iter().map(|member| staged.stored.table.members[member].clone()));
    // References are mapped as they are read, so the ids must be known before anything is spawned.
    let len = staged.stored.table.entities.len();
    staged.entities.extend(world.entity_allocator().alloc_many(len as u32));
    staged.segments.push(Segment { positions: 0..len, place: None });
    let loaded = spawn(registry, world, archive, &mut staged, unknown, report);
    if loaded.is_err() {
        staged.entities.reverse();
        world.entity_allocator_mut().free_many(&staged.entities);
    }
    loaded
}

fn spawn(
    registry: &Registry,
    world: &mut World,
    archive: &Archive<'_>,
    staged: &mut Staged,
    mut unknown: Vec<Member>,
    mut report: Report,
) -> Result<Loaded> {
    let table = &staged.stored.table;
    let entities = EntityMap::new(&table.entities, &staged.entities, std::mem::take(&mut staged.unsaved.left_out))?;
    find_references(archive, table, &mut unknown)?;
    let sized = Vec::from_iter(staged.components(registry));
    let (groups, _) = group(table.entities.len(), &sized, Grouping::Bevy, budget(archive)?)?;
    let order = groups.into_iter().flat_map(|group| group.ranges).flatten().collect();

    staged.read(registry, world, archive, &entities, Mode::Load, &mut report)?;
    let unknown = Unknown::copy(archive, unknown, staged.entities.iter().map(|&entity| entity.into()))?;
    staged.apply(registry, world, order, &[])?;
    Ok(Loaded { report, unknown, entities })
}

/// Gives each unknown member its references, unless an earlier save did. The entities are about to
/// get new ids, while the ids inside these members stay as they are.
fn find_references(archive: &Archive<'_>, table: &Table, unknown: &mut [Member]) -> Result<()> {
    let (budget, mut spent, mut finder) = (budget(archive)?, 0u64, None);
    for member in unknown.iter_mut().filter(|member| member.references.is_none()) {
        let manager = archive.manager(&member.name)?;
        let found = finder.get_or_insert_with(|| ReferenceFinder::new(&table.entities)).find(manager);
        spent = spent.saturating_add(Reference::search_cost(manager.unpacked_len(), found.len() as u64));
        if spent > budget {
            return Err(over_budget(budget).in_field(&member.name));
        }
        member.references = Some(found);
    }
    Ok(())
}
