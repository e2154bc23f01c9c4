//! Ways to put a stream of messages into packets, and to take it out again.

use bitcode::Buffer;
use lz4_flex::block::{CompressTable, compress_into_with_table, decompress_into};
use relayout::packet::{Config, Receiver, Sender};

use crate::streams::Message;

pub const MTU: usize = 1200;
/// What the peers are charged for a header. It holds what they need: a count, or a flag for LZ4.
pub const PEER_HEADER: usize = 8;
pub const OUR_HEADER: usize = 4;
const PEER_BODY: usize = MTU - PEER_HEADER;
const SCRATCH: usize = 1 << 17;

/// Packets, or their bodies, end to end.
#[derive(Default)]
pub struct Wire {
    pub bytes: Vec<u8>,
    /// The end of each, and whether LZ4 was used.
    pub ends: Vec<(usize, bool)>,
}

impl Wire {
    fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    fn send(&mut self, packet: &[u8], is_compressed: bool) {
        self.bytes.extend(packet);
        self.ends.push((self.bytes.len(), is_compressed));
    }

    /// Appends a message to the last packet, or starts another.
    fn append(&mut self, message: &[u8]) {
        let start = self.ends.iter().nth_back(1).map_or(0, |end| end.0);
        if self.bytes.len() - start + message.len() <= PEER_BODY {
            self.ends.pop();
        }
        self.send(message, false);
    }

    pub fn packets(&self) -> impl Iterator<Item = (&[u8], bool)> {
        self.ends.iter().scan(0, |start, &(end, flag)| Some((&self.bytes[std::mem::replace(start, end)..end], flag)))
    }

    /// How full the packets are, leaving out the last.
    pub fn fullness(&self, header: usize) -> f64 {
        let full = self.ends.len() - 1;
        (self.ends[full - 1].0 + full * header) as f64 / (full * MTU) as f64
    }
}

pub struct Ours<M> {
    sender: Sender<M>,
    pub wire: Wire,
}

impl<M: Message> Ours<M> {
    pub fn new() -> Self {
        Ours { sender: Sender::new(Config::default()).unwrap(), wire: Wire::default() }
    }

    /// Keeps a backlog of 4,000 messages, and has a budget of one packet a tick.
    pub fn pack(&mut self, stream: &[M]) {
        self.pack_seen(stream, |_| {});
    }

    /// The positions in the stream of the messages, as they leave. The sender must be new.
    pub fn order(&mut self, stream: &[M]) -> Vec<usize> {
        let mut ids = Vec::new();
        self.pack_seen(stream, |sent| ids.extend_from_slice(sent));
        let mut sorted = ids.clone();
        sorted.sort();
        ids.iter().map(|id| sorted.binary_search(id).unwrap()).collect()
    }

    fn pack_seen(&mut self, mut stream: &[M], mut seen: impl FnMut(&[relayout::packet::MessageId])) {
        self.wire.clear();
        while !stream.is_empty() || self.sender.queued() > 0 {
            for message in stream.split_off(..stream.len().min(4000 - self.sender.queued())).unwrap() {
                self.sender.push(0, 1.0, message).unwrap();
            }
            for packet in self.sender.flush(MTU) {
                self.wire.send(packet.bytes(), false);
                seen(packet.messages());
            }
        }
    }

    /// The body bytes of one tick that sends all these messages.
    pub fn tick(&mut self, messages: &[M]) -> usize {
        for message in messages {
            self.sender.push(0, 1.0, message).unwrap();
        }
        self.sender.flush(usize::MAX).map(|packet| packet.bytes().len() - OUR_HEADER).sum()
    }
}

pub fn receive<M: Message>(receiver: &mut Receiver<M>, wire: &Wire, out: &mut Vec<M>) {
    out.clear();
    for (packet, _) in wire.packets() {
        out.extend(receiver.receive(packet).unwrap().into_iter().map(|(_, message)| message));
    }
}

/// The buffers of any peer.
pub struct Peer {
    buffer: Buffer,
    table: CompressTable,
    scratch: Vec<u8>,
    best: Vec<u8>,
    pub wire: Wire,
}

impl Peer {
    pub fn new() -> Peer {
        let (buffer, table) = Default::default();
        Peer { buffer, table, scratch: vec![0; SCRATCH], best: Vec::new(), wire: Wire::default() }
    }

    /// postcard for each message, after a channel and a length of one byte each.
    pub fn postcard<M: Message>(&mut self, stream: &[M::Rounded]) {
        self.wire.clear();
        for message in stream {
            let len = postcard::to_slice(message, &mut self.scratch[2..]).unwrap().len();
            self.scratch[..2].copy_from_slice(&[0, len.try_into().unwrap()]);
            self.wire.append(&self.scratch[..2 + len]);
        }
    }

    /// Strategy B: bitcode for each message, appended. It is not charged for the lengths that it would need.
    pub fn each<M: Message>(&mut self, stream: &[M::Rounded]) {
        self.wire.clear();
        for message in stream {
            self.wire.append(self.buffer.encode(message));
        }
    }

    /// Strategy A: bitcode and LZ4 on a batch, whose count is found by doubling and then bisection.
    pub fn bisect<M: Message>(&mut self, mut stream: &[M::Rounded]) {
        self.wire.clear();
        while !stream.is_empty() {
            let (mut fits, mut too_many, mut is_compressed) = (0, None, false);
            while fits < stream.len() && too_many != Some(fits + 1) {
                let count = too_many.map_or((2 * fits).clamp(1, stream.len()), |too_many| fits.midpoint(too_many));
                match self.attempt::<M>(&stream[..count]) {
                    Ok(flag) => (fits, is_compressed) = (count, flag),
                    Err(_) => too_many = Some(count),
                }
            }
            self.wire.send(&self.best, is_compressed);
            stream = &stream[fits..];
        }
    }

    /// Strategy A with the count guessed from the last packet.
    pub fn guess<M: Message>(&mut self, mut stream: &[M::Rounded]) {
        self.wire.clear();
        let mut count = 16;
        while !stream.is_empty() {
            count = count.clamp(1, stream.len());
            let len = match self.attempt::<M>(&stream[..count]) {
                Ok(is_compressed) => {
                    self.wire.send(&self.best, is_compressed);
                    stream = &stream[count..];
                    self.best.len()
                }
                Err(len) => len,
            };
            count = count * PEER_BODY * 97 / (len * 100);
        }
    }

    /// Keeps the batch if it fits, and says whether LZ4 helped. Else gives its size.
    fn attempt<M: Message>(&mut self, batch: &[M::Rounded]) -> Result<bool, usize> {
        let raw = self.buffer.encode(batch);
        let packed = compress_into_with_table(raw, &mut self.scratch, &mut self.table).unwrap();
        let bytes = if packed < raw.len() { &self.scratch[..packed] } else { raw };
        if bytes.len() > PEER_BODY {
            return Err(bytes.len());
        }
        self.best.clear();
        self.best.extend(bytes);
        Ok(packed < raw.len())
    }

    pub fn read_batches<M: Message>(&mut self, wire: &Wire, out: &mut Vec<M::Rounded>) {
        out.clear();
        for (mut body, is_compressed) in wire.packets() {
            if is_compressed {
                let len = decompress_into(body, &mut self.scratch).unwrap();
                body = &self.scratch[..len];
            }
            out.extend(self.buffer.decode::<Vec<M::Rounded>>(body).unwrap());
        }
    }
}

pub fn read_postcard<M: Message>(wire: &Wire, out: &mut Vec<M::Rounded>) {
    out.clear();
    for (mut body, _) in wire.packets() {
        while let [_channel, len, rest @ ..] = body {
            let message;
            (message, body) = rest.split_at(usize::from(*len));
            out.push(postcard::from_bytes(message).unwrap());
        }
    }
}
