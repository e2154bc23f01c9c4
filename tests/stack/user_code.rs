//! Defaults and hooks that build large values, of which the loaded type holds none by value.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use relayout::{Archive, ErrorKind, Limits, Policy, Registry, Relayout, Result, Value};

use crate::{convert, keep, on_large_stack, on_small_stack};

/// A chunk takes 4 MiB, so that its copies are more than any segment has to spare.
const CELLS: usize = 1 << 20;
type Chunk = [u32; CELLS];

#[derive(Relayout)]
struct Ids {
    ids: Vec<u8>,
}

fn ids() -> Ids {
    Ids { ids: vec![1, 2] }
}

/// Checks a field that is added beside `ids`, after an upgrade and after a load with an equal digest.
macro_rules! added {
    ($($name:ident: $(#[$attribute:meta])? $type:ty, |$field:ident| $found:expr, $expected:expr;)*) => {$(
        #[test]
        fn $name() {
            #[derive(Relayout)]
            struct New {
                ids: Vec<u8>,
                $(#[$attribute])?
                field: $type,
            }
            let upgraded = convert::<_, New>(&ids(), Policy::Standard).unwrap().0;
            for New { field: $field, .. } in [keep(&upgraded), upgraded] {
                assert_eq!($found, $expected);
            }
        }
    )*};
}

/// A type that does not derive `Relayout`.
struct Light([u32; CELLS]);

added! {
    a_column_of_arrays: #[relayout(len_of = ids)] Vec<[u8; 1 << 18]>, |it| (it.len(), it[1][9]), (2, 0);
    a_column_with_a_default: #[relayout(len_of = ids, default = [1; CELLS])] Vec<Chunk>, |it| it[1][9], 1;
    a_column_of_boxes: #[relayout(len_of = ids, default = Box::new([2; CELLS]))] Vec<Box<Chunk>>, |it| it[1][9], 2;
    a_skipped_box_with_a_default: #[relayout(skip, default = Box::new([3; CELLS]))] Box<Chunk>, |it| it[9], 3;
    a_skipped_box_without_one: #[relayout(skip)] Box<[[[[u32; 32]; 32]; 32]; 8]>, |it| it[7][9][9][9], 0;
    a_skipped_box_from_the_context:
        #[relayout(skip, from_context = |_| Ok(Box::new([4; CELLS])))] Box<Chunk>, |it| it[9], 4;
    a_skipped_type_that_does_not_derive:
        #[relayout(skip, default = Some(Arc::new(Mutex::new(Light([5; CELLS])))))] Option<Arc<Mutex<Light>>>,
        |it| it.unwrap().lock().unwrap().0[9], 5;
    a_default_that_builds_a_list: #[relayout(default = vec![[6; CELLS]])] Vec<Chunk>, |it| it[0][9], 6;
    a_hook_that_builds_a_map:
        #[relayout(from_old = |_| Ok(HashMap::from([(1, vec![[7; CELLS]])])))] HashMap<u8, Vec<Chunk>>,
        |it| it[&1][0][9], 7;
}

#[test]
fn a_skipped_box_comes_from_the_default_of_its_struct() {
    #[derive(Relayout)]
    struct New {
        ids: Vec<u8>,
        #[relayout(skip)]
        light: Box<Light>,
    }
    impl Default for New {
        fn default() -> New {
            New { ids: Vec::new(), light: Box::new(Light([8; CELLS])) }
        }
    }
    assert_eq!(keep::<New>(&ids()).light.0[9], 8);
    assert_eq!(keep::<Vec<New>>(&vec![ids()])[0].light.0[9], 8);
}

#[test]
fn a_hook_loads_a_stored_array_by_value() {
    #[derive(Relayout)]
    struct Old {
        id: u8,
        cells: Box<Chunk>,
    }
    #[derive(Relayout)]
    struct New {
        id: u8,
        #[relayout(from_old = sum)]
        sum: u32,
    }
    fn sum(old: Value<'_>) -> Result<u32> {
        Ok(old.field("cells")?.load::<Chunk>()?.iter().sum())
    }
    assert_eq!(keep::<New>(&Old { id: 1, cells: vec![1; CELLS].try_into().unwrap() }).sum, CELLS as u32);
}

#[test]
fn a_hook_loads_a_type_with_a_large_default() {
    #[derive(Relayout)]
    struct Lit {
        ids: Vec<u8>,
        #[relayout(default = vec![[3; CELLS]])]
        light: Vec<Chunk>,
    }
    #[derive(Relayout)]
    struct New {
        ids: Vec<u8>,
        #[relayout(from_old = |old: Value<'_>| Ok(old.load::<Lit>()?.light[0][9]))]
        brightness: u32,
    }
    assert_eq!(keep::<New>(&ids()).brightness, 3);
}

#[test]
fn a_large_default_is_made_at_the_bottom_of_a_deep_value() {
    #[derive(Relayout)]
    struct Node<T> {
        next: Option<Box<Node<T>>>,
        leaves: Vec<T>,
        padding: [u32; 2048],
    }
    #[derive(Relayout)]
    struct Lit {
        ids: Vec<u8>,
        #[relayout(skip, default = Box::new([3; CELLS]))]
        light: Box<Chunk>,
    }
    let limits = Limits::new().depth(10_000);
    let bytes = on_large_stack(|| {
        let node = |next, leaves| Some(Box::new(Node { next, leaves, padding: [0; 2048] }));
        let mut writer = relayout::Writer::new().limits(limits);
        writer.add("root", &(0..40).fold(node(None, vec![ids()]), |next, _| node(next, Vec::new()))).unwrap();
        writer.finish().unwrap()
    });
    let archive = Archive::from_owned(bytes).unwrap().limits(limits);
    let root = on_small_stack(|| archive.load::<Option<Box<Node<Lit>>>>("root").unwrap());
    let last = std::iter::successors(root.as_ref(), |node| node.next.as_ref()).last().unwrap();
    assert_eq!(last.leaves[0].light[9], 3);
}

#[test]
fn a_manager_builds_a_list_of_arrays_in_its_default() {
    #[derive(Relayout)]
    struct World {
        chunks: Vec<Chunk>,
    }
    impl Default for World {
        fn default() -> World {
            World { chunks: vec![[5; CELLS]] }
        }
    }
    on_small_stack(|| {
        let mut registry: Registry = Registry::new();
        let empty = Archive::from_owned(registry.snapshot().unwrap()).unwrap();
        registry.insert("world", Box::new(World { chunks: Vec::new() })).unwrap();
        registry.restore(&Archive::from_owned(registry.snapshot().unwrap()).unwrap()).unwrap();
        assert!(registry.get::<World>("world").unwrap().chunks.is_empty());
        registry.restore(&empty).unwrap();
        assert_eq!(registry.get::<World>("world").unwrap().chunks[0][9], 5);
    });
}

#[test]
fn the_boxes_in_a_default_count_against_the_memory_limit() {
    #[derive(Relayout)]
    struct Column<T: Relayout> {
        ids: Vec<u8>,
        #[relayout(len_of = ids)]
        cells: Vec<T>,
    }
    fn load<T: Relayout>(old: &impl Relayout) -> Result<(), ErrorKind> {
        let archive = Archive::from_owned(relayout::to_bytes(old).unwrap()).unwrap();
        archive.limits(Limits::new().memory(100 << 10, 0)).load::<T>("root").map(drop).map_err(|error| error.kind())
    }
    type Cells = Box<[u8; 1024]>;
    for (rows, expected) in [(90, Ok(())), (110, Err(ErrorKind::Limit))] {
        let old = Ids { ids: vec![0; rows] };
        assert_eq!(load::<Column<Cells>>(&old), expected);
        assert_eq!(load::<Column<Box<(u8, Cells)>>>(&old), expected);
        assert_eq!(load::<Vec<[Box<Cells>; 1]>>(&vec![Vec::<Box<Cells>>::new(); rows]), expected);
    }
}

#[test]
fn a_tree_of_large_nodes_is_refused_with_the_reason() {
    #[derive(Relayout)]
    struct Node {
        tiles: [u32; 8192],
        children: Vec<Node>,
    }
    let save = |depth| {
        let tree = (0..depth).fold(Vec::new(), |children, _| vec![Node { tiles: [0; 8192], children }]);
        relayout::to_bytes(&tree[0]).map(drop)
    };
    on_large_stack(|| {
        save(7).unwrap();
        assert!(save(8).unwrap_err().to_string().contains("each large node counted as several levels"));
    });
}
