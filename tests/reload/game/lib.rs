//! One game, built as a `cdylib` many times. Each `cfg` is an edit to its source.
#![deny(unsafe_code)]

use relayout::{Error, Persist, Registry, Relayout, Result};

#[derive(Relayout, Debug)]
struct Unit {
    #[cfg(reordered)]
    state: State,
    #[cfg(not(widened))]
    id: u16,
    #[cfg(widened)]
    id: u64,
    #[cfg(added)]
    #[relayout(default = 100)]
    health: u8,
    steps: i32,
    #[cfg(not(reordered))]
    state: State,
    #[cfg(refuses)]
    team: Team,
    #[cfg(panics)]
    #[relayout(default = "no number".parse::<u8>().expect("a default gone wrong"))]
    luck: u8,
}

#[derive(Relayout, Debug)]
enum State {
    #[cfg(inserted)]
    Flee,
    Idle,
    Chase(String),
}

/// It has no default, so not even `Policy::Lenient` can add it.
#[derive(Relayout, Debug)]
enum Team {
    Red,
    Blue,
}

#[derive(Relayout, Default, Debug)]
struct Weather {
    #[cfg(not(retyped))]
    rain: u32,
    #[cfg(retyped)]
    rain: String,
}

#[cfg(stars)]
#[derive(Relayout, Clone, Default, Debug)]
struct Star {
    #[cfg(not(no_mass))]
    mass: u8,
    id: u32,
    #[cfg(not(vel))]
    velocity: f32,
    #[cfg(vel)]
    #[cfg_attr(vel_alias, relayout(alias = "velocity"))]
    vel: f32,
}

#[cfg(stars)]
impl System for Vec<Star> {
    fn step(&mut self) {
        #[cfg(not(vel))]
        self.iter_mut().for_each(|star| star.velocity += 1.0);
    }
}

trait System: Persist + std::fmt::Debug {
    fn step(&mut self);
}

impl System for Vec<Unit> {
    fn step(&mut self) {
        self.iter_mut().for_each(|unit| unit.steps += 1);
    }
}

impl System for u32 {
    fn step(&mut self) {
        *self += 10;
    }
}

impl System for Weather {
    fn step(&mut self) {
        #[cfg(not(retyped))]
        {
            self.rain += 1;
        }
    }
}

/// Cannot be saved once it is true.
#[derive(Relayout, Default, Debug)]
struct Fuse(#[relayout(with = Blown)] bool);

impl System for Fuse {
    fn step(&mut self) {}
}

struct Blown;

impl relayout::Adapter<bool> for Blown {
    type Stored = bool;

    fn store(blown: &bool, _: &relayout::Context) -> Result<bool> {
        assert!(!blown, "the fuse is blown");
        Ok(false)
    }

    fn load(blown: bool, _: &relayout::Context) -> Result<bool> {
        Ok(blown)
    }
}

fn managers() -> Result<Registry<dyn System>> {
    let mut registry = Registry::<dyn System>::new();
    registry.insert("units", Box::new(Vec::<Unit>::new()))?;
    #[cfg(not(no_score))]
    registry.insert("score", Box::new(0u32))?;
    #[cfg(points)]
    registry.insert("points", Box::new(0u32))?;
    #[cfg(aliased)]
    registry.alias("points", "score")?;
    #[cfg(weather)]
    registry.insert("weather", Box::new(Weather::default()))?;
    #[cfg(stars)]
    registry.insert("stars", Box::new(vec![Star::default(); 100_000]))?;
    #[cfg(twice)]
    registry.insert("units", Box::new(0u32))?;
    registry.insert("fuse", Box::new(Fuse(false)))?;
    Ok(registry)
}

fn obey(registry: &mut Registry<dyn System>, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    match input {
        #[cfg(not(added))]
        b"spawn" => registry.get_mut::<Vec<Unit>>("units")?.extend([
            Unit { id: 7, steps: 0, state: State::Idle },
            Unit { id: 65535, steps: -20, state: State::Chase("the player".into()) },
        ]),
        b"step" => registry.iter_mut().for_each(|(_, system)| system.step()),
        b"blow" => registry.get_mut::<Fuse>("fuse")?.0 = true,
        b"panic" => panic!("as asked, with {} managers", registry.iter().len()),
        name => {
            let name = String::from_utf8_lossy(name);
            let (_, system) =
                registry.iter().find(|(held, _)| *held == name).ok_or(Error::custom("no such manager"))?;
            output.extend(format!("{system:?}").bytes());
        }
    }
    Ok(())
}

relayout::export_game!(managers, obey);
