//! Hashes a stored value by its schema, with a colour in place of each entity.

use crate::ecs::EntityId;
use crate::error::Result;
use crate::stack::Room;
use crate::stored::{Body, Leaf, NodeId, Num, Raw, Record, Rows, Schema, Seq};

/// What stands for an entity that is not in the world.
const DANGLING: u64 = u64::MAX;

/// Adds a word to a hash. For either argument held fixed, no two values of the other give the same result.
#[inline]
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    let mut bits =
        (hash.rotate_left(23) ^ 0x9e37_79b9_7f4a_7c15).wrapping_mul(0xd6e8_feb8_6659_fd93).wrapping_add(word);
    bits = (bits ^ bits >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 29).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 32
}

#[inline]
pub(super) fn mix_bytes(hash: u64, bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let hash = words.iter().fold(hash ^ bytes.len() as u64, |hash, &word| mix(hash, u64::from_le_bytes(word)));
    mix(hash, rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)))
}

#[derive(Clone, Copy, PartialEq)]
enum NodeKind {
    Entity,
    HoldsEntities,
    Other,
}

/// Which types of a schema are entities, or hold any.
pub(super) struct NodeKinds(Vec<NodeKind>);

impl NodeKinds {
    pub fn new(schema: &Schema) -> NodeKinds {
        let (mut holders, mut pending) = (vec![Vec::new(); schema.node_count()], Vec::new());
        let mut kinds = vec![NodeKind::Other; schema.node_count()];
        for (index, kind) in kinds.iter_mut().enumerate() {
            let node = schema.node(NodeId::new(index));
            node.body.children().for_each(|child| holders[child.index()].push(index));
            if matches!(&node.body, Body::Struct(record) if is_entity(schema, record)) {
                *kind = NodeKind::Entity;
                pending.push(index);
            }
        }
        while let Some(index) = pending.pop() {
            for &holder in &holders[index] {
                if std::mem::replace(&mut kinds[holder], NodeKind::HoldsEntities) == NodeKind::Other {
                    pending.push(holder);
                }
            }
        }
        NodeKinds(kinds)
    }

    pub fn holds_entities(&self, node: NodeId) -> bool {
        self.0[node.index()] != NodeKind::Other
    }
}

fn is_entity(schema: &Schema, record: &Record) -> bool {
    record.members.iter().map(|member| &*member.name).eq(["entity_index", "entity_generation"])
        && record.members.iter().all(|member| matches!(schema.node(member.node).body, Body::Leaf(Leaf::Num(Num::U32))))
}

pub(super) struct Hasher<'a> {
    pub kinds: &'a NodeKinds,
    /// The ids in order, each with its position.
    pub by_id: &'a [(EntityId, u32)],
    pub colours: &'a [u64],
    /// For each position, a sum to which every reference to its entity adds a hash.
    pub incoming: &'a mut [u64],
    /// The colour of the entity whose component is being hashed.
    pub holder: u64,
}

impl Hasher<'_> {
    /// Adds a validated value to a hash.
    pub fn hash(&mut self, hash: u64, raw: Raw<'_>, room: &Room) -> Result<u64> {
        if self.kinds.0[raw.node.index()] == NodeKind::Entity {
            let Some(target) = self.target(raw) else { return Ok(mix(hash, DANGLING)) };
            self.incoming[target] = self.incoming[target].wrapping_add(mix(!hash, self.holder));
            return Ok(mix(hash, self.colours[target]));
        } else if self.is_bytes(raw) {
            return Ok(mix_bytes(hash, raw.bytes.get(raw.span()).unwrap_or_default()));
        }
        match *raw.body() {
            // Text is the only leaf that is not flat.
            Body::Leaf(_) => Ok(mix_bytes(hash, raw.text_bytes())),
            Body::Boxed(inner) => {
                let target = raw.target(inner);
                target.descend(room, || self.hash(hash, target, room))
            }
            Body::Option(inner) => {
                raw.payload(inner).map_or(Ok(mix(hash, 0)), |some| self.hash(mix(hash, 1), some, room))
            }
            Body::Array(element, len) => self.in_order(hash, raw.array(element, len), room),
            Body::Seq(seq, element) => {
                let (rows, hash) = (raw.list(element), mix(hash, raw.list(element).len as u64));
                // A set or a map is stored in the order of its keys, which may depend on ids.
                let is_unordered = matches!(seq, Seq::Set | Seq::Map) && self.kinds.holds_entities(element);
                rows.first.descend(room, || {
                    if is_unordered { self.in_any_order(hash, rows, room) } else { self.in_order(hash, rows, room) }
                })
            }
            Body::Struct(ref record) => self.fields(hash, raw, record, room),
            Body::Enum(ref cases) => {
                let (tag, case) = raw.case(cases);
                self.fields(mix(hash, tag as u64), raw, &case.record, room)
            }
        }
    }

    /// The position of the entity that a stored id stands for.
    pub fn target(&self, raw: Raw<'_>) -> Option<usize> {
        let id = EntityId { index: raw.u32(0), generation: raw.u32(4) };
        self.by_id.binary_search_by_key(&id, |&(id, _)| id).ok().map(|rank| self.by_id[rank].1 as usize)
    }

    /// Whether the bytes of the value say all about it. A writer sets all padding to zero.
    fn is_bytes(&self, raw: Raw<'_>) -> bool {
        raw.info().measure.flat && !self.kinds.holds_entities(raw.node)
    }

    fn fields(&mut self, hash: u64, raw: Raw<'_>, record: &Record, room: &Room) -> Result<u64> {
        record.members.iter().try_fold(hash, |hash, member| self.hash(hash, raw.member(member), room))
    }

    fn in_order(&mut self, hash: u64, rows: Rows<'_>, room: &Room) -> Result<u64> {
        if rows.len == 0 || rows.stride == 0 {
            return Ok(hash);
        } else if self.is_bytes(rows.first) {
            return Ok(mix_bytes(hash, rows.bytes()));
        }
        rows.iter().try_fold(hash, |hash, row| self.hash(hash, row, room))
    }

    fn in_any_order(&mut self, hash: u64, rows: Rows<'_>, room: &Room) -> Result<u64> {
        let sum: Result<u64> = rows.iter().try_fold(0u64, |sum, row| Ok(sum.wrapping_add(self.hash(hash, row, room)?)));
        Ok(mix(hash, sum?))
    }
}
