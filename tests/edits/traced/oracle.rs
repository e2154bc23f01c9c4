//! Judges a load by what the edits meant. It knows none of the rules by which types are matched.

use super::result::contents;
use super::trace::{Fate, Trace};

/// What a load gave under one policy.
pub enum Load<'a> {
    Loaded { value: &'a str, losses: Vec<&'a str> },
    Failed { kind: &'a str },
}

impl<'a> Load<'a> {
    /// Reads a line that the generated program printed.
    pub fn parse(line: &'a str) -> Load<'a> {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["loaded", losses, _, value] => Load::Loaded { value, losses: losses.split_whitespace().collect() },
            ["failed", kind, _] => Load::Failed { kind },
            _ => panic!("the program printed {line:.300}"),
        }
    }
}

/// Checks the loads of one value under the strict, the standard and the lenient policy.
pub fn judge(trace: &Trace, loads: &[Load; 3]) -> Result<(), String> {
    let [strict, standard, lenient] = loads;
    match standard {
        Load::Failed { kind } if trace.doubts.is_empty() => return Err(format!("a clear edit fails as {kind}")),
        // A hook that is given another struct than it was written for finds its field missing.
        Load::Failed { kind: "Incompatible" | "Missing" } => {}
        Load::Failed { kind } => return Err(format!("a refusal has the kind {kind}")),
        Load::Loaded { value, losses } => {
            account(trace, value, losses).map_err(|fault| format!("under `Standard`, {fault}"))?;
            if matches!(strict, Load::Failed { .. }) && losses.is_empty() {
                return Err("`Strict` fails, though nothing is lost".to_owned());
            }
            if !matches!(lenient, Load::Loaded { losses: same, .. } if same == losses) {
                return Err("`Lenient` loses something else than `Standard` does".to_owned());
            }
        }
    }
    if let Load::Loaded { value, losses } = strict {
        if !losses.is_empty() || matches!(standard, Load::Failed { .. }) {
            return Err("`Strict` lets a loss or a refusal pass".to_owned());
        }
        account(trace, value, losses).map_err(|fault| format!("under `Strict`, {fault}"))?;
    }
    match lenient {
        Load::Loaded { value, losses } => {
            account(trace, value, losses).map_err(|fault| format!("under `Lenient`, {fault}"))
        }
        Load::Failed { kind: "Incompatible" | "Missing" } => Ok(()),
        Load::Failed { kind } => Err(format!("under `Lenient`, a refusal has the kind {kind}")),
    }
}

/// Checks that a loaded value and the paths of its losses account for all that was stored.
fn account(trace: &Trace, value: &str, losses: &[&str]) -> Result<(), String> {
    let contents = contents(value);
    for (place, text) in contents.iter().filter(|(_, text)| text.starts_with(|first: char| first.is_ascii_digit())) {
        match trace.facts.iter().find(|fact| fact.text == *text) {
            Some(fact) if fact.fate == Fate::Kept(place.clone()) => {}
            Some(fact) => return Err(format!("the leaf {text} is at `{place}`, but was meant to be {:?}", fact.fate)),
            None => return Err(format!("the leaf {text} at `{place}` was never stored")),
        }
    }

    // What an edit meant to keep may be given up only together with a value that is in doubt.
    let is_in_doubt = |loss: &str| trace.doubts.iter().any(|doubt| doubt.is_named_by(loss));
    for fact in &trace.facts {
        let mut naming = losses.iter().filter(|loss| fact.path.is_named_by(loss));
        let is_accounted_for = match &fact.fate {
            Fate::Kept(place) => {
                contents.contains(&(place.clone(), fact.text.clone())) || naming.any(|loss| is_in_doubt(loss))
            }
            Fate::Dropped | Fate::MadeUp => naming.next().is_some(),
            Fate::Declared => true,
        };
        if !is_accounted_for {
            return Err(format!(
                "no loss accounts for {} of `{}`, which was meant to be {:?}",
                fact.text, fact.path, fact.fate
            ));
        }
    }

    let lost = || trace.facts.iter().filter(|fact| matches!(fact.fate, Fate::Dropped | Fate::MadeUp));
    match losses.iter().find(|loss| !is_in_doubt(loss) && !lost().any(|fact| fact.path.is_named_by(loss))) {
        Some(loss) => Err(format!("a loss is reported at `{loss}`, where nothing was meant to be lost")),
        None => Ok(()),
    }
}
