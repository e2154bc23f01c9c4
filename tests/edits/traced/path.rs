//! The paths by which a report may name a piece of data.

use std::fmt;

#[derive(Clone, Default)]
pub struct ReportPath {
    steps: Vec<Step>,
    is_in_hook: bool,
}

#[derive(Clone)]
struct Step {
    /// The stored name and today's. Either tells a reader which part is meant.
    names: Vec<String>,
    is_optional: bool,
}

impl ReportPath {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn push(&mut self, names: &[&str]) {
        let mut names = Vec::from_iter(names.iter().map(|&name| name.to_owned()));
        names.dedup();
        self.steps.push(Step { names, is_optional: self.is_in_hook });
    }

    /// Lets the report leave out the steps from `start` on.
    pub fn loosen_from(&mut self, start: usize) {
        self.steps[start..].iter_mut().for_each(|step| step.is_optional = true);
    }

    /// Says that a hook loads the field that the path ends in. The paths of what a hook loads start
    /// at the outermost hook, so they leave out the way from there to the value that was loaded.
    pub fn enter_hook(&mut self, is_on_field: bool) {
        self.is_in_hook = true;
        if !is_on_field {
            self.loosen_from(self.len() - 1);
        }
    }

    /// Whether a path in a report is this one, or that of something around it.
    pub fn is_named_by(&self, reported: &str) -> bool {
        starts_with(&self.steps, &Vec::from_iter(reported.replace("[]", ".[]").split('.')))
    }
}

fn starts_with(steps: &[Step], parts: &[&str]) -> bool {
    match (steps, parts) {
        (_, []) => true,
        ([], _) => false,
        ([step, later @ ..], [part, rest @ ..]) => {
            (step.names.iter().any(|name| name == part) && starts_with(later, rest))
                || (step.is_optional && starts_with(later, parts))
        }
    }
}

impl fmt::Display for ReportPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.steps.iter().map(|step| step.names.join("|"))).join("."))
    }
}
