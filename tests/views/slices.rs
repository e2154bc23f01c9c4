//! `Archive::slice` and `Slice::from_archived`.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::num::NonZero;

use relayout::{Archive, Bytes, Context, ErrorKind, HintKind, Policy, Relayout, Slice};

use crate::{Mood, Unit, archive_of, damaged, units};

/// Checks that both kinds of slice give the rows, and returns why `slice` copied them, and the part at fault.
#[track_caller]
fn reason<Row: Relayout + PartialEq + Debug>(rows: &[Row]) -> Option<(HintKind, String)> {
    let archive = archive_of(rows);
    let slice = archive.slice::<Row>("root").unwrap();
    assert_eq!(*slice, *rows);
    assert_eq!(*archive.slice_mut::<Row>("root").unwrap(), *rows);
    let hint = slice.report().hints().last().map(|hint| (hint.kind, hint.path.clone()));
    assert_eq!(slice.is_in_place(), hint.is_none());
    if size_of_val(rows) > 0 {
        assert_eq!(archive.as_bytes().as_ptr_range().contains(&slice.as_ptr().cast()), slice.is_in_place());
    }
    assert_eq!(slice.into_vec(), rows);
    hint
}

fn because(kind: HintKind, path: &str) -> Option<(HintKind, String)> {
    Some((kind, path.to_owned()))
}

#[test]
fn plain_rows_are_in_place() {
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(C)]
    struct Mixed<T>(char, NonZero<u16>, [Mood; 2], PhantomData<T>, T);

    assert_eq!(reason(&units(100)), None);
    assert_eq!(reason(&[1.5f64, -0.0]), None);
    assert_eq!(reason(&[u128::MAX]), None);
    assert_eq!(reason(&[true, false]), None);
    assert_eq!(reason(&[Mixed('é', NonZero::<u16>::MAX, [Mood::Asleep; 2], PhantomData, units(1)[0])]), None);
    assert_eq!(reason::<Unit>(&[]), None);
    assert_eq!(reason(&[(); 3]), None);
}

#[test]
fn arrays_and_other_lists_are_in_place() {
    let rows = units(3);
    let array: [Unit; 3] = rows.clone().try_into().unwrap();
    let (boxed, queue) = (rows.clone().into_boxed_slice(), VecDeque::from(rows.clone()));
    for archive in [archive_of(&array), archive_of(&Box::new(array)), archive_of(&boxed), archive_of(&queue)] {
        assert_eq!(archive.slice::<Unit>("root").unwrap().in_place(), Some(&rows[..]));
    }
}

#[test]
fn another_native_layout_is_copied() {
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(C, align(64))]
    struct Padded(u32);
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(u8)]
    enum Swapped {
        A = 1,
        B = 0,
    }
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(u32)]
    enum Wide {
        A,
    }
    #[derive(Relayout, Debug, PartialEq)]
    enum Only {
        One,
    }
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(C)]
    struct Holder {
        id: u8,
        kinds: [Swapped; 2],
    }

    assert_eq!(reason(&[Padded(1), Padded(2)]), because(HintKind::NativeLayout, "root[]"));
    assert_eq!(reason(&[Wide::A]), because(HintKind::NativeLayout, "root[]"));
    assert_eq!(reason(&[Only::One]), because(HintKind::NativeLayout, "root[]"));
    let holder = Holder { id: 1, kinds: [Swapped::A, Swapped::B] };
    assert_eq!(reason(&[holder]), because(HintKind::NativeLayout, "root[].kinds[]"));
}

#[test]
fn reordered_fields_are_copied() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Loose(u8, u32, u8);
    let rows = Vec::from_iter((0..2000).map(|n| Loose(1, n, 3)));
    let is_reordered = std::mem::offset_of!(Loose, 1) != 4 || size_of::<Loose>() != 12;
    assert_eq!(reason(&rows), because(HintKind::NativeLayout, "root[]").filter(|_| is_reordered));
}

#[test]
fn rows_that_are_not_plain_are_copied() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Named(u8, u64, String);
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(C)]
    struct Cached(u32, #[relayout(skip)] ());
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(C)]
    struct Dropped(u32);
    impl Drop for Dropped {
        fn drop(&mut self) {}
    }

    assert_eq!(reason(&[Named(1, 2, "Ada".into())]), because(HintKind::NotPlain, "root[].2"));
    assert_eq!(reason(&[Cached(1, ())]), because(HintKind::NotPlain, "root[]"));
    assert_eq!(reason(&[Dropped(1)]), because(HintKind::NotPlain, "root[]"));
    assert_eq!(reason(&[Cell::new(1u32)]), because(HintKind::NotPlain, "root[]"));
    assert_eq!(reason(&[Some(1u8)]), because(HintKind::NotPlain, "root[]"));
}

#[test]
fn a_hook_runs_for_every_row() {
    #[derive(Relayout)]
    #[relayout(after_load = wake)]
    #[repr(u8)]
    enum State {
        Asleep,
        Awake,
    }
    fn wake(state: &mut State, _: &Context<'_>) -> relayout::Result<()> {
        *state = State::Awake;
        Ok(())
    }
    assert!(matches!(archive_of(&vec![State::Asleep]).slice::<State>("root").unwrap()[..], [State::Awake]));
}

#[test]
fn over_aligned_rows_are_never_misaligned() {
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(C, align(64))]
    struct Line([f32; 16]);

    let bytes = relayout::to_bytes(&vec![Line([1.0; 16]), Line([2.0; 16])]).unwrap();
    let mut room = Bytes::from(&vec![0; bytes.len() + 64][..]);
    let mut reasons = Vec::new();
    for offset in [0, 16, 32, 48, 1, 7] {
        room[offset..][..bytes.len()].copy_from_slice(&bytes);
        let archive = Archive::from_bytes(&room[offset..][..bytes.len()]).unwrap();
        let lines = archive.slice::<Line>("root").unwrap();
        assert!(lines.as_ptr().is_aligned() && lines[1] == Line([2.0; 16]));
        reasons.extend(lines.report().hints().iter().map(|hint| hint.kind).filter(|_| offset % 16 == 0));
    }
    assert_eq!(reasons, [HintKind::Misaligned; 3]);
    assert_eq!(reason::<Line>(&[]), None);
}

#[cfg(feature = "glam-0_34")]
#[test]
fn glam_types() {
    use glam_0_34::{BVec3, Mat4, Quat, Vec3, Vec3A};

    #[derive(Relayout, Debug, PartialEq)]
    #[repr(C)]
    struct Pose(Quat, Vec3, f32);

    assert_eq!(reason(&[Vec3::X, Vec3::Z]), None);
    assert_eq!(reason(&[Mat4::IDENTITY]), None);
    assert_eq!(reason(&[BVec3::TRUE]), None);
    assert_eq!(reason(&[Pose(Quat::IDENTITY, Vec3::Y, 2.0)]), None);
    assert_eq!(reason(&[Vec3A::X, Vec3A::Z]), because(HintKind::NotPlain, "root[]"));
}

#[test]
fn old_rows_are_upgraded_under_the_policy() {
    #[derive(Relayout, Debug, PartialEq)]
    #[repr(C)]
    struct Slim {
        id: u64,
    }
    let array: [Unit; 2] = units(2).try_into().unwrap();
    for archive in [archive_of(&units(2)), archive_of(&array)] {
        let slice = archive.slice::<Slim>("root").unwrap();
        assert_eq!(*slice, [Slim { id: 0 }, Slim { id: 1 }]);
        assert_eq!((slice.report().losses().count(), slice.report().hints()[0].kind), (3, HintKind::Outdated));
        assert_eq!(archive.policy(Policy::Strict).slice::<Slim>("root").unwrap_err().kind(), ErrorKind::Incompatible);
    }
    assert_eq!(archive_of(&7u8).slice::<Slim>("other").unwrap_err().kind(), ErrorKind::Missing);
}

#[test]
fn a_report_with_no_change_still_shows_its_hint() {
    let shown = archive_of(&vec![Some(1u8)]).slice::<Option<u8>>("root").unwrap().report().to_string();
    assert!(shown.starts_with("no changes\n  hint: root[]: the rows were copied"), "{shown}");
}

#[test]
fn invalid_rows_are_refused() {
    let array: [Unit; 2] = units(2).try_into().unwrap();
    for (offset, path) in [(32, "root[1].alive"), (16, "root[0].mood")] {
        for bytes in [damaged(&units(2), |blob| blob[offset] = 3), damaged(&array, |blob| blob[offset] = 3)] {
            let archive = Archive::from_bytes(&bytes).unwrap();
            let error = archive.slice::<Unit>("root").unwrap_err();
            assert_eq!((error.kind(), error.path()), (ErrorKind::Damaged, path));
            assert_eq!(archive.slice_mut::<Unit>("root").unwrap_err().kind(), ErrorKind::Damaged);
        }
    }
}

#[test]
fn lists_inside_a_view() {
    let value = (units(5), [1u16, 2], vec!["Ada".to_owned()]);
    let archive = archive_of(&value);
    let view = archive.view::<(Vec<Unit>, [u16; 2], Vec<String>)>("root").unwrap();
    assert_eq!(Slice::<Unit>::from_archived(&view.0[1..]).unwrap().in_place(), Some(&value.0[1..]));
    assert_eq!(Slice::<u16>::from_archived(&view.1).unwrap().in_place(), Some(&[1, 2][..]));
    let names = Slice::<String>::from_archived(&view.2).unwrap();
    assert_eq!((&*names, names.is_in_place()), (&value.2[..], false));
}

#[test]
fn an_enum_is_in_place_only_with_its_stored_tags() {
    macro_rules! in_place {
        ($(#[$repr:meta])? { $($variants:tt)* }, $($value:tt)+) => {{
            #[derive(Relayout, Debug, PartialEq)]
            $(#[$repr])?
            enum Row { $($variants)* }
            reason(&[Row::$($value)+]).is_none()
        }};
    }
    assert!(in_place!(
        #[repr(u8)]
        {
            A
        },
        A
    ));
    assert!(in_place!(#[repr(u8)] { A(), B {}, C }, B {}));
    assert!(!in_place!({ A }, A));
    assert!(!in_place!(#[repr(align(2))] { A, B }, B));
    assert!(!in_place!(#[repr(u16)] { A, B }, B));
    assert!(!in_place!(#[repr(i8)] { A = -1, B }, B));
}
