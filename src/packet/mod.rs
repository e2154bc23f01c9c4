//! Prioritised messages in full, small packets, with no sockets and no clock.
//!
//! A [`Sender`] queues messages of one type for one client, and turns a budget of bytes into
//! packets. A [`Receiver`] turns each packet back into messages. Every packet decodes alone, and
//! only a message that is too big for one is fragmented.
//!
//! ```
//! use relayout::Relayout;
//! use relayout::packet::{Config, Receiver, Sender};
//!
//! #[derive(Relayout, Debug, PartialEq)]
//! enum Message {
//!     Chat(String),
//!     Moved {
//!         entity: u32,
//!         #[relayout(step = 0.25)]
//!         position: [f32; 2],
//!     },
//! }
//!
//! let mut sender = Sender::<Message>::new(Config::default())?;
//! sender.push(0, 1.0, &Message::Chat("hello".into()))?;
//! sender.push(1, 5.0, &Message::Moved { entity: 7, position: [1.3, -2.0] })?;
//!
//! let mut receiver = Receiver::<Message>::new(Config::default())?;
//! let mut received = Vec::new();
//! for packet in sender.flush(4000) {
//!     received.extend(receiver.receive(packet.bytes())?);
//! }
//! assert_eq!(received[0], (1, Message::Moved { entity: 7, position: [1.25, -2.0] }));
//! assert_eq!(received[1], (0, Message::Chat("hello".into())));
//! # Ok::<(), relayout::Error>(())
//! ```
//!
//! Acknowledgement, resending, encryption and authentication belong to the transport. The manual's
//! page is `docs/packets.md`, and the wire format is in `format-spec/packets.md`.

mod batch;
mod bits;
mod cell;
mod coder;
mod config;
mod decode;
mod fill;
mod flatten;
mod form;
mod fragment;
mod grid;
mod outbox;
mod program;
mod protocol;
mod queue;
mod reassembly;
mod receiver;
mod sender;
mod steps;

pub use config::{Config, Options};
pub use outbox::{MessageId, Packet, Packets};
pub use receiver::Receiver;
pub use sender::{Prepared, Sender};

/// The bytes of a packet's header, which is its checksum.
const HEADER: usize = 4;

/// The first bits of each section of a packet. Kind 3 is kept for deltas against acknowledged state.
mod section {
    pub const BITS: u32 = 2;
    pub const PLAIN_BATCH: u64 = 0;
    pub const FORMED_BATCH: u64 = 1;
    pub const FRAGMENT: u64 = 2;
}
