//! One use of a GPU's counters.

use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::{Activity, Counts, RecordingError};
use wavetap_core::Permit;
use wavetap_hw::aql::Packet;
use wavetap_hw::counters::{Plan, Selection};

use super::{CounterOptions, NO_ANSWER, Turns};
use crate::backend::FRESH;
use crate::code::Code;
use crate::pending_result::PendingResult;
use crate::service::{Measurement, Reading, refusal};
use crate::staging::{Held, stage};
use crate::{Backend, BackendError, Hardware, MemoryKind, Signal};

pub(crate) struct CounterRun {
    selection: Selection,
    plan: Plan,
    /// What each reading's record holds besides its values.
    blank: Counts,
    /// The output comes first in it.
    held: Held,
    /// The signal that answers what the GPU was last asked.
    awaited: Signal,
    stop: Stop,
    interval: Option<Duration>,
    began: Duration,
    /// Since `began`: the time before the counters were last read, and that time.
    span: [Duration; 2],
    /// The output at the start of `span`.
    earlier: Vec<u8>,
}

/// How the counters come to be read and stopped.
#[derive(Clone)]
enum Stop {
    /// The host sends these packets, when it wants a reading and when it wants the end.
    Sent { read: Vec<Packet>, stop: Vec<Packet> },
    /// Cycle counters run on while the GPU waits for the host. So for a dispatch, the packets go
    /// with the start, and wait on the GPU for the dispatch's end or else for `cut_short`.
    Queued { cut_short: Signal, stopped: Signal },
}

impl CounterRun {
    pub fn start(
        backend: &dyn Backend,
        permit: &Permit,
        hardware: Hardware,
        options: &CounterOptions,
        pending: &PendingResult,
        turns: &mut Turns,
    ) -> Result<Self, RecordingError> {
        let gpu = permit.gpu();
        let impossible = |why: String| refusal(gpu, (why, "change `counters`"));
        let (selection, blank) = turns
            .next(hardware.topology.target, options, pending)
            .map_err(|why| impossible(why.to_string()))?;
        let plan = selection
            .plan(hardware.topology, hardware.units.bitmap())
            .map_err(|why| impossible(why.to_string()))?;
        let mut held = Held::default();
        match send_start(backend, permit, hardware, &plan, pending, &mut held) {
            Ok((awaited, stop)) => Ok(Self {
                blank,
                earlier: vec![0; plan.output_size() as usize],
                selection,
                plan,
                held,
                awaited,
                stop,
                interval: options.interval,
                began: backend.now(),
                span: [Duration::ZERO; 2],
            }),
            Err(error) => {
                held.free(backend);
                Err(refusal(gpu, (error.to_string(), "free some memory")))
            }
        }
    }

    fn send(
        &mut self,
        backend: &dyn Backend,
        permit: &Permit,
        packets: &[Packet],
    ) -> Result<(), BackendError> {
        self.span[1] = backend.now() - self.began;
        backend.set_signal(self.awaited, FRESH);
        backend.submit(permit, packets)
    }

    /// What has been counted since the last time.
    fn fetch(&mut self, activity: Activity) -> Counts {
        let mut counts = self.blank.clone();
        let gpu = counts.gpu;
        let mut output = vec![0; self.plan.output_size() as usize];
        if let Err(error) = self.held.memory[0].read(0, &mut output) {
            counts.shortfalls.push(RecordingError::NotRead { gpu, why: error.to_string() }.into());
            return counts;
        }
        let (totals, before) = (
            self.selection.totals(&self.plan, &output),
            self.selection.totals(&self.plan, &self.earlier),
        );
        for counter in &self.selection.counters {
            let find =
                |totals: &[(&str, u64)]| Some(totals.iter().find(|it| it.0 == counter.name)?.1);
            let counter = counter.name.to_owned();
            let why = match find(&totals).map(|total| total.checked_sub(find(&before).unwrap_or(0)))
            {
                Some(Some(count)) => {
                    counts.values.push((counter, count));
                    continue;
                }
                Some(None) => "went down".to_owned(),
                None => NO_ANSWER.to_owned(),
            };
            counts.shortfalls.push(RecordingError::ImpossibleCount { gpu, counter, why }.into());
        }
        counts.values.extend(self.selection.extremes(&self.plan, &self.earlier, &output));
        self.earlier = output;
        counts.reject_impossible(activity);
        counts
    }

    fn fetch_interval(&mut self) -> Counts {
        let span_ns = Some(self.span.map(|time| time.as_nanos() as u64));
        self.span[0] = self.span[1];
        Counts { span_ns, ..self.fetch(Activity::Time) }
    }
}

/// Gives the signal that says that the counters have started, and the way to stop them.
fn send_start(
    backend: &dyn Backend,
    permit: &Permit,
    hardware: Hardware,
    plan: &Plan,
    pending: &PendingResult,
    held: &mut Held,
) -> Result<(Signal, Stop), BackendError> {
    let output = held.keep(backend.allocate(permit.gpu(), MemoryKind::Host, plan.output_size())?);
    output.write(0, &vec![0; plan.output_size() as usize])?;
    let streams = [plan.start(), plan.read(output.address()), plan.stop()];
    let answered = held.create_signal(backend)?;
    let (memory, packets) = stage(backend, permit, hardware, &streams, answered)?;
    held.keep(memory);
    let [start, read, stop, fence] = packets[..] else { unreachable!("there are three streams") };

    let window = pending.selected.as_ref().map(|selected| selected.membership);
    let Some((started, done)) = window.and_then(|it| Some((it.started?, it.done))) else {
        backend.submit(permit, &[start, fence])?;
        return Ok((
            answered,
            Stop::Sent { read: vec![read, fence], stop: vec![read, stop, fence] },
        ));
    };
    let cut_short = held.create_signal(backend)?;
    let launch = fence.with_completion_signal(started.0);
    let wait_for_end = Packet::barrier_on_either(done.0, cut_short.0);
    backend.submit(permit, &[start, launch, wait_for_end, read, stop, fence])?;
    Ok((started, Stop::Queued { cut_short, stopped: answered }))
}

impl Measurement for CounterRun {
    fn has_answered(&self, backend: &dyn Backend) -> bool {
        backend.signal_value(self.awaited) < FRESH
    }

    fn due_at(&self) -> Option<Duration> {
        Some((self.began + self.span[1]).saturating_add(self.interval?))
    }

    fn update(&mut self, backend: &dyn Backend, permit: &Permit, _: Vec<Arc<Code>>) -> bool {
        let Stop::Sent { read, .. } = self.stop.clone() else { return false };
        self.send(backend, permit, &read).is_ok()
    }

    fn interim(&mut self) -> Option<Reading> {
        Some(Reading::Counts(self.fetch_interval()))
    }

    fn stop(&mut self, backend: &dyn Backend, permit: &Permit) -> Result<(), BackendError> {
        match self.stop.clone() {
            Stop::Sent { stop, .. } => self.send(backend, permit, &stop),
            Stop::Queued { cut_short, stopped } => {
                backend.set_signal(cut_short, 0);
                self.awaited = stopped;
                Ok(())
            }
        }
    }

    fn read(mut self: Box<Self>, backend: &dyn Backend, pending: &PendingResult) -> Reading {
        let mut counts = match &pending.selected {
            Some(selected) if selected.dispatch.grid.contains(&0) => self.fetch(Activity::Nothing),
            Some(_) => self.fetch(Activity::Waves),
            None => self.fetch_interval(),
        };
        if let Some(selected) = &pending.selected
            && backend.signal_value(selected.membership.done) < FRESH
        {
            let stamps = backend.dispatch_time(pending.gpu, selected.membership.done);
            counts.duration_ns = stamps.map(|[start, end]| end.saturating_sub(start));
        }
        self.held.free(backend);
        Reading::Counts(counts)
    }
}
