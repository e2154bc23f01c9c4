//! The ways to store a type that is not stored by its own fields, and serde's attributes.
#![forbid(unsafe_code)]
#![deny(warnings)]
#![allow(missing_docs)]

mod common;

use std::collections::BTreeMap;

use common::{reload, round_trip};
use relayout::{Adapter, Archive, Context, ErrorKind, Relayout, Result, digest};
use serde::{Deserialize, Serialize};

/// Stands for another crate. Nothing here is `Clone` or `Relayout`.
mod physics {
    #[derive(Debug, PartialEq)]
    pub struct Body {
        pub mass: f32,
        pub collider: Collider<u8>,
        pub tag: super::Tag,
        pub contacts: usize,
    }

    #[derive(Debug, PartialEq)]
    pub enum Collider<T> {
        None,
        Ball(T),
        Mesh { points: Vec<T> },
    }
}

#[derive(Relayout, Debug, PartialEq)]
pub struct Tag(String);

#[derive(Relayout)]
#[relayout(remote = physics::Body)]
struct BodyDef {
    #[relayout(alias = "weight")]
    mass: f32,
    #[relayout(with = ColliderDef<u8>, default = physics::Collider::None)]
    collider: physics::Collider<u8>,
    tag: Tag,
    #[relayout(skip)]
    contacts: usize,
}

#[derive(Relayout)]
#[relayout(remote = "physics::Collider")]
enum ColliderDef<T> {
    None,
    Ball(T),
    Mesh { points: Vec<T> },
}

#[derive(Relayout, Debug, PartialEq)]
pub struct Scene {
    #[relayout(with = BodyDef)]
    player: physics::Body,
    #[relayout(with = Vec<BodyDef>)]
    props: Vec<physics::Body>,
}

fn body(collider: physics::Collider<u8>) -> physics::Body {
    physics::Body { mass: 2.0, collider, tag: Tag("a tag of some length".into()), contacts: 0 }
}

#[test]
fn a_remote_type_is_stored_by_its_fields_and_upgrades() {
    use physics::Collider;
    let props = vec![body(Collider::Ball(3)), body(Collider::Mesh { points: vec![4, 5] })];
    round_trip(Scene { player: body(Collider::Mesh { points: vec![1, 2] }), props });

    #[derive(Relayout)]
    struct OldBody {
        weight: u8,
        tag: String,
    }
    let old = (OldBody { weight: 2, tag: "a tag of some length".into() }, Vec::<OldBody>::new());
    assert_eq!(reload::<Scene>(&old).unwrap(), Scene { player: body(Collider::None), props: vec![] });
}

/// Adds the derive from a macro, whose names are not those of the type's own tokens.
macro_rules! saved {
    ($item:item) => {
        #[derive(Relayout, Clone, Debug, PartialEq)]
        $item
    };
}

saved! {
    #[relayout(try_from = Digits, into = Digits)]
    pub struct Percent(u8);
}

#[derive(Relayout)]
struct Digits(u16);

impl From<Percent> for Digits {
    fn from(percent: Percent) -> Digits {
        Digits(percent.0.into())
    }
}

impl TryFrom<Digits> for Percent {
    type Error = String;

    fn try_from(Digits(digits): Digits) -> Result<Percent, String> {
        if digits <= 100 { Ok(Percent(digits as u8)) } else { Err(format!("{digits} is no percentage")) }
    }
}

#[test]
fn try_from_refuses_with_its_message_and_the_path() {
    round_trip(Percent(40));
    assert_eq!(reload::<Percent>(&40u8).unwrap(), Percent(40));
    let error = reload::<Vec<Percent>>(&vec![Digits(1), Digits(101)]).unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Incompatible, "root[1]: 101 is no percentage".into()));
}

#[test]
fn a_generic_type_converts_and_rebuilds_its_cache() {
    #[derive(Relayout, Clone, Debug, PartialEq)]
    #[relayout(from = "Vec<T>", into = "Vec<T>", after_load = |stack, _| { stack.len = stack.items.len(); Ok(()) })]
    struct Stack<T> {
        items: Vec<T>,
        len: usize,
    }
    impl<T> From<Vec<T>> for Stack<T> {
        fn from(items: Vec<T>) -> Self {
            Stack { items, len: 0 }
        }
    }
    impl<T> From<Stack<T>> for Vec<T> {
        fn from(stack: Stack<T>) -> Self {
            stack.items
        }
    }
    assert_eq!(digest::<Stack<u8>>(), digest::<Vec<u8>>());
    round_trip(Stack { items: vec![1u8, 2], len: 2 });
    assert_eq!(reload::<Stack<u16>>(&[7u8]).unwrap(), Stack { items: vec![7], len: 1 });
}

#[derive(Relayout, Debug, PartialEq)]
#[relayout(with = Private)]
pub struct Public(u8);

struct Private;

impl Adapter<Public> for Private {
    type Stored = u8;

    fn store(value: &Public, _: &Context<'_>) -> Result<u8> {
        Ok(value.0)
    }

    fn load(stored: u8, _: &Context<'_>) -> Result<Public> {
        Ok(Public(stored))
    }
}

#[test]
fn a_public_type_may_have_a_private_adapter() {
    let bytes = relayout::to_bytes(&Public(7)).unwrap();
    assert_eq!(*Archive::from_bytes(&bytes).unwrap().view::<Public>("root").unwrap(), 7u8);
}

fn stored_names<T: Relayout>(value: &T) -> Vec<String> {
    let archive = Archive::from_owned(relayout::to_bytes(value).unwrap()).unwrap();
    let root = archive.value("root").unwrap();
    root.variant().into_iter().chain(root.fields().map(|(name, _)| name)).map(str::to_owned).collect()
}

#[test]
fn serdes_attributes_are_honoured_on_request() {
    fn full() -> u8 {
        100
    }
    #[derive(Relayout, Serialize, Deserialize, Debug, PartialEq)]
    #[relayout(serde)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Hero {
        #[serde(alias = "hp")]
        hit_points: u8,
        #[serde(default = "full", skip_serializing_if = "is_zero")]
        stamina: u8,
        #[serde(rename = "gold")]
        coins: u8,
        #[serde(default)]
        #[relayout(default = 5)]
        luck: u8,
        #[serde(skip)]
        cache: BTreeMap<u8, *const u8>,
    }
    fn is_zero(value: &u8) -> bool {
        *value == 0
    }
    #[derive(Relayout, Serialize)]
    struct Old {
        #[serde(rename = "ignored")]
        hp: u8,
        gold: u8,
    }
    let hero: Hero = reload(&Old { hp: 1, gold: 2 }).unwrap();
    assert_eq!(hero, Hero { hit_points: 1, stamina: 100, coins: 2, luck: 5, cache: BTreeMap::new() });
    assert_eq!(stored_names(&hero), ["hitPoints", "stamina", "gold", "luck"]);
}

#[test]
fn each_of_serdes_cases_gives_the_names_that_serde_does() {
    macro_rules! cases {
        ($($case:tt)*) => {$({
            #[derive(Relayout, Serialize)]
            #[relayout(serde)]
            #[serde(rename_all = $case, rename_all_fields = $case)]
            enum Order {
                GoToXY2 { max_speed_2d: u8 },
            }
            let order = Order::GoToXY2 { max_speed_2d: 1 };
            let names = stored_names(&order);
            assert_eq!(serde_json::to_value(&order).unwrap()[&names[0]][&names[1]], 1, "{names:?}");
        })*};
    }
    cases!("lowercase" "UPPERCASE" "PascalCase" "camelCase" "snake_case" "SCREAMING_SNAKE_CASE" "kebab-case" "SCREAMING-KEBAB-CASE");
}
