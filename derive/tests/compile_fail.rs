//! Each misuse of the derive gives an error at the right token that says what to do.
//!
//! After changing a message, run with `TRYBUILD=overwrite` and read the difference.

#[test]
fn misuses_are_explained() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
