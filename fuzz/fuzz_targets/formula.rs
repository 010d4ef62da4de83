//! Any text as the formula of a figure.

#![no_main]

use wavetap_hw::counters::Formula;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(formula) = text.parse::<Formula>() else { return };
    let names = formula.names();
    assert!(names.iter().all(|name| text.contains(name)));
    let value = formula.value(&|name| Some(name.len() as f64));
    assert!(value.is_none_or(f64::is_finite));
    assert!(names.is_empty() || formula.value(&|_| None).is_none());
    // Parentheses around the whole change nothing, unless they make it too long.
    if let Ok(enclosed) = format!("({text})").parse::<Formula>() {
        assert_eq!(enclosed, formula);
    }
});
