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
use crate::upgrade::{Policy, Report};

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
            // A safe function of its own, so that the user's expression is in no unsafe context,
            // and runs only once panics are caught.
            #[allow(clippy::redundant_closure_call)]
            fn __relayout_new() -> $crate::Result<impl $crate::reload::Game> {
                ($new)()
            }
            // SAFETY: the caller's contract.
            unsafe { $crate::reload::__serve(version, request, __relayout_new) }
        }
    };
}

/// The state of a reloadable library, where a lone [`Registry`] will not do: it needs a context, or
/// has handles to rebuild, or is the world of an ECS.
///
/// An error or a panic in any method reaches the [`Host`](super::Host) as an error.
pub trait Game: 'static {
    /// Adds all the state to `writer`, and finishes it.
    fn save(&self, writer: Writer<'_>) -> Result<Bytes>;

    /// Takes over the state that an earlier build saved. It is called at most once, on a game that
    /// was just made, with an archive set to [`Policy::Lenient`]. After an error the game is dropped.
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

/// The game of `export_game!(managers, update)`.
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
}

/// The body of the exported function.
///
/// # Safety
/// If `version` is this crate's, `request` is an exclusive, valid `Request`, whose `game` is null or
/// was set by this function in this library, on this thread, and has not been stopped.
pub unsafe fn serve<G: Game>(version: u32, request: *mut c_void, new: impl FnOnce() -> Result<G>) -> u32 {
    if version != abi::VERSION {
        return abi::UNKNOWN_VERSION;
    }
    // SAFETY: the caller's contract.
    let request = unsafe { &mut *request.cast::<Request>() };
    let outcome = catching(|| {
        if request.command != abi::START {
            // SAFETY: the caller's contract.
            return unsafe { obey(request) };
        }
        request.game = Box::into_raw(Box::new(Instance { game: Box::new(new()?), output: Vec::new() })).cast();
        Ok(())
    });
    if request.command == abi::STOP {
        clear_cache();
    }
    let Err(error) = outcome else { return abi::DONE };
    let (status, text) = abi::encode_error(&error);
    // SAFETY: the request is valid. If the host has no room for the text, the status must do.
    let _ = unsafe { reply(request, text.as_bytes()) };
    status
}

/// # Safety
/// As for `serve`.
unsafe fn obey(request: &mut Request) -> Result<()> {
    if request.command == abi::STOP {
        let instance = mem::replace(&mut request.game, ptr::null_mut()).cast::<Instance>();
        if !instance.is_null() {
            // SAFETY: it came from `Box::into_raw` in `serve`, and is stopped only once.
            drop(unsafe { Box::from_raw(instance) });
        }
        return Ok(());
    }
    // SAFETY: it is null or a live `Instance`, which only this call is using.
    let instance = unsafe { request.game.cast::<Instance>().as_mut() };
    // SAFETY: the host lends these bytes for the whole call.
    let input = unsafe { slice::from_raw_parts(request.input, request.input_len) };
    let snapshot;
    let answer: &[u8] = match (request.command, instance) {
        (abi::RESTORE, Some(Instance { game, output })) => {
            let report = game.restore(Archive::from_bytes(input)?.policy(Policy::Lenient))?;
            *output = summary(&report, &game.carried());
            output
        }
        (abi::SNAPSHOT, Some(Instance { game, .. })) => {
            snapshot = game.save(Writer::new().checksums(false))?;
            // The old game is dropped on the strength of these bytes, which user code returned.
            Archive::from_bytes(&snapshot)?;
            &snapshot
        }
        (abi::CALL, Some(Instance { game, output })) => {
            output.clear();
            game.call(input, output)?;
            output
        }
        (command, _) => {
            return Err(Error::new(ErrorKind::Misuse, format_args!("the library cannot obey command {command}")));
        }
    };
    // SAFETY: the caller's contract.
    unsafe { reply(request, answer) }
}

fn summary(report: &Report, carried: &[&str]) -> Vec<u8> {
    let mut text = format!("{}{report}", char::from(u8::from(report.has_loss())));
    text.extend(carried.iter().map(|name| format!("\n  {}: unknown to this build, and carried", Escaped(name))));
    text.into_bytes()
}

/// # Safety
/// `request` is valid.
unsafe fn reply(request: &Request, bytes: &[u8]) -> Result<()> {
    // SAFETY: the host made `reply` for this `sink`, and it only copies the bytes.
    let taken = unsafe { (request.reply)(request.sink, bytes.as_ptr(), bytes.len()) };
    if taken { Ok(()) } else { Err(out_of_memory(bytes.len())) }
}

fn catching(run: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| {
        let error = Error::custom(format_args!("the library panicked: {}", panic_message(&*payload)));
        // A payload's destructor is user code too.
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
