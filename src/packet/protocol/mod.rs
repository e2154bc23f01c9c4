//! What two ends must agree on: the wire version, the schema and the steps.

mod allowance;
mod build;
pub(crate) mod program;
mod steps;

pub(crate) use self::allowance::ProtocolAllowance;
use self::build::build_program;
use self::program::Program;
use self::steps::steps_of;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::packet::wire::HEADER;
use crate::stored::{Body, Digest, Input, NodeId, Schema, Seq};
use crate::typed::{Shape, described};

const MAGIC: [u8; 4] = *b"RLYP";
const VERSION: u16 = 1;

pub(crate) struct Protocol {
    /// The schema of a list of messages, so that a whole batch decodes to one blob.
    pub schema: Schema,
    pub message: NodeId,
    pub program: Program,
    pub digest: Digest,
    pub description: Vec<u8>,
    /// A checksum that has taken in the digest.
    pub seeded: crc32fast::Hasher,
}

impl Protocol {
    /// Builds the protocol of a Rust type, given its shape and the shape of a `Vec` of it.
    pub fn of(message: &'static Shape, list: &'static Shape, allowance: &mut ProtocolAllowance) -> Result<Protocol> {
        let stored = &described(list).bytes;
        let schema = parse_schema(stored, allowance)?;
        let (program, places) = build_program(&schema, message_of(&schema)?, allowance)?;
        let steps = steps_of(message, &places, program.floats)?;
        let mut description =
            [&MAGIC[..], &VERSION.to_le_bytes(), &(stored.len() as u32).to_le_bytes(), stored].concat();
        description.extend(steps.iter().flat_map(|step| step.to_le_bytes()));
        description.extend(crc32fast::hash(&description).to_le_bytes());
        Protocol::new(schema, program, &steps, description)
    }

    /// Builds a protocol from a peer's description, which is untrusted.
    pub fn parse(description: &[u8], allowance: &mut ProtocolAllowance) -> Result<Protocol> {
        let mut input = Input::new(description, "description of the protocol");
        if input.array()? != MAGIC {
            return Err(input.fault("does not start with `RLYP`"));
        }
        let version = input.u16()?;
        if version > VERSION {
            let message = format_args!("packets of version {version} need a newer version of relayout");
            return Err(Error::new(ErrorKind::TooNew, message));
        }
        let len = input.u32()? as usize;
        let is_intact = |sum: &[u8; 4]| crc32fast::hash(&description[..description.len() - 4]).to_le_bytes() == *sum;
        let body = input.rest.split_last_chunk().filter(|(_, sum)| version == VERSION && is_intact(sum));
        let (body, _) = body.ok_or_else(|| input.fault("has the wrong checksum or version"))?;
        let (stored, steps) = body.split_at_checked(len).ok_or_else(|| input.fault("ends early"))?;
        Limits::new().check_schema(len)?;
        let schema = parse_schema(stored, allowance)?;
        let (program, _) = build_program(&schema, message_of(&schema)?, allowance)?;
        if steps.len() != 8 * program.floats {
            return Err(input.fault("does not have one step for each float"));
        }
        allowance.spend((steps.len() + description.len()) as u64)?;
        let steps = Vec::from_iter(steps.as_chunks().0.iter().copied().map(f64::from_le_bytes));
        if !steps.iter().all(|step| step.is_finite() && step.is_sign_positive()) {
            return Err(input.fault("has a step that is negative or not finite"));
        }
        Protocol::new(schema, program, &steps, description.to_vec())
    }

    fn new(schema: Schema, mut program: Program, steps: &[f64], description: Vec<u8>) -> Result<Protocol> {
        program.set_steps(steps);
        let mut hasher = blake3::Hasher::new();
        hasher.update(b"relayout packets").update(&VERSION.to_le_bytes()).update(schema.digest().as_bytes());
        for step in steps {
            hasher.update(&step.to_le_bytes());
        }
        let digest = Digest(hasher.finalize().into());
        let mut seeded = crc32fast::Hasher::new();
        seeded.update(digest.as_bytes());
        Ok(Protocol { message: message_of(&schema)?, schema, program, digest, description, seeded })
    }

    /// Returns the header for a packet with this body.
    pub fn header(&self, body: &[u8]) -> [u8; HEADER] {
        let mut hasher = self.seeded.clone();
        hasher.update(body);
        hasher.finalize().to_le_bytes()
    }
}

fn parse_schema(stored: &[u8], allowance: &mut ProtocolAllowance) -> Result<Schema> {
    // The most memory for each byte is taken by a schema whose nodes are one byte each.
    const MEMORY_PER_BYTE: u64 = 384;
    allowance.spend(MEMORY_PER_BYTE * stored.len() as u64)?;
    Schema::parse(stored)
}

fn message_of(schema: &Schema) -> Result<NodeId> {
    match schema.node(NodeId::ROOT).body {
        Body::Seq(Seq::List, message) => Ok(message),
        _ => Err(Error::damaged("the schema of the protocol is not that of a list of messages")),
    }
}
