//! The plugin, in a real `App`. A second app stands in for a later run of the game.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bevy_app_0_20::{App, AppExit, Last};
use bevy_ecs_0_20::{self as bevy_ecs, entity_disabling::Disabled, prelude::*};
use bevy_state_0_20::{self as bevy_state, app::StatesPlugin, prelude::*};
use bevy_time_0_20::{Fixed, Time, TimePlugin, TimeUpdateStrategy, Virtual};
use relayout::ecs::bevy_0_20::{Registry, plugin::*};
use relayout::{Adapter, Archive, Context, ErrorKind, Policy, Relayout, Report, Writer};
use tempfile::TempDir;

#[derive(Component, Relayout, Clone, Copy, Debug, PartialEq)]
#[require(Saved)]
struct Health(u32);

#[derive(Component, Relayout)]
struct Rival(Entity);

/// It is never registered.
#[derive(Component)]
struct Mesh;

#[derive(Resource, Relayout, Default)]
struct Score(u32);

#[derive(States, Relayout, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Screen {
    #[default]
    Menu,
    Playing,
}

#[derive(SubStates, Relayout, Clone, Debug, Default, PartialEq, Eq, Hash)]
#[source(Screen = Screen::Playing)]
enum Turn {
    #[default]
    Ours,
    Theirs,
}

/// The results that the plugin has given, and the schedules that have run.
#[derive(Resource, Default)]
struct Seen {
    saves: Vec<Result<(), ErrorKind>>,
    load: Option<Result<Report, ErrorKind>>,
    passed_over: usize,
    schedules: Vec<&'static str>,
}

fn app_with(plugin: SavePlugin) -> App {
    let mut app = App::new();
    app.save_component::<Health>("health").add_plugins(plugin).save_resource::<Score>("score").init_resource::<Seen>();
    app.add_observer(|saved: On<SaveFinished>, mut seen: ResMut<Seen>| {
        seen.saves.push(saved.result.as_ref().map(drop).map_err(|error| error.kind()));
    });
    app.add_observer(|loaded: On<LoadFinished>, mut seen: ResMut<Seen>| {
        seen.load = Some(loaded.result.as_ref().cloned().map_err(|error| error.kind()));
        seen.passed_over = loaded.passed_over.len();
    });
    app
}

fn app() -> App {
    app_with(SavePlugin::default())
}

fn file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("save.rly");
    (folder, path)
}

fn seen(app: &mut App) -> &mut Seen {
    app.world_mut().resource_mut::<Seen>().into_inner()
}

fn save(app: &mut App, path: &Path) -> Result<(), ErrorKind> {
    app.world_mut().trigger(SaveGame::new(path));
    loop {
        app.update();
        if let Some(result) = seen(app).saves.pop() {
            return result;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn load(app: &mut App, path: &Path) -> Result<Report, ErrorKind> {
    app.world_mut().trigger(LoadGame::new(path));
    app.update();
    seen(app).load.take().unwrap()
}

fn healths(app: &mut App) -> Vec<u32> {
    let mut query = app.world_mut().query_filtered::<&Health, Allow<Disabled>>();
    let mut all = Vec::from_iter(query.iter(app.world()).map(|health| health.0));
    all.sort_unstable();
    all
}

#[test]
fn a_quick_load_keeps_ids_and_unsaved_components_and_waits_for_its_save() {
    let ((_folder, path), mut app) = (file(), app());
    let world = app.world_mut();
    let [hero, rat] = [1, 2].map(|health| world.spawn((Health(health), Mesh)).id());
    let camera = world.spawn(ChildOf(hero)).id();
    world.trigger(SaveGame::new(&path));
    app.update();

    let world = app.world_mut();
    world.entity_mut(hero).insert(Health(9));
    world.despawn(rat);
    world.spawn(Health(3));
    assert!(load(&mut app, &path).unwrap().changes().is_empty());
    assert_eq!(seen(&mut app).saves, [Ok(())]);
    assert_eq!(healths(&mut app), [1, 2]);
    assert!(app.world().entity(hero).contains::<Mesh>());
    assert_eq!(app.world().get::<ChildOf>(camera), Some(&ChildOf(hero)));
}

#[test]
fn a_save_of_another_run_replaces_only_the_marked_entities_even_where_ids_match() {
    let ((_folder, path), mut first, mut second) = (file(), app(), app());
    let hero = first.world_mut().spawn(Health(1)).id();
    first.world_mut().insert_resource(Score(5));
    save(&mut first, &path).unwrap();

    let camera = second.world_mut().spawn(Mesh).id();
    assert_eq!(camera, hero);
    second.world_mut().spawn((Health(7), Disabled));
    second.add_observer(|_: On<Despawn<Health>>, mut score: ResMut<Score>| score.0 += 1);
    for _ in 0..2 {
        load(&mut second, &path).unwrap();
        assert_eq!((healths(&mut second), second.world().resource::<Score>().0), (vec![1], 5));
        assert!(!second.world().entity(camera).contains::<Health>());
    }
}

#[test]
fn the_save_wins_over_observers_of_what_it_spawns_in_a_later_run_too() {
    let ((_folder, path), mut first, mut second) = (file(), app(), app());
    for app in [&mut first, &mut second] {
        app.save_component::<Name>("name").save_component::<Rival>("rival").init_resource::<Score>();
        app.add_observer(|hero: On<Add<Name>>, mut commands: Commands, mut score: ResMut<Score>| {
            let rival = commands.spawn(Health(2)).id();
            commands.entity(hero.entity).insert((Health(100), Rival(rival))).with_child(Mesh);
            score.0 += 1;
        });
    }
    let world = first.world_mut();
    let [hero, camera] = [world.spawn((Name::new("hero"), Saved)).id(), world.spawn(Mesh).id()];
    world.entity_mut(hero).insert(Health(1));
    world.spawn((Health(3), Rival(camera), ChildOf(camera)));
    save(&mut first, &path).unwrap();

    for _ in 0..2 {
        assert_eq!(load(&mut second, &path).unwrap().losses().count(), 2);
        assert_eq!((healths(&mut second), second.world().resource::<Score>().0), (vec![1, 2, 3], 1));
        let world = second.world_mut();
        let (rival, meshes) = world.query_filtered::<(&Rival, &Children), With<Name>>().single(world).unwrap();
        assert_eq!((world.get(rival.0), meshes.len()), (Some(&Health(2)), 1));
    }
}

#[test]
fn a_save_that_a_tool_gave_new_ids_is_not_restored_in_place() {
    let ((_folder, path), mut app) = (file(), app());
    app.world_mut().spawn(Health(1));
    let camera = app.world_mut().spawn(Mesh).id();
    save(&mut app, &path).unwrap();

    let (old, mut registry, mut world, mut writer) =
        (Archive::open(&path).unwrap(), Registry::new(), World::new(), Writer::new());
    registry.component::<Health>("health").unwrap();
    while world.spawn_empty().id().index_u32() + 1 < camera.index_u32() {}
    let loaded = registry.load(&mut world, &old).unwrap();
    assert_eq!(loaded.entities.iter().next().unwrap().1, camera);
    registry.save(&world, |entity| entity.contains::<Health>(), &loaded.unknown, &mut writer).unwrap();
    writer.keep(old.manager("relayout.origin").unwrap()).unwrap();
    std::fs::write(&path, writer.finish().unwrap()).unwrap();

    load(&mut app, &path).unwrap();
    assert_eq!(healths(&mut app), [1]);
    assert!(!app.world().entity(camera).contains::<Health>());
}

/// Entering the game spawns a level and resets the score, and leaving it despawns the level.
fn app_with_states() -> App {
    let mut app = app();
    app.add_plugins(StatesPlugin).init_state::<Screen>().add_sub_state::<Turn>();
    app.save_state::<Screen>("screen").save_state::<Turn>("turn").save_component::<DespawnOnExit<Screen>>("scope");
    app.add_systems(OnEnter(Screen::Playing), |mut commands: Commands| {
        commands.spawn((Health(100), DespawnOnExit(Screen::Playing)));
        commands.insert_resource(Score(0));
    });
    let note = |name| move |mut seen: ResMut<Seen>| seen.schedules.push(name);
    app.add_systems(OnExit(Screen::Menu), note("exit menu")).add_systems(OnEnter(Screen::Playing), note("play"));
    app.add_systems(OnEnter(Turn::Ours), note("ours")).add_systems(OnEnter(Turn::Theirs), note("theirs"));
    app.update();
    app
}

fn go<S: bevy_state::state::FreelyMutableState>(app: &mut App, state: S) {
    app.insert_resource(NextState::Pending(state)).update();
    seen(app).schedules.clear();
}

#[test]
fn a_load_enters_the_saved_states_once_and_the_save_wins_over_what_they_spawn() {
    let ((_folder, path), mut first, mut second) = (file(), app_with_states(), app_with_states());
    go(&mut first, Screen::Playing);
    go(&mut first, Turn::Theirs);
    first.insert_resource(Score(5)).world_mut().spawn(Health(1));
    save(&mut first, &path).unwrap();

    // The states are the same, and a transition that was pending belongs to the game that is left.
    first.insert_resource(NextState::Pending(Screen::Menu));
    load(&mut first, &path).unwrap();
    assert!(seen(&mut first).schedules.is_empty());
    assert_eq!(*first.world().resource::<State<Screen>>(), Screen::Playing);

    go(&mut first, Screen::Menu);
    for app in [&mut first, &mut second] {
        assert!(!load(app, &path).unwrap().has_loss());
        app.update();
        assert_eq!(seen(app).schedules, ["exit menu", "play", "theirs"]);
        assert_eq!((healths(app), app.world().resource::<Score>().0), (vec![1, 100], 5));
        go(app, Screen::Menu);
        assert_eq!(healths(app), [1]);
    }
    assert_eq!(Archive::open(&path).unwrap().load::<Turn>("turn").unwrap(), Turn::Theirs);
}

#[test]
fn a_resource_that_the_save_lacks_stays_if_on_enter_inserts_it() {
    let ((_folder, path), mut first, mut second) = (file(), app_with_states(), app_with_states());
    go(&mut first, Screen::Playing);
    first.world_mut().remove_resource::<Score>();
    save(&mut first, &path).unwrap();
    load(&mut second, &path).unwrap();
    assert!(second.world().contains_resource::<Score>());
}

#[test]
fn a_state_that_the_save_lacks_is_kept_and_reported() {
    let ((_folder, path), mut later) = (file(), app_with_states());
    save(&mut app(), &path).unwrap();
    go(&mut later, Screen::Playing);
    let report = load(&mut later, &path).unwrap();
    assert!(report.changes().iter().any(|change| change.path == "screen"), "{report}");
    assert_eq!(*later.world().resource::<State<Screen>>(), Screen::Playing);
}

#[test]
fn a_load_that_fails_changes_nothing() {
    #[derive(Resource, Relayout)]
    struct Dropped(u8, u8);
    #[derive(Resource, Relayout)]
    struct Shrunk(u8);
    let ((folder, path), mut first) = (file(), app_with_states());
    go(first.save_resource::<Dropped>("other").insert_resource(Dropped(1, 2)), Screen::Playing);
    save(&mut first, &path).unwrap();

    let mut second = app_with(SavePlugin::default().policy(Policy::Strict));
    second
        .add_plugins(StatesPlugin)
        .init_state::<Screen>()
        .save_state::<Screen>("screen")
        .save_resource::<Shrunk>("other");
    second.world_mut().spawn(Health(7));
    assert_eq!(load(&mut second, &path).unwrap_err(), ErrorKind::Incompatible);
    assert_eq!(load(&mut second, &folder.path().join("none")).unwrap_err(), ErrorKind::Io);
    assert_eq!(save(&mut second, &folder.path().join("none/save.rly")), Err(ErrorKind::Io));
    assert_eq!(healths(&mut second), [7]);
    assert_eq!(*second.world().resource::<State<Screen>>(), Screen::Menu);

    assert_eq!(load(app().save_state::<Screen>("screen"), &path).unwrap_err(), ErrorKind::Misuse);
}

#[test]
fn a_damaged_save_gives_way_to_its_backup() {
    for (backups, expected) in [(1, Ok((1, 1))), (0, Err(ErrorKind::Damaged))] {
        let ((_folder, path), mut app) = (file(), app_with(SavePlugin::default().backups(backups)));
        for score in [1, 2] {
            save(app.insert_resource(Score(score)), &path).unwrap();
        }
        std::fs::write(&path, "ruined").unwrap();
        let result = load(&mut app, &path).map(|_| (app.world().resource::<Score>().0, seen(&mut app).passed_over));
        assert_eq!(result, expected);
    }
}

#[test]
fn requests_keep_their_order_and_an_exit_waits_for_them() {
    let ((folder, path), mut app) = (file(), app());
    save(app.insert_resource(Score(1)), &path).unwrap();
    let (copy, paths) = (folder.path().join("copy.rly"), (path, folder.path().join("copy.rly")));
    app.insert_resource(Score(2)).add_systems(Last, move |mut commands: Commands| {
        commands.trigger(LoadGame::new(&paths.0));
        commands.trigger(SaveGame::new(&paths.1));
        commands.write_message(AppExit::Success);
    });
    app.update();
    assert_eq!(seen(&mut app).saves, [Ok(())]);
    assert_eq!(Archive::open(copy).unwrap().load::<Score>("score").unwrap().0, 1);
}

#[test]
fn unknown_components_are_carried_through_every_kind_of_load() {
    let ((folder, path), mut modded, mut plain) = (file(), app(), app());
    let (own, empty) = (folder.path().join("own.rly"), folder.path().join("empty.rly"));
    let world = modded.save_component::<Rival>("rival").world_mut();
    let rat = world.spawn(Health(2)).id();
    world.spawn((Health(1), Rival(rat)));
    save(&mut modded, &path).unwrap();
    save(&mut app(), &empty).unwrap();

    load(&mut plain, &path).unwrap();
    save(&mut plain, &own).unwrap();
    for detour in [None, Some(&empty)] {
        let all = Vec::from_iter(plain.world_mut().query_filtered::<Entity, With<Health>>().iter(plain.world()));
        all.into_iter().for_each(|entity| _ = plain.world_mut().despawn(entity));
        detour.into_iter().for_each(|other| drop(load(&mut plain, other).unwrap()));
        load(&mut plain, &own).unwrap();
        save(&mut plain, &own).unwrap();

        load(&mut modded, &own).unwrap();
        let (health, rival) = modded.world_mut().query::<(&Health, &Rival)>().single(modded.world()).unwrap();
        assert_eq!((health, modded.world().get(rival.0)), (&Health(1), Some(&Health(2))));
    }
}

#[test]
fn adapters_read_the_resources_of_the_world_and_so_do_observers() {
    #[derive(Resource)]
    struct Assets([&'static str; 2]);
    #[derive(Component)]
    struct Sprite(usize);
    struct ByPath;
    impl Adapter<Sprite> for ByPath {
        type Stored = String;

        fn store(sprite: &Sprite, context: &Context<'_>) -> relayout::Result<String> {
            Ok(context.get::<World>()?.resource::<Assets>().0[sprite.0].to_owned())
        }

        fn load(path: String, context: &Context<'_>) -> relayout::Result<Sprite> {
            Ok(Sprite(context.get::<World>()?.resource::<Assets>().0.iter().position(|&it| it == path).unwrap()))
        }
    }
    let (_folder, path) = file();
    let [mut first, mut second] = [["rat", "hero"], ["hero", "rat"]].map(|paths| {
        let mut app = app();
        app.insert_resource(Assets(paths)).save_with(|registry| registry.component_with::<Sprite, ByPath>("sprite"));
        app.add_observer(|_: On<Add<Sprite>>, assets: Res<Assets>, mut seen: ResMut<Seen>| {
            seen.schedules.push(assets.0[0])
        });
        app
    });
    let hero = first.world_mut().spawn((Saved, Sprite(1))).id();
    save(&mut first, &path).unwrap();
    first.world_mut().entity_mut(hero).insert(Sprite(0));
    for (app, index) in [(&mut first, 1), (&mut second, 0)] {
        assert!(!load(app, &path).unwrap().has_loss());
        assert_eq!(app.world_mut().query::<&Sprite>().single(app.world()).unwrap().0, index);
        assert_eq!(seen(app).schedules.len(), 1);
    }
}

#[test]
fn the_clocks_go_on_from_the_save() {
    let (_folder, path) = file();
    let [mut first, mut second] = [(); 2].map(|()| {
        let mut app = app();
        app.add_plugins(TimePlugin).insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(10)));
        app.save_resource::<Time<Virtual>>("time").save_resource::<Time<Fixed>>("fixed").update();
        app
    });
    let clocks = |app: &App| format!("{:?}", (app.world().resource::<Time>(), app.world().resource::<Time<Fixed>>()));
    (0..7).for_each(|_| first.update());
    first.world_mut().trigger(SaveGame::new(&path));
    first.update();
    let after_one_frame = clocks(&first);
    for app in [&mut first, &mut second] {
        load(app, &path).unwrap();
        assert_eq!(clocks(app), after_one_frame);
    }
}

#[test]
#[cfg(feature = "lz4")]
fn a_save_can_be_compressed() {
    let sizes = [relayout::Compression::None, relayout::Compression::Lz4].map(|compression| {
        let ((_folder, path), mut first, mut second) =
            (file(), app_with(SavePlugin::default().compression(compression)), app());
        first.world_mut().spawn_batch([Health(1); 1000]).for_each(drop);
        save(&mut first, &path).unwrap();
        load(&mut second, &path).unwrap();
        assert_eq!(healths(&mut second), [1; 1000]);
        path.metadata().unwrap().len()
    });
    assert!(sizes[1] < sizes[0], "{sizes:?}");
}

#[test]
#[should_panic(expected = "cannot register a type for saving")]
fn a_name_that_is_taken_is_a_panic() {
    app().save_component::<Rival>("health");
}
