//! Upgrades a large list of flat rows in the same pass that reads and checks it.
//!
//! That pass moves the stored fields and writes the constants. The other defaults are the user's code, so they follow
//! on the caller's thread, once the checksum has been found right.

use std::ptr;

use super::Run;
use super::rows::{copy_block, make_columns};
use super::session::{Origin, Session, Settings};
use crate::bytes::Bytes;
use crate::context::Context;
use crate::stack::with_room;
use crate::stored::{Body, NodeId, Raw, Schema, Seq, validate_part, validate_rows};
use crate::typed::{Reader, Relayout, RowSupply, Shape, StoredRows, Stream, described, reserve_for};
use crate::upgrade::plan::*;
use crate::upgrade::policy::Policy;
use crate::upgrade::program::RowProgram;
use crate::upgrade::report::Report;

/// Does what [`upgrade`](super::upgrade) does for a whole manager, or returns `None` if that has to do it.
pub(crate) fn upgrade_stream<T: Relayout>(
    stream: &Stream<'_>,
    schema: &Schema,
    settings: &Settings<'_>,
    policy: Policy,
    name: &str,
) -> Option<(T, Report)> {
    let mut list = None;
    let mut collect = |supply: &RowSupply<'_>| {
        list = T::__from_rows(supply);
        list.is_some()
    };
    let report = run_stream(T::SHAPE, stream, schema, settings, policy, name, &mut collect)?;
    Some((list?, report))
}

fn run_stream(
    shape: &'static Shape,
    stream: &Stream<'_>,
    schema: &Schema,
    settings: &Settings<'_>,
    policy: Policy,
    name: &str,
    collect: &mut dyn FnMut(&RowSupply<'_>) -> bool,
) -> Option<Report> {
    let Body::Seq(Seq::List, row) = schema.node(NodeId::ROOT).body else { return None };
    let rows = stream.rows(schema.node(row).measure)?;
    // The run is over a list with no rows, which counts against the depth limit as any other does.
    let mut empty = Bytes::new();
    let root = Raw { schema, bytes: empty.extend_zeroed(shape.stored.size).ok()?, node: NodeId::ROOT, at: 0 };
    let budget = settings.limits.budget(stream.len).checked_sub(schema.cost)?;
    let origin = Origin { settings, budget: validate_part(root, settings.limits.depth, budget).ok()?, session: None };
    let session = Session::new(origin, policy).ok()?;
    let active = session.activate(Plan::new(schema, NodeId::ROOT, shape, policy, origin.budget).ok()?).ok()?;
    session.reader.charge(shape.native_size as u64).ok()?;
    let run = Run::new(&active, root, origin, &session);
    let Step { op: Op::Elements(op), note: None, migrate: None, .. } = &active.plan.steps[0] else { return None };
    let Elements::Rows(step) = op.source else { return None };
    let (native, program) = (active.plan.steps[step].shape, run.program(step).ok()??);
    let _level = session.deeper(native).ok()?;
    let reads_with_user_code = !program.reads().is_empty() && described(shape).reserve.reads_with_user_code;
    if reads_with_user_code || active.reserve.max(reserve_for(schema.largest)) > 0 {
        return None;
    }
    let fill = |wanted: &'static Shape, to: *mut u8| {
        // SAFETY: the program is that of the step from `row` to `native`, and its reads run none of the user's code.
        // `RowSupply` gives aligned room for the rows, whose type is `native` and has nothing to drop.
        wanted.id == native.id
            && unsafe {
                copy_stored(program, &rows, root.part(row, 0), native, to)
                    && with_room(native.frames.building, || make_defaults(program, &session.reader, to, rows.len))
                        .is_ok_and(|made| made.is_some())
            }
    };
    // SAFETY: together the two passes of `fill` run every part of the program, and so write every field.
    collect(&unsafe { RowSupply::upgrading(&rows, &session.reader, &fill) }).then_some(())?;
    program.notes.iter().try_for_each(|&note| run.count(Some(note), rows.len)).ok()?;
    session.report(&active, name).ok()
}

/// Runs the copier and the reads of a program on all the rows. Returns whether that worked and the blob is sound.
///
/// # Safety
/// The program must lead from the type of `row`, which is that of `rows`, to `native`. Its reads must run none of
/// the user's code. `to` must be aligned room for all the rows, which nothing else uses during the call.
unsafe fn copy_stored(program: &RowProgram, rows: &StoredRows<'_>, row: Raw<'_>, native: &Shape, to: *mut u8) -> bool {
    let (copier, stack) = (&program.copier, native.frames.building);
    let convert = |stored: &[u8], place: *mut u8, len: usize| {
        let context = Context::default();
        let reader = Reader::new(&context, 0);
        let mut blocks = program.blocks(len);
        // SAFETY: this runs only after `len` stored rows have been validated, and `pump` gives aligned room for as
        // many native ones elsewhere. The block lies within them, and nothing has been made in it.
        let copy = |block: std::ops::Range<usize>| unsafe {
            let from = stored.as_ptr().add(block.start * copier.source_size());
            let to = place.add(block.start * copier.target_size());
            copy_block(program, stored.as_ptr(), place, block.clone(), len)
                && make_columns(&reader, program.reads(), copier, from, to, block.len()).is_ok()
        };
        validate_rows(Raw { bytes: stored, ..row }.array(row.node, len)).is_ok()
            && with_room(stack, || blocks.all(copy)).unwrap_or(false)
    };
    // SAFETY: the caller promises room for all the rows, which have the target size of the copier.
    unsafe { rows.pump(to, copier.target_size(), false, &convert) }
}

/// Runs the bases and the defaults of a program, on rows that hold their stored fields already.
///
/// # Safety
/// `to` must be aligned room for `len` native rows of the program, which have nothing to drop.
unsafe fn make_defaults(program: &RowProgram, reader: &Reader<'_>, to: *mut u8, len: usize) -> Option<()> {
    if program.bases.is_empty() && program.defaults().is_empty() {
        return Some(());
    }
    let (copier, mut saved) = (&program.copier, Bytes::new());
    // A base overwrites its whole struct, so what the copier wrote there is set aside and put back. A base is plain, so
    // none of the program's reads lies in it.
    let restorer = if program.bases.is_empty() { None } else { Some(copier.restorer()?) };
    for block in program.blocks(len) {
        let (rows, size) = (to.wrapping_add(block.start * copier.target_size()), block.len() * copier.target_size());
        // SAFETY: the block lies within the caller's rows, and `saved` is another allocation with room for it. Only
        // raw copies touch the bytes of `saved`, so they need not be initialised. The restorer has no conversion.
        // Neither bases nor defaults read a stored row.
        unsafe {
            if let Some(restorer) = &restorer {
                saved.reserve(size).ok()?;
                ptr::copy_nonoverlapping(rows, saved.start(), size);
                make_columns(reader, &program.bases, copier, ptr::null(), rows, block.len()).ok()?;
                restorer.copy(saved.start(), rows, block.len());
            }
            make_columns(reader, program.defaults(), copier, ptr::null(), rows, block.len()).ok()?;
        }
    }
    Some(())
}
