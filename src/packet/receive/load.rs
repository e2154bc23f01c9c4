//! Turns the blob of a batch into Rust values, whether the peer has the same type or another.

use std::marker::PhantomData;

use super::decode::Decoder;
use crate::error::Result;
use crate::limits::Limits;
use crate::packet::config::{Config, NATIVE_FACTOR};
use crate::packet::protocol::{Protocol, ProtocolAllowance};
use crate::packet::wire::fault;
use crate::stored::validate;
use crate::typed::{Reader, Relayout, access, described};
use crate::upgrade::{Origin, Policy, Report, Settings, Value, upgrade};

/// The depth limit for a batch. The list around the messages takes one level more than a message does.
const DEPTH: u32 = Limits::DEFAULT_DEPTH + 1;
/// A peer's protocol may take this much memory, however low `Config::message_bytes` is.
const MIN_PEER_MEMORY: u64 = 4 << 20;

/// Builds the protocol that a peer has described. Also returns the memory that may still be spent on decoding it.
pub(crate) fn peer_protocol<T: Relayout>(config: &Config, description: &[u8]) -> Result<(Protocol, ProtocolAllowance)> {
    config.check()?;
    // The limit grows with `T`, so that it never refuses a peer whose type is much like `T`. If `T` has no
    // protocol of its own, it can still be the target of an upgrade.
    let mut own = ProtocolAllowance::unlimited();
    let decoder = Protocol::of(T::SHAPE, Vec::<T>::SHAPE, &mut own)
        .and_then(|protocol| Decoder::new(&protocol.program, &mut own));
    let limit =
        (NATIVE_FACTOR * config.message_bytes as u64).max(MIN_PEER_MEMORY) + decoder.map_or(0, |_| 2 * own.spent);
    let mut allowance = ProtocolAllowance::new(limit);
    Ok((Protocol::parse(description, &mut allowance)?, allowance))
}

/// Loads the batches of one protocol as values of `T`.
pub(crate) struct Loader<T> {
    /// Whether the messages need the upgrade pass to become values of `T`.
    upgrades: bool,
    /// The stack to keep free for the user's code when messages are read without an upgrade.
    reserve: usize,
    policy: Policy,
    message: PhantomData<fn() -> T>,
}

impl<T: Relayout> Loader<T> {
    pub fn new(protocol: &Protocol, policy: Policy) -> Loader<T> {
        let own = described(Vec::<T>::SHAPE);
        let upgrades = !own.loads_directly(protocol.schema.digest());
        Loader { upgrades, reserve: own.reserve.reading, policy, message: PhantomData }
    }

    /// Loads the messages of a blob into at most `budget` bytes of memory. If that succeeds, adds what an upgrade
    /// changed to `report`.
    pub fn load(&self, protocol: &Protocol, blob: &[u8], budget: u64, report: &mut Report) -> Result<Vec<T>> {
        let settings = Settings { policy: self.policy, limits: Limits::new().depth(DEPTH), ..Settings::default() };
        let validated = || validate(&protocol.schema, blob, DEPTH, budget);
        if self.upgrades {
            let (root, budget) = validated()?;
            let value = Value::new(root, Origin { settings: &settings, budget, session: None });
            let (batch, changes) = upgrade(value, settings.policy, "")?;
            report.append(changes);
            return Ok(batch);
        }
        let reason = |_| validated().err().unwrap_or_else(|| fault("a message is not of its type"));
        let accessed = access::<Vec<T>>(blob, DEPTH, budget).map_err(reason)?;
        let reader = Reader::new(&settings.context, accessed.budget);
        reader.reserving::<Vec<T>, _>(self.reserve, || Relayout::__read(accessed.root, &reader))
    }
}

/// Checks that a blob is valid for the peer's own type, whether or not it suits this build.
pub(crate) fn check_blob(protocol: &Protocol, blob: &[u8], budget: u64) -> Result<()> {
    validate(&protocol.schema, blob, DEPTH, budget).map(drop)
}
