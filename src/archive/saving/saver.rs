//! Writes saves on a thread of its own.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

use super::handle::Progress;
use super::{SaveHandle, SaveSlot};
use crate::archive::order::{Ticket, lock};
use crate::archive::writer::Snapshot;
use crate::archive::{Compression, Writer};
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::thread::Thread;

const DEFAULT_BACKLOG: usize = 256 << 20;
/// The most saves that wait, however small they are. It keeps the search for a save of the same slot short.
const MAX_WAITING: usize = 1024;
/// How many buffers are kept for later snapshots. With two, one can be filled while the other is written.
const SPARE_BUFFERS: usize = 2;

/// Saves in the background, so that the game's thread only copies its state into memory.
///
/// One thread adds the checksums, compresses, writes, keeps the backups and syncs. A newer save of a slot never loses to
/// an older one. Dropping the saver finishes every save and ends the thread, so drop it before the process exits.
/// Where no thread can be started, [`save`](Saver::save) does the work itself.
/// [Autosave and backups](crate::manual::autosave) has the details.
///
/// ```
/// use relayout::{SaveSlot, Saver};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("auto.rly");
/// let (saver, slot) = (Saver::new(), SaveSlot::new(path).backups(2));
///
/// let mut writer = saver.writer();
/// writer.add("gold", &250u32)?;
/// let saving = saver.save(&slot, writer);
///
/// // A game would call `saving.poll()` in each frame instead.
/// saving.wait()?;
/// assert_eq!(slot.open()?.archive.load::<u32>("gold")?, 250);
/// # Ok::<(), relayout::Error>(())
/// ```
pub struct Saver {
    shared: Arc<Shared>,
    thread: Option<Thread>,
    choose: Choose,
    backlog: usize,
}

type Choose = Arc<dyn Fn(&str) -> Compression + Send + Sync>;

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    /// Signals that a job was added or taken, or that the saver is being dropped.
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Job>,
    /// Sorted by capacity, with the largest last.
    spare: Vec<Bytes>,
    is_closing: bool,
}

struct Job {
    slot: SaveSlot,
    snapshot: Snapshot,
    ticket: Ticket,
    choose: Choose,
    progress: Arc<Progress>,
}

impl Saver {
    /// Starts the thread. The saver compresses nothing until [`compression`](Saver::compression) says so.
    pub fn new() -> Saver {
        let shared = Arc::<Shared>::default();
        let theirs = Arc::clone(&shared);
        let thread = Thread::spawn(move || theirs.work());
        Saver { shared, thread, choose: Arc::new(|_| Compression::None), backlog: DEFAULT_BACKLOG }
    }

    /// Chooses the compression of each manager by its name. The function runs on the saver's thread.
    ///
    /// A manager is left as it is if it is compressed already, or if [`Writer::add_compressed`] would not compress it.
    #[must_use]
    pub fn compression(mut self, choose: impl Fn(&str) -> Compression + Send + Sync + 'static) -> Saver {
        self.choose = Arc::new(choose);
        self
    }

    /// Sets how much memory the saves that wait for the thread may take together. The default is 256 MiB. One save may
    /// always wait, however large it is.
    #[must_use]
    pub fn backlog(mut self, bytes: usize) -> Saver {
        self.backlog = bytes;
        self
    }

    /// A writer for a snapshot. It computes no checksums, and reuses the buffer of an earlier save.
    pub fn writer<'a>(&self) -> Writer<'a> {
        Writer::reusing(lock(&self.shared.queue).spare.pop().unwrap_or_default()).checksums(false)
    }

    /// Finishes a writer to memory, and hands its archive to the thread. The handle gives any error.
    ///
    /// If a save of the same slot is still waiting, this one takes its place. The call waits only while saves of other
    /// slots fill the [`backlog`](Saver::backlog).
    pub fn save(&self, slot: &SaveSlot, writer: Writer<'_>) -> SaveHandle {
        self.enqueue(slot, writer).unwrap_or_else(SaveHandle::failed)
    }

    fn enqueue(&self, slot: &SaveSlot, writer: Writer<'_>) -> Result<SaveHandle> {
        let (snapshot, slot, choose) = (writer.into_snapshot()?, slot.absolute()?, Arc::clone(&self.choose));
        let mut job = Job { slot, snapshot, ticket: Ticket::new(), choose, progress: Arc::default() };
        if self.thread.is_none() {
            let handle = job.progress.handle();
            self.shared.run(job);
            return Ok(handle);
        }
        let mut queue = self.shared.wait_until(|queue| queue.has_room(&job, self.backlog));
        let Some(waiting) = queue.waiting.iter_mut().find(|waiting| waiting.is_older_save_of(&job)) else {
            let handle = job.progress.handle();
            queue.waiting.push_back(job);
            self.shared.changed.notify_all();
            return Ok(handle);
        };
        job.progress = Arc::clone(&waiting.progress);
        let handle = job.progress.handle();
        let replaced = mem::replace(waiting, job);
        queue.recycle(replaced.snapshot.bytes);
        Ok(handle)
    }
}

impl Job {
    /// Two spellings of one path count as two slots here. Their tickets still keep them in order.
    fn is_older_save_of(&self, newer: &Job) -> bool {
        self.slot.path() == newer.slot.path() && self.ticket < newer.ticket
    }
}

impl Queue {
    fn has_room(&self, job: &Job, backlog: usize) -> bool {
        let others = self.waiting.iter().filter(|waiting| !waiting.is_older_save_of(job));
        let (count, bytes) = others.fold((0, job.snapshot.bytes.capacity()), |(count, bytes), other| {
            (count + 1, bytes.saturating_add(other.snapshot.bytes.capacity()))
        });
        count == 0 || (count < MAX_WAITING && bytes <= backlog)
    }

    fn recycle(&mut self, buffer: Bytes) {
        self.spare.push(buffer);
        self.spare.sort_unstable_by_key(Bytes::capacity);
        self.spare.drain(..self.spare.len().saturating_sub(SPARE_BUFFERS));
    }
}

impl Shared {
    fn wait_until(&self, is_ready: impl Fn(&Queue) -> bool) -> MutexGuard<'_, Queue> {
        self.changed.wait_while(lock(&self.queue), |queue| !is_ready(queue)).unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        loop {
            let next = self.wait_until(|queue| queue.is_closing || !queue.waiting.is_empty()).waiting.pop_front();
            let Some(job) = next else { return };
            self.changed.notify_all();
            // `run` reports a panic in the save. One in the logger, or in the drop of a closure, must not end the thread.
            let _ = catch_unwind(AssertUnwindSafe(|| self.run(job)));
        }
    }

    fn run(&self, Job { slot, snapshot, ticket, choose, progress }: Job) {
        let save = || slot.commit(snapshot.write(slot.create()?, &*choose)?, ticket);
        let result = catch_unwind(AssertUnwindSafe(save)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Error::custom(format_args!("the save panicked: {}", text.unwrap_or("no message"))).in_file(slot.path()))
        });
        // The buffer goes back first, so that whoever sees the result finds it there.
        lock(&self.queue).recycle(snapshot.bytes);
        progress.finish(result);
    }
}

impl Default for Saver {
    fn default() -> Saver {
        Saver::new()
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        lock(&self.shared.queue).is_closing = true;
        self.shared.changed.notify_all();
        if let Some(thread) = self.thread.take() {
            thread.join();
        }
    }
}

impl fmt::Debug for Saver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waiting = lock(&self.shared.queue).waiting.len();
        f.debug_struct("Saver").field("waiting", &waiting).finish_non_exhaustive()
    }
}
