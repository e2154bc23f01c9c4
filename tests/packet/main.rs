//! Packets, through the public API.

mod example;
mod filling;
mod fragments;
mod hostile;
mod memory;
mod properties;
mod support;
mod values;
mod wire;
