//! A panic on a stack that the library mapped reaches the caller, and leaves the load able to go on.

use std::panic::{AssertUnwindSafe, catch_unwind};

use relayout::{Adapter, Context, Relayout, Result, Value};

use crate::{on_large_stack, on_stack};

type Tiles = [Option<u8>; 12_000];

#[derive(Relayout)]
struct Map {
    tiles: Tiles,
    seed: u8,
}

enum Panics {}

impl Adapter<u8> for Panics {
    type Stored = u8;

    fn store(value: &u8, _: &Context<'_>) -> Result<u8> {
        Ok(*value)
    }

    fn load(_: u8, _: &Context<'_>) -> Result<u8> {
        panic!("this adapter always panics")
    }
}

#[derive(Relayout)]
struct BrokenMap {
    tiles: Tiles,
    #[relayout(with = Panics)]
    seed: u8,
}

#[derive(Relayout)]
struct OldLevel {
    maps: Vec<Map>,
}

#[derive(Relayout)]
#[relayout(revision = 1, from_old = load_after_panic)]
struct Level {
    maps: Vec<Map>,
}

fn load_after_panic(old: Value<'_>, _: u32) -> Result<Level> {
    let maps = old.field("maps")?;
    assert!(catch_unwind(AssertUnwindSafe(|| maps.load::<Vec<BrokenMap>>().is_ok())).is_err());
    Ok(Level { maps: maps.load()? })
}

#[test]
fn a_hook_that_catches_a_panic_can_still_load_a_large_value() -> Result<()> {
    let bytes =
        on_large_stack(|| relayout::to_bytes(&OldLevel { maps: vec![Map { tiles: [Some(3); 12_000], seed: 7 }] }))?;
    let level = on_stack(128, || relayout::from_bytes::<Level>(&bytes))?;
    assert_eq!((level.maps[0].tiles[11_999], level.maps[0].seed), (Some(3), 7));
    Ok(())
}
