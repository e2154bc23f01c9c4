//! Hands a game's state from one build of a dynamic library to the next.
//!
//! The library calls [`export_game!`](crate::export_game). The executable loads each build with a
//! crate of its choice, and gives it to a [`Host`]. Only bytes cross between them, over a C ABI, so
//! the two sides need not share a compiler, an allocator or a version of this crate.
//!
//! Here both sides are in one program. The manual's page on hot reloading has them apart.
//!
//! ```
//! use relayout::reload::Host;
//! use relayout::{Registry, Result};
//!
//! fn managers() -> Result<Registry> {
//!     let mut registry: Registry = Registry::new();
//!     registry.insert("frames", Box::new(0u8))?;
//!     Ok(registry)
//! }
//!
//! fn update(registry: &mut Registry, _input: &[u8], output: &mut Vec<u8>) -> Result<()> {
//!     let frames = registry.get_mut::<u8>("frames")?;
//!     *frames += 1;
//!     output.push(*frames);
//!     Ok(())
//! }
//!
//! relayout::export_game!(managers, update);
//!
//! # fn main() -> Result<()> {
//! let mut host = Host::new();
//! for frame in 1..=3 {
//!     // SAFETY: the macro made this function, and it is part of the program.
//!     let summary = unsafe { host.load((), relayout_reload)? };
//!     println!("{summary}");
//!     assert_eq!(host.call(&[])?, [frame]);
//! }
//! # Ok(()) }
//! ```
#![allow(unsafe_code)]

mod abi;
mod game;
mod host;

pub use abi::{Entry, SYMBOL};
pub use game::Game;
#[doc(hidden)]
pub use game::{registry_game as __registry_game, serve as __serve};
pub use host::{Host, Summary};
