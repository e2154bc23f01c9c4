//! What the `Serde` adapter saves, it loads.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;
use std::net::{IpAddr, Ipv4Addr};

use relayout::{Archive, ErrorKind, Limits, Policy, Relayout, Result, Serde, Writer};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Adapted, Plain, upgrade};

/// The struct that the adapter stores.
#[derive(Relayout)]
struct Stored {
    message_pack: Vec<u8>,
}

/// Checks that a value comes back with no change, and returns what the adapter stored.
#[track_caller]
fn stores<T: Serialize + DeserializeOwned + PartialEq + Debug + 'static>(value: T) -> Vec<u8> {
    let saved = Adapted::new(value);
    let (loaded, report) = upgrade::<Adapted<T>>(&saved, Policy::Strict).unwrap();
    assert_eq!((&loaded.value, report.is_empty()), (&saved.value, true), "{report}");
    upgrade::<Plain<Stored>>(&saved, Policy::Strict).unwrap().0.value.message_pack
}

#[track_caller]
fn stores_as_standard<T: Serialize + DeserializeOwned + PartialEq + Debug + 'static>(value: T) {
    assert_eq!(rmp_serde::to_vec_named(&value).unwrap(), stores(value));
}

#[track_caller]
fn refusal<T: Serialize + DeserializeOwned + 'static>(value: T) -> relayout::Error {
    relayout::to_bytes(&Adapted::new(value)).map(drop).unwrap_err()
}

fn forged<T: Relayout>(message_pack: Vec<u8>) -> Result<T> {
    upgrade(&Plain::new(Stored { message_pack }), Policy::Standard).map(|(loaded, _)| loaded)
}

fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
}

const HOME: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

both! {
    struct Marker;
    struct Cap(Option<u8>);
    enum Rule { Always, Not(Box<Rule>), All { of: Vec<Rule> }, Pair(u8, i64) }
    struct Chain(Option<Box<Chain>>);
    struct Link { next: Option<Box<Link>> }
}

foreign! {
    #[serde(tag = "kind")]
    enum Server { Direct { address: IpAddr, cap: Option<Option<u8>> }, Named { name: String }, Wide { id: u128 } }
    #[serde(untagged)]
    enum Any { Marker(Marker), Small(u8), Large(u64), Address(Ipv4Addr), Octets([u8; 4]) }
    struct Open {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tags: Vec<u8>,
        #[serde(flatten)]
        more: BTreeMap<String, IpAddr>,
    }
}

#[test]
fn what_message_pack_holds_faithfully_is_stored_as_standard_message_pack() {
    stores_as_standard((1u8, -300i32, u64::MAX, u128::MAX, i128::MIN, 0.1f32, 0.1f64, 'é', "x".repeat(70_000)));
    stores_as_standard((Marker, Some(Marker), Cap(None), Some(Some(1u8)), None::<()>, (), HOME));
    stores_as_standard(Rule::All { of: vec![Rule::Always, Rule::Not(Box::new(Rule::Pair(1, -1)))] });
    stores_as_standard((Vec::from_iter(0..70_000u32), BTreeMap::from_iter((0..20u8).map(|key| (key, ())))));
    stores_as_standard(Server::Named { name: "lan".into() });
    stores_as_standard((Any::Small(1), Any::Large(300), Open { tags: vec![], more: BTreeMap::new() }));
    stores_as_standard(serde_json::json!({"a": [1, -2, 0.5, null, {"b": true}]}));
    stores_as_standard(std::ffi::CString::from(c"bytes"));
}

#[test]
fn a_some_that_looks_like_none_is_marked() {
    assert_eq!(stores(Some(None::<u8>)), [0xc1, 1, 0xc1, 0xc0]);
    stores(vec![None, Some(None), Some(Some(None)), Some(Some(Some(()))), None]);
    stores((Some(()), Some(Cap(None)), Some(serde_json::Value::Null), HOME));
    stores(BTreeMap::from([(None, 1u8), (Some(()), 2)]));
}

#[test]
fn a_type_that_tells_null_from_absent_by_itself_needs_no_mark() {
    fn present<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<Option<u8>>, D::Error> {
        Option::deserialize(value).map(Some)
    }
    foreign! {
        struct Patch {
            #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
            cap: Option<Option<u8>>,
        }
    }
    stores_as_standard([None, Some(None), Some(Some(1))].map(|cap| Patch { cap }));
}

#[test]
fn what_serde_buffers_is_stored_in_its_readable_form_where_it_must_be() {
    assert_eq!(stores(Server::Direct { address: HOME, cap: Some(None) })[..2], [0xc1, 2]);
    stores((HOME, Open { tags: vec![1], more: BTreeMap::from([("host".into(), HOME)]) }));
    stores(Any::Marker(Marker));
    // In the compact form this address would come back as the later variant.
    stores(Any::Address(Ipv4Addr::LOCALHOST));
}

#[test]
fn only_what_has_no_faithful_form_is_refused() {
    foreign! {
        struct Forgetful { #[serde(skip_serializing_if = "Vec::is_empty")] tags: Vec<u8> }
    }
    assert!(refusal(Any::Large(1)).to_string().contains("reads back as another value"));
    assert!(refusal(Server::Wide { id: 1 }).to_string().starts_with("root.value: this serde value is not saved"));
    assert!(refusal(Forgetful { tags: vec![] }).to_string().ends_with("missing field `tags`"));
    stores_as_standard(Forgetful { tags: vec![1] });
}

#[test]
fn equal_hash_tables_give_equal_bytes_and_other_collections_keep_their_order() {
    let table = || HashMap::<u32, _>::from_iter((0..300).map(|key| (key, HashSet::<u32>::from_iter(0..key % 9))));
    assert_eq!(stores(table()), stores(table()));

    #[derive(Deserialize, PartialEq, Debug)]
    struct Backwards(BTreeMap<u8, u8>);
    impl Serialize for Backwards {
        fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            out.collect_map(self.0.iter().rev())
        }
    }
    assert_eq!(stores(Backwards(BTreeMap::from([(1, 0), (2, 0)]))), [0x82, 2, 0, 1, 0]);
}

#[test]
fn the_deepest_values_fit_a_1_mib_stack() {
    foreign! {
        #[serde(tag = "kind")]
        #[expect(clippy::large_enum_variant, reason = "it makes each frame large")]
        enum Tagged { Leaf, Node { inner: Box<Tagged>, a: String, b: [u64; 32], c: Vec<u8>, d: Option<String> } }
    }
    on_a_small_stack(|| {
        let not = |depth| (0..depth).fold(Rule::Always, |rule, _| Rule::Not(Box::new(rule)));
        let chain = |depth| (0..depth).fold(Chain(None), |chain, _| Chain(Some(Box::new(chain))));
        let link = |depth| (0..depth).fold(Link { next: None }, |next, _| Link { next: Some(Box::new(next)) });
        stores_as_standard(not(128));
        stores_as_standard(link(127));
        stores(chain(500));
        stores((0..127).fold(Tagged::Leaf, |inner, _| Tagged::Node {
            inner: Box::new(inner),
            a: "a".into(),
            b: [0; 32],
            c: vec![],
            d: None,
        }));
        for error in [refusal(not(129)), refusal(link(128)), refusal(chain(512))] {
            assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        }
        let (plain, _) = upgrade::<Plain<Rule>>(&Adapted::new(not(128)), Policy::Strict).unwrap();
        assert_eq!(upgrade::<Adapted<Rule>>(&plain, Policy::Strict).unwrap().0.value, not(128));
        let too_deep = upgrade::<Adapted<Rule>>(&Plain::new(not(200)), Policy::Strict);
        assert_eq!(too_deep.unwrap_err().kind(), ErrorKind::Limit);
    });
}

#[test]
fn forged_nesting_of_every_kind_is_an_error() {
    on_a_small_stack(|| {
        let nest = |start: &[u8], level: &[u8], end: &[u8]| [start, &level.repeat(100_000), end].concat();
        let errors = [
            forged::<Adapted<Rule>>(nest(b"", b"\x81\xa3Not", b"\xa6Always")).map(drop),
            forged::<Plain<Rule>>(nest(b"", b"\x81\xa3Not", b"\xa6Always")).map(drop),
            forged::<Adapted<Link>>(nest(b"\x81\xa1x", b"\x91", b"\xc0")).map(drop),
            forged::<Adapted<Chain>>(nest(b"\xc1\x01", b"\xc1", b"\xc0")).map(drop),
            forged::<Plain<Chain>>(nest(b"\xc1\x01", b"\xc1", b"\xc0")).map(drop),
            forged::<Adapted<Any>>(nest(b"\xc1\x01", b"\xc1", b"\xc0")).map(drop),
            // These types recurse without reading a byte.
            forged::<Adapted<Chain>>(vec![1]).map(drop),
            forged::<Plain<Chain>>(vec![1]).map(drop),
        ];
        assert_eq!(errors.map(|result| result.unwrap_err().kind()), [ErrorKind::Limit; 8]);
    });
}

#[test]
fn malformed_message_pack_is_an_error() {
    let cases: [(&[u8], _); 5] = [
        (b"", "ends early"),
        (b"\xdd\xff\xff\xff\xff\x01", "ends early"),
        (b"\x90\x01", "has bytes left over"),
        (b"\x91\xc1\xc0", "a byte that MessagePack does not use"),
        (b"\xc1\x03\x90", "needs a newer relayout"),
    ];
    for (bytes, fault) in cases {
        for result in
            [forged::<Adapted<Vec<u8>>>(bytes.into()).map(drop), forged::<Plain<Vec<u8>>>(bytes.into()).map(drop)]
        {
            let error = result.unwrap_err();
            assert!(error.to_string().ends_with(fault), "{error}");
            assert_eq!(error.kind() == ErrorKind::TooNew, fault.contains("newer"));
        }
    }
}

#[test]
fn any_change_to_the_stored_bytes_gives_a_value_or_an_error() {
    let more = BTreeMap::from([("host".into(), HOME)]);
    let rule = Rule::All { of: vec![Rule::Pair(1, -300), Rule::Not(Box::new(Rule::Always))] };
    let bytes = stores((rule, Some(Cap(None)), Open { tags: vec![1, 2], more }));
    both! {
        struct Tags { tags: Vec<u8> }
    }
    let (mut random, mut loaded) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let mut changed = bytes.clone();
        changed[random.usize(..bytes.len())] = random.u8(..);
        loaded += usize::from(forged::<Adapted<(Rule, Option<Cap>, Open)>>(changed.clone()).is_ok());
        loaded += usize::from(forged::<Plain<(Rule, Option<Cap>, Tags)>>(changed).is_ok());
    }
    assert!((1..4000).contains(&loaded), "{loaded}");
}

#[test]
fn a_view_of_an_adapted_value_is_still_in_place() {
    #[derive(Relayout)]
    struct Holder(#[relayout(with = Serde)] Rule);
    let archive = Archive::from_owned(relayout::to_bytes(&Holder(Rule::Always)).unwrap()).unwrap();
    assert!(archive.view::<Holder>("root").unwrap().is_in_place());
}

#[test]
fn what_was_saved_under_some_limits_loads_under_them() {
    stored! {
        struct Row {
            #[relayout(with = Vec<Serde>)]
            rules: Vec<Rule>,
            by_name: HashMap<String, Adapted<u8>>,
            by_id: BTreeMap<u8, std::rc::Rc<Adapted<u8>>>,
            empties: Vec<((), Adapted<()>)>,
        }
    }
    let row = |id: u8| Row {
        rules: vec![Rule::Always, Rule::Pair(id, -1)],
        by_name: HashMap::from([(id.to_string(), Adapted::new(id))]),
        by_id: BTreeMap::from([(id, Adapted::new(id).into())]),
        empties: vec![((), Adapted::new(()))],
    };
    let rows = Vec::from_iter((0..20).map(row));
    let save = |limits| {
        let mut writer = Writer::new().limits(limits);
        writer.add("root", &rows).ok().and_then(|_| writer.finish().ok())
    };
    let limits = |depth, memory| Limits::new().depth(depth).memory(memory, 0);
    let depth = (0..20).find(|&depth| save(limits(depth, u64::MAX)).is_some()).unwrap();
    let memory = Vec::from_iter(0..1 << 17).partition_point(|&memory| save(limits(depth, memory)).is_none());
    let tightest = limits(depth, memory as u64);
    let archive = Archive::from_owned(save(tightest).unwrap()).unwrap().limits(tightest);
    assert_eq!(archive.load::<Vec<Row>>("root").unwrap(), rows);
}

#[test]
fn large_arrays_inside_the_adapter_fit_a_1_mib_stack() {
    type Chunks = Vec<[[[u32; 32]; 32]; 32]>;
    let saved = Adapted::<Chunks>::new(vec![[[[300; 32]; 32]; 32]; 2]);
    on_a_small_stack(move || {
        assert!(upgrade::<Adapted<Chunks>>(&saved, Policy::Strict).unwrap().0 == saved);
        let (plain, _) = upgrade::<Plain<Chunks>>(&saved, Policy::Strict).unwrap();
        assert!(upgrade::<Adapted<Chunks>>(&plain, Policy::Strict).unwrap().0 == saved);
    });
}
