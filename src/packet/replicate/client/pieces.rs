//! Puts large rows together from their pieces.

use crate::error::Result;
use crate::packet::replicate::format::piece::{Piece, TRACKS};
use crate::packet::wire::coverage::Coverage;
use crate::packet::wire::fault;

#[derive(Default)]
struct Track {
    number: Option<u32>,
    /// Both are empty once the transfer is complete.
    bytes: Vec<u8>,
    coverage: Coverage,
}

#[derive(Default)]
pub(super) struct Pieces {
    tracks: [Track; TRACKS],
}

impl Pieces {
    /// Returns the whole transfer if this piece completes it. The piece is not stored.
    pub fn completed_by(&self, piece: Piece, data: &[u8]) -> Result<Option<Vec<u8>>> {
        let (track, range) = (&self.tracks[piece.number as usize % TRACKS], piece.offset..piece.offset + data.len());
        if track.number != Some(piece.number) {
            return Ok((data.len() == piece.size).then(|| data.to_vec()));
        }
        if track.bytes.is_empty() {
            return Ok(None);
        }
        if track.bytes.len() != piece.size {
            return Err(fault("two pieces of one row disagree about its size"));
        }
        Ok(track.coverage.is_completed_by(range.clone()).then(|| {
            let mut bytes = track.bytes.clone();
            bytes[range].copy_from_slice(data);
            bytes
        }))
    }

    /// Stores a piece that [`completed_by`](Self::completed_by) has accepted.
    pub fn store(&mut self, piece: Piece, data: &[u8], completes: bool) {
        let (track, number) = (&mut self.tracks[piece.number as usize % TRACKS], Some(piece.number));
        if completes {
            *track = Track { number, ..Track::default() };
        } else if track.number != number {
            *track = Track { number, bytes: vec![0; piece.size], coverage: Coverage::new(piece.size) };
        }
        if !track.bytes.is_empty() {
            let range = piece.offset..piece.offset + data.len();
            track.bytes[range.clone()].copy_from_slice(data);
            track.coverage.add_all(range);
        }
    }
}
