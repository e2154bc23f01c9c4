//! Keeps an older save from replacing a newer one, whichever threads of the process write them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::Result;

struct Ledger {
    next: u64,
    /// The numbers of the tickets that exist.
    open: BTreeSet<u64>,
    /// The newest ticket that has replaced each file. A file is listed only while an older ticket exists.
    replaced: BTreeMap<PathBuf, u64>,
}

/// This is never held during a call to the system, so taking a ticket does not wait for the disk.
static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { next: 0, open: BTreeSet::new(), replaced: BTreeMap::new() });
/// This is held while a save is put in its place.
static TURN: Mutex<()> = Mutex::new(());

/// Locks a mutex whose data is valid even after a panic.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The place of one save among all the saves of the process. A save that takes its ticket later is newer.
#[derive(PartialEq, PartialOrd)]
pub(super) struct Ticket(u64);

impl Ticket {
    pub fn new() -> Ticket {
        let mut ledger = lock(&LEDGER);
        let number = ledger.next;
        ledger.next += 1;
        ledger.open.insert(number);
        Ticket(number)
    }

    /// Takes a ticket if any other save has one. Otherwise no older save is under way.
    pub fn if_contested() -> Option<Ticket> {
        let is_contested = !lock(&LEDGER).open.is_empty();
        is_contested.then(Ticket::new)
    }

    /// Calls `replace` to replace the file `target`, unless a newer save has done so. Returns whether it was called.
    pub fn in_turn(self, target: &Path, replace: impl FnOnce() -> Result<()>) -> Result<bool> {
        let _turn = lock(&TURN);
        let before = identity(target);
        if lock(&LEDGER).replaced.get(&before).is_some_and(|&newest| newest > self.0) {
            return Ok(false);
        }
        replace()?;
        // Where file names ignore case, the file may now have another spelling.
        let after = identity(target);
        lock(&LEDGER).replaced.extend([(before, self.0), (after, self.0)]);
        Ok(true)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut ledger = lock(&LEDGER);
        ledger.open.remove(&self.0);
        // Every allocation is freed with the last ticket, so that a library that is unloaded leaks nothing.
        match ledger.open.first().copied() {
            Some(oldest) if oldest > self.0 => ledger.replaced.retain(|_, &mut newest| newest > oldest),
            Some(_) => {}
            None => (ledger.open, ledger.replaced) = Default::default(),
        }
    }
}

/// The one spelling of an absolute path, whose file need not exist.
fn identity(target: &Path) -> PathBuf {
    let by_folder = || Some(fs::canonicalize(target.parent()?).ok()?.join(target.file_name()?));
    fs::canonicalize(target).ok().or_else(by_folder).unwrap_or_else(|| target.to_owned())
}
