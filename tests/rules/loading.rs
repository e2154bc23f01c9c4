//! The hooks around a whole value: `after_load`, and a `from_old` that hands its value back.

use relayout::{Context, Error, Kind, Policy, Result, Value};

use crate::harness::*;

#[test]
fn rule_27_after_load_runs_once_on_every_load() {
    fn rebuild(bag: &mut Bag, context: &Context<'_>) -> Result<()> {
        bag.total += bag.coins + context.get::<Registry>()?.0.len() as u32;
        if bag.coins > 1000 { Err(Error::custom("too many coins")) } else { Ok(()) }
    }
    types! {
        #[derive(Default)] #[relayout(after_load = rebuild)] struct Bag { coins: u32, #[relayout(skip)] total: u32 }
        struct Narrow { coins: u8 }
        struct Wide { coins: u64 }
    }
    let loaded = Bag { coins: 5, total: 8 };
    keeps(Bag { coins: 5, total: 0 }, loaded.clone(), &[]);
    keeps(Narrow { coins: 5 }, loaded.clone(), &[".coins: converted"]);
    keeps(Box::new(Bag { coins: 5, total: 0 }), loaded.clone(), &[": converted"]);
    keeps((1u8, Bag { coins: 5, total: 0 }), (1u16, loaded), &[".0: converted"]);
    refuses::<Bag>(Wide { coins: 2000 }, "", "too many coins");
    let error = upgrade::<Vec<Bag>>(&vec![Bag { coins: 2000, total: 0 }], Policy::Lenient).unwrap_err();
    assert_error(&error, relayout::ErrorKind::Incompatible, "root[0]", "too many coins");
}

#[test]
fn rule_27_rows_of_numbers_are_not_copied_past_the_hook() {
    types! {
        #[repr(C)] #[relayout(after_load = |it, _| { it.0 += 1; Ok(()) })] struct Counted(u32);
        struct Holder { id: u32, counts: [Counted; 2] }
    }
    let holder = |count| Holder { id: 1, counts: [Counted(count), Counted(count)] };
    keeps(holder(1), holder(2), &[]);
    keeps(Counted(1), Counted(2), &[]);
}

#[test]
fn rule_23_from_old_hands_a_value_back_to_matching_and_to_migrate() {
    fn from_number(old: Value<'_>, _revision: u32) -> Result<Fare> {
        if old.kind() == Kind::Enum {
            old.load_matched()
        } else {
            Ok(Fare::Cents { amount: old.load::<u64>()? * 100, loads: 0 })
        }
    }
    fn to_cents(fare: &mut Fare, _: Value<'_>, revision: u32) -> Result<()> {
        assert_eq!(revision, 1);
        if let Fare::Cents { amount, .. } = fare {
            *amount *= 100;
        }
        Ok(())
    }
    fn count(fare: &mut Fare, _: &Context<'_>) -> Result<()> {
        if let Fare::Cents { loads, .. } = fare {
            *loads += 1;
        }
        Ok(())
    }
    types! {
        #[relayout(revision = 1)] enum Second { Free, Coins { amount: u32 }, Pass { days: u8, holder: u8 } }
        #[relayout(revision = 2, from_old = from_number, migrate = to_cents, after_load = count)]
        enum Fare { Free, #[relayout(alias = "Coins")] Cents { amount: u64, #[relayout(skip)] loads: u8 }, Pass { days: u8 } }
    }
    let fare = Fare::Cents { amount: 300, loads: 1 };
    keeps(3u32, fare.clone(), &[": migrated from revision 0 to 2", ": converted"]);
    let changes = [": migrated from revision 1 to 2", ".Cents: renamed", ".Cents.amount: converted"];
    keeps(Second::Coins { amount: 3 }, fare, &changes);
    let (_, report) = upgrade::<Fare>(&Second::Pass { days: 1, holder: 2 }, Policy::Standard).unwrap();
    assert!(report.losses().map(|loss| loss.path.as_str()).eq(["root.Pass.holder"]), "{report}");
}
