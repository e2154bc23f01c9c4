//! The limits hold for types that cost far more stack or memory than their stored bytes suggest.

use std::collections::BTreeSet;

use relayout::{Archive, Bytes, ErrorKind, Limits, Relayout, Writer};

/// Runs `work` on the stack that the default depth limit is promised for.
fn on_small_stack(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| std::thread::Builder::new().stack_size(2 << 20).spawn_scoped(scope, work).map(drop))
        .unwrap();
}

/// The archive of the deepest value that can be saved, and its depth.
fn deepest<T: Relayout>(nest: impl Fn(Option<T>) -> T) -> (Bytes, usize) {
    let (mut value, mut best) = (nest(None), (Bytes::new(), 0));
    loop {
        match relayout::to_bytes(&value) {
            Ok(bytes) => best = (bytes, best.1 + 1),
            Err(error) => break assert_eq!(error.kind(), ErrorKind::Limit),
        }
        value = nest(Some(value));
    }
    best
}

fn read_every_way<T: Relayout>(bytes: &[u8]) {
    let archive = Archive::from_bytes(bytes).unwrap();
    archive.verify().unwrap();
    assert!(!format!("{:?}", archive.value("root").unwrap()).is_empty());
    assert!(!format!("{:?}", archive.view::<T>("root").unwrap()).is_empty());
    let mut value: T = archive.load("root").unwrap();
    archive.load_into("root", &mut value).unwrap();
}

#[derive(Relayout, PartialEq, Eq, PartialOrd, Ord)]
struct Tall([Option<Box<Tall>>; 1], u8);

#[test]
fn tall_types_fit_the_stack() {
    #[derive(Relayout)]
    struct Taller(Thrice<Thrice<Option<Box<Taller>>>>, u8);
    type Thrice<T> = [[[T; 1]; 1]; 1];
    on_small_stack(|| {
        let (bytes, depth) = deepest(|inner| Tall([inner.map(Box::new)], 0));
        assert_eq!(depth, 257);
        read_every_way::<Tall>(&bytes);
        let (bytes, depth) = deepest(|inner| Taller([[[[[[inner.map(Box::new)]]]]]], 0));
        assert_eq!(depth, 85);
        read_every_way::<Taller>(&bytes);

        let key = |last| (0..254).fold(Tall([None], last), |inner, _| Tall([Some(Box::new(inner))], 0));
        read_every_way::<BTreeSet<Tall>>(&relayout::to_bytes(&BTreeSet::from([key(1), key(2)])).unwrap());
    });
}

#[test]
fn large_types_fit_the_stack() {
    #[derive(Relayout)]
    struct Fat<T, const N: usize> {
        data: [T; N],
        next: Option<Box<Fat<T, N>>>,
    }
    fn check<const N: usize>(expected_depth: usize) {
        let (bytes, depth) = deepest(|inner| Fat { data: [0u8; N], next: inner.map(Box::new) });
        assert_eq!(depth, expected_depth);
        read_every_way::<Fat<u8, N>>(&bytes);
        relayout::from_bytes::<Fat<i8, N>>(&bytes).unwrap();
    }
    on_small_stack(|| {
        check::<244>(257);
        check::<248>(128);
        check::<4096>(15);
    });
}

#[test]
fn an_upgrade_may_not_nest_deeper_than_the_limit() {
    #[derive(Relayout)]
    struct Pair<T> {
        next: T,
        id: u8,
    }
    #[derive(Relayout)]
    struct Old {
        next: Pair<Option<Box<Old>>>,
    }
    #[derive(Relayout)]
    struct Node {
        next: Option<Box<Node>>,
        #[relayout(default)]
        id: u8,
    }
    on_small_stack(|| {
        // Each stored level becomes two.
        let (bytes, _) = deepest(|inner| Old { next: Pair { next: inner.map(Box::new), id: 0 } });
        assert_eq!(relayout::from_bytes::<Node>(&bytes).err().map(|error| error.kind()), Some(ErrorKind::Limit));
    });
}

#[test]
fn boxed_defaults_count_against_the_memory_limit() {
    #[derive(Relayout)]
    struct Empty {}
    #[derive(Relayout)]
    struct Chunk {
        voxels: Box<[u8; 32_768]>,
    }
    let load = |rows| {
        let bytes = relayout::to_bytes(&Vec::from_iter((0..rows).map(|_| Empty {}))).unwrap();
        let archive = Archive::from_owned(bytes).unwrap().limits(Limits::new().memory(1 << 20, 0));
        archive.load::<Vec<Chunk>>("root").map(|chunks| chunks.len()).map_err(|error| error.kind())
    };
    assert_eq!((load(31), load(33)), (Ok(31), Err(ErrorKind::Limit)));
}

#[test]
fn text_costs_a_writer_what_it_costs_a_reader() {
    let names = vec![String::from("é"); 100];
    let exact = size_of::<Vec<String>>() + 100 * (size_of::<String>() + 2);
    let limits = |bytes: usize| Limits::new().memory(bytes as u64, 0);
    assert_eq!(Writer::new().limits(limits(exact - 1)).add("root", &names).unwrap_err().kind(), ErrorKind::Limit);
    let mut writer = Writer::new().limits(limits(exact));
    writer.add("root", &names).unwrap();
    let archive = Archive::from_owned(writer.finish().unwrap()).unwrap().limits(limits(exact));
    assert_eq!(archive.load::<Vec<String>>("root").unwrap(), names);
}
