//! Shows the progress of long work as one line on standard error, if that is a terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Work shorter than this shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

static LINE: Mutex<Line> = Mutex::new(Line { task: "", bytes: 0, width: 0, is_stopped: false });

struct Line {
    task: &'static str,
    bytes: u64,
    /// How many columns the line takes on the screen now.
    width: usize,
    is_stopped: bool,
}

impl Line {
    fn show(&mut self, text: &str) {
        if self.width + text.len() > 0 {
            // A failure to show progress should not fail the command.
            let _ = write!(io::stderr(), "\r{text:0$}\r", self.width);
            self.width = text.len();
        }
    }
}

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Names the work that starts now.
pub fn begin(task: &'static str) {
    let mut line = line();
    (line.task, line.bytes) = (task, 0);
}

/// Counts bytes that were read or written.
pub fn advance(bytes: usize) {
    line().bytes += bytes as u64;
}

/// Clears the line, and keeps it away while something else is printed.
pub fn aside<R>(print: impl FnOnce() -> R) -> R {
    let mut line = line();
    line.show("");
    print()
}

/// Clears the line for good.
pub fn stop() {
    let mut line = line();
    line.show("");
    line.is_stopped = true;
}

/// Shows progress until the worker is done.
pub fn watch<R>(worker: JoinHandle<R>) -> R {
    if io::stderr().is_terminal() {
        let start = Instant::now();
        thread::spawn(move || {
            thread::sleep(PATIENCE);
            while draw(start.elapsed()) {
                thread::sleep(TICK);
            }
        });
    }
    let result = worker.join();
    stop();
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn draw(elapsed: Duration) -> bool {
    let mut line = line();
    if !line.is_stopped {
        let amount = if line.bytes == 0 { String::new() } else { format!("{} MiB, ", line.bytes >> 20) };
        let text = format!("{}: {amount}{} s", line.task, elapsed.as_secs());
        line.show(&text);
    }
    !line.is_stopped
}
