//! Floats that JSON has no number for, as text that keeps every bit.

macro_rules! spelling {
    ($($spell:ident $parse:ident $float:ident $bits:ident $nan:literal;)*) => {$(
        /// The text for a value that is not finite, or is negative zero.
        pub(super) fn $spell(value: $float) -> String {
            match value.to_bits() {
                $nan => "NaN".to_owned(),
                bits if value.is_nan() => format!("NaN:{bits:#x}"),
                _ => value.to_string(),
            }
        }

        /// The bits of the value that such a text stands for.
        pub(super) fn $parse(text: &str) -> Option<$bits> {
            match text {
                "NaN" => Some($nan),
                "-0" => Some((-0.0 as $float).to_bits()),
                "inf" => Some($float::INFINITY.to_bits()),
                "-inf" => Some($float::NEG_INFINITY.to_bits()),
                _ => $bits::from_str_radix(text.strip_prefix("NaN:0x")?, 16)
                    .ok()
                    .filter(|&bits| $float::from_bits(bits).is_nan()),
            }
        }
    )*};
}

spelling! {
    spell_f32 parse_f32 f32 u32 0x7fc0_0000;
    spell_f64 parse_f64 f64 u64 0x7ff8_0000_0000_0000;
}

/// The `f32` that was meant by a number that a text format read as an `f64`.
pub(super) fn narrow(value: f64) -> f32 {
    // Rounding twice errs only if the first lands midway between two `f32`s, as the shortest
    // text of 7.038531e-26 does. The digits then say which side it came from.
    const DROPPED: u64 = (1 << 29) - 1;
    let is_midway = value.to_bits() & DROPPED == 1 << 28;
    is_midway.then(|| value.to_string().parse().ok()).flatten().unwrap_or(value as f32)
}
