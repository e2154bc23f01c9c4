//! Packets, through the public API.

mod agreement;
mod example;
mod fairness;
mod filling;
mod fragments;
mod hostile;
mod memory;
mod properties;
mod replication;
mod stack;
mod support;
mod values;
mod wire;
