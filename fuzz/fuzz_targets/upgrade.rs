#![no_main]

libfuzzer_sys::fuzz_target!(init: relayout_fuzz::write_seeds("upgrade"), |input: &[u8]| relayout_fuzz::upgrade::run(input));
