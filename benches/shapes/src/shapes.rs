//! The races that every shape runs, and their targets.

use relayout::{Bytes, Relayout};
use relayout_bench_peers::{self as peers, Enter, PEERS, Race, SEED, Table, Work};

use crate::options::Options;
use crate::ours::{OURS, add_our_load, add_our_load_into, add_our_save, save};
use crate::sizes::{self, Sizes};
use crate::{data, grown};

pub const OPERATIONS: &[&str] = &["save", "load", "load-into", "add-field", sizes::OPERATION];

const LOAD_INTO: &str = "relayout, `load_into`";
const ADD_FIELD: &str = "relayout, a field added";

pub struct Shape {
    pub name: &'static str,
    len: usize,
    /// Whether the rows hold strings or lists, whose memory `load_into` can reuse.
    owns_memory: bool,
    /// The peers whose save sets the target.
    savers: &'static [&'static str],
    peers: Enter,
    pub run: fn(&Shape, &Options, &mut Table),
    pub sizes: fn(&Shape, &Options, &mut Table, &mut Sizes),
}

macro_rules! shape {
    ($name:literal, $make:ident, $len:literal, owns_memory: $owns_memory:literal, savers: $savers:expr) => {
        Shape {
            name: $name,
            len: $len,
            owns_memory: $owns_memory,
            savers: $savers,
            peers: peers::$make,
            run: |shape, options, table| shape.race(options, table, data::$make, grown::$make),
            sizes: |shape, options, table, sizes| {
                let len = options.len(shape.len);
                sizes.race(shape.name, &data::$make(len, SEED), peers::bitcode_size::$make(len), options, table);
            },
        }
    };
}

/// A map's save is compared with rkyv's, since no other peer builds an index.
pub const SHAPES: &[Shape] = &[
    shape!("log", log, 10_000, owns_memory: true, savers: PEERS),
    shape!("mesh", mesh, 125_000, owns_memory: false, savers: PEERS),
    shape!("players", players, 500, owns_memory: true, savers: PEERS),
    shape!("updates", updates, 1000, owns_memory: true, savers: PEERS),
    shape!("map-u64", map_by_u64, 200_000, owns_memory: false, savers: &["rkyv"]),
    shape!("map-string", map_by_string, 200_000, owns_memory: true, savers: &["rkyv"]),
    shape!("voxels", voxels, 64, owns_memory: true, savers: PEERS),
];

impl Shape {
    fn race<T: Relayout + PartialEq, Grown: Relayout + PartialEq>(
        &self,
        options: &Options,
        table: &mut Table,
        make: fn(usize, u64) -> T,
        make_grown: fn(usize, u64) -> Grown,
    ) {
        let len = options.len(self.len);
        let value = make(len, SEED);
        let run = |mut race: Race<'_>, work| {
            if options.has_peers() {
                (self.peers)(&mut race, work, len);
            }
            options.run(race)
        };
        // The targets are set for archives without checksums, which no peer has.
        let target = |ratio| (!options.checksums).then_some(ratio);

        if options.has_operation("save") {
            let mut race = Race::new(format!("{}: save", self.name));
            add_our_save(&mut race, OURS, &value, options.checksums);
            if let Some(results) = run(race, Work::Save) {
                table.compare(&results, OURS, results.fastest(self.savers), target(1.15));
            }
        }

        let [load, load_into, add_field] = ["load", "load-into", "add-field"].map(|name| options.has_operation(name));
        if !(load || load_into || add_field) {
            return;
        }
        let (bytes, grown) = (save(Bytes::new(), &value, options.checksums), add_field.then(|| make_grown(len, SEED)));
        let mut race = Race::new(format!("{}: load", self.name));
        if load || (load_into && options.once.is_none()) {
            add_our_load(&mut race, OURS, &bytes, &value);
        }
        if load_into {
            add_our_load_into(&mut race, LOAD_INTO, &bytes, make(len, SEED + 1), &value);
        }
        if let Some(grown) = &grown {
            add_our_load(&mut race, ADD_FIELD, &bytes, grown);
        }
        let Some(results) = run(race, Work::Load) else { return };
        let fastest = results.fastest(PEERS);
        if load {
            table.compare(&results, OURS, fastest, target(1.05));
        }
        if load_into {
            table.compare(&results, LOAD_INTO, fastest, target(0.6).filter(|_| self.owns_memory));
            table.compare(&results, LOAD_INTO, OURS, target(1.0));
        }
        if add_field {
            table.compare(&results, ADD_FIELD, fastest, target(1.3));
        }
    }
}
