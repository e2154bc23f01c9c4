//! One stream of events for a live value or a stored one, for writing to any target.

pub use crate::stored::events::{Fields, Group, Numbers, Scalar, Visitor};
pub use crate::typed::walk::{visit, visit_with};
