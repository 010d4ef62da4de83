//! The one rule for counts that cannot be true, whether wavetap recorded them or imported them.

use crate::{Counts, RecordingError};

/// The GPU's own clock, which runs whether or not a wave does.
const CLOCK: &str = "GRBM_COUNT";
/// These counters cannot be 0 after a wave has run. They are 0 while the power state gates them.
const COUNT_EVERY_WAVE: [&str; 7] = [
    CLOCK,
    "GRBM_GUI_ACTIVE",
    "SQ_CYCLES",
    "SQ_BUSY_CYCLES",
    "SQ_WAVES",
    "SQ_WAVE_CYCLES",
    "SQ_INSTS",
];
/// On gfx12 the power state gates this counter and leaves `SQ_WAVES` counting.
pub const VECTOR_INSTRUCTIONS: &str = "SQ_INSTS_VALU";

/// What is known to have happened on the GPU while its counters ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Nothing need have happened, as in a dispatch whose grid is empty.
    Nothing,
    /// Time passed, as in an interval of device-wide counting.
    Time,
    /// A dispatch ran at least one wave.
    Waves,
    /// A dispatch ran at least one wave, and that wave ran a vector instruction.
    VectorInstructions,
}

impl Activity {
    fn rules_out(self, counter: &str, count: u64) -> bool {
        count == 0 && self.must_count(counter)
    }

    fn must_count(self, counter: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Time => counter == CLOCK,
            Self::Waves => COUNT_EVERY_WAVE.contains(&counter),
            Self::VectorInstructions => {
                counter == VECTOR_INSTRUCTIONS || Self::Waves.must_count(counter)
            }
        }
    }
}

impl Counts {
    /// Whether [`Self::reject_impossible`] would take a value out.
    pub fn contradicts(&self, activity: Activity) -> bool {
        self.values.iter().any(|(counter, count)| activity.rules_out(counter, *count))
    }

    /// Takes out each value that `activity` rules out, and adds a shortfall that makes the reading
    /// invalid. The shortfall names [`Self::gpu`], so set that first.
    pub fn reject_impossible(&mut self, activity: Activity) {
        let is_impossible =
            |(counter, count): &mut (String, u64)| activity.rules_out(counter, *count);
        for (counter, _) in self.values.extract_if(.., is_impossible) {
            let why = "is 0".to_owned();
            self.shortfalls
                .push(RecordingError::ImpossibleCount { gpu: self.gpu, counter, why }.into());
        }
    }
}
