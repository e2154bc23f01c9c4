//! The executable's side of the hand-over.

use std::ffi::c_void;
use std::{fmt, ptr, slice};

use super::abi::{self, Entry, Request};
use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::upgrade::Policy;

/// Runs one build of a game at a time, and hands its state to the next.
///
/// `L` is whatever keeps a library loaded, such as a `libloading::Library`. The host drops it when
/// it has done with that build. A host stays on the thread that made it, so a game need not be `Send`.
///
/// ```no_run
/// use relayout::reload::{Entry, Host, SYMBOL};
///
/// let mut host = Host::new();
/// for path in ["./game-1.so", "./game-2.so"] {
///     // SAFETY: each file is a build of our own library, which calls `export_game!`.
///     let loaded = unsafe {
///         let library = libloading::Library::new(path)?;
///         let entry = *library.get::<Entry>(SYMBOL)?;
///         host.load(library, entry)
///     };
///     match loaded {
///         Ok(summary) => println!("{summary}"),
///         Err(error) => eprintln!("still on the old build: {error}"),
///     }
///     let frame = host.call(b"input")?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Host<L = ()> {
    build: Option<Build<L>>,
    /// The last complete snapshot.
    snapshot: Option<Bytes>,
    reply: Bytes,
    policy: Policy,
}

/// What a new build did with the state that it took over. `Display` prints its
/// [`Report`](crate::Report), and the managers that it carries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    text: String,
    has_loss: bool,
}

impl<L> Host<L> {
    /// A host with no state yet: its first build starts a new game.
    pub const fn new() -> Host<L> {
        Host { build: None, snapshot: None, reply: Bytes::new(), policy: Policy::Lenient }
    }

    /// A host whose first build takes over `snapshot`, such as one from an earlier run.
    pub const fn resuming(snapshot: Bytes) -> Host<L> {
        Host { build: None, snapshot: Some(snapshot), reply: Bytes::new(), policy: Policy::Lenient }
    }

    /// Sets the policy under which later builds take over the state. It starts as [`Policy::Lenient`], which resets
    /// the values that no rule converts. Under [`Policy::Standard`] such a [`load`](Host::load) fails instead, and the
    /// old build keeps them.
    pub fn set_policy(&mut self, policy: Policy) {
        self.policy = policy;
    }

    /// Starts a build, and hands it the state of the running one, or else the last snapshot. Only
    /// when it has accepted that is the old build stopped, and its library dropped.
    ///
    /// Fails if the old build cannot save, or if the new one cannot start, refuses the state or
    /// panics; with [`TooNew`](ErrorKind::TooNew) if it has another version of the hand-over, or is too
    /// old to follow the host's [policy](Host::set_policy). The new library is then dropped, the snapshot is kept,
    /// and the old build runs on.
    ///
    /// # Safety
    /// `entry` is the function that [`export_game!`](crate::export_game) made. Its library stays
    /// loaded until the host drops `library`, and nothing else needs its code after that: no thread
    /// that it started, and no callback that it gave away.
    pub unsafe fn load(&mut self, library: L, entry: Entry) -> Result<Summary> {
        if self.is_running() {
            self.snapshot()?;
        }
        let mut build = Build { entry, game: ptr::null_mut(), _library: library };
        build.send(abi::START, &[], &mut self.reply)?;
        let mut summary = Summary { text: "a new game".to_owned(), has_loss: false };
        if let Some(snapshot) = &self.snapshot {
            build.set_policy(self.policy, &mut self.reply)?;
            build.send(abi::RESTORE, snapshot, &mut self.reply)?;
            let (&loss, text) = self.reply.split_first().unwrap_or((&0, &[]));
            summary = Summary { text: String::from_utf8_lossy(text).into_owned(), has_loss: loss == 1 };
        }
        self.build = Some(build);
        Ok(summary)
    }

    /// Takes a snapshot, stops the running build, if any, and drops its library. Use it when the
    /// old build must be gone before the new one is loaded.
    ///
    /// Fails if the build cannot save, and then leaves it running.
    pub fn unload(&mut self) -> Result<()> {
        if self.is_running() {
            self.snapshot()?;
        }
        self.abandon();
        Ok(())
    }

    /// Stops the running build, if any, without saving it. The next one takes over the last
    /// snapshot instead. This is the way out when a build cannot save, or has spoilt its state.
    pub fn abandon(&mut self) {
        self.build = None;
    }

    /// Whether a build is running.
    pub fn is_running(&self) -> bool {
        self.build.is_some()
    }

    /// Passes bytes to the game, typically to run a frame, and returns those that it answers with.
    ///
    /// Fails with the game's own error, with [`Incompatible`](ErrorKind::Incompatible) if it panics,
    /// and with [`Misuse`](ErrorKind::Misuse) if no build is running. After a panic the build is
    /// still running, with its state as the panic left it.
    pub fn call(&mut self, input: &[u8]) -> Result<&[u8]> {
        let build = self.build.as_mut().ok_or_else(|| Error::new(ErrorKind::Misuse, "no build is running"))?;
        build.send(abi::CALL, input, &mut self.reply)?;
        Ok(&self.reply)
    }

    /// The state as an archive: a new snapshot if a build is running, or else the last one.
    ///
    /// Fails if the build cannot save, and then keeps the last snapshot; with
    /// [`Missing`](ErrorKind::Missing) if there is neither a build nor a snapshot.
    pub fn snapshot(&mut self) -> Result<&[u8]> {
        if let Some(build) = &mut self.build {
            let mut fresh = Bytes::new();
            build.send(abi::SNAPSHOT, &[], &mut fresh)?;
            self.snapshot = Some(fresh);
        }
        self.snapshot.as_deref().ok_or_else(|| Error::new(ErrorKind::Missing, "no build has saved its state yet"))
    }
}

impl<L> Default for Host<L> {
    fn default() -> Self {
        Host::new()
    }
}

impl<L> fmt::Debug for Host<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let snapshot_len = self.snapshot.as_ref().map(|snapshot| snapshot.len());
        f.debug_struct("Host").field("is_running", &self.is_running()).field("snapshot_len", &snapshot_len).finish()
    }
}

impl Summary {
    /// Whether any change lost something.
    pub fn has_loss(&self) -> bool {
        self.has_loss
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A loaded library and its game. Invariant: `entry` is as `Host::load` requires.
struct Build<L> {
    entry: Entry,
    game: *mut c_void,
    /// This field is dropped after `Build::drop` has stopped the game, so the code is still loaded then.
    _library: L,
}

impl<L> Build<L> {
    /// Tells a game that was just started which policy to restore under. Fails unless it will.
    fn set_policy(&mut self, policy: Policy, reply: &mut Bytes) -> Result<()> {
        if policy == Policy::Lenient {
            return Ok(());
        }
        self.send(abi::SET_POLICY, &[abi::encode_policy(policy)], reply).map_err(|error| {
            if error.kind() != ErrorKind::Misuse {
                return error;
            }
            let message = format_args!(
                "the host asks for `Policy::{policy:?}`, and the library's version of relayout restores only under \
                 `Policy::Lenient`; build the library with the host's version"
            );
            Error::new(ErrorKind::TooNew, message)
        })
    }

    fn send(&mut self, command: u32, input: &[u8], reply: &mut Bytes) -> Result<()> {
        reply.truncate(0);
        let mut request = Request {
            command,
            game: self.game,
            input: input.as_ptr(),
            input_len: input.len(),
            reply: append,
            sink: ptr::from_mut(reply).cast(),
        };
        // SAFETY: by the invariant of `Build`, `entry` is the exported function of a library that is
        // still loaded. It requires what `serve` lists. The request is a local that nothing else uses.
        // `input` is borrowed for the whole call. `append` expects a `Bytes` as its sink, and `reply`
        // is one. `game` is null or what this same library set, since `STOP` sets it to null; and it is
        // used on the thread that made it, because a raw pointer makes `Build` neither `Send` nor
        // `Sync`.
        let status = unsafe { (self.entry)(abi::VERSION, (&raw mut request).cast()) };
        self.game = request.game;
        if status == abi::DONE { Ok(()) } else { Err(abi::decode_error(status, reply)) }
    }
}

impl<L> Drop for Build<L> {
    /// A build that failed to start is told to stop too, since it may have cached schemas.
    fn drop(&mut self) {
        let had_started = !self.game.is_null();
        if let Err(error) = self.send(abi::STOP, &[], &mut Bytes::new())
            && had_started
        {
            log::warn!(target: "relayout", "while stopping a build: {error}");
        }
    }
}

/// Appends bytes from the library to the host's reply buffer.
///
/// # Safety
/// `sink` must be the reply buffer of the `send` in progress, and `bytes` must point to `len` readable
/// bytes outside that buffer.
unsafe extern "C" fn append(sink: *mut c_void, bytes: *const u8, len: usize) -> bool {
    // SAFETY: the caller promises that `sink` is the `Bytes` that `send` borrowed exclusively, and
    // `send` does not touch it until the library returns.
    let sink = unsafe { &mut *sink.cast::<Bytes>() };
    // SAFETY: the caller promises `len` readable bytes. They lie outside `sink`, so growing `sink`
    // neither moves nor changes them.
    sink.extend(unsafe { slice::from_raw_parts(bytes, len) }).is_ok()
}
