//! Any lines as symbols, as names to shorten, and as a pattern. Seed it with
//! `gpu/codeobj/tests/codeobj/symbols.txt`.

#![no_main]

use libfuzzer_sys::fuzz_target;
use wavetap_codeobj::{KernelPattern, demangle, shorten_all};

fuzz_target!(|text: &str| {
    let names: Vec<String> = text.lines().map(demangle).collect();
    for (name, short) in names.iter().zip(shorten_all(&names)) {
        assert!(name.len() <= text.len().max(1 << 20));
        assert!(short.chars().count() <= 100, "{short}");
    }
    if let Some((first, rest)) = text.split_once('\n')
        && first.len() < 200
        && let Ok(pattern) = first.parse::<KernelPattern>()
    {
        pattern.matches(rest);
    }
});
