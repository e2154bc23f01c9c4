//! Types with revisions that gain or lose the `Serde` adapter, which stores none.

use relayout::{Error, ErrorKind, Policy, Relayout, Result, Serde, Value};
use serde::{Deserialize, Serialize};

use crate::{Adapted, Plain, changes, upgrade};

#[test]
fn taking_it_off_does_not_run_a_hook_for_older_data() {
    both! {
        #[relayout(revision = 1, from_old = |old: Value<'_>, _| Ok(Ticks((old.load::<f64>()? * 60.0) as u64)))]
        struct Ticks(u64);
        #[relayout(revision = 1, from_old = |old: Value<'_>, _| Ok(Price { cents: old.field("euros")?.load()? }))]
        struct Price { cents: u32 }
    }
    let (new, report) = upgrade::<Plain<Ticks>>(&Adapted::new(Ticks(60)), Policy::Strict).unwrap();
    assert_eq!(new.value, Ticks(60));
    assert_eq!(changes(&report), ["value: converted from MessagePack to Ticks x1"]);
    assert_eq!(upgrade::<Plain<Price>>(&Adapted::new(Price { cents: 5 }), Policy::Strict).unwrap().0.value.cents, 5);
    assert_eq!(upgrade::<Plain<Ticks>>(&Plain::new(1.5f64), Policy::Strict).unwrap().0.value, Ticks(90));
}

#[test]
fn a_hook_that_was_written_for_the_adapter_still_takes_it_off() {
    stored! {
        struct Seconds(#[relayout(with = Serde)] u64);
        #[relayout(revision = 1, from_old = from_seconds)]
        struct Ticks(u64);
        #[relayout(revision = 1, from_old = |_, _| Ok(Fresh(7)))]
        struct Fresh(u64);
    }
    fn from_seconds(old: Value<'_>, _: u32) -> Result<Ticks> {
        old.load::<Seconds>()?.0.checked_mul(60).map(Ticks).ok_or_else(|| Error::custom("too long"))
    }
    let (new, report) = upgrade::<Plain<Ticks>>(&Adapted::new(2u64), Policy::Strict).unwrap();
    assert_eq!(new.value, Ticks(120));
    assert!(changes(&report).contains(&"value: migrated from revision 0 to 1 x1".to_owned()), "{report}");
    let error = upgrade::<Plain<Ticks>>(&Adapted::new(u64::MAX), Policy::Standard).unwrap_err();
    assert_eq!(error.to_string(), "root.value: too long");

    let (new, report) = upgrade::<Plain<Fresh>>(&Adapted::new(2u64), Policy::Standard).unwrap();
    assert_eq!((new.value, report.has_loss()), (Fresh(7), true));
    assert!(upgrade::<Plain<Fresh>>(&Adapted::new(2u64), Policy::Strict).is_err());
}

#[test]
fn putting_it_on_refuses_data_of_another_revision() {
    both! {
        struct Euros { amount: u32 }
        #[relayout(revision = 1, migrate = to_cents)]
        struct Cents { amount: u32 }
        #[relayout(revision = 3)]
        struct Newer { amount: u32 }
    }
    fn to_cents(price: &mut Cents, _: Value<'_>, _: u32) -> Result<()> {
        price.amount *= 100;
        Ok(())
    }
    stored! {
        struct Whole { id: u8, #[relayout(with = Serde)] value: Vec<Cents> }
        struct Each { id: u8, #[relayout(with = Vec<Serde>)] value: Vec<Cents> }
        struct Hooked {
            id: u8,
            #[relayout(with = Serde, from_old = |old: Value<'_>| old.field("value")?.load())]
            value: Vec<Cents>,
        }
    }
    fn load<T: Relayout>(old: impl Relayout) -> Result<T, ErrorKind> {
        upgrade(&Plain::new(vec![old]), Policy::Strict).map(|(new, _)| new).map_err(|error| error.kind())
    }
    assert_eq!(load::<Whole>(Cents { amount: 5 }).unwrap().value, [Cents { amount: 5 }]);
    assert_eq!(load::<Each>(Cents { amount: 5 }).unwrap().value, [Cents { amount: 5 }]);
    assert_eq!(load::<Whole>(Euros { amount: 5 }), Err(ErrorKind::Incompatible));
    assert_eq!(load::<Each>(Euros { amount: 5 }), Err(ErrorKind::Incompatible));
    assert_eq!(load::<Whole>(Newer { amount: 5 }), Err(ErrorKind::TooNew));
    assert_eq!(load::<Hooked>(Euros { amount: 5 }).unwrap().value, [Cents { amount: 500 }]);
    // A generic field hides the revision of its type.
    assert_eq!(load::<Adapted<Vec<Cents>>>(Newer { amount: 5 }), Err(ErrorKind::Incompatible));
}

#[test]
fn it_can_be_put_on_a_type_that_holds_itself() {
    both! {
        struct Old { id: u8, children: Vec<Old> }
        struct New { id: u8, #[relayout(with = Serde)] children: Vec<New> }
    }
    let old = Old { id: 1, children: vec![Old { id: 2, children: Vec::new() }] };
    assert_eq!(upgrade::<New>(&old, Policy::Strict).unwrap().0.children[0].id, 2);
}
