//! Tables, links and replicas.

mod behaviour;
mod builds;
mod convergence;
mod forge;
mod hostile;
mod priorities;
mod session;
mod wire;
