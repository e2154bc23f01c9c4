//! Loads data whose stored layout differs from the type's: plan once, then run over the bytes.

#[cfg(feature = "serde")]
pub(crate) mod document;
mod forecast;
mod plan;
mod planner;
mod policy;
mod report;
mod run;

pub(crate) use forecast::{Finding, Verdict, forecast};
pub use policy::Policy;
pub use report::{Action, Change, DefaultFrom, Hint, HintKind, Report};
pub use run::{Old, Value};
pub(crate) use run::{Origin, Settings, upgrade};
