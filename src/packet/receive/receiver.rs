//! The public interface of the receiving end, and the loop over the sections of a packet.

use std::fmt;

use super::decode::Decoder;
use super::load::{Loader, peer_protocol};
use super::reassembly::{Reassembly, unpack};
use crate::error::{Error, Result};
use crate::packet::config::{Config, NATIVE_FACTOR};
use crate::packet::protocol::{Protocol, ProtocolAllowance};
use crate::packet::wire::bits::low_bits;
use crate::packet::wire::fragment::{Fragment, MAX_PIECES};
use crate::packet::wire::{fault, section, too_new};
use crate::stored::Digest;
use crate::typed::Relayout;
use crate::upgrade::Report;

/// Turns the packets of one [`Sender`](crate::packet::Sender) into messages. The [module](crate::packet) has an
/// example.
pub struct Receiver<T> {
    core: ReceiverCore,
    loader: Loader<T>,
    report: Report,
}

impl<T: Relayout> Receiver<T> {
    /// A receiver for a sender of the same type and steps. It fails as [`Sender::new`](crate::packet::Sender::new) does.
    pub fn new(config: Config) -> Result<Receiver<T>> {
        let mut allowance = ProtocolAllowance::unlimited();
        Receiver::with(Protocol::of(T::SHAPE, Vec::<T>::SHAPE, &mut allowance)?, config, &mut allowance)
    }

    /// A receiver for the sender, perhaps of another build, that gave this
    /// [`description`](crate::packet::Sender::description). Its messages are upgraded to `T` as an archive's
    /// values are, under [`Config::policy`].
    ///
    /// Fails if a setting is out of range, or the description is damaged, too new or past a limit.
    /// The peer's protocol may take 32 times [`Config::message_bytes`] of memory, or 4 MiB if that is
    /// more, plus twice what the protocol of `T` takes.
    ///
    /// ```
    /// use relayout::Relayout;
    /// use relayout::packet::{Config, Receiver, Sender};
    ///
    /// #[derive(Relayout)]
    /// struct Old { damage: u8 }
    /// #[derive(Relayout, Debug, PartialEq)]
    /// struct New { damage: u32, critical: bool }
    ///
    /// let mut sender = Sender::<Old>::new(Config::default())?;
    /// let mut receiver = Receiver::<New>::for_peer(Config::default(), sender.description())?;
    /// sender.push(0, 1.0, &Old { damage: 9 })?;
    /// let packet = sender.flush(1200).next().unwrap();
    /// assert_eq!(receiver.receive(packet.bytes())?, [(0, New { damage: 9, critical: false })]);
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn for_peer(config: Config, description: &[u8]) -> Result<Receiver<T>> {
        let (protocol, mut allowance) = peer_protocol::<T>(&config, description)?;
        Receiver::with(protocol, config, &mut allowance)
    }

    fn with(protocol: Protocol, config: Config, allowance: &mut ProtocolAllowance) -> Result<Receiver<T>> {
        config.check()?;
        let (loader, decoder) = (Loader::new(&protocol, config.policy), Decoder::new(&protocol.program, allowance)?);
        let core = ReceiverCore { protocol, config, decoder, reassembly: Reassembly::default() };
        Ok(Receiver { core, loader, report: Report::default() })
    }

    /// The channels and messages that a packet holds or completes, in the order they were packed.
    ///
    /// A fragment that comes twice is ignored; other messages that come twice are given twice.
    ///
    /// Fails with [`Damaged`](crate::ErrorKind::Damaged) if the packet was altered or is of another
    /// protocol, with [`Limit`](crate::ErrorKind::Limit) if it passes a cap, and with
    /// [`Incompatible`](crate::ErrorKind::Incompatible) if an upgrade or adapter refuses one of its
    /// messages. None of its messages is then given, and the receiver stays usable.
    pub fn receive(&mut self, packet: &[u8]) -> Result<Vec<(u8, T)>> {
        let mut messages = Vec::new();
        let budget = NATIVE_FACTOR * self.core.config.message_bytes as u64;
        let mut report = Report::default();
        self.core.receive(packet, &mut |protocol, Decoder { workshop, channels, .. }| {
            let batch = self.loader.load(protocol, &workshop.blob, budget, &mut report)?;
            append_pairs(&mut messages, channels, batch);
            Ok(())
        })?;
        self.report = report;
        Ok(messages)
    }

    /// What the upgrade did to the messages of the last packet that was received without an error.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// How many messages have arrived in part.
    pub fn partials(&self) -> usize {
        self.core.reassembly.len()
    }

    /// The digest of the protocol that it accepts: its sender's [`digest`](crate::packet::Sender::digest).
    pub fn digest(&self) -> Digest {
        self.core.protocol.digest
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Receiver");
        fields.field("digest", &self.core.protocol.digest).field("partials", &self.core.reassembly.len());
        fields.finish_non_exhaustive()
    }
}

/// Appends each message of a batch to `pairs`, with its channel. A message is copied from heap to heap, since
/// it may be too large for the stack.
#[allow(unsafe_code)]
fn append_pairs<T>(pairs: &mut Vec<(u8, T)>, channels: &[u8], mut batch: Vec<T>) {
    let len = batch.len();
    pairs.reserve(len);
    for ((pair, &channel), message) in pairs.spare_capacity_mut().iter_mut().zip(&channels[..len]).zip(&batch) {
        let pair = pair.as_mut_ptr();
        // SAFETY: `pair` points to aligned, writable room for a `(u8, T)`, and these are the addresses of its
        // two fields. `message` is a valid `T` in another allocation, so the two do not overlap.
        unsafe {
            (&raw mut (*pair).0).write(channel);
            (&raw mut (*pair).1).copy_from_nonoverlapping(message, 1);
        }
    }
    // SAFETY: each of the three iterators had at least `len` items, so the loop initialised `len` more pairs
    // within the capacity, from all of `batch`. Emptying `batch` leaves each message with one owner.
    unsafe {
        batch.set_len(0);
        pairs.set_len(pairs.len() + len);
    }
}

/// A callback that is given each decoded batch of a packet.
type Deliver<'a> = &'a mut dyn FnMut(&Protocol, &Decoder) -> Result<()>;

/// The part of a receiver that does not depend on the message type.
struct ReceiverCore {
    protocol: Protocol,
    config: Config,
    decoder: Decoder,
    reassembly: Reassembly,
}

impl ReceiverCore {
    fn receive(&mut self, packet: &[u8], deliver: Deliver<'_>) -> Result<()> {
        let checked = packet.split_first_chunk().filter(|(header, body)| **header == self.protocol.header(body));
        let Some((_, mut rest @ [_, ..])) = checked else {
            return Err(Error::damaged("the packet is damaged, or is of another protocol: the checksum is wrong"));
        };
        self.reassembly.begin_packet(&self.config);
        let cap = self.config.message_bytes as u64;
        let (mut left, mut pieces, mut after_batch) = (cap, 0, false);
        while let Some(&first) = rest.first() {
            match low_bits(first.into(), section::BITS) {
                section::PLAIN_BATCH | section::FORMED_BATCH if after_batch => {
                    return Err(fault("a batch follows another"));
                }
                section::PLAIN_BATCH | section::FORMED_BATCH => {
                    (rest, after_batch) = (self.decoder.decode(&self.protocol.program, rest, &mut left)?, true);
                    deliver(&self.protocol, &self.decoder)?;
                }
                section::FRAGMENT => {
                    let fragment;
                    ((fragment, rest), after_batch) = (Fragment::parse(rest)?, false);
                    pieces += usize::from(!fragment.is_whole());
                    if pieces > MAX_PIECES {
                        return Err(fault("it holds pieces of too many messages"));
                    }
                    // A reassembled message has a limit of its own, because the sender cannot know which
                    // packet will complete it.
                    let mut own = cap;
                    if self.reassemble(&fragment, if fragment.is_whole() { &mut left } else { &mut own })? {
                        deliver(&self.protocol, &self.decoder)?;
                    }
                }
                _ => return Err(too_new()),
            }
        }
        Ok(())
    }

    /// Adds a fragment, and decodes the message if that completes it. Returns whether it did.
    fn reassemble(&mut self, fragment: &Fragment<'_>, left: &mut u64) -> Result<bool> {
        let Some(payload) = self.reassembly.add(fragment, &self.config)? else { return Ok(false) };
        let batch = unpack(fragment.identity, payload, self.config.message_bytes)?;
        let rest = self.decoder.decode(&self.protocol.program, &batch, left)?;
        match (&mut self.decoder.channels[..], rest) {
            ([channel @ 0], []) => *channel = fragment.identity.channel,
            _ => return Err(fault("a fragmented message is not one message on channel 0")),
        }
        Ok(true)
    }
}
