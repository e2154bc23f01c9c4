//! Managers, components and resources that are larger than the stack.

use relayout::{Archive, Registry, Relayout};

use crate::{on_large_stack, on_small_stack};

const CELLS: usize = 600 << 10;

#[derive(Relayout, Clone)]
struct Map<T> {
    name: String,
    cells: [T; CELLS],
}

impl<T: Copy + From<u8>> Default for Map<T> {
    fn default() -> Self {
        Map { name: "docks".to_owned(), cells: [T::from(7); CELLS] }
    }
}

#[test]
fn a_registry_restores_inserts_and_saves_them() {
    let (mut narrow, [wide, late]) =
        on_large_stack(|| (Box::<Map<u8>>::default(), [(); 2].map(|()| Box::<Map<u16>>::default())));
    narrow.cells[9] = 1;
    on_small_stack(|| {
        let mut old: Registry = Registry::new();
        old.insert("map", narrow).unwrap();
        let archive = Archive::from_owned(old.snapshot().unwrap()).unwrap();
        assert!(old.restore(&archive).unwrap().is_empty());
        assert_eq!(old.get::<Map<u8>>("map").unwrap().cells[9], 1);

        let mut new: Registry = Registry::new();
        new.added("added").insert("added", wide).unwrap();
        new.restore(&archive).unwrap();
        new.insert("map", late).unwrap();
        assert_eq!(["map", "added"].map(|name| new.get::<Map<u16>>(name).unwrap().cells[9]), [1, 7]);
    });
}

#[cfg(feature = "hecs-0_11")]
#[test]
fn a_hecs_world_saves_and_loads_them() {
    use hecs_0_11::World;
    use relayout::ecs::{Unknown, hecs_0_11::Registry};

    let mut world = on_large_stack(|| World::from_iter([(Map::<u8>::default(),)]));
    on_small_stack(|| {
        let (mut old, mut writer) = (Registry::new(), relayout::Writer::new());
        old.component::<Map<u8>>("map").unwrap().save(&mut world, &Unknown::default(), &mut writer).unwrap();
        let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();
        old.load(&mut world, &archive).unwrap();
        assert!(world.query_mut::<&Map<u8>>().into_iter().map(|map| map.cells[9]).eq([7]));
        Registry::new().component::<Map<u16>>("map").unwrap().load(&mut world, &archive).unwrap();
        assert!(world.query_mut::<&Map<u16>>().into_iter().map(|map| map.cells[9]).eq([7]));
    });
}

#[cfg(feature = "bevy-0_20")]
#[test]
fn a_bevy_world_saves_and_loads_them() {
    use bevy_ecs::prelude::*;
    use bevy_ecs_0_20 as bevy_ecs;
    use relayout::AsIs;
    use relayout::ecs::{Unknown, bevy_0_20::Registry};

    #[derive(Component, Relayout, Clone)]
    struct Chunk<T: Send + Sync + 'static>(Map<T>);
    #[derive(Resource, Relayout, Clone)]
    struct Level<T: Send + Sync + 'static>(Map<T>);

    fn load<T: Relayout + Copy + Send + Sync + Into<u16>>(archive: &Archive<'_>) {
        let (mut registry, mut world) = (Registry::new(), World::new());
        registry.component_with::<Chunk<T>, AsIs>("chunk").unwrap().resource::<Level<T>>("level").unwrap();
        let (_, entity) = registry.load(&mut world, archive).unwrap().entities.iter().next().unwrap();
        let maps = [&world.get::<Chunk<T>>(entity).unwrap().0, &world.resource::<Level<T>>().0];
        assert_eq!(maps.map(|map| map.cells[9].into()), [7; 2]);
    }

    let world = on_large_stack(|| {
        let mut world = World::new();
        world.spawn(Chunk(Map::<u8>::default()));
        world.insert_resource(Level(Map::<u8>::default()));
        world
    });
    on_small_stack(|| {
        let (mut registry, mut writer) = (Registry::new(), relayout::Writer::new());
        registry.component::<Chunk<u8>>("chunk").unwrap().resource_with::<Level<u8>, AsIs>("level").unwrap();
        registry.save(&world, |it| it.contains::<Chunk<u8>>(), &Unknown::default(), &mut writer).unwrap();
        let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();
        load::<u8>(&archive);
        load::<u16>(&archive);
    });
}
