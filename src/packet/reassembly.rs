//! Puts fragments together, in any order, within caps.

use std::collections::VecDeque;

use super::config::Config;
use super::fragment::{Fragment, Identity};
use crate::error::Result;

/// How many completed messages are remembered, so that a late duplicate does not start one again.
const REMEMBERED: usize = 256;

struct Partial {
    identity: Identity,
    bytes: Vec<u8>,
    /// A bit for each byte that has arrived.
    arrived: Vec<u8>,
    missing: usize,
    /// The packet that last held a fragment of it.
    touched: u64,
}

#[derive(Default)]
pub(super) struct Reassembly {
    /// The one that has been idle longest comes first.
    partials: VecDeque<Partial>,
    memory: u64,
    completed: VecDeque<(Identity, u64)>,
    packets: u64,
}

impl Reassembly {
    pub fn len(&self) -> usize {
        self.partials.len()
    }

    /// Counts a packet, and forgets what has grown too old.
    #[inline]
    pub fn begin_packet(&mut self, config: &Config) {
        let (now, age) = (self.packets, config.partial_age);
        while self.partials.front().is_some_and(|partial| now - partial.touched > age) {
            self.remove(0);
        }
        while self.completed.pop_front_if(|(_, at)| now - *at > age).is_some() {}
        self.packets += 1;
    }

    /// Returns the payload that the fragment completes.
    pub fn add(&mut self, fragment: &Fragment<'_>, config: &Config) -> Result<Option<Vec<u8>>> {
        let identity = fragment.identity;
        identity.check_memory(config.partial_bytes)?;
        if self.completed.iter().any(|(done, _)| *done == identity) {
            return Ok(None);
        }
        let found = self.partials.iter().rposition(|partial| partial.identity == identity);
        let mut partial = match found.and_then(|index| self.remove(index)) {
            Some(partial) => partial,
            None if fragment.is_whole() => return Ok(Some(self.complete(identity, fragment.data.to_vec()))),
            None => self.open(identity, config),
        };
        for (at, &byte) in (fragment.offset as usize..).zip(fragment.data) {
            let (arrived, bit) = (&mut partial.arrived[at / 8], 1 << (at % 8));
            if *arrived & bit == 0 {
                *arrived |= bit;
                partial.bytes[at] = byte;
                partial.missing -= 1;
            }
        }
        if partial.missing == 0 {
            return Ok(Some(self.complete(identity, partial.bytes)));
        }
        self.memory += identity.memory();
        self.partials.push_back(Partial { touched: self.packets, ..partial });
        Ok(None)
    }

    fn open(&mut self, identity: Identity, config: &Config) -> Partial {
        while self.partials.len() >= config.partials || self.memory + identity.memory() > config.partial_bytes as u64 {
            self.remove(0);
        }
        let len = identity.len as usize;
        Partial { identity, bytes: vec![0; len], arrived: vec![0; len.div_ceil(8)], missing: len, touched: 0 }
    }

    fn remove(&mut self, index: usize) -> Option<Partial> {
        self.partials.remove(index).inspect(|partial| self.memory -= partial.identity.memory())
    }

    fn complete(&mut self, identity: Identity, payload: Vec<u8>) -> Vec<u8> {
        if self.completed.len() == REMEMBERED {
            self.completed.pop_front();
        }
        self.completed.push_back((identity, self.packets));
        payload
    }
}
