//! Random histories.
//!
//! Two different edits can give the same pair of types, and then no library can tell which was
//! meant. Such edits are left out, each where it would be made.

use fastrand::Rng;

use super::history::*;

const NUMBERS: [Leaf; 6] = ["u16", "u32", "u64", "i32", "f32", "f64"];

pub struct Generator {
    pub rng: Rng,
    /// No two types, fields or variants get the same name by chance.
    names: usize,
    /// Inside the `Serde` adapter, only the edits that serde has attributes for are made.
    is_in_serde: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { rng: Rng::with_seed(seed), names: 0, is_in_serde: false }
    }

    /// The edits that have the most rules to get past take turns at the root, so that none is rare.
    pub fn history(&mut self, turn: usize) -> Node {
        let depth = self.rng.usize(2..=3);
        match turn % 9 {
            0 => self.one_field_struct(depth - 1),
            3 | 4 => {
                let inner = match self.rng.u8(..3) {
                    0 => self.one_field_struct(depth - 2),
                    1 => self.structure(depth - 2),
                    _ => self.wrapped(depth - 1),
                };
                let number = self.number();
                let wrapper = self.pick([Wrapper::Named(number), Wrapper::Named(number), Wrapper::Newtype(number)]);
                self.wrap(wrapper, inner)
            }
            1 | 2 => {
                let fields = vec![self.adapted(depth - 1), self.adapted(0)];
                Node::Struct(self.number(), Record { fields, ..Record::default() })
            }
            _ => self.node(depth),
        }
    }

    /// An array of more than 1 MiB, somewhere on the heap.
    pub fn large_history(&mut self) -> Node {
        let wide = |new| Node::Leaf(Both { old: "u128", new });
        let (element, len) = if self.rng.bool() {
            (wide("i128"), 70_000)
        } else {
            let mut fields = vec![self.kept(wide("u128")), self.renamed(wide("i128"))];
            fields.push(if self.rng.bool() { self.dropped(wide("u128")) } else { self.added(wide("u128")) });
            (Node::Struct(self.number(), Record { fields, ..Record::default() }), 36_000)
        };
        let new = self.pick([List::Array(len), List::Array(len), List::Array(len - 1), List::Vec]);
        let old = if new == List::Array(len) && self.one_in(3) { List::Vec } else { List::Array(len) };
        let mut node = Node::List(Both { old, new }, Box::new(element));
        if !self.one_in(3) {
            let leaf = self.leaf();
            let fields = vec![self.kept(leaf), self.renamed(node)];
            node = Node::Struct(self.number(), Record { fields, is_reversed: self.rng.bool(), ..Record::default() });
            if self.rng.bool() {
                return Node::List(Both::same(List::Vec), Box::new(node));
            }
        }
        Node::Wrapped(Wrapper::Box, None, Box::new(node))
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn number(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn name(&mut self, initial: char) -> String {
        format!("{initial}{}", self.number())
    }

    fn leaf(&mut self) -> Node {
        let old = if self.one_in(5) { "String" } else { self.pick(NUMBERS) };
        let new = match self.rng.u8(..24) {
            _ if self.is_in_serde => {
                if old == "u16" {
                    "u64"
                } else {
                    old
                }
            }
            0 => self.pick(["u8", "u8", "String"]),
            1..6 if old != "String" => self.pick(NUMBERS),
            _ => old,
        };
        Node::Leaf(Both { old, new })
    }

    fn node(&mut self, depth: usize) -> Node {
        let Some(below) = depth.checked_sub(1) else { return self.leaf() };
        match self.rng.u8(..20) {
            0..4 => self.wrapped(depth),
            4 | 5 => {
                let lists = [List::Vec, List::Vec, List::Deque, List::Array(2), List::Array(3)];
                let lists = Both { old: self.pick(lists), new: self.pick(lists) };
                Node::List(if self.is_in_serde { Both::same(lists.old) } else { lists }, Box::new(self.node(below)))
            }
            6 | 7 => {
                let other = if self.is_in_serde { Map::Tree } else { self.pick([Map::Hash, Map::Tree, Map::Pairs]) };
                let (old, new) = self.pick([(Map::Hash, other), (other, Map::Hash)]);
                // A list of pairs shows the order of the keys, and text has another order than numbers.
                let keys = if new != Map::Pairs && self.one_in(3) {
                    Both::same("String")
                } else {
                    Both { old: "u32", new: self.pick(["u16", "u32", "u64"]) }
                };
                Node::Map(Both { old, new }, keys, Box::new(self.node(below)))
            }
            8..11 => self.enumeration(below),
            11..14 if !self.is_in_serde => self.one_field_struct(below),
            14 => Node::Struct(self.number(), self.tuple(below)),
            _ => self.structure(below),
        }
    }

    fn wrapped(&mut self, depth: usize) -> Node {
        let below = depth - usize::from(!self.one_in(3));
        let (inner, number) = (self.node(below), self.number());
        if self.is_in_serde {
            let wrapper = self.pick([Wrapper::Box, Wrapper::Option, Wrapper::Newtype(number)]);
            return Node::Wrapped(wrapper, None, Box::new(inner));
        }
        let (newtype, named, adapted) = (Wrapper::Newtype(number), Wrapper::Named(number), Wrapper::Adapted(number));
        let wrapper = self.pick([Wrapper::Box, Wrapper::Option, Wrapper::List, newtype, named, named, adapted]);
        self.wrap(wrapper, inner)
    }

    /// Mostly on one side alone.
    fn wrap(&mut self, wrapper: Wrapper, inner: Node) -> Node {
        let side = if wrapper == Wrapper::List { Side::New } else { self.pick([Side::Old, Side::New]) };
        let is_ambiguous = inner.reaches(&|node| match node {
            // Taking one wrapper off and putting another on is also an edit of that wrapper.
            Node::Wrapped(_, Some(other), _) if *other != side => true,
            // Of two options or two lists, either could be the one that was added or removed.
            Node::Wrapped(Wrapper::Option, ..) => matches!(wrapper, Wrapper::Option | Wrapper::List),
            Node::Wrapped(Wrapper::List, ..) | Node::List(..) | Node::Map(..) => wrapper == Wrapper::List,
            // A hook on a type is written for the whole stored value, wrappers included.
            Node::Struct(_, record) => record.hooks == Hooks::Rebuild,
            _ => false,
        });
        match wrapper {
            Wrapper::List if is_ambiguous => inner,
            Wrapper::List => Node::Wrapped(wrapper, Some(side), Box::new(inner)),
            _ => Node::Wrapped(wrapper, (!is_ambiguous && !self.one_in(5)).then_some(side), Box::new(inner)),
        }
    }

    fn kept(&mut self, node: Node) -> Field {
        let name = self.name('f');
        Field::new(Name::new(Some(&name), Some(&name), Edit::Unchanged), node)
    }

    fn renamed(&mut self, node: Node) -> Field {
        Field::new(Name::aliased(&self.name('f'), &self.name('f'), Edit::FieldRenamed), node)
    }

    fn dropped(&mut self, node: Node) -> Field {
        let is_declared = !self.is_in_serde && self.one_in(3);
        let edit = if is_declared { Edit::FieldDeclaredRemoved } else { Edit::FieldDropped };
        Field { is_declared, ..Field::new(Name::new(Some(&self.name('f')), None, edit), node) }
    }

    fn added(&mut self, node: Node) -> Field {
        Field { has_default: true, ..Field::new(Name::new(None, Some(&self.name('f')), Edit::FieldAdded), node) }
    }

    fn hooked(&mut self, node: Node, hooks: Hooks) -> Field {
        let route = match self.rng.u8(..5) {
            0 | 1 => Route::Part(self.number(), Box::new(self.small())),
            2 => Route::First,
            _ => Route::Whole,
        };
        // A field's hook also runs if the name is kept and no rule converts the type.
        let may_keep_name = hooks == Hooks::OnFields && matches!((&route, &node), (Route::Part(..), Node::Leaf(_)));
        let old = self.name('f');
        let new = if may_keep_name && self.rng.bool() { old.clone() } else { self.name('f') };
        let field = Field::new(Name::new(Some(&old), Some(&new), Edit::Unchanged), node);
        Field { route: Some(route), has_default: hooks == Hooks::Migrate, ..field }
    }

    /// Mostly a leaf. Wider trees would take too long to compile.
    fn small(&mut self) -> Node {
        let depth = usize::from(self.one_in(6));
        self.node(depth)
    }

    fn adapted(&mut self, depth: usize) -> Field {
        let is_serde = cfg!(feature = "serde") && self.one_in(2);
        let adapter = Some(if is_serde { Adapter::Serde } else { Adapter::User });
        let (old, new) =
            self.pick([(adapter, adapter), (adapter, adapter), (adapter, None), (adapter, None), (None, adapter)]);
        self.is_in_serde = is_serde;
        let node = if is_serde && self.rng.bool() { self.structure(0) } else { self.node(depth) };
        self.is_in_serde = false;
        Field { adapter: Both { old, new }, ..self.kept(node) }
    }

    /// The fields that one edit concerns. One of them has a type of this depth.
    fn edited_fields(&mut self, depth: usize, hooks: Hooks) -> Vec<Field> {
        let choice = self.rng.u8(..if self.is_in_serde { 9 } else { 23 });
        if choice >= 20 {
            return vec![self.adapted(depth)];
        }
        let node = self.node(depth);
        let [a, b, c] = [(); 3].map(|()| self.name('f'));
        match choice {
            0 | 1 => vec![Field { has_default: !self.is_in_serde && self.rng.bool(), ..self.kept(node) }],
            2 | 3 => vec![self.renamed(node)],
            4..7 => vec![self.dropped(node)],
            7 | 8 => {
                let leaf = self.leaf();
                vec![self.kept(node), Field { has_default: self.is_in_serde || !self.one_in(3), ..self.added(leaf) }]
            }
            9 => vec![self.dropped(node.clone()), self.added(node)],
            10..13 => {
                let heir = if self.one_in(3) {
                    Field::new(Name::aliased(&c, &a, Edit::FieldRenamed), self.leaf())
                } else {
                    let leaf = if depth == 0 { node.clone() } else { self.leaf() };
                    Field { name: Name::new(None, Some(&a), Edit::FieldAdded), ..self.added(leaf) }
                };
                let renamed = Field::new(Name::aliased(&a, &b, Edit::FieldNameReused), node);
                vec![Field { has_default: self.rng.bool(), ..renamed }, heir]
            }
            13 => {
                let name =
                    Name { alias: Some(a.clone()), ..Name::new(Some(&b), Some(&b), Edit::FieldNameReusedEarlier) };
                vec![Field::new(name, node), Field::new(Name::new(Some(&a), Some(&a), Edit::Unchanged), self.leaf())]
            }
            // The types differ, since a swap that leaves the layout as it was cannot be seen.
            14 if hooks != Hooks::Rebuild => [(&a, &b, "u32"), (&b, &a, "u64")]
                .map(|(old, new, ty)| {
                    Field::new(Name::aliased(old, new, Edit::FieldNamesSwapped), Node::Leaf(Both::same(ty)))
                })
                .into(),
            _ => vec![self.hooked(node, hooks)],
        }
    }

    fn record(&mut self, depth: usize, hooks: Hooks) -> Record {
        let mut fields = self.edited_fields(depth, hooks);
        for _ in 0..self.rng.usize(..3) {
            fields.extend(self.edited_fields(0, hooks));
        }
        if hooks == Hooks::Migrate {
            let node = self.small();
            fields.push(self.hooked(node, hooks));
        }
        if fields.iter().any(|field| field.route.is_some()) && self.one_in(3) {
            let leaf = self.leaf();
            fields.push(self.dropped(leaf));
        }
        if !fields.iter().any(|field| field.name.is_on_both_sides()) || self.one_in(3) {
            let leaf = self.leaf();
            fields.push(self.kept(leaf));
        }
        self.rng.shuffle(&mut fields);
        let is_curious = !self.one_in(4);
        Record { is_tuple: false, fields, is_reversed: self.one_in(3), hooks, is_curious }
    }

    fn structure(&mut self, depth: usize) -> Node {
        let hooks = match self.rng.u8(..6) {
            0 if !self.is_in_serde => Hooks::Migrate,
            1 if !self.is_in_serde => Hooks::Rebuild,
            _ => Hooks::OnFields,
        };
        let (number, mut record) = (self.number(), self.record(depth, hooks));
        if self.one_in(5) {
            let itself = Box::new(Node::Itself(number));
            let node = if self.rng.bool() {
                Node::List(Both::same(List::Vec), itself)
            } else {
                Node::Wrapped(Wrapper::Option, None, Box::new(Node::Wrapped(Wrapper::Box, None, itself)))
            };
            record.fields.push(if self.rng.bool() { self.kept(node) } else { self.renamed(node) });
        }
        if hooks == Hooks::Rebuild {
            for field in &mut record.fields {
                (field.name.alias, field.adapter.new, field.has_default) = (None, None, true);
                if field.name.is_on_both_sides() {
                    field.name.edit = Edit::Unchanged;
                    field.route.get_or_insert(Route::Whole);
                }
            }
        }
        Node::Struct(number, record)
    }

    fn one_field_struct(&mut self, depth: usize) -> Node {
        // A struct inside is what tempts an upgrade to look past the name of the field.
        let node = if self.one_in(3) { self.node(depth) } else { self.structure(0) };
        let fields = match self.rng.u8(..8) {
            0 => vec![self.renamed(node)],
            1 => {
                let leaf = self.leaf();
                vec![self.kept(node), if self.rng.bool() { self.added(leaf) } else { self.dropped(leaf) }]
            }
            2 | 3 => {
                let mut field = self.hooked(node, Hooks::OnFields);
                field.name.edit = Edit::OnlyFieldHooked;
                vec![field]
            }
            _ => {
                let mut added = self.added(node.clone());
                added.name.edit = Edit::OnlyFieldReplaced;
                let mut dropped = self.dropped(node);
                if self.one_in(3) {
                    (dropped.is_declared, dropped.name.edit) = (true, Edit::FieldDeclaredRemoved);
                }
                vec![dropped, added]
            }
        };
        Node::Struct(self.number(), Record { fields, ..Record::default() })
    }

    fn tuple(&mut self, depth: usize) -> Record {
        let mut nodes = [self.node(depth), self.leaf()];
        self.rng.shuffle(&mut nodes);
        let kept = |(name, node)| Field::new(Name::new(Some(name), Some(name), Edit::Unchanged), node);
        let mut fields = Vec::from_iter(["0", "1"].into_iter().zip(nodes).map(kept));
        if !self.is_in_serde && self.one_in(3) {
            let leaf = self.leaf();
            fields.push(Field { name: Name::new(None, Some("2"), Edit::FieldAdded), ..self.added(leaf) });
        }
        Record { is_tuple: true, fields, ..Record::default() }
    }

    fn enumeration(&mut self, depth: usize) -> Node {
        let [a, b, c] = [(); 3].map(|()| self.name('V'));
        let record = if self.one_in(3) { self.tuple(depth) } else { self.record(depth, Hooks::OnFields) };
        let full = |name| Variant { name, is_other: false, record: record.clone() };
        let unit = |name| Variant { name, is_other: false, record: Record::default() };
        let kept = |name| Name::new(Some(name), Some(name), Edit::Unchanged);
        let added = |name| Name::new(None, Some(name), Edit::VariantAdded);
        let mut variants = match self.rng.u8(..if self.is_in_serde { 2 } else { 8 }) {
            0 => vec![full(kept(&a)), unit(added(&b)), unit(kept(&c))],
            1 => vec![full(Name::aliased(&a, &b, Edit::VariantRenamed)), unit(kept(&c))],
            2 | 3 => {
                let other = Variant { is_other: !self.one_in(3), ..unit(added(&b)) };
                vec![full(Name::new(Some(&a), None, Edit::VariantRemoved)), other, unit(kept(&c))]
            }
            4 => vec![
                full(Name::aliased(&a, &b, Edit::VariantNamesSwapped)),
                unit(Name::aliased(&b, &a, Edit::VariantNamesSwapped)),
            ],
            5 => vec![unit(Name::aliased(&a, &b, Edit::VariantNameReused)), unit(added(&a)), full(kept(&c))],
            _ => vec![full(Name::aliased(&a, &b, Edit::VariantNameReused)), unit(added(&a)), unit(kept(&c))],
        };
        self.rng.shuffle(&mut variants);
        Node::Enum(self.number(), variants)
    }
}
