//! The sampling service. The sampler runs for the whole GPU; dispatches are chosen afterwards, by
//! the place in a hardware queue that each sample names.

mod options;
mod profile;
mod run;
mod tally;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavetap_capture::{Dispatch, Samples};
use wavetap_core::GpuId;
use wavetap_hw::aql::Packet;

pub use self::options::SampleOptions;
pub use self::profile::Profile;
pub(crate) use self::run::SampleRun;
use crate::code::{Code, Kernel};
use crate::recorder::Recorder;
use crate::route::Launch;
use crate::state::State;
use crate::sync::{Mutex, lock};
use crate::{Session, What};

/// What the program's threads, the runtime's and the driver share while one GPU is sampled.
/// Its lock is taken after the state's, if both are.
pub(crate) struct Collector(Mutex<Collected>);

struct Collected {
    profile: Profile,
    /// Selected dispatches that are not in the capture yet, and may still get samples.
    launches: FxHashMap<u64, (Launch, Arc<Kernel>)>,
    selected_any: bool,
    lost: u64,
    /// A count of lost samples that cannot be true.
    impossible_loss: Option<u64>,
}

/// Samples on their way into the capture, with what they refer to.
pub(crate) struct Cut {
    samples: Samples,
    code: Vec<Arc<Code>>,
    dispatches: Vec<Dispatch>,
    /// The sampler has ended.
    is_last: bool,
}

impl Collector {
    fn deliver(&self, records: &[u8], lost: u64) {
        // Far more than the fastest sampler takes between two deliveries.
        const MOST_LOST: u64 = 1 << 40;
        let mut collected = lock(&self.0);
        collected.profile.add(records);
        match lost {
            ..MOST_LOST => collected.lost = collected.lost.saturating_add(lost),
            _ => collected.impossible_loss = Some(lost),
        }
    }
}

impl Cut {
    pub fn record(mut self, session: &Session, recorder: &mut Recorder, gpu: GpuId) {
        if self.is_last {
            let mut state = session.state();
            state.gpus[gpu.index()].collector = None;
            state.update_watch(&session.filter, gpu);
        }
        let Samples { sites, invalid, lost, unselected, shortfalls, .. } = &self.samples;
        if sites.is_empty() && shortfalls.is_empty() && [*invalid, *lost, *unselected] == [0; 3] {
            return;
        }
        self.samples.gpu = gpu.0.into();
        self.code.iter().for_each(|code| recorder.code(code));
        self.dispatches.iter().for_each(|dispatch| recorder.dispatch(dispatch));
        recorder.samples(&self.samples);
    }
}

impl State {
    /// If the dispatch's GPU is being sampled, the packet that must go directly before it.
    pub fn sampling_marker(&mut self, launch: &Launch, kernel: &Arc<Kernel>) -> Option<Packet> {
        let gpu = launch.queue.gpu();
        let collector = self.gpus[gpu.index()].collector.clone()?;
        let is_selected = self.listeners().any(|client| {
            matches!(client.options.what, What::Samples(_)) && client.selects(gpu, kernel)
        });
        if is_selected {
            let mut collected = lock(&collector.0);
            collected.selected_any = true;
            collected.launches.insert(launch.id, (*launch, kernel.clone()));
        }
        // One that is not wanted is marked too: it may take over the place of one that was.
        let token = if is_selected { launch.id } else { 0 };
        self.runtime.as_ref()?.backend.marker(gpu, token)
    }
}

impl Session {
    /// The dispatch after [`Backend::marker`](crate::Backend::marker)'s packet with `token` is
    /// about to get the place that samples name by `correlation_id`. `timestamp` is on their clock.
    pub fn dispatch_placed(&self, gpu: GpuId, token: u64, correlation_id: u64, timestamp: u64) {
        let state = self.live_state().ok();
        let collector = state.and_then(|state| state.gpus.get(gpu.index())?.collector.clone());
        let Some(collector) = collector else { return };
        let mut collected = lock(&collector.0);
        let dispatch = Some(token).filter(|&id| id != 0);
        if let Some(forgotten) = collected.profile.place(correlation_id, dispatch, timestamp) {
            collected.launches.remove(&forgotten);
        }
    }
}
