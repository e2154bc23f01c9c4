//! How much a registry allocates.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use relayout::{Archive, Registry, Writer};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: both methods pass their arguments on to `System`, which meets the trait's requirements.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller promises that the layout's size is not zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller promises that `alloc`, and so `System`, returned the pointer for this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes that it takes to restore `count` unknown managers and then deal with each of them.
fn cost_of_managers(count: usize) -> usize {
    let mut writer = Writer::new();
    (0..count).for_each(|index| writer.add(&format!("old{index}"), &vec![0u32; 100]).unwrap());
    let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();

    let (before, mut registry) = (ALLOCATED.get(), <Registry>::new());
    registry.restore(&archive).unwrap();
    for index in 0..count {
        let (old, new) = (format!("old{index}"), format!("new{index}"));
        let list = Box::new(Vec::<u64>::new());
        match index % 4 {
            0 => assert!(!registry.insert(&old, list).unwrap().has_loss()),
            1 => assert!(!registry.alias(&new, &old).unwrap().insert(&new, list).unwrap().has_loss()),
            2 => assert!(registry.insert(&new, list).unwrap().has_loss()),
            _ => registry.discard(&old).unwrap(),
        }
    }
    assert_eq!(registry.carried().count(), count / 4);
    ALLOCATED.get() - before
}

#[test]
fn claiming_and_discarding_carried_managers_is_linear() {
    let (few, many) = (cost_of_managers(100), cost_of_managers(800));
    assert!(many < 9 * few, "{few} bytes for 100 managers, and {many} for 800");
}
