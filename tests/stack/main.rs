//! Whatever lives on the heap is saved, loaded and upgraded on a small stack. A failure aborts the process.
//!
//! The stack that code needs depends on the profile, so `.ci/stack` runs this suite with `--release` too.

mod deep;
mod holders;
mod large;
mod panics;
#[cfg(feature = "slotmap-1")]
mod slots;
mod user_code;

use std::thread;

use relayout::{Archive, Policy, Relayout, Report, Result};

fn on_stack<R: Send>(kib: usize, work: impl FnOnce() -> R + Send) -> R {
    let builder = thread::Builder::new().stack_size(kib << 10);
    thread::scope(|scope| builder.spawn_scoped(scope, work).unwrap().join().unwrap())
}

/// Runs the test's own code, which passes the large values through the stack.
fn on_large_stack<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    on_stack(256 << 10, work)
}

/// Runs the library on half the stack of a Windows program's main thread. The other half is the game's.
fn on_small_stack<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    on_stack(512, work)
}

/// Counts the events of a walk.
struct Events(usize);

impl relayout::visit::Visitor for Events {
    fn scalar(&mut self, _: relayout::visit::Scalar<'_>) -> Result<()> {
        self.0 += 1;
        Ok(())
    }
}

/// Saves `old` and reads it as an `N` in every way, on a small stack. Returns what loaded.
fn convert<O: Relayout + Sync, N: Relayout + Send>(old: &O, policy: Policy) -> Result<(N, Report)> {
    on_small_stack(|| {
        let archive = Archive::from_owned(relayout::to_bytes(old)?)?.policy(policy);
        archive.verify()?;
        let (mut live, mut stored) = (Events(0), Events(0));
        relayout::visit::visit(old, &mut live)?;
        archive.value("root")?.visit(&mut stored)?;
        assert_eq!(live.0, stored.0);

        let (mut new, report) = archive.load_with::<N>("root", policy)?;
        let first = relayout::to_bytes(&new)?;
        assert_eq!(archive.load_into("root", &mut new)?, report);
        assert!(*relayout::to_bytes(&new)? == *first);
        assert_eq!(*archive.view::<N>("root")?.report(), report);
        assert!(*relayout::to_bytes(&archive.value("root")?.load::<N>()?)? == *first);
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, archive.as_bytes())?;
        let file = relayout::ArchiveFile::open(&file)?.policy(policy);
        assert!(*relayout::to_bytes(&file.load::<N>("root")?)? == *first);
        Ok((new, report))
    })
}

/// The same for an edit that loses nothing, or for no edit.
#[track_caller]
fn keep<N: Relayout + Send>(old: &(impl Relayout + Sync)) -> N {
    convert(old, Policy::Strict).unwrap().0
}
