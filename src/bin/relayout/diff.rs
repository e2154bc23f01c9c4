//! `relayout diff`, which compares the managers of two archives and their types.

use std::collections::{HashMap, HashSet};

use relayout::{Kind, Manager, Type, TypeFields};

use crate::diff_values::Values;
use crate::failure::{Failure, Outcome, Status};
use crate::findings::Findings;
use crate::input::Input;
use crate::path::Name;
use crate::progress;

/// These two limits stop the comparison of forged schemas, which can have very many pairs of types.
const MAX_DEPTH: usize = 1024;
const MAX_WORK: usize = 1 << 22;

pub fn run(old: &Input, new: &Input, with_values: bool) -> Outcome<Status> {
    progress::begin("comparing");
    let mut findings = Findings::new();
    match archives(old, new, with_values, &mut findings).and_then(|()| findings.flush()) {
        Ok(()) | Err(Failure::Closed) => Ok(if findings.count() == 0 { Status::Success } else { Status::Found }),
        Err(failure) => Err(failure),
    }
}

fn archives(old: &Input, new: &Input, with_values: bool, findings: &mut Findings) -> Outcome {
    let (before, after) = (old.archive()?, new.archive()?);
    for was in before.managers() {
        let from = root(old, was)?;
        let outer = findings.enter(Name(was.name()));
        if let Ok(is) = after.manager(was.name()) {
            let (to, count, same_layout) = (root(new, is)?, findings.count(), was.digest() == is.digest());
            if !same_layout {
                Types { findings, seen: HashSet::new(), depth: 0, work: 0 }.compare(from, to)?;
                if findings.count() == count {
                    findings.note('~', "boxes, brackets or an index changed; see `inspect --schema`")?;
                }
            }
            if with_values {
                let mut values = Values { findings, same_layout };
                old.with_value(was, |a| new.with_value(is, |b| values.compare(a, b)))?;
            }
        } else {
            findings.note('-', from)?;
        }
        findings.leave(outer);
    }
    for is in after.managers().filter(|is| !before.contains(is.name())) {
        findings.note_at(Name(is.name()), '+', root(new, is)?)?;
    }
    Ok(())
}

fn root<'a>(input: &Input, manager: Manager<'a>) -> Outcome<Type<'a>> {
    manager.schema().map(|schema| schema.root()).map_err(|error| input.fault(&error))
}

struct Types<'a, 'f> {
    findings: &'f mut Findings,
    /// The pairs of types already compared. A change inside a struct or enum is printed only where that
    /// type first occurs.
    seen: HashSet<(Type<'a>, Type<'a>)>,
    depth: usize,
    work: usize,
}

impl<'a> Types<'a, '_> {
    fn compare(&mut self, old: Type<'a>, new: Type<'a>) -> Outcome {
        let kind = old.kind();
        if (kind, old.array_len()) != (new.kind(), new.array_len())
            || (kind == Kind::Scalar && old.to_string() != new.to_string())
        {
            return self.findings.note('~', format_args!("{old} -> {new}"));
        }
        let is_record = matches!(kind, Kind::Struct | Kind::Enum);
        if !self.seen.insert((old, new)) {
            return Ok(());
        }
        if old.revision() != new.revision() {
            self.findings.note('~', format_args!("revision {} -> {}", old.revision(), new.revision()))?;
        }
        self.depth += 1;
        self.spend(1)?;
        match (old.element(), new.element()) {
            (Some(a), Some(b)) => {
                let outer = self.findings.enter(if kind == Kind::Option { "" } else { "[]" });
                self.compare(a, b)?;
                self.findings.leave(outer);
            }
            _ if kind == Kind::Enum => {
                let (a, b) = (old.variants().collect(), new.variants().collect());
                self.by_name("variants", a, b, |_| "variant".to_owned(), Self::fields)?;
            }
            _ => self.fields(old.fields(), new.fields())?,
        }
        self.depth -= 1;
        // Other kinds of type are compared wherever they occur. They are in the set only to stop a cycle.
        if !is_record {
            self.seen.remove(&(old, new));
        }
        Ok(())
    }

    fn fields(&mut self, old: TypeFields<'a>, new: TypeFields<'a>) -> Outcome {
        self.by_name("fields", old.collect(), new.collect(), Type::to_string, Self::compare)
    }

    fn by_name<T: Clone>(
        &mut self,
        what: &str,
        old: Vec<(&str, T)>,
        new: Vec<(&str, T)>,
        describe: fn(&T) -> String,
        compare: fn(&mut Self, T, T) -> Outcome,
    ) -> Outcome {
        self.spend(old.len() + new.len())?;
        let mut unmatched: HashMap<&str, usize> = new.iter().enumerate().map(|(at, part)| (part.0, at)).collect();
        let mut order = Vec::new();
        for (name, part) in old {
            let outer = self.findings.enter(format_args!(".{}", Name(name)));
            match unmatched.remove(name).inspect(|&at| order.push(at)) {
                Some(at) => compare(self, part, new[at].1.clone())?,
                None => self.findings.note('-', describe(&part))?,
            }
            self.findings.leave(outer);
        }
        for (name, part) in new.iter().filter(|part| unmatched.contains_key(part.0)) {
            self.findings.note_at(format_args!(".{}", Name(name)), '+', describe(part))?;
        }
        if order.is_sorted() { Ok(()) } else { self.findings.note('~', format_args!("{what} reordered")) }
    }

    fn spend(&mut self, work: usize) -> Outcome {
        self.work += work;
        if self.depth > MAX_DEPTH || self.work > MAX_WORK {
            return Err(Failure::trouble("the schemas are too intricate to compare"));
        }
        Ok(())
    }
}
