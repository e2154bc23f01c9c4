//! A replica's answer: which of the recent packets it has stored.

use super::WINDOW;
use super::header::Seal;
use super::sink::{Sink, U64, measure};
use crate::error::{Error, Result};
use crate::packet::wire::HEADER;
use crate::packet::wire::bits::{BitReader, BitWriter};
use crate::packet::wire::codes::{read_plain, read_rice};

pub(crate) struct Acknowledgement {
    /// The newest packet that was stored, or 0.
    pub newest: u64,
    /// Part of that packet's checksum, which shows that it came from this link.
    pub echo: u16,
    /// A bit for each packet that was stored, by how much older than the newest it is.
    stored: [u64; WINDOW as usize / 64],
}

impl Acknowledgement {
    /// Encodes the answer for these sequence numbers, which fall, and lie within one window.
    pub fn encode(seal: &Seal, echo: u16, stored: impl Iterator<Item = u64> + Clone) -> Vec<u8> {
        let newest = stored.clone().next().unwrap_or(0);
        // Runs of stored packets and of missing ones take turns.
        let (mut runs, mut previous) = (Vec::new(), newest);
        let mut run = 1;
        for sequence in stored.skip(1) {
            if previous - sequence > 1 {
                runs.extend([run, previous - sequence - 1]);
                run = 0;
            }
            (run, previous) = (run + 1, sequence);
        }
        runs.push(run);
        fn write(newest: u64, echo: u16, runs: &[u64], out: &mut impl Sink) {
            out.plain(U64, newest);
            out.bits(echo.into(), 16);
            out.rice(0, runs.len() as u64 / 2);
            runs.iter().for_each(|run| out.rice(0, run - 1));
        }
        let (mut words, mut bytes) = (Vec::new(), vec![0; HEADER]);
        let mut out = BitWriter::new(&mut words, measure(|out| write(newest, echo, &runs, out)));
        write(newest, echo, &runs, &mut out);
        out.finish(&mut bytes);
        let checksum = seal.checksum(0, &bytes[HEADER..]);
        bytes[..HEADER].copy_from_slice(&checksum);
        bytes
    }

    pub fn parse(seal: &Seal, bytes: &[u8]) -> Result<Acknowledgement> {
        let checked = bytes.split_first_chunk().filter(|(checksum, body)| **checksum == seal.checksum(0, body));
        let Some((_, body)) = checked else {
            let message = "the acknowledgement is damaged, or is of another protocol or epoch: the checksum is wrong";
            return Err(Error::damaged(message));
        };
        Acknowledgement::read(BitReader::new(body))
            .ok_or_else(|| Error::damaged("the acknowledgement is not valid: its length or a run of packets is wrong"))
    }

    fn read(mut input: BitReader<'_>) -> Option<Acknowledgement> {
        let (newest, echo) = (read_plain(U64, &mut input), input.take(16) as u16);
        let (mut stored, mut age) = ([0; _], 0);
        let gaps = read_rice(0, &mut input).filter(|&gaps| gaps < WINDOW)?;
        for index in 0..=2 * gaps {
            let end = age + 1 + read_rice(0, &mut input).filter(|&run| run < WINDOW - age)?;
            if index % 2 == 0 {
                (age..end).for_each(|age| stored[age as usize / 64] |= 1 << (age % 64));
            }
            age = end;
        }
        (age <= newest.max(1) && input.finish()?.is_empty()).then_some(Acknowledgement { newest, echo, stored })
    }

    /// Whether the replica has stored this packet, which is not newer than the newest.
    pub fn holds(&self, sequence: u64) -> bool {
        let age = self.newest - sequence;
        age < WINDOW && self.stored[age as usize / 64] >> (age % 64) & 1 == 1
    }
}
