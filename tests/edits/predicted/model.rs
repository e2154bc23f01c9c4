//! Types and values, as the generator thinks of them.

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Int(Int),
    F32,
    F64,
    Bool,
    Char,
    Text,
    Option(Box<Ty>),
    Boxed(Box<Ty>),
    /// A tuple struct with one field and no `Default`. Every other struct has two fields or more.
    Newtype(Box<Ty>),
    Array(Box<Ty>, usize),
    /// The element of a map is the tuple of its key and value.
    Seq(Seq, Box<Ty>),
    Tuple(Vec<Ty>),
    Struct(Struct),
    Enum(Vec<Variant>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Int {
    pub bits: u32,
    pub signed: bool,
    pub non_zero: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seq {
    Vec,
    Deque,
    Set,
    Map,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Struct {
    pub record: Record,
    /// The seed of the value that its `Default` gives, if it has one.
    pub default: Option<u64>,
}

/// The fields of a struct or variant. Unless it is `named`, their names and attributes are unused.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub named: bool,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    /// The seed of the value in its `default` attribute, if it has one.
    pub default: Option<u64>,
    pub ty: Ty,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub name: String,
    pub aliases: Vec<String>,
    pub other: bool,
    pub record: Record,
}

/// A box or a newtype has the value that is inside it.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Val {
    /// An integer or a `bool`.
    Int(i128),
    Float(f64),
    /// A string or a `char`.
    Text(String),
    Option(Option<Box<Val>>),
    /// Fields or elements. Those of a set or map are in order.
    Parts(Vec<Val>),
    Variant(usize, Vec<Val>),
}

impl Int {
    /// Its least and greatest values, as far as an `i128` reaches.
    pub fn bounds(self) -> (i128, i128) {
        let max = i128::MAX >> (127 - (self.bits - u32::from(self.signed)).min(127));
        (if self.signed { -max - 1 } else { 0 }, max)
    }

    pub fn holds(self, number: i128) -> bool {
        let (min, max) = self.bounds();
        (min..=max).contains(&number) && !(self.non_zero && number == 0)
    }
}

impl Record {
    pub fn types(&self) -> Vec<&Ty> {
        self.fields.iter().map(|field| &field.ty).collect()
    }
}

impl Ty {
    pub fn children(&self) -> Vec<&Ty> {
        match self {
            Ty::Option(inner) | Ty::Boxed(inner) | Ty::Newtype(inner) | Ty::Array(inner, _) => vec![inner],
            Ty::Seq(Seq::Map, entry) => entry.children(),
            Ty::Seq(_, element) => vec![element],
            Ty::Tuple(parts) => parts.iter().collect(),
            Ty::Struct(of) => of.record.types(),
            Ty::Enum(variants) => variants.iter().flat_map(|variant| variant.record.types()).collect(),
            _ => Vec::new(),
        }
    }

    /// How many types enclose its deepest leaf.
    pub fn depth(&self) -> usize {
        self.children().into_iter().map(|child| child.depth() + 1).max().unwrap_or(0)
    }

    /// What is inside its boxes and newtypes.
    pub fn bare(&self) -> &Ty {
        match self {
            Ty::Boxed(inner) | Ty::Newtype(inner) => inner.bare(),
            _ => self,
        }
    }

    pub fn is_key(&self) -> bool {
        matches!(self, Ty::Int(_) | Ty::Bool | Ty::Char | Ty::Text)
    }

    /// Whether it is made of numbers alone, so that rows of it can be copied in bulk.
    pub fn is_plain(&self) -> bool {
        match self {
            Ty::Int(int) => !int.non_zero,
            Ty::F32 | Ty::F64 => true,
            Ty::Array(..) | Ty::Tuple(_) | Ty::Struct(_) => self.children().into_iter().all(Ty::is_plain),
            _ => false,
        }
    }
}

impl Val {
    pub fn parts(&self) -> &[Val] {
        match self {
            Val::Parts(parts) | Val::Variant(_, parts) => parts,
            _ => panic!("{self:?} has no parts"),
        }
    }
}

/// Puts the elements of a set or map in order, and says whether a key was repeated.
pub fn sort_unique(seq: Seq, elements: &mut Vec<Val>) -> bool {
    let key = |element: &Val| if seq == Seq::Map { element.parts()[0].clone() } else { element.clone() };
    let len = elements.len();
    elements.sort_by(|a, b| key(a).partial_cmp(&key(b)).expect("no key is a float"));
    elements.dedup_by_key(|element| key(element));
    elements.len() < len
}
