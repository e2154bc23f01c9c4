#![no_main]

libfuzzer_sys::fuzz_target!(init: relayout_fuzz::write_seeds("round_trip"), |input: &[u8]| relayout_fuzz::round_trip::run(input));
