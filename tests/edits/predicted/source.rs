//! Types and values as Rust source, and values as `Debug` prints them.

use super::model::{Record, Seq, Ty, Val};
use super::sample::seeded;

/// The declarations of one pair. A type that no edit touched is declared once, for both sides.
#[derive(Default)]
pub struct Source {
    declared: Vec<Ty>,
    pub items: String,
}

impl Source {
    /// How a type is written. It is declared if need be.
    pub fn ty(&mut self, ty: &Ty) -> String {
        let parts = ty.children().into_iter().map(|child| self.ty(child)).collect::<Vec<_>>().join(", ");
        match ty {
            Ty::Int(int) => {
                let name = format!("{}{}", if int.signed { 'i' } else { 'u' }, int.bits);
                if int.non_zero { format!("NonZero<{name}>") } else { name }
            }
            Ty::F32 => "f32".to_owned(),
            Ty::F64 => "f64".to_owned(),
            Ty::Bool => "bool".to_owned(),
            Ty::Char => "char".to_owned(),
            Ty::Text => "String".to_owned(),
            Ty::Option(_) => format!("Option<{parts}>"),
            Ty::Boxed(_) => format!("Box<{parts}>"),
            Ty::Array(_, len) => format!("[{parts}; {len}]"),
            Ty::Seq(Seq::Vec, _) => format!("Vec<{parts}>"),
            Ty::Seq(Seq::Deque, _) => format!("VecDeque<{parts}>"),
            Ty::Seq(Seq::Set, _) => format!("BTreeSet<{parts}>"),
            Ty::Seq(Seq::Map, _) => format!("BTreeMap<{parts}>"),
            Ty::Tuple(_) => format!("({parts})"),
            Ty::Newtype(_) | Ty::Struct(_) | Ty::Enum(_) => self.declare(ty, &parts),
        }
    }

    fn declare(&mut self, ty: &Ty, parts: &str) -> String {
        if let Some(index) = self.declared.iter().position(|known| known == ty) {
            return format!("T{index}");
        }
        let name = format!("T{}", self.declared.len());
        self.declared.push(ty.clone());
        let item = match ty {
            Ty::Struct(of) => {
                let (fields, end) = (self.fields(&of.record), if of.record.named { "" } else { ";" });
                let default = of.default.map(|seed| {
                    let value = self.expression(ty, &seeded(ty, seed));
                    format!("\nimpl Default for {name} {{ fn default() -> Self {{ {value} }} }}")
                });
                format!("struct {name}{fields}{end}{}", default.unwrap_or_default())
            }
            Ty::Enum(variants) => {
                let variants = variants.iter().map(|variant| {
                    let other = if variant.other { "#[relayout(other)] " } else { "" };
                    format!("{other}{}{}{}", aliases(&variant.aliases), variant.name, self.fields(&variant.record))
                });
                format!("enum {name} {{ {} }}", variants.collect::<Vec<_>>().join(", "))
            }
            _ => format!("struct {name}({parts});"),
        };
        self.items += &format!("#[derive(Relayout, Debug)] {item}\n");
        name
    }

    fn fields(&mut self, record: &Record) -> String {
        let fields = record.fields.iter().map(|field| {
            let ty = self.ty(&field.ty);
            if !record.named {
                return ty;
            }
            let default = field.default.map(|seed| self.expression(&field.ty, &seeded(&field.ty, seed)));
            let default = default.map(|value| format!("#[relayout(default = {value})] ")).unwrap_or_default();
            format!("{}{default}{}: {ty}", aliases(&field.aliases), field.name)
        });
        bracketed(record, fields.collect())
    }

    /// An expression that makes the value.
    pub fn expression(&mut self, ty: &Ty, value: &Val) -> String {
        match (ty, value) {
            (Ty::Boxed(inner), _) => format!("Box::new({})", self.expression(inner, value)),
            (Ty::Int(int), Val::Int(n)) if int.non_zero => format!("NonZero::new({n}).unwrap()"),
            (Ty::F32, Val::Float(x)) => format!("f32::from_bits({})", (*x as f32).to_bits()),
            (Ty::F64, Val::Float(x)) => format!("f64::from_bits({})", x.to_bits()),
            (Ty::Text, Val::Text(text)) => format!("String::from({text:?})"),
            (Ty::Seq(seq, element), Val::Parts(elements)) => {
                let elements: Vec<_> = elements.iter().map(|value| self.expression(element, value)).collect();
                let list =
                    if elements.len() < 100 { format!("vec![{}]", elements.join(", ")) } else { rows(&elements) };
                if *seq == Seq::Vec {
                    list
                } else {
                    format!("FromIterator::from_iter::<Vec<{}>>({list})", self.ty(element))
                }
            }
            (Ty::Enum(_), _) => format!("{}::{}", self.ty(ty), self.spell(ty, value, Source::expression)),
            _ => self.spell(ty, value, Source::expression),
        }
    }

    /// What `{:?}` prints for the value.
    pub fn debug(&mut self, ty: &Ty, value: &Val) -> String {
        match (ty, value) {
            (Ty::Boxed(inner), _) => self.debug(inner, value),
            (Ty::F32, Val::Float(x)) => format!("{:?}", *x as f32),
            (Ty::F64, Val::Float(x)) => format!("{x:?}"),
            (Ty::Text, Val::Text(text)) => format!("{text:?}"),
            (Ty::Seq(Seq::Set, key), Val::Parts(keys)) => {
                format!("{{{}}}", keys.iter().map(|value| self.debug(key, value)).collect::<Vec<_>>().join(", "))
            }
            (Ty::Seq(Seq::Map, _), Val::Parts(entries)) => {
                let entries = entries.iter().map(|entry| self.each(ty.children(), entry, Source::debug).join(": "));
                format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
            }
            _ => self.spell(ty, value, Source::debug),
        }
    }

    /// The forms that an expression and `Debug` share; `part` writes what is inside them.
    fn spell(&mut self, ty: &Ty, value: &Val, part: Spell) -> String {
        match (ty, value) {
            (Ty::Newtype(inner), _) => format!("{}({})", self.ty(ty), part(self, inner, value)),
            (Ty::Int(_), Val::Int(n)) => n.to_string(),
            (Ty::Bool, Val::Int(n)) => (*n == 1).to_string(),
            (Ty::Char, Val::Text(text)) => format!("{:?}", text.chars().next().unwrap()),
            (Ty::Option(_), Val::Option(None)) => "None".to_owned(),
            (Ty::Option(inner), Val::Option(Some(value))) => format!("Some({})", part(self, inner, value)),
            (Ty::Array(element, _) | Ty::Seq(_, element), Val::Parts(elements)) => {
                format!("[{}]", self.each(vec![element; elements.len()], value, part).join(", "))
            }
            (Ty::Tuple(_), _) => format!("({})", self.each(ty.children(), value, part).join(", ")),
            (Ty::Struct(of), _) => self.ty(ty) + &self.record(&of.record, value, part),
            (Ty::Enum(variants), Val::Variant(index, _)) => {
                variants[*index].name.clone() + &self.record(&variants[*index].record, value, part)
            }
            _ => panic!("{value:?} is not a {ty:?}"),
        }
    }

    fn each(&mut self, types: Vec<&Ty>, value: &Val, part: Spell) -> Vec<String> {
        types.into_iter().zip(value.parts()).map(|(ty, value)| part(self, ty, value)).collect()
    }

    fn record(&mut self, record: &Record, value: &Val, part: Spell) -> String {
        let values = self.each(record.types(), value, part).into_iter().zip(&record.fields);
        let fields = values.map(|(value, field)| if record.named { format!("{}: {value}", field.name) } else { value });
        bracketed(record, fields.collect())
    }
}

type Spell = fn(&mut Source, &Ty, &Val) -> String;

fn bracketed(record: &Record, fields: Vec<String>) -> String {
    match (fields.is_empty(), record.named) {
        (true, _) => String::new(),
        (false, true) => format!(" {{ {} }}", fields.join(", ")),
        (false, false) => format!("({})", fields.join(", ")),
    }
}

fn aliases(names: &[String]) -> String {
    names.iter().map(|name| format!("#[relayout(alias = {name:?})] ")).collect()
}

/// A long list of few distinct rows, each written once.
fn rows(rows: &[String]) -> String {
    let mut distinct = rows.to_vec();
    distinct.sort();
    distinct.dedup();
    let order: String = rows.iter().map(|row| distinct.binary_search(row).unwrap().to_string()).collect();
    let arms: String = distinct.iter().enumerate().map(|(index, row)| format!("b'{index}' => {row}, ")).collect();
    format!(
        "{{ let mut rows = Vec::new(); for row in b{order:?} {{ rows.push(match row {{ {arms}_ => break }}) }} rows }}"
    )
}
