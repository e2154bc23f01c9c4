//! What the caller lets an upgrade do.

/// What a load does about a loss (a removed field, a rounded number) and about a refusal (a
/// change that no rule converts). Damage and limits are errors under every policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// A loss or a refusal is an error.
    Strict,
    /// A loss is done and reported. A refusal is an error.
    #[default]
    Standard,
    /// For hot reloading. A loss is done and reported. On a refusal, the innermost field or
    /// element that has a default takes it, and that is reported. It never changes the length of
    /// a collection and never invents a key: where it would have to, the refusal stands.
    Lenient,
}
