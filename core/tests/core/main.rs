mod diagrams;
mod parts;
mod search;

#[test]
fn a_permit_cannot_be_forged_or_cloned() {
    trybuild::TestCases::new().compile_fail("tests/forgeries/*.rs");
}
