//! Carries out the requests to save and to load.

use std::mem;
use std::path::{Path, PathBuf};

use bevy_app_0_20::AppExit;
use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::entity_disabling::Disabled;
use bevy_ecs_0_20::prelude::{Allow, Entity, EntityRef, Messages, Mut, Resource, With, World};
use bevy_state_0_20::state::StateTransition;

use super::origin::Origin;
use super::register::Types;
use super::{LoadFinished, SaveFinished, SavePlugin, Saved};
use crate::archive::{Archive, SaveHandle, SaveOutcome, SaveSlot, Saver, Writer, manager_change};
use crate::ecs::Unknown;
use crate::ecs::bevy_0_20::restore::Restorer;
use crate::ecs::bevy_0_20::stage::LendWorld;
use crate::ecs::bevy_0_20::{Loaded, Registry, Restored};
use crate::ecs::table::Table;
use crate::error::Result;
use crate::upgrade::{Action, Report};

pub(super) enum Request {
    Save(PathBuf),
    Load(PathBuf),
}

/// The requests that wait for the frame to end, oldest first.
#[derive(Resource, Default)]
pub(super) struct Requests(pub Vec<Request>);

/// What the plugin keeps from one request to the next.
#[derive(Resource)]
pub(super) struct Session {
    settings: SavePlugin,
    saver: Saver,
    /// The saves whose results have not been given, oldest first.
    under_way: Vec<(PathBuf, SaveHandle)>,
    /// What the last save from another world had that this build does not know.
    unknown: Unknown,
    /// It is replaced together with `unknown`, so each save that it recognises has just those unknown types.
    origin: Origin,
}

pub(super) fn before_frame(world: &mut World) {
    let requests = mem::take(&mut world.resource_mut::<Requests>().0);
    serve(world, requests, false);
}

/// A load waits for the next frame, so that Bevy computes global transforms before it draws the loaded world. The
/// requests after it wait too. If the app is about to exit, nothing can wait.
pub(super) fn after_frame(world: &mut World) {
    let is_exiting = world.get_resource::<Messages<AppExit>>().is_some_and(|exits| !exits.is_empty());
    let waiting = &mut world.resource_mut::<Requests>().into_inner().0;
    let due = waiting.iter().take_while(|request| is_exiting || matches!(request, Request::Save(_))).count();
    let requests = waiting.drain(..due).collect();
    serve(world, requests, is_exiting);
}

fn serve(world: &mut World, requests: Vec<Request>, waits: bool) {
    if requests.is_empty() && world.resource::<Session>().under_way.is_empty() {
        return;
    }
    world.resource_scope(|world, mut session: Mut<Session>| {
        world.resource_scope(|world, types: Mut<Types>| {
            for request in requests {
                match request {
                    Request::Save(path) => session.save(world, &types, path),
                    Request::Load(path) => session.load(world, &types, path),
                }
            }
        });
        session.announce_saves(world, waits);
    });
}

impl Session {
    pub fn new(settings: SavePlugin) -> Session {
        let compression = settings.compression;
        let saver = Saver::new().compression(move |_| compression);
        Session { settings, saver, under_way: Vec::new(), unknown: Unknown::default(), origin: Origin::default() }
    }

    fn slot(&self, path: &Path) -> SaveSlot {
        SaveSlot::new(path).backups(self.settings.backups)
    }

    fn save(&mut self, world: &mut World, types: &Types, path: PathBuf) {
        types.states.iter().for_each(|state| (state.insert)(world));
        let started = self.start_save(world, &types.registry, &path);
        types.states.iter().for_each(|state| (state.remove)(world));
        match started {
            Ok(handle) => self.under_way.push((path, handle)),
            Err(error) => announce_save(world, path, Err(error)),
        }
    }

    fn start_save(&self, world: &World, registry: &Registry, path: &Path) -> Result<SaveHandle> {
        let (mut writer, mut ids) = (self.saver.writer().context(world), Vec::new());
        let note = |entity: EntityRef<'_>| {
            ids.push(entity.id().into());
            true
        };
        registry.save(world, note, &self.unknown, &mut writer)?;
        self.origin.write(&ids, &mut writer)?;
        Ok(self.saver.save(&self.slot(path), writer))
    }

    /// Gives the results of the saves that have ended, or with `waits`, of all saves.
    fn announce_saves(&mut self, world: &mut World, waits: bool) {
        for (path, handle) in mem::take(&mut self.under_way) {
            match if waits { Some(handle.wait()) } else { handle.poll() } {
                Some(result) => announce_save(world, path, result),
                None => self.under_way.push((path, handle)),
            }
        }
    }

    fn load(&mut self, world: &mut World, types: &Types, path: PathBuf) {
        // A save that is under way may be of this very file.
        self.announce_saves(world, true);
        let mut passed_over = Vec::new();
        let result = self.slot(&path).open().and_then(|opened| {
            passed_over = opened.passed_over;
            let archive = opened.archive.policy(self.settings.policy).context(&LendWorld);
            self.replace_game(world, types, &archive)
        });
        if let Err(error) = &result {
            log::error!(target: "relayout", "cannot load {path:?}: {error}");
        }
        world.trigger(LoadFinished { path, result, passed_over });
        world.flush();
    }

    fn replace_game(&mut self, world: &mut World, types: &Types, archive: &Archive<'_>) -> Result<Report> {
        types.states.iter().try_for_each(|state| (state.check)(world))?;
        // With the present states in the world, the report names each one that the save lacks.
        types.states.iter().for_each(|state| (state.insert)(world));
        let read = self.read(world, &types.registry, archive);
        types.states.iter().for_each(|state| if read.is_ok() { (state.enter)(world) } else { (state.remove)(world) });
        let mut report = read?;
        note_undoing(&mut report, run_transitions(world, &types.registry));
        Ok(report)
    }

    /// Puts the save into the world in place of the present game, or fails and changes nothing.
    fn read(&mut self, world: &mut World, registry: &Registry, archive: &Archive<'_>) -> Result<Report> {
        if self.origin.has_written(archive) {
            return Ok(registry.restore(world, archive)?.report);
        }
        let replaced = Vec::from_iter(world.query_filtered::<Entity, (With<Saved>, Allow<Disabled>)>().iter(world));
        let Loaded { mut report, unknown, mut entities } = registry.load(world, archive)?;
        (self.unknown, self.origin) = (unknown, Origin::default());
        for entity in replaced {
            // It may have gone with its parent.
            let _ = world.try_despawn(entity);
        }
        world.flush();
        // An observer may have given a loaded hero a second sword, or counted a despawn as a death.
        let undone = Restorer::default().restore(&sparing(registry), world, archive, Some(&mut entities));
        // The load has already reported what it did to each type.
        let of_the_world = |mut restored: Restored| {
            restored.report.changes.retain(|change| change.path == Table::NAME);
            restored.report
        };
        note_undoing(&mut report, undone.map(of_the_world));
        Ok(report)
    }
}

/// Makes a registry whose restore keeps the resources that a save lacks, as it does those that are declared new.
fn sparing(registry: &Registry) -> Registry {
    let mut sparing = registry.clone();
    registry.types.iter().for_each(|(name, ..)| _ = sparing.added(name));
    sparing
}

/// Runs the state transitions. Then it undoes what they did to the loaded game, since `OnEnter` may spawn a new level.
fn run_transitions(world: &mut World, registry: &Registry) -> Result<Report> {
    world.flush();
    let (sparing, mut writer) = (sparing(registry), Writer::new().checksums(false).context(&*world));
    let loaded_game = sparing.save(world, |_| true, &Unknown::default(), &mut writer).and_then(|()| writer.finish());
    // An app with no states lacks the schedule.
    let _ = world.try_run_schedule(StateTransition);
    Ok(sparing.restore(world, &Archive::from_owned(loaded_game?)?.context(&LendWorld))?.report)
}

/// Adds to the report of a load what was lost in undoing the game's own changes.
fn note_undoing(report: &mut Report, undone: Result<Report>) {
    match undone {
        Ok(undone) => report.changes.extend(undone.losses().cloned()),
        Err(error) => {
            log::warn!(target: "relayout", "what the game changed during a load could not be undone: {error}");
            report.changes.push(manager_change(Table::NAME, Action::Kept, true));
        }
    }
}

fn announce_save(world: &mut World, path: PathBuf, result: Result<SaveOutcome>) {
    if let Err(error) = &result {
        log::error!(target: "relayout", "cannot save {path:?}: {error}");
    }
    world.trigger(SaveFinished { path, result });
    world.flush();
}
