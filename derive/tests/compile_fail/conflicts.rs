use relayout::Relayout;

#[derive(Relayout, Default)]
#[relayout(default = Valued)]
struct Valued;

#[derive(Relayout)]
#[relayout(with = Adapter, revision = 1)]
struct Adapted(#[relayout(skip)] u8);

#[derive(Relayout)]
union Union {
    bits: u32,
}

#[derive(Relayout)]
#[repr(C, packed(2))]
struct Packed(u8, u32);

#[derive(Relayout)]
#[relayout(revision = 1, migrate = a, from_old = b)]
struct TwoHooks;

#[derive(Relayout)]
#[relayout(migrate = a)]
struct NoRevision;

#[derive(Relayout)]
enum Variants {
    #[relayout(other, alias = "Old")]
    First(u8),
    #[relayout(other, alias = "Old")]
    Second,
    #[relayout(rename = "First")]
    Third,
}

#[derive(Relayout)]
struct Fields {
    #[relayout(default, from_context = a)]
    two_defaults: u8,
    #[relayout(skip, alias = "old")]
    skipped: u8,
    #[relayout(rename = "")]
    empty: u8,
    #[relayout(rename = "two_defaults")]
    taken: u8,
    #[relayout(len_of = skipped)]
    column: Vec<u8>,
    #[relayout(step = 0.0)]
    zero: f32,
    #[relayout(step = -1)]
    negative: f32,
}

#[derive(Relayout)]
struct Unnamed(#[relayout(rename = "first")] u8);

#[derive(Relayout)]
struct Borrows<'a> {
    name: &'a str,
    nested: Vec<&'static [u8]>,
    pointer: *const u8,
    #[relayout(skip)]
    allowed: &'static str,
}

#[derive(Relayout)]
#[relayout(removed = "mana", removed = "hp", removed = "gold", removed = "gold")]
struct StillThere {
    mana: u8,
    #[relayout(alias = "hp")]
    health: u8,
}

#[derive(Relayout)]
#[relayout(removed = "Gone")]
enum RemovesVariant {
    Kept,
}

#[derive(Relayout)]
#[relayout(removed = "1")]
struct Shifted(u8, #[relayout(default)] u8);

#[derive(Relayout)]
enum TakesOld {
    #[relayout(from_old)]
    Empty,
    #[relayout(from_old)]
    Second(u8),
}

#[derive(Relayout)]
#[relayout(with = Adapter, from = u8, try_from = u8, remote = other::Type)]
struct EveryWay;

fn main() {}
