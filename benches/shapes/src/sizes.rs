//! The size of `Compression::Columns` beside bitcode with Zstandard, and its time beside `Compression::Zstd(3)`.

use std::error::Error;
use std::path::Path;

use relayout::{Bytes, Compression, Relayout, Writer};
use relayout_bench_peers::{Race, Table, bitcode_size};

use crate::options::Options;
use crate::ours::add_our_load;
use crate::recorded;

pub const OPERATION: &str = "sizes";

const COLUMNS: &str = "relayout, `Columns`";
const ZSTD: &str = "`Zstd(3)`";

/// For each kind of data so far, our size over that of bitcode.
#[derive(Default)]
pub struct Sizes(Vec<f64>);

impl Sizes {
    pub fn race<T: Relayout + PartialEq>(
        &mut self,
        name: &str,
        value: &T,
        bitcode: usize,
        options: &Options,
        table: &mut Table,
    ) {
        let save = |buffer, compression| {
            let mut writer = Writer::reusing(buffer).checksums(options.checksums);
            writer.add_compressed("root", value, compression).unwrap();
            writer.finish().unwrap()
        };
        let ways = [(COLUMNS, Compression::Columns), (ZSTD, Compression::Zstd(3))];
        let saves = ways.map(|(_, compression)| save(Bytes::new(), compression));
        let [columns, zstd, bitcode] = [saves[0].len(), saves[1].len(), bitcode].map(|len| len as f64 / 1e3);
        let beside = format!("bitcode and zstd: {bitcode:.0} kB ({ZSTD}: {zstd:.0} kB)");
        table.add(&format!("{name}: size"), &format!("{columns:.0} kB"), &beside, columns / bitcode, Some(1.0));
        self.0.push(columns / bitcode);

        let (mut saving, mut loading) = (Race::new(format!("{name}: save")), Race::new(format!("{name}: load")));
        for ((way, compression), bytes) in ways.into_iter().zip(&saves) {
            let work = move |buffer: &mut Bytes| *buffer = save(std::mem::take(buffer), compression);
            saving.add_reusing(way, Bytes::new(), work, move |buffer, ()| buffer == bytes);
            add_our_load(&mut loading, way, bytes, value);
        }
        for (race, target) in [(saving, 1.0), (loading, 2.0)] {
            if let Some(results) = options.run(race) {
                table.compare(&results, COLUMNS, ZSTD, Some(target));
            }
        }
    }

    /// Races on `cars.csv` and `crowd.csv` in `folder`.
    pub fn race_recordings(
        &mut self,
        folder: &Path,
        options: &Options,
        table: &mut Table,
    ) -> Result<(), Box<dyn Error>> {
        let [cars, crowd] = bitcode_size::recordings(folder)?;
        self.race("cars", &recorded::cars(folder)?, cars, options, table);
        self.race("crowd", &recorded::crowd(folder)?, crowd, options, table);
        Ok(())
    }

    /// Adds the geometric mean of the sizes, if there are several.
    pub fn add_mean(&self, table: &mut Table) {
        if self.0.len() > 1 {
            let mean = self.0.iter().product::<f64>().powf(1.0 / self.0.len() as f64);
            table.add(&format!("size, geometric mean of {}", self.0.len()), "", "bitcode and zstd", mean, Some(0.88));
        }
    }
}
