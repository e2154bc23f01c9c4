//! Threads that leave nothing behind in a library that is reloaded.
//!
//! Where threads are pthreads, `thread::spawn` takes a key for thread-specific data that is never given back, and
//! gives the caller a thread-local with a destructor, which keeps the library loaded. So there the thread is started
//! without std.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

pub(crate) use platform::Thread;

/// Runs `work` on the caller's thread, and at the same time on as many of `helpers` more as can be started. Every one
/// of those has ended when this returns or passes a panic on.
#[allow(unsafe_code)]
pub(crate) fn in_parallel(helpers: usize, work: &(dyn Fn() + Sync)) {
    struct JoinOnDrop(Vec<Thread>);

    impl Drop for JoinOnDrop {
        fn drop(&mut self) {
            self.0.drain(..).for_each(Thread::join);
        }
    }

    let first_panic = Mutex::new(None);
    let guarded = || {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            first_panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(panic);
        }
    };
    // SAFETY: this only lengthens the lifetime, for the threads below. `threads` has room for each before it starts, and
    // joins them all when it is dropped, which is before `guarded` and what it borrows, on every way out. Each join
    // waits, since the caller's thread is none of them.
    let lent = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(&guarded) };
    let mut threads = JoinOnDrop(Vec::with_capacity(helpers));
    threads.0.extend((0..helpers).map_while(|_| Thread::spawn(lent)));
    guarded();
    drop(threads);
    if let Some(panic) = first_panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
        resume_unwind(panic);
    }
}

#[cfg(any(target_os = "linux", target_vendor = "apple"))]
#[allow(unsafe_code)]
mod platform {
    use std::ffi::c_void;
    use std::mem::MaybeUninit;
    use std::ptr;

    /// The stack that std gives a thread. Some systems give far less by default.
    const STACK: usize = 2 << 20;

    /// Invariant: the thread can be joined, and nothing else knows its identifier.
    pub struct Thread(libc::pthread_t);

    // SAFETY: a `pthread_t` only names a thread, although it is a pointer on some systems. Any thread may join by it.
    unsafe impl Send for Thread {}
    // SAFETY: a shared reference to a `Thread` allows nothing.
    unsafe impl Sync for Thread {}

    impl Thread {
        /// Returns `None` if no thread can be started. A panic that leaves `work` aborts the process.
        pub fn spawn<F: FnOnce() + Send + 'static>(work: F) -> Option<Thread> {
            extern "C" fn start<F: FnOnce()>(work: *mut c_void) -> *mut c_void {
                // SAFETY: `spawn` made the pointer from a `Box<F>`, and does not use it once this thread exists.
                let work = unsafe { Box::from_raw(work.cast::<F>()) };
                work();
                ptr::null_mut()
            }
            let (mut attributes, mut id) = (MaybeUninit::uninit(), MaybeUninit::uninit());
            let (attributes, work) = (attributes.as_mut_ptr(), Box::into_raw(Box::new(work)));
            // SAFETY: `attributes` and `id` point to locals of the right types. The attributes are used and destroyed
            // only if they were initialised, and `id` is read only if the call has written it. `F` is `Send` and
            // `'static`, so the new thread may own it. If there is no new thread, the box is still ours to free.
            unsafe {
                if libc::pthread_attr_init(attributes) == 0 {
                    let has_started = libc::pthread_attr_setstacksize(attributes, STACK) == 0
                        && libc::pthread_create(id.as_mut_ptr(), attributes, start::<F>, work.cast()) == 0;
                    libc::pthread_attr_destroy(attributes);
                    if has_started {
                        return Some(Thread(id.assume_init()));
                    }
                }
                drop(Box::from_raw(work));
            }
            None
        }

        /// Waits for the thread to end. If the thread itself calls this, it is detached instead.
        pub fn join(self) {
            // SAFETY: the thread can be joined or detached, by the invariant, and taking `self` prevents doing either
            // twice. It does not join itself, which POSIX leaves undefined. A null pointer asks for no result.
            unsafe {
                if self.0 == libc::pthread_self() {
                    libc::pthread_detach(self.0);
                } else {
                    libc::pthread_join(self.0, ptr::null_mut());
                }
            }
        }
    }
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
mod platform {
    use std::thread::{Builder, JoinHandle, current};

    pub struct Thread(JoinHandle<()>);

    impl Thread {
        /// Returns `None` if no thread can be started. `work` must not panic.
        pub fn spawn(work: impl FnOnce() + Send + 'static) -> Option<Thread> {
            Builder::new().name("relayout".into()).spawn(work).ok().map(Thread)
        }

        /// Waits for the thread to end. If the thread itself calls this, it is detached instead.
        pub fn join(self) {
            if self.0.thread().id() != current().id() {
                let _ = self.0.join();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::time::Duration;

    use super::Thread;

    /// A saver's thread does this if the function that chooses the compression drops the saver.
    #[test]
    fn a_thread_that_joins_itself_goes_on() {
        let ((give, take), (finish, finished)) = (channel::<Thread>(), channel());
        let thread = Thread::spawn(move || {
            take.recv().unwrap().join();
            finish.send(()).unwrap();
        });
        give.send(thread.unwrap()).unwrap();
        finished.recv_timeout(Duration::from_secs(60)).unwrap();
    }
}
