//! A type before and after its edits, as one tree.
//!
//! Each node describes both sides, so what an edit means is known without matching any names.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Old,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Both<T> {
    pub old: T,
    pub new: T,
}

/// The name of a number type, or `String`.
pub type Leaf = &'static str;

/// A declared type has the same number, and so the same name, on both sides.
pub type TypeNumber = usize;

#[derive(Clone)]
pub enum Node {
    Leaf(Both<Leaf>),
    /// A wrapper that only one side has, if a side is given.
    Wrapped(Wrapper, Option<Side>, Box<Node>),
    List(Both<List>, Box<Node>),
    /// The kinds of map, the keys and the values.
    Map(Both<Map>, Both<Leaf>, Box<Node>),
    Struct(TypeNumber, Record),
    Enum(TypeNumber, Vec<Variant>),
    /// The nearest struct around this node, once more.
    Itself(TypeNumber),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wrapper {
    Box,
    Option,
    /// A list of one element, which only the new side has.
    List,
    Newtype(TypeNumber),
    /// A struct whose only field is called `inner`.
    Named(TypeNumber),
    /// A newtype that an adapter stores as what is inside it.
    Adapted(TypeNumber),
}

#[derive(Clone, Copy, PartialEq)]
pub enum List {
    Vec,
    Deque,
    Array(usize),
}

/// An array of this many elements is large. Only a few of them hold leaves, and the rest are zeros.
pub const LARGE: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Map {
    Hash,
    Tree,
    Pairs,
}

/// The fields of a struct or variant.
#[derive(Clone, Default)]
pub struct Record {
    /// The fields of a tuple struct are called `0`, `1` and so on.
    pub is_tuple: bool,
    pub fields: Vec<Field>,
    /// Whether the new side declares its fields in the opposite order.
    pub is_reversed: bool,
    pub hooks: Hooks,
    /// Whether its hooks look at every stored field before they take what they want.
    pub is_curious: bool,
}

/// Which kind of hook fills the fields that have a [`Route`].
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Hooks {
    /// `from_old` on each such field.
    #[default]
    OnFields,
    Migrate,
    /// `from_old` on the type, which makes every field.
    Rebuild,
}

#[derive(Clone)]
pub struct Field {
    pub name: Name,
    pub node: Node,
    pub has_default: bool,
    /// Whether the new side declares the old name as `removed`.
    pub is_declared: bool,
    pub route: Option<Route>,
    pub adapter: Both<Option<Adapter>>,
}

/// What a field or variant is called on the sides that have it.
#[derive(Clone)]
pub struct Name {
    pub on: Both<Option<String>>,
    pub alias: Option<String>,
    pub edit: Edit,
}

/// Where in the old field a hook finds the value for the new one.
#[derive(Clone)]
pub enum Route {
    Whole,
    /// The old field is a struct. The hook takes its field `taken`, and not `left`, which has this type.
    Part(TypeNumber, Box<Node>),
    /// The old field is a list, and the hook takes its first element.
    First,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Adapter {
    /// The field is a `Foreign<T>`, which is stored as its `T`.
    User,
    Serde,
}

#[derive(Clone)]
pub struct Variant {
    pub name: Name,
    pub is_other: bool,
    pub record: Record,
}

macro_rules! edits {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The kinds of edit, for checking that values meet them all.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Edit { $($(#[$doc])* $name,)* }

        impl Edit {
            pub const ALL: &[Edit] = &[$(Edit::$name,)*];
        }
    };
}

edits! {
    Unchanged,
    LeafConverted,
    LeafDoesNotFit,
    WrapperAdded,
    WrapperRemoved,
    OneFieldStructAdded,
    OneFieldStructRemoved,
    ListChanged,
    ArrayCut,
    LargeArray,
    HashMapChanged,
    Recursion,
    FieldAdded,
    FieldDropped,
    FieldDeclaredRemoved,
    FieldRenamed,
    /// A field was renamed, and another took its old name.
    FieldNameReused,
    /// The same, but before the old side was saved. The alias is still there.
    FieldNameReusedEarlier,
    FieldNamesSwapped,
    /// The only field of a struct gave way to an unrelated one of the same type.
    OnlyFieldReplaced,
    OnlyFieldHooked,
    FieldHook,
    MigrateHook,
    TypeHook,
    HookTakesPart,
    HookTakesFirst,
    HookOnlyLooks,
    VariantAdded,
    VariantRemoved,
    VariantRenamed,
    VariantNameReused,
    VariantNamesSwapped,
    AdapterPutOn,
    AdapterTakenOff,
    AdapterKept,
    AdapterOnType,
    SerdePutOn,
    SerdeTakenOff,
    SerdeKept,
    DroppedInsideSerde,
}

impl<T> Both<T> {
    pub fn same(value: T) -> Both<T>
    where
        T: Clone,
    {
        Both { old: value.clone(), new: value }
    }

    pub fn get(&self, side: Side) -> &T {
        if side == Side::Old { &self.old } else { &self.new }
    }
}

impl Name {
    pub fn new(old: Option<&str>, new: Option<&str>, edit: Edit) -> Name {
        Name { on: Both { old: old.map(str::to_owned), new: new.map(str::to_owned) }, alias: None, edit }
    }

    /// A rename that has its alias.
    pub fn aliased(old: &str, new: &str, edit: Edit) -> Name {
        Name { alias: Some(old.to_owned()), ..Name::new(Some(old), Some(new), edit) }
    }

    pub fn is_on_both_sides(&self) -> bool {
        self.on.old.is_some() && self.on.new.is_some()
    }
}

impl Field {
    pub fn new(name: Name, node: Node) -> Field {
        Field { name, node, has_default: false, is_declared: false, route: None, adapter: Both::same(None) }
    }

    /// Whether the new side says what became of the old field, other than in a hook.
    pub fn is_accounted_for(&self) -> bool {
        self.is_declared || (self.name.is_on_both_sides() && self.route.is_none())
    }
}

impl Record {
    /// The fields that one side has, with their names there, in its order.
    pub fn on(&self, side: Side) -> Vec<(&str, &Field)> {
        let named = self.fields.iter().filter_map(|field| Some((field.name.on.get(side).as_deref()?, field)));
        if self.is_reversed && side == Side::New { named.rev().collect() } else { named.collect() }
    }

    /// Whether nothing but a hook ties the two sides together.
    pub fn shares_no_name(&self) -> bool {
        !self.fields.is_empty() && !self.fields.iter().any(Field::is_accounted_for)
    }
}

impl Node {
    /// Whether this node passes the test, or one that it holds with nothing beside it on some side.
    pub fn reaches(&self, test: &dyn Fn(&Node) -> bool) -> bool {
        test(self)
            || match self {
                Node::Wrapped(_, _, inner) | Node::List(_, inner) => inner.reaches(test),
                Node::Struct(_, record) if record.on(Side::Old).len().min(record.on(Side::New).len()) == 1 => {
                    record.fields.iter().any(|field| field.node.reaches(test))
                }
                _ => false,
            }
    }
}
