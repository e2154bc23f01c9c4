//! What docs/safety.md promises.

#[cfg(target_os = "linux")]
mod crashes;
mod damage;
mod forgery;
#[cfg(target_pointer_width = "64")]
mod large;
mod limits;
#[cfg(target_os = "linux")]
mod padding;
mod saving;
mod support;
