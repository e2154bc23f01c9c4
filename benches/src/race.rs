//! Times contenders in turns, so that a noisy moment costs them all alike.

use std::cell::RefCell;
use std::fmt;
use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::allocator::{Usage, measure};

/// Rounds go on for this long, within the bounds below.
const PATIENCE: Duration = Duration::from_millis(1500);
const MIN_ROUNDS: usize = 7;
const MAX_ROUNDS: usize = 101;

/// One piece of work, done by several contenders.
pub struct Race<'a> {
    title: String,
    repeats: u32,
    contenders: Vec<Contender<'a>>,
}

struct Contender<'a> {
    name: String,
    /// Does the work `repeats` times, and returns the time.
    time: Box<dyn FnMut(u32) -> Duration + 'a>,
    /// Does the work once, checks the result, and returns what it allocated.
    check: Box<dyn FnMut() -> Option<Usage> + 'a>,
}

/// The outcome of a [`Race`].
#[derive(Clone, Debug)]
pub struct Results {
    /// What was done.
    pub title: String,
    /// Each contender's name, median seconds and memory.
    pub rows: Vec<(String, f64, Usage)>,
}

impl<'a> Race<'a> {
    /// A race with no contenders yet.
    pub fn new(title: impl Into<String>) -> Race<'a> {
        Race { title: title.into(), repeats: 1, contenders: Vec::new() }
    }

    /// For short work: times this many runs in a row. All results but the last are dropped on the clock.
    pub fn repeats(self, repeats: u32) -> Race<'a> {
        Race { repeats, ..self }
    }

    /// Adds a contender whose result `is_right` judges. The result is dropped off the clock.
    pub fn add<R>(&mut self, name: &str, work: impl Fn() -> R + 'a, is_right: impl Fn(&R) -> bool + 'a) {
        self.add_reusing(name, (), move |()| work(), move |(), result| is_right(result));
    }

    /// Adds a contender that keeps `state`, such as a buffer, from one run to the next.
    pub fn add_reusing<S: 'a, R>(
        &mut self,
        name: &str,
        state: S,
        work: impl Fn(&mut S) -> R + 'a,
        is_right: impl Fn(&S, &R) -> bool + 'a,
    ) {
        let timed = Rc::new((RefCell::new(state), work));
        let checked = Rc::clone(&timed);
        let time = move |repeats| {
            let (state, work) = (&mut *timed.0.borrow_mut(), &timed.1);
            let start = Instant::now();
            (1..repeats).for_each(|_| drop(black_box(work(black_box(state)))));
            let _last = black_box(work(black_box(state)));
            start.elapsed()
        };
        let check = move || {
            let (state, work) = (&mut *checked.0.borrow_mut(), &checked.1);
            let (result, usage) = measure(|| work(state));
            is_right(state, &result).then_some(usage)
        };
        self.contenders.push(Contender { name: name.to_owned(), time: Box::new(time), check: Box::new(check) });
    }

    /// Runs the race and prints it. Panics if a contender's result is wrong.
    pub fn run(mut self) -> Results {
        println!("\n{}", self.title);
        let mut rows = Vec::new();
        for Contender { name, check, .. } in &mut self.contenders {
            assert!(check().is_some(), "{name} gave a wrong result the first time");
            rows.push((name.clone(), 0.0, check().unwrap_or_else(|| panic!("{name} gave a wrong result"))));
        }
        let mut times = vec![Vec::new(); rows.len()];
        let start = Instant::now();
        for _ in (0..MAX_ROUNDS).take_while(|&round| round < MIN_ROUNDS || start.elapsed() < PATIENCE) {
            for (contender, times) in self.contenders.iter_mut().zip(&mut times) {
                // Untimed, so that each finds the heap as it leaves it, and not as its neighbour did.
                (contender.time)(1);
                times.push((contender.time)(self.repeats));
            }
        }
        for ((name, seconds, usage), times) in rows.iter_mut().zip(&mut times) {
            times.sort();
            *seconds = times[times.len() / 2].as_secs_f64() / f64::from(self.repeats);
            let time = Duration::from_secs_f64(*seconds);
            println!("  {name:<44} {time:>10.2?}   peak {:>8.2} MB", usage.peak as f64 / 1e6);
        }
        Results { title: self.title, rows }
    }
}

impl Results {
    /// A contender's median, in seconds.
    pub fn seconds(&self, name: &str) -> f64 {
        self.row(name).1
    }

    /// What a contender allocated in one warm run.
    pub fn usage(&self, name: &str) -> Usage {
        self.row(name).2
    }

    /// The name of the fastest of these contenders.
    pub fn fastest<'n>(&self, names: &[&'n str]) -> &'n str {
        names.iter().copied().min_by(|a, b| self.seconds(a).total_cmp(&self.seconds(b))).expect("there is a name")
    }

    fn row(&self, name: &str) -> &(String, f64, Usage) {
        self.rows.iter().find(|row| row.0 == name).unwrap_or_else(|| panic!("`{name}` was not in the race"))
    }
}

/// Ratios beside their targets. `Display` gives a Markdown table.
#[derive(Debug, Default)]
pub struct Table {
    rows: Vec<String>,
    races: Vec<Results>,
}

impl Table {
    /// Adds the ratio of two contenders' times, which should be at most `target`.
    pub fn compare(&mut self, results: &Results, ours: &str, theirs: &str, target: Option<f64>) {
        self.races.push(results.clone());
        let work = format!("{}{}", results.title, ours.strip_prefix("relayout").unwrap_or(&format!(", {ours}")));
        let [a, b] = [ours, theirs].map(|name| Duration::from_secs_f64(results.seconds(name)));
        self.add(
            &work,
            &format!("{a:.1?}"),
            &format!("{theirs}: {b:.1?}"),
            results.seconds(ours) / results.seconds(theirs),
            target,
        );
    }

    /// Adds how relayout's time and memory grow from one race to another of ten times the rows.
    pub fn growth(&mut self, work: &str, [few, many]: [&Results; 2], beside: &str) {
        let time = |name: &str| many.seconds(name) / few.seconds(name);
        let memory = |name: &str| many.usage(name).peak as f64 / few.usage(name).peak as f64;
        for (what, ours, theirs) in
            [("time", time("relayout"), time(beside)), ("memory", memory("relayout"), memory(beside))]
        {
            let work = format!("{work}, {what} at ten times the rows");
            self.add(&work, &format!("{ours:.1} ×"), &format!("{beside}: {theirs:.1} ×"), ours / theirs, None);
        }
    }

    /// A race that was compared, by its title.
    pub fn race(&self, title: &str) -> Option<&Results> {
        self.races.iter().find(|results| results.title == title)
    }

    /// Adds any ratio, which should be at most `target`.
    pub fn add(&mut self, work: &str, ours: &str, theirs: &str, ratio: f64, target: Option<f64>) {
        let target = target.map(|target| format!("{target}{}", if ratio <= target { "" } else { " **missed**" }));
        self.rows.push(format!("| {work} | {ours} | {theirs} | {ratio:.2} | {} |", target.unwrap_or_default()));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("| work | relayout | beside | ratio | target |\n| --- | --- | --- | --- | --- |")?;
        self.rows.iter().try_for_each(|row| write!(f, "\n{row}"))
    }
}
