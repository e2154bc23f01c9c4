//! Loads a type from any self-describing serde format.

use std::any::Any;

use serde::Deserializer;

use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::typed::Relayout;
use crate::upgrade::document::load_dump;
use crate::upgrade::{Action, Policy, Report, Settings};

/// Loads a `T` from a self-describing serde format, such as the dump of a [`Value`](crate::Value).
///
/// Fields are matched by name, with the defaults, aliases, adapters and hooks of an upgrade under
/// [`Policy::Standard`]. The data is taken to be at today's revision, so nothing is migrated.
///
/// Fails with [`Incompatible`](crate::ErrorKind::Incompatible), naming the path, if the data does
/// not fit or has a field that `T` lacks, which may be a misspelling. [`FromSerde`] reports such a
/// field instead. Any other loss is logged as a warning.
///
/// ```
/// #[derive(relayout::Relayout)]
/// struct Actor {
///     #[relayout(alias = "hp")]
///     health: u16,
///     #[relayout(default = 1.0)]
///     speed: f32,
/// }
///
/// let mut json = serde_json::Deserializer::from_str(r#"[{"hp": 9}, {"health": 5, "speed": 2}]"#);
/// let actors: Vec<Actor> = relayout::from_serde(&mut json)?;
/// assert_eq!((actors[0].health, actors[0].speed, actors[1].speed), (9, 1.0, 2.0));
/// # Ok::<(), relayout::Error>(())
/// ```
pub fn from_serde<'de, T: Relayout>(deserializer: impl Deserializer<'de>) -> Result<T> {
    let (value, report) = FromSerde::new().read(deserializer, true)?;
    report.log_losses();
    Ok(value)
}

/// [`from_serde`] with a policy, limits and a context, and with a report.
///
/// ```
/// #[derive(relayout::Relayout)]
/// struct Actor { health: u16 }
///
/// let json = serde_json::json!([{"health": 9, "mana": 3}]);
/// let (_, report) = relayout::FromSerde::new().load::<Vec<Actor>>(&json)?;
/// assert_eq!(report.losses().next().unwrap().path, "[].mana");
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FromSerde<'a> {
    settings: Settings<'a>,
}

impl<'a> FromSerde<'a> {
    /// The standard policy, the default limits and an empty context.
    pub fn new() -> FromSerde<'a> {
        FromSerde::default()
    }

    /// Sets the policy. It decides on missing and unknown fields; a value of the wrong sort is an
    /// error under every policy.
    #[must_use]
    pub fn policy(mut self, policy: Policy) -> FromSerde<'a> {
        self.settings.policy = policy;
        self
    }

    /// Sets the limits. The parsed document, which is held in memory, counts as the manager.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> FromSerde<'a> {
        self.settings.limits = limits;
        self
    }

    /// Lends a value to hooks, adapters and defaults, which find it by its type.
    #[must_use]
    pub fn context<T: Any + Sync>(mut self, value: &'a T) -> FromSerde<'a> {
        self.settings.context.lend(value);
        self
    }

    /// Loads a `T`, and reports what was renamed, added and dropped.
    ///
    /// Fails with [`Incompatible`](crate::ErrorKind::Incompatible) if the deserializer fails or
    /// the data does not fit, or with [`Limit`](crate::ErrorKind::Limit).
    pub fn load<'de, T: Relayout>(&self, deserializer: impl Deserializer<'de>) -> Result<(T, Report)> {
        self.read(deserializer, false)
    }

    fn read<'de, T: Relayout>(&self, deserializer: impl Deserializer<'de>, deny_unknown: bool) -> Result<(T, Report)> {
        let (value, report) = load_dump(deserializer, &self.settings, deny_unknown)?;
        if let Some(unread) = report.losses().find(|change| deny_unknown && change.action == Action::Removed) {
            return Err(Error::custom("no field has this name, and no hook read it").in_field(&unread.path));
        }
        Ok((value, report))
    }
}
