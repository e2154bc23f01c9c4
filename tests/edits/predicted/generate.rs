//! Random types, and random edits to them.

use fastrand::Rng;

use super::model::{Field, Int, Record, Seq, Struct, Ty, Variant};

pub struct Generator {
    pub rng: Rng,
    /// No two fields or variants get the same name by chance.
    names: u32,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { rng: Rng::with_seed(seed), names: 0 }
    }

    /// A type, and what a chain of edits makes of it. Both nest at least three deep.
    pub fn pair(&mut self) -> (Ty, Ty) {
        loop {
            let depth = self.rng.usize(3..=4);
            let old = self.ty(depth);
            let mut new = old.clone();
            for _ in 0..self.rng.usize(2..=7) {
                self.edit_within(&mut new);
            }
            if old != new && old.depth().min(new.depth()) >= 3 {
                return (old, new);
            }
        }
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    fn name(&mut self, initial: char) -> String {
        self.names += 1;
        format!("{initial}{}", self.names)
    }

    fn seed(&mut self, odds: u8) -> Option<u64> {
        self.one_in(odds).then(|| self.rng.u64(..))
    }

    fn int(&mut self) -> Ty {
        Ty::Int(Int { bits: 8 << self.rng.u32(..5), signed: self.rng.bool(), non_zero: self.one_in(10) })
    }

    fn number(&mut self) -> Ty {
        match self.rng.u8(..5) {
            0 => Ty::F32,
            1 => Ty::F64,
            _ => self.int(),
        }
    }

    fn key(&mut self) -> Ty {
        match self.rng.u8(..6) {
            0 => Ty::Bool,
            1 => Ty::Char,
            2 => Ty::Text,
            _ => self.int(),
        }
    }

    fn field(&mut self, ty: Ty) -> Field {
        Field { name: self.name('f'), aliases: Vec::new(), default: self.seed(5), ty }
    }

    fn record(&mut self, named: bool, types: Vec<Ty>) -> Record {
        Record { named, fields: types.into_iter().map(|ty| self.field(ty)).collect() }
    }

    fn structure(&mut self, named: bool, types: Vec<Ty>) -> Ty {
        Ty::Struct(Struct { record: self.record(named, types), default: self.seed(3) })
    }

    fn variant(&mut self, types: Vec<Ty>) -> Variant {
        let named = !types.is_empty() && !self.one_in(3);
        Variant { name: self.name('V'), aliases: Vec::new(), other: false, record: self.record(named, types) }
    }

    /// One type of this depth among `extra` leaves. Wider trees would take too long to compile.
    fn siblings(&mut self, depth: usize, extra: std::ops::Range<usize>) -> Vec<Ty> {
        let mut types: Vec<_> = (0..self.rng.usize(extra)).map(|_| self.ty(0)).collect();
        if !types.is_empty() && self.one_in(4) {
            types[0] = Ty::Option(Box::new(self.ty(0)));
        }
        types.insert(self.rng.usize(..=types.len()), self.ty(depth));
        types
    }

    fn plain(&mut self, depth: usize) -> Ty {
        let Some(below) = depth.checked_sub(1) else { return self.number() };
        let mut types: Vec<_> = (0..self.rng.usize(1..5)).map(|_| self.number()).collect();
        types.insert(self.rng.usize(..=types.len()), self.plain(below));
        if self.one_in(4) {
            types.push(Ty::Array(Box::new(self.number()), 3));
        }
        self.structure(true, types)
    }

    fn ty(&mut self, depth: usize) -> Ty {
        let Some(below) = depth.checked_sub(1) else { return if self.one_in(3) { self.key() } else { self.number() } };
        match self.rng.u8(..17) {
            0 | 1 => Ty::Option(Box::new(self.ty(below))),
            2 => Ty::Boxed(Box::new(self.ty(below))),
            3 => Ty::Newtype(Box::new(self.ty(below))),
            4 => Ty::Array(Box::new(self.ty(below)), self.rng.usize(2..4)),
            5 => Ty::Seq(Seq::Map, Box::new(Ty::Tuple(vec![self.key(), self.ty(below)]))),
            6 => Ty::Tuple(self.siblings(below, 1..3)),
            7 if below == 0 => Ty::Seq(Seq::Set, Box::new(self.key())),
            7 => Ty::Seq(Seq::Vec, Box::new(Ty::Tuple(vec![self.key(), self.ty(below - 1)]))),
            8..=10 if below == 0 => Ty::Seq(Seq::Vec, Box::new(self.key())),
            8 | 9 if below < 3 => Ty::Seq(Seq::Vec, Box::new(self.plain(below))),
            8..=10 => Ty::Seq(Seq::Vec, Box::new(self.ty(below))),
            11 | 12 => {
                let mut payloads = vec![Vec::new(), self.siblings(below, 0..2), self.siblings(0, 0..2)];
                self.rng.shuffle(&mut payloads);
                Ty::Enum(payloads.into_iter().map(|types| self.variant(types)).collect())
            }
            _ => {
                let (named, types) = (!self.one_in(6), self.siblings(below, 1..4));
                self.structure(named, types)
            }
        }
    }

    /// Makes one edit, at a random depth.
    fn edit_within(&mut self, ty: &mut Ty) {
        let is_declared = matches!(ty, Ty::Struct(_) | Ty::Enum(_));
        if ty.depth() == 0 || self.one_in(if is_declared { 2 } else { 4 }) {
            return self.edit(ty);
        }
        let mut children: Vec<&mut Ty> = match ty {
            Ty::Seq(Seq::Set, key) => return self.edit_key(key),
            Ty::Seq(Seq::Map, entry) => {
                let Ty::Tuple(entry) = &mut **entry else { panic!("a map's element is a tuple") };
                return if self.one_in(3) { self.edit_key(&mut entry[0]) } else { self.edit_within(&mut entry[1]) };
            }
            Ty::Seq(seq, key) if key.is_key() && !self.one_in(3) => return *seq = Seq::Set,
            Ty::Seq(seq, entry) if is_entry(entry) && self.one_in(2) => return *seq = Seq::Map,
            Ty::Option(inner) | Ty::Boxed(inner) | Ty::Newtype(inner) | Ty::Array(inner, _) | Ty::Seq(_, inner) => {
                vec![inner]
            }
            Ty::Tuple(parts) => parts.iter_mut().collect(),
            Ty::Struct(of) => of.record.fields.iter_mut().map(|field| &mut field.ty).collect(),
            Ty::Enum(variants) => {
                variants.iter_mut().flat_map(|variant| &mut variant.record.fields).map(|field| &mut field.ty).collect()
            }
            _ => panic!("a leaf has no depth"),
        };
        children.sort_by_key(|child| std::cmp::Reverse(child.depth()));
        let index = if self.rng.bool() { 0 } else { self.rng.usize(..children.len()) };
        self.edit_within(children[index]);
    }

    fn edit_key(&mut self, key: &mut Ty) {
        *key = if matches!(key, Ty::Char | Ty::Text) { Ty::Text } else { self.int() };
    }

    fn edit(&mut self, ty: &mut Ty) {
        let before = ty.clone();
        let is_list = matches!(before.bare(), Ty::Seq(..) | Ty::Array(..));
        *ty = match (self.rng.u8(..24), before) {
            (0, before) => Ty::Boxed(Box::new(before)),
            (1, before) => Ty::Newtype(Box::new(before)),
            (2 | 3, before) if !matches!(before.bare(), Ty::Option(_)) => Ty::Option(Box::new(before)),
            (4, before) if !is_list => Ty::Seq(Seq::Vec, Box::new(before)),
            (5, before) if before.depth() == 0 => self.ty(0),
            (_, Ty::Int(_) | Ty::F32) => self.number(),
            (..20, Ty::F64) => Ty::F32,
            (_, Ty::F64 | Ty::Bool) => self.int(),
            (_, Ty::Char | Ty::Text) => Ty::Text,
            (..12, Ty::Option(inner)) => Ty::Seq(Seq::Vec, inner),
            (_, Ty::Option(inner) | Ty::Boxed(inner) | Ty::Newtype(inner)) => *inner,
            (..10, Ty::Array(element, len)) => Ty::Tuple(vec![*element; len]),
            (_, Ty::Array(element, _) | Ty::Seq(_, element)) => self.collection(element),
            (..12, Ty::Tuple(parts)) if parts.iter().all(|part| part.depth() == 0) => {
                Ty::Array(Box::new(parts[0].clone()), parts.len())
            }
            (choice, Ty::Tuple(parts)) => self.structure(choice < 20, parts),
            (6, Ty::Struct(of)) => Ty::Tuple(of.record.fields.into_iter().map(|field| field.ty).collect()),
            (_, Ty::Struct(mut of)) => {
                self.edit_record(&mut of.record, 2);
                Ty::Struct(of)
            }
            (_, Ty::Enum(mut variants)) => {
                self.edit_enum(&mut variants);
                Ty::Enum(variants)
            }
        };
    }

    fn collection(&mut self, element: Box<Ty>) -> Ty {
        match (self.rng.u8(..6), &*element) {
            (..3, entry) if is_entry(entry) => Ty::Seq(Seq::Map, element),
            (..4, key) if key.is_key() => Ty::Seq(Seq::Set, element),
            (0 | 1, _) => Ty::Array(element, self.rng.usize(2..5)),
            (2, _) => Ty::Seq(Seq::Deque, element),
            _ => Ty::Seq(Seq::Vec, element),
        }
    }

    fn edit_record(&mut self, record: &mut Record, fewest: usize) {
        let (len, fields) = (record.fields.len(), &mut record.fields);
        if len > 0 && (!record.named || self.one_in(16)) {
            record.named = !record.named;
            return;
        }
        record.named = true;
        if let Some(field) = fields.iter_mut().find(|field| matches!(field.ty, Ty::Option(_)))
            && self.one_in(2)
        {
            (field.ty, field.default) = (field.ty.children()[0].clone(), self.seed(1));
            return;
        }
        let at = self.rng.usize(..len.max(1));
        match self.rng.u8(..14) {
            0..=2 if len > 1 => self.rng.shuffle(fields),
            3..=5 if len > fewest => drop(fields.remove(at)),
            6 | 7 if len > 0 => {
                let old = std::mem::replace(&mut fields[at].name, self.name('f'));
                fields[at].aliases.push(old);
            }
            8 if len > 0 => fields[at].name = self.name('f'),
            9 | 10 if len > 0 => self.edit_within(&mut fields[at].ty),
            _ => {
                let depth = usize::from(self.one_in(3));
                let ty = self.ty(depth);
                let added = Field { default: self.seed(2), ..self.field(ty) };
                fields.insert(self.rng.usize(..=len), added);
            }
        }
    }

    fn edit_enum(&mut self, variants: &mut Vec<Variant>) {
        let at = self.rng.usize(..variants.len());
        match self.rng.u8(..8) {
            0 => self.rng.shuffle(variants),
            1 => {
                let types = self.siblings(0, 0..3);
                variants.insert(at, self.variant(types));
            }
            2 => {
                let old = std::mem::replace(&mut variants[at].name, self.name('V'));
                variants[at].aliases.push(old);
            }
            3 | 4 if variants.len() > 1 => {
                variants.remove(at);
                if !variants.iter().any(|variant| variant.other) && !self.one_in(3) {
                    variants.insert(at, Variant { other: true, ..self.variant(Vec::new()) });
                }
            }
            _ if variants[at].other => {}
            _ => self.edit_record(&mut variants[at].record, 1),
        }
    }
}

/// Whether a list of these could be a map.
fn is_entry(ty: &Ty) -> bool {
    matches!(ty, Ty::Tuple(parts) if parts.len() == 2 && parts[0].is_key())
}
