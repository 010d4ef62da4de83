//! Compares a command's output with the manual's.
//!
//! The words must be the same. A figure may differ a little, because the runtime's threads decide
//! when a kernel is launched, and with that what the simulated caches hold.

use std::sync::LazyLock;

use regex::Regex;

const TOLERANCE: f64 = 0.1;

/// An address or a kernel's id, which follow the compiler's version; a number; or any other word.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<address>0x[0-9a-f]+|\b[0-9a-f]{16}\b)|(?<number>\d[\d,]*(\.\d+)?)|[^\s\d]+")
        .unwrap()
});

pub fn reads_the_same(shown: &str, printed: &str) -> bool {
    let [shown, printed] =
        [shown, printed].map(|text| TOKEN.captures_iter(text).collect::<Vec<_>>());
    shown.len() == printed.len()
        && shown.iter().zip(&printed).all(|(ours, theirs)| {
            let both_are = |kind| ours.name(kind).is_some() && theirs.name(kind).is_some();
            if both_are("number") {
                are_close(&ours[0], &theirs[0])
            } else {
                both_are("address") || ours[0] == theirs[0]
            }
        })
}

/// Rounding alone can move the last digit by one.
fn are_close(first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(|text| text.replace(',', "").parse::<f64>().unwrap());
    (first - second).abs() <= (TOLERANCE * first.max(second)).max(1.0)
}

#[test]
fn other_words_or_a_figure_that_is_far_off_do_not_read_the_same() {
    let shown = "It took 1,200 cycles at 0x1a0.";
    assert!(reads_the_same(shown, "It took  1,250 cycles\nat 0x1b4."));
    for printed in
        ["It took 1,500 cycles at 0x1a0.", "It took 1,200 waves at 0x1a0.", "It took 1,200"]
    {
        assert!(!reads_the_same(shown, printed), "{printed}");
    }
}
