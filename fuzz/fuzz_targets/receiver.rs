#![no_main]

libfuzzer_sys::fuzz_target!(init: relayout_fuzz::write_seeds("receiver"), |input: &[u8]| relayout_fuzz::receiver::run(input));
