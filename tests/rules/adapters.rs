//! Rule 24.

use std::collections::BTreeMap;
use std::rc::Rc;

use relayout::{Adapter, AsIs, Context, Error, ErrorKind, Relayout, Result, Writer};

use crate::harness::*;

/// Stands for another crate's type.
#[derive(Clone, Debug, Default, PartialEq)]
struct Handle(usize);

/// Stores a handle as the name that the registry has for it.
struct ByName;

impl Adapter<Handle> for ByName {
    type Stored = String;

    fn store(handle: &Handle, context: &Context<'_>) -> Result<String> {
        let name = context.get::<Registry>()?.0.get(handle.0).ok_or_else(|| Error::custom("a dangling handle"))?;
        Ok(name.to_string())
    }

    fn load(name: String, context: &Context<'_>) -> Result<Handle> {
        let found = context.get::<Registry>()?.0.iter().position(|known| *known == name);
        found.map(Handle).ok_or_else(|| Error::custom(format_args!("no asset is named {name}")))
    }
}

types! {
    struct Named { asset: String }
    #[derive(Default)] struct Held { #[relayout(with = ByName)] asset: Handle }
}

#[test]
fn rule_24_an_adapter_stores_another_type_which_evolves() {
    types! { struct Boxed { asset: Rc<String> } }
    keeps(Held { asset: Handle(1) }, Named { asset: "Bow".into() }, &[]);
    keeps(Boxed { asset: Rc::new("Bow".into()) }, Held { asset: Handle(1) }, &[".asset: converted"]);
    refuses::<Held>(Boxed { asset: Rc::new("Wand".into()) }, ".asset", "no asset is named Wand");
}

#[test]
fn rule_24_an_adapter_fails_with_its_message_and_path() {
    let bytes = save(&vec![Named { asset: "Bow".into() }, Named { asset: "Wand".into() }]);
    for policy in POLICIES {
        let mut target = vec![Held { asset: Handle(2) }];
        let error = open(&bytes, policy).load_into("root", &mut target).unwrap_err();
        assert_error(&error, ErrorKind::Incompatible, "root[1].asset", "no asset is named Wand");
        assert_eq!(target, [Held { asset: Handle(2) }]);
    }
    let error = Writer::new().context(&REGISTRY).add("held", &Held { asset: Handle(9) }).unwrap_err();
    assert_error(&error, ErrorKind::Incompatible, "held.asset", "a dangling handle");
    let error = relayout::to_bytes(&Held::default()).unwrap_err();
    assert_error(&error, ErrorKind::Incompatible, "root.asset", "lend one with `.context(&value)`");
}

#[test]
fn rule_24_the_context_gives_the_value_lent_last() {
    let (bytes, shuffled) = (save(&Held { asset: Handle(1) }), Registry(["Bow", "Sword", "Axe"]));
    let held: Held = open(&bytes, relayout::Policy::Strict).context(&shuffled).load("root").unwrap();
    assert_eq!(held.asset, Handle(0));
}

#[test]
fn rule_24_adapters_nest() {
    types! {
        struct Old { slots: [Option<String>; 2], keyed: BTreeMap<u8, (u8, String)> }
        struct New {
            #[relayout(with = Vec<Option<ByName>>)] slots: Vec<Option<Handle>>,
            #[relayout(with = BTreeMap<AsIs, (AsIs, ByName)>)] keyed: BTreeMap<u8, (u8, Handle)>,
        }
    }
    let old = |name: &str| Old { slots: [None, Some("Sword".into())], keyed: [(1, (2, name.into()))].into() };
    let new = New { slots: vec![None, Some(Handle(2))], keyed: [(1, (2, Handle(1)))].into() };
    keeps(old("Bow"), new, &[".slots: converted"]);
    refuses::<New>(old("Wand"), ".keyed[0].value.1", "no asset is named Wand");
}

#[test]
fn rule_24_an_added_adapted_field_takes_the_default_of_its_own_type() {
    /// Stored as a list, though its default is not an empty one.
    #[derive(Relayout, Clone, Debug, Default, PartialEq)]
    #[relayout(with = AsList)]
    struct Level(u8);
    struct AsList;
    impl Adapter<Level> for AsList {
        type Stored = Vec<u8>;
        fn store(level: &Level, _: &Context<'_>) -> Result<Vec<u8>> {
            Ok(vec![level.0])
        }
        fn load(list: Vec<u8>, _: &Context<'_>) -> Result<Level> {
            Ok(Level(list.iter().sum()))
        }
    }
    types! {
        struct Old { id: u8 }
        struct OnField { id: u8, #[relayout(with = ByName)] asset: Handle }
        struct OnType { id: u8, level: Level }
        struct Listed { id: u8, #[relayout(with = Vec<ByName>)] assets: Vec<Handle> }
    }
    keeps([2u16, 3], Level(5), &[": converted", "[] x2: converted"]);
    loses(Old { id: 1 }, OnField { id: 1, asset: Handle(0) }, &["LOSS .asset: added"], ".asset", "added");
    loses(Old { id: 1 }, OnType { id: 1, level: Level(0) }, &["LOSS .level: added"], ".level", "added");
    keeps(Old { id: 1 }, Listed { id: 1, assets: vec![] }, &[".assets: added"]);
}

#[cfg(feature = "serde")]
#[test]
fn rule_24_a_slot_map_comes_back_with_its_keys_valid() {
    use slotmap::{DefaultKey, SlotMap};

    #[derive(Relayout)]
    struct World<N> {
        tick: N,
        #[relayout(with = relayout::Serde)]
        names: SlotMap<DefaultKey, String>,
        #[relayout(with = Vec<relayout::Serde>)]
        keys: Vec<DefaultKey>,
    }
    let mut names = SlotMap::new();
    let gone = names.insert("gone".to_owned());
    names.remove(gone);
    let keys = vec![gone, names.insert("Ada".to_owned())];
    let (mut world, _) = upgrade::<World<u64>>(&World { tick: 1u8, names, keys }, relayout::Policy::Strict).unwrap();
    world.names.insert("later".to_owned());
    assert_eq!((world.names.get(world.keys[0]), &*world.names[world.keys[1]]), (None, "Ada"));
}

#[test]
fn rule_24_an_added_field_is_a_loss_unless_it_starts_empty() {
    types! {
        struct Old { id: u8 }
        struct Single { id: u8, #[relayout(with = ByName)] asset: Handle }
        struct Many { id: u8, #[relayout(with = Vec<ByName>)] assets: Vec<Handle> }
    }
    loses(Old { id: 1 }, Single { id: 1, asset: Handle(0) }, &["LOSS .asset: added"], ".asset", "default = …");
    keeps(Old { id: 1 }, Many { id: 1, assets: Vec::new() }, &[".assets: added"]);
}

#[cfg(not(feature = "serde"))]
#[test]
fn what_the_serde_adapter_stored_is_refused_without_its_feature() {
    types! {
        struct Holder { settings: Vec<u8> }
    }
    let archive = relayout::Archive::from_bytes(include_bytes!("../../format-spec/golden/serde.rly")).unwrap();
    let message = archive.load::<Holder>("holder").unwrap_err().to_string();
    assert!(message.starts_with("holder.settings: ") && message.ends_with("needs the feature `serde`"), "{message}");
}
