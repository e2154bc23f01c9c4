//! The sending end.
//!
//! A pushed message is taken apart by `encode`, and waits in the `queue`. A flush lets `fill` choose
//! the messages for each packet, in the order that `fairness` picks, and leaves the packets in the
//! `outbox`. Each module imports only those before it in this list:
//! `encode`, `outbox`, `queue`, `fairness`, `state`, `fill`, `sender`.

mod encode;
mod fairness;
mod fill;
mod outbox;
mod queue;
mod sender;
mod state;

pub(super) use encode::{Cell, Holds, flatten, for_run};
pub(super) use outbox::Outbox;
pub use outbox::{MessageId, Packet, Packets};
pub(super) use sender::native_memory;
pub use sender::{Prepared, Sender};
