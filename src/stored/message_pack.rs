//! Recognises the struct that the `Serde` adapter stores. A schema knows it only by its layout.

use super::raw::Raw;
use super::schema::{Body, Leaf, NodeId, Num, Record, Schema, Seq, Style};

/// The name of the struct's one field, which is a list of bytes.
pub(crate) const MESSAGE_PACK: &str = "message_pack";

impl Schema {
    pub(crate) fn is_message_pack(&self, node: NodeId) -> bool {
        let Body::Struct(Record { style: Style::Named, members }) = &self.node(node).body else { return false };
        matches!(&members[..], [only] if *only.name == *MESSAGE_PACK
            && self.node(node).revision == 0
            && matches!(self.node(only.node).body, Body::Seq(Seq::List, element)
                if matches!(self.node(element).body, Body::Leaf(Leaf::Num(Num::U8)))))
    }
}

impl<'a> Raw<'a> {
    /// The bytes that the `Serde` adapter stored here, if this validated value is its struct.
    #[cfg_attr(not(feature = "serde"), expect(dead_code, reason = "only documents read the bytes"))]
    pub fn message_pack(self) -> Option<&'a [u8]> {
        let record = self.record().filter(|_| self.schema.is_message_pack(self.node))?;
        self.member(record.members.first()?).rows().map(|rows| rows.bytes())
    }
}
