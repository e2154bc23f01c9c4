//! Loads data whose stored layout differs from the type's.
//!
//! The planner makes a plan once, from the stored schema and the type's shape. The run then follows
//! it over the validated bytes, and counts what it does for the report.

#[cfg(feature = "serde")]
pub(crate) mod document;
mod forecast;
mod plan;
mod planner;
mod policy;
mod program;
mod report;
mod run;

pub(crate) use forecast::{Finding, Verdict, forecast};
pub use policy::Policy;
pub use report::{Action, Change, DefaultFrom, Hint, HintKind, Report};
#[cfg(any(feature = "packet", feature = "serde"))]
pub(crate) use run::Origin;
pub use run::{Old, Value};
pub(crate) use run::{Settings, upgrade, upgrade_stream};
