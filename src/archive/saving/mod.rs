//! Save slots with backups, and saving in the background.

mod backups;
mod handle;
mod saver;
mod slot;

pub use handle::{SaveHandle, SaveOutcome};
pub use saver::Saver;
pub use slot::{OpenedSlot, SaveSlot};
