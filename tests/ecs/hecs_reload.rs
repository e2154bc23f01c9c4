//! A hecs world as the state of a reloadable game.
#![allow(unsafe_code)]

use hecs_0_11::World;
use relayout::ecs::{Unknown, hecs_0_11::Registry};
use relayout::reload::{Game, Host};
use relayout::{Archive, Bytes, ErrorKind, Report, Result, Writer};

#[derive(Default)]
struct Reserver(Registry, World);

impl Game for Reserver {
    fn save_mut(&mut self, mut writer: Writer<'_>) -> Result<Bytes> {
        self.0.save(&mut self.1, &Unknown::default(), &mut writer)?;
        writer.finish()
    }

    fn restore(&mut self, archive: Archive<'_>) -> Result<Report> {
        Ok(self.0.load(&mut self.1, &archive)?.report)
    }

    /// Reserves an entity and leaves it unflushed, so that only a save with a mutable world can keep it.
    fn call(&mut self, _: &[u8], output: &mut Vec<u8>) -> Result<()> {
        output.push(self.1.reserve_entity().id() as u8);
        Ok(())
    }
}

relayout::export_game!(|| Ok(Reserver::default()));

#[test]
fn a_host_saves_a_game_that_needs_to_be_mutable() {
    let mut host = Host::new();
    for id in 0..3 {
        // SAFETY: the macro made this function, and it is part of the program.
        unsafe { host.load((), relayout_reload) }.unwrap();
        assert_eq!(host.call(&[]).unwrap(), [id]);
    }
    assert_eq!(Reserver::default().save(Writer::new()).unwrap_err().kind(), ErrorKind::Misuse);
}
