//! Archived values: comparing, copying, using as keys, turning into native ones, and owning.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;

use relayout::archived::Key;
use relayout::{Archive, Archived, Context, Relayout, View, from_archived, stored_alike};

use crate::{Mood, Unit, archive_of, units};

#[derive(Relayout, Clone, Debug, PartialEq)]
#[relayout(compare)]
struct Squad<T> {
    name: String,
    banner: PathBuf,
    members: Vec<T>,
    ranks: HashMap<u8, Mood>,
}

fn squad() -> Squad<Unit> {
    let ranks = HashMap::from([(1, Mood::Calm), (2, Mood::Angry)]);
    Squad { name: "the night watch".into(), banner: "flags/owl.png".into(), members: units(3), ranks }
}

#[test]
fn values_equal_native_ones_that_are_stored_alike() {
    let (native, archive) = (squad(), archive_of(&squad()));
    let view = archive.view::<Squad<Unit>>("root").unwrap();
    assert!(stored_alike(&*view, &native) && stored_alike(&view.members, &native.members));
    assert!(!stored_alike(&view.name, &"the day watch".to_owned()));
    assert_eq!(*view, native);
    assert_eq!(*view, *view);
    assert_ne!(*view, Squad { members: units(2), ..squad() });
    assert_eq!(view.name, *native.name);
    assert_eq!(view.banner, "flags/owl.png");
    assert_eq!(view.members, native.members[..]);
    assert_eq!(view.ranks, native.ranks);
    assert_ne!(view.ranks, HashMap::<u8, Mood>::new());
    assert!(view.members[1] == native.members[1] && view.members[1] != view.members[2]);
    assert!(view.members[1].mood == Mood::Angry && view.members[1].mood != Archived::<Mood>::Calm);
}

#[test]
fn plain_values_are_copied_out() {
    #[derive(Relayout)]
    #[relayout(compare, copy)]
    enum Order<T> {
        Guard(Option<T>, #[relayout(skip)] String),
    }
    fn copied<T: Copy>(value: &T) -> T {
        *value
    }
    let order = || Order::Guard(Some(units(2)[1]), "unsaved".into());
    let copy = copied::<Archived<Order<Unit>>>(&archive_of(&order()).view::<Order<Unit>>("root").unwrap());
    assert!(copy == order());
    let Order::Guard(unit, note) = from_archived::<Order<Unit>>(&copy).unwrap();
    assert_eq!((unit, &*note), (Some(units(2)[1]), ""));
}

#[test]
fn maps_are_searched_by_archived_keys() {
    #[track_caller]
    fn check<K: Relayout<Archived: Key<K>> + Ord + Hash + Clone + Debug>(present: K, absent: K) {
        let map = BTreeMap::from([(present.clone(), 5u8)]);
        let archive = archive_of(&(map, BTreeSet::from([present.clone()]), [present, absent]));
        let view = archive.view::<(BTreeMap<K, u8>, BTreeSet<K>, [K; 2])>("root").unwrap();
        assert_eq!([view.0.get(&view.2[0]), view.0.get(&view.2[1])], [Some(&5), None]);
        assert!(view.1.contains(&view.2[0]) && !view.1.contains(&view.2[1]));
    }
    #[derive(Relayout, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    struct Name(String);

    check(1u8, 2);
    check(-1i64, 2);
    check('a', 'b');
    check([1i32, 2, 3], [1, 2, 4]);
    check((1u16, Mood::Calm), (1, Mood::Angry));
    check(Mood::Asleep, Mood::Calm);
    check(Some(3u32), None);
    check("a rather long key".to_owned(), "short".to_owned());
    check(Name("a rather long key".into()), Name("short".into()));
}

#[test]
fn any_part_becomes_native() {
    let archive = archive_of(&squad());
    let view = archive.view::<Squad<Unit>>("root").unwrap();
    assert_eq!(from_archived::<Squad<Unit>>(&view).unwrap(), squad());
    assert_eq!(from_archived::<Unit>(&view.members[2]).unwrap(), units(3)[2]);
    assert_eq!(from_archived::<Mood>(&view.ranks[&2]).unwrap(), Mood::Angry);
}

#[cfg(feature = "glam-0_34")]
#[test]
fn a_glam_value_is_compared_and_becomes_native() {
    use glam_0_34::{Mat4, Vec3A};
    let archive = archive_of(&(Vec3A::Y, Mat4::IDENTITY));
    let view = archive.view::<(Vec3A, Mat4)>("root").unwrap();
    assert!(view.0 == Vec3A::Y && view.0 != Vec3A::X && view.1 == Mat4::IDENTITY);
    assert_eq!(from_archived::<Vec3A>(&view.0).unwrap(), Vec3A::Y);
}

#[test]
fn an_archive_lends_its_context() {
    #[derive(Relayout, Debug)]
    struct Sprite {
        #[relayout(skip, from_context = scale)]
        scale: u32,
    }
    fn scale(context: &Context<'_>) -> relayout::Result<u32> {
        context.get().copied()
    }
    let archive = archive_of(&Sprite { scale: 0 }).context(&4u32);
    let view = archive.view::<Sprite>("root").unwrap();
    assert_eq!(archive.load_archived::<Sprite>(&view).unwrap().scale, 4);
    assert!(from_archived::<Sprite>(&view).is_err());
}

#[cfg(feature = "serde")]
#[test]
fn a_loss_inside_the_serde_adapter_is_reported() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Old {
        volume: u8,
    }
    #[derive(serde::Serialize, serde::Deserialize)]
    struct New {}
    type Packed<T> = relayout::Adapted<T, relayout::Serde>;

    let archive = archive_of(Packed::from_slice(&[Old { volume: 3 }])).policy(relayout::Policy::Strict);
    let view = archive.view::<Vec<Packed<New>>>("root").unwrap();
    assert_eq!(archive.load_archived::<Packed<New>>(&view[0]).map(drop).unwrap_err().path(), "volume");
    assert!(relayout::Slice::<Packed<New>>::from_archived(&view).unwrap().report().has_loss());
}

#[test]
fn a_reference_outlives_a_view_in_place() {
    fn name<'a, T: Relayout>(archive: &'a Archive<'_>) -> Option<&'a str> {
        Some(&archive.view::<Squad<T>>("root").unwrap().in_place()?.name)
    }
    let archive = archive_of(&squad());
    assert_eq!((name::<Unit>(&archive), name::<Option<Unit>>(&archive)), (Some("the night watch"), None));
}

#[test]
fn views_own_and_share_their_archive() {
    fn kept<T: Send + Sync + UnwindSafe + RefUnwindSafe + Unpin + 'static>(value: T) -> T {
        value
    }
    let archive = Arc::new(archive_of(&units(3)));
    let same = kept(View::<Vec<Unit>>::owning(archive.clone(), "root").unwrap());
    let upgraded = View::<Vec<Option<Unit>>>::owning(archive.clone(), "root").unwrap();
    assert!(same.is_in_place() && same.in_place().is_none() && !upgraded.is_in_place());
    assert_eq!(Arc::strong_count(&archive), 2);
    drop(archive);
    assert!(std::thread::spawn(move || *same == units(3)[..] && upgraded[2] == Some(units(3)[2])).join().unwrap());
}

#[test]
fn a_value_larger_than_the_stack_is_compared() {
    type Tiles = [u8; 4 << 20];
    let mut tiles: Box<Tiles> = vec![0; 4 << 20].try_into().unwrap();
    let archive = archive_of(&*tiles);
    let view = archive.view::<Tiles>("root").unwrap();
    assert!(stored_alike(&*view, &*tiles));
    tiles[1000] = 1;
    assert!(!stored_alike(&*view, &*tiles));
}

#[test]
fn values_from_outside_a_blob_become_native() {
    #[derive(Relayout, Clone, Copy, Debug, PartialEq)]
    #[relayout(copy)]
    struct Loose(u8, u32, u8);
    let by_hand = vec![Archived::<Loose> { 0: 1, 1: 2.into(), 2: 3 }; 1000];
    assert_eq!(*relayout::Slice::<Loose>::from_archived(&by_hand).unwrap(), [Loose(1, 2, 3); 1000]);

    type Rows = Vec<(bool, String)>;
    let rows = vec![(true, "a rather long text".to_owned()), (false, "short".to_owned())];
    let bytes = rkyv::to_bytes::<rkyv::rancor::Error>(&rows).unwrap();
    let stored = rkyv::access::<rkyv::Archived<Rows>, rkyv::rancor::Error>(&bytes).unwrap();
    assert_eq!(from_archived::<Rows>(stored).unwrap(), rows);
}

#[test]
fn a_user_may_implement_the_traits_instead() {
    #[derive(Relayout)]
    pub struct Level(u8);
    impl PartialEq<Level> for Archived<Level> {
        fn eq(&self, other: &Level) -> bool {
            self.0 / 10 == other.0 / 10
        }
    }
    impl PartialEq<Level> for View<'_, Level> {
        fn eq(&self, other: &Level) -> bool {
            (**self).clone() == *other
        }
    }
    impl Clone for Archived<Level> {
        fn clone(&self) -> Self {
            Self(self.0)
        }
    }
    assert!(archive_of(&Level(41)).view::<Level>("root").unwrap() == Level(49));
}
