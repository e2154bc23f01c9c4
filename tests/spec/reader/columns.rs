//! The K rules: rebuilds a blob from columns, one value at a time. It does not count working memory.

use std::collections::{BTreeSet, VecDeque};

use super::schema::Schema;
use super::{Cursor, Rule, little_endian, require};

pub struct Unpacked {
    pub blob: Vec<u8>,
    /// The modes, widths and choices that the body used.
    pub used: BTreeSet<(&'static str, usize)>,
}

/// What planning a type gave.
enum Planned {
    /// Offsets, each with a column.
    Leaves(Vec<(usize, usize)>),
    /// Offsets, each with what lies there.
    Parts(Vec<(usize, Planned)>),
    Variants(usize, Vec<Planned>),
    Shared {
        len: usize,
        size: usize,
        element: Box<Planned>,
    },
    Pointer {
        table: usize,
        count: Option<usize>,
    },
}

/// What a row holds at some offset.
enum Item {
    Bytes(Vec<u8>),
    Text(Vec<u8>),
    Pointer { table: usize, count: usize },
}

type Row = Vec<(usize, Item)>;

struct Reader<'a> {
    schema: &'a Schema<'a>,
    body: Cursor<'a>,
    /// The node of each table, or `None` for an index.
    tables: Vec<Option<usize>>,
    /// The size of the numbers in each column, or 0 for strings.
    sizes: Vec<usize>,
    columns: Vec<VecDeque<Vec<u8>>>,
    rows: Vec<VecDeque<Row>>,
    steps: usize,
    out: Unpacked,
}

pub fn unpack(schema: &Schema<'_>, content: &[u8], blob_len: usize) -> Result<Unpacked, Rule> {
    let mut content = Cursor(content, "K1");
    let len = content.number(4)?;
    let body = zstd::decode_all(content.0).map_err(|_| "K1")?;
    require(body.len() == len, "K1")?;
    let out = Unpacked { blob: Vec::new(), used: BTreeSet::new() };
    let (body, tables) = (Cursor(&body, "K2"), vec![Some(0)]);
    let mut reader = Reader { schema, body, tables, sizes: vec![], columns: vec![], rows: vec![], steps: 0, out };

    let mut plans = Vec::new();
    while let Some(&node) = reader.tables.get(plans.len()) {
        plans.push(match node {
            Some(node) => reader.plan(node)?,
            None => reader.step().map(|()| Planned::Leaves(vec![(0, reader.column(4))]))?,
        });
    }
    let counts = plans.iter().map(|_| reader.count()).collect::<Result<Vec<_>, _>>()?;
    for size in reader.sizes.clone() {
        let count = reader.count()?;
        let values = match size {
            0 => reader.strings(count, true)?,
            _ => reader.numbers(count, size, true)?.iter().map(|n| n.to_le_bytes()[..size].to_vec()).collect(),
        };
        reader.columns.push(values.into());
    }
    require(reader.body.0.is_empty(), "K2")?;

    for (plan, count) in plans.iter().zip(counts) {
        let row = |_| {
            let mut row = Row::new();
            reader.take(plan, 0, &mut row).map(|()| row)
        };
        let rows = (0..count).map(row).collect::<Result<_, _>>()?;
        reader.rows.push(rows);
    }
    reader.block(0, 1)?;
    require(reader.columns.iter().all(VecDeque::is_empty) && reader.rows.iter().all(VecDeque::is_empty), "K6")?;
    require(reader.out.blob.len() == blob_len, "K6")?;
    Ok(reader.out)
}

impl Reader<'_> {
    fn count(&mut self) -> Result<usize, Rule> {
        let mut count = 0u64;
        for index in 0..5 {
            let byte = self.body.number(1)? as u64;
            count |= (byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return require(count < 1 << 31, "K2").map(|()| count as usize);
            }
        }
        Err("K2")
    }

    /// K3.
    fn mode(&mut self, what: &'static str, known: &[usize]) -> Result<usize, Rule> {
        let mode = self.body.number(1)?;
        self.out.used.insert((what, mode));
        require(known.contains(&mode), "K3").map(|()| mode)
    }

    fn step(&mut self) -> Result<(), Rule> {
        self.steps += 1;
        require(self.steps <= 1 << 18, "K10")
    }

    fn column(&mut self, size: usize) -> usize {
        self.sizes.push(size);
        self.sizes.len() - 1
    }

    fn table(&mut self, node: Option<usize>) -> Result<usize, Rule> {
        let choice = if node.is_some() { self.count()? } else { 0 };
        self.out.used.insert(("table", choice.min(1)));
        if choice > 0 {
            return require(self.tables.get(choice - 1) == Some(&node), "K4").map(|()| choice - 1);
        }
        self.tables.push(node);
        Ok(self.tables.len() - 1)
    }

    /// K4.
    fn plan(&mut self, id: usize) -> Result<Planned, Rule> {
        self.step()?;
        let node = &self.schema.nodes[id];
        let list =
            |this: &mut Self, node| Ok(Planned::Pointer { table: this.table(node)?, count: Some(this.column(4)) });
        Ok(match (node.kind, node.layout.size) {
            (_, 0) => Planned::Parts(Vec::new()),
            (15, _) => Planned::Leaves(vec![(0, self.column(0))]),
            (16, _) => Planned::Leaves(vec![(0, self.column(8)), (8, self.column(4))]),
            (1..=26, 16) => Planned::Leaves(vec![(0, self.column(8)), (8, self.column(8))]),
            (1..=26, size) => Planned::Leaves(vec![(0, self.column(size))]),
            (33, _) => Planned::Pointer { table: self.table(Some(node.child))?, count: None },
            (34, _) => {
                let (len, size) = (node.len, self.schema.nodes[node.child].layout.size);
                if len == 1 || self.mode("array", &[0, 1])? == 1 {
                    self.parts((0..len).map(|index| (index * size, node.child)))?
                } else {
                    Planned::Shared { len, size, element: Box::new(self.plan(node.child)?) }
                }
            }
            (35..=37, _) => list(self, Some(node.child))?,
            (38 | 39, _) => Planned::Parts(vec![(0, list(self, Some(node.child))?), (8, list(self, None)?)]),
            (40, _) => self.parts(node.variants[0].fields.iter().map(|field| (field.offset, field.child)))?,
            _ => {
                let (tag, mut variants) = (self.column(node.tag_size), Vec::new());
                for variant in &node.variants {
                    self.step()?;
                    variants.push(self.parts(variant.fields.iter().map(|field| (field.offset, field.child)))?);
                }
                Planned::Variants(tag, variants)
            }
        })
    }

    fn parts(&mut self, parts: impl Iterator<Item = (usize, usize)>) -> Result<Planned, Rule> {
        parts.map(|(offset, id)| Ok((offset, self.plan(id)?))).collect::<Result<_, _>>().map(Planned::Parts)
    }

    fn word(&mut self, size: usize) -> Result<u64, Rule> {
        Ok(little_endian(self.body.take(size)?) as u64)
    }

    /// K7.
    fn numbers(&mut self, count: usize, size: usize, is_column: bool) -> Result<Vec<u64>, Rule> {
        let mode = if count == 0 { 0 } else { self.mode("numbers", &[0, 1, 2, 3, 4, 5])? };
        require(is_column || mode < 3, "K7")?;
        let wrapped = |number: u64| number & u64::MAX >> (64 - 8 * size);
        if mode == 0 {
            return (0..count).map(|_| self.word(size)).collect();
        } else if mode == 3 {
            let entries = self.count()?;
            require(entries <= count, "K7")?;
            let entries = self.numbers(entries, size, false)?;
            return self.picks(count, &entries, "K7");
        } else if mode == 4 {
            let runs = self.count()?;
            require(runs <= count, "K7")?;
            let (numbers, lengths) = (self.numbers(runs, size, false)?, self.numbers(runs, 4, false)?);
            require(lengths.iter().sum::<u64>() == count as u64, "K7")?;
            return Ok(numbers.into_iter().zip(lengths).flat_map(|(number, len)| vec![number; len as usize]).collect());
        } else if mode == 5 {
            let places = self.body.number(1)? as u32;
            require(places <= 9 && size >= 4, "K7")?;
            let (units, corrections) = (self.numbers(count, 4, false)?, self.numbers(count, size, false)?);
            let floats = units.into_iter().map(|units| f64::from(units as i32) / f64::from(10u32.pow(places)));
            let bits = floats.map(|float| if size == 4 { (float as f32).to_bits().into() } else { float.to_bits() });
            return Ok(bits
                .zip(corrections)
                .map(|(bits, correction)| wrapped(bits.wrapping_add(correction)))
                .collect());
        }
        let mut before = if mode == 2 { self.word(size)? } else { 0 };
        let (bias, mut numbers) = (self.word(size)?, vec![0u64; count]);
        for plane in 0..size {
            numbers
                .iter_mut()
                .zip(self.plane(count)?)
                .for_each(|(digits, byte)| *digits |= u64::from(byte) << (8 * plane));
        }
        for number in &mut numbers {
            *number = wrapped(before.wrapping_add(bias).wrapping_add(*number));
            before = if mode == 2 { *number } else { 0 };
        }
        Ok(numbers)
    }

    fn picks<T: Clone>(&mut self, count: usize, entries: &[T], rule: Rule) -> Result<Vec<T>, Rule> {
        self.numbers(count, 4, false)?.iter().map(|&pick| entries.get(pick as usize).cloned().ok_or(rule)).collect()
    }

    /// K8.
    fn plane(&mut self, count: usize) -> Result<Vec<u8>, Rule> {
        let width = self.mode("width", &[0, 1, 2, 4, 8])?;
        let base = if width == 8 { 0 } else { self.body.number(1)? };
        let bytes = self.body.take((count * width).div_ceil(8))?;
        let bit = |at: usize| usize::from(bytes[at / 8] >> (at % 8) & 1);
        Ok((0..count).map(|n| (base + (0..width).map(|at| bit(n * width + at) << at).sum::<usize>()) as u8).collect())
    }

    /// K9.
    fn strings(&mut self, count: usize, is_column: bool) -> Result<Vec<Vec<u8>>, Rule> {
        let mode = if count == 0 { 0 } else { self.mode("strings", &[0, 1, 2])? };
        if mode == 2 {
            let entries = self.count()?;
            require(is_column && entries <= count, "K9")?;
            let entries = self.strings(entries, false)?;
            return self.picks(count, &entries, "K9");
        }
        let prefixes = if mode == 1 { self.numbers(count, 1, false)? } else { vec![0; count] };
        let mut strings = Vec::<Vec<u8>>::new();
        for (prefix, len) in prefixes.into_iter().zip(self.numbers(count, 4, false)?) {
            let prefix = strings.last().map_or(&[][..], |before| before).get(..prefix as usize).ok_or("K9")?;
            let text = [prefix, self.body.take(len as usize)?].concat();
            require(text.len() < 1 << 30 && (text.len() > 8 || !matches!(text.first(), Some(0x80..=0xbf))), "K9")?;
            strings.push(text);
        }
        Ok(strings)
    }

    /// Puts the next value of a column in a row, and returns it as a number.
    fn next(&mut self, column: usize, at: usize, row: &mut Row) -> Result<usize, Rule> {
        let value = self.columns[column].pop_front().ok_or("K5")?;
        let number = little_endian(&value[..self.sizes[column]]) as usize;
        row.push((at, if self.sizes[column] == 0 { Item::Text(value) } else { Item::Bytes(value) }));
        Ok(number)
    }

    /// K5.
    fn take(&mut self, plan: &Planned, at: usize, row: &mut Row) -> Result<(), Rule> {
        match plan {
            Planned::Leaves(leaves) => {
                leaves.iter().try_for_each(|&(offset, column)| self.next(column, at + offset, row).map(drop))
            }
            Planned::Parts(parts) => parts.iter().try_for_each(|(offset, part)| self.take(part, at + offset, row)),
            Planned::Variants(tag, variants) => {
                let tag = self.next(*tag, at, row)?;
                self.take(variants.get(tag).ok_or("K5")?, at, row)
            }
            Planned::Shared { len, size, element } => {
                (0..*len).try_for_each(|n| self.take(element, at + n * size, row))
            }
            &Planned::Pointer { table, count } => {
                let count = count.map_or(Ok(1), |column| self.next(column, at + 4, row))?;
                row.push((at, Item::Pointer { table, count }));
                Ok(())
            }
        }
    }

    /// K6. Returns the position of the block.
    fn block(&mut self, table: usize, count: usize) -> Result<usize, Rule> {
        let layout = self.tables[table].map(|node| self.schema.nodes[node].layout);
        let (size, align) = layout.map_or((4, 4), |layout| (layout.size, layout.align));
        let count = if size == 0 { 0 } else { count };
        require(count <= self.rows[table].len(), "K6")?;
        let rows = Vec::from_iter(self.rows[table].drain(..count));
        // Each pointer has the offset of its bytes, the offset that it counts from, and its target.
        let (mut bytes, mut pointers) = (vec![0; count * size], Vec::new());
        for (at, item) in rows
            .into_iter()
            .enumerate()
            .flat_map(|(n, row)| row.into_iter().map(move |(at, item)| (n * size + at, item)))
        {
            match item {
                Item::Bytes(value) => bytes[at..at + value.len()].copy_from_slice(&value),
                Item::Text(text) if text.len() <= 8 => {
                    bytes[at..at + 8].fill(0xff);
                    bytes[at..at + text.len()].copy_from_slice(&text);
                }
                Item::Text(text) => {
                    let head = 0x80 + text.len() % 64 + text.len() / 64 * 256;
                    bytes[at..at + 4].copy_from_slice(&(head as u32).to_le_bytes());
                    pointers.push((at + 4, at, self.out.blob.len()));
                    self.out.blob.extend(text);
                }
                Item::Pointer { table, count } => pointers.push((at, at, self.block(table, count)?)),
            }
        }
        let start = self.out.blob.len().next_multiple_of(align);
        for (at, from, target) in pointers {
            bytes[at..at + 4].copy_from_slice(&(target as i32 - (start + from) as i32).to_le_bytes());
        }
        self.out.blob.resize(start, 0);
        self.out.blob.extend(bytes);
        Ok(start)
    }
}
