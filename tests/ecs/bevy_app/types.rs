//! Bevy's own types behave after a load as they would have without one.

use std::fmt::Debug;
use std::time::Duration;

use bevy_color_0_20::{Color, Hsla, Hsva, Hwba, Laba, Lcha, LinearRgba, Srgba, Xyza};
use bevy_color_0_20::{Okhsla, Okhsva, Okhwba, Oklaba, Oklcha};
use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::entity::{EntityIndexMap, EntityIndexSet};
use bevy_ecs_0_20::prelude::*;
use bevy_math_0_20::{Dir2, Dir3, Dir3A, IRect, Quat, Rect, Rot2, URect, Vec2, Vec3, Vec3A};
use bevy_platform_0_20::collections::{HashMap, HashSet};
use bevy_state_0_20 as bevy_state;
use bevy_state_0_20::prelude::{DespawnOnEnter, DespawnOnExit, States};
use bevy_time_0_20::{Fixed, Real, Stopwatch, Time, Timer, TimerMode, Virtual, update_virtual_time};
use bevy_transform_0_20::components::{GlobalTransform, Transform};
use relayout::ecs::Unknown;
use relayout::ecs::bevy_0_20::Registry;
use relayout::{ErrorKind, Relayout, from_bytes, to_bytes};

use crate::tools::{archived, assert_golden, open};

fn reloaded<T: Relayout>(value: &T) -> T {
    from_bytes(&to_bytes(value).unwrap()).unwrap()
}

/// The debug text of a float differs whenever its bits do, and that of a clock shows its private fields.
#[track_caller]
fn assert_same<T: Debug>(a: &T, b: &T) {
    assert_eq!(format!("{a:?}"), format!("{b:?}"));
}

#[track_caller]
fn assert_refused<T: Relayout + Debug>(stored: impl Relayout, reason: &str) {
    let error = from_bytes::<T>(&to_bytes(&stored).unwrap()).unwrap_err();
    assert!(error.kind() == ErrorKind::Incompatible && error.to_string().contains(reason), "{error}");
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[test]
fn a_timer_that_is_reloaded_at_every_step_acts_as_one_that_never_is() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut kept, mut loaded) = (Timer::default(), Timer::default());
    for _ in 0..5000 {
        let (action, time) = (random.u8(..12), millis(random.u64(..8) * 10));
        for timer in [&mut kept, &mut loaded] {
            match action {
                0 => timer.pause(),
                1 | 2 => timer.unpause(),
                3 => timer.reset(),
                4 => timer.set_duration(time),
                5 => timer.set_elapsed(time),
                6 => timer.set_mode(TimerMode::Once),
                7 => timer.set_mode(TimerMode::Repeating),
                _ => _ = timer.tick(time),
            }
        }
        loaded = reloaded(&loaded);
        assert_eq!(loaded, kept);
    }
    let mut wrapped = Timer::new(Duration::from_nanos(2), TimerMode::Repeating);
    assert!(wrapped.tick(Duration::from_nanos(1 << 33)).is_finished() && !wrapped.just_finished());
    assert_eq!(reloaded(&wrapped), wrapped);
}

#[test]
fn a_spent_timer_does_not_fire_again() {
    let mut timer = Timer::new(millis(10), TimerMode::Once);
    for is_fresh in [true, false] {
        let mut loaded = reloaded(timer.tick(millis(10)));
        assert_eq!(loaded.just_finished(), is_fresh);
        assert!(!loaded.tick(millis(10)).just_finished());
    }
}

#[test]
fn a_virtual_clock_that_is_reloaded_in_every_frame_keeps_time() {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut real, mut kept, mut loaded) = (Time::<Real>::default(), Time::<Virtual>::default(), Time::default());
    for _ in 0..1000 {
        real.update_with_duration(millis(random.u64(..400)));
        let (action, speed) = (random.u8(..6), random.f64() * 3.0);
        for time in [&mut kept, &mut loaded] {
            time.set_wrap_period(millis(700));
            update_virtual_time(&mut Time::default(), time, &real);
            match action {
                0 => time.toggle(),
                1 => time.set_relative_speed_f64(speed),
                2 => time.set_max_delta(millis(100).mul_f64(1.0 + speed)),
                _ => {}
            }
        }
        loaded = reloaded(&loaded);
        assert_same(&loaded, &kept);
    }
}

#[test]
fn a_direction_is_not_normalised_again() {
    let (mut direction, mut would_change) = (Dir3::X, 0);
    for _ in 0..300 {
        direction = Quat::from_rotation_y(0.3) * (Quat::from_rotation_z(0.7) * direction);
        assert_same(&reloaded(&direction), &direction);
        would_change += u32::from(Dir3::new(*direction).unwrap() != direction);
    }
    assert!(would_change > 100, "{would_change}");
    let flat = Dir2::new_unchecked(Vec2::new(0.60001, 0.8));
    assert_same(&reloaded(&flat), &flat);
}

#[test]
fn a_direction_of_another_length_is_refused() {
    for length in [0.0, 0.98, 1.02, f32::NAN, f32::INFINITY] {
        assert_refused::<Dir2>(Vec2::X * length, "which is not 1");
        assert_refused::<Dir3>(Vec3::X * length, "which is not 1");
        assert_refused::<Dir3A>(Vec3A::X * length, "which is not 1");
    }
    assert!(to_bytes(&Dir2::from_angle(f32::NAN)).unwrap_err().to_string().contains("which is not 1"));
}

#[test]
fn a_timer_or_clock_that_bevy_could_not_hold_is_refused() {
    #[derive(Relayout)]
    struct RawTimer {
        stopwatch: Stopwatch,
        duration: Duration,
        mode: TimerMode,
        finished: bool,
        times_finished_this_tick: u32,
    }
    #[derive(Relayout)]
    struct RawTime {
        context: (),
        wrap_period: Duration,
        delta: Duration,
        elapsed: Duration,
    }
    #[derive(Relayout)]
    struct RawVirtual {
        max_delta: Duration,
        paused: bool,
        relative_speed: f64,
        effective_speed: f64,
    }
    #[derive(Relayout)]
    struct RawFixed {
        timestep: Duration,
        overstep: Duration,
    }
    let (zero, one, stopwatch, mode) = (Duration::ZERO, millis(1), Stopwatch::new(), TimerMode::Once);
    let timer = RawTimer { stopwatch, duration: one, mode, finished: false, times_finished_this_tick: 1 };
    assert_refused::<Timer>(timer, "is not finished");

    let time = |wrap_period, delta, elapsed| RawTime { context: (), wrap_period, delta, elapsed };
    assert_refused::<Time>(time(zero, one, one), "wrap period");
    assert_refused::<Time>(time(one, one, zero), "last step");
    assert_refused::<Time>(time(one, one, Duration::MAX), "2^62");
    let longest = Duration::from_secs(1 << 62);
    assert_eq!(from_bytes::<Time>(&to_bytes(&time(one, one, longest)).unwrap()).unwrap().elapsed(), longest);

    let clock = |max_delta, relative_speed, effective_speed| RawVirtual {
        max_delta,
        paused: false,
        relative_speed,
        effective_speed,
    };
    assert_refused::<Virtual>(clock(zero, 1.0, 1.0), "maximum step");
    for speed in [-1.0, 1e13, f64::NAN, f64::INFINITY] {
        assert_refused::<Virtual>(clock(one, speed, 1.0), "speed");
        assert_refused::<Virtual>(clock(one, 1.0, speed), "speed");
    }
    from_bytes::<Virtual>(&to_bytes(&clock(Duration::MAX, -0.0, -0.0)).unwrap()).unwrap();
    assert_refused::<Fixed>(RawFixed { timestep: zero, overstep: one }, "timestep");
    assert_refused::<Fixed>(RawFixed { timestep: one, overstep: Duration::MAX }, "2^62");
}

#[test]
fn a_struct_with_a_translation_becomes_a_transform() {
    #[derive(Relayout)]
    struct Place {
        translation: Vec3,
    }
    let loaded: Transform = from_bytes(&to_bytes(&Place { translation: Vec3::Y }).unwrap()).unwrap();
    assert_eq!(loaded, Transform::from_translation(Vec3::Y));
}

#[test]
fn they_are_components_and_resources_and_their_entities_are_mapped() {
    #[derive(Resource, Relayout)]
    struct Turns(EntityIndexMap<u8>, EntityIndexSet, HashMap<u8, Entity>);

    let mut registry = Registry::new();
    registry.component::<Transform>("transform").unwrap().resource::<Turns>("turns").unwrap();
    registry.resource::<Time<Fixed>>("time").unwrap();
    let mut world = World::new();
    let [a, b, c] = [1.0, 2.0, 3.0].map(|x| world.spawn(Transform::from_xyz(x, 0.0, 0.0)).id());
    world.insert_resource(Turns([(b, 0), (c, 1), (a, 2)].into(), [c, a, b].into(), [(7, c)].into()));
    world.insert_resource(Time::<Fixed>::from_hz(10.0));
    let bytes = archived(|writer| registry.save(&world, |_| true, &Unknown::default(), writer));

    let mut world = World::new();
    world.spawn_batch([(); 9]).for_each(drop);
    registry.load(&mut world, &open(&bytes)).unwrap();
    let x = |entity: &Entity| world.get::<Transform>(*entity).unwrap().translation.x;
    let Turns(map, set, by_number) = world.resource();
    assert_eq!(
        Vec::from_iter(map.keys().chain(set).chain([&by_number[&7]]).map(x)),
        [2.0, 3.0, 1.0, 3.0, 1.0, 2.0, 3.0]
    );
    assert!(world.entity(by_number[&7]).contains::<GlobalTransform>());
    assert_eq!(world.resource::<Time<Fixed>>().timestep(), millis(100));
    assert_eq!(open(&bytes).view::<Vec<Transform>>("transform").unwrap()[1].translation.x, 2.0);
}

#[derive(States, Relayout, Clone, Debug, PartialEq, Eq, Hash)]
enum Screen {
    Menu,
    Playing,
}

#[derive(Relayout, Debug)]
struct Everything {
    transforms: (Transform, GlobalTransform, Rot2),
    rects: (Rect, IRect, URect),
    directions: (Dir2, Dir3, Dir3A),
    colors: Vec<Color>,
    timers: [Timer; 2],
    clocks: (Time, Time<Virtual>, Time<Fixed>),
    hashed: (HashSet<u8>, HashMap<u8, String>),
    ordered: (EntityIndexSet, EntityIndexMap<u8>),
}

fn everything() -> Everything {
    let (rotation, scale) = (Quat::from_xyzw(0.5, -0.5, 0.5, 0.5), Vec3::new(4.0, 5.0, 6.0));
    let transform = Transform { translation: Vec3::new(1.0, 2.0, 3.0), rotation, scale };
    macro_rules! colors {
        ($($space:ident)*) => { vec![$($space::new(0.125, 0.25, 0.5, 0.75).into()),*] };
    }
    let mut timers = [TimerMode::Once, TimerMode::Repeating].map(|mode| Timer::new(millis(30), mode));
    timers.iter_mut().for_each(|timer| _ = timer.tick(millis(70)));
    timers[1].pause();
    let (mut time, mut fixed) = (Time::<Virtual>::from_max_delta(millis(90)), Time::<Fixed>::from_duration(millis(20)));
    time.advance_by(millis(4_000_000));
    time.advance_by(millis(16));
    time.set_relative_speed(0.5);
    time.pause();
    fixed.advance_by(millis(20));
    fixed.accumulate_overstep(millis(3));
    let [a, b] = [9, 4].map(|index| Entity::from_raw_u32(index).unwrap());
    Everything {
        transforms: (transform, transform.into(), Rot2 { cos: 0.6, sin: 0.8 }),
        rects: (Rect::new(1.0, 2.0, 3.0, 4.0), IRect::new(-1, -2, 3, 4), URect::new(1, 2, 3, 4)),
        directions: (Dir2::NEG_Y, Dir3::Z, Dir3A::NEG_X),
        colors: colors!(Srgba LinearRgba Hsla Hsva Hwba Laba Lcha Oklaba Oklcha Xyza Okhsla Okhsva Okhwba),
        timers,
        clocks: (time.as_generic(), time, fixed),
        hashed: ([3].into(), [(1, "one".to_owned())].into()),
        ordered: ([a, b].into(), [(a, 1), (b, 2)].into()),
    }
}

#[test]
fn the_golden_types_are_written_and_read() {
    let golden = include_bytes!("../../../format-spec/golden/bevy_types.rly");
    let written = archived(|writer| {
        writer.add("everything", &everything())?;
        writer.add("scopes", &(DespawnOnEnter(Screen::Menu), DespawnOnExit(Screen::Playing)))
    });
    assert_golden("bevy_types.rly", &written, golden);
    assert_same(&open(golden).load::<Everything>("everything").unwrap(), &everything());
    let (enter, exit): (DespawnOnEnter<Screen>, DespawnOnExit<Screen>) = open(golden).load("scopes").unwrap();
    assert_eq!((enter.0, exit.0), (Screen::Menu, Screen::Playing));
}
