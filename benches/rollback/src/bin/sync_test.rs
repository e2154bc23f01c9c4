//! Plays the games of the test suite under ggrs's `SyncTestSession`, which rolls back on every frame and compares the
//! checksums of each frame's several runs.

#[path = "../../../../tests/ecs/games/mod.rs"]
mod games;

use std::error::Error;

use games::Game;
use ggrs::{Config, GgrsRequest, PredictRepeatLast, SessionBuilder};
use relayout::Archive;
use relayout::ecs::{checksum, first_difference};

const FRAMES: u32 = 10_000;
const CHECK_DISTANCE: usize = 7;

struct Rollback;

impl Config for Rollback {
    type Input = u8;
    type InputPredictor = PredictRepeatLast;
    type State = Archive<'static>;
    type Address = ();
}

fn play<G: Game>(name: &str) -> Result<(), Box<dyn Error>> {
    let mut session = SessionBuilder::<Rollback>::new().with_check_distance(CHECK_DISTANCE).start_synctest_session()?;
    let (mut game, mut steady, mut random, mut restores) = (G::new(0), G::new(5), fastrand::Rng::with_seed(1), 0);
    let [mut ours, mut theirs] = [Archive::default(), Archive::default()];
    for frame in 0..FRAMES {
        let inputs = [random.u8(..), random.u8(..)];
        inputs.iter().enumerate().try_for_each(|(player, &input)| session.add_local_input(player, input))?;
        for request in session.advance_frame()? {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    let old = cell.data().map(|mut state| std::mem::take(state.as_mut_dangerous()));
                    let mut snapshot = old.unwrap_or_default();
                    game.snapshot(&mut snapshot);
                    let checksum = checksum(&snapshot)?;
                    cell.save(frame, Some(snapshot), Some(checksum.into()));
                }
                GgrsRequest::LoadGameState { cell, .. } => {
                    game.restore(&*cell.data().ok_or("the frame was not saved")?);
                    restores += 1;
                }
                GgrsRequest::AdvanceFrame { inputs } => game.advance([inputs[0].0, inputs[1].0]),
            }
        }
        // A peer that never rolls back must stay in step too.
        steady.advance(inputs);
        game.snapshot(&mut ours);
        steady.snapshot(&mut theirs);
        if let Some(difference) = first_difference(&ours, &theirs)? {
            return Err(format!("{name}, frame {frame}: {difference}").into());
        }
    }
    println!("{name}: {FRAMES} frames in sync, with {restores} restores and {} deaths", game.deaths());
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    play::<games::hecs::Arena>("hecs")?;
    play::<games::bevy::Arena>("Bevy")
}
