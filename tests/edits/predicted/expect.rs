//! What a load must give, worked out from the documented rules with no help from the library.

use std::collections::BTreeMap;

use super::model::{Field, Record, Seq, Struct, Ty, Val, Variant, sort_unique};
use super::sample::seeded;

/// Why a value cannot be loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    NoRule,
    DoesNotFit,
    NoneWithoutDefault,
    NoDefault,
    MayBeRename,
    NoSharedField,
    RemovedVariant,
    RepeatedKey,
}

type Outcome<T = Val> = Result<T, Refusal>;

/// The upgrade of one value. A loss or a refusal arises only when a value meets it.
#[derive(Default)]
pub struct Upgrade {
    /// Each rule that was used, and whether it lost something.
    pub rules: BTreeMap<&'static str, bool>,
}

impl Upgrade {
    pub fn has_loss(&self) -> bool {
        self.rules.values().any(|&is_loss| is_loss)
    }

    fn kept(&mut self, rule: &'static str) {
        self.rules.insert(rule, false);
    }

    fn lost(&mut self, rule: &'static str) {
        self.rules.insert(rule, true);
    }

    pub fn convert(&mut self, old: &Ty, new: &Ty, value: &Val) -> Outcome {
        self.convert_field(old, new, value, None)
    }

    /// `default` is the explicit default of the field that the value is for.
    fn convert_field(&mut self, old: &Ty, new: &Ty, value: &Val, default: Option<&Val>) -> Outcome {
        match (old, new, value) {
            (Ty::Boxed(old), _, _) => self.convert_field(old, new, value, default),
            (_, Ty::Boxed(new), _) => self.convert_field(old, new, value, default),
            (Ty::Newtype(old), Ty::Newtype(new), _) => self.convert(old, new, value),
            (Ty::Newtype(old), new, _) => {
                self.kept("unwrapped");
                self.convert_field(old, new, value, default)
            }
            (old, Ty::Newtype(new), _) => {
                self.kept("wrapped");
                self.convert_field(old, new, value, default)
            }
            (Ty::Option(old), Ty::Option(new), Val::Option(inner)) => {
                Ok(Val::Option(inner.as_ref().map(|inner| self.convert(old, new, inner).map(Box::new)).transpose()?))
            }
            (Ty::Option(old), Ty::Seq(Seq::Vec | Seq::Deque, element), Val::Option(inner))
                if lists(old) < lists(new) =>
            {
                self.kept("option to list");
                inner.iter().map(|inner| self.convert(old, element, inner)).collect::<Outcome<_>>().map(Val::Parts)
            }
            (Ty::Option(old), _, Val::Option(Some(inner))) => self.convert_field(old, new, inner, default),
            (Ty::Option(_), _, _) => {
                self.lost("`None` replaced");
                default.cloned().ok_or(Refusal::NoneWithoutDefault)
            }
            (_, Ty::Option(new), _) => {
                self.kept("made optional");
                Ok(Val::Option(Some(Box::new(self.convert(old, new, value)?))))
            }
            (Ty::Array(old, _) | Ty::Seq(_, old), Ty::Array(new, len), _) => self.array(old, new, *len, value.parts()),
            (Ty::Array(old, _) | Ty::Seq(_, old), Ty::Seq(seq, new), _) => self.seq(old, new, *seq, value.parts()),
            (_, Ty::Seq(Seq::Vec | Seq::Deque, new), _) => {
                self.kept("list of one");
                Ok(Val::Parts(vec![self.convert(old, new, value)?]))
            }
            (Ty::Struct(old), Ty::Struct(Struct { record, .. }), _) if old.record.named && record.named => {
                self.by_name(&old.record, record, value.parts(), type_default(new)).map(Val::Parts)
            }
            (Ty::Array(..) | Ty::Tuple(_) | Ty::Struct(_), Ty::Array(..) | Ty::Tuple(_) | Ty::Struct(_), _) => {
                let record = if let Ty::Struct(of) = new { Some(&of.record) } else { None };
                self.by_position(positions(old), positions(new), record, value.parts()).map(Val::Parts)
            }
            (Ty::Enum(old), Ty::Enum(new), Val::Variant(index, parts)) => self.variant(&old[*index], new, parts),
            _ => self.leaf(old, new, value),
        }
    }

    fn leaf(&mut self, old: &Ty, new: &Ty, value: &Val) -> Outcome {
        let fits = |fits: bool, value: Val| fits.then_some(value).ok_or(Refusal::DoesNotFit);
        if old != new {
            self.kept("leaf converted");
        }
        match (old, new, value) {
            (Ty::Text | Ty::Char, Ty::Text, _) | (Ty::Char, Ty::Char, _) => Ok(value.clone()),
            (_, Ty::Int(int), &Val::Int(n)) => fits(int.holds(n), Val::Int(n)),
            (_, Ty::Bool, &Val::Int(n)) => fits(n == 0 || n == 1, Val::Int(n)),
            (Ty::Int(_), Ty::F32, &Val::Int(n)) => fits(n as f32 as i128 == n, Val::Float(n as f64)),
            (Ty::Int(_), Ty::F64, &Val::Int(n)) => fits(n as f64 as i128 == n, Val::Float(n as f64)),
            (_, Ty::Int(int), &Val::Float(x)) => {
                fits(x.fract() == 0.0 && x.abs() < 1e38 && int.holds(x as i128), Val::Int(x as i128))
            }
            (_, Ty::F64, Val::Float(_)) => Ok(value.clone()),
            (_, Ty::F32, &Val::Float(x)) => {
                let nearest = f64::from(x as f32);
                if nearest != x && !x.is_nan() {
                    self.lost("rounded");
                }
                fits(nearest.is_finite() == x.is_finite(), Val::Float(nearest))
            }
            _ => Err(Refusal::NoRule),
        }
    }

    fn array(&mut self, old: &Ty, new: &Ty, len: usize, elements: &[Val]) -> Outcome {
        if elements.len() > len {
            self.lost("array cut");
        } else if elements.len() < len {
            self.kept("array filled");
        }
        let element = |index| match elements.get(index) {
            Some(element) => self.convert(old, new, element),
            None => type_default(new).ok_or(Refusal::NoDefault),
        };
        (0..len).map(element).collect::<Outcome<_>>().map(Val::Parts)
    }

    fn seq(&mut self, old: &Ty, new: &Ty, seq: Seq, elements: &[Val]) -> Outcome {
        let mut elements =
            elements.iter().map(|element| self.convert(old, new, element)).collect::<Outcome<Vec<_>>>()?;
        match seq {
            Seq::Map if sort_unique(seq, &mut elements) => return Err(Refusal::RepeatedKey),
            Seq::Set if sort_unique(seq, &mut elements) => self.lost("duplicates dropped"),
            Seq::Map if old != new => self.kept("map rebuilt"),
            _ if elements.len() >= 100 && old != new && new.is_plain() => self.kept("long list of plain rows"),
            _ => {}
        }
        Ok(Val::Parts(elements))
    }

    fn variant(&mut self, old: &Variant, new: &[Variant], parts: &[Val]) -> Outcome {
        let Some(index) = new.iter().position(|new| new.name == old.name || new.aliases.contains(&old.name)) else {
            self.lost("`other` variant");
            let other = new.iter().position(|variant| variant.other).ok_or(Refusal::RemovedVariant)?;
            return Ok(Val::Variant(other, Vec::new()));
        };
        if new[index].name != old.name {
            self.kept("variant renamed");
        }
        let (old, new) = (&old.record, &new[index].record);
        let parts = if old.fields.is_empty() || (old.named && new.named) {
            self.by_name(old, new, parts, None)?
        } else {
            self.by_position(old.types(), new.types(), Some(new), parts)?
        };
        Ok(Val::Variant(index, parts))
    }

    fn by_position(
        &mut self,
        old: Vec<&Ty>,
        new: Vec<&Ty>,
        record: Option<&Record>,
        parts: &[Val],
    ) -> Outcome<Vec<Val>> {
        if old.len() != new.len() {
            return Err(Refusal::NoRule);
        }
        let default = |at: usize| record.and_then(|record| explicit_default(record, &record.fields[at]));
        (0..old.len()).map(|at| self.convert_field(old[at], new[at], &parts[at], default(at).as_ref())).collect()
    }

    /// `lent` is the struct's own `Default`.
    fn by_name(&mut self, old: &Record, new: &Record, parts: &[Val], lent: Option<Val>) -> Outcome<Vec<Val>> {
        let feeds = |old: &Field, new: &Field| new.name == old.name || new.aliases.contains(&old.name);
        let removed: Vec<_> = old.fields.iter().filter(|old| !new.fields.iter().any(|new| feeds(old, new))).collect();
        if !removed.is_empty() {
            self.lost("field removed");
            if removed.len() == old.fields.len() {
                return Err(Refusal::NoSharedField);
            }
        }
        let field = |(index, field): (usize, &Field)| {
            let default = explicit_default(new, field);
            if let Some(at) = old.fields.iter().position(|old| feeds(old, field)) {
                if old.fields[at].name != field.name {
                    self.kept("field renamed");
                } else if at != index {
                    self.kept("field moved");
                }
                self.convert_field(&old.fields[at].ty, &field.ty, &parts[at], default.as_ref())
            } else if let Some(default) = default {
                self.kept("added with an attribute");
                Ok(default)
            } else if removed.iter().any(|removed| layout(&removed.ty) == layout(&field.ty)) {
                Err(Refusal::MayBeRename)
            } else if let Some(lent) = &lent {
                self.kept("added from the struct's default");
                Ok(lent.parts()[index].clone())
            } else {
                if !matches!(field.ty, Ty::Option(_) | Ty::Seq(..)) {
                    self.lost("added from its type's default");
                }
                type_default(&field.ty).ok_or(Refusal::NoDefault)
            }
        };
        new.fields.iter().enumerate().map(field).collect()
    }
}

fn explicit_default(record: &Record, field: &Field) -> Option<Val> {
    field.default.filter(|_| record.named).map(|seed| seeded(&field.ty, seed))
}

fn type_default(ty: &Ty) -> Option<Val> {
    match ty {
        Ty::Int(int) => int.holds(0).then_some(Val::Int(0)),
        Ty::Bool => Some(Val::Int(0)),
        Ty::F32 | Ty::F64 => Some(Val::Float(0.0)),
        Ty::Char => Some(Val::Text("\0".to_owned())),
        Ty::Text => Some(Val::Text(String::new())),
        Ty::Option(_) => Some(Val::Option(None)),
        Ty::Seq(..) => Some(Val::Parts(Vec::new())),
        Ty::Boxed(inner) => type_default(inner),
        Ty::Array(..) | Ty::Tuple(_) => {
            positions(ty).into_iter().map(type_default).collect::<Option<_>>().map(Val::Parts)
        }
        Ty::Struct(of) => of.default.map(|seed| seeded(ty, seed)),
        Ty::Newtype(_) | Ty::Enum(_) => None,
    }
}

fn positions(ty: &Ty) -> Vec<&Ty> {
    if let Ty::Array(element, len) = ty { vec![element; *len] } else { ty.children() }
}

/// How many lists deep a type goes. An option stands for a list only if the new type has one more.
fn lists(ty: &Ty) -> usize {
    match ty.bare() {
        Ty::Option(inner) => lists(inner),
        Ty::Array(element, _) | Ty::Seq(_, element) => 1 + lists(element),
        _ => 0,
    }
}

/// Equal for two types that are stored alike.
fn layout(ty: &Ty) -> String {
    let names =
        |record: &Record| record.fields.iter().map(|field| if record.named { &*field.name } else { "_" }).collect();
    let kind: String = match ty {
        Ty::Option(_) => "option".to_owned(),
        Ty::Boxed(_) => "box".to_owned(),
        Ty::Newtype(_) => "newtype".to_owned(),
        Ty::Array(_, len) => format!("array {len}"),
        Ty::Seq(Seq::Vec | Seq::Deque, _) => "list".to_owned(),
        Ty::Seq(seq, _) => format!("{seq:?}"),
        Ty::Tuple(parts) => "_".repeat(parts.len()),
        Ty::Struct(of) => names(&of.record),
        Ty::Enum(variants) => {
            variants.iter().flat_map(|variant| [variant.name.clone(), names(&variant.record)]).collect()
        }
        leaf => format!("{leaf:?}"),
    };
    format!("{kind}({})", ty.children().into_iter().map(layout).collect::<Vec<_>>().join(","))
}
