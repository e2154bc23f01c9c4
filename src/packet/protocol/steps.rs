//! Finds the step of each float of a program, from the attributes of a Rust type.

use std::any::TypeId;
use std::collections::BTreeSet;

use super::build::WirePlace;
use crate::error::{Error, ErrorKind, Result};
use crate::typed::{Field, Form, Shape};

/// How the floats in a value are rounded. A step is held as the bits of an `f64`, and 0 means no rounding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rounding {
    Step(u64),
    /// The value is an entry of a map. Its key is not rounded, and its value has this step.
    Entry(u64),
    /// The value is part of a key. It is never rounded, since two keys could become one.
    Key,
}

/// Returns the step of each float, or 0 if it has none. A recursive type can give one float several steps,
/// and then the finest applies.
pub(super) fn steps_of(message: &'static Shape, places: &[WirePlace], floats: usize) -> Result<Vec<f64>> {
    let mut steps = vec![None::<f64>; floats];
    let mut seen = BTreeSet::new();
    let mut pending = vec![(message, 0, Rounding::Step(0))];
    while let Some((shape, place, rule)) = pending.pop() {
        let shape = shape.resolved();
        if !seen.insert((shape.id, place, rule)) {
            continue;
        }
        let WirePlace { children, float } = &places[place];
        if let Some(index) = *float {
            let step = if let Rounding::Step(bits) = rule { f64::from_bits(bits) } else { 0.0 };
            steps[index] = Some(steps[index].map_or(step, |other| other.min(step)));
        }
        let parts = parts(shape, rule);
        parts.iter().filter_map(|part| part.field).try_for_each(|field| check(shape, field))?;
        // Each element of a short array has a place of its own, and they all share one shape.
        pending.extend(parts.iter().cycle().zip(children).map(|(part, &place)| (part.shape, place, part.rule)));
    }
    Ok(steps.into_iter().map(Option::unwrap_or_default).collect())
}

struct InnerShape {
    shape: &'static Shape,
    rule: Rounding,
    field: Option<&'static Field>,
}

/// Returns the shapes directly inside a resolved shape, in the schema's order.
fn parts(shape: &'static Shape, rule: Rounding) -> Vec<InnerShape> {
    let only = |shape, rule| vec![InnerShape { shape, rule, field: None }];
    let member = |(index, field): (usize, &'static Field)| {
        let rule = match rule {
            Rounding::Entry(_) if index == 0 => Rounding::Key,
            Rounding::Entry(outer) | Rounding::Step(outer) => Rounding::Step(field.step.map_or(outer, f64::to_bits)),
            Rounding::Key => Rounding::Key,
        };
        InnerShape { shape: field.shape, rule, field: Some(field) }
    };
    match shape.form {
        Form::Leaf(_) => Vec::new(),
        Form::Via(inner) | Form::Option(inner) | Form::Array(inner, _) => only(inner, rule),
        Form::Boxed(inner) | Form::Seq(crate::stored::Seq::List, inner) => only(inner(), rule),
        Form::Seq(seq, element) => match rule {
            Rounding::Step(step) if seq.is_map() => only(element(), Rounding::Entry(step)),
            _ => only(element(), Rounding::Key),
        },
        Form::Struct(_, fields) => fields.iter().enumerate().map(member).collect(),
        Form::Enum(variants) => variants().iter().flat_map(|variant| variant.fields).enumerate().map(member).collect(),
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
    let mut seen = BTreeSet::<(TypeId, Rounding)>::new();
    let mut pending = vec![(shape, Rounding::Step(0))];
    while let Some((shape, rule)) = pending.pop() {
        if rule != Rounding::Key && seen.insert((shape.id, rule)) {
            if shape.num().is_some_and(|num| num.is_float()) {
                return true;
            }
            pending.extend(parts(shape.resolved(), rule).iter().map(|part| (part.shape, part.rule)));
        }
    }
    false
}
