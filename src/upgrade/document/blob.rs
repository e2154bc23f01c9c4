//! Writes a fitted document as a blob.

use crate::bytes::Bytes;
use crate::error::Result;
use crate::limits::{Limits, over_budget, too_big};
use crate::stored::text::{MAX_INLINE, MAX_LONG, inline_slot, long_slot_head};
use crate::stored::{Body, NodeId, Record, Schema, tag_size};

/// A value that has been checked against its type. A box is the item inside it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    /// The little-endian bytes of any other leaf. Zeros make a `None`, too.
    Bits([u8; 16]),
    Text(Box<str>),
    /// A list of `u8`.
    Bytes(Box<[u8]>),
    /// The elements of an array or list, or the one value of a `Some`.
    Rows(Box<[Item]>),
    /// The number of a set of fields, and their values.
    Record(u32, Box<[Item]>),
    /// The stored bytes of a value that holds no pointer, or of a collection of this many such values.
    #[cfg(feature = "cli")]
    Flat(u32, Box<[u8]>),
    /// The elements of an ordered set or map, and the bytes of its index.
    #[cfg(feature = "cli")]
    Indexed(Box<(Item, Box<[u8]>)>),
}

/// `limit` is the most bytes that the blob may take: a short `null` can stand for a large value.
pub(super) fn write(root: Item, schema: &Schema, limit: u64) -> Result<Bytes> {
    write_part(&root, NodeId::ROOT, schema, limit)
}

/// Writes a blob whose root is of the type `node`.
pub(super) fn write_part(root: &Item, node: NodeId, schema: &Schema, limit: u64) -> Result<Bytes> {
    let limit = limit.min(Limits::MAX_MANAGER_BYTES as u64);
    let mut writer = BlobWriter { schema, out: Bytes::new(), limit, spent: 0 };
    writer.block(std::slice::from_ref(root), node)?;
    Ok(writer.out)
}

struct BlobWriter<'a> {
    schema: &'a Schema,
    out: Bytes,
    limit: u64,
    spent: u64,
}

/// Values that are not in the blob yet, since what they point to must come before them.
struct Block {
    bytes: Vec<u8>,
    links: Vec<Link>,
}

struct Link {
    /// Where the pointer is in its block.
    at: usize,
    /// The place in that block that it counts from.
    base: usize,
    /// A place in the blob.
    target: usize,
}

impl Block {
    fn put(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }
}

impl BlobWriter<'_> {
    /// Returns where the values start.
    fn block(&mut self, items: &[Item], node: NodeId) -> Result<usize> {
        let measure = self.schema.node(node).measure;
        self.spend((measure.size as u64).saturating_mul(items.len() as u64).saturating_add(measure.align as u64))?;
        let mut block = Block { bytes: vec![0; measure.size * items.len()], links: Vec::new() };
        self.rows(items, node, 0, &mut block)?;
        self.place(block, measure.align)
    }

    fn place(&mut self, mut block: Block, align: usize) -> Result<usize> {
        let start = self.out.len().next_multiple_of(align);
        for Link { at, base, target } in std::mem::take(&mut block.links) {
            block.put(at, &(target.wrapping_sub(start + base) as u32).to_le_bytes());
        }
        self.out.extend_zeroed(start - self.out.len())?;
        self.out.extend(&block.bytes).map(|()| start)
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.limit { Err(over_budget(self.limit)) } else { Ok(()) }
    }

    fn rows(&mut self, items: &[Item], node: NodeId, mut at: usize, block: &mut Block) -> Result<()> {
        for item in items {
            self.value(item, node, at, block)?;
            at += self.schema.node(node).measure.size;
        }
        Ok(())
    }

    fn value(&mut self, item: &Item, node: NodeId, at: usize, block: &mut Block) -> Result<()> {
        let stored = self.schema.node(node);
        match (&stored.body, item) {
            (Body::Boxed(inner), _) => self.pointer(std::slice::from_ref(item), *inner, at, block),
            (_, Item::Bits(bits)) => {
                block.put(at, &bits[..stored.measure.size.min(bits.len())]);
                Ok(())
            }
            (_, Item::Text(text)) => self.text(text, at, block),
            (_, Item::Bytes(bytes)) => self.flat_list(bytes, bytes.len() as u32, 1, at, block),
            #[cfg(feature = "cli")]
            (Body::Seq(_, element), Item::Flat(len, bytes)) => {
                self.flat_list(bytes, *len, self.schema.node(*element).measure.align, at, block)
            }
            #[cfg(feature = "cli")]
            (_, Item::Flat(_, bytes)) => {
                block.put(at, bytes);
                Ok(())
            }
            #[cfg(feature = "cli")]
            (_, Item::Indexed(parts)) => {
                self.value(&parts.0, node, at, block)?;
                self.flat_list(&parts.1, (parts.1.len() / 4) as u32, 4, at + 8, block)
            }
            (Body::Option(inner), Item::Rows(only)) => {
                block.put(at, &[1]);
                self.rows(only, *inner, at + self.schema.payload_offset(*inner), block)
            }
            (Body::Array(element, _), Item::Rows(items)) => self.rows(items, *element, at, block),
            (Body::Seq(_, element), Item::Rows(items)) => {
                block.put(at + 4, &(items.len() as u32).to_le_bytes());
                self.pointer(items, *element, at, block)
            }
            (Body::Struct(record), Item::Record(_, items)) => self.fields(items, record, at, block),
            (Body::Enum(cases), Item::Record(set, items)) => {
                let tag = *set as usize;
                block.put(at, &tag.to_le_bytes()[..tag_size(cases.len())]);
                self.fields(items, &cases[tag].record, at, block)
            }
            _ => unreachable!("the items and the schema are made together"),
        }
    }

    /// Writes the bytes of `len` elements that hold no pointer, and a pointer to them with their number.
    fn flat_list(&mut self, bytes: &[u8], len: u32, align: usize, at: usize, block: &mut Block) -> Result<()> {
        let target = self.out.len().next_multiple_of(align);
        self.spend((target - self.out.len() + bytes.len()) as u64)?;
        block.put(at + 4, &len.to_le_bytes());
        block.links.push(Link { at, base: at, target });
        self.out.extend_zeroed(target - self.out.len())?;
        self.out.extend(bytes)
    }

    fn pointer(&mut self, items: &[Item], node: NodeId, at: usize, block: &mut Block) -> Result<()> {
        self.block(items, node).map(|target| block.links.push(Link { at, base: at, target }))
    }

    fn fields(&mut self, items: &[Item], record: &Record, at: usize, block: &mut Block) -> Result<()> {
        for (item, member) in items.iter().zip(&record.members) {
            self.value(item, member.node, at + member.offset, block)?;
        }
        Ok(())
    }

    fn text(&mut self, text: &str, at: usize, block: &mut Block) -> Result<()> {
        if text.len() <= MAX_INLINE {
            block.put(at, &inline_slot(text.as_bytes()).to_le_bytes());
            return Ok(());
        }
        let len = u32::try_from(text.len()).ok().filter(|_| text.len() <= MAX_LONG).ok_or_else(|| too_big(MAX_LONG))?;
        self.spend(len.into())?;
        block.put(at, &long_slot_head(len).to_le_bytes());
        block.links.push(Link { at: at + 4, base: at, target: self.out.len() });
        self.out.extend(text.as_bytes())
    }
}
