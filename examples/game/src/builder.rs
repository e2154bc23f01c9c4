//! Builds `logic` in the background: at once, and again whenever its source changes.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use std::{env, fs, thread};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tempfile::TempDir;

use crate::Result;

/// Editors save a file in several steps.
const QUIET: Duration = Duration::from_millis(50);

/// Gives the path of each new build. They all differ, since the system's loader answers a path
/// that is already loaded with the old code.
pub struct Builder {
    builds: Receiver<Result<PathBuf>>,
    _watcher: RecommendedWatcher,
    _copies: TempDir,
}

impl Builder {
    pub fn start() -> Result<Builder> {
        let (changed, changes) = channel();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let is_source = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "rs");
            // The compiler's own reading of the source is an event too.
            if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(is_source)) {
                let _ = changed.send(());
            }
        })?;
        watcher.watch(&source(), RecursiveMode::Recursive)?;

        let executable = env::current_exe()?;
        let target = executable.ancestors().nth(2).ok_or("run the game with `cargo run`")?.to_owned();
        // Not in the system's temporary folder, which may forbid running code.
        let copies = TempDir::with_prefix_in("game-builds-", &target)?;
        let folder = copies.path().to_owned();
        let (built, builds) = channel();
        thread::spawn(move || {
            for number in 1u64.. {
                let copy = folder.join(format!("{number}{DLL_SUFFIX}"));
                if built.send(build(&target, &copy).map(|()| copy)).is_err() || changes.recv().is_err() {
                    break;
                }
                while changes.recv_timeout(QUIET).is_ok() {}
            }
        });
        Ok(Builder { builds, _watcher: watcher, _copies: copies })
    }

    /// Waits for the next build.
    pub fn wait(&self) -> Result<Result<PathBuf>> {
        Ok(self.builds.recv()?)
    }

    /// The next build, if it has finished.
    pub fn poll(&self) -> Option<Result<PathBuf>> {
        self.builds.try_recv().ok()
    }
}

/// The folder that is watched.
pub fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("logic").join("src")
}

fn build(target: &Path, copy: &Path) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--package", "relayout-game-logic", "--target-dir"]).arg(target).current_dir(source());
    if !cargo.status()?.success() {
        return Err("the game does not compile".into());
    }
    fs::copy(target.join("debug").join(format!("{DLL_PREFIX}relayout_game_logic{DLL_SUFFIX}")), copy)?;
    Ok(())
}
