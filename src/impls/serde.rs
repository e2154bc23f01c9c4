//! The adapter for any serde type.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Adapter, Context, Error, Relayout, Result};

/// How deep the MessagePack may nest: safe on a 2 MiB stack in a dev build.
const MAX_DEPTH: usize = 128;

/// The adapter for any serde type, such as a slot map: `#[relayout(with = relayout::Serde)]`.
///
/// The value is stored as MessagePack with named fields, so it evolves by serde's rules
/// (`#[serde(default)]`, `#[serde(alias)]`), is no part of the digest, and is opaque in a view.
/// What its `Deserialize` allocates is outside [`Limits::memory`](crate::Limits::memory).
#[derive(Debug)]
pub enum Serde {}

/// What [`Serde`] stores.
#[derive(Relayout)]
#[relayout(crate = crate)]
pub struct MessagePack {
    pub message_pack: Vec<u8>,
}

impl<T: Serialize + DeserializeOwned> Adapter<T> for Serde {
    type Stored = MessagePack;

    fn store(value: &T, _: &Context<'_>) -> Result<MessagePack> {
        let message_pack = rmp_serde::to_vec_named(value).map_err(Error::custom)?;
        // What could not be loaded is not saved.
        decode::<serde::de::IgnoredAny>(&message_pack)?;
        Ok(MessagePack { message_pack })
    }

    fn load(stored: MessagePack, _: &Context<'_>) -> Result<T> {
        decode(&stored.message_pack)
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut deserializer).map_err(|error| match error {
        rmp_serde::decode::Error::DepthLimitExceeded => {
            Error::limit(format_args!("a serde value may nest at most {MAX_DEPTH} levels deep"))
        }
        error => Error::custom(error),
    })
}
