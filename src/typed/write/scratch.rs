//! Writes one small blob after another, and reuses its buffers so that later blobs allocate nothing.

use std::mem::swap;
use std::slice;

use super::{Serializer, own_bytes};
use crate::bytes::Bytes;
use crate::context::Context;
use crate::error::Result;
use crate::limits::Limits;
use crate::typed::Relayout;

/// The buffers of a [`Serializer`], between two blobs.
#[derive(Default)]
pub(crate) struct Scratch {
    blob: Bytes,
    links: Vec<*mut u8>,
    frames: Vec<Vec<u8>>,
    context: Context<'static>,
}

// SAFETY: only the raw pointers in `links` are not `Send`. The vector is kept for its capacity and is emptied
// before each use, so no pointer in it is ever followed on another thread.
unsafe impl Send for Scratch {}
// SAFETY: the fields are private and the only method takes `&mut self`, so a shared reference gives no access.
unsafe impl Sync for Scratch {}

impl Scratch {
    /// Writes the blob of `value`, under the default limits.
    #[inline]
    pub fn write<'a, T: Relayout>(&'a mut self, value: &'a T) -> Result<&'a [u8]> {
        if const { T::SHAPE.castable && T::SHAPE.dense && T::SHAPE.stored.levels() <= Limits::new().depth } {
            return Ok(own_bytes(slice::from_ref(value)));
        }
        self.blob.truncate(0);
        self.links.clear();
        let mut out = Serializer::new(&mut self.blob, None, Limits::new(), &self.context);
        let mut trade = |out: &mut Serializer<'_>| {
            if const { !T::SHAPE.stored.flat } {
                swap(&mut out.links, &mut self.links);
                swap(&mut out.frames, &mut self.frames);
            }
        };
        trade(&mut out);
        let written = out.boxed(value).and_then(|_| out.commit());
        trade(&mut out);
        drop(out);
        written.map(|()| &*self.blob)
    }
}
