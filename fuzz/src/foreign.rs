//! A model of the types of other crates that have a stored form or a check of their own.

use arbitrary::{Arbitrary, Unstructured};
use arrayvec::{ArrayString, ArrayVec};
use bitvec::prelude::{BitArray, BitVec, Msb0};
use enum_map::{Enum, EnumMap};
use relayout::{Archived, FlagNames, Relayout};

use super::model::{Model, up_to};

bitflags::bitflags! {
    #[derive(Debug, PartialEq)]
    struct Status: u16 {
        const BOTH = 3;
        const WET = 1;
        const HOT = 2;
        const MASK = 0x70;
        const GONE = 0;
    }
}

#[derive(Relayout, Enum, Debug)]
enum Good {
    Wood,
    #[relayout(alias = "Rock")]
    Stone,
    Iron,
}

#[derive(Relayout)]
pub struct Foreign {
    #[relayout(with = FlagNames)]
    status: Status,
    few: ArrayVec<Option<u16>, 3>,
    word: ArrayString<9>,
    bits: BitVec<u16, Msb0>,
    mask: BitArray<[u8; 2]>,
    stock: Vec<EnumMap<Good, u16>>,
    names: EnumMap<Good, Option<String>>,
    sides: EnumMap<bool, char>,
    table: hashbrown_0_17::HashMap<i8, bool, std::hash::RandomState>,
    turn: mint::Quaternion<f32>,
    rows: mint::RowMatrix2x3<i16>,
}

impl Arbitrary<'_> for Foreign {
    fn arbitrary(bytes: &mut Unstructured<'_>) -> arbitrary::Result<Foreign> {
        Ok(Foreign {
            status: Status::from_bits_retain(bytes.arbitrary()?),
            few: up_to::<3, _, _>(bytes)?,
            word: ArrayString::from(&up_to::<2, char, String>(bytes)?).expect("two characters fit"),
            bits: up_to::<40, bool, _>(bytes)?,
            mask: BitArray::new(bytes.arbitrary()?),
            stock: up_to::<4, _, Vec<_>>(bytes)?.into_iter().map(EnumMap::from_array).collect(),
            names: EnumMap::from_array(bytes.arbitrary()?),
            sides: EnumMap::from_array(bytes.arbitrary()?),
            table: up_to::<4, (i8, bool), _>(bytes)?,
            turn: bytes.arbitrary::<[f32; 4]>()?.into(),
            rows: bytes.arbitrary::<[[i16; 3]; 2]>()?.into(),
        })
    }
}

impl Model for Foreign {
    /// A valid blob may pass a capacity, miscount its bits, or name a flag twice.
    const EXACT: bool = false;

    fn probe(view: &Archived<Foreign>, loaded: &Foreign) {
        assert_eq!(view.status.to_native().ok().as_ref(), Some(&loaded.status));
        assert!(view.bits.iter().eq(loaded.bits.iter().by_vals()) && view.mask.iter().eq(loaded.mask.iter().by_vals()));
        assert!(view.few.len() == loaded.few.len() && *view.word == *loaded.word);
        assert!(view.stock.iter().zip(&loaded.stock).all(|(view, loaded)| view[Good::Iron] == loaded[Good::Iron]));
        assert!(loaded.table.iter().all(|(key, value)| view.table.get(key) == Some(value)));
        assert_eq!(view.rows.z_axis.x, loaded.rows.x.z);
    }
}
