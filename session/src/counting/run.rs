//! One use of a GPU's counters, from taking their lock to giving it back.

use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::{Counts, Mishap};
use wavetap_core::{GpuId, Permit};
use wavetap_hw::aql::Packet;
use wavetap_hw::counters::{Plan, Selection};

use super::CounterOptions;
use crate::bracket::FRESH;
use crate::code::Code;
use crate::service::{Reading, Run};
use crate::staging::{Held, stage};
use crate::trace::Order;
use crate::{Backend, BackendError, Explanation, Hardware, Place, Signal};

/// Counters that cannot be 0 after a wave has run. They are, while the power state gates them.
const NEVER_ZERO: [&str; 7] = [
    "GRBM_COUNT",
    "GRBM_GUI_ACTIVE",
    "SQ_CYCLES",
    "SQ_BUSY_CYCLES",
    "SQ_WAVES",
    "SQ_WAVE_CYCLES",
    "SQ_INSTS",
];

pub(crate) struct CounterRun {
    gpu: GpuId,
    selection: Selection,
    plan: Plan,
    /// The output comes first in it.
    held: Held,
    done: Signal,
    read: Vec<Packet>,
    stop: Vec<Packet>,
    /// Why the driver's lock is not held, if it is not.
    unlocked: Option<Mishap>,
    interval: Option<Duration>,
    began: Duration,
    /// Since `began`: when the counters were last read, and the time before that.
    span: [Duration; 2],
    /// The counts at the start of `span`.
    before: Vec<u64>,
}

impl CounterRun {
    pub fn start(
        backend: &dyn Backend,
        permit: &Permit,
        hardware: Hardware,
        options: &CounterOptions,
        order: &Order,
    ) -> Result<Self, Mishap> {
        let (gpu, is_device_wide) = (permit.gpu(), order.subject.is_none());
        let refused = |(why, remedy): Explanation| Mishap::NotStarted {
            gpu: gpu.0.into(),
            why,
            remedy: remedy.to_owned(),
        };
        let planned =
            Selection::new(hardware.topology.target, &options.names).and_then(|selection| {
                Ok((selection.plan(hardware.topology, hardware.units.bitmap())?, selection))
            });
        let (plan, selection) =
            planned.map_err(|why| refused((why.to_string(), "change --counters")))?;

        // Only the lock makes SQ see every queue. A single dispatch's queue is told by a packet.
        let unlocked = match backend.lock_counters(permit, is_device_wide) {
            Ok(()) => None,
            Err(denial) if is_device_wide || denial.is_contention() => {
                return Err(refused(denial.of_lock()));
            }
            Err(denial) => {
                let (why, remedy) = denial.of_lock();
                Some(Mishap::Unlocked { gpu: gpu.0.into(), why, remedy: remedy.to_owned() })
            }
        };
        let mut held = Held::default();
        let mut send = || {
            let output = held.keep(backend.allocate(gpu, Place::Host, plan.output_size())?);
            output.write(0, &vec![0; plan.output_size() as usize])?;
            let streams = [plan.start(), plan.read(output.address()), plan.stop()];
            let done = *held.signal.insert(backend.create_signal(FRESH)?);
            let (memory, packets) = stage(backend, permit, hardware, &streams, done)?;
            held.keep(memory);
            let [start, read, stop, fence] = packets[..] else { unreachable!("three streams") };
            backend
                .submit(permit, &[start, fence])
                .map(|()| (done, vec![read, fence], vec![read, stop, fence]))
        };
        match send() {
            Ok((done, read, stop)) => Ok(Self {
                gpu,
                before: vec![0; selection.counters.len()],
                selection,
                plan,
                held,
                done,
                read,
                stop,
                unlocked,
                interval: options.interval.filter(|_| is_device_wide),
                began: backend.now(),
                span: [Duration::ZERO; 2],
            }),
            Err(error) => {
                held.free(backend);
                if unlocked.is_none() {
                    backend.unlock_counters(gpu);
                }
                Err(refused((BackendError::to_string(&error), "free some memory")))
            }
        }
    }

    fn send(
        &mut self,
        backend: &dyn Backend,
        permit: &Permit,
        stops: bool,
    ) -> Result<(), BackendError> {
        self.span[1] = backend.now() - self.began;
        backend.set_signal(self.done, FRESH);
        backend.submit(permit, if stops { &self.stop } else { &self.read })
    }

    /// What has been counted since the last time. `must_count` are the counters that cannot be 0.
    fn fetch(&mut self, must_count: &[&str]) -> Counts {
        let gpu = self.gpu.0.into();
        let mut output = vec![0; self.plan.output_size() as usize];
        let mut counts = Counts::default();
        if let Err(error) = self.held.memory[0].read(0, &mut output) {
            counts.shortfalls.push(Mishap::NotRead { gpu, why: error.to_string() }.into());
            return counts;
        }
        for ((name, total), before) in
            self.selection.totals(&self.plan, &output).into_iter().zip(&mut self.before)
        {
            let why = match total.checked_sub(std::mem::replace(before, total)) {
                None => "went down",
                Some(0) if must_count.contains(&name) => "is 0",
                Some(count) => {
                    counts.values.push((name.to_owned(), count));
                    continue;
                }
            };
            let impossible =
                Mishap::ImpossibleCount { gpu, counter: name.to_owned(), why: why.to_owned() };
            counts.shortfalls.push(impossible.into());
        }
        counts.shortfalls.extend(self.unlocked.clone().map(Into::into));
        counts
    }

    fn fetch_interval(&mut self) -> Reading {
        let span_ns = Some(self.span.map(|time| time.as_nanos() as u64));
        self.span[0] = self.span[1];
        Reading::Counts(Counts { span_ns, ..self.fetch(&["GRBM_COUNT"]) })
    }

    fn unlock(&self, backend: &dyn Backend) {
        if self.unlocked.is_none() {
            backend.unlock_counters(self.gpu);
        }
    }
}

impl Run for CounterRun {
    fn has_answered(&self, backend: &dyn Backend) -> bool {
        backend.signal_value(self.done) < FRESH
    }

    fn due_at(&self) -> Option<Duration> {
        Some((self.began + self.span[1]).saturating_add(self.interval?))
    }

    fn update(&mut self, backend: &dyn Backend, permit: &Permit, _: Vec<Arc<Code>>) -> bool {
        self.send(backend, permit, false).is_ok()
    }

    fn interim(&mut self) -> Option<Reading> {
        Some(self.fetch_interval())
    }

    fn stop(&mut self, backend: &dyn Backend, permit: &Permit) -> Result<(), BackendError> {
        self.send(backend, permit, true)
    }

    fn read(mut self: Box<Self>, backend: &dyn Backend, order: &Order) -> Reading {
        let reading = match &order.subject {
            Some(subject) if subject.dispatch.grid.contains(&0) => Reading::Counts(self.fetch(&[])),
            Some(_) => Reading::Counts(self.fetch(&NEVER_ZERO)),
            None => self.fetch_interval(),
        };
        self.unlock(backend);
        self.held.free(backend);
        reading
    }

    fn abandon(self: Box<Self>, backend: &dyn Backend, why: Mishap) -> Reading {
        self.unlock(backend);
        Reading::Failed(why)
    }
}
