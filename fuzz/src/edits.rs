//! Types before and after an edit, and what upgrading each must give.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::net::Ipv4Addr;
use std::num::NonZero;

use arbitrary::Arbitrary;
use relayout::{Context, Relayout, Result, Value};

use super::model::{Generated, Octets, up_to};

/// What the targets lend to an archive, for [`from_context`].
pub const LENT: u16 = 77;

fn from_context(context: &Context<'_>) -> Result<u16> {
    context.get().copied()
}

/// A type after an edit.
pub trait Edit: Generated {
    /// The type before it.
    type Old: Generated;

    /// What the standard policy makes of a value, or `None` if it refuses.
    fn expected(old: Self::Old) -> Option<Self>;
}

fn all<T: Edit>(old: impl IntoIterator<Item = T::Old>) -> Option<Vec<T>> {
    old.into_iter().map(T::expected).collect()
}

#[derive(Relayout, Arbitrary)]
pub struct OldRow {
    id: u16,
    pos: [f32; 3],
    dropped: u8,
    heat: i8,
    #[arbitrary(with = |bytes: &mut arbitrary::Unstructured| Ok(u32::from(bytes.int_in_range(0..=256u16)?)))]
    level: u32,
    mass: f32,
}

/// Plain numbers, which the block copier upgrades.
#[derive(Relayout, Arbitrary)]
pub struct Row {
    heat: i64,
    #[relayout(alias = "pos")]
    position: Point,
    id: u32,
    #[relayout(default = 1.5)]
    scale: f32,
    level: u8,
    mass: f32,
    tint: [u16; 2],
}

#[derive(Relayout, Arbitrary, Default)]
struct Point {
    x: f32,
    y: f32,
    z: f32,
}

impl Default for Row {
    fn default() -> Row {
        Row { heat: 1, position: Point::default(), id: 2, scale: 3.0, level: 4, mass: 5.0, tint: [6, 7] }
    }
}

impl Edit for Row {
    type Old = OldRow;

    fn expected(OldRow { id, pos: [x, y, z], heat, level, mass, .. }: OldRow) -> Option<Row> {
        let (position, level) = (Point { x, y, z }, level.try_into().ok()?);
        Some(Row { heat: heat.into(), position, id: id.into(), scale: 1.5, level, mass, tint: [6, 7] })
    }
}

/// Stored as a newtype of a list, which upgrades to a bare list.
#[derive(Relayout, Arbitrary)]
pub struct OldRows(#[arbitrary(with = up_to::<40, _, _>)] Vec<OldRow>);

impl Edit for Vec<Row> {
    type Old = OldRows;

    fn expected(old: OldRows) -> Option<Vec<Row>> {
        all(old.0)
    }
}

#[derive(Relayout, Arbitrary)]
pub struct OldValues {
    flag: bool,
    count: u8,
    whole: i16,
    wrapped: u16,
    unwrapped: Option<u8>,
    boxed: Box<(u8, char)>,
    longer: [u8; 2],
    shorter: Vec<i8>,
    #[arbitrary(with = up_to::<6, _, _>)]
    unique: Vec<u8>,
    single: u32,
    maybe: Option<u16>,
    letter: char,
    pairs: Vec<(u8, u8)>,
    table: BTreeMap<i8, bool>,
    rekeyed: BTreeMap<u8, Option<u8>>,
    same: Vec<String>,
    removed: String,
}

#[derive(Relayout, Arbitrary)]
pub struct Values {
    same: Vec<String>,
    flag: u8,
    #[arbitrary(value = NonZero::<u16>::MIN)]
    count: NonZero<u16>,
    whole: f32,
    wrapped: Option<Box<u32>>,
    #[relayout(default = 9)]
    unwrapped: u8,
    boxed: (u16, char),
    longer: [u16; 3],
    shorter: [i8; 1],
    unique: BTreeSet<u16>,
    single: Vec<u64>,
    maybe: VecDeque<u16>,
    letter: String,
    pairs: HashMap<u8, u16>,
    table: Vec<(i16, bool)>,
    rekeyed: BTreeMap<i32, Option<f64>>,
    #[relayout(len_of = same, default = 3)]
    column: Vec<u128>,
    added: Option<bool>,
}

impl Edit for Values {
    type Old = OldValues;

    fn expected(old: OldValues) -> Option<Values> {
        let pairs: HashMap<_, _> = old.pairs.iter().map(|&(key, value)| (key, value.into())).collect();
        Some(Values {
            column: vec![3; old.same.len()],
            same: old.same,
            flag: old.flag.into(),
            count: NonZero::new(old.count.into())?,
            whole: old.whole.into(),
            wrapped: Some(Box::new(old.wrapped.into())),
            unwrapped: old.unwrapped.unwrap_or(9),
            boxed: (old.boxed.0.into(), old.boxed.1),
            longer: [old.longer[0].into(), old.longer[1].into(), 0],
            shorter: [old.shorter.first().copied().unwrap_or(0)],
            unique: old.unique.into_iter().map(u16::from).collect(),
            single: vec![old.single.into()],
            maybe: old.maybe.into_iter().collect(),
            letter: old.letter.into(),
            pairs: (pairs.len() == old.pairs.len()).then_some(pairs)?,
            table: old.table.into_iter().map(|(key, value)| (key.into(), value)).collect(),
            rekeyed: old.rekeyed.into_iter().map(|(key, value)| (key.into(), value.map(f64::from))).collect(),
            added: None,
        })
    }
}

#[derive(Relayout, Arbitrary)]
pub enum OldOrder {
    Wait,
    Walk(u8),
    Gone(String),
    Repeat { times: u8, order: Box<OldOrder> },
    Each(Vec<OldOrder>),
}

#[derive(Relayout, Arbitrary)]
pub enum Order {
    #[relayout(other)]
    Unknown,
    Each(Vec<Order>),
    Repeat {
        order: Option<Box<Order>>,
        times: i8,
    },
    #[relayout(alias = "Walk")]
    Move(f64),
    Wait {
        #[relayout(default = 60)]
        ticks: u32,
    },
}

impl Edit for Order {
    type Old = OldOrder;

    fn expected(old: OldOrder) -> Option<Order> {
        Some(match old {
            OldOrder::Wait => Order::Wait { ticks: 60 },
            OldOrder::Walk(steps) => Order::Move(steps.into()),
            OldOrder::Gone(_) => Order::Unknown,
            OldOrder::Repeat { times, order } => {
                Order::Repeat { order: Some(Box::new(Order::expected(*order)?)), times: times.try_into().ok()? }
            }
            OldOrder::Each(orders) => Order::Each(all(orders)?),
        })
    }
}

#[derive(Relayout, Arbitrary)]
pub struct OldHooked {
    minutes: u16,
    turns: u8,
    cooldown: u8,
    peers: Vec<[u8; 4]>,
    followers: Vec<OldHooked>,
}

#[derive(Relayout, Arbitrary)]
#[relayout(revision = 1, migrate = double_turns)]
pub struct Hooked {
    #[relayout(from_old = seconds)]
    seconds: u64,
    turns: u32,
    cooldown: Ticks,
    #[relayout(with = Vec<Octets>)]
    peers: Vec<Ipv4Addr>,
    #[relayout(from_context = from_context)]
    lent: u16,
    followers: Vec<Hooked>,
}

#[derive(Relayout, Arbitrary)]
#[relayout(revision = 2, from_old = ticks)]
struct Ticks(u64);

fn seconds(old: Value<'_>) -> Result<u64> {
    Ok(u64::from(old.field("minutes")?.load::<u32>()?) * 60)
}

fn double_turns(new: &mut Hooked, _: Value<'_>, _: u32) -> Result<()> {
    new.turns = new.turns.wrapping_mul(2);
    Ok(())
}

fn ticks(old: Value<'_>, revision: u32) -> Result<Ticks> {
    Ok(Ticks(u64::from(old.load::<u16>()?) * 20 + u64::from(revision)))
}

impl Edit for Hooked {
    type Old = OldHooked;

    fn expected(old: OldHooked) -> Option<Hooked> {
        Some(Hooked {
            seconds: u64::from(old.minutes) * 60,
            turns: u32::from(old.turns) * 2,
            cooldown: Ticks(u64::from(old.cooldown) * 20),
            peers: old.peers.into_iter().map(Ipv4Addr::from).collect(),
            lent: LENT,
            followers: all(old.followers)?,
        })
    }
}

/// An array of a generic function, made for each edit.
macro_rules! for_each_edit {
    ($function:ident) => {{
        use super::edits::{Hooked, Order, Row, Values};
        [
            $function::<Vec<Row>>,
            $function::<Values>,
            $function::<Order>,
            $function::<Hooked>,
            $function::<super::slots::Slots<u64>>,
        ]
    }};
}
pub(super) use for_each_edit;
