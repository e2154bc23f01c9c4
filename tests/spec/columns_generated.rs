//! Seeded random types and values, which have no Rust type, go into columns and come back byte for byte.

use fastrand::Rng;
use relayout::{Archive, Compression, Writer};

use crate::reader::{self, Schema};
use crate::rules::{hex, wrap_encoded};

/// The nodes that every schema starts with. The root is a tuple of a `Vec<u32>`, which holds a counter so that columns
/// always pay, and a list of node 4.
const START: &str = "28 00000000 02 02000000 01000000 03000000  23 02000000  03  23 04000000";
const U32: u32 = 2;
const COUNTER: usize = 6000;

fn word(number: usize) -> [u8; 4] {
    (number as u32).to_le_bytes()
}

/// A random schema. A node holds only later nodes in place, but a list may lead back to any.
fn schema(random: &mut Rng) -> Vec<u8> {
    let count = random.usize(5..16);
    let (mut bytes, mut names) = ([&word(count)[..], &hex(START)].concat(), 1);
    for id in 4..count {
        let later = |random: &mut Rng| word(random.usize(id + 1..count));
        let is_leaf = id + 1 == count || random.usize(4..count + 4) < id;
        let kind =
            if is_leaf { random.u8(1..=30) } else { random.choice([32, 33, 34, 35, 36, 38, 40, 40, 41, 41]).unwrap() };
        bytes.push(if (27..=30).contains(&kind) { 15 } else { kind });
        match kind {
            32 | 33 => bytes.extend(later(random)),
            34 => bytes.extend(
                [
                    word(random.choice([0, 1, 2, 3, 5, 17, if id + 2 == count { 70 } else { 2 }]).unwrap()),
                    later(random),
                ]
                .concat(),
            ),
            35 => bytes.extend(word(random.usize(4..count))),
            36 | 38 => bytes.extend(U32.to_le_bytes()),
            40 | 41 => {
                let variants = if kind == 40 { 1 } else { random.choice([1, 2, 3, 4, 20, 300]).unwrap() };
                bytes.extend([0; 4].iter().chain(word(variants).iter().filter(|_| kind == 41)));
                let (mut fields, most) = (0, if variants > 4 { 1 } else { 4 });
                for variant in 0..variants {
                    let own = if variant < variants.saturating_sub(25) { 0 } else { random.usize(..=most) };
                    bytes.extend(format!("\x04V{variant:03}").bytes().filter(|_| kind == 41));
                    bytes.extend([&[2][..], &word(own)].concat());
                    fields += own;
                }
                (0..fields).for_each(|_| bytes.extend(later(random)));
                names += 1;
            }
            _ => {}
        }
    }
    [bytes, vec![0; names]].concat()
}

/// Writes a random value by rule B11.
struct Generator<'a> {
    schema: &'a Schema<'a>,
    random: Rng,
    blob: Vec<u8>,
    /// How many more values may be made before all lists are empty.
    fuel: usize,
    depth: usize,
    /// For each node, what kind of values it gets, and the last of them.
    habits: Vec<(u8, u128)>,
}

/// The bytes of a block. Each pointer has the offset of its bytes, the offset that it counts from, and its target.
struct Block {
    bytes: Vec<u8>,
    pointers: Vec<(usize, usize, usize)>,
}

impl Block {
    fn put(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }

    fn list(&mut self, at: usize, target: usize, count: usize) {
        self.pointers.push((at, at, target));
        self.put(at + 4, &word(count));
    }
}

impl Generator<'_> {
    fn emit(&mut self, mut block: Block, align: usize) -> usize {
        let start = self.blob.len().next_multiple_of(align);
        for (at, from, target) in std::mem::take(&mut block.pointers) {
            block.put(at, &word(target.wrapping_sub(start + from)));
        }
        self.blob.resize(start, 0);
        self.blob.extend(block.bytes);
        start
    }

    fn ascending(&mut self, count: usize, step: usize) -> usize {
        self.emit(Block { bytes: (0..count).flat_map(|n| word(n * step)).collect(), pointers: Vec::new() }, 4)
    }

    fn block(&mut self, id: usize, count: usize) -> usize {
        let layout = self.schema.nodes[id].layout;
        let mut block = Block { bytes: vec![0; count * layout.size], pointers: Vec::new() };
        self.depth += 1;
        (0..count).for_each(|row| self.value(id, row * layout.size, &mut block));
        self.depth -= 1;
        self.emit(block, layout.align)
    }

    fn number(&mut self, id: usize) -> u128 {
        let (habit, last) = &mut self.habits[id];
        *last = match habit {
            0 => self.random.u128(..),
            1 => self.random.u128(..3),
            2 => self.random.i128(-200..200) as u128,
            3 => last.wrapping_add(self.random.u128(..12)),
            4 => Rng::with_seed(self.random.u64(..6)).u128(..),
            _ if self.random.u8(..30) == 0 => self.random.u128(..),
            _ => *last,
        };
        *last
    }

    fn value(&mut self, id: usize, at: usize, block: &mut Block) {
        let node = &self.schema.nodes[id];
        let number = self.number(id);
        self.fuel = self.fuel.saturating_sub(1);
        let count = match self.random.u8(..40) {
            _ if self.fuel == 0 || self.depth > 6 => 0,
            _ if id == 3 => {
                (2500 / self.schema.nodes[4].layout.size.div_ceil(16).max(1)).min(self.random.usize(..3000))
            }
            0 if self.schema.nodes[node.child].layout.size < 100 => self.random.usize(..150),
            _ => self.random.usize(..4),
        };
        match node.kind {
            11 if number % 50 != 7 => block.put(at, &(f32::from(number as i16) / 10.0).to_le_bytes()),
            12 if number % 50 != 7 => block.put(at, &(f64::from(number as i16) / 1000.0).to_le_bytes()),
            13 => block.put(at, &[number as u8 & 1]),
            14 => block.put(at, &word(number as usize % 0xd800)),
            15 => {
                let stem = ["", "é", "a path/that many/share/"][id % 3];
                let text = if number.is_multiple_of(11) {
                    stem.repeat(number as usize % 15)
                } else {
                    format!("{stem}{}", number as u32)
                };
                if text.len() <= 8 {
                    block.put(at, &[0xff; 8]);
                    block.put(at, text.as_bytes());
                } else {
                    block.put(at, &word(0x80 + text.len() % 64 + text.len() / 64 * 256));
                    block.pointers.push((at + 4, at, self.blob.len()));
                    self.blob.extend(text.bytes());
                }
            }
            16 => block.put(at, &[&(number as u64).to_le_bytes()[..], &word(number as usize % 1_000_000_000)].concat()),
            1..=26 => block.put(at, &(number | u128::from(node.kind > 16)).to_le_bytes()[..node.layout.size]),
            33 => block.pointers.push((at, at, self.block(node.child, 1))),
            34 => (0..node.len)
                .for_each(|n| self.value(node.child, at + n * self.schema.nodes[node.child].layout.size, block)),
            35 if id == 1 => block.list(at, self.ascending(COUNTER, 700_001), COUNTER),
            35 => block.list(at, self.block(node.child, count), count),
            36 | 38 => {
                block.list(at, self.ascending(count, 3), count);
                if node.kind == 38 {
                    block.list(at + 8, self.ascending(count, 1), count);
                }
            }
            _ => {
                let tag = node.variants.len() - 1 - number as usize % node.variants.len().min(30);
                block.put(at, &word(tag)[..node.tag_size]);
                node.variants[tag].fields.iter().for_each(|field| self.value(field.child, at + field.offset, block));
            }
        }
    }
}

/// Returns a schema and a blob, unless the type is too large for a quick test.
fn generate(seed: u64) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut random = Rng::with_seed(seed);
    let bytes = schema(&mut random);
    let schema = Schema::parse(&bytes).unwrap();
    if schema.nodes.iter().any(|node| node.layout.size > 4000 || node.layout.empties > 1000) {
        return None;
    }
    let habits = schema.nodes.iter().map(|_| (random.u8(..6), 0)).collect();
    let mut generator = Generator { schema: &schema, random, blob: Vec::new(), fuel: 8000, depth: 0, habits };
    generator.block(0, 1);
    let blob = generator.blob;
    Some((bytes, blob))
}

/// Asks for the blob to be stored in columns, and checks that it comes back. Returns whether columns were used, or
/// `None` if the blob is not valid.
fn round_trip(schema: &[u8], blob: &[u8]) -> Option<bool> {
    let raw = wrap_encoded(schema, blob, 0, blob.len());
    let (raw, mut writer) = (Archive::from_bytes(&raw).unwrap(), Writer::new());
    raw.verify().ok()?;
    writer.reencode(&raw, |_| Compression::Columns).unwrap();
    let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();
    let manager = archive.manager("root").unwrap();
    assert!(manager.blob().unwrap() == blob);
    let is_in_columns = manager.compression() == Some("columns");
    if is_in_columns {
        let content = reader::open(archive.as_bytes()).unwrap().1[0].content;
        assert!(reader::columns::unpack(&Schema::parse(schema).unwrap(), content, blob.len()).unwrap().blob == blob);
    }
    Some(is_in_columns)
}

#[test]
fn values_of_all_kinds_come_back_byte_for_byte() {
    let outcomes = (0..150).filter_map(generate).map(|(schema, blob)| round_trip(&schema, &blob).unwrap());
    let (in_columns, others): (Vec<bool>, _) = outcomes.partition(|&is_in_columns| is_in_columns);
    assert!(in_columns.len() > 115 && others.len() < 15, "{} in columns, and {} not", in_columns.len(), others.len());
}

#[test]
fn bytes_that_a_reader_ignores_come_back_too() {
    let (mut random, mut fallbacks) = (Rng::with_seed(1), 0);
    for (schema, blob) in (1000..1060).filter_map(generate) {
        // Zeros before the first block are a gap.
        assert_eq!(round_trip(&schema, &[&[0; 16][..], &blob].concat()), Some(false));
        for _ in 0..4 {
            let mut changed = blob.clone();
            changed[random.usize(4 * COUNTER..blob.len())] ^= 1 << random.u8(..8);
            fallbacks += usize::from(round_trip(&schema, &changed) == Some(false));
        }
    }
    assert!(fallbacks > 20, "only {fallbacks} changes met padding");
}

#[test]
fn the_tallest_type_needs_little_stack() {
    // Node 4 starts 254 options around a string, and the list holds one that is `Some` all the way down.
    let options = (5..259).flat_map(|child| [&[32][..], &word(child)].concat());
    let bytes = [word(259).to_vec(), hex(START), options.collect(), hex("0f 00")].concat();
    let counter = (0..COUNTER).flat_map(|n| word(n * 700_001)).collect();
    let (row_len, root) = (254 * 4 + 8, 4 * COUNTER + 254 * 4 + 8);
    let lists = [root.wrapping_neg(), COUNTER, (row_len + 8usize).wrapping_neg(), 1].map(word).concat();
    let blob = [counter, word(1).repeat(254), hex("6869ffffffffffff"), lists].concat();
    let raw = wrap_encoded(&bytes, &blob, 0, blob.len());
    let check = move || {
        let mut writer = Writer::new();
        writer.reencode(&Archive::from_bytes(&raw).unwrap(), |_| Compression::Columns).unwrap();
        let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();
        let manager = archive.manager("root").unwrap();
        assert!(manager.compression() == Some("columns") && manager.blob().unwrap() == blob);
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(check).unwrap().join().unwrap();
}
