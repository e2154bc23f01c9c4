//! Reads all that a load or a restore will put into a world. This step may fail, and changes nothing.

use std::any::TypeId;

use bevy_ecs_0_20::entity::EntityHashMap;
use bevy_ecs_0_20::prelude::{ChildOf, Entity, World};

use super::hierarchy::{Depths, Sibling};
use super::map::EntityMap;
use super::pending::{Pending, Source};
use super::save::Unsaved;
use super::storage::{Scope, Segment};
use super::{Registered, Registry, Role};
use crate::archive::{Archive, manager_change, report_as};
use crate::ecs::changes::{Bundles, Edits};
use crate::ecs::column::Comparing;
use crate::ecs::runs::Spans;
use crate::ecs::table::{CheckedTable, Ecs};
use crate::error::{Error, Result};
use crate::typed::Probe;
use crate::upgrade::{Action, Change, Report};

/// A stored world on its way into a live one. It can be used again with the same registry.
#[derive(Default)]
pub(super) struct Staged {
    pub stored: CheckedTable,
    pub unsaved: Unsaved,
    pub scope: Scope,
    /// For each registered type, the member that it is read from.
    pub sources: Vec<Option<usize>>,
    /// There is one for each registered type, and then one for the marker.
    pub columns: Vec<Column>,
    /// For each position, the entity that has or will have its components.
    pub entities: Vec<Entity>,
    /// Where those entities are.
    pub segments: Vec<Segment>,
    /// The live entities that are to be despawned.
    pub newcomers: Vec<Entity>,
    /// The depths of the entities that get a parent.
    pub depths: Depths,
    pub bundles: Bundles,
    pub siblings: Vec<Sibling>,
    probe: Probe,
}

/// What has to change for one type.
pub(super) struct Column {
    pub edits: Edits,
    pub pending: Box<dyn Pending>,
    /// Whether it is a resource that is to be removed.
    pub is_removed: bool,
    /// How many links were not inserted, because their target is gone.
    pub cut: u64,
}

/// In the context of an archive, it asks that adapters and hooks are lent the world that is being loaded into.
pub(super) struct LendWorld;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Load,
    Restore,
}

impl Staged {
    /// Reads the entity table, and matches its members with the registered types. Returns the unknown members.
    pub fn open(
        &mut self,
        registry: &Registry,
        world: &World,
        archive: &Archive<'_>,
        report: &mut Report,
    ) -> Result<Vec<usize>> {
        if self.columns.is_empty() {
            let makers = registry.types.iter().map(|(.., it)| it.pending).chain(registry.marker.map(|it| it.pending));
            self.columns.extend(makers.map(|make| Column {
                edits: Edits::default(),
                pending: make(),
                is_removed: false,
                cut: 0,
            }));
        }
        self.stored.read(archive)?;
        if !matches!(self.stored.table.ecs, Ecs::Bevy) {
            return Err(Error::custom("the archive's world is not one of Bevy"));
        }
        self.scope.refill(registry, world)?;
        self.unsaved.read(archive, &self.stored)?;
        registry.types.find_sources(archive, &self.stored, &mut self.sources, report)
    }

    /// The spans of each stored component that is not a relationship, with the size of its type.
    pub fn components<'a>(&'a self, registry: &'a Registry) -> impl Iterator<Item = (&'a Spans, usize)> {
        let components =
            registry.types.iter().zip(&self.sources).filter(|((.., it), _)| matches!(it.role, Role::Component));
        components.filter_map(|((.., it), &source)| Some((&self.stored.spans[source?], it.size)))
    }

    /// Reads what differs from the world. The entities and the segments must have been set.
    pub fn read(
        &mut self,
        registry: &Registry,
        world: &World,
        archive: &Archive<'_>,
        map: &EntityMap,
        mode: Mode,
        report: &mut Report,
    ) -> Result<()> {
        let Staged { stored, sources, columns, entities, segments, probe, .. } = self;
        // The report has the components last.
        for are_components in [false, true] {
            for (((name, _, registered), source), column) in registry.types.iter().zip(&*sources).zip(&mut *columns) {
                if matches!(registered.role, Role::Component) != are_components {
                    continue;
                }
                let Some(index) = *source else {
                    if has_resource(world, registered)? {
                        column.is_removed = mode == Mode::Restore && !registry.types.renames.is_added(name);
                        report.changes.extend((!column.is_removed).then(|| manager_change(name, Action::Kept, false)));
                    }
                    continue;
                };
                let member = &stored.table.members[index];
                if matches!(registered.role, Role::Resource) == member.runs.is_some() {
                    let [stored, now] =
                        if member.runs.is_some() { ["component", "resource"] } else { ["resource", "component"] };
                    let message =
                        format_args!("it was saved as a {stored} and is registered as a {now}; use a new name");
                    return Err(Error::custom(message).in_field(&member.name));
                }
                let carried = member.references.as_ref().map(|references| map.for_carried(references, entities));
                let (carried, mut manager) = (carried.transpose()?, archive.manager(&member.name)?);
                let (own_map, mut settings) = (carried.as_ref().unwrap_or(map), None);
                let lends_world = manager.settings().context.find::<LendWorld>().is_some();
                // A map that the caller has lent must not apply here.
                if lends_world || !own_map.is_identity() || manager.settings().context.find::<EntityMap>().is_some() {
                    let settings = settings.insert(manager.settings().clone());
                    settings.context.lend(own_map);
                    lends_world.then(|| settings.context.lend(world));
                    manager = manager.under(settings);
                }
                let (reads_all, mut changes) = (registered.stored.reads_all(!own_map.is_identity()), Report::default());
                manager.briefly(|manager| {
                    let (spans, compares_resources) = (&stored.spans[index], mode == Mode::Restore);
                    let comparing = Comparing { probe, reads_all, edits: &mut column.edits };
                    column.pending.read(
                        Source { manager, spans, world, segments, compares_resources },
                        comparing,
                        &mut changes,
                    )
                })?;
                report.append(report_as(name, &member.name, changes));
                // The ids in a carried member are those of an earlier save, so they match the unsaved ones only by chance.
                let cut = map.take_cut();
                report_cut(report, name, if carried.is_none() { cut } else { 0 });
            }
        }
        self.mark(registry, world);
        self.measure_depths(registry, world)
    }

    /// Drops the values that are left, and forgets the edits.
    pub fn clear(&mut self) {
        for column in &mut self.columns {
            column.edits.clear();
            column.pending.clear();
            (column.is_removed, column.cut) = (false, 0);
        }
    }

    /// Gives the marker to the entities that lack it, and that do not get a stored one.
    fn mark(&mut self, registry: &Registry, world: &World) {
        let (Some(marker), Some((column, others))) = (registry.marker, self.columns.split_last_mut()) else { return };
        let own = registry.types.iter().position(|(_, id, _)| id == marker.type_id);
        own.into_iter().for_each(|own| others[own].edits.removed.clear());
        let spans = own.and_then(|own| self.sources[own]).map(|member| &self.stored.spans[member]);
        let archetype = |segment: &Segment| world.archetypes().get(segment.place?.0);
        let unmarked = self.segments.iter().filter(|it| archetype(it).is_none_or(|it| self.scope.is_unmarked(it)));
        let positions = unmarked.flat_map(|segment| segment.positions.clone());
        let lacking = positions.filter(|&position| spans.is_none_or(|spans| spans.row(position).is_none()));
        column.edits.added.extend(lacking.map(|position| position as u32));
    }

    /// Finds how deep each entity that gets a parent will be. Fails if one would be its own ancestor.
    fn measure_depths(&mut self, registry: &Registry, world: &World) -> Result<()> {
        let (index, name) = child_of(registry);
        let Column { edits, pending, .. } = &self.columns[index];
        let entity = |&position: &u32| self.entities[position as usize];
        let added = edits.added.iter().enumerate().map(|(index, position)| (entity(position), pending.target(index)));
        let edited =
            EntityHashMap::from_iter(added.chain(edits.removed.iter().map(|position| (entity(position), None))));
        let parent =
            |child| edited.get(&child).copied().unwrap_or_else(|| world.get::<ChildOf>(child).map(ChildOf::parent));
        if self.depths.refill(edits.added.iter().map(entity), parent) {
            return Ok(());
        }
        Err(Error::damaged("an entity is its own ancestor").in_field(name))
    }
}

/// The index of `ChildOf` among the registered types, and its name.
pub(super) fn child_of(registry: &Registry) -> (usize, &str) {
    let mut types = registry.types.iter().enumerate();
    let found = types.find_map(|(index, (name, id, _))| (id == TypeId::of::<ChildOf>()).then_some((index, name)));
    found.expect("every registry has it")
}

pub(super) fn report_cut(report: &mut Report, name: &str, count: u64) {
    report.changes.extend((count > 0).then(|| Change { count, ..manager_change(name, Action::LinkCut, true) }));
}

/// Whether the type is a resource that the world has.
fn has_resource(world: &World, registered: &Registered) -> Result<bool> {
    let is_resource = matches!(registered.role, Role::Resource);
    Ok(is_resource && (registered.id)(world)?.is_some_and(|id| world.contains_resource_by_id(id)))
}
