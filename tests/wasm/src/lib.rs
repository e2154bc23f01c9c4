//! Checks of the library on a 32-bit target. `run.mjs` calls `check`, and a panic fails it.

#[path = "../../spec/golden_values.rs"]
mod golden_values;
#[path = "../../spec/portable.rs"]
mod portable;

use std::fmt::Debug;
use std::num::NonZero;

use golden_values::GOLDENS;
use relayout::{Archive, ErrorKind, Relayout};

const _: () = assert!(usize::BITS == 32, "build this for wasm32-unknown-unknown");

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    fn print(text: *const u8, len: usize);
}

fn say(text: &str) {
    // SAFETY: the host only reads these bytes, during the call.
    unsafe { print(text.as_ptr(), text.len()) };
}

/// Runs every check.
#[unsafe(no_mangle)]
pub extern "C" fn check() {
    std::panic::set_hook(Box::new(|panic| say(&panic.to_string())));
    for golden in GOLDENS {
        golden.check_reading();
        assert!(golden.is_compressed() || golden.write() == golden.bytes, "{} is written differently", golden.name);
        say(&format!("ok: golden archive {}", golden.name));
    }

    portable::check_bytes();
    say("ok: the same bytes as on other platforms");

    assert_eq!(reload::<usize>(&u64::from(u32::MAX)).unwrap(), usize::MAX);
    assert_eq!(reload::<isize>(&i64::from(i32::MIN)).unwrap(), isize::MIN);
    let wide = (1u64 << 32) + 7;
    is_refused::<usize>(&wide);
    is_refused::<isize>(&(i64::from(i32::MIN) - 1));
    is_refused::<NonZero<usize>>(&NonZero::new(wide).unwrap());
    // Enough rows for a bulk copy, and then the same through an upgrade.
    is_refused::<Vec<usize>>(&vec![wide; 5000]);
    is_refused::<Vec<(u8, [usize; 2])>>(&vec![(1u8, [0, wide]); 5000]);
    is_refused::<Vec<(u16, usize)>>(&vec![(1u8, wide); 5000]);
    say("ok: a usize above 32 bits is refused");

    let saver = relayout::Saver::new();
    let saving = saver.save(&relayout::SaveSlot::new("/slot.rly"), saver.writer());
    assert_eq!(saving.poll().unwrap().unwrap_err().kind(), ErrorKind::Io);
    say("ok: a saver with no thread and no files gives an error");

    let zstd = Archive::from_bytes(include_bytes!("../../../format-spec/golden/zstd.rly")).unwrap();
    if !cfg!(feature = "zstd") {
        let error = zstd.load::<Vec<u32>>("tiles").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooNew);
        assert!(error.to_string().contains("the feature `zstd`"), "{error}");
        assert_eq!(zstd.load::<u8>("turn").unwrap(), 12);
        say("ok: a missing compression feature is named");
    }
}

fn reload<T: Relayout>(stored: &impl Relayout) -> relayout::Result<T> {
    relayout::from_bytes(&relayout::to_bytes(stored).unwrap())
}

#[track_caller]
fn is_refused<T: Relayout + Debug>(stored: &impl Relayout) {
    let error = reload::<T>(stored).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible, "{error}");
}
