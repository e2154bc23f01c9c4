//! Makes a live world equal to a stored one. Everything that differs is read first, and only then is the world changed.

use std::marker::PhantomData;
use std::ops::Range;

use ::hecs_0_11::{Component, Entity, EntityBuilder, World};

use super::{Registry, check_ids, checked, list_entities, not_hecs, runs_of};
use crate::archive::{Archive, Manager, report_as};
use crate::ecs::EntityId;
use crate::ecs::changes::{Bundles, Edits, Values, check_archetypes};
use crate::ecs::codec::Codec;
use crate::ecs::column::{ColumnReader, Comparing};
use crate::ecs::groups::Grouping;
use crate::ecs::runs::Spans;
use crate::ecs::table::{CheckedTable, Ecs, Positions};
use crate::error::Result;
use crate::stack::with_room;
use crate::typed::{Probe, stack_to_move, with_room_for};
use crate::upgrade::Report;

/// The buffers of a restore.
#[derive(Default)]
pub(super) struct Restorer {
    stored: CheckedTable,
    /// For each registered type, the member that it is read from.
    sources: Vec<Option<usize>>,
    /// For each registered type, what has to change.
    columns: Vec<(Edits, Box<dyn Pending>)>,
    probe: Probe,
    /// The live entities, archetype after archetype.
    live: Vec<EntityId>,
    /// Where each stored entity is now.
    segments: Vec<Segment>,
    /// The live entities that are not stored.
    newcomers: Vec<Entity>,
    positions: Positions,
    marks: Vec<bool>,
    bundles: Bundles,
    builder: EntityBuilder,
    free: Vec<Entity>,
    misplaced: Vec<u32>,
}

/// Stored entities at consecutive positions.
pub(super) struct Segment {
    positions: Range<usize>,
    /// The archetype in which they lie side by side, and the row of the first. It is `None` if they are despawned.
    place: Option<(usize, usize)>,
}

/// The components of one type that are waiting to go into the world.
pub(super) trait Pending: Send {
    fn read(&mut self, source: Source<'_>, comparing: Comparing<'_>, report: &mut Report) -> Result<()>;
    fn replace(&mut self, world: &mut World, ids: &[EntityId]);
    fn remove(&self, world: &mut World, entity: Entity);
    fn move_into(&mut self, index: usize, builder: &mut EntityBuilder);
    fn clear(&mut self);
}

/// A stored column, and the world to compare it with.
pub(super) struct Source<'a> {
    manager: Manager<'a>,
    spans: &'a Spans,
    world: &'a World,
    segments: &'a [Segment],
}

/// An entity has this component for a moment, so that it leaves its archetype and joins it again at the end.
struct Aside;

impl Restorer {
    pub fn restore(&mut self, registry: &Registry, world: &mut World, archive: &Archive<'_>) -> Result<Report> {
        if self.columns.is_empty() {
            self.columns.extend(registry.types.iter().map(|(.., it)| (Edits::default(), (it.pending)())));
        }
        world.flush();
        let restored = self.read(registry, world, archive).and_then(|(report, slots)| {
            // hecs takes components by value, so each of them passes through the stack.
            let largest = registry.types.iter().map(|(.., it)| it.info.layout().size()).max().unwrap_or(0);
            with_room(stack_to_move(largest), || self.apply(world, slots)).map(|()| report)
        });
        for (edits, pending) in &mut self.columns {
            edits.clear();
            pending.clear();
        }
        restored
    }

    /// Finds what differs. If that is more than values, it also returns how many ids the world has had in use.
    fn read(&mut self, registry: &Registry, world: &mut World, archive: &Archive<'_>) -> Result<(Report, Option<u32>)> {
        self.stored.read(archive)?;
        let (table, mut report) = (&self.stored.table, Report::default());
        let Ecs::Hecs { free, .. } = &table.ecs else { return Err(not_hecs()) };
        table.members.iter().try_for_each(|member| runs_of(member).map(drop))?;
        registry.types.find_sources(archive, &self.stored, &mut self.sources, &mut report)?;

        let highest = list_entities(world, &mut self.live);
        let highest = world.freelist().fold(highest, |highest, entity| entity.id().max(highest));
        let slots = if world.is_empty() && world.freelist().len() == 0 { 0 } else { highest + 1 };
        let has_same_ids =
            are_equal(&self.live, &table.entities) && world.freelist().map(EntityId::from).eq(free.iter().copied());
        if !has_same_ids {
            check_ids(&table.entities, free, &mut self.marks)?;
        }
        self.locate(world, has_same_ids);

        let Restorer { stored, sources, columns, probe, segments, .. } = self;
        for (((name, _, registered), source), (edits, pending)) in
            registry.types.iter().zip(&*sources).zip(&mut *columns)
        {
            let Some(member) = *source else { continue };
            let (manager, mut changes) = (archive.manager(&stored.table.members[member].name)?, Report::default());
            let comparing = Comparing { probe, reads_all: registered.stored.reads_all(false), edits };
            manager.briefly(|manager| {
                pending.read(Source { manager, spans: &stored.spans[member], world, segments }, comparing, &mut changes)
            })?;
            report.append(report_as(name, manager.name(), changes));
        }
        let added = columns.iter().map(|(edits, _)| edits.added.len()).sum();
        let sized = registry.types.iter().zip(&*sources);
        let sized = sized.filter_map(|((.., it), &source)| Some((&stored.spans[source?], it.info.layout().size())));
        check_archetypes(archive, added, stored.table.entities.len(), sized, Grouping::Hecs(Vec::new()))?;
        let are_values_only = has_same_ids && columns.iter().all(|(edits, _)| edits.is_empty());
        Ok((report, (!are_values_only).then_some(slots)))
    }

    /// Sets the segments and the newcomers.
    fn locate(&mut self, world: &World, has_same_ids: bool) {
        let Restorer { live, segments, newcomers, positions, marks: is_alive, .. } = self;
        let (ids, mut rest) = (&self.stored.table.entities, &live[..]);
        segments.clear();
        newcomers.clear();
        if !has_same_ids {
            positions.refill(ids);
        }
        for (archetype, len) in world.archetypes().map(|archetype| archetype.len() as usize).enumerate() {
            let (first, mut row) = (live.len() - rest.len(), 0);
            let rows = rest.split_off(..len).expect("every entity was listed");
            while row < len {
                let (start, run) = if has_same_ids {
                    (first, len)
                } else if let Some(start) = positions.get(ids, rows[row]) {
                    (start as usize, rows[row..].iter().zip(&ids[start as usize..]).take_while(|(a, b)| a == b).count())
                } else {
                    newcomers.push(checked(&rows[row]));
                    row += 1;
                    continue;
                };
                segments.push(Segment { positions: start..start + run, place: Some((archetype, row)) });
                row += run;
            }
        }
        if live.len() - newcomers.len() < ids.len() {
            is_alive.clear();
            is_alive.resize(ids.len(), false);
            segments.iter().for_each(|segment| is_alive[segment.positions.clone()].fill(true));
            let mut start = 0;
            for run in is_alive.chunk_by(|a, b| a == b) {
                segments.extend((!run[0]).then(|| Segment { positions: start..start + run.len(), place: None }));
                start += run.len();
            }
        }
    }

    fn apply(&mut self, world: &mut World, slots: Option<u32>) {
        let Restorer { stored, columns, bundles, builder, .. } = self;
        let ids = &stored.table.entities;
        columns.iter_mut().for_each(|(_, pending)| pending.replace(world, ids));
        let (Some(slots), Ecs::Hecs { free, .. }) = (slots, &stored.table.ecs) else { return };

        self.newcomers.iter().for_each(|&entity| world.despawn(entity).expect("it was listed as alive"));
        for segment in self.segments.iter().filter(|segment| segment.place.is_none()) {
            for entity in ids[segment.positions.clone()].iter().map(checked) {
                // `spawn_at` would search the whole free list for each entity.
                world.set_freelist(&[entity]);
                world.spawn(());
            }
        }
        // hecs cannot forget the ids that it has made since. They go beneath the saved free list, in such an order
        // that each is handed out just when it would have been made.
        let unused = ((ids.len() + free.len()) as u32..slots).rev().map(|index| EntityId { index, generation: 1 });
        self.free.clear();
        self.free.extend(unused.chain(free.iter().copied()).map(|id| checked(&id)));
        world.set_freelist(&self.free);

        for (edits, pending) in &*columns {
            edits.removed.iter().for_each(|&position| pending.remove(world, checked(&ids[position as usize])));
        }
        bundles.refill(ids.len(), columns.iter().map(|(edits, _)| edits).enumerate());
        for position in bundles.positions() {
            bundles.of(position).for_each(|(column, index)| columns[column].1.move_into(index, builder));
            world.insert(checked(&ids[position]), builder.build()).expect("every stored entity is alive");
        }
        self.order_rows(world);
    }

    /// Puts the entities of each archetype in their stored order, which is the order that a query visits them in.
    fn order_rows(&mut self, world: &mut World) {
        let (ids, misplaced) = (&self.stored.table.entities, &mut self.misplaced);
        self.positions.refill(ids);
        misplaced.clear();
        for archetype in world.archetypes() {
            let position = |&index: &u32| self.positions.at_index(index);
            let rows = archetype.ids();
            let Some(last) = rows.array_windows().position(|[a, b]| position(a) > position(b)) else { continue };
            let lowest = rows[last + 1..].iter().map(position).min().unwrap_or_default();
            let in_place = rows[..=last].partition_point(|index| position(index) < lowest);
            misplaced.extend(rows[in_place..].iter().map(position));
        }
        let entity = |&position: &u32| checked(&ids[position as usize]);
        misplaced.iter().rev().for_each(|position| world.insert_one(entity(position), Aside).expect("it is alive"));
        misplaced.sort_unstable();
        for position in &*misplaced {
            world.remove_one::<Aside>(entity(position)).expect("it was just inserted");
        }
    }
}

/// Compares with no branch for each id, which lets the compiler compare several at once.
fn are_equal(a: &[EntityId], b: &[EntityId]) -> bool {
    let unlike = |(a, b): (&EntityId, &EntityId)| (a.index ^ b.index) | (a.generation ^ b.generation);
    a.len() == b.len() && a.iter().zip(b).fold(0, |bits, pair| bits | unlike(pair)) == 0
}

struct Components<T, C>(Values<T>, PhantomData<fn() -> C>);

pub(super) fn pending<T: Component, C: Codec<T>>() -> Box<dyn Pending> {
    Box::new(Components::<T, C>(Values::new(), PhantomData))
}

impl<T: Component, C: Codec<T>> Pending for Components<T, C> {
    fn read(&mut self, source: Source<'_>, mut comparing: Comparing<'_>, report: &mut Report) -> Result<()> {
        with_room_for::<C::Row, _>(|| {
            let mut column = ColumnReader::<T, C>::open(source.manager, source.spans, report)?;
            source.segments.iter().try_for_each(|Segment { positions, place }| {
                let live =
                    place.and_then(|(index, row)| Some((source.world.archetypes().nth(index)?.get::<&T>()?, row)));
                let live = live.as_ref().map(|(components, row)| &components[*row..]);
                column.compare(positions.clone(), live, &mut comparing, &mut self.0)
            })
        })?
    }

    fn replace(&mut self, world: &mut World, ids: &[EntityId]) {
        for (position, component) in self.0.replaced.drain(..) {
            *world.query_one_mut::<&mut T>(checked(&ids[position as usize])).expect("it was compared") = component;
        }
    }

    fn remove(&self, world: &mut World, entity: Entity) {
        world.remove_one::<T>(entity).expect("it was compared");
    }

    fn move_into(&mut self, index: usize, builder: &mut EntityBuilder) {
        builder.add(self.0.take(index));
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}
