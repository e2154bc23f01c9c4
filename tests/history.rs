//! A small city simulation, built with derives alone, whose saves follow it through six edits.
#![forbid(unsafe_code)]

use relayout::{Archive, Bytes, ErrorKind, Policy, Relayout};

/// What a save means, whichever version wrote it.
#[derive(Debug, PartialEq)]
struct Census {
    name: String,
    /// The position of the citizen's home, and whether that is lit.
    home: (f32, bool),
    friend: Option<String>,
    cents: u64,
    hunger: u8,
    /// The fare in cents, unless the citizen rides free.
    fare: Option<u32>,
    /// How many citizens share the home, from the cache.
    household: usize,
}

/// Declares one version of the game. The arguments are the parts that the edits touch.
macro_rules! version {
    (
        $version:ident,
        flags: { $($flags:tt)* },
        types: { $($types:item)* },
        citizen: $(#[$attribute:meta])* { $($fields:tt)* },
        new: |$cents:ident, $hunger:ident, $fare:ident| { $($new:tt)* },
        read: |$citizen:ident| $read:expr,
    ) => {
        mod $version {
            use relayout::{Context, Error, FlagNames, Mint, Relayout, Result};
            use slotmap::{SecondaryMap, SlotMap, new_key_type};

            use super::Census;

            new_key_type! {
                #[derive(Relayout)] struct CitizenId;
                #[derive(Relayout)] struct HouseId;
            }
            bitflags::bitflags! { #[derive(Clone, Copy)] struct Services: u8 { $($flags)* } }
            $($types)*

            #[derive(Relayout)]
            struct House {
                #[relayout(with = Mint<mint::Vector2<f32>>)]
                position: vek::Vec2<f32>,
                #[relayout(with = FlagNames)]
                services: Services,
                owner: CitizenId,
            }

            #[derive(Relayout)]
            $(#[$attribute])*
            struct Citizen { name: String, home: HouseId, $($fields)* }

            #[derive(Relayout, Default)]
            #[relayout(after_load = count_households)]
            pub struct City {
                citizens: SlotMap<CitizenId, Citizen>,
                houses: SlotMap<HouseId, House>,
                friends: SecondaryMap<CitizenId, CitizenId>,
                #[relayout(skip)]
                households: SecondaryMap<HouseId, usize>,
            }

            fn count_households(city: &mut City, _: &Context<'_>) -> Result<()> {
                for citizen in city.citizens.values() {
                    let household = city.households.entry(citizen.home).ok_or_else(|| Error::custom("no such home"))?;
                    *household.or_default() += 1;
                }
                Ok(())
            }

            impl City {
                /// Two citizens who share a house. One has a friend who has left, and whose slot the other took.
                pub fn found() -> City {
                    let mut city = City::default();
                    let (position, services) = (vek::Vec2::new(4.0, 2.0), Services::POWER);
                    let home = city.houses.insert(House { position, services, owner: CitizenId::default() });
                    let citizen = |name: &str, $cents: u64, $hunger: u8, $fare: u32| {
                        Citizen { name: name.into(), home, $($new)* }
                    };
                    let [ada, gone] = ["Ada", "Gone"].map(|name| city.citizens.insert(citizen(name, 700, 3, 200)));
                    city.citizens.remove(gone);
                    let bo = city.citizens.insert(citizen("Bo", 100, 9, 0));
                    city.friends.extend([(ada, gone), (bo, ada)]);
                    city.houses[home].owner = bo;
                    city
                }

                pub fn census(&self) -> Vec<Census> {
                    let entry = |(id, $citizen): (CitizenId, &Citizen)| {
                        let (house, (cents, hunger, fare)) = (&self.houses[$citizen.home], $read);
                        assert_eq!(self.citizens[house.owner].name, "Bo");
                        Census {
                            name: $citizen.name.clone(),
                            home: (house.position.x, house.services.contains(Services::POWER)),
                            friend: self.citizens.get(self.friends[id]).map(|friend| friend.name.clone()),
                            cents,
                            hunger,
                            fare,
                            household: self.households[$citizen.home],
                        }
                    };
                    self.citizens.iter().map(entry).collect()
                }
            }
        }
    };
}

version! { v0,
    flags: { const WATER = 1; const POWER = 2; },
    types: {},
    citizen: { money: u32, hunger: u8, fare: u32 },
    new: |cents, hunger, fare| { money: cents as u32 / 100, hunger, fare },
    read: |it| (u64::from(it.money) * 100, it.hunger, Some(it.fare).filter(|&fare| fare > 0)),
}

// The flags are renumbered, and `money` is renamed and widened.
version! { v1,
    flags: { const POWER = 1; const ROAD = 2; const WATER = 4; },
    types: {},
    citizen: { #[relayout(alias = "money")] savings: u64, hunger: u8, fare: u32 },
    new: |cents, hunger, fare| { savings: cents / 100, hunger, fare },
    read: |it| (it.savings * 100, it.hunger, Some(it.fare).filter(|&fare| fare > 0)),
}

// `hunger` moves into a new struct.
version! { v2,
    flags: { const POWER = 1; const ROAD = 2; const WATER = 4; },
    types: {
        #[derive(Relayout)]
        struct Needs { #[relayout(alias = "super.hunger")] hunger: u8, #[relayout(default = 5)] sleep: u8 }
    },
    citizen: { #[relayout(alias = "money")] savings: u64, needs: Needs, fare: u32 },
    new: |cents, hunger, fare| { savings: cents / 100, needs: Needs { hunger, sleep: 0 }, fare },
    read: |it| (it.savings * 100, it.needs.hunger, Some(it.fare).filter(|&fare| fare > 0)),
}

// The fare becomes a variant of a new enum.
version! { v3,
    flags: { const POWER = 1; const ROAD = 2; const WATER = 4; },
    types: {
        #[derive(Relayout)]
        struct Needs { #[relayout(alias = "super.hunger")] hunger: u8, #[relayout(default = 5)] sleep: u8 }
        #[derive(Relayout)]
        enum Fare { Free, #[relayout(from_old)] Fixed(u32) }
    },
    citizen: { #[relayout(alias = "money")] savings: u64, needs: Needs, fare: Fare },
    new: |cents, hunger, fare| {
        savings: cents / 100, needs: Needs { hunger, sleep: 0 }, fare: if fare == 0 { Fare::Free } else { Fare::Fixed(fare) }
    },
    read: |it| (it.savings * 100, it.needs.hunger, match it.fare { Fare::Free | Fare::Fixed(0) => None, Fare::Fixed(fare) => Some(fare) }),
}

// The savings are counted in cents.
version! { v4,
    flags: { const POWER = 1; const ROAD = 2; const WATER = 4; },
    types: {
        #[derive(Relayout)]
        struct Needs { #[relayout(alias = "super.hunger")] hunger: u8, #[relayout(default = 5)] sleep: u8 }
        #[derive(Relayout)]
        enum Fare { Free, #[relayout(from_old)] Fixed(u32) }
    },
    citizen: #[relayout(revision = 1, migrate = |it, _, _| { it.savings *= 100; Ok(()) })]
        { #[relayout(alias = "money")] savings: u64, needs: Needs, fare: Fare },
    new: |cents, hunger, fare| {
        savings: cents, needs: Needs { hunger, sleep: 0 }, fare: if fare == 0 { Fare::Free } else { Fare::Fixed(fare) }
    },
    read: |it| (it.savings, it.needs.hunger, match it.fare { Fare::Free | Fare::Fixed(0) => None, Fare::Fixed(fare) => Some(fare) }),
}

// The enum changes too: its variant is renamed, and grows into a struct.
version! { v5,
    flags: { const POWER = 1; const ROAD = 2; const WATER = 4; },
    types: {
        #[derive(Relayout)]
        struct Needs { #[relayout(alias = "super.hunger")] hunger: u8, #[relayout(default = 5)] sleep: u8 }
        #[derive(Relayout)]
        #[relayout(revision = 1, from_old = |old, _| match old.variant() {
            Some(_) => old.load_matched(),
            None => Ok(Fare::Ticket { cents: old.load()?, zones: 1 }),
        })]
        enum Fare { #[relayout(alias = "Fixed")] Ticket { cents: u32, #[relayout(default = 1)] zones: u8 }, Free }
    },
    citizen: #[relayout(revision = 1, migrate = |it, _, _| { it.savings *= 100; Ok(()) })]
        { #[relayout(alias = "money")] savings: u64, needs: Needs, fare: Fare },
    new: |cents, hunger, fare| { savings: cents, needs: Needs { hunger, sleep: 0 }, fare: Fare::Ticket { cents: fare, zones: 2 } },
    read: |it| (it.savings, it.needs.hunger, match it.fare { Fare::Ticket { cents: cents @ 1.., .. } => Some(cents), _ => None }),
}

// The needs are dissolved again, and `sleep` is dropped on purpose.
version! { v6,
    flags: { const POWER = 1; const ROAD = 2; const WATER = 4; },
    types: {
        #[derive(Relayout)]
        #[relayout(revision = 1, from_old = |old, _| match old.variant() {
            Some(_) => old.load_matched(),
            None => Ok(Fare::Ticket { cents: old.load()?, zones: 1 }),
        })]
        enum Fare { #[relayout(alias = "Fixed")] Ticket { cents: u32, #[relayout(default = 1)] zones: u8 }, Free }
    },
    citizen: #[relayout(revision = 1, migrate = |it, _, _| { it.savings *= 100; Ok(()) }, removed = "needs")]
        { #[relayout(alias = "money")] savings: u64, #[relayout(alias = "needs.hunger")] hunger: u16, fare: Fare },
    new: |cents, hunger, fare| { savings: cents, hunger: hunger.into(), fare: Fare::Ticket { cents: fare, zones: 2 } },
    read: |it| (it.savings, it.hunger as u8, match it.fare { Fare::Ticket { cents: cents @ 1.., .. } => Some(cents), _ => None }),
}

/// Loads a save with no loss. Returns what it means, and the save that this version would write of it.
type Load = fn(&[u8]) -> relayout::Result<(Vec<Census>, Bytes)>;

fn load<City: Relayout>(save: &[u8], census: fn(&City) -> Vec<Census>) -> relayout::Result<(Vec<Census>, Bytes)> {
    let (city, _) = Archive::from_bytes(save)?.load_with("root", Policy::Strict)?;
    Ok((census(&city), relayout::to_bytes(&city)?))
}

#[test]
fn a_save_of_any_version_loads_whole_in_every_later_one() {
    macro_rules! versions {
        ($($version:ident)*) => {[$((
            relayout::to_bytes(&$version::City::found()).unwrap(),
            (|save| load(save, $version::City::census)) as Load,
        )),*]};
    }
    let versions = versions!(v0 v1 v2 v3 v4 v5 v6);
    let (home, household) = ((4.0, true), 2);
    let expected = [
        Census { name: "Ada".into(), home, friend: None, cents: 700, hunger: 3, fare: Some(200), household },
        Census { name: "Bo".into(), home, friend: Some("Ada".into()), cents: 100, hunger: 9, fare: None, household },
    ];
    for (from, (save, _)) in versions.iter().enumerate() {
        let mut carried = Bytes::from(&save[..]);
        for (to, (_, load)) in versions.iter().enumerate().skip(from) {
            let direct = load(save).unwrap_or_else(|error| panic!("from {from} to {to}: {error}"));
            let stepwise = load(&carried).unwrap();
            assert_eq!((&direct.0[..], &stepwise.0[..]), (&expected[..], &expected[..]), "from {from} to {to}");
            carried = stepwise.1;
        }
    }
    assert_eq!(versions[3].1(&versions[4].0).unwrap_err().kind(), ErrorKind::TooNew);
}
