//! Arrays that are larger than the stack, behind each kind of pointer.

use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::sync::Arc;

use relayout::{Adapter, Context, ErrorKind, Policy, Relayout, Result, Value};

use crate::{convert, keep, on_large_stack, on_small_stack};

const CELLS: usize = 600 << 10;

fn boxed<T: Clone, const N: usize>(value: T) -> Box<[T; N]> {
    vec![value; N].into_boxed_slice().try_into().ok().unwrap()
}

#[derive(Relayout, Clone)]
struct Chunk<T> {
    name: String,
    cells: [T; CELLS],
}

fn chunk() -> Chunk<u8> {
    Chunk { name: "spawn".into(), cells: [3; CELLS] }
}

#[test]
fn a_boxed_array_loads_and_upgrades() {
    let tiles = boxed::<u8, CELLS>(7);
    assert_eq!(keep::<Box<[u8; CELLS]>>(&tiles)[9], 7);
    assert_eq!(keep::<Box<[u16; CELLS]>>(&tiles)[9], 7);
    assert_eq!(keep::<Box<[Option<u8>; CELLS]>>(&tiles)[9], Some(7));
    assert_eq!(keep::<Box<[u8; CELLS + 1]>>(&tiles)[CELLS - 1..], [7, 0]);
    assert!(keep::<Box<[bool; CELLS]>>(&boxed::<bool, CELLS>(true))[9]);
    assert_eq!(keep::<Box<[[u16; 1024]; 600]>>(&boxed::<_, 600>([7u8; 1024]))[9][9], 7);
    assert_eq!(keep::<Box<[String; 40_000]>>(&boxed::<_, 40_000>('x'))[9], "x");
}

#[test]
fn a_heap_of_flat_rows_that_are_larger_than_the_stack_loads() {
    let heap = on_large_stack(|| BinaryHeap::from_iter((1..=3).map(|fill| [fill; CELLS])));
    assert_eq!(keep::<BinaryHeap<[u8; CELLS]>>(&heap).peek().unwrap()[9], 3);
}

#[test]
fn a_chunk_loads_by_value() {
    let bytes = relayout::to_bytes(&("spawn".to_owned(), [3u8; 32 * 32 * 32])).unwrap();
    on_small_stack(|| assert_eq!(relayout::from_bytes::<(String, [u16; 32 * 32 * 32])>(&bytes).unwrap().1[9], 3));
}

#[test]
fn a_file_of_another_type_is_an_error() {
    let wrong = convert::<_, Box<[u16; CELLS]>>(&String::from("docks"), Policy::Standard);
    assert_eq!(wrong.err().unwrap().kind(), ErrorKind::Incompatible);
    let wrong = convert::<_, Vec<Chunk<u16>>>(&vec![(1u8, 2u8, 3u8)], Policy::Standard);
    assert_eq!(wrong.err().unwrap().kind(), ErrorKind::Incompatible);
}

#[test]
fn large_rows_load_and_upgrade_in_each_collection() {
    let (list, map, shared) =
        on_large_stack(|| (vec![chunk(); 2], HashMap::from([(1u8, chunk()), (2, chunk())]), Some(Arc::new(chunk()))));
    assert_eq!(keep::<Vec<Chunk<u8>>>(&list)[1].cells[9], 3);
    assert_eq!(keep::<VecDeque<Chunk<u16>>>(&list)[1].cells[9], 3);
    assert_eq!(keep::<Box<[Option<Chunk<u8>>]>>(&list)[1].as_ref().unwrap().cells[9], 3);
    assert_eq!(keep::<HashMap<u8, Chunk<u8>>>(&map)[&2].cells[9], 3);
    assert_eq!(keep::<BTreeMap<u8, Chunk<u16>>>(&map)[&2].cells[9], 3);
    assert_eq!(keep::<Option<Arc<Chunk<u8>>>>(&shared).unwrap().cells[9], 3);
    assert_eq!(keep::<Arc<Chunk<u16>>>(&shared).cells[9], 3);
}

#[test]
#[allow(clippy::large_enum_variant)]
fn large_variants_load_and_upgrade() {
    #[derive(Relayout)]
    enum Section<T> {
        Uniform(T),
        Dense([T; CELLS]),
        Named(u8, Chunk<T>),
    }
    let old = on_large_stack(|| vec![Section::Uniform(1u8), Section::Dense([2; CELLS]), Section::Named(0, chunk())]);
    assert!(matches!(&keep::<Vec<Section<u8>>>(&old)[1], Section::Dense([2, ..])));
    assert!(matches!(&keep::<Vec<Section<u16>>>(&old)[2], Section::Named(0, Chunk { cells: [3, ..], .. })));
}

#[test]
fn defaults_and_hooks_make_large_values() {
    #[derive(Relayout)]
    struct Old {
        id: u8,
        light: String,
        tiles: Box<[u8; CELLS]>,
    }
    #[derive(Relayout)]
    struct New {
        id: u8,
        light: Box<[u8; CELLS]>,
        #[relayout(from_old = |old: Value<'_>| old.field("tiles")?.load())]
        ground: Box<[u16; CELLS]>,
        #[relayout(default = Box::new([5; CELLS]))]
        fog: Box<[i8; CELLS]>,
        #[relayout(skip, default = Box::new([6; CELLS]))]
        cache: Box<[u8; CELLS]>,
    }
    let old = Old { id: 1, light: "dim".into(), tiles: boxed(7) };
    let (new, _) = convert::<_, New>(&old, Policy::Lenient).unwrap();
    assert_eq!((new.light[9], new.ground[9], new.fog[9], new.cache[9]), (0, 7, 5, 6));
    assert_eq!(keep::<New>(&new).cache[9], 6);
}

#[test]
fn an_adapter_converts_large_values() {
    struct Grid([u8; CELLS]);
    struct Cells;
    impl Adapter<Box<Grid>> for Cells {
        type Stored = [u8; CELLS];

        fn store(grid: &Box<Grid>, _: &Context<'_>) -> Result<[u8; CELLS]> {
            Ok(grid.0)
        }

        fn load(cells: [u8; CELLS], _: &Context<'_>) -> Result<Box<Grid>> {
            Ok(Box::new(Grid(cells)))
        }
    }
    #[derive(Relayout)]
    struct Level<T> {
        id: T,
        #[relayout(with = Cells)]
        grid: Box<Grid>,
    }
    let old = on_large_stack(|| Level { id: 1u8, grid: Box::new(Grid([4; CELLS])) });
    assert_eq!(keep::<Level<u8>>(&old).grid.0[9], 4);
    assert_eq!(keep::<Level<u16>>(&old).grid.0[9], 4);
}

#[test]
fn a_panic_in_a_hook_reaches_the_caller() {
    #[derive(Relayout)]
    struct New {
        cells: [u16; CELLS],
        #[relayout(from_old = |_| std::panic::resume_unwind(Box::new("no level")))]
        level: u32,
    }
    let bytes = on_large_stack(|| relayout::to_bytes(&vec![chunk()]).unwrap());
    let panic = on_small_stack(|| std::panic::catch_unwind(|| relayout::from_bytes::<Vec<New>>(&bytes).map(drop)));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"no level"));
}

#[cfg(feature = "packet")]
#[test]
fn a_large_message_is_sent_and_received() {
    use relayout::packet::{Config, Receiver, Sender};

    let config = Config::default().message_bytes(8 << 20);
    let message = boxed::<u8, CELLS>(7);
    on_small_stack(|| {
        let mut sender = Sender::new(config.clone()).unwrap();
        let mut receiver = Receiver::<Box<[u16; CELLS]>>::for_peer(config, sender.description()).unwrap();
        sender.push(0, 1.0, &message).unwrap();
        let mut cells = Vec::new();
        for packet in sender.flush(1 << 20) {
            cells.extend(receiver.receive(packet.bytes()).unwrap().into_iter().map(|(_, tiles)| tiles[9]));
        }
        assert_eq!(cells, [7]);
    });
}
