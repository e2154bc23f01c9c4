//! The packets of one flush.

use std::iter::FusedIterator;

/// Identifies a pushed message to its sender. Ids never repeat, and a later push gets a greater one. They are
/// not sent to the receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId(pub(crate) u64);

/// One packet to send.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    bytes: &'a [u8],
    messages: &'a [MessageId],
}

impl<'a> Packet<'a> {
    /// The whole datagram.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The messages that the packet holds, whole or in part. They are lost if the packet is lost. The packets
    /// of a [`Link`](crate::packet::Link) hold none.
    pub fn messages(&self) -> &'a [MessageId] {
        self.messages
    }
}

/// The packets of a flush of a [`Sender`](crate::packet::Sender::flush) or a [`Link`](crate::packet::Link::flush), in
/// the order to send them.
#[derive(Clone, Debug)]
#[must_use = "what these packets hold does not arrive unless they are sent"]
pub struct Packets<'a> {
    outbox: &'a Outbox,
    next: usize,
    start: (usize, usize),
}

impl<'a> Iterator for Packets<'a> {
    type Item = Packet<'a>;

    fn next(&mut self) -> Option<Packet<'a>> {
        let Outbox { bytes, messages, ends } = self.outbox;
        let (start, end) = (self.start, *ends.get(self.next)?);
        (self.next, self.start) = (self.next + 1, end);
        Some(Packet { bytes: &bytes[start.0..end.0], messages: &messages[start.1..end.1] })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.outbox.ends.len() - self.next;
        (left, Some(left))
    }
}

impl ExactSizeIterator for Packets<'_> {}
impl FusedIterator for Packets<'_> {}

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    pub bytes: Vec<u8>,
    pub messages: Vec<MessageId>,
    /// Where each packet ends in `bytes` and in `messages`.
    pub ends: Vec<(usize, usize)>,
}

impl Outbox {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.messages.clear();
        self.ends.clear();
    }

    pub fn packets(&self) -> Packets<'_> {
        Packets { outbox: self, next: 0, start: (0, 0) }
    }
}
