//! Floats that are short decimal numbers, as those are that a person typed or that came from text.

/// The powers of ten that a column may divide by. Each is exact as an `f64`.
pub(super) const DIVISORS: [f64; 10] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];

/// The bits of `units / divisor`, as a float of `size` bytes. `units` is the bits of an `i32`.
#[inline(always)]
pub(super) fn float_bits(units: u32, divisor: f64, size: usize) -> u64 {
    let quotient = f64::from(units.cast_signed()) / divisor;
    if size == 4 { (quotient as f32).to_bits().into() } else { quotient.to_bits() }
}

/// The `units` for which [`float_bits`] comes nearest to these bits.
#[inline(always)]
pub(super) fn units(bits: u64, divisor: f64, size: usize) -> u32 {
    let product = if size == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) } * divisor;
    ((product + 0.5f64.copysign(product)) as i32).cast_unsigned()
}
