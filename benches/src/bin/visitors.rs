//! Static beside dynamic dispatch, for a visitor that writes a compact binary form.

use std::hint::black_box;

use relayout::visit::{Group, Numbers, Scalar, visit};
use relayout::{Archive, Error, Relayout, Result, Visitor};
use relayout_bench::{Race, Table, workloads};

/// Does little for each event, so that the cost of dispatch shows.
#[derive(Default)]
struct Packer(Vec<u8>);

impl Visitor for Packer {
    #[inline]
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        match value {
            Scalar::U8(value) => self.0.push(value),
            Scalar::U16(value) => self.0.extend_from_slice(&value.to_le_bytes()),
            Scalar::U32(value) => self.0.extend_from_slice(&value.to_le_bytes()),
            Scalar::F32(value) => self.0.extend_from_slice(&value.to_le_bytes()),
            Scalar::Str(text) => {
                self.0.extend_from_slice(&(text.len() as u32).to_le_bytes());
                self.0.extend_from_slice(text.as_bytes());
            }
            Scalar::None => self.0.push(0),
            _ => return Err(Error::custom("no workload has this scalar")),
        }
        Ok(())
    }

    #[inline]
    fn numbers(&mut self, values: Numbers<'_>) -> Result<()> {
        self.0.extend_from_slice(values.as_bytes());
        Ok(())
    }

    #[inline]
    fn begin(&mut self, group: Group<'_>) -> Result<()> {
        match group {
            Group::Some => self.0.push(1),
            Group::Variant { index, .. } => self.0.push(index as u8),
            Group::List { len } => self.0.extend_from_slice(&(len as u32).to_le_bytes()),
            _ => {}
        }
        Ok(())
    }
}

type Walk<'a> = &'a dyn Fn(&mut Packer) -> Result<()>;

fn race<T: Relayout>(title: &str, value: &T, table: &mut Table) -> Result<()> {
    let bytes = relayout::to_bytes(value)?;
    let archive = Archive::from_bytes(&bytes)?;
    let stored = archive.value("root")?;
    let mut expected = Packer::default();
    stored.visit(&mut expected)?;

    // `black_box` keeps the compiler from seeing through the trait object.
    let walks: [(&str, Walk<'_>); 4] = [
        ("live, static", &|packer| visit(value, packer)),
        ("live, dynamic", &|packer| visit(value, black_box(packer as &mut dyn Visitor))),
        ("stored, static", &|packer| stored.visit(packer)),
        ("stored, dynamic", &|packer| stored.visit(black_box(packer as &mut dyn Visitor))),
    ];
    let mut race = Race::new(title);
    for (name, walk) in walks {
        let work = move |packer: &mut Packer| {
            packer.0.clear();
            walk(packer)
        };
        race.add_reusing(name, Packer::default(), work, |packer, result| result.is_ok() && packer.0 == expected.0);
    }
    let results = race.run();
    table.compare(&results, "live, dynamic", "live, static", None);
    table.compare(&results, "stored, dynamic", "stored, static", None);
    Ok(())
}

fn main() -> Result<()> {
    let mut table = Table::default();
    race("1,000,000 transforms", &workloads::transforms(1_000_000), &mut table)?;
    race("100,000 actors", &workloads::actors(100_000), &mut table)?;
    println!("\n{table}");
    Ok(())
}
