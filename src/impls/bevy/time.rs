//! Timers and clocks. Their fields are private, so a load calls the methods that lead to the stored state.
//!
//! A value that a load would refuse is refused by a save too, so that no save is written that cannot be loaded.

use std::time::Duration;

use bevy_time_0_20 as bevy;
use relayout_derive::Relayout;

use crate::impls::prelude::*;
use crate::impls::transparent::converted;

/// The longest time that a clock may hold. Bevy adds to it in each frame, and panics if that overflows.
const LONGEST: Duration = Duration::from_secs(1 << 62);
/// The highest speed of a virtual clock. Bevy multiplies the length of a frame by it, and panics if that overflows.
const FASTEST: f64 = 1e12;

/// What Bevy's `Stopwatch` is stored as.
#[derive(Relayout)]
#[relayout(crate = crate)]
pub struct Stopwatch {
    pub elapsed: Duration,
    pub is_paused: bool,
}

/// What Bevy's `TimerMode` is stored as.
#[derive(Relayout)]
#[relayout(crate = crate)]
pub enum TimerMode {
    Once,
    Repeating,
}

/// What Bevy's `Timer` is stored as.
#[derive(Relayout)]
#[relayout(crate = crate)]
pub struct Timer {
    pub stopwatch: Stopwatch,
    pub duration: Duration,
    pub mode: bevy::TimerMode,
    pub finished: bool,
    pub times_finished_this_tick: u32,
}

/// What Bevy's `Time` is stored as. Its other fields are computed from these.
#[derive(Relayout)]
#[relayout(crate = crate)]
pub struct Time<T> {
    pub context: T,
    pub wrap_period: Duration,
    pub delta: Duration,
    pub elapsed: Duration,
}

/// What Bevy's `Virtual` is stored as.
#[derive(Relayout)]
#[relayout(crate = crate)]
pub struct Virtual {
    pub max_delta: Duration,
    pub paused: bool,
    pub relative_speed: f64,
    pub effective_speed: f64,
}

/// What Bevy's `Fixed` is stored as.
#[derive(Relayout)]
#[relayout(crate = crate)]
pub struct Fixed {
    pub timestep: Duration,
    pub overstep: Duration,
}

fn require(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::refusal(fault)) }
}

impl Stopwatch {
    fn into_bevy(self) -> bevy::Stopwatch {
        let mut stopwatch = bevy::Stopwatch::new();
        stopwatch.set_elapsed(self.elapsed);
        if self.is_paused {
            stopwatch.pause();
        }
        stopwatch
    }
}

impl Timer {
    fn of(timer: &bevy::Timer) -> Timer {
        Timer {
            stopwatch: Stopwatch { elapsed: timer.elapsed(), is_paused: timer.is_paused() },
            duration: timer.duration(),
            mode: timer.mode(),
            finished: timer.is_finished(),
            times_finished_this_tick: timer.times_finished_this_tick(),
        }
    }

    fn checked(self) -> Result<Timer> {
        require(self.finished || self.times_finished_this_tick == 0, "a timer has just finished, but is not finished")?;
        Ok(self)
    }

    fn into_bevy(self) -> bevy::Timer {
        // Only a tick can finish a timer. A repeating one of a nanosecond finishes once for each nanosecond of the tick.
        let mut timer = bevy::Timer::new(Duration::from_nanos(1), bevy::TimerMode::Repeating);
        match (self.finished, self.times_finished_this_tick, self.mode) {
            (false, ..) => &timer,
            // A spent timer clears its count in the tick after the one that finished it.
            (true, 0, bevy::TimerMode::Once) => {
                timer.set_mode(self.mode);
                timer.finish();
                timer.tick(Duration::ZERO)
            }
            // A repeating timer gets into this state only when its count wraps around.
            (true, 0, bevy::TimerMode::Repeating) => timer.tick(Duration::from_nanos(1 << 32)),
            (true, times, _) => timer.tick(Duration::from_nanos(times.into())),
        };
        timer.set_mode(self.mode);
        timer.set_duration(self.duration);
        timer.set_elapsed(self.stopwatch.elapsed);
        if self.stopwatch.is_paused {
            timer.pause();
        }
        timer
    }
}

impl<T: Default + Clone> Time<T> {
    fn of(time: &bevy::Time<T>) -> Time<T> {
        let context = time.context().clone();
        Time { context, wrap_period: time.wrap_period(), delta: time.delta(), elapsed: time.elapsed() }
    }

    fn checked(self) -> Result<Time<T>> {
        require(!self.wrap_period.is_zero(), "a clock has a wrap period of zero")?;
        require(self.delta <= self.elapsed, "the last step of a clock is longer than all its elapsed time")?;
        require(self.elapsed <= LONGEST, "a clock has run for more than 2^62 seconds")?;
        Ok(self)
    }

    fn into_bevy(self) -> bevy::Time<T> {
        let mut time = bevy::Time::new_with(self.context);
        time.set_wrap_period(self.wrap_period);
        time.advance_by(self.elapsed.saturating_sub(self.delta));
        time.advance_by(self.delta);
        time
    }
}

impl Virtual {
    fn of(context: &bevy::Virtual) -> Virtual {
        let time = bevy::Time::new_with(*context);
        Virtual {
            max_delta: time.max_delta(),
            paused: time.is_paused(),
            relative_speed: time.relative_speed_f64(),
            effective_speed: time.effective_speed_f64(),
        }
    }

    fn checked(self) -> Result<Virtual> {
        require(!self.max_delta.is_zero(), "a virtual clock has a maximum step of zero")?;
        let are_in_range = [self.relative_speed, self.effective_speed].iter().all(|it| (0.0..=FASTEST).contains(it));
        require(are_in_range, "the speed of a virtual clock is not between 0 and 10^12")?;
        Ok(self)
    }

    fn into_bevy(self) -> bevy::Virtual {
        let mut time = bevy::Time::<bevy::Virtual>::from_max_delta(self.max_delta);
        if self.effective_speed != time.effective_speed_f64() {
            // Only an update sets the effective speed. After a frame of no length, it equals the relative speed.
            time.set_relative_speed_f64(self.effective_speed);
            bevy::update_virtual_time(&mut bevy::Time::default(), &mut time, &bevy::Time::default());
        }
        time.set_relative_speed_f64(self.relative_speed);
        if self.paused {
            time.pause();
        }
        *time.context()
    }
}

impl Fixed {
    fn of(context: &bevy::Fixed) -> Fixed {
        let time = bevy::Time::new_with(*context);
        Fixed { timestep: time.timestep(), overstep: time.overstep() }
    }

    fn checked(self) -> Result<Fixed> {
        require(!self.timestep.is_zero(), "a fixed clock has a timestep of zero")?;
        require(self.overstep <= LONGEST, "a fixed clock is more than 2^62 seconds behind")?;
        Ok(self)
    }

    fn into_bevy(self) -> bevy::Fixed {
        let mut time = bevy::Time::<bevy::Fixed>::from_duration(self.timestep);
        time.accumulate_overstep(self.overstep);
        *time.context()
    }
}

// Each of these is shown as the archived type of the very type that it is stored as.
converted!([] bevy::Stopwatch, Stopwatch, <Stopwatch as Relayout>::Archived,
    |this| &Stopwatch { elapsed: this.elapsed(), is_paused: this.is_paused() }, |stored| Ok(stored.into_bevy()),
    fallible: false, default: Some(Self::default));
converted!([] bevy::TimerMode, TimerMode, <TimerMode as Relayout>::Archived,
    |this| &match this { Self::Once => TimerMode::Once, Self::Repeating => TimerMode::Repeating },
    |stored| Ok(match stored { TimerMode::Once => Self::Once, TimerMode::Repeating => Self::Repeating }),
    fallible: false, default: Some(Self::default));

macro_rules! checked {
    ($([$($generics:tt)*] $type:ty, $stored:ty;)*) => {$(
        converted!([$($generics)*] $type, $stored, <$stored as Relayout>::Archived,
            |this| &<$stored>::of(this).checked()?, |stored| stored.checked().map(<$stored>::into_bevy),
            fallible: true, default: Some(Self::default));
    )*};
}

checked! {
    [] bevy::Timer, Timer;
    [T: Relayout + Default + Clone] bevy::Time<T>, Time<T>;
    [] bevy::Virtual, Virtual;
    [] bevy::Fixed, Fixed;
}
