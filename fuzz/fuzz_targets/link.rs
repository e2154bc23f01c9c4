#![no_main]

use relayout_fuzz::Target;

const NAME: &str = "link";

libfuzzer_sys::fuzz_target!(init: Target::named(NAME).write_seeds(), |input: &[u8]| Target::named(NAME).run(input));
