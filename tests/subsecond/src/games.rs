//! The code that the script edits.

use std::any::TypeId;
use std::io::Write;

use bevy_ecs::prelude::{Component, World};
use relayout::ecs::{Unknown, bevy_0_20, hecs_0_11};
use relayout::reload::Game;
use relayout::{Archive, Bytes, Relayout, Report, Result, Writer};

#[derive(Relayout, Default, Debug)]
struct Stats {
    steps: u8,
}

#[derive(Component, Relayout, Default, Debug)]
struct Unit {
    stats: Stats,
    trail: Vec<u8>,
}

impl Unit {
    fn step(&mut self, output: &mut Vec<u8>) {
        self.stats.steps += 1;
        self.trail.push(1);
        write!(output, "{self:?} {:?}", TypeId::of::<Unit>()).unwrap();
    }
}

struct Bevy(bevy_0_20::Registry, World);

impl Game for Bevy {
    fn save(&self, mut writer: Writer<'_>) -> Result<Bytes> {
        self.0.save(&self.1, |entity| entity.contains::<Unit>(), &Unknown::default(), &mut writer)?;
        writer.finish()
    }

    fn restore(&mut self, archive: Archive<'_>) -> Result<Report> {
        self.1 = World::new();
        Ok(self.0.load(&mut self.1, &archive)?.report)
    }

    fn call(&mut self, _: &[u8], output: &mut Vec<u8>) -> Result<()> {
        self.1.query::<&mut Unit>().iter_mut(&mut self.1).for_each(|mut unit| unit.step(output));
        Ok(())
    }
}

struct Hecs(hecs_0_11::Registry, hecs::World);

impl Game for Hecs {
    fn save_mut(&mut self, mut writer: Writer<'_>) -> Result<Bytes> {
        self.0.save(&mut self.1, &Unknown::default(), &mut writer)?;
        writer.finish()
    }

    fn restore(&mut self, archive: Archive<'_>) -> Result<Report> {
        self.1 = hecs::World::new();
        Ok(self.0.load(&mut self.1, &archive)?.report)
    }

    fn call(&mut self, _: &[u8], output: &mut Vec<u8>) -> Result<()> {
        self.1.query_mut::<&mut Unit>().into_iter().for_each(|unit| unit.step(output));
        Ok(())
    }
}

pub fn start() -> Vec<Box<dyn Game>> {
    let (mut bevy, mut hecs) = (Bevy(Default::default(), World::new()), Hecs(Default::default(), hecs::World::new()));
    bevy.0.component::<Unit>("unit").unwrap();
    bevy.1.spawn(Unit::default());
    hecs.0.component::<Unit>("unit").unwrap();
    hecs.1.spawn((Unit::default(),));
    vec![Box::new(bevy), Box::new(hecs)]
}
