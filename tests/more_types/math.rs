//! mint, and vek through it.

use mint::{ColumnMatrix2, ColumnMatrix2x3, Point2, Quaternion, RowMatrix2, RowMatrix2x3, Vector2, Vector3};
use relayout::{Mint, Policy, Relayout};
use vek::mat::{column_major, row_major};

use crate::common::round_trip;
use crate::support::*;

#[derive(Relayout, Debug, PartialEq)]
struct Body {
    #[relayout(with = Vec<Mint<Vector3<f32>>>)]
    path: Vec<vek::Vec3<f32>>,
    #[relayout(with = Mint<Quaternion<f32>>)]
    turn: vek::Quaternion<f32>,
    #[relayout(with = Mint<RowMatrix2<f32>>)]
    skew: row_major::Mat2<f32>,
}

fn body() -> Body {
    Body {
        path: vec![vek::Vec3::new(1.0, 2.0, 3.0)],
        turn: vek::Quaternion::from_xyzw(4.0, 5.0, 6.0, 7.0),
        skew: row_major::Mat2::new(1.0, 2.0, 3.0, 4.0),
    }
}

#[test]
fn a_math_crate_is_stored_and_viewed_through_mint() {
    round_trip(body());
    let archive = archive(&body());
    let view = archive.view::<Body>("root").unwrap();
    assert!(view.path[0].z == 3.0 && view.turn.x == 4.0 && view.turn.w == 7.0 && view.skew.x_axis.y == 3.0);
}

#[test]
fn the_type_of_mint_is_inferred_from_into_mint() {
    #[derive(Clone, Debug, PartialEq)]
    struct Tile(i16, i16);
    impl mint::IntoMint for Tile {
        type MintType = Point2<i16>;
    }
    impl From<Tile> for Point2<i16> {
        fn from(Tile(x, y): Tile) -> Self {
            Point2 { x, y }
        }
    }
    impl From<Point2<i16>> for Tile {
        fn from(Point2 { x, y }: Point2<i16>) -> Self {
            Tile(x, y)
        }
    }
    #[derive(Relayout, Debug, PartialEq)]
    struct Place(#[relayout(with = Mint)] Tile);
    round_trip(Place(Tile(1, -2)));
    assert_eq!(kept::<Place>(&[1i8, -2]), Place(Tile(1, -2)));
}

#[test]
fn a_change_of_order_does_not_transpose_a_matrix() {
    #[derive(Relayout)]
    struct Columns(#[relayout(with = Mint<ColumnMatrix2<f64>>)] column_major::Mat2<f64>);
    let rows: RowMatrix2<f32> = body().skew.into();
    assert_eq!(kept::<Columns>(&rows).0, column_major::Mat2::new(1.0, 2.0, 3.0, 4.0));
    let wide = RowMatrix2x3::from([[1u8, 2, 3], [4, 5, 6]]);
    assert_eq!(kept::<ColumnMatrix2x3<u8>>(&wide), [[1, 4], [2, 5], [3, 6]].into());
    round_trip((wide, vec![Quaternion::from([1u16, 2, 3, 4]); 300]));
}

#[test]
fn a_new_or_dropped_axis_is_a_loss() {
    let (grown, report) = upgrade::<Vector3<f32>>(&Vector2 { x: 1u8, y: 2 }, Policy::Standard).unwrap();
    assert_eq!((grown, losses(&report)), ([1.0, 2.0, 0.0].into(), vec!["root.z"]));
    assert_fails(upgrade::<Vector2<f32>>(&grown, Policy::Strict), "root.z", "a loss");
}

#[test]
#[cfg(feature = "glam-0_33")]
fn the_digest_is_that_of_glam() {
    #[derive(Relayout)]
    struct WithGlam {
        path: Vec<glam_0_33::Vec3>,
        turn: glam_0_33::Quat,
        skew: glam_0_33::Mat2,
    }
    assert_eq!(relayout::digest::<WithGlam>(), relayout::digest::<Body>());
    assert_eq!(kept::<WithGlam>(&body()).skew.to_cols_array(), [1.0, 3.0, 2.0, 4.0]);
}

#[test]
#[cfg(feature = "serde")]
fn a_list_that_serde_stored_loads_if_it_has_one_value_for_each_field() {
    let (short, flat) = (ThroughSerde { value: [1u8, 2] }, ThroughSerde { value: [1u8, 2, 3, 4] });
    assert_fails(upgrade::<Direct<Vector3<u8>>>(&short, Policy::Standard), "root.value", "fields of Vector3");
    assert_fails(
        upgrade::<Direct<ColumnMatrix2<u8>>>(&flat, Policy::Standard),
        "root.value",
        "fields of ColumnMatrix2",
    );
    assert_eq!(after_serde::<Quaternion<f32>>([1.0f32, 2.0, 3.0, 4.0]).s, 4.0);
}
