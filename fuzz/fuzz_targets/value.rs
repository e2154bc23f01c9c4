#![no_main]

libfuzzer_sys::fuzz_target!(init: relayout_fuzz::write_seeds("value"), |input: &[u8]| relayout_fuzz::value::run(input));
