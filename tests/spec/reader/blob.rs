//! The B and L rules: one walk that validates a blob and shows it as text.

use std::fmt::Debug;
use std::time::Duration;

use super::schema::{Node, Schema};
use super::{Rule, little_endian, require};

/// A value in a form whose derived order is the key order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Unsigned(u128),
    Signed(i128),
    Text(String),
    Parts(Vec<Key>),
}

type Decoded = Result<(String, Key), Rule>;

/// What the enclosing block allows those that it points to.
#[derive(Clone, Copy)]
struct Room {
    ceiling: usize,
    levels: usize,
}

struct Walk<'a> {
    nodes: &'a [Node<'a>],
    blob: &'a [u8],
    floor: usize,
    budget: u64,
}

pub fn decode(schema: &Schema<'_>, blob: &[u8]) -> Result<String, Rule> {
    let root = blob.len().checked_sub(schema.nodes[0].layout.size).ok_or("B5")?;
    let mut walk = Walk { nodes: &schema.nodes, blob, floor: 0, budget: (256 << 20) + 64 * blob.len() as u64 };
    Ok(walk.block(0, root, 1, Room { ceiling: blob.len(), levels: 256 + 1 })?.remove(0).0)
}

fn shown(value: impl Debug, key: Key) -> Decoded {
    Ok((format!("{value:?}"), key))
}

fn listed(elements: Vec<(String, Key)>) -> Decoded {
    let (texts, keys): (Vec<_>, _) = elements.into_iter().unzip();
    Ok((format!("[{}]", texts.join(", ")), Key::Parts(keys)))
}

impl Walk<'_> {
    fn number(&self, at: usize, size: usize) -> usize {
        little_endian(&self.blob[at..at + size]) as usize
    }

    /// B6: `base` plus the `i32` at `at`.
    fn target(&self, base: usize, at: usize) -> Result<usize, Rule> {
        base.checked_add_signed(self.number(at, 4) as i32 as isize).ok_or("B9")
    }

    /// Returns the end of the block.
    fn claim(&self, start: usize, size: usize, align: usize, room: Room) -> Result<usize, Rule> {
        require(self.floor <= start && start.saturating_add(size) <= room.ceiling, "B9")?;
        require(start.is_multiple_of(align), "B8")?;
        Ok(start + size)
    }

    fn block(&mut self, id: usize, start: usize, count: usize, room: Room) -> Result<Vec<(String, Key)>, Rule> {
        let layout = self.nodes[id].layout;
        let end = self.claim(start, count.saturating_mul(layout.size), layout.align, room)?;
        let cost =
            layout.reach.filter(|&reach| reach > 0).map_or(1, |reach| reach.div_ceil(3) + (layout.size / 256).min(31));
        let levels = room.levels.checked_sub(cost).ok_or("L2")?;
        self.budget = self.budget.checked_sub(layout.empties.saturating_mul(8 * count as u64)).ok_or("L3")?;
        let values = self.elements(id, start, count, Room { ceiling: start, levels })?;
        self.floor = end;
        Ok(values)
    }

    fn elements(&mut self, id: usize, start: usize, count: usize, room: Room) -> Result<Vec<(String, Key)>, Rule> {
        (0..count).map(|index| self.value(id, start + index * self.nodes[id].layout.size, room)).collect()
    }

    fn value(&mut self, id: usize, at: usize, room: Room) -> Decoded {
        let node = &self.nodes[id];
        match node.kind {
            15 => self.string(at, room),
            1..=26 => scalar(node.kind, &self.blob[at..at + node.layout.size]),
            33 => Ok(self.block(node.child, self.target(at, at)?, 1, room)?.remove(0)),
            34 => listed(self.elements(node.child, at, node.len, room)?),
            35..=39 => self.collection(node, at, room),
            _ => self.record(node, at, room),
        }
    }

    fn string(&mut self, at: usize, room: Room) -> Decoded {
        let inline = &self.blob[at..at + 8];
        let bytes = if (0x80..=0xbf).contains(&inline[0]) {
            let word = self.number(at, 4);
            let (start, len) = (self.target(at, at + 4)?, (word & 0x3f) + (word >> 8) * 64);
            require(len > 8, "B7")?;
            self.floor = self.claim(start, len, 1, room)?;
            &self.blob[start..start + len]
        } else {
            &inline[..inline.iter().position(|&byte| byte == 0xff).unwrap_or(8)]
        };
        let text = str::from_utf8(bytes).map_err(|_| "B7")?;
        shown(text, Key::Text(text.to_owned()))
    }

    fn collection(&mut self, node: &Node<'_>, at: usize, room: Room) -> Decoded {
        let count = self.number(at + 4, 4);
        let elements = self.block(node.child, self.target(at, at)?, count, room)?;
        let key = |row: usize| match &elements[row].1 {
            // After the entry's tag.
            Key::Parts(entry) if matches!(node.kind, 37 | 39) => &entry[1],
            element => element,
        };
        if node.kind >= 38 {
            let start = self.target(at + 8, at + 8)?;
            require(self.number(at + 12, 4) == count, "B13")?;
            self.floor = self.claim(start, 4 * count, 4, room)?;
            let index = (0..count).map(|rank| self.number(start + 4 * rank, 4));
            require(index.clone().all(|row| row < count) && index.map(key).is_sorted_by(|a, b| a < b), "B13")?;
        } else if node.kind >= 36 {
            require((0..count).map(key).is_sorted_by(|a, b| a < b), "B12")?;
        }
        listed(elements)
    }

    fn record(&mut self, node: &Node<'_>, at: usize, room: Room) -> Decoded {
        let tag = self.number(at, node.tag_size);
        let variant = node.variants.get(tag).ok_or("B3")?;
        let (mut texts, mut keys) = (Vec::new(), vec![Key::Unsigned(tag as u128)]);
        for field in &variant.fields {
            let (text, key) = self.value(field.child, at + field.offset, room)?;
            texts.push(if variant.style >= 3 { format!("{}: {text}", field.name) } else { text });
            keys.push(key);
        }
        let (name, fields) = (variant.name, texts.join(", "));
        let text = match variant.style {
            0 if !name.is_empty() => name.to_owned(),
            0..=2 => format!("{name}({fields})"),
            3 => format!("{name}{{{fields}}}"),
            _ => format!("{name}={{{fields}}}"),
        };
        Ok((text, Key::Parts(keys)))
    }
}

fn scalar(kind: usize, bytes: &[u8]) -> Decoded {
    let (bits, unused) = (little_endian(bytes), 128 - 8 * bytes.len());
    let (signed, sign) = ((bits << unused) as i128 >> unused, 1 << (127 - unused));
    let total_order = Key::Unsigned(if signed < 0 { bits ^ u128::MAX >> unused } else { bits ^ sign });
    match kind {
        17..=26 if bits == 0 => Err("B4"),
        1..=5 | 17..=21 => shown(bits, Key::Unsigned(bits)),
        6..=10 | 22..=26 => shown(signed, Key::Signed(signed)),
        11 => shown(f32::from_bits(bits as u32), total_order),
        12 => shown(f64::from_bits(bits as u64), total_order),
        13 if bits <= 1 => shown(bits == 1, Key::Unsigned(bits)),
        14 => shown(char::from_u32(bits as u32).ok_or("B4")?, Key::Unsigned(bits)),
        16 if ((bits >> 64) as u32) < 1_000_000_000 => {
            let duration = Duration::new(bits as u64, (bits >> 64) as u32);
            shown(duration, Key::Unsigned(duration.as_nanos()))
        }
        _ => Err("B4"),
    }
}
