//! No uninitialised memory reaches a save.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use relayout::{Relayout, Writer};

use crate::support::{child, slot};

#[derive(Relayout)]
struct Padded(u8, u64, u16);

/// Laid out in memory as it is stored, so that copying it whole would be tempting.
#[derive(Relayout)]
#[repr(C)]
struct Ordered(u8, u32, u8);

#[derive(Relayout)]
enum Shape {
    Point,
    Small(u8),
    Large(u8, u128),
}

fn add_rows<T: Relayout>(writer: &mut Writer<'_>, name: &str, row: impl Fn(u8) -> T) {
    // Few rows are written one by one, and many in bulk.
    for len in [1, 3, 1500] {
        writer.add(&format!("{len} {name}"), &Vec::from_iter((0..len).map(|index| row(index as u8)))).unwrap();
    }
}

/// Valgrind checks each byte that is handed to the kernel.
fn save_padded_rows(path: &Path) {
    for writer in [Writer::create(path).unwrap(), Writer::new()] {
        let mut writer = writer.checksums(false);
        add_rows(&mut writer, "padded", |n| Padded(n, 2, 3));
        add_rows(&mut writer, "ordered", |n| [Ordered(n, 2, 3), Ordered(4, 5, 6)]);
        add_rows(&mut writer, "options", |n| (n % 2 == 0).then_some(Padded(n, 2, 3)));
        add_rows(&mut writer, "pointers", |n| (n, "x".repeat(usize::from(n % 12)), Box::new(Padded(n, 2, 3))));
        add_rows(&mut writer, "enums", |n| match n % 3 {
            0 => Shape::Point,
            1 => Shape::Small(n),
            _ => Shape::Large(n, 1),
        });
        #[cfg(feature = "glam-0_34")]
        add_rows(&mut writer, "vectors", |n| (n, glam_0_34::Vec3A::ONE));
        File::create(path.with_extension("copy")).unwrap().write_all(&writer.finish().unwrap()).unwrap();
    }
}

#[test]
#[cfg_attr(emulated, ignore = "Valgrind cannot run a program for another processor")]
fn valgrind_finds_no_uninitialised_byte() {
    if let Some(path) = child::argument() {
        return save_padded_rows(&path);
    } else if child::lacks("valgrind") {
        return;
    }
    let (_folder, path) = slot();
    let valgrind = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=no"];
    child::assert_passes(&mut child::command(&valgrind, "padding::valgrind_finds_no_uninitialised_byte", &path));
    assert_eq!(relayout::Archive::open(&path).unwrap().load::<Vec<Padded>>("1500 padded").unwrap().len(), 1500);
}
