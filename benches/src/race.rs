//! Times contenders in turns, so that a noisy moment costs them all alike.

use std::cell::RefCell;
use std::fmt;
use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::allocator::{Usage, measure};

/// By default, rounds go on for this long, within the bounds below.
const PATIENCE: Duration = Duration::from_millis(1500);
const MIN_ROUNDS: usize = 7;
const MAX_ROUNDS: usize = 101;
/// Short work is run several times before it is timed, because one run does not bring all its data into the cache.
const WARM_UP: Duration = Duration::from_millis(3);
const MAX_WARM_UPS: usize = 6;

/// One piece of work, done by several contenders.
pub struct Race<'a> {
    title: String,
    repeats: u32,
    patience: Duration,
    contenders: Vec<Contender<'a>>,
}

struct Contender<'a> {
    name: String,
    /// Does the work `repeats` times, and returns the time.
    time: Box<dyn FnMut(u32) -> Duration + 'a>,
    /// Does the work once, checks the result, and returns what it allocated.
    check: Box<dyn FnMut() -> Option<Usage> + 'a>,
    /// Does the work once inside `measured`, and checks the result outside it.
    profile: Box<dyn FnMut() -> bool + 'a>,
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
        Race { title: title.into(), repeats: 1, patience: PATIENCE, contenders: Vec::new() }
    }

    /// For short work: times this many runs in a row. All results but the last are dropped on the clock.
    pub fn repeats(self, repeats: u32) -> Race<'a> {
        Race { repeats, ..self }
    }

    /// Sets how long rounds go on.
    pub fn patience(self, patience: Duration) -> Race<'a> {
        Race { patience, ..self }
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
        let timed = Rc::new((RefCell::new(state), work, is_right));
        let (checked, profiled) = (Rc::clone(&timed), Rc::clone(&timed));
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
            checked.2(state, &result).then_some(usage)
        };
        let profile = move || {
            let (state, mut result) = (&mut *profiled.0.borrow_mut(), None);
            measured(&mut || result = Some(profiled.1(state)));
            result.is_some_and(|result| profiled.2(state, &result))
        };
        self.contenders.push(Contender {
            name: name.to_owned(),
            time: Box::new(time),
            check: Box::new(check),
            profile: Box::new(profile),
        });
    }

    /// For a profiler: warms up the first contender whose name starts with `name`, prints its memory, and then runs
    /// it `times` times inside the function `measured`. The error lists the contenders.
    pub fn once(mut self, name: &str, times: u32) -> Result<(), Vec<String>> {
        let Some(contender) = self.contenders.iter_mut().find(|contender| contender.name.starts_with(name)) else {
            return Err(self.contenders.into_iter().map(|contender| contender.name).collect());
        };
        let Usage { peak, calls } = contender.warm_up();
        println!("{}, {}: peak {:.2} MB, {calls} allocations", self.title, contender.name, peak as f64 / 1e6);
        (0..times).for_each(|_| assert!((contender.profile)(), "{} gave a wrong result", contender.name));
        Ok(())
    }

    /// Runs the race and prints it. Panics if a contender's result is wrong.
    pub fn run(mut self) -> Results {
        println!("\n{}", self.title);
        let rows = self.contenders.iter_mut().map(|contender| (contender.name.clone(), 0.0, contender.warm_up()));
        let mut rows = Vec::from_iter(rows);
        let mut times = vec![Vec::new(); rows.len()];
        let start = Instant::now();
        for _ in (0..MAX_ROUNDS).take_while(|&round| round < MIN_ROUNDS || start.elapsed() < self.patience) {
            for (contender, times) in self.contenders.iter_mut().zip(&mut times) {
                // Untimed, so that each finds the heap and the cache as it leaves them, and not as its neighbour did.
                let warming = Instant::now();
                for _ in (0..MAX_WARM_UPS).take_while(|&run| run == 0 || warming.elapsed() < WARM_UP) {
                    (contender.time)(1);
                }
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

impl Contender<'_> {
    /// Checks a cold run and a warm one, and returns what the warm one allocated.
    fn warm_up(&mut self) -> Usage {
        assert!((self.check)().is_some(), "{} gave a wrong result the first time", self.name);
        (self.check)().unwrap_or_else(|| panic!("{} gave a wrong result", self.name))
    }
}

/// Holds only the work, so that a profiler can find it by this name.
#[inline(never)]
fn measured(work: &mut dyn FnMut()) {
    black_box(work)();
    // This keeps the call from becoming a jump, which would take the function off the stack.
    black_box(());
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
        let digits = if ratio < 0.1 { 3 } else { 2 };
        self.rows.push(format!("| {work} | {ours} | {theirs} | {ratio:.digits$} | {} |", target.unwrap_or_default()));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("| work | relayout | beside | ratio | target |\n| --- | --- | --- | --- | --- |")?;
        self.rows.iter().try_for_each(|row| write!(f, "\n{row}"))
    }
}
