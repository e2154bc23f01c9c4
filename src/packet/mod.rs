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

// Imports run one way, and each module may use those above it:
//
// - `config` holds the caller's settings.
// - `wire` holds the bit codes and the headers of the format.
// - `protocol` turns a message type into columns, and into a program that moves values to and from them.
// - `send` and `receive` are the two ends. Neither imports the other.
mod config;
mod protocol;
mod receive;
mod send;
mod wire;

pub use config::{Config, Options};
pub use receive::Receiver;
pub use send::{MessageId, Packet, Packets, Prepared, Sender};
