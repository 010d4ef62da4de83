//! Arbitrary machine code never panics the interpreter, and runs alike in short and long stretches.

#![no_main]

#[path = "../../sim-gpu/wave/tests/wave/sandbox.rs"]
mod sandbox;

use wavetap_sim_wave::Arch;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let [arch, dwords, rest @ ..] = bytes {
        let (code, data) = rest.split_at(rest.len().min(4 * usize::from(dwords % 32)));
        // Most code ends in an exception, which is a fine way to end.
        let _ = sandbox::execute(Arch::ALL[usize::from(*arch) % Arch::ALL.len()], code, data);
    }
});
