//! Messages and replicated state in small packets, with no sockets and no clock.
//!
//! For state that clients must end up with, such as entities, use a [`Table`], a [`Link`] for each client, and a
//! [`Replica`] on the client. [`Table`] has an example.
//!
//! For events, a [`Sender`] queues messages of one type for one client, and turns a budget of bytes into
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
//! Encryption and authentication belong to the transport, and so does resending a `Sender`'s messages. The manual's
//! pages are `docs/packets.md` and `docs/replication.md`, and `format-spec/` has the wire formats.

// Imports run one way, and each module may use those above it:
//
// - `config` holds the caller's settings.
// - `wire` holds the bit codes and the headers of the format.
// - `protocol` turns a message type into columns, and into a program that moves values to and from them.
// - `send` and `receive` are the two ends. Neither imports the other.
// - `replicate` builds tables, links and replicas on parts of both.
mod config;
mod protocol;
mod receive;
mod replicate;
mod send;
mod wire;

pub use config::{Config, Options};
pub use receive::Receiver;
pub use replicate::{Entries, KeyChange, Link, Replica, Table};
pub use send::{MessageId, Packet, Packets, Prepared, Sender};
