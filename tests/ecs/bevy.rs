use std::collections::{BTreeMap, HashMap};

use bevy_ecs::entity::{EntityHashMap, EntityHashSet};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_ecs_0_20 as bevy_ecs;
use relayout::ecs::bevy_0_20::{Loaded, Registry};
use relayout::ecs::{EntityId, Unknown, owners};
use relayout::{Bytes, ErrorKind, Policy, Relayout, Writer};

use crate::tools::{Scaled, archived, assert_golden, forged, forgeries, open, replaced};

#[derive(Component, Relayout, Clone, Debug, Default, PartialEq)]
pub struct Knows {
    pub best: Option<Entity>,
    pub all: Vec<Entity>,
    pub debts: HashMap<Entity, u8>,
}

#[derive(Component, Relayout)]
#[component(storage = "SparseSet")]
pub struct Stunned;

#[derive(Resource, Relayout)]
pub struct Leader(pub Entity);

#[derive(Component, Relayout)]
#[relationship(relationship_target = LikedBy)]
pub struct Likes(pub Entity);

#[derive(Component)]
#[relationship_target(relationship = Likes)]
pub struct LikedBy(Vec<Entity>);

pub fn names_only() -> Registry {
    let mut registry = Registry::new();
    registry.component::<Name>("name").unwrap();
    registry
}

pub fn registry() -> Registry {
    let mut registry = names_only();
    registry.component::<Knows>("knows").unwrap().component::<Stunned>("stunned").unwrap();
    registry.relationship::<Likes>("likes").unwrap().resource::<Leader>("leader").unwrap();
    registry
}

pub fn save(registry: &Registry, world: &World) -> Bytes {
    archived(|writer| registry.save(world, |_| true, &Unknown::default(), writer))
}

/// Loads into a world whose own entities have the stored ids, or the next few.
fn load(registry: &Registry, bytes: &[u8]) -> (World, Loaded) {
    let mut world = World::new();
    world.spawn_batch([(); 3]).for_each(drop);
    let loaded = registry.load(&mut world, &open(bytes)).unwrap();
    (world, loaded)
}

pub fn named(world: &World, name: &str) -> Entity {
    world.iter_entities().find(|entity| entity.get::<Name>().is_some_and(|found| found.as_str() == name)).unwrap().id()
}

/// A line for each named entity, in which an entity is its name, or `-` if it is dead.
pub fn describe(world: &World) -> Vec<String> {
    let name = |entity: Entity| world.get_entity(entity).map_or("-", |it| it.get::<Name>().map_or("?", Name::as_str));
    let names = |entities: &[Entity]| String::from_iter(entities.iter().map(|&entity| name(entity)));
    let lines = world.iter_entities().filter(|entity| entity.contains::<Name>()).map(|entity| {
        let knows = entity.get::<Knows>().map(|knows| {
            let debts = BTreeMap::from_iter(knows.debts.iter().map(|(&to, debt)| (debt, to)));
            let debts = names(&Vec::from_iter(debts.into_values()));
            format!("knows:{}/{}/{debts}", names(knows.best.as_slice()), names(&knows.all))
        });
        let parts = [
            Some(name(entity.id()).to_owned()),
            knows,
            entity.get::<ChildOf>().map(|link| format!("parent:{}", name(link.0))),
            entity.get::<Children>().map(|children| format!("children:{}", names(children))),
            entity.get::<Likes>().map(|link| format!("likes:{}", name(link.0))),
            entity.get::<LikedBy>().map(|fans| format!("fans:{}", names(&fans.0))),
            entity.contains::<Stunned>().then(|| "stunned".to_owned()),
            entity.contains::<Disabled>().then(|| "disabled".to_owned()),
            world.get_resource::<Leader>().filter(|leader| leader.0 == entity.id()).map(|_| "leader".to_owned()),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    });
    let mut lines = Vec::from_iter(lines);
    lines.sort();
    lines
}

pub const VILLAGE: [&str; 4] = [
    "a knows:b/cd-a/b--d children:dbc likes:b fans:b",
    "b parent:a likes:a fans:ca stunned",
    "c knows://a parent:a likes:b leader",
    "d parent:a disabled",
];

pub fn village() -> World {
    let mut world = World::new();
    let [a, b, c, d, x, y] = ["a", "b", "c", "d", "x", "y"].map(|name| world.spawn(Name::new(name)).id());
    let debts = [(b, 1), (x, 2), (y, 3), (d, 4)].into();
    world.entity_mut(c).insert((Likes(b), Knows { debts: [(a, 1)].into(), ..Knows::default() }));
    world.entity_mut(a).insert((Likes(b), Knows { best: Some(b), all: vec![c, d, x, a], debts }));
    world.entity_mut(a).add_children(&[d, b, c]);
    world.entity_mut(b).insert((Stunned, Likes(a)));
    world.entity_mut(d).insert(Disabled);
    world.insert_resource(Leader(c));
    world.despawn(x);
    world.despawn(y);
    world
}

#[test]
fn a_world_loads_into_a_populated_one_with_every_reference_and_link() {
    let bytes = save(&registry(), &village());
    let (mut world, loaded) = load(&registry(), &bytes);
    assert_eq!(describe(&world), VILLAGE);
    assert!(loaded.report.is_empty() && loaded.unknown.is_empty());
    assert_eq!(loaded.entities.get(named(&village(), "b")), Some(named(&world, "b")));

    world.spawn_batch([(); 1000]).for_each(drop);
    assert_eq!(describe(&world), VILLAGE);
    assert_eq!(describe(&load(&registry(), &save(&registry(), &world)).0), VILLAGE);
}

#[test]
fn what_the_filter_left_out_dangles_and_its_children_become_roots() {
    let world = village();
    let without = |name: &str| {
        let keep = |entity: EntityRef<'_>| entity.id() != named(&world, name);
        describe(&load(&registry(), &archived(|writer| registry().save(&world, keep, &Unknown::default(), writer))).0)
    };
    assert_eq!(without("a"), ["b fans:c stunned", "c knows://- likes:b leader", "d disabled"]);
    assert_eq!(without("b"), ["a knows:-/cd-a/---d children:dc", "c knows://a parent:a leader", VILLAGE[3]]);
}

#[test]
fn resources_observers_and_systems_are_not_saved_as_entities() {
    let mut world = village();
    world.add_observer(|_: On<Add<Stunned>>| {});
    world.register_system(|| {});
    assert_eq!(load(&registry(), &save(&registry(), &world)).1.entities.iter().len(), 4);
}

#[test]
fn unknown_members_follow_their_entities_through_builds_that_lack_them() {
    let (world, loaded) = load(&names_only(), &save(&registry(), &village()));
    assert!(loaded.unknown.names().eq(["knows", "leader", "likes", "stunned"]));
    let bytes = archived(|writer| names_only().save(&world, |_| true, &loaded.unknown, writer));
    assert_eq!(describe(&load(&registry(), &bytes).0), VILLAGE);

    // A newcomer takes the index of `b`, in a world where every id has moved again.
    let mut world = World::new();
    let loaded = names_only().load(&mut world, &open(&bytes)).unwrap();
    let freed = world.despawn_no_free(named(&world, "b")).unwrap();
    world.spawn_at(freed, Name::new("n")).unwrap();
    let bytes = archived(|writer| names_only().save(&world, |_| true, &loaded.unknown, writer));
    assert_eq!(owners(&open(&bytes), "stunned").unwrap(), [None]);
    let expected = ["a knows:-/cd-a/---d children:dc", "c knows://a parent:a leader", VILLAGE[3], "n"];
    assert_eq!(describe(&load(&registry(), &bytes).0), expected);
}

#[test]
fn references_are_mapped_once_through_an_upgrade() {
    #[derive(Component, Relayout)]
    struct Edited {
        #[relayout(alias = "all")]
        met: EntityHashSet,
        best: Vec<Entity>,
        debts: EntityHashMap<u64>,
    }
    let mut edited = names_only();
    edited.component::<Edited>("knows").unwrap();
    let (world, loaded) = load(&edited, &save(&registry(), &village()));
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| named(&world, name));
    let knows = world.get::<Edited>(a).unwrap();
    assert_eq!((&knows.best, knows.debts[&d], knows.debts.len(), knows.met.len()), (&vec![b], 4, 4, 4));
    assert!([a, c, d].iter().all(|entity| knows.met.contains(entity)));
    assert!(!loaded.report.is_empty() && !loaded.report.has_loss());
}

#[test]
fn a_manager_of_ones_own_is_mapped_by_the_lent_map() {
    let source = village();
    let selected = vec![named(&source, "c"), Entity::PLACEHOLDER];
    let bytes = replaced(&save(&registry(), &source), "selected", &selected);
    let (world, loaded) = load(&registry(), &bytes);
    assert!(loaded.unknown.is_empty());
    assert_eq!(open(&bytes).load::<Vec<Entity>>("selected").unwrap(), selected);
    let mapped: Vec<Entity> = open(&bytes).context(&loaded.entities).load("selected").unwrap();
    assert_eq!(mapped, [named(&world, "c"), Entity::PLACEHOLDER]);
}

#[test]
fn hooks_run_once_and_see_stored_values_in_place_of_required_defaults() {
    #[derive(Component, Relayout, Default)]
    struct Armour(u8);
    #[derive(Component, Default)]
    struct Cache;
    #[derive(Resource, Default)]
    struct Seen(Vec<u8>);
    #[derive(Component, Relayout)]
    #[require(Armour, Cache)]
    #[component(on_insert = note)]
    struct Knight;
    fn note(mut world: DeferredWorld<'_>, context: HookContext) {
        let armour = world.get::<Armour>(context.entity).unwrap().0;
        world.resource_mut::<Seen>().0.push(armour);
    }

    let mut registry = Registry::new();
    registry.component::<Knight>("a knight").unwrap().component::<Armour>("his armour").unwrap();
    let mut world = World::new();
    world.init_resource::<Seen>();
    let knight = world.spawn((Knight, Armour(9))).id();
    let bytes = save(&registry, &world);
    let loaded = registry.load(&mut world, &open(&bytes)).unwrap();
    assert_eq!(world.resource::<Seen>().0, [9, 9]);
    assert!(world.entity(loaded.entities.get(knight).unwrap()).contains::<Cache>());
}

#[test]
fn an_observer_may_despawn_entities_that_are_still_being_loaded() {
    let bytes = save(&registry(), &village());
    let mut world = World::new();
    world.add_observer(|add: On<Add<Knows>>, all: Query<&Knows>, mut commands: Commands| {
        for &entity in &all.get(add.entity).unwrap().all {
            commands.entity(entity).try_despawn();
        }
    });
    registry().load(&mut world, &open(&bytes)).unwrap();
    assert_eq!(describe(&world), ["b stunned"]);
}

#[test]
fn an_adapter_stores_a_resource_with_the_lent_context() {
    #[derive(Resource, Clone, Copy)]
    struct Coins(u32);
    impl From<u32> for Coins {
        fn from(coins: u32) -> Coins {
            Coins(coins)
        }
    }
    impl From<Coins> for u32 {
        fn from(coins: Coins) -> u32 {
            coins.0
        }
    }
    let (mut registry, mut world, mut writer) = (Registry::new(), World::new(), Writer::new().context(&10u32));
    registry.resource_with::<Coins, Scaled>("coins").unwrap();
    world.insert_resource(Coins(7));
    registry.save(&world, |_| true, &Unknown::default(), &mut writer).unwrap();
    registry.load(&mut world, &open(&writer.finish().unwrap()).context(&2u32)).unwrap();
    assert_eq!(world.resource::<Coins>().0, 35);
}

#[test]
fn a_relationship_is_not_registered_as_a_component() {
    assert_eq!(Registry::new().component::<Likes>("likes").unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(Registry::new().relationship::<ChildOf>("parent").unwrap_err().kind(), ErrorKind::Misuse);
}

#[test]
fn each_fault_is_named_and_leaves_the_world_alone() {
    let source = village();
    let bytes = save(&registry(), &source);
    let [a, b] = ["a", "b"].map(|name| EntityId::from(named(&source, name)));
    let (mut swapped, mut world) = (names_only(), village());
    swapped.component::<Knows>("leader").unwrap();
    for (registry, forgery, cause) in [
        (registry(), forged(&bytes, &[a.index, a.generation], &[b.index, 7]), "is listed twice"),
        (registry(), replaced(&bytes, "stunned", &Vec::<Stunned>::new()).to_vec(), "it has 0 rows"),
        (registry(), replaced(&bytes, "leader", &Entity::PLACEHOLDER.to_bits()).to_vec(), "cannot become"),
        (swapped, bytes.to_vec(), "saved as a resource and is registered as a component"),
    ] {
        let error = registry.load(&mut world, &open(&forgery)).unwrap_err();
        assert!(error.to_string().contains(cause), "{cause}: {error}");
        assert!(save(&self::registry(), &world) == bytes);
    }
}

#[test]
fn a_cycle_of_parents_is_neither_saved_nor_loaded() {
    let mut world = World::new();
    let [a, b, c] = [(); 3].map(|()| EntityId::from(world.spawn_empty().id()));
    let [root, middle, leaf] = [a, b, c].map(|id| Entity::from_raw_u32(id.index).unwrap());
    world.entity_mut(middle).insert(ChildOf(root)).add_child(leaf);
    // With the ids of the root and the middle swapped, the middle's row names itself as its parent.
    let bytes = save(&registry(), &world);
    let table = open(&bytes).value("relayout.world").unwrap().field("entities").unwrap().load::<Vec<EntityId>>();
    let words = |ids: &[EntityId]| Vec::from_iter(ids.iter().flat_map(|id| [id.index, id.generation]));
    let stored = table.unwrap();
    let swapped = Vec::from_iter(stored.iter().map(|&id| {
        if id == a {
            b
        } else if id == b {
            a
        } else {
            id
        }
    }));
    let error = registry().load(&mut World::new(), &open(&forged(&bytes, &words(&stored), &words(&swapped))));
    assert_eq!(error.unwrap_err().to_string(), "relayout.child_of: an entity is its own ancestor");

    world.entity_mut(root).insert(ChildOf(leaf));
    let error = registry().save(&world, |_| true, &Unknown::default(), &mut Writer::new());
    assert_eq!(error.unwrap_err().to_string(), "relayout.child_of: an entity is its own ancestor");
}

/// The village, after a build that knows only names has loaded and saved it.
fn carried_village(writer: &mut Writer<'_>) -> relayout::Result<()> {
    let (world, loaded) = load(&names_only(), &save(&registry(), &village()));
    names_only().save(&world, |entity| entity.contains::<Name>(), &loaded.unknown, writer)
}

#[test]
fn no_word_of_the_entity_table_can_break_a_world() {
    let bytes = archived(carried_village);
    for registry in [registry(), names_only()] {
        for forgery in forgeries(&bytes) {
            let mut world = World::new();
            let before = world.entities().count_spawned();
            match registry.load(&mut world, &open(&forgery)) {
                Ok(loaded) => {
                    let again = archived(|writer| registry.save(&world, |_| true, &loaded.unknown, writer));
                    assert_eq!(describe(&load(&registry, &again).0), describe(&world));
                }
                Err(_) => assert_eq!(world.entities().count_spawned(), before),
            }
        }
    }
}

#[test]
fn the_golden_world_is_written_and_read() {
    let golden = include_bytes!("../../format-spec/golden/bevy.rly");
    let mut writer = Writer::new();
    carried_village(&mut writer).unwrap();
    assert_golden("bevy.rly", &writer.finish().unwrap(), golden);
    open(golden).verify().unwrap();
    assert_eq!(describe(&load(&registry(), golden).0), VILLAGE);
}

#[test]
fn unknown_members_share_one_memory_limit() {
    #[derive(Resource, Relayout)]
    struct Terrain<const N: usize>(Vec<u8>);
    let (mut world, mut known) = (village(), registry());
    world.insert_resource(Terrain::<0>(vec![0; 600_000]));
    world.insert_resource(Terrain::<1>(vec![0; 600_000]));
    let load = |bytes: Bytes| {
        let archive = open(&bytes).limits(relayout::Limits::new().memory(1 << 20, 0));
        registry().load(&mut World::new(), &archive).map(drop).map_err(|error| error.kind())
    };
    assert_eq!(load(save(known.resource::<Terrain<0>>("near").unwrap(), &world)), Ok(()));
    assert_eq!(load(save(known.resource::<Terrain<1>>("far").unwrap(), &world)), Err(ErrorKind::Limit));
}

/// Every type of `registry`, under a name that ends in 2.
fn renamed() -> Registry {
    let mut registry = names_only();
    registry.component::<Knows>("knows2").unwrap().component::<Stunned>("stunned2").unwrap();
    registry.relationship::<Likes>("likes2").unwrap().resource::<Leader>("leader2").unwrap();
    registry
}

#[test]
fn a_rename_without_an_alias_is_a_loss() {
    let (bytes, mut world) = (save(&registry(), &village()), World::new());
    let error = renamed().load(&mut world, &open(&bytes).policy(Policy::Strict)).unwrap_err();
    assert_eq!((error.kind(), describe(&world).len()), (ErrorKind::Incompatible, 0));
    let report = load(&renamed(), &bytes).1.report;
    assert!(report.losses().map(|loss| &*loss.path).eq(["knows2", "leader2", "likes2", "stunned2"]), "{report}");

    let mut declared = renamed();
    declared.added("knows2").added("likes2").removed("leader").removed("stunned");
    let loaded = declared.load(&mut world, &open(&bytes).policy(Policy::Strict)).unwrap();
    assert!(loaded.unknown.names().eq(["knows", "likes"]));
}

#[test]
fn aliased_types_keep_their_references_even_after_being_carried() {
    let mut aliased = renamed();
    for old_name in ["knows", "stunned", "likes", "leader"] {
        aliased.alias(&format!("{old_name}2"), old_name).unwrap();
    }
    let direct = save(&registry(), &village());
    let (between, loaded) = load(&names_only(), &direct);
    let carried = archived(|writer| names_only().save(&between, |_| true, &loaded.unknown, writer));
    for bytes in [direct, carried] {
        let (world, loaded) = load(&aliased, &bytes);
        assert_eq!(describe(&world), VILLAGE);
        assert_eq!(
            (loaded.report.changes().len(), loaded.report.has_loss(), loaded.unknown.is_empty()),
            (4, false, true)
        );
    }
}

#[test]
fn the_old_name_of_a_resource_cannot_be_used_again() {
    assert_eq!(registry().alias("leader", "knows").unwrap_err().kind(), ErrorKind::Misuse);
    let mut registry = Registry::new();
    registry.resource::<Leader>("leader").unwrap().alias("leader", "chief").unwrap();
    assert_eq!(registry.component::<Knows>("chief").unwrap_err().kind(), ErrorKind::Misuse);
}
