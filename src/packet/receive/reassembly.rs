//! Puts fragments together in any order, within the limits of `Config::partials`.

use std::collections::VecDeque;

use lz4_flex::block::decompress_into;

use crate::error::{Error, Result};
use crate::packet::config::Config;
use crate::packet::wire::coverage::Coverage;
use crate::packet::wire::fragment::{Fragment, PayloadId, max_unpacked};
use crate::stored::Input;

/// How many completed messages are remembered, so that a late duplicate does not start one again.
const REMEMBERED: usize = 256;
/// An LZ4 block never unpacks to more than this many times its size.
const MAX_LZ4_RATIO: usize = 255;

struct PartialMessage {
    identity: PayloadId,
    bytes: Vec<u8>,
    arrived: Coverage,
    /// The number of the last packet that held a fragment of this message.
    touched: u64,
}

#[derive(Default)]
pub(crate) struct Reassembly {
    /// The message that has been idle longest comes first.
    partials: VecDeque<PartialMessage>,
    memory: u64,
    completed: VecDeque<(PayloadId, u64)>,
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

    /// Adds a fragment. Returns the whole payload if the fragment completes it.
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
            if partial.arrived.add(at) {
                partial.bytes[at] = byte;
            }
        }
        if partial.arrived.is_complete() {
            return Ok(Some(self.complete(identity, partial.bytes)));
        }
        self.memory += identity.memory();
        self.partials.push_back(PartialMessage { touched: self.packets, ..partial });
        Ok(None)
    }

    fn open(&mut self, identity: PayloadId, config: &Config) -> PartialMessage {
        while self.partials.len() >= config.partials || self.memory + identity.memory() > config.partial_bytes as u64 {
            self.remove(0);
        }
        let len = identity.len as usize;
        PartialMessage { identity, bytes: vec![0; len], arrived: Coverage::new(len), touched: 0 }
    }

    fn remove(&mut self, index: usize) -> Option<PartialMessage> {
        self.partials.remove(index).inspect(|partial| self.memory -= partial.identity.memory())
    }

    fn complete(&mut self, identity: PayloadId, payload: Vec<u8>) -> Vec<u8> {
        if self.completed.len() == REMEMBERED {
            self.completed.pop_front();
        }
        self.completed.push_back((identity, self.packets));
        payload
    }
}

/// Checks a complete payload, and returns the batch in it, decompressed if need be.
pub(crate) fn unpack(identity: PayloadId, payload: Vec<u8>, message_bytes: usize) -> Result<Vec<u8>> {
    let mut input = Input::new(&payload, "reassembled message");
    if crc32fast::hash(&payload) != identity.checksum {
        return Err(input.fault("has the wrong checksum"));
    }
    if !identity.is_compressed {
        return Ok(payload);
    }
    let len = input.u32()? as usize;
    if len > max_unpacked(message_bytes) {
        return Err(Error::limit(format_args!("a message unpacks to {len} bytes; see `Config::message_bytes`")));
    }
    let mut batch = vec![0; len.min(input.rest.len().saturating_mul(MAX_LZ4_RATIO))];
    match decompress_into(input.rest, &mut batch) {
        Ok(written) if written == len => Ok(batch),
        _ => Err(input.fault("is not an LZ4 block of the length that it claims")),
    }
}
