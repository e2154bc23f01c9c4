//! A small game for each ECS, to be rolled back. `.ci/rollback` plays them too, under ggrs.

#[cfg(feature = "bevy-0_20")]
pub mod bevy;
#[cfg(feature = "hecs-0_11")]
pub mod hecs;

use relayout::Archive;

pub trait Game {
    /// Starts a game. The ids of its entities depend on `skipped_ids`, and its state does not.
    fn new(skipped_ids: usize) -> Self;
    fn advance(&mut self, inputs: [u8; 2]);
    fn snapshot(&mut self, archive: &mut Archive<'_>);
    /// Restores the world, and checks what the checksum cannot see.
    fn restore(&mut self, archive: &Archive<'_>);
    fn deaths(&mut self) -> u32;
}
