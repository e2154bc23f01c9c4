#![no_main]

libfuzzer_sys::fuzz_target!(init: relayout_fuzz::write_seeds("typed"), |input: &[u8]| relayout_fuzz::typed::run(input));
