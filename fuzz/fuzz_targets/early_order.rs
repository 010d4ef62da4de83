//! The `session` target with traces programmed before interposition. It must find a hang.

#![no_main]

use wavetap_rig::{PlantedFault, Script};

libfuzzer_sys::fuzz_target!(|script: Script| script.run(Some(PlantedFault::EarlyOrder)));
