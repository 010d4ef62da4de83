//! Sums PC samples by instruction.

use std::collections::BTreeMap;

use wavetap_capture::SampleSite;

/// What a stochastic sample says of its wave, by rocprofv3's name without its prefix.
#[derive(Clone, Copy)]
pub(crate) enum WaveState<'a> {
    Issued(&'a str),
    Stalled(&'a str),
}

/// The samples of one instruction.
#[derive(Default)]
pub(crate) struct SiteCounts {
    masks: BTreeMap<u64, u64>,
    site: SampleSite,
}

impl WaveState<'_> {
    /// In the order of `rocprofiler_pc_sampling_instruction_type_t`.
    pub const INSTRUCTION_TYPES: [&'static str; 17] = [
        "NONE",
        "VALU",
        "MATRIX",
        "SCALAR",
        "TEX",
        "LDS",
        "LDS_DIRECT",
        "FLAT",
        "EXPORT",
        "MESSAGE",
        "BARRIER",
        "BRANCH_NOT_TAKEN",
        "BRANCH_TAKEN",
        "JUMP",
        "OTHER",
        "NO_INST",
        "DUAL_VALU",
    ];
    /// In the order of `rocprofiler_pc_sampling_instruction_not_issued_reason_t`.
    pub const STALL_REASONS: [&'static str; 10] = [
        "NONE",
        "NO_INSTRUCTION_AVAILABLE",
        "ALU_DEPENDENCY",
        "WAITCNT",
        "INTERNAL_INSTRUCTION",
        "BARRIER_WAIT",
        "ARBITER_NOT_WIN",
        "ARBITER_WIN_EX_STALL",
        "OTHER_WAIT",
        "SLEEP_WAIT",
    ];
    /// Stands for a type or a reason that a file does not give, or that a later ROCm added.
    pub const UNKNOWN: &'static str = "UNKNOWN";
}

impl SiteCounts {
    pub fn add(&mut self, exec_mask: Option<u64>, state: Option<WaveState>) {
        match exec_mask {
            Some(mask) => *self.masks.entry(mask).or_default() += 1,
            None => self.site.without_mask += 1,
        }
        let (counts, name) = match state {
            Some(WaveState::Issued(kind)) => (&mut self.site.issued, kind),
            Some(WaveState::Stalled(reason)) => (&mut self.site.stalled, reason),
            None => return,
        };
        *counts.entry(name.to_owned()).or_default() += 1;
    }

    pub fn into_site(self, code_object: u64, vaddr: u64) -> SampleSite {
        SampleSite { code_object, vaddr, exec_masks: self.masks.into_iter().collect(), ..self.site }
    }
}
