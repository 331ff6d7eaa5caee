//! Each mistake gets one clear error at its own tokens.
//!
//! After a deliberate change, `TRYBUILD=overwrite` rewrites the expected text.

#[test]
fn mistakes_are_explained() {
    trybuild::TestCases::new().compile_fail("*.rs");
}
