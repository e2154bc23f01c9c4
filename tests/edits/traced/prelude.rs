// What each generated program starts with. It is no module of the test.
#![allow(warnings)]
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt::{self, Debug};
use std::thread;

use relayout::{Adapter, Archive, Context, Policy, Relayout, Report, Result, Value};

/// A type of another crate, which cannot derive.
#[derive(Clone)]
pub struct Foreign<T>(pub T);

impl<T: Debug> Debug for Foreign<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The adapter that stores what is inside a newtype.
pub struct Open;

macro_rules! open {
    ($name:ident $(<$parameter:ident>)?, $inner:ty) => {
        impl$(<$parameter: Relayout + Clone>)? Adapter<$name$(<$parameter>)?> for Open {
            type Stored = $inner;

            fn store(value: &$name$(<$parameter>)?, _: &Context) -> Result<$inner> {
                Ok(value.0.clone())
            }

            fn load(stored: $inner, _: &Context) -> Result<$name$(<$parameter>)?> {
                Ok($name(stored))
            }
        }
    };
}

open!(Foreign<T>, T);

/// Looks at every field, as a hook may that searches for one, and takes nothing.
fn glance(old: Value) {
    old.fields().for_each(|(_, field)| glance(field));
}

/// Prints three lines for each value, one for each policy.
fn run<Old: Relayout + Sync, New: Relayout + Debug>(name: &str, make: fn() -> Vec<Old>) {
    // The expressions that make large arrays pass them by value, so they need a large stack.
    on_stack(name, 256 << 20, &|| {
        for value in &make() {
            on_stack(name, 1 << 20, &|| {
                print_loads(&relayout::to_bytes(value).unwrap(), |archive, policy| {
                    let (loaded, report) = archive.load_with::<New>("root", policy)?;
                    Ok((format!("{loaded:?}"), report))
                })
            });
        }
    });
}

/// The thread has the name of the history, so that a panic or a stack overflow names it.
fn on_stack(name: &str, size: usize, work: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        thread::Builder::new().name(name.to_owned()).stack_size(size).spawn_scoped(scope, work).unwrap();
    });
}

fn print_loads(bytes: &[u8], load: fn(&Archive, Policy) -> Result<(String, Report)>) {
    let archive = Archive::from_bytes(bytes).unwrap();
    for policy in [Policy::Strict, Policy::Standard, Policy::Lenient] {
        let line = match load(&archive, policy) {
            Ok((value, report)) => {
                let losses = Vec::from_iter(report.losses().map(|loss| &*loss.path));
                format!("loaded\t{}\t{report}\t{value}", losses.join(" "))
            }
            Err(error) => format!("failed\t{:?}\t{error}", error.kind()),
        };
        println!("{}", line.replace('\n', ""));
    }
}
