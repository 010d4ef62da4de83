//! Any bytes as rocprofv3's CSV of any kind, as rocprof-compute's, or as a listing.

#![no_main]

use wavetap_analysis::{Analyzer, Counters, FlatProfile, KernelTimes, Options};
use wavetap_import::{read_listing, tables};

const HEADERS: [&str; 8] = [
    "",
    "Exec_Mask,Dispatch_Id,Instruction,Instruction_Comment,Wave_Issued_Instruction,Stall_Reason\n",
    "Dispatch_Id;Agent_Id;Kernel_Name;Counter_Name;Counter_Value;Start_Timestamp;End_Timestamp\n",
    "Kind,Guid,Agent_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Grid_Size_X\n",
    "Name,Calls,TotalDurationNs,MinNs,MaxNs,StdDev\n",
    "Domain,Function,Thread_Id,Start_Timestamp,End_Timestamp\nMARKER_CORE_API,",
    "Dispatch_ID,Kernel_Name,GPU_ID,Start_Timestamp,End_Timestamp,SQ_WAVES,TCC_HIT[0],TCC_HIT[1]\n",
    "vaddr,size,text\n",
];

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let file = [HEADERS[usize::from(input.0) % HEADERS.len()].as_bytes(), input.1].concat();
    if let Ok(listing) = read_listing(&file, Vec::new()) {
        assert!(listing.lines.is_sorted_by(|a, b| a.vaddr < b.vaddr));
    }
    let mut analyzer = Analyzer::new(Options::default());
    let (mut profile, mut counters) = (FlatProfile::default(), Counters::default());
    let mut times = KernelTimes::default();
    for capture in tables::read(&file.into()).unwrap_or_default() {
        analyzer
            .begin(&capture)
            .add_samples(&mut profile)
            .add_counts(&mut counters)
            .add_times(&mut times);
    }
    assert!(times.ranked().iter().all(|kernel| kernel.durations.dispatches > 0));
    let masks =
        profile.kernels().into_iter().flat_map(|kernel| kernel.total.exec_masks.into_values());
    assert_eq!(masks.sum::<u64>(), profile.valid);
    let summaries = counters.kernels.iter().flat_map(|kernel| &kernel.counters);
    assert!(summaries.into_iter().all(|counter| 0.0 <= counter.min && counter.max.is_finite()));
});
