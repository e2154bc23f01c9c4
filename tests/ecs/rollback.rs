//! Whole games that roll back on every frame. `.ci/rollback` plays them for much longer, under ggrs.

use relayout::Archive;
use relayout::ecs::first_difference;

use crate::games::Game;

/// One game runs ahead on wrong inputs and rolls back by up to 7 frames. It must match one that never does.
fn stays_in_step_despite_wrong_predictions<G: Game>() {
    let (mut game, mut steady, mut random) = (G::new(0), G::new(5), fastrand::Rng::with_seed(1));
    let [mut confirmed, mut predicted, mut expected] = [(); 3].map(|()| Archive::default());
    for frame in 0..120 {
        game.snapshot(&mut confirmed);
        steady.snapshot(&mut expected);
        assert_eq!(first_difference(&confirmed, &expected).unwrap(), None, "in frame {frame}");
        for _ in 0..random.u8(1..=2) {
            (0..random.u8(..7)).for_each(|_| game.advance([random.u8(..), 0]));
            game.snapshot(&mut predicted);
            game.advance([0, 0]);
            game.restore(&predicted);
            game.restore(&confirmed);
        }
        let inputs = [random.u8(..), random.u8(..)];
        game.advance(inputs);
        steady.advance(inputs);
    }
    assert!(game.deaths() > 40);
}

#[cfg(feature = "hecs-0_11")]
#[test]
fn a_game_of_hecs_stays_in_step() {
    stays_in_step_despite_wrong_predictions::<crate::games::hecs::Arena>();
}

#[cfg(feature = "bevy-0_20")]
#[test]
fn a_game_of_bevy_stays_in_step() {
    stays_in_step_despite_wrong_predictions::<crate::games::bevy::Arena>();
}

/// The buffers that a registry keeps must not take these traits from it.
const _: () = {
    const fn can_be_shared<T: Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    #[cfg(feature = "hecs-0_11")]
    can_be_shared::<relayout::ecs::hecs_0_11::Registry>();
    #[cfg(feature = "bevy-0_20")]
    can_be_shared::<relayout::ecs::bevy_0_20::Registry>();
};
