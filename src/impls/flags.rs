//! The adapter that stores a `bitflags` type by the names of its flags.
//!
//! The names are the variants of an enum, so the schema holds them once, and a value is a list of tags.

use std::fmt;
use std::marker::PhantomData;

use bitflags::{Bits, Flag, Flags};
use rkyv::vec::ArchivedVec;

use super::Adapter;
use super::prelude::*;
use super::record::{record, upgraded};
use crate::context::Context;

/// The adapter for any type of the `bitflags` crate. It stores the names of the flags that are set, so their
/// numbers and their order may change.
///
/// A stored flag that the type no longer has is refused. To rename a flag, keep its old name after the new one,
/// with the same bits. To drop a flag on purpose, keep its name with the value 0. Bits that have no name keep their
/// numbers, and are refused if they would now set a named flag.
///
/// ```
/// bitflags::bitflags! {
///     #[derive(PartialEq, Debug)]
///     struct Status: u8 {
///         const BURNING = 1;
///         const WET = 2;
///         // Earlier saves have these two names.
///         const ON_FIRE = Self::BURNING.bits();
///         const CURSED = 0;
///     }
/// }
///
/// #[derive(relayout::Relayout, PartialEq, Debug)]
/// struct Actor {
///     #[relayout(with = relayout::FlagNames)]
///     status: Status,
/// }
///
/// let actor = Actor { status: Status::BURNING | Status::WET };
/// assert_eq!(relayout::from_bytes::<Actor>(&relayout::to_bytes(&actor)?)?, actor);
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Debug)]
pub enum FlagNames {}

impl<F: Flags<Bits: Relayout>> Adapter<F> for FlagNames {
    type Stored = StoredFlags<F>;

    fn store(value: &F, _: &Context<'_>) -> Result<StoredFlags<F>> {
        let (mut names, mut unnamed) = (Vec::new(), value.bits());
        for (tag, bits) in (0..=u8::MAX).zip(named_bits::<F>()) {
            if contains(value.bits(), bits) && needs_own_name::<F>(tag, bits) {
                names.push(Name(Some(tag), PhantomData));
                unnamed = unnamed & !bits;
            }
        }
        Ok(StoredFlags { names, unnamed })
    }

    fn load(stored: StoredFlags<F>, _: &Context<'_>) -> Result<F> {
        join(stored.names.iter().filter_map(|name| name.0), stored.unnamed)
    }
}

/// The flags that have a name. A flag's position here is its tag.
fn named<F: Flags>() -> impl Iterator<Item = &'static Flag<F>> + Clone {
    F::FLAGS.iter().filter(|flag| flag.is_named())
}

fn named_bits<F: Flags>() -> impl Iterator<Item = F::Bits> {
    named::<F>().map(|flag| flag.value().bits())
}

fn contains<B: Bits>(whole: B, part: B) -> bool {
    whole & part == part
}

/// Whether a flag has a bit that no smaller flag inside it has, and no earlier flag with the same bits. Other
/// flags are never stored: one such as `ALL` would load with whatever had been added to it since.
fn needs_own_name<F: Flags>(tag: u8, bits: F::Bits) -> bool {
    let parts = named_bits::<F>().enumerate();
    let parts = parts.filter(|&(index, part)| contains(bits, part) && (part != bits || index < tag.into()));
    parts.fold(F::Bits::EMPTY, |covered, (_, part)| covered | part) != bits
}

/// The value that has the flags with these tags, and these other bits.
fn join<F: Flags>(tags: impl Iterator<Item = u8>, unnamed: F::Bits) -> Result<F> {
    let by_name = tags.filter_map(|tag| named_bits::<F>().nth(tag.into())).fold(F::Bits::EMPTY, |all, bits| all | bits);
    let is_made_up = |bits| contains(by_name | unnamed, bits) && !contains(by_name, bits);
    match named::<F>().find(|flag| is_made_up(flag.value().bits())) {
        None => Ok(F::from_bits_retain(by_name | unnamed)),
        Some(flag) => Err(Error::custom(format_args!(
            "bits that had no name when they were saved would now set the flag `{}`; give that flag other bits",
            flag.name()
        ))),
    }
}

/// What [`FlagNames`] stores.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StoredFlags<F: Flags> {
    names: Vec<Name<F>>,
    unnamed: F::Bits,
}

/// The stored form of a `bitflags` type with the adapter [`FlagNames`].
#[repr(C)]
pub struct ArchivedFlags<F: Flags<Bits: Relayout>> {
    names: ArchivedVec<u8>,
    unnamed: <F::Bits as Relayout>::Archived,
}

impl<F: Flags<Bits: Relayout>> ArchivedFlags<F> {
    /// The flags. It fails as a load does, if bits that were saved with no name would now set a named flag.
    pub fn to_native(&self) -> Result<F> {
        let unnamed = F::Bits::__read(&self.unnamed, &Reader::new(&Context::default(), 0))?;
        join(self.names.iter().copied(), unnamed)
    }
}

impl<F: Flags<Bits: Relayout>> fmt::Debug for ArchivedFlags<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.names.iter().filter_map(|&tag| named::<F>().nth(tag.into()).map(Flag::name));
        let names = fmt::from_fn(|f| f.debug_list().entries(names.clone()).finish());
        f.debug_struct("Flags").field("names", &names).field("unnamed", &self.unnamed).finish()
    }
}

record!([F: Flags<Bits: Relayout>] StoredFlags<F>, ArchivedFlags<F>, "Flags", Style::Named, whole: false, |this| {
    names 0 "names", Vec<Name<F>>, .names, &this.names, 0;
    unnamed 1 "unnamed", F::Bits, .unnamed, &this.unnamed, 0;
} => StoredFlags { names, unnamed }, default: None, fetch: upgraded, lends: false, {});

/// The tag of a named flag of `F`. It is `None` where the lenient policy has dropped a flag that is gone.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Name<F>(Option<u8>, PhantomData<F>);

impl<F: Flags> Name<F> {
    /// A variant for each named flag, then unused entries; and the number of those variants. A constant's length
    /// cannot depend on a type parameter, so the table has room for every tag.
    const TABLE: &'static ([Variant; 256], usize) = &{
        let mut variants = [const { Variant::new("", Style::Unit, &[], &[], false) }; 256];
        let (mut flags, mut count) = (F::FLAGS, 0);
        while let [flag, rest @ ..] = flags {
            if flag.is_named() {
                assert!(count < variants.len(), "relayout: `FlagNames` stores at most 256 named flags");
                variants[count].name = flag.name();
                count += 1;
            }
            flags = rest;
        }
        (variants, count)
    };

    /// The tag and the name, for writing.
    fn stored(&self) -> Result<(u8, &'static str)> {
        let found = self.0.and_then(|tag| Some((tag, Self::__VARIANTS.get(usize::from(tag))?.name)));
        found.ok_or_else(|| Error::custom("this flag no longer exists, so it cannot be stored"))
    }
}

const REMOVED_FLAG: &str =
    "keep that name as a flag, with the bits of its new name if it was renamed, or with the value 0 to drop it";

// SAFETY: an enum of at most 256 unit variants is stored as one byte, its tag. `__write` writes, and `__check`
// accepts, just the tags of those variants.
unsafe impl<F: Flags> Relayout for Name<F> {
    type Archived = u8;
    const SHAPE: &'static Shape =
        &Shape { removed_variant_advice: Some(REMOVED_FLAG), ..Shape::choice::<Self>("Flag") };
    const __VARIANTS: &'static [Variant] = Self::TABLE.0.split_at(Self::TABLE.1).0;

    #[inline]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        // SAFETY: the slot is for one byte.
        unsafe { u8::__write(&this.stored()?.0, slot, out) }
    }

    #[inline]
    unsafe fn __check(at: *const u8, _: &mut Validator<'_>) -> Checked {
        // SAFETY: the caller's value is one byte of the blob.
        if usize::from(unsafe { at.read() }) < Self::__VARIANTS.len() { Ok(()) } else { Err(Invalid) }
    }

    #[inline]
    fn __read(tag: &u8, _: &Reader<'_>) -> Result<Self> {
        Ok(Name(Some(*tag), PhantomData))
    }

    fn __compare(a: &u8, b: &u8) -> Ordering {
        a.cmp(b)
    }

    unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
        u8::try_from(old.variant()).map(|tag| Name(Some(tag), PhantomData)).map_err(|_| old.unplanned())
    }

    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        let (tag, name) = this.stored()?;
        walk.variant(name, tag.into(), Style::Unit, 0)?;
        walk.end()
    }

    fn __default() -> Option<fn() -> Self> {
        Some(|| Name(None, PhantomData))
    }
}
