//! Makes a world equal again to a snapshot of it.

use bevy_ecs_0_20::prelude::{Entity, World};

use super::lineage::Lineage;
use super::map::{EntityMap, entity, listed_twice};
use super::stage::{Mode, Staged, report_cut};
use super::storage::Segment;
use super::{Registry, Restored};
use crate::archive::{Archive, manager_change};
use crate::ecs::EntityId;
use crate::ecs::changes::check_archetypes;
use crate::ecs::groups::Grouping;
use crate::ecs::table::Table;
use crate::error::{Error, ErrorKind, Result};
use crate::upgrade::{Action, Report};

/// Hooks may change the world in every pass, so a restore must give up at some point.
const MOST_PASSES: usize = 4;

/// The buffers of a restore.
#[derive(Default)]
pub(super) struct Restorer {
    staged: Staged,
    /// The last id of each despawned entity, and the id that it comes back under.
    returns: Vec<(Entity, Entity)>,
}

impl Restorer {
    /// `loaded` is the map of the load that brought the archive into this world, if it was taken of another one.
    pub fn restore(
        &mut self,
        registry: &Registry,
        world: &mut World,
        archive: &Archive<'_>,
        mut loaded: Option<&mut EntityMap>,
    ) -> Result<Restored> {
        let (mut report, mut moved) = (Report::default(), Vec::new());
        let mut has_run_hooks = self.pass(registry, world, archive, loaded.as_deref_mut(), &mut report, &mut moved)?;
        // An observer that counts deaths has just counted some that never happened. Further passes undo such work.
        for _ in 1..MOST_PASSES {
            if !has_run_hooks {
                break;
            }
            let result = self.pass(registry, world, archive, loaded.as_deref_mut(), &mut Report::default(), &mut moved);
            has_run_hooks = result.unwrap_or_else(|error| {
                log::warn!(target: "relayout", "what hooks changed during a restore could not be undone: {error}");
                report.changes.push(manager_change(Table::NAME, Action::Kept, true));
                false
            });
        }
        for ((name, ..), column) in registry.types.iter().zip(&self.staged.columns) {
            report_cut(&mut report, name, column.cut);
        }
        self.staged.clear();
        if let Some(lineage) = Lineage::of(world) {
            moved.iter_mut().for_each(|(_, entity)| *entity = lineage.last(*entity));
        }
        Ok(Restored { report, entities: EntityMap::of_moved(moved) })
    }

    /// Finds what differs and changes it. It adds to `moved` each former id of an entity, with the present one.
    /// Returns whether a hook may have run.
    fn pass(
        &mut self,
        registry: &Registry,
        world: &mut World,
        archive: &Archive<'_>,
        mut loaded: Option<&mut EntityMap>,
        report: &mut Report,
        moved: &mut Vec<(EntityId, Entity)>,
    ) -> Result<bool> {
        self.staged.clear();
        self.staged.open(registry, world, archive, report)?;
        self.returns.clear();
        let result = self.locate(world, loaded.as_deref()).and_then(|map| {
            let staged = &mut self.staged;
            if let Some(loaded) = &mut loaded {
                loaded.update(&staged.stored.table.entities, &staged.entities);
            }
            staged.read(registry, world, archive, loaded.as_deref().unwrap_or(&map), Mode::Restore, report)?;
            let added = staged.columns.iter().map(|column| column.edits.added.len()).sum();
            check_archetypes(archive, added, staged.entities.len(), staged.components(registry), Grouping::Bevy)?;
            let has_run_hooks = staged.apply(registry, world, Vec::new(), &self.returns)?;
            moved.extend(map.iter().chain(self.returns.iter().map(|&(last, new)| (last.into(), new))));
            Ok(has_run_hooks)
        });
        if result.is_err() {
            self.staged.clear();
            world.entity_allocator_mut().free_many(&Vec::from_iter(self.returns.iter().rev().map(|&(_, new)| new)));
        }
        result
    }

    /// Finds each stored entity in the world, and allocates an id for each that is despawned. Returns the map of those
    /// whose id is not the stored one.
    fn locate(&mut self, world: &World, loaded: Option<&EntityMap>) -> Result<EntityMap> {
        let Staged { stored, scope, unsaved, entities, segments, .. } = &mut self.staged;
        let spawned = loaded.map(|loaded| {
            // These ids are of the other world too, and no entity here stands for them.
            unsaved.left_out.clear();
            Vec::from_iter(stored.table.entities.iter().map(|&id| loaded.get(id).map_or(id, EntityId::from)))
        });
        let ids = spawned.as_ref().unwrap_or(&stored.table.entities);
        let (lineage, mut moved) = (Lineage::of(world), Vec::new());
        entities.clear();
        segments.clear();
        while let Some(&id) = ids.get(entities.len()) {
            let (start, stored) = (entities.len(), entity(id)?);
            let last = lineage.map_or(stored, |lineage| lineage.last(stored));
            let place = if let Ok(location) = world.entities().get_spawned(last) {
                let (archetype, row) = (&world.archetypes()[location.archetype_id], location.archetype_row.index());
                if scope.is_machinery(archetype) {
                    return Err(other_world(id));
                }
                let rows = &archetype.entities()[row..];
                let next = rows.iter().zip(&ids[start..]).zip(location.table_row.index()..).skip(1);
                let next = next.take_while(|&((live, &id), table_row)| {
                    (EntityId::from(live.id()) == id) & (live.table_row().index() == table_row)
                });
                entities.extend(rows[..1 + next.count()].iter().map(|live| live.id()));
                Some((archetype.id(), row))
            } else if world
                .entities()
                .resolve_from_index(last.index())
                .generation()
                .cmp_approx(&last.generation())
                .is_gt()
            {
                entities.push(world.entity_allocator().alloc());
                self.returns.push((last, entities[start]));
                None
            } else {
                return Err(other_world(id));
            };
            moved.extend((entities[start] != stored).then_some((id, entities[start])));
            segments.push(Segment { positions: start..entities.len(), place });
        }
        self.returns.sort_unstable();
        if let Some([(twin, _), _]) = self.returns.array_windows().find(|[(a, _), (b, _)]| a == b) {
            return Err(listed_twice((*twin).into()));
        }
        self.find_newcomers(world).map(|()| EntityMap::of_moved(moved))
    }

    /// Lists the entities that lie between the segments and are to be despawned. Fails if two segments overlap.
    fn find_newcomers(&mut self, world: &World) -> Result<()> {
        let Staged { scope, unsaved, entities, segments, newcomers, .. } = &mut self.staged;
        newcomers.clear();
        segments.sort_unstable_by_key(|segment| (segment.place, segment.positions.start));
        let mut found = segments.iter().filter_map(|it| Some((it.place?, it.positions.clone()))).peekable();
        for archetype in world.archetypes().iter().filter(|it| !it.is_empty() && !scope.is_machinery(it)) {
            let is_in_scope =
                if unsaved.is_partial { scope.looks_saved(archetype) } else { !scope.is_unmarked(archetype) };
            let mut note = |rows: std::ops::Range<usize>| {
                let others = archetype.entities()[rows].iter().map(|live| live.id()).take_while(|_| is_in_scope);
                newcomers.extend(others.filter(|&other| unsaved.left_out.binary_search(&other.into()).is_err()));
            };
            let mut end = 0;
            while let Some(((_, row), positions)) = found.next_if(|((id, _), _)| *id == archetype.id()) {
                if row < end {
                    return Err(listed_twice(entities[positions.start].into()));
                }
                note(end..row);
                end = row + positions.len();
            }
            note(end..archetype.entities().len());
        }
        Ok(())
    }
}

fn other_world(id: EntityId) -> Error {
    let message = format_args!(
        "the archive was not taken from this world, which never had its entity {}v{}; use `load` for another world",
        id.index, id.generation
    );
    Error::new(ErrorKind::Misuse, message)
}
