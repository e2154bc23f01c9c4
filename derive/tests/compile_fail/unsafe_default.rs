// The default of a skipped field is also compiled inside an `unsafe fn`, where the generated variable
// `__f0` has another type. It must not reach unsafe code there without an `unsafe` block.
#![allow(unsafe_op_in_unsafe_fn)]

trait Harmless {
    fn get(&self) {}
}

impl Harmless for u8 {}

trait Dangerous {
    unsafe fn get(&self) {}
}

impl Dangerous for Option<u8> {}

#[derive(relayout::Relayout)]
struct Actor {
    health: u8,
    #[relayout(skip, default = __f0.get())]
    cache: (),
}

fn main() {}
