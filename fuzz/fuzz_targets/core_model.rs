//! Any sequence of events keeps every invariant of the core.

#![no_main]

libfuzzer_sys::fuzz_target!(|walk: wavetap_rig::Walk| assert_eq!(walk.run(None), Ok(())));
