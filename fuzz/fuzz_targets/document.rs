#![no_main]

libfuzzer_sys::fuzz_target!(init: relayout_fuzz::write_seeds("document"), |input: &[u8]| relayout_fuzz::document::run(input));
