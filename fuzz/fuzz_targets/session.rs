//! Any client and any program, on GPUs and a runtime that fail, get what the session promises.

#![no_main]

use wavetap_rig::Script;

libfuzzer_sys::fuzz_target!(|script: Script| script.run(None));
