//! A game with no window: a hero walks along with a lantern, finds a coin each second, and is followed by a camera.

use std::path::PathBuf;
use std::time::Duration;

// In a game, all of these come from `bevy::prelude`.
use bevy_app_0_20::{App, Startup, Update};
use bevy_ecs_0_20::{self as bevy_ecs, prelude::*};
use bevy_state_0_20::{self as bevy_state, app::StatesPlugin, prelude::*};
use bevy_time_0_20::{Time, TimePlugin, TimeUpdateStrategy, Timer, TimerMode};
use bevy_transform_0_20::prelude::*;
use relayout::Relayout;
use relayout::ecs::bevy_0_20::plugin::*;

use super::hero::Hero;

#[derive(States, Relayout, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Screen {
    #[default]
    Menu,
    Playing,
}

#[derive(Component, Relayout)]
#[require(Saved)]
struct Lantern;

#[derive(Resource, Relayout, Default)]
struct NextCoin(Timer);

/// The camera is not saved.
#[derive(Component)]
struct Camera {
    follows: Option<Entity>,
}

/// It stands in for the keyboard.
#[derive(Event)]
pub enum Key {
    Start,
    QuickSave,
    QuickLoad,
}

/// All the saving that the game has, besides the derives and the marker `Saved`.
fn add_saving(app: &mut App, path: PathBuf) {
    app.add_plugins(SavePlugin::default()).save_state::<Screen>("screen").save_resource::<NextCoin>("next_coin");
    app.save_component::<Hero>("hero").save_component::<Lantern>("lantern").save_component::<Transform>("transform");
    app.add_observer(move |key: On<Key>, mut commands: Commands| match *key {
        Key::QuickSave => commands.trigger(SaveGame::new(&path)),
        Key::QuickLoad => commands.trigger(LoadGame::new(&path)),
        Key::Start => {}
    });
    app.add_observer(|loaded: On<LoadFinished>| loaded.result.iter().for_each(|report| println!("Loaded: {report}")));
}

pub fn new(path: PathBuf) -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, TransformPlugin, StatesPlugin)).init_state::<Screen>().init_resource::<NextCoin>();
    app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(250)));
    app.add_observer(start).add_systems(Startup, spawn_camera).add_systems(OnEnter(Screen::Playing), spawn_level);
    app.add_systems(Update, (walk, aim_camera).run_if(in_state(Screen::Playing)));
    add_saving(&mut app, path);
    app.update();
    app
}

fn start(key: On<Key>, mut screen: ResMut<NextState<Screen>>) {
    if matches!(*key, Key::Start) {
        screen.set(Screen::Playing);
    }
}

fn spawn_camera(mut commands: Commands) {
    commands.spawn((Camera { follows: None }, Transform::default()));
}

fn spawn_level(mut commands: Commands) {
    println!("The music starts.");
    commands.insert_resource(NextCoin(Timer::from_seconds(1.0, TimerMode::Repeating)));
    commands
        .spawn((Hero::default(), Saved, Transform::default()))
        .with_child((Lantern, Transform::from_xyz(0.5, 0.0, 0.0)));
}

fn walk(time: Res<Time>, mut next_coin: ResMut<NextCoin>, hero: Single<(&mut Hero, &mut Transform)>) {
    let (mut hero, mut transform) = hero.into_inner();
    transform.translation.x += 4.0 * time.delta_secs();
    if next_coin.0.tick(time.delta()).just_finished() {
        hero.coins = hero.coins.saturating_add(1);
    }
}

fn aim_camera(mut camera: Single<&mut Camera>, hero: Single<Entity, With<Hero>>) {
    if camera.follows != Some(*hero) {
        println!("The camera finds a hero.");
        camera.follows = Some(*hero);
    }
}

/// Presses a key, runs some frames, and says what the camera sees.
pub fn play(app: &mut App, key: Key, frames: u32) -> Result<String> {
    app.world_mut().trigger(key);
    (0..frames).for_each(|_| app.update());
    let world = app.world_mut();
    let hero = world.query::<&Camera>().single(world)?.follows.ok_or("the camera sees no hero")?;
    let lantern = world.query_filtered::<&GlobalTransform, With<Lantern>>().single(world)?.translation().x;
    let (hero, waited) = (world.get::<Hero>(hero).ok_or("the hero is gone")?, world.resource::<NextCoin>().0.elapsed());
    Ok(format!("{hero:?} has waited {waited:?} for a coin, and the lantern is at {lantern}."))
}
