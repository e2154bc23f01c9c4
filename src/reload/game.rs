//! The library's side of the hand-over.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, ptr, slice};

use super::abi::{self, Request};
use crate::archive::{Archive, Writer};
use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Escaped, Result};
use crate::limits::out_of_memory;
use crate::registry::{Persist, Registry};
use crate::typed::clear_cache;
use crate::upgrade::{Action, Policy, Report};

/// Exports a game from a `cdylib`, as the function `relayout_reload` that a
/// [`Host`](crate::reload::Host) calls. Use it once in a library.
///
/// | form | its arguments |
/// | --- | --- |
/// | `export_game!(managers, update)` | `fn() -> Result<Registry<M>>`, and `fn(&mut Registry<M>, &[u8], &mut Vec<u8>) -> Result<()>` to answer [`Host::call`](crate::reload::Host::call) |
/// | `export_game!(new)` | `fn() -> Result<G>`, where `G` is a [`Game`](crate::reload::Game) |
///
/// A panic in any of them reaches the host as an error, unless the library is built with
/// `panic = "abort"`. The [`reload`](crate::reload) module has an example.
#[macro_export]
macro_rules! export_game {
    ($managers:expr, $update:expr $(,)?) => {
        $crate::export_game!(|| $crate::reload::__registry_game($managers, $update));
    };
    ($new:expr $(,)?) => {
        /// The entry point for hot reloading.
        ///
        /// # Safety
        /// Only a `relayout::reload::Host` may call it.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn relayout_reload(version: u32, request: *mut ::core::ffi::c_void) -> u32 {
            // The user's expression gets a safe function of its own. That keeps it out of the `unsafe`
            // block, and delays it until `__serve` is ready to catch a panic.
            #[allow(clippy::redundant_closure_call)]
            fn __relayout_new() -> $crate::Result<impl $crate::reload::Game> {
                ($new)()
            }
            // SAFETY: `__serve` requires a request as a `Host` makes it, and only a `Host` may call
            // this function.
            unsafe { $crate::reload::__serve(version, request, __relayout_new) }
        }
    };
}

/// The state of a reloadable library. Implement it when a plain [`Registry`] is not enough: when the
/// state needs a context, has handles to rebuild, or is the world of an ECS.
///
/// An error or a panic in any method reaches the [`Host`](super::Host) as an error.
pub trait Game: 'static {
    /// Adds all the state to `writer`, and finishes it.
    ///
    /// Implement either this or [`save_mut`](Game::save_mut). By default it fails with [`Misuse`](ErrorKind::Misuse).
    fn save(&self, writer: Writer<'_>) -> Result<Bytes> {
        drop(writer);
        Err(Error::new(
            ErrorKind::Misuse,
            "the game has no `Game::save`; implement that, or implement and call `save_mut`",
        ))
    }

    /// Does the work of [`save`](Game::save) for state that must be mutable to be saved, as a hecs world must.
    ///
    /// This is the method that a [`Host`](super::Host) calls. By default it calls `save`.
    fn save_mut(&mut self, writer: Writer<'_>) -> Result<Bytes> {
        self.save(writer)
    }

    /// Takes over the state that an earlier build saved. It is called at most once, on a game that
    /// was just made, with an archive set to the [host's policy](super::Host::set_policy). After an error the game
    /// is dropped. So it is if the report has a change that the host's policy forbids.
    fn restore(&mut self, archive: Archive<'_>) -> Result<Report>;

    /// Answers [`Host::call`](super::Host::call), typically by running a frame. `output` starts empty.
    fn call(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()>;

    /// The managers that this build carries without knowing them, for the [`Summary`](super::Summary).
    fn carried(&self) -> Vec<&str> {
        Vec::new()
    }
}

type Update<M> = fn(&mut Registry<M>, &[u8], &mut Vec<u8>) -> Result<()>;

struct RegistryGame<M: Persist + ?Sized> {
    registry: Registry<M>,
    update: Update<M>,
}

/// Makes the game for `export_game!(managers, update)`.
pub fn registry_game<M: Persist + ?Sized>(
    managers: fn() -> Result<Registry<M>>,
    update: Update<M>,
) -> Result<impl Game> {
    Ok(RegistryGame { registry: managers()?, update })
}

impl<M: Persist + ?Sized> Game for RegistryGame<M> {
    fn save(&self, mut writer: Writer<'_>) -> Result<Bytes> {
        self.registry.save(&mut writer)?;
        writer.finish()
    }

    fn restore(&mut self, archive: Archive<'_>) -> Result<Report> {
        self.registry.restore(&archive)
    }

    fn call(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        (self.update)(&mut self.registry, input, output)
    }

    fn carried(&self) -> Vec<&str> {
        self.registry.carried().collect()
    }
}

/// What the host's handle points to. Nothing is kept in a static or a thread-local, where it would
/// leak or pin the library.
struct Instance {
    game: Box<dyn Game>,
    output: Vec<u8>,
    policy: Policy,
}

/// The body of the exported function.
///
/// # Safety
/// If `version` is this crate's, all of these must hold for the whole call:
/// - `request` points to a `Request` that nothing else uses.
/// - Its `input` points to `input_len` bytes that do not change.
/// - Its `reply` may be called with its `sink` and any bytes of the library's.
/// - Its `game` is null, or was set by this function, in this library and on this thread, and has not
///   been stopped since.
pub unsafe fn serve<G: Game>(version: u32, request: *mut c_void, new: impl FnOnce() -> Result<G>) -> u32 {
    if version != abi::VERSION {
        return abi::UNKNOWN_VERSION;
    }
    // SAFETY: the version is this crate's, so the caller promises that the pointer is to a `Request`
    // that nothing else uses during the call.
    let request = unsafe { &mut *request.cast::<Request>() };
    let outcome = catching(|| {
        if request.command != abi::START {
            // SAFETY: `obey` requires of the request's fields what the caller of `serve` promises.
            return unsafe { obey(request) };
        }
        let instance = Instance { game: Box::new(new()?), output: Vec::new(), policy: Policy::Lenient };
        request.game = Box::into_raw(Box::new(instance)).cast();
        Ok(())
    });
    if request.command == abi::STOP {
        clear_cache();
    }
    let Err(error) = outcome else { return abi::DONE };
    let (status, text) = abi::encode_error(&error);
    // If the host has no memory for the text, it still learns the kind of error from the status.
    // SAFETY: the caller promises that the request's `reply` may be called with its `sink`.
    let _ = unsafe { reply(request, text.as_bytes()) };
    status
}

/// Carries out any command but `START`.
///
/// # Safety
/// The fields of `request` must be as [`serve`] requires.
unsafe fn obey(request: &mut Request) -> Result<()> {
    if request.command == abi::STOP {
        let instance = mem::replace(&mut request.game, ptr::null_mut()).cast::<Instance>();
        if !instance.is_null() {
            // SAFETY: the caller promises that a `game` that is not null came from `Box::into_raw` in
            // `serve` and has not been stopped. It was set to null above, so it cannot be freed again.
            drop(unsafe { Box::from_raw(instance) });
        }
        return Ok(());
    }
    // SAFETY: the caller promises that `game` is null or points to a live `Instance` of this thread. It
    // is reachable only through the request, which this call borrows exclusively.
    let instance = unsafe { request.game.cast::<Instance>().as_mut() };
    // SAFETY: the caller promises that `input` points to `input_len` bytes that do not change during
    // the call, and the slice does not outlive the call.
    let input = unsafe { slice::from_raw_parts(request.input, request.input_len) };
    let snapshot;
    let answer: &[u8] = match (request.command, instance) {
        (abi::SET_POLICY, Some(Instance { policy, .. })) => {
            *policy = abi::decode_policy(input)?;
            &[]
        }
        (abi::RESTORE, Some(Instance { game, output, policy })) => {
            let report = game.restore(Archive::from_bytes(input)?.policy(*policy))?;
            check_report(&report, *policy)?;
            *output = summary(&report, &game.carried());
            output
        }
        (abi::SNAPSHOT, Some(Instance { game, .. })) => {
            snapshot = game.save_mut(Writer::new().checksums(false))?;
            // The user's code returned these bytes, and the host may drop the game once it has them. So
            // check now that they are an archive.
            Archive::from_bytes(&snapshot)?;
            &snapshot
        }
        (abi::CALL, Some(Instance { game, output, .. })) => {
            output.clear();
            game.call(input, output)?;
            output
        }
        (command, _) => {
            return Err(Error::new(ErrorKind::Misuse, format_args!("the library cannot obey command {command}")));
        }
    };
    // SAFETY: the caller promises that the request's `reply` may be called with its `sink`.
    unsafe { reply(request, answer) }
}

/// Fails if a restore did what the host's policy forbids, as it can when a `Game` loads under a policy of its own.
fn check_report(report: &Report, policy: Policy) -> Result<()> {
    let forbidden = match policy {
        Policy::Strict => report.losses().next(),
        Policy::Standard => report.losses().find(|loss| matches!(loss.action, Action::Reset { .. })),
        Policy::Lenient => None,
    };
    let Some(change) = forbidden else { return Ok(()) };
    let message = format_args!(
        "{}. The host's `Policy::{policy:?}` forbids that; in `Game::restore`, load under the archive's own policy",
        change.action
    );
    Err(Error::custom(message).in_path(&change.path))
}

fn summary(report: &Report, carried: &[&str]) -> Vec<u8> {
    let mut text = format!("{}{report}", char::from(u8::from(report.has_loss())));
    text.extend(carried.iter().map(|name| format!("\n  {}: unknown to this build, and carried", Escaped(name))));
    text.into_bytes()
}

/// Sends bytes to the host.
///
/// # Safety
/// It must be sound to call the request's `reply` with its `sink` and any bytes of the library's.
unsafe fn reply(request: &Request, bytes: &[u8]) -> Result<()> {
    // SAFETY: the caller promises that `reply` may be called with `sink`. The pointer and the length
    // are those of a slice that is borrowed for the whole call.
    let taken = unsafe { (request.reply)(request.sink, bytes.as_ptr(), bytes.len()) };
    if taken { Ok(()) } else { Err(out_of_memory(bytes.len())) }
}

fn catching(run: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| {
        let error = Error::custom(format_args!("the library panicked: {}", panic_message(&*payload)));
        // The destructor of the payload is the user's code, so it may panic as well.
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            mem::forget(second);
        }
        Err(error)
    })
}

fn panic_message(payload: &dyn Any) -> &str {
    let formatted = || payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("(no message)")
}
