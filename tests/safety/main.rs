//! What docs/safety.md promises.

mod agreement;
mod autosave;
mod backups;
#[cfg(target_os = "linux")]
mod crashes;
mod damage;
mod forgery;
mod kills;
#[cfg(target_pointer_width = "64")]
mod large;
mod limits;
#[cfg(target_os = "linux")]
mod padding;
#[path = "../common/process.rs"]
mod process;
mod saving;
#[cfg(windows)]
mod sharing;
mod support;
