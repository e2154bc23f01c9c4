use relayout::Relayout;

fn wrong(_: u8) -> u8 {
    0
}

unsafe fn dangerous() -> u8 {
    0
}

#[derive(Relayout)]
struct Defaults {
    #[relayout(default = "full")]
    health: u8,
    #[relayout(skip, default = 1.5)]
    cache: u8,
}

#[derive(Relayout)]
#[relayout(revision = 1, migrate = wrong)]
struct Hooks {
    #[relayout(from_old = wrong)]
    health: u8,
    #[relayout(from_context = wrong)]
    mana: u8,
}

#[derive(Relayout)]
#[relayout(revision = 1, from_old = wrong)]
struct Replaced;

// No expression of the user's ends up inside a generated `unsafe` block.
#[derive(Relayout)]
struct Unsafe {
    #[relayout(default = dangerous())]
    stored: u8,
    #[relayout(skip, default = dangerous())]
    skipped: u8,
}

fn main() {}
