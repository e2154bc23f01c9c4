#![no_main]

libfuzzer_sys::fuzz_target!(init: relayout_fuzz::write_seeds("path"), |input: &[u8]| relayout_fuzz::path::run(input));
