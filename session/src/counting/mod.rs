//! The counter service: around single dispatches, or for the whole GPU at an interval.

mod run;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wavetap_capture::{Activity, Counts, RecordingError};
use wavetap_core::GpuId;
use wavetap_hw::aql::Packet;
use wavetap_hw::{Topology, counters};
use wavetap_schedule::{Ending, Verdict};

pub(crate) use self::run::CounterRun;
use crate::pending_result::PendingResult;
use crate::recorder::Recorder;
use crate::{Backend, BackendError, Memory, MemoryKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CounterOptions {
    /// Of counters and of figures, as [`counters::Selection::new`] takes them.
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
    order: &PendingResult,
    verdict: Verdict,
    missing_lock: Option<RecordingError>,
) {
    counts.gpu = order.gpu.0.into();
    if let Some(subject) = &order.subject {
        let dispatch = subject.dispatch.id;
        counts.dispatch = Some(dispatch);
        // The kernel's code is read only if it could show a 0 to be false.
        if counts.contradicts(Activity::VectorInstructions)
            && recorder.has_run_vector_alu(&subject.dispatch)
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
        recorder.dispatch(&subject.dispatch);
    }
    recorder.counts(&counts);
}
