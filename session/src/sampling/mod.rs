//! The sampling service. The sampler runs for the whole GPU; dispatches are chosen afterwards, by
//! the place in a hardware queue that each sample names.

mod attribution;
mod options;
mod profile;
mod run;
mod sample_table;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wavetap_capture::{Dispatch, Samples, Shortfall};
use wavetap_core::{ContextId, GpuId};
use wavetap_hw::aql::{BARRIER, Packet};

pub use self::attribution::{PlacedDispatch, Placement};
pub use self::options::SampleOptions;
pub use self::profile::Profile;
pub(crate) use self::run::SampleRun;
use crate::Session;
use crate::code::{Code, Kernel};
use crate::code_store::Need;
use crate::pending_result::PendingResult;
use crate::recorder::Recorder;
use crate::route::Launch;
use crate::state::State;
use crate::sync::{Mutex, lock};

/// What the program's threads, the runtime's and the driver share while one GPU is sampled.
/// Its lock is taken after the state's, if both are.
pub(crate) struct Collector {
    context: ContextId,
    collected: Mutex<Collected>,
}

struct Collected {
    profile: Profile,
    /// By id, the dispatches that have a marker and are not in a hardware queue yet.
    marked: FxHashMap<u64, PlacedDispatch>,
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
        let mut collected = lock(&self.collected);
        collected.profile.add(records);
        match lost {
            ..MOST_LOST => collected.lost = collected.lost.saturating_add(lost),
            _ => collected.impossible_loss = Some(lost),
        }
    }
}

impl Cut {
    pub fn failed(shortfalls: Vec<Shortfall>, only_listed: bool) -> Self {
        let samples = Samples { shortfalls, only_listed, ..Samples::default() };
        Self { samples, code: Vec::new(), dispatches: Vec::new(), is_last: true }
    }

    pub fn record(mut self, session: &Session, recorder: &mut Recorder, pending: &PendingResult) {
        let gpu = pending.gpu;
        if !self.samples.shortfalls.is_empty() {
            session.state().note_answered(pending.context);
        }
        self.update_books(session, gpu);
        let Samples { sites, invalid, lost, unselected, unattributed, shortfalls, .. } =
            &self.samples;
        let uncounted = [*invalid, *lost, *unselected, *unattributed];
        if sites.is_empty() && shortfalls.is_empty() && uncounted == [0; 4] {
            return;
        }
        self.samples.gpu = gpu.0.into();
        for code in &self.code {
            let sites = self.samples.sites.iter().filter(|site| site.code_object == code.record.id);
            recorder.code(code, Need::Functions(&Vec::from_iter(sites.map(|site| site.vaddr))));
        }
        self.dispatches.iter().for_each(|dispatch| recorder.dispatch(dispatch));
        recorder.write(|writer| writer.samples(&self.samples));
    }

    /// Tells the session that the sampler has ended, or else the collector which queues are left.
    fn update_books(&self, session: &Session, gpu: GpuId) {
        let mut state = session.state();
        if self.is_last {
            state.gpus[gpu.index()].collector = None;
            state.update_watch();
        } else if let Some(collector) = &state.gpus[gpu.index()].collector {
            let queues: FxHashSet<u64> = state.scheduler.queues().map(|id| id.serial()).collect();
            let attribution = &mut lock(&collector.collected).profile.attribution;
            attribution.note_destroyed_queues(|queue| queues.contains(&queue));
        }
    }
}

impl State {
    /// If the dispatch's GPU is being sampled, the packet that must go directly before it.
    pub fn sampling_marker(
        &mut self,
        launch: &Launch,
        kernel: &Arc<Kernel>,
        is_selected: bool,
    ) -> Option<Packet> {
        let gpu = launch.queue.gpu();
        let collector = self.gpus[gpu.index()].collector.clone()?;
        if is_selected {
            self.note_answered(collector.context);
        }
        let mut collected = lock(&collector.collected);
        if is_selected {
            collected.selected_any = true;
            collected.launches.insert(launch.id, (*launch, kernel.clone()));
        }
        // One that is not wanted is marked too: it may take over the slot of one that was.
        let dispatch = PlacedDispatch {
            queue: launch.queue.serial(),
            selected: is_selected.then_some(launch.id),
            is_serial: launch.packet.header() & BARRIER != 0,
        };
        collected.marked.insert(launch.id, dispatch);
        self.runtime.as_ref()?.backend.marker(gpu, launch.id)
    }
}

impl Session {
    /// Says where the dispatch after [`Backend::marker`](crate::Backend::marker)'s packet with
    /// `token` is put. Call it in the queue's order, and before the dispatch's samples are delivered.
    pub fn dispatch_placed(&self, gpu: GpuId, token: u64, placement: &Placement) {
        let state = self.live_state().ok();
        let collector = state.and_then(|state| state.gpus.get(gpu.index())?.collector.clone());
        let Some(collector) = collector else { return };
        let mut collected = lock(&collector.collected);
        if let Some(dispatch) = collected.marked.remove(&token) {
            collected.profile.place(dispatch, placement);
        }
    }
}
