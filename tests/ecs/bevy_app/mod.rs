//! What the feature `bevy-app-0_20` adds.

mod example;
mod plugin;
mod types;
