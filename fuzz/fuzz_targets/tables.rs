//! Any bytes as rocprofv3's CSV of samples or counters, or as a listing.

#![no_main]

use wavetap_analysis::{Analyzer, Counters, FlatProfile, Options};
use wavetap_import::{read_listing, tables};

const HEADERS: [&str; 4] = [
    "",
    "Exec_Mask,Dispatch_Id,Instruction,Instruction_Comment,Wave_Issued_Instruction,Stall_Reason\n",
    "Dispatch_Id;Agent_Id;Kernel_Name;Counter_Name;Counter_Value;Start_Timestamp;End_Timestamp\n",
    "vaddr,size,text\n",
];

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let file = [HEADERS[usize::from(input.0) % HEADERS.len()].as_bytes(), input.1].concat();
    if let Ok(listing) = read_listing(&file, Vec::new()) {
        assert!(listing.lines.is_sorted_by(|a, b| a.vaddr < b.vaddr));
    }
    let mut analyzer = Analyzer::new(Options::default());
    let (mut profile, mut counters) = (FlatProfile::default(), Counters::default());
    for capture in tables::read(&file.into()).unwrap_or_default() {
        analyzer.begin(&capture).add_samples(&mut profile).add_counts(&mut counters);
    }
    let masks =
        profile.kernels().into_iter().flat_map(|kernel| kernel.total.exec_masks.into_values());
    assert_eq!(masks.sum::<u64>(), profile.valid);
    let summaries = counters.kernels.iter().flat_map(|kernel| &kernel.counters);
    assert!(summaries.into_iter().all(|counter| 0.0 <= counter.min && counter.max.is_finite()));
});
