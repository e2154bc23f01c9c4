//! Random values of a type.

use fastrand::Rng;

use super::model::{Seq, Ty, Val, sort_unique};

/// The value that a default with this seed has.
pub fn seeded(ty: &Ty, seed: u64) -> Val {
    sample(ty, &mut Rng::with_seed(seed))
}

/// Most numbers are small, so that most conversions succeed; the rest lie where one may not.
pub fn sample(ty: &Ty, rng: &mut Rng) -> Val {
    let extreme = rng.u8(..12) == 0;
    let each = |types: Vec<&Ty>, rng: &mut Rng| types.into_iter().map(|ty| sample(ty, rng)).collect();
    match ty {
        Ty::Int(int) => {
            let (min, max) = int.bounds();
            let edges = [min.max(-1 << 100), max.min(1 << 100), -1, 0, 1, 128, 256, (1 << 24) + 1, (1 << 53) + 1];
            let edge = rng.choice(edges).filter(|&edge| extreme && int.holds(edge));
            Val::Int(edge.unwrap_or_else(|| rng.i128(1..100)))
        }
        Ty::F32 | Ty::F64 if extreme => {
            let edge = [0.1, -2.5, 1e30, 1e300, f64::NEG_INFINITY, f64::NAN, 16_777_217.0][rng.usize(..7)];
            Val::Float(if *ty == Ty::F32 { f64::from(edge as f32) } else { edge })
        }
        Ty::F64 if rng.u8(..4) == 0 => Val::Float(rng.f64()),
        Ty::F32 | Ty::F64 => Val::Float(f64::from(rng.u8(..100))),
        Ty::Bool => Val::Int(rng.i128(0..2)),
        Ty::Char => Val::Text(["a", "Z", "é", "🦀"][rng.usize(..4)].to_owned()),
        Ty::Text => Val::Text(["", "orc", "épée", "too long to be stored inline"][rng.usize(..4)].to_owned()),
        Ty::Option(inner) => Val::Option((rng.u8(..4) > 0).then(|| Box::new(sample(inner, rng)))),
        Ty::Boxed(inner) | Ty::Newtype(inner) => sample(inner, rng),
        Ty::Array(element, len) => Val::Parts(each(vec![element; *len], rng)),
        Ty::Seq(Seq::Vec, row) if row.is_plain() && row.depth() > 0 && rng.bool() => Val::Parts(long_list(row, rng)),
        Ty::Seq(seq, element) => {
            let len = [0, 1, 2, 2, 3][rng.usize(..5)];
            let mut elements: Vec<_> = each(vec![element; len], rng);
            if matches!(seq, Seq::Set | Seq::Map) {
                sort_unique(*seq, &mut elements);
            } else if rng.u8(..4) == 0 {
                elements.extend(elements.first().cloned());
            }
            Val::Parts(elements)
        }
        Ty::Tuple(_) | Ty::Struct(_) => Val::Parts(each(ty.children(), rng)),
        Ty::Enum(variants) => {
            let index = rng.usize(..variants.len());
            Val::Variant(index, each(variants[index].record.types(), rng))
        }
    }
}

/// Three rows in a random order, which keeps the source short, and a fourth that occurs once.
fn long_list(row: &Ty, rng: &mut Rng) -> Vec<Val> {
    let common = [(); 3].map(|()| sample(row, rng));
    let mut rows: Vec<_> = (0..rng.usize(100..1500)).map(|_| common[rng.usize(..3)].clone()).collect();
    rows.insert(rng.usize(..=rows.len()), sample(row, rng));
    rows
}
