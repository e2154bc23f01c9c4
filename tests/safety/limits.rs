//! Each limit at its value and one past, on every path.

use std::thread;

use relayout::{Archive, Bytes, ErrorKind, Limits, Relayout, Result, Writer};

use crate::support::{assert_fails, slot};

/// Recursive types, whose `nested` makes a value that is so many levels deep.
macro_rules! recursive {
    ($module:ident, $number:ty) => {
        #[allow(dead_code, reason = "only the old types are built")]
        pub mod $module {
            use std::collections::{BTreeMap, HashMap};

            use relayout::Relayout;

            #[derive(Relayout)]
            pub struct Link {
                next: Option<Box<Link>>,
                number: $number,
            }

            #[derive(Relayout)]
            pub struct Tree(Vec<Tree>, $number);

            #[derive(Relayout)]
            pub enum Json {
                Number($number),
                List(Vec<Json>),
                Sorted(BTreeMap<String, Json>),
                Hashed(HashMap<String, Json>),
            }

            /// Each field adds to the frames of a dev build.
            #[derive(Relayout, Default)]
            pub struct Wide {
                next: Option<Box<Wide>>,
                number: $number,
                f0: String,
                f1: String,
                f2: String,
                f3: String,
                f4: String,
                f5: String,
                f6: String,
                f7: String,
                f8: String,
                f9: String,
                f10: String,
                f11: String,
                f12: String,
                f13: String,
                f14: String,
                f15: String,
                f16: String,
                f17: String,
                f18: String,
                f19: String,
            }

            impl Wide {
                pub fn nested(levels: usize) -> Wide {
                    (0..levels)
                        .fold(Wide::default(), |inner, _| Wide { next: Some(Box::new(inner)), ..Wide::default() })
                }
            }

            impl Link {
                pub fn nested(levels: usize) -> Link {
                    let link = |next| Link { next, number: 0 };
                    (0..levels).fold(link(None), |inner, _| link(Some(Box::new(inner))))
                }
            }

            impl Tree {
                /// The innermost list is a level, though it is empty.
                pub fn nested(levels: usize) -> Tree {
                    (1..levels).fold(Tree(vec![], 0), |inner, _| Tree(vec![inner], 0))
                }
            }

            impl Json {
                pub fn sorted(levels: usize) -> Json {
                    (0..levels).fold(Json::Number(0), |inner, _| Json::Sorted([(String::new(), inner)].into()))
                }

                pub fn hashed(levels: usize) -> Json {
                    (0..levels).fold(Json::Number(0), |inner, _| Json::Hashed([(String::new(), inner)].into()))
                }
            }
        }
    };
}

recursive!(old, u8);
recursive!(new, u32);

fn write(value: &impl Relayout, limits: Limits) -> Result<Bytes> {
    let (_folder, path) = slot();
    let [to_memory, to_file] = [Writer::new(), Writer::create(&path).unwrap()].map(|writer| {
        let mut writer = writer.limits(limits);
        writer.add("root", value)?;
        writer.finish()
    });
    assert_eq!(to_file.is_ok(), to_memory.is_ok());
    to_memory
}

#[track_caller]
fn assert_outcome<T>(path: &str, result: Result<T>, failure: Option<(ErrorKind, &str)>) {
    println!("{path}");
    match failure {
        Some((kind, words)) => assert_fails(result, kind, words),
        None => drop(result.unwrap()),
    }
}

/// Reads a stored `Old` on every path. All of them succeed, or all fail alike.
#[track_caller]
pub fn assert_reads<Old: Relayout, New: Relayout>(bytes: &[u8], limits: Limits, failure: Option<(ErrorKind, &str)>) {
    let archive = Archive::from_bytes(bytes).unwrap().limits(limits);
    assert_outcome("verify", archive.verify(), failure);
    assert_outcome("view", archive.view::<Old>("root").map(|view| format!("{view:?}")), failure);
    assert_outcome("load", archive.load::<Old>("root"), failure);
    assert_outcome("upgrade", archive.load::<New>("root"), failure);
    assert_outcome("upgraded view", archive.view::<New>("root"), failure);
    assert_outcome("value", archive.value("root").map(|value| format!("{value:?}")), failure);
    assert_outcome("load of a value", archive.value("root").and_then(|value| value.load::<New>()), failure);
    if let Ok(mut value) = archive.load::<Old>("root") {
        archive.load_into("root", &mut value).unwrap();
    }
}

/// `enough` lets `value` through on every path, and `short` on none.
#[track_caller]
fn assert_bound<Old: Relayout, New: Relayout>(value: &Old, enough: Limits, short: Limits, words: &str) {
    let bytes = write(value, enough).unwrap();
    assert_reads::<Old, New>(&bytes, enough, None);
    assert_fails(write(value, short), ErrorKind::Limit, words);
    assert_reads::<Old, New>(&bytes, short, Some((ErrorKind::Limit, words)));
}

#[test]
fn the_default_depth_is_256_and_fits_a_two_mebibyte_stack() {
    fn check<Old: Relayout, New: Relayout>(nested: fn(usize) -> Old) {
        let limits = Limits::new();
        assert_bound::<Old, New>(&nested(256), limits, limits.depth(255), "Limits::depth");
        assert_bound::<Old, New>(&nested(257), limits.depth(257), limits, "Limits::depth");
    }
    let all = || {
        check::<_, new::Link>(old::Link::nested);
        check::<_, new::Tree>(old::Tree::nested);
        check::<_, new::Json>(old::Json::sorted);
        check::<_, new::Json>(old::Json::hashed);
        check::<_, new::Wide>(old::Wide::nested);
    };
    thread::Builder::new().stack_size(2 << 20).spawn(all).unwrap().join().unwrap();
}

#[test]
fn the_size_of_a_manager() {
    // The larger streams to the file.
    for rows in [100, 100_000] {
        let limit = |bytes| Limits::new().manager_bytes(bytes);
        let (value, len) = (vec![1u32; rows], 4 * rows + 8);
        assert_bound::<_, Box<[u32]>>(&value, limit(len), limit(len - 1), "at most");
    }
    let limit = |bytes| Limits::new().manager_bytes(bytes);
    assert_bound::<_, Vec<u16>>(&vec![1u32; 100], limit(408), limit(407), "at most 407 bytes");
}

#[test]
fn the_size_of_a_schema() {
    let limit = |bytes| Limits::new().schema_bytes(bytes);
    // The count, a list with its child, and a number.
    assert_bound::<_, Vec<u16>>(&vec![1u8], limit(4 + 5 + 1), limit(9), "Limits::schema_bytes");
}

#[test]
fn the_number_of_managers_and_the_length_of_a_name() {
    let mut writer = Writer::new();
    assert_fails(writer.add(&"n".repeat(65_536), &0u8), ErrorKind::Limit, "65,535 bytes");
    writer.add(&"n".repeat(65_535), &0u8).unwrap();
    for index in 1..65_535u16 {
        writer.add(&index.to_string(), &index).unwrap();
    }
    assert_fails(writer.add("one more", &0u8), ErrorKind::Limit, "65535 managers");
    let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();
    assert_eq!((archive.managers().len(), archive.load::<u16>("65534").unwrap()), (65_535, 65_534));
}

/// `run` passes with a memory limit of `cost` bytes, and not with one less.
#[track_caller]
fn assert_costs<T>(cost: usize, run: impl Fn(Limits) -> Result<T>) {
    run(Limits::new().memory(cost as u64, 0)).unwrap();
    assert_fails(run(Limits::new().memory(cost as u64 - 1, 0)), ErrorKind::Limit, "Limits::memory");
}

#[test]
fn the_memory_of_a_load() {
    let (value, list) = (vec![1u32; 1000], size_of::<Vec<u32>>());
    let bytes = relayout::to_bytes(&value).unwrap();
    let open = |limits| Archive::from_bytes(&bytes).unwrap().limits(limits);
    assert_costs(list + 4000, |limits| write(&value, limits));
    assert_costs(list + 4000, |limits| open(limits).load::<Vec<u32>>("root"));
    assert_costs(list + 4000, |limits| open(limits).load_into("root", &mut vec![0u32]));
    // An upgrade spends what the new type allocates.
    assert_costs(list + 8000, |limits| open(limits).load::<Vec<u64>>("root"));
    assert_costs(list + 8000, |limits| open(limits).view::<Vec<u64>>("root").map(drop));
    assert_costs(list + 8000, |limits| open(limits).value("root")?.load::<Vec<u64>>());

    // The factor multiplies the 4008 stored bytes.
    let with_base = |base: usize| open(Limits::new().memory(base as u64, 1)).load::<Vec<u32>>("root");
    assert_eq!(with_base(list - 8).unwrap(), value);
    assert_fails(with_base(list - 9), ErrorKind::Limit, "Limits::memory");
    assert_eq!(Limits::new().memory(256 << 20, 64), Limits::new());
}

#[test]
fn the_work_on_values_of_no_size() {
    let value = vec![(); 1000];
    let bytes = relayout::to_bytes(&value).unwrap();
    let open = |limits| Archive::from_bytes(&bytes).unwrap().limits(limits);
    assert_costs(8000, |limits| open(limits).view::<Vec<()>>("root").map(drop));
    assert_costs(8000, |limits| open(limits).value("root").map(drop));
    assert_costs(8000 + size_of::<Vec<()>>(), |limits| open(limits).load::<Vec<()>>("root"));
    assert_costs(8000 + size_of::<Vec<()>>(), |limits| write(&value, limits));
}

#[cfg(all(feature = "lz4", feature = "zstd"))]
#[test]
fn unpacking_spends_memory_and_the_writer_allows_for_it() {
    use relayout::Compression::{Lz4, Zstd};

    // Zeros shrink as far as anything can.
    let (value, blob) = (vec![0u8; 4 << 20], (4 << 20) + 8);
    let load = blob + size_of::<Vec<u8>>() + value.len();
    for (compression, name) in [(Lz4, "lz4"), (Zstd(3), "zstd")] {
        let packed = |limits| {
            let mut writer = Writer::new().limits(limits);
            writer.add_compressed("root", &value, compression).unwrap();
            Archive::from_owned(writer.finish().unwrap()).unwrap().limits(limits)
        };
        let archive = packed(Limits::new().memory(load as u64, 0));
        assert_eq!(archive.manager("root").unwrap().compression(), Some(name));
        let open = |limits| Archive::from_bytes(archive.as_bytes()).unwrap().limits(limits);
        assert_costs(blob, |limits| open(limits).view::<Vec<u8>>("root").map(drop));
        assert_costs(load, |limits| open(limits).load::<Vec<u8>>("root"));

        let archive = packed(Limits::new().memory(load as u64 - 1, 0));
        assert_eq!(archive.manager("root").unwrap().compression(), Some("none"));
        assert!(archive.load::<Vec<u8>>("root").unwrap() == value);
    }
}
