//! The pieces in which a row travels if no packet can hold it. The whole encoded row is a *transfer*.

use super::ROW_WEIGHT;
use super::sink::{Sink, U32};
use crate::error::Result;
use crate::packet::wire::bits::BitReader;
use crate::packet::wire::codes::read_plain;
use crate::packet::wire::fault;

/// This many transfers can be under way. A transfer's *track* is its number modulo this.
pub(crate) const TRACKS: usize = 16;
/// The most bytes in a transfer. No word takes twice as many bits as it weighs.
const MAX_SIZE: usize = 2 * ROW_WEIGHT as usize;

#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub number: u32,
    /// The size of the whole transfer.
    pub size: usize,
    pub offset: usize,
}

impl Piece {
    /// Writes what comes between the header and the data. The data starts on the next byte.
    pub fn write(&self, out: &mut impl Sink) {
        [self.number.into(), self.size as u64, self.offset as u64].into_iter().for_each(|field| out.plain(U32, field));
    }

    /// Reads a piece, and returns it with its data.
    pub fn read<'a>(mut input: BitReader<'a>) -> Result<(Piece, &'a [u8])> {
        let [number, size, offset] = [(); 3].map(|()| read_plain(U32, &mut input) as u32);
        let (size, offset) = (size as usize, offset as usize);
        match input.finish() {
            Some(data) if size <= MAX_SIZE && offset < size && (1..=size - offset).contains(&data.len()) => {
                Ok((Piece { number, size, offset }, data))
            }
            _ => Err(fault("a piece is empty, lies outside its row, or is of too large a row")),
        }
    }
}
