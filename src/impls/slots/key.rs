//! Keys. A type from `new_key_type!` is a newtype around `KeyData`, so it can derive `Relayout`.

use rkyv::rend::u32_le;
use slotmap::{DefaultKey, Key, KeyData};

use super::bridge::{key_from_parts, key_parts};
use crate::impls::key::{archived_keys, equal_to_native};
use crate::impls::prelude::*;
use crate::impls::record::{record, upgraded};
use crate::typed::SLOT_KEY;

/// The index of a null key, which no slot has.
pub(super) const NULL_INDEX: u32 = u32::MAX;

/// The stored form of a key of the crate `slotmap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C)]
pub struct ArchivedKeyData {
    idx: u32_le,
    version: u32_le,
}

archived_keys!([] ArchivedKeyData);
equal_to_native!([] ArchivedKeyData);

impl ArchivedKeyData {
    /// The key, or the null key if a forged file holds numbers that no key has.
    #[inline]
    pub fn to_native(&self) -> KeyData {
        self.parts().to_key().unwrap_or_default()
    }

    #[inline]
    pub(super) fn parts(&self) -> Parts {
        Parts { idx: self.idx.to_native(), version: self.version.to_native() }
    }
}

/// The two numbers of a key. They have the names that slotmap gives them in serde, and the order of the format.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Parts {
    pub idx: u32,
    pub version: u32,
}

record!([] Parts, ArchivedKeyData, SLOT_KEY, Style::Named, whole: false, |this| {
    idx 0 "idx", u32, .idx, &this.idx, 0;
    version 1 "version", u32, .version, &this.version, 0;
} => Parts { idx, version }, default: None, fetch: upgraded, lends: false, {});

impl Parts {
    #[inline]
    pub fn of(key: KeyData) -> Result<Parts> {
        // `KeyData::from_ffi` can make a null key of any version. All of them are stored as the usual one.
        key_parts(key).map(|(idx, version)| Parts { idx, version: if idx == NULL_INDEX { 1 } else { version } })
    }

    /// Refuses the numbers that slotmap would silently turn into those of another key.
    #[inline]
    pub fn to_key(self) -> Result<KeyData> {
        if self.version.is_multiple_of(2) || (self.idx == NULL_INDEX && self.version != 1) {
            return Err(self.not_a_key());
        }
        key_from_parts(self.idx, self.version)
    }

    #[cold]
    fn not_a_key(self) -> Error {
        let Parts { idx, version } = self;
        Error::custom(format_args!("no key of a slot map has the index {idx} and the version {version}"))
    }
}

macro_rules! key {
    ($type:ty, |$this:ident| $data:expr) => {
        // SAFETY: `Parts` writes every stored byte. It is two `u32`s, so any 8 bytes are valid and need no check.
        unsafe impl Relayout for $type {
            type Archived = ArchivedKeyData;
            const SHAPE: &'static Shape = &Shape { is_handle: true, ..Shape::via::<Self>(Parts::SHAPE).fallible() };
            const DISTINCT: bool = true;

            #[inline]
            unsafe fn __write($this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                // SAFETY: `Parts` has the same archived type, so the caller's slot suits it.
                unsafe { Parts::__write(&Parts::of($data)?, slot, out) }
            }

            #[inline]
            unsafe fn __check(_: *const u8, _: &mut Validator<'_>) -> Checked {
                Ok(())
            }

            #[inline]
            fn __read(stored: &ArchivedKeyData, _: &Reader<'_>) -> Result<Self> {
                stored.parts().to_key().map(Self::from)
            }

            #[inline]
            fn __compare(a: &ArchivedKeyData, b: &ArchivedKeyData) -> Ordering {
                a.cmp(b)
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the step is for `Self`, whose shape holds that of `Parts`.
                unsafe { old.inner::<Parts>() }?.to_key().map(Self::from)
            }

            fn __visit<V: Visitor + ?Sized>($this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                Parts::__visit(&Parts::of($data)?, walk)
            }

            fn __default() -> Option<fn() -> Self> {
                Some(Self::default)
            }
        }
    };
}

key!(KeyData, |this| *this);
key!(DefaultKey, |this| this.data());
