//! The part of a replica that does not depend on the type of its values. It takes a packet through every check,
//! and changes nothing unless all of them pass.

use super::pieces::Pieces;
use super::read::{Basis, Decoded, RowReader};
use super::roster::Roster;
use super::store::{Store, StoredPacket};
use crate::error::{Error, ErrorKind, Result};
use crate::packet::config::{Config, NATIVE_FACTOR};
use crate::packet::protocol::program::MESSAGE_WEIGHT;
use crate::packet::protocol::{Protocol, ProtocolAllowance};
use crate::packet::receive::check_blob;
use crate::packet::replicate::format::PACKET_WEIGHT;
use crate::packet::replicate::format::acknowledgement::Acknowledgement;
use crate::packet::replicate::format::header::{Cargo, Opened, Seal};
use crate::packet::replicate::format::heads::{Form, Head, read_heads};
use crate::packet::replicate::format::piece::Piece;
use crate::packet::replicate::format::tuning::{read_changes, style_count};
use crate::packet::wire::bits::BitReader;
use crate::packet::wire::fault;

/// The memory that the values of one packet may take.
const PACKET_MEMORY: u64 = NATIVE_FACTOR * PACKET_WEIGHT as u64;

/// The error of a refused row counts for this many bytes.
const ERROR_MEMORY: usize = 512;

/// Loads and holds the values of one packet. Its rows are first loaded, and then placed in the same order.
pub(super) trait Values {
    /// Loads the rows of a blob, into at most `budget` bytes of memory. On failure, it loads none.
    fn load(&mut self, protocol: &Protocol, blob: &[u8], budget: u64) -> Result<()>;
    /// Takes the place of loading a row that cannot be loaded.
    fn refuse(&mut self, error: Error);
    /// Gives the next row's value to this key, or drops it for `None`.
    fn place(&mut self, key: Option<u64>);
    fn remove(&mut self, key: u64);
}

pub(super) struct ReplicaCore {
    pub protocol: Protocol,
    seal: Seal,
    max_keys: usize,
    max_memory: usize,
    /// The size of one value in memory.
    value_size: usize,
    store: Store,
    roster: Roster,
    pieces: Pieces,
    reader: RowReader,
    /// Part of the checksum of the newest packet.
    echo: u16,
}

impl ReplicaCore {
    pub fn new(
        protocol: Protocol,
        config: &Config,
        value_size: usize,
        allowance: &mut ProtocolAllowance,
    ) -> Result<ReplicaCore> {
        config.check()?;
        let styles = style_count(&protocol.program);
        // For every two styles there is a lane, which has a position in each of two aligners.
        allowance.spend_on::<[u8; 5]>(styles)?;
        let (seal, store) = (Seal::new(&protocol, config.epoch), Store::new(styles));
        let (max_keys, max_memory) = (config.replica_keys, config.replica_bytes);
        let (roster, pieces, reader, echo) = Default::default();
        Ok(ReplicaCore { protocol, seal, max_keys, max_memory, value_size, store, roster, pieces, reader, echo })
    }

    /// The sequence number and the tick of the newest packet, or zeros.
    pub fn newest(&self) -> (u64, u64) {
        self.store.pending().next().map_or((0, 0), |packet| (packet.sequence, packet.tick))
    }

    pub fn acknowledgement(&self) -> Vec<u8> {
        Acknowledgement::encode(&self.seal, self.echo, self.store.pending().map(|packet| packet.sequence))
    }

    pub fn receive(&mut self, packet: &[u8], values: &mut dyn Values) -> Result<()> {
        let opened = Opened::new(packet, &self.seal, self.newest().0)?;
        if opened.sequence <= self.newest().0 {
            return Ok(());
        }
        let echo = opened.echo;
        let (header, mut input) = opened.header()?;
        let commit = self.store.commit(&header)?;
        let tick = commit.reference.1.wrapping_add(header.ticks);

        let (mut changes, mut piece) = (Vec::new(), None);
        if header.cargo == Cargo::TunedRows {
            changes = read_changes(self.store.styles.len(), &mut input)?;
        }
        let (heads, rows) = if header.cargo == Cargo::Piece {
            let (read, data) = Piece::read(input)?;
            let whole = self.pieces.completed_by(read, data)?;
            piece = Some((read, data, whole.is_some()));
            whole
                .map_or(Ok(Default::default()), |whole| self.rows(BitReader::new(&whole), tick as u32, true, values))?
        } else {
            self.rows(input, tick as u32, false, values)?
        };

        let present = heads.iter().filter(|head| head.form != Form::Removed);
        let memories = Vec::from_iter(present.zip(&rows).map(|(head, decoded)| self.memory_of(head.seat, decoded)));
        let mut rows = rows.into_iter().map(|decoded| decoded.row);
        let rows = heads.iter().map(|head| (head.seat, (head.form != Form::Removed).then(|| rows.next()).flatten()));
        let packet = StoredPacket { sequence: header.sequence, tick, changes, rows: rows.collect() };
        self.check_limits(&packet, commit.storage + memories.iter().sum::<usize>())?;

        let mut memories = memories.into_iter();
        for (seat, row) in &packet.rows {
            match row {
                Some(row) => {
                    let is_new =
                        self.roster.show(*seat, row, memories.next().unwrap_or(0), &mut |key| values.remove(key));
                    values.place(is_new.then_some(row.identity.key));
                }
                None => self.roster.vacate(*seat).into_iter().for_each(|key| values.remove(key)),
            }
        }
        piece.into_iter().for_each(|(piece, data, completes)| self.pieces.store(piece, data, completes));
        self.store.keep(commit, packet);
        self.echo = echo;
        Ok(())
    }

    /// Decodes and loads the rows that make up the rest of the input. Returns the heads, and each row that is not a
    /// removal.
    fn rows(
        &mut self,
        mut input: BitReader<'_>,
        tick: u32,
        is_transfer: bool,
        values: &mut dyn Values,
    ) -> Result<(Vec<Head>, Vec<Decoded>)> {
        let ReplicaCore { protocol, store, reader, .. } = self;
        let heads = read_heads(&mut input, u64::from(PACKET_WEIGHT) / MESSAGE_WEIGHT)?;
        if is_transfer && !matches!(heads[..], [Head { form: Form::Named, .. }]) {
            return Err(fault("its pieces make up something other than one named row"));
        }
        let present = heads.iter().filter(|head| head.form != Form::Removed);
        let bases = present.map(|head| Basis::of(head, store, tick)).collect::<Result<Vec<_>>>()?;
        let (mut again, styles) = (input.clone(), if is_transfer { &[][..] } else { &store.styles });
        let mut rows = reader.read(&protocol.program, styles, &bases, &mut input)?;
        if input.finish().is_none_or(|rest| !rest.is_empty()) {
            return Err(fault("it ends early, or goes on after its last row"));
        }
        if rows.is_empty() || values.load(protocol, &reader.workshop.blob, PACKET_MEMORY).is_ok() {
            return Ok((heads, rows));
        }
        if let Err(error) = check_blob(protocol, &reader.workshop.blob, PACKET_MEMORY)
            && error.kind() == ErrorKind::Damaged
        {
            return Err(error);
        }
        // The rows are valid, but this build refuses some. To find out which, each is loaded alone.
        let total: u64 = rows.iter().map(|row| row.weight).sum();
        for (basis, row) in bases.chunks(1).zip(&mut rows) {
            reader.read(&protocol.program, styles, basis, &mut again)?;
            if let Err(error) = values.load(protocol, &reader.workshop.blob, PACKET_MEMORY * row.weight / total) {
                values.refuse(error.out_of_first_row());
                row.is_refused = true;
            }
        }
        Ok((heads, rows))
    }

    /// Returns the memory that a seat will count for once it shows this row.
    fn memory_of(&self, seat: u32, decoded: &Decoded) -> usize {
        let memory = decoded.row.storage() + decoded.weight as usize + self.value_size;
        // A refused row leaves the earlier value in place, and an error beside it.
        if decoded.is_refused { self.roster.memory_of(seat).unwrap_or(0).max(memory + ERROR_MEMORY) } else { memory }
    }

    /// Checks that the replica stays within its limits with this packet. `more` is the memory of the store and of
    /// the packet's values.
    fn check_limits(&self, packet: &StoredPacket, more: usize) -> Result<()> {
        let (mut keys, mut memory) = (self.roster.len(), self.roster.memory as u64 + (more + packet.storage()) as u64);
        for (seat, row) in &packet.rows {
            let before = self.roster.memory_of(*seat);
            keys = keys + usize::from(row.is_some()) - usize::from(before.is_some());
            memory -= before.unwrap_or(0) as u64;
        }
        if keys > self.max_keys || memory > self.max_memory as u64 {
            return Err(Error::limit(format_args!(
                "with this packet the replica would hold {keys} keys in {memory} bytes, and its limits are {} and {}; \
                 see `Config::replica`",
                self.max_keys, self.max_memory
            )));
        }
        Ok(())
    }
}
