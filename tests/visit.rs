//! Visitors: a live value and its stored form give the same events.

#[allow(dead_code, reason = "nothing here compares with JSON")]
#[path = "common/sample.rs"]
mod sample;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use relayout::visit::{Group, Numbers, Scalar, visit, visit_with};
use relayout::{Adapter, Archive, Context, Error, ErrorKind, Relayout, Result, Visitor};

/// Writes down each event, and fails at the one numbered `fail_at`.
#[derive(Default)]
struct Log {
    events: Vec<String>,
    fail_at: Option<usize>,
}

impl Log {
    fn note(&mut self, event: String) -> Result<()> {
        self.events.push(event);
        if self.fail_at == Some(self.events.len() - 1) { Err(Error::custom("enough")) } else { Ok(()) }
    }
}

impl Visitor for Log {
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        self.note(format!("{value:?}"))
    }

    fn numbers(&mut self, values: Numbers<'_>) -> Result<()> {
        self.note(format!("{values:?}"))
    }

    fn begin(&mut self, group: Group<'_>) -> Result<()> {
        self.note(format!("{group:?}"))
    }

    fn field(&mut self, name: &str) -> Result<()> {
        self.note(format!(".{name}"))
    }

    fn end(&mut self) -> Result<()> {
        self.note("end".into())
    }
}

/// The events of a value, after checking that every way of walking it gives them.
#[track_caller]
fn events<T: Relayout>(value: &T) -> Vec<String> {
    let bytes = relayout::to_bytes(value).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let stored = archive.value("root").unwrap();
    let mut logs: [Log; 5] = Default::default();
    let [live, live_dyn, fixed, fixed_dyn, boxed] = &mut logs;
    visit(value, live).unwrap();
    visit(value, live_dyn as &mut dyn Visitor).unwrap();
    stored.visit(fixed).unwrap();
    stored.visit(fixed_dyn as &mut dyn Visitor).unwrap();
    stored.visit(&mut (Box::new(boxed) as Box<dyn Visitor>)).unwrap();
    let [first, others @ ..] = logs.map(|log| log.events);
    others.iter().for_each(|other| assert_eq!(*other, first));
    first
}

#[test]
fn every_kind_gives_the_same_events_live_and_stored() {
    events(&sample::sample());
    events(&(Box::<str>::from("a"), Rc::<str>::from("b"), Cow::Borrowed("d"), PathBuf::from("maps/e")));
    events(&(Cell::new(1u8), RefCell::new(2u8), Reverse(3u8), Wrapping(4u8), Saturating(5u8), PhantomData::<u8>));
    events(&(5u8.., ..6u8, ..=7u8, .., Ok::<u8, u8>(1), Arc::new(Box::new(3u16)), -1isize));
    events(&(Box::<[u8]>::from([2]), Rc::<[u16]>::from([3]), [[1u16, 2], [3, 4]], vec![u128::MAX], vec![true]));
    events(&(vec![1usize], vec![Cell::new(1u8)], [Wrapping(2i8)], vec![Box::new(3u8)], vec![NonZero::<u8>::MAX]));
    events(&(HashSet::from([256i16, -1, 1, -300]), BTreeSet::from([Reverse(1u8), Reverse(2)])));
    events(&HashMap::<_, _>::from_iter((0..40u8).map(|key| (Some(key.to_string()), [key]))));
    #[cfg(feature = "indexmap-2")]
    events(&indexmap::IndexMap::<u8, char, std::hash::RandomState>::from_iter([(3, 'a'), (1, 'b')]));
    #[cfg(feature = "indexmap-2")]
    events(&indexmap::IndexSet::<u8, std::hash::RandomState>::from_iter([3, 1]));
    #[cfg(feature = "glam-0_34")]
    events(&(glam_0_34::Vec3A::X, glam_0_34::Quat::IDENTITY, glam_0_34::Affine3A::IDENTITY, glam_0_34::BVec2::TRUE));
    #[cfg(all(feature = "smallvec-1", feature = "uuid-1"))]
    events(&(smallvec::SmallVec::<[u16; 2]>::from_slice(&[1, 2, 3]), uuid::Uuid::from_u128(7)));
}

#[test]
fn the_events_are_those_of_the_stored_form() {
    enum AsText {}
    impl Adapter<u8> for AsText {
        type Stored = String;
        fn store(value: &u8, _: &Context<'_>) -> Result<String> {
            Ok(value.to_string())
        }
        fn load(stored: String, _: &Context<'_>) -> Result<u8> {
            stored.parse().map_err(Error::custom)
        }
    }
    #[derive(Relayout)]
    struct Unit {
        #[relayout(rename = "job")]
        order: Option<sample::Order>,
        #[relayout(skip)]
        _cache: u32,
        #[relayout(with = AsText)]
        level: u8,
    }
    let unit = Unit { order: Some(sample::Order::Wait(3)), _cache: 1, level: 7 };
    let variant = r#"Variant { name: "Wait", index: 1, fields: Newtype }"#;
    let expected = ["Struct(Named(2))", ".job", "Some", variant, "U8(3)", "end", "end", ".level", "Str(\"7\")", "end"];
    assert_eq!(events(&unit), expected);
    let mut log = Log::default();
    visit_with(&unit, &mut log, &Context::default()).unwrap();
    assert_eq!(log.events, expected);
}

#[test]
fn numbers_come_in_one_call() {
    let mut wrapped = VecDeque::from([2u16, 3]);
    wrapped.push_front(1);
    assert!(!wrapped.as_slices().1.is_empty());
    assert_eq!(events(&wrapped), ["List { len: 3 }", "U16([1, 2, 3])", "end"]);
    assert_eq!(events(&[0.5f32, 1.5]), ["Array { len: 2 }", "F32([0.5, 1.5])", "end"]);
    let numbers = Numbers::U16(&[1, 0x0302]);
    assert_eq!((numbers.len(), numbers.is_empty(), numbers.as_bytes()), (2, false, &[1, 0, 2, 3][..]));
}

#[test]
fn a_visitor_that_takes_only_scalars_gets_each_number() {
    struct Sum(u32);
    impl Visitor for Sum {
        fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
            let Scalar::U32(value) = value else { return Err(Error::custom("not a u32")) };
            self.0 += value;
            Ok(())
        }
    }
    let mut sum = Sum(0);
    visit(&(1u32, vec![[2u32, 3], [4, 5]]), &mut sum).unwrap();
    assert_eq!(sum.0, 15);
}

#[test]
fn an_error_at_any_event_ends_the_walk_there() {
    let value = sample::sample();
    let (all, bytes) = (events(&value), relayout::to_bytes(&value).unwrap());
    let archive = Archive::from_bytes(&bytes).unwrap();
    for at in 0..all.len() {
        let [mut live, mut stored] = [(); 2].map(|()| Log { fail_at: Some(at), ..Log::default() });
        assert!(visit(&value, &mut live).unwrap_err().to_string().ends_with("enough"));
        assert!(archive.value("root").unwrap().visit(&mut stored).unwrap_err().to_string().ends_with("enough"));
        assert_eq!((&live.events[..], &stored.events[..]), (&all[..=at], &all[..=at]));
    }
}

#[test]
fn a_cycle_ends_at_the_depth_limit() {
    #[derive(Relayout)]
    struct Link(RefCell<Option<Rc<Link>>>);
    let link = Rc::new(Link(RefCell::new(None)));
    link.0.replace(Some(link.clone()));
    assert_eq!(visit(&link, &mut Log::default()).unwrap_err().kind(), ErrorKind::Limit);
    link.0.take();
}
