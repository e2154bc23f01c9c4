//! Finds the step of each float of a program, from the attributes of a Rust type.

use std::any::TypeId;
use std::collections::BTreeSet;

use super::program::Place;
use crate::error::{Error, ErrorKind, Result};
use crate::typed::{Field, Form, Shape};

/// What is done to the floats in a value. A step is held as its bits, and 0 is none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    Step(u64),
    /// The entry of a map: a key, and a value with this step.
    Entry(u64),
    /// Never rounded, since two keys could become one.
    Key,
}

/// The step of each float, or 0. A recursive type can give one float several, and the finest holds.
pub(super) fn steps_of(message: &'static Shape, places: &[Place], floats: usize) -> Result<Vec<f64>> {
    let mut steps = vec![None::<f64>; floats];
    let mut seen = BTreeSet::new();
    let mut pending = vec![(message, 0, Rule::Step(0))];
    while let Some((shape, place, rule)) = pending.pop() {
        let shape = shape.resolved();
        if !seen.insert((shape.id, place, rule)) {
            continue;
        }
        let Place { children, float } = &places[place];
        if let Some(index) = *float {
            let step = if let Rule::Step(bits) = rule { f64::from_bits(bits) } else { 0.0 };
            steps[index] = Some(steps[index].map_or(step, |other| other.min(step)));
        }
        let parts = parts(shape, rule);
        parts.iter().filter_map(|part| part.field).try_for_each(|field| check(shape, field))?;
        // The elements of a short array are places of their own, all of one shape.
        pending.extend(parts.iter().cycle().zip(children).map(|(part, &place)| (part.shape, place, part.rule)));
    }
    Ok(steps.into_iter().map(Option::unwrap_or_default).collect())
}

struct Part {
    shape: &'static Shape,
    rule: Rule,
    field: Option<&'static Field>,
}

/// What lies directly inside a resolved shape, in the schema's order.
fn parts(shape: &'static Shape, rule: Rule) -> Vec<Part> {
    let only = |shape, rule| vec![Part { shape, rule, field: None }];
    let member = |(index, field): (usize, &'static Field)| {
        let rule = match rule {
            Rule::Entry(_) if index == 0 => Rule::Key,
            Rule::Entry(outer) | Rule::Step(outer) => Rule::Step(field.step.map_or(outer, f64::to_bits)),
            Rule::Key => Rule::Key,
        };
        Part { shape: field.shape, rule, field: Some(field) }
    };
    match shape.form {
        Form::Leaf(_) => Vec::new(),
        Form::Via(inner) | Form::Option(inner) | Form::Array(inner, _) => only(inner, rule),
        Form::Boxed(inner) | Form::Seq(crate::stored::Seq::List, inner) => only(inner(), rule),
        Form::Seq(seq, element) => match rule {
            Rule::Step(step) if seq.is_map() => only(element(), Rule::Entry(step)),
            _ => only(element(), Rule::Key),
        },
        Form::Struct(_, fields) => fields.iter().enumerate().map(member).collect(),
        Form::Enum(variants) => variants.iter().flat_map(|variant| variant.fields).enumerate().map(member).collect(),
    }
}

fn check(owner: &Shape, field: &Field) -> Result<()> {
    let fault = match field.step {
        Some(step) if !(step.is_finite() && step > 0.0) => "it must be finite and above zero",
        Some(_) if !can_round(field.shape) => "the field holds no float outside the keys of sets and maps",
        _ => return Ok(()),
    };
    let message = format_args!("the `step` on `{}` of `{}` is wrong: {fault}", field.name, owner.name);
    Err(Error::new(ErrorKind::Misuse, message))
}

fn can_round(shape: &'static Shape) -> bool {
    let mut seen = BTreeSet::<(TypeId, Rule)>::new();
    let mut pending = vec![(shape, Rule::Step(0))];
    while let Some((shape, rule)) = pending.pop() {
        if rule != Rule::Key && seen.insert((shape.id, rule)) {
            if shape.num().is_some_and(|num| num.is_float()) {
                return true;
            }
            pending.extend(parts(shape.resolved(), rule).iter().map(|part| (part.shape, part.rule)));
        }
    }
    false
}
