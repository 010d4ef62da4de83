//! The counter service: around single dispatches, or for the whole GPU at an interval.

mod run;
mod turns;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wavetap_capture::{Activity, Counts, RecordingError, Shortfall};
use wavetap_core::GpuId;
use wavetap_hw::aql::Packet;
use wavetap_hw::{Topology, counters};
use wavetap_schedule::{Ending, Verdict};

pub(crate) use self::run::CounterRun;
pub(crate) use self::turns::Turns;
use crate::code_store::Need;
use crate::pending_result::PendingResult;
use crate::recorder::Recorder;
use crate::{Backend, BackendError, Memory, MemoryKind};

/// Why a count is impossible when nothing stands behind the counter's registers.
const NO_ANSWER: &str = "has every bit set";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CounterOptions {
    /// Of counters and of figures, as [`counters::CounterSets::new`] takes them. If they make
    /// several sets, those take turns over each kernel's dispatches.
    pub names: Vec<String>,
    /// How often device-wide counters are read. Without it they are read once, at the stop.
    pub interval: Option<Duration>,
}

/// The packet with which one of the program's queues lets the SQ counters see its waves.
///
/// That switch belongs to the queue, so ours cannot set it. It starts nothing.
pub(crate) struct QueueSwitch {
    pub packet: Packet,
    pub memory: Box<dyn Memory>,
}

impl QueueSwitch {
    pub fn new(
        backend: &dyn Backend,
        gpu: GpuId,
        topology: &Topology,
    ) -> Result<Self, BackendError> {
        let stream = counters::count_this_queue(topology);
        let bytes: Vec<u8> = stream.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        let mut memory = backend.allocate(gpu, MemoryKind::Host, bytes.len() as u64)?;
        if let Err(error) = memory.write(0, &bytes) {
            memory.free();
            return Err(error);
        }
        let packet = Packet::pm4(topology.target.generation, memory.address(), stream.len() as u32);
        Ok(Self { packet, memory })
    }
}

/// Writes the counts after their dispatch. `missing_lock` says why the driver's lock is not held.
pub(crate) fn record(
    mut counts: Counts,
    recorder: &mut Recorder,
    pending: &PendingResult,
    verdict: Verdict,
    missing_lock: Option<RecordingError>,
) {
    counts.gpu = pending.gpu.0.into();
    if recorder.is_simulated() {
        explain_unanswered(&mut counts);
    }
    if let Some(selected) = &pending.selected {
        let dispatch = selected.dispatch.id;
        counts.dispatch = Some(dispatch);
        // The kernel's code is read only if it could show a 0 to be false.
        if counts.contradicts(Activity::VectorInstructions)
            && recorder.has_run_vector_alu(&selected.dispatch)
        {
            counts.reject_impossible(Activity::VectorInstructions);
        }
        if !counts.values.is_empty() {
            counts.shortfalls.extend(missing_lock.map(Into::into));
            if verdict.ending != Ending::Finished {
                counts.shortfalls = vec![RecordingError::Interrupted { dispatch }.into()];
            } else if verdict.is_shared {
                counts.shortfalls.push(RecordingError::CountsShared { dispatch }.into());
            }
        }
        let may_hide_packed =
            |(name, count): &(String, u64)| *count > 0 && counters::counts_packed_once(name);
        if let Some(code) = &selected.kernel.code
            && counts.values.iter().any(may_hide_packed)
        {
            // A report tells from the code which of those instructions did twice the work.
            recorder.code(code, Need::Kernel(&selected.dispatch.kernel));
        }
        recorder.dispatch(&selected.dispatch);
    }
    recorder.write(|writer| writer.counts(&counts));
}

/// The simulator gives no answer for a counter that it does not model. That spoils no other count.
fn explain_unanswered(counts: &mut Counts) {
    let mut counters = Vec::new();
    counts.shortfalls.retain(|shortfall| match shortfall {
        Shortfall::Recorder(RecordingError::ImpossibleCount { counter, why, .. })
            if why == NO_ANSWER =>
        {
            counters.push(counter.clone());
            false
        }
        _ => true,
    });
    if !counters.is_empty() {
        counts.shortfalls.push(RecordingError::NotModelled { counters }.into());
    }
}
