//! The messages that are sent in fragments, and what a receiver must remember of them.
//!
//! A transfer is *open* from its first fragment to its last. A receiver keeps only so many open
//! transfers, and only for so long without a fragment. The sender tracks both limits here, so that it
//! never makes a receiver with the same `Config` drop one.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use crate::packet::config::Config;
use crate::packet::send::encode::{KEPT_CAPACITY, Payload};
use crate::packet::send::outbox::MessageId;
use crate::packet::wire::fragment::Fragment;

/// A payload, and how many of its bytes have been sent.
#[derive(Default)]
pub(crate) struct OutgoingTransfer {
    pub payload: Payload,
    pub sent: usize,
}

#[derive(Clone, Copy)]
struct OpenTransfer {
    message: MessageId,
    transfer: u32,
    /// How many packets had been sent once the one with its latest fragment was.
    touched: u64,
}

#[derive(Default)]
pub(crate) struct Transfers {
    all: Vec<OutgoingTransfer>,
    /// The indices in `all` that are not in use.
    free: Vec<u32>,
    /// The transfer that has been idle longest comes first.
    open: VecDeque<OpenTransfer>,
    /// The memory that the open transfers take at the receiver.
    open_memory: u64,
    next_sequence: u16,
    packets: u64,
}

impl Transfers {
    /// Returns an empty transfer. The caller fills it in, and then either queues or releases it.
    pub fn allocate(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.all.push(OutgoingTransfer::default());
            self.all.len() as u32 - 1
        })
    }

    pub fn release(&mut self, index: u32) {
        let transfer = &mut self[index];
        transfer.payload.bytes.clear();
        transfer.payload.bytes.shrink_to(KEPT_CAPACITY);
        transfer.sent = 0;
        self.free.push(index);
    }

    /// Counts a packet that was sent, whether or not it held a fragment.
    pub fn count_packet(&mut self) {
        self.packets += 1;
    }

    /// If the receiver has no room to open this transfer, returns the open message that is closest to
    /// its end, and so makes room soonest.
    pub fn obstacle_to(&self, transfer: u32, config: &Config) -> Option<MessageId> {
        let open = self.open.len();
        // Only one open transfer is sure to be refreshed in each packet, which limits their number too.
        let has_room = open < config.partials
            && open as u64 <= config.partial_age
            && self.open_memory + self[transfer].payload.identity.memory() <= config.partial_bytes as u64;
        let unsent = |open: &&OpenTransfer| self[open.transfer].payload.bytes.len() - self[open.transfer].sent;
        if has_room { None } else { self.open.iter().min_by_key(unsent).map(|open| open.message) }
    }

    /// Returns an open message of which the next packet must hold a fragment, lest the receiver drop it.
    ///
    /// This leaves time for every open transfer to be refreshed in a packet of its own. It uses only half
    /// of `Config::partial_age`, as a margin for packets that arrive late.
    #[inline]
    pub fn due_for_refresh(&self, config: &Config) -> Option<MessageId> {
        let idlest = self.open.front()?;
        (self.packets - idlest.touched + self.open.len() as u64 > config.partial_age / 2).then_some(idlest.message)
    }

    /// Appends the next `size` bytes of a transfer to `out`, as a fragment. Returns whether they were its last.
    pub fn write(&mut self, index: u32, message: MessageId, channel: u8, size: usize, out: &mut Vec<u8>) -> bool {
        let OutgoingTransfer { payload, sent } = &mut self.all[index as usize];
        if *sent == 0 {
            (payload.identity.channel, payload.identity.sequence) = (channel, self.next_sequence);
            self.next_sequence = self.next_sequence.wrapping_add(1);
            self.open_memory += payload.identity.memory();
        } else {
            self.open.retain(|open| open.transfer != index);
        }
        let data = &payload.bytes[*sent..*sent + size];
        Fragment { identity: payload.identity, offset: *sent as u32, data }.write(out);
        *sent += size;
        let is_last = *sent == payload.bytes.len();
        if is_last {
            self.open_memory -= payload.identity.memory();
        } else {
            self.open.push_back(OpenTransfer { message, transfer: index, touched: self.packets + 1 });
        }
        is_last
    }
}

impl Index<u32> for Transfers {
    type Output = OutgoingTransfer;

    fn index(&self, index: u32) -> &OutgoingTransfer {
        &self.all[index as usize]
    }
}

impl IndexMut<u32> for Transfers {
    fn index_mut(&mut self, index: u32) -> &mut OutgoingTransfer {
        &mut self.all[index as usize]
    }
}
