#![no_main]

libfuzzer_sys::fuzz_target!(init: relayout_fuzz::write_seeds("container"), |input: &[u8]| relayout_fuzz::container::run(input));
