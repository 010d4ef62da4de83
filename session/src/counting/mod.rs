//! The counter service: around single dispatches, or for the whole GPU at an interval.

mod run;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wavetap_capture::{Counts, Mishap};
use wavetap_core::GpuId;
use wavetap_hw::aql::Packet;
use wavetap_hw::{Topology, counters};

pub(crate) use self::run::CounterRun;
use crate::lane::Turn;
use crate::recorder::Recorder;
use crate::trace::Order;
use crate::{Backend, BackendError, Memory, Place};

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
/// That switch belongs to the queue, so ours cannot set it. It starts nothing, and it stands behind
/// a bracket's gate, which opens only after the permitted start.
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
        let mut memory = backend.allocate(gpu, Place::Host, bytes.len() as u64)?;
        if let Err(error) = memory.write(0, &bytes) {
            memory.free();
            return Err(error);
        }
        let packet = Packet::pm4(topology.target.family, memory.address(), stream.len() as u32);
        Ok(Self { packet, memory })
    }
}

/// Writes the counts after their dispatch. `turn` is the subject's, if it had one.
pub(crate) fn record(
    mut counts: Counts,
    recorder: &mut Recorder,
    order: &Order,
    turn: Option<&mut Turn>,
) {
    counts.gpu = order.gpu.0.into();
    let Some(subject) = &order.subject else { return recorder.counts(&counts) };
    let dispatch = subject.dispatch.id;
    let mut guests = &[][..];
    if let Some(turn) = turn {
        turn.answered = true;
        guests = &turn.guests;
        if !counts.values.is_empty() && !turn.finished {
            counts.shortfalls = vec![Mishap::Interrupted { dispatch }.into()];
        } else if !counts.values.is_empty() && turn.shared {
            counts.shortfalls.push(Mishap::CountsShared { dispatch }.into());
        }
    }
    recorder.dispatch(&subject.dispatch);
    recorder.counts(&Counts { dispatch: Some(dispatch), ..counts });
    // Those that had to join the turn were selected too, and have no counts of their own.
    for guest in guests {
        let dispatch = guest.dispatch.id;
        let shortfalls = vec![Mishap::CountsShared { dispatch }.into()];
        recorder.dispatch(&guest.dispatch);
        recorder.counts(&Counts {
            gpu: counts.gpu,
            dispatch: Some(dispatch),
            shortfalls,
            ..Counts::default()
        });
    }
}
