//! The derive takes every shape of type, in a crate that forbids `unsafe`.
#![forbid(unsafe_code)]
#![deny(warnings)]

mod common;

use std::collections::{BTreeMap, HashMap};
use std::marker::PhantomData;

use common::{reload, round_trip};
use relayout::{Archive, Archived, Relayout, digest};

#[test]
fn structs_of_every_shape() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Unit;
    #[derive(Relayout, Debug, PartialEq)]
    struct NoFields {}
    #[derive(Relayout, Debug, PartialEq)]
    struct NoItems();
    #[derive(Relayout, Debug, PartialEq)]
    struct Newtype(u8);
    #[derive(Relayout, Debug, PartialEq)]
    struct Named {
        r#type: Newtype,
        größe: (Unit, NoFields, NoItems),
        fixed: [u8; Self::LEN],
    }
    impl Named {
        const LEN: usize = 2;
    }
    round_trip(Named { r#type: Newtype(1), größe: (Unit, NoFields {}, NoItems()), fixed: [1, 2] });
}

#[derive(Relayout, Debug, PartialEq)]
#[repr(i8)]
enum Mood {
    Calm = -5,
    Angry(u64) = 40,
    Hunting { target: u32, cry: String } = 2,
}

#[test]
fn enums_are_matched_in_a_view_and_tagged_by_position() {
    let moods = vec![Mood::Calm, Mood::Angry(9), Mood::Hunting { target: 3, cry: "tally-ho, friends".into() }];
    let bytes = relayout::to_bytes(&moods).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let view = archive.view::<Vec<Mood>>("root").unwrap();
    assert!(matches!(view[0], Archived::<Mood>::Calm));
    assert!(
        matches!(&view[2], Archived::<Mood>::Hunting { target, cry } if *target == 3 && cry == "tally-ho, friends")
    );
    assert_eq!(format!("{view:?}"), format!("{moods:?}"));
    round_trip(moods);

    let bytes = relayout::to_bytes(&Mood::Angry(9)).unwrap();
    let blob = Archive::from_bytes(&bytes).unwrap().manager("root").unwrap().blob().unwrap().to_vec();
    assert_eq!(blob, [1, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0]);

    #[derive(Relayout, Debug, PartialEq)]
    enum Never {}
    #[derive(Relayout, Debug, PartialEq)]
    enum One {
        Only,
    }
    #[derive(Relayout, Debug, PartialEq)]
    enum Holder {
        Only(String),
    }
    round_trip((None::<Never>, One::Only, Holder::Only("x".into())));
}

#[test]
fn generic_types() {
    trait Unit {
        type Amount;
    }
    #[derive(Debug, PartialEq)]
    struct Metres;
    impl Unit for Metres {
        type Amount = f32;
    }
    #[derive(Relayout, Debug, PartialEq)]
    struct Quantity<U: Unit, Tag = ()>
    where
        U::Amount: Copy,
    {
        amount: U::Amount,
        tag: PhantomData<Tag>,
    }
    round_trip(Quantity::<Metres, Metres> { amount: 2.0, tag: PhantomData });

    #[derive(Relayout, Debug, PartialEq)]
    struct Grid<T, const W: usize, const H: usize = 2>([[T; W]; H]);
    round_trip(Grid([[1u8, 2, 3], [4, 5, 6]]));

    #[derive(Relayout)]
    struct Index<K, V, S, Cache> {
        hashed: HashMap<K, V, S>,
        sorted: BTreeMap<K, Vec<V>>,
        #[relayout(skip)]
        cache: Cache,
    }
    let index = Index { hashed: HashMap::from([(1u8, 2u8)]), sorted: BTreeMap::new(), cache: Some(Metres) };
    let loaded: Index<u8, u8, std::hash::RandomState, Option<Metres>> = reload(&index).unwrap();
    assert_eq!((loaded.hashed, loaded.cache), (index.hashed, None));

    #[derive(Relayout, Debug, PartialEq)]
    enum Either<'a, L, R> {
        Left(L),
        Right { value: R, label: std::borrow::Cow<'a, str> },
    }
    round_trip([Either::Left(1u8), Either::Right { value: 2i64, label: "r".into() }]);

    #[derive(Relayout, Debug, PartialEq)]
    #[relayout(bound = "")]
    struct Distance<Tag>(Quantity<Metres, Tag>);
    round_trip(Distance::<Metres>(Quantity { amount: 1.0, tag: PhantomData }));
}

#[test]
fn recursive_types() {
    #[derive(Relayout, Debug, PartialEq)]
    struct List {
        value: u8,
        next: Option<Box<Self>>,
    }
    round_trip((0..200).fold(List { value: 0, next: None }, |next, value| List { value, next: Some(Box::new(next)) }));

    #[derive(Relayout, Debug, PartialEq)]
    enum Expr<T> {
        Leaf(T),
        Block(Vec<Statement<T>>),
    }
    #[derive(Relayout, Debug, PartialEq)]
    struct Statement<T> {
        names: BTreeMap<String, Expr<T>>,
        value: Box<Expr<T>>,
    }
    fn sample<T>(a: T, b: T) -> Expr<T> {
        Expr::Block(vec![Statement {
            names: BTreeMap::from([("x".into(), Expr::Leaf(a))]),
            value: Box::new(Expr::Leaf(b)),
        }])
    }
    round_trip(sample(1u8, 2));
    assert_eq!(reload::<Expr<f64>>(&sample(1u8, 2)).unwrap(), sample(1.0, 2.0));
}

#[test]
fn a_cycle_has_one_digest_however_it_is_unrolled() {
    #[derive(Relayout)]
    struct Tree(Vec<Tree>);
    #[derive(Relayout)]
    struct Even(Vec<Odd>);
    #[derive(Relayout)]
    struct Odd(Vec<Even>);
    assert_eq!(digest::<Tree>(), digest::<Even>());
    assert_ne!(digest::<Tree>(), digest::<Vec<Tree>>());
}

#[test]
fn skipped_fields_are_reset_by_every_load() {
    struct NoDefault(u8);
    #[derive(Relayout)]
    struct Lent {
        kept: String,
        #[relayout(skip)]
        cache: NoDefault,
        #[relayout(skip, default = 5)]
        explicit: u8,
    }
    impl Default for Lent {
        fn default() -> Lent {
            Lent { kept: "default".into(), cache: NoDefault(7), explicit: 0 }
        }
    }
    impl Drop for Lent {
        fn drop(&mut self) {}
    }
    let mut rows = vec![Lent { kept: "kept".into(), cache: NoDefault(1), explicit: 1 }];
    let bytes = relayout::to_bytes(&rows).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    archive.load_into("root", &mut rows).unwrap();
    for rows in [rows, archive.load("root").unwrap()] {
        assert_eq!((&*rows[0].kept, rows[0].cache.0, rows[0].explicit), ("kept", 7, 5));
    }
}

mod bare {
    #![no_implicit_prelude]
    #![allow(dead_code, non_camel_case_types)]

    use ::relayout as renamed;

    struct usize;
    struct u32;
    struct Option;
    struct Result;
    struct Some;

    #[derive(renamed::Relayout)]
    #[relayout(crate = renamed)]
    pub enum Shadowed<T> {
        Ok,
        None(T, #[relayout(skip)] u8),
        Archived {
            #[relayout(default, alias = "old", step = 0.5)]
            value: f32,
        },
    }

    #[derive(renamed::Relayout)]
    #[relayout(crate = renamed)]
    pub struct Fields {
        a: u8,
        #[relayout(skip)]
        b: u8,
    }
}

#[test]
fn needs_no_prelude() {
    assert!(matches!(reload(&bare::Shadowed::None(3u8, 4)), Ok(bare::Shadowed::None(3u16, 0))));
}

macro_rules! wide {
    ($name:ident: $($variant:ident)*) => {
        #[derive(Relayout, Debug, PartialEq, Eq, PartialOrd, Ord)]
        enum $name { $($variant,)* Last(u8) }
    };
}
wide!(Wide:
    V0 V1 V2 V3 V4 V5 V6 V7 V8 V9 V10 V11 V12 V13 V14 V15 V16 V17 V18 V19 V20 V21 V22 V23 V24 V25 V26 V27 V28 V29
    V30 V31 V32 V33 V34 V35 V36 V37 V38 V39 V40 V41 V42 V43 V44 V45 V46 V47 V48 V49 V50 V51 V52 V53 V54 V55 V56 V57
    V58 V59 V60 V61 V62 V63 V64 V65 V66 V67 V68 V69 V70 V71 V72 V73 V74 V75 V76 V77 V78 V79 V80 V81 V82 V83 V84 V85
    V86 V87 V88 V89 V90 V91 V92 V93 V94 V95 V96 V97 V98 V99 V100 V101 V102 V103 V104 V105 V106 V107 V108 V109 V110
    V111 V112 V113 V114 V115 V116 V117 V118 V119 V120 V121 V122 V123 V124 V125 V126 V127 V128 V129 V130 V131 V132
    V133 V134 V135 V136 V137 V138 V139 V140 V141 V142 V143 V144 V145 V146 V147 V148 V149 V150 V151 V152 V153 V154
    V155 V156 V157 V158 V159 V160 V161 V162 V163 V164 V165 V166 V167 V168 V169 V170 V171 V172 V173 V174 V175 V176
    V177 V178 V179 V180 V181 V182 V183 V184 V185 V186 V187 V188 V189 V190 V191 V192 V193 V194 V195 V196 V197 V198
    V199 V200 V201 V202 V203 V204 V205 V206 V207 V208 V209 V210 V211 V212 V213 V214 V215 V216 V217 V218 V219 V220
    V221 V222 V223 V224 V225 V226 V227 V228 V229 V230 V231 V232 V233 V234 V235 V236 V237 V238 V239 V240 V241 V242
    V243 V244 V245 V246 V247 V248 V249 V250 V251 V252 V253 V254 V255 V256 V257 V258 V259
);

#[test]
fn more_than_256_variants() {
    assert_eq!(size_of::<Archived<Wide>>(), 4);
    round_trip(std::collections::BTreeSet::from([Wide::V0, Wide::V255, Wide::V256, Wide::V1, Wide::Last(3)]));
}

#[test]
fn unsized_parameters() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Shared<T: ?Sized, Tag>(std::sync::Arc<T>, PhantomData<Tag>)
    where
        Tag: ?Sized;
    round_trip(Shared::<str, [u8]>("text".into(), PhantomData));
    round_trip(Shared::<[u8], str>([1, 2].into(), PhantomData));
}

#[test]
fn types_and_attributes_from_a_macro() {
    macro_rules! manager {
        ($name:ident<$t:ident> { $ids:ident: $ty:ty, $column:ident = $default:expr, $alias:literal, $make:path }) => {
            #[derive(Relayout, Debug, PartialEq)]
            struct $name<$t> {
                #[relayout(alias = $alias)]
                $ids: $ty,
                #[relayout(len_of = $ids, default = $default)]
                $column: Vec<u8>,
                #[relayout(skip, from_context = $make)]
                made: u8,
                #[relayout(with = relayout::AsIs, default)]
                adapted: u8,
            }
        };
    }
    fn make(_: &relayout::Context<'_>) -> relayout::Result<u8> {
        Ok(9)
    }
    manager!(New<T> { ids: Vec<T>, health = 2 + 3, "entities", make });
    #[derive(Relayout)]
    struct Old {
        entities: Vec<u8>,
        #[cfg(false)]
        health: Missing,
        #[cfg_attr(true, relayout(skip))]
        _made: u8,
    }
    let new: New<u16> = reload(&Old { entities: vec![1, 2], _made: 0 }).unwrap();
    assert_eq!(new, New { ids: vec![1, 2], health: vec![5, 5], made: 9, adapted: 0 });
}

/// Generated code sets off none of a user's lints, and hides none of their names.
#[deny(missing_docs, missing_debug_implementations, unused, unused_qualifications, unused_results, unreachable_pub)]
#[deny(rust_2018_idioms, trivial_casts, trivial_numeric_casts, single_use_lifetimes)]
#[deny(clippy::pedantic, clippy::nursery)]
pub mod strict {
    use relayout::Relayout;

    #[allow(non_upper_case_globals)]
    const value: u8 = 7;

    #[derive(Relayout, Debug, Default, PartialEq, Eq)]
    struct V(u8);

    /// A public type with a private one in it.
    #[derive(Relayout, Debug, PartialEq)]
    pub struct Public<T> {
        #[relayout(default = V(value))]
        private: V,
        #[relayout(default, step = 0.5)]
        stepped: f64,
        #[relayout(with = relayout::AsIs)]
        generic: T,
    }

    /// An enum that keeps a variant for old archives.
    #[derive(Relayout, Debug)]
    #[non_exhaustive]
    pub enum Retiring {
        /// No longer made.
        #[deprecated]
        Old(u8),
    }

    #[test]
    fn names_are_the_users_own() {
        #[derive(Relayout)]
        struct Old {
            generic: u8,
        }
        let loaded: Public<u8> = crate::reload(&Old { generic: 1 }).unwrap();
        assert_eq!(loaded, Public { private: V(7), stepped: 0.0, generic: 1 });
    }
}

#[test]
fn a_users_trait_cannot_take_over_a_call_in_generated_code() {
    // A method that takes `self` is found before one that borrows, so it would take any call in method syntax.
    // No call would fit these signatures, and the test would not compile.
    macro_rules! everything {
        ($($name:ident)*) => {
            #[allow(dead_code, clippy::wrong_self_convention)]
            trait Everything: Sized {
                $(fn $name(self, _: (), _: (), _: (), _: (), _: (), _: ()) {})*
            }
            impl<T> Everything for T {}
        };
    }
    everything!(field field_or_lent inner variant context unplanned record end cast read write_unaligned map is_some
        is_none cmp aliases default len_of hook step type_default removed revised fallible lending_default with
        column skipped default_fn then_with into from);

    #[derive(Relayout, Debug, PartialEq, Default)]
    #[relayout(revision = 1, migrate = |_, _, _| Ok(()), removed = "gone")]
    struct New {
        #[relayout(alias = "id", step = 0.5)]
        flag: u32,
        #[relayout(with = relayout::AsIs, default = 7)]
        adapted: u8,
        #[relayout(from_old = |_| Ok(true))]
        hooked: bool,
        #[relayout(skip)]
        cache: u8,
    }
    #[derive(Relayout, Debug, PartialEq)]
    enum Order {
        Wait,
        Follow(New),
    }
    #[derive(Relayout)]
    struct Old {
        id: u8,
        gone: u8,
    }
    let new: New = reload(&Old { id: 200, gone: 1 }).unwrap();
    assert_eq!(new, New { flag: 200, adapted: 7, hooked: true, cache: 0 });
    round_trip([Order::Wait, Order::Follow(new)]);
}

/// There are 12⁸ paths through these types. Neither the compiler nor the library may follow each of them.
#[test]
fn enums_that_nest_by_value_cost_no_more_than_their_declarations() {
    macro_rules! nest {
        ($inner:ident) => {};
        ($inner:ident $outer:ident $($rest:ident)*) => {
            #[derive(Relayout, Debug, PartialEq)]
            enum $outer<T> {
                A($inner<T>), B($inner<T>), C($inner<T>), D($inner<T>), E($inner<T>), F($inner<T>),
                G($inner<T>), H($inner<T>), I($inner<T>), J($inner<T>), K($inner<T>), L($inner<T>),
            }
            nest!($outer $($rest)*);
        };
    }
    nest!(Option E1 E2 E3 E4 E5 E6 E7 E8);
    fn nested<T>(value: T) -> E8<T> {
        E8::A(E7::B(E6::C(E5::D(E4::E(E3::F(E2::G(E1::L(Some(value)))))))))
    }
    round_trip(nested(7u8));
    assert_eq!(reload::<E8<u16>>(&nested(7u8)).unwrap(), nested(7));
}
