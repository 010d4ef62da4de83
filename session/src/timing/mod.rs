//! The service that takes each dispatch's start and end, and the program's ranges.
//!
//! The scheduler says which packets get a stand-in signal, and when one has ended. This module
//! keeps what each timed dispatch was, reads its stamps, and writes them in batches.

mod kernels;
mod ranges;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use wavetap_capture::{DispatchTime, RecordingError, Shortfall, Times};
use wavetap_core::{ContextId, GpuId};
use wavetap_hw::aql::{BARRIER, Packet};
use wavetap_schedule::{Ended, Event, Measured, Need, Routed};

pub(crate) use self::kernels::TimedKernels;
use self::ranges::OpenRanges;
use crate::code::Kernel;
use crate::driver::Driver;
use crate::route::{Launch, Shortage};
use crate::state::{Note, State};
use crate::{Backend, BackendError, QueueId, Session, Signal, What, dispatch_shape};

/// While nothing waits for them, the worker looks for dispatches that have ended this often.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A batch is written when it has this many rows, or is this old. That is what SIGKILL can cost.
const ROWS_IN_A_BATCH: usize = 4096;
const LONGEST_WAIT_NS: u64 = 50_000_000;

/// The host's side of the clock on which a backend gives the times of dispatches.
pub trait HostClock: Send + Sync {
    fn now_ns(&self) -> u64;

    /// The number of the calling thread, or 0.
    fn thread(&self) -> u32;
}

/// When a call of the program's was made, and on which thread.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    pub ns: u64,
    pub thread: u32,
}

/// The service's part of the session's state.
#[derive(Default)]
pub(crate) struct Timing {
    /// By stand-in, the timed dispatches that have not been seen to end.
    running: FxHashMap<Signal, (Launch, Arc<Kernel>)>,
    launched: u64,
    open_ranges: OpenRanges,
    /// What the next batch will hold. Its dispatches are still in `ended`.
    batch: Times,
    ended: Vec<Stamped>,
    written_at_ns: u64,
    /// By GPU, what was last added to its stamps to bring them in line with the host's clock.
    offsets: BTreeMap<u32, i64>,
}

/// A dispatch with the GPU's stamps, and the host's times between which it must have run.
struct Stamped {
    time: DispatchTime,
    launched_ns: u64,
    seen_ns: u64,
}

impl Timing {
    /// Whether the worker may sleep until it is woken.
    pub fn is_idle(&self) -> bool {
        self.running.is_empty() && !self.has_news()
    }

    fn has_news(&self) -> bool {
        self.rows() > 0 || !self.batch.shortfalls.is_empty()
    }

    fn rows(&self) -> usize {
        self.ended.len() + self.batch.ranges.len()
    }

    fn note_shortfall(&mut self, error: RecordingError) {
        let shortfall = Shortfall::from(error);
        if !self.batch.shortfalls.contains(&shortfall) {
            self.batch.shortfalls.push(shortfall);
        }
    }

    /// These dispatches will never be seen to end. The shortfall names the first.
    pub fn abandon(&mut self, stand_ins: &[Signal]) {
        let abandoned = stand_ins.iter().filter_map(|signal| self.running.remove(signal));
        if let Some(dispatch) = abandoned.map(|(launch, _)| launch.id).min() {
            self.note_shortfall(RecordingError::Interrupted { dispatch });
        }
    }

    /// The runtime is going, or the process.
    pub fn abandon_all(&mut self) {
        self.abandon(&Vec::from_iter(self.running.keys().copied()));
    }

    /// The runtime translates a GPU's stamps to the host's clock with an error of microseconds. So
    /// that no dispatch seems to run before its launch or after its end was seen, each is moved by
    /// its GPU's offset, which changes only as far as it must. No duration changes.
    fn take_batch(&mut self) -> Times {
        let mut batch = std::mem::take(&mut self.batch);
        self.ended.sort_by_key(|stamped| stamped.time.start_ns);
        for Stamped { mut time, launched_ns, seen_ns } in self.ended.drain(..) {
            let least = launched_ns.wrapping_sub(time.start_ns) as i64;
            let most = seen_ns.wrapping_sub(time.end_ns) as i64;
            let offset = self.offsets.entry(time.gpu).or_default();
            *offset = (*offset).min(most).max(least);
            time.start_ns = time.start_ns.wrapping_add_signed(*offset);
            time.end_ns = time.end_ns.wrapping_add_signed(*offset);
            batch.dispatches.push(time);
        }
        batch
    }
}

impl Session {
    /// A session has at most one; a second is ignored. Until there is one, the time is 0.
    pub fn set_host_clock(&self, clock: Box<dyn HostClock>) {
        let _ = self.host_clock.set(clock);
    }

    /// Call this without the state's lock: a simulated clock has a lock of its own.
    pub(crate) fn stamp(&self) -> Stamp {
        match self.host_clock.get() {
            Some(clock) => Stamp { ns: clock.now_ns(), thread: clock.thread() },
            None => Stamp::default(),
        }
    }

    /// Gives the stand-in of a packet that is no dispatch, if it must not end before earlier ones.
    #[inline]
    pub(crate) fn keep_in_order(&self, queue: QueueId, packet: &Packet) -> Option<Packet> {
        if !self.filter.is_watched(queue.gpu()) || packet.intercept_marker_data().is_some() {
            return None;
        }
        let signal = Some(Signal(packet.completion_signal())).filter(|signal| signal.0 != 0)?;
        let overlaps = packet.header() & BARRIER == 0;
        let stand_in = self.contain_panic(|| {
            loop {
                let asked =
                    self.live_state().ok()?.scheduler.launch_other_packet(queue, signal, overlaps);
                let Err(Need::Signals(count)) = asked else { return asked.ok()? };
                self.provide(Shortage::Signals(count), queue.gpu()).ok()?;
            }
        })??;
        Some(packet.with_completion_signal(stand_in.0))
    }
}

impl State {
    /// Notes what the scheduler has decided about a dispatch's time. `failure` says why there are
    /// no signals.
    pub fn note_timed_launch(
        &mut self,
        launch: &Launch,
        kernel: &Arc<Kernel>,
        routed: Routed,
        failure: Option<&BackendError>,
    ) {
        if let Some(stand_in) = routed.stand_in.filter(|stand_in| stand_in.is_timed) {
            self.timing.launched += 1;
            self.timing.running.insert(stand_in.signal, (*launch, kernel.clone()));
        } else if let Some(why) = failure.filter(|_| routed.misses_time) {
            let (gpu, why) = (launch.queue.gpu().0.into(), why.to_string());
            self.timing.note_shortfall(RecordingError::NotTimed { gpu, why });
        }
    }

    /// Has a context that takes times account for what it did not get.
    pub fn explain_missing_times(&mut self, id: ContextId) {
        let Some(context) = self.contexts.get_mut(&id) else { return };
        context.is_answered |= context.options.what == What::Times && self.timing.launched > 0;
        for untraced in self.scheduler.hottest(id).map(|it| it.untraced()).unwrap_or_default() {
            context.is_answered = true;
            self.notes.push_back(Note::HotKernelNotTraced(untraced));
        }
    }
}

impl Driver {
    /// Reads the stamps of dispatches that have ended, and gives the event that reports them.
    pub fn read_times(
        &mut self,
        session: &Session,
        backend: &dyn Backend,
        ended: &[Ended],
    ) -> Event {
        let seen_ns = session.stamp().ns;
        let mut state = session.state();
        let launches: Vec<_> =
            ended.iter().map(|ended| state.timing.running.remove(&ended.signal)).collect();
        drop(state);

        let (mut stamped, mut measured) = (Vec::new(), Vec::new());
        let mut unstamped: Option<GpuId> = None;
        for (&Ended { signal, is_disturbed }, launch) in ended.iter().zip(launches) {
            let Some((launch, kernel)) = launch else { continue };
            let gpu = launch.queue.gpu();
            let Some([start_ns, end_ns]) = backend.dispatch_time(gpu, signal) else {
                unstamped = Some(gpu);
                continue;
            };
            let number = self.timed_kernels.number(&launch, &kernel, &mut self.recorder);
            let shape = dispatch_shape(&launch.fields);
            let time = DispatchTime {
                id: launch.id,
                gpu: gpu.0.into(),
                queue: launch.queue.serial(),
                thread: launch.stamp.thread,
                kernel: number.0,
                grid: shape.grid,
                workgroup: shape.workgroup,
                lds_bytes: shape.lds_bytes,
                scratch_bytes: shape.scratch_bytes,
                start_ns,
                end_ns,
                is_disturbed,
            };
            let ns = time.duration_ns();
            measured.push(Measured { kernel: kernel.serial, number, ns, is_disturbed });
            stamped.push(Stamped { time, launched_ns: launch.stamp.ns, seen_ns });
        }

        let mut state = session.state();
        state.timing.ended.append(&mut stamped);
        if let Some(gpu) = unstamped {
            let (gpu, why) = (gpu.0.into(), "the GPU gave no time stamps".to_owned());
            state.timing.note_shortfall(RecordingError::NotTimed { gpu, why });
        }
        Event::Timed(measured)
    }

    /// Writes the batch if it is full or old.
    pub fn write_times_if_due(&mut self, session: &Session) {
        let state = session.state();
        if !state.timing.has_news() {
            return;
        }
        let (rows, written_at_ns) = (state.timing.rows(), state.timing.written_at_ns);
        drop(state);
        if rows >= ROWS_IN_A_BATCH || session.stamp().ns.abs_diff(written_at_ns) >= LONGEST_WAIT_NS
        {
            self.write_times(session);
        }
    }

    pub fn write_times(&mut self, session: &Session) {
        let mut state = session.state();
        if !state.timing.has_news() {
            return;
        }
        let batch = state.timing.take_batch();
        drop(state);
        self.recorder.write(|writer| writer.times(&batch));
        let now_ns = session.stamp().ns;
        session.state().timing.written_at_ns = now_ns;
    }
}
