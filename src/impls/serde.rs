//! The adapter for any serde type.

mod losses;

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::upgrade::document::LossSink;
use crate::upgrade::document::message_pack::{Encoded, Encoding, Packed, encode, outline};

use super::Adapter;

const MAX_BYTES: u64 = Limits::MAX_MANAGER_BYTES as u64;

/// The adapter for any serde type: `#[relayout(with = relayout::Serde)]`.
///
/// The value is stored as MessagePack with named fields, so it evolves by serde's rules
/// (`#[serde(default)]`, `#[serde(alias)]`), is no part of the digest, and is opaque in a view.
/// A stored field that the type no longer reads is a loss in the report. The adapter can be put on
/// a field or taken off it, and old data still loads.
///
/// Saving loads each value once as a trial, and fails if it would not come back. What the type's
/// `Deserialize` allocates is outside [`Limits::memory`]. [The manual](crate::manual::serde) has the details.
#[derive(Debug)]
pub enum Serde {}

/// What [`Serde`] stores.
#[derive(relayout_derive::Relayout)]
#[relayout(crate = crate)]
pub struct MessagePack {
    pub message_pack: Vec<u8>,
}

impl<T: Serialize + DeserializeOwned> Adapter<T> for Serde {
    type Stored = MessagePack;

    fn store(value: &T, _: &Context<'_>) -> Result<MessagePack> {
        // The standard encoding comes first, since every release reads it.
        let standard = encode(value, Encoding::Standard, MAX_BYTES)?;
        let Err(fault) = try_loading(value, &standard, standard.needs_marks) else {
            return Ok(MessagePack { message_pack: standard.bytes });
        };
        let others = standard.needs_marks.then_some(Encoding::Marked).into_iter().chain([Encoding::Readable]);
        let mut others = others.filter_map(|encoding| encode(value, encoding, MAX_BYTES).ok());
        match others.find(|encoded| try_loading(value, encoded, false).is_ok()) {
            Some(faithful) => Ok(MessagePack { message_pack: faithful.bytes }),
            None => Err(not_saved(fault)),
        }
    }

    fn load(stored: MessagePack, context: &Context<'_>) -> Result<T> {
        let (mut packed, sink) = (Packed::parse(&stored.message_pack)?, context.find::<LossSink>());
        packed.has_hints = sink.is_some_and(|sink| sink.may_have_hints);
        let (value, trace) = packed.decode(PhantomData::<T>, &[])?;
        if let Some(sink) = sink {
            losses::report(&packed, &trace, &value, sink)?;
        }
        Ok(value)
    }
}

/// Checks that a value would come back from its encoding. `lacks_marks` says that some `Some` in it
/// looks like `None`.
fn try_loading<T: Serialize + DeserializeOwned>(value: &T, encoded: &Encoded, lacks_marks: bool) -> Result<()> {
    let packed = Packed::parse(&encoded.bytes)?;
    // The copy is also dropped in here, which recurses as deep as reading it does.
    packed.with_room(|| {
        let (copy, trace) = packed.decode(PhantomData::<T>, &[])?;
        // A type that says what it expects at every step cannot take one kind of value for another.
        if (lacks_marks || trace.has_buffered()) && outline(&copy) != outline(value) {
            return Err(Error::custom(
                "it reads back as another value, as when an earlier variant of an untagged enum accepts it too",
            ));
        }
        Ok(())
    })
}

#[cold]
fn not_saved(fault: Error) -> Error {
    if fault.kind() == ErrorKind::Limit {
        return fault;
    }
    Error::custom(format_args!("this serde value is not saved, since its own `Deserialize` would not load it: {fault}"))
}
