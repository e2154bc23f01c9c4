//! `relayout repair`, which writes a new archive from what is whole in a damaged one and in its backups.

use std::collections::BTreeSet;

use relayout::{Archive, ErrorKind, Manager};

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;
use crate::new_file::NewFile;
use crate::path::Name;

/// The manager that lists the entities of an ECS world, and the other managers that belong to it.
const WORLD: &str = "relayout.world";

struct Source<'a> {
    input: &'a Input,
    archive: Archive<'a>,
}

struct Repair {
    out: NewFile,
    report: Vec<String>,
    /// The managers that have been written or given up.
    done: BTreeSet<String>,
    written: usize,
}

pub fn run(input: &Input, backups: &[Input], out: NewFile) -> Outcome<Status> {
    let mut repair = Repair { out, report: Vec::new(), done: BTreeSet::new(), written: 0 };
    let own = repair.open(input)?;
    let backups = backups.iter().filter_map(|backup| repair.open(backup).transpose()).collect::<Outcome<Vec<_>>>()?;
    // Without a directory nothing can be found in the file, so the first backup stands in for it.
    let Some(first) = own.as_ref().or(backups.first()) else { return Err(repair.nothing_left()) };
    let others = &backups[usize::from(own.is_none())..];
    repair.world(first, others)?;
    for manager in first.archive.managers() {
        if !repair.done.contains(manager.name()) {
            repair.manager(manager, first, others, own.is_some())?;
        }
    }
    if repair.written == 0 && !repair.done.is_empty() {
        return Err(repair.nothing_left());
    }
    let status = if repair.written < repair.done.len() { Status::Found } else { Status::Success };
    repair.out.finish(&repair.report).map(|()| status)
}

/// Why a manager is damaged, if it is. One that is too new or past a limit is not.
fn damage(manager: Manager<'_>) -> Option<relayout::Error> {
    manager.verify().err().filter(|error| error.kind() == ErrorKind::Damaged)
}

impl Source<'_> {
    fn whole(&self, name: &str) -> Option<Manager<'_>> {
        self.archive.manager(name).ok().filter(|&manager| damage(manager).is_none())
    }

    /// The names of the managers of the world, if its table is whole.
    fn world(&self) -> Option<Vec<&str>> {
        let members = self.whole(WORLD)?.value().ok()?.field("members").ok()?;
        members.elements().map(|member| member.field("name").ok()?.as_str()).chain([Some(WORLD)]).collect()
    }

    fn whole_world(&self) -> Option<Vec<Manager<'_>>> {
        self.world()?.into_iter().map(|name| self.whole(name)).collect()
    }
}

impl Repair {
    /// Opens an archive, without any bytes that follow it. Returns `None` if its header or directory is damaged.
    fn open<'a>(&mut self, input: &'a Input) -> Outcome<Option<Source<'a>>> {
        let fault = match input.archive() {
            Ok(archive) => return Ok(Some(Source { input, archive })),
            Err(Failure::Error(Status::Found, message)) => message,
            Err(failure) => return Err(failure),
        };
        let archive = input.archive_before_trailing_bytes();
        self.report.push(format!("{}  {fault}", if archive.is_some() { "trimmed " } else { "unusable" }));
        Ok(archive.map(|archive| Source { input, archive }))
    }

    fn note(&mut self, verb: &str, manager: Manager<'_>, detail: &str) {
        self.done.insert(manager.name().to_owned());
        self.written += usize::from(verb != "lost");
        self.report.push(format!("{verb:8}  {}{detail}", Name(manager.name())));
    }

    /// The rows of a world's managers belong to the entities in its table. So a damaged world comes from one backup as
    /// a whole, or its damaged managers are not replaced at all.
    fn world(&mut self, first: &Source<'_>, others: &[Source<'_>]) -> Outcome {
        if !first.archive.contains(WORLD) || first.whole_world().is_some() {
            return Ok(());
        }
        if let Some((source, managers)) = others.iter().find_map(|other| Some((other, other.whole_world()?))) {
            for manager in managers {
                if !self.done.contains(manager.name()) {
                    self.out.keep(manager)?;
                    self.note("restored", manager, &format!(" from {}, with the rest of its world", source.input.name));
                }
            }
        }
        let members = others.iter().chain([first]).filter_map(Source::world).flatten().chain([WORLD]);
        let is_restored = self.done.contains(WORLD);
        for manager in members.filter_map(|name| first.archive.manager(name).ok()) {
            match (self.done.contains(manager.name()), is_restored) {
                (true, _) => {}
                (false, true) => self.note("lost", manager, ": the restored world does not have it"),
                (false, false) => self.manager(manager, first, &[], true)?,
            }
        }
        Ok(())
    }

    fn manager(&mut self, manager: Manager<'_>, first: &Source<'_>, others: &[Source<'_>], is_own: bool) -> Outcome {
        let error = match manager.verify() {
            Err(error) if error.kind() == ErrorKind::Damaged => error,
            checked => {
                self.out.keep(manager)?;
                let from = if is_own { String::new() } else { format!(" from {}", first.input.name) };
                let detail = checked.err().map_or(String::new(), |error| format!(", unchecked ({error})"));
                self.note(if is_own { "kept" } else { "restored" }, manager, &(from + &detail));
                return Ok(());
            }
        };
        if let Some((source, whole)) = others.iter().find_map(|other| Some((other, other.whole(manager.name())?))) {
            self.out.keep(whole)?;
            self.note("restored", manager, &format!(" from {} ({error})", source.input.name));
        } else if first.input.ignores_checksums && first.input.value(manager).is_ok() {
            first.input.copy(manager, &mut self.out)?;
            self.note("accepted", manager, &format!(", and some of its values may be wrong ({error})"));
        } else {
            self.note("lost", manager, &format!(" ({error})"));
        }
        Ok(())
    }

    fn nothing_left(&self) -> Failure {
        let reasons =
            self.report.iter().map(|line| line.split_once("  ").map_or("", |(_, reason)| reason.trim_start()));
        let reasons = Vec::from_iter(reasons).join("; ");
        Failure::Error(Status::Found, format!("no manager is whole, so nothing was written; try --backup: {reasons}"))
    }
}
