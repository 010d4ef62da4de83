//! Plays the steps of a script, and follows the GPUs' journal meanwhile.

use wavetap_capture::RecordingError;
use wavetap_schedule::PlantedFault;
use wavetap_session::{Annotation, Error, GpuId, Refusal, registration};
use wavetap_sim_gpu::{self as sim, Entry, Event, Fault, Faults, Violation};

use super::client::{Context, Kept, Owed};
use super::program::{Launch, Parting, Program};
use super::verdict::Expected;
use super::wanted::{MARK, RANGE};
use super::{Step, pick};
use crate::{Call, Rig};

const MOST_CONTEXTS: usize = 3;
const MOST_QUEUES: usize = 4;

pub(super) struct Stage {
    rig: Rig,
    faults: Faults,
    planted: Option<PlantedFault>,
    contexts: Vec<Context>,
    program: Option<Program>,
    /// By GPU, whether it has wedged or faulted.
    dead: Vec<bool>,
    loads: u64,
    exited: bool,
    expected: Expected,
}

impl Stage {
    pub fn new(rig: Rig, gpus: usize, faults: Faults, planted: Option<PlantedFault>) -> Self {
        Self {
            rig,
            faults,
            planted,
            contexts: Vec::new(),
            program: None,
            dead: vec![false; gpus],
            loads: 0,
            exited: false,
            expected: Expected::default(),
        }
    }

    pub fn take(&mut self, step: Step) {
        self.play(step);
        self.read_journal();
    }

    /// Ends the process in good order, and judges what it left.
    pub fn finish(mut self) {
        self.shut_down(Parting::AfterItsWork);
        let capture = self.rig.exit();
        self.rig.hardware.with(|machine| _ = machine.audit());
        self.read_journal();
        self.expected.judge(&capture, &self.rig.ledger, self.dead.contains(&true));
    }

    /// Goes on as the child of a fork, which must leave the capture and the GPUs alone.
    pub fn fork(self) {
        let Rig { session, output, hardware, ledger } = &self.rig;
        let footprint = || (output.bytes(), ledger.held(), hardware.now(), self.rig.journal());
        let before = footprint();
        session.forked();
        for context in &self.contexts {
            assert_eq!(session.stop(context.id), Err(Refusal::Closed.into()));
            assert_eq!(session.start(context.id), Err(Refusal::Closed.into()));
        }
        session.pump();
        session.runtime_unloading();
        session.exit(RecordingError::NoRuntime);
        assert!(before == footprint(), "a forked child did something");
    }

    fn play(&mut self, step: Step) -> Option<()> {
        let session = self.rig.session.clone();
        let (contexts, gpus) = (self.contexts.len(), self.dead.len());
        match step {
            Step::Create { wanted, started } if contexts < MOST_CONTEXTS => {
                let id = self.answered(session.create_context(wanted.options()))?;
                self.contexts.push(Context::new(id, wanted.options()));
                started.then(|| self.play(Step::Start(contexts as u8)));
            }
            Step::Create { .. } => {}
            Step::Start(choice) => {
                let index = pick(choice, contexts)?;
                self.answered(session.start(self.contexts[index].id))?;
                self.contexts[index].is_started = true;
            }
            Step::Stop(choice) => {
                let context = &mut self.contexts[pick(choice, contexts)?];
                session.stop(context.id).expect("a context can always be stopped");
                context.stop();
            }
            Step::Destroy(choice) => {
                let id = self.contexts.remove(pick(choice, contexts)?).id;
                session.destroy(id).expect("a context can always be destroyed");
                assert!(session.start(id).is_err(), "a destroyed context was started");
            }
            Step::Init => _ = self.program(),
            Step::ShutDown(parting) => self.shut_down(parting),
            Step::Exit { only_if_zero } if only_if_zero % 4 == 0 => {
                session.exit(RecordingError::NoRuntime);
                self.exited = true;
                self.expected.was_cut_short = true;
            }
            Step::Exit { .. } => {}
            Step::CreateQueue(choice) => {
                let program = Some(self.program()).filter(|p| p.streams.len() < MOST_QUEUES)?;
                program.create_queue(pick(choice, gpus)?);
            }
            Step::MaskQueue(choice, mask) => {
                let (index, program) = (self.stream(choice)?, self.program());
                // Two units, so that one is left where a defect fuses the other off.
                let mask = [0b0011, 0b0110, 0b1010, 0b1100][usize::from(mask % 4)];
                program.runtime.set_cu_mask(program.streams[index].queue, &[mask]).ok()?;
            }
            Step::DestroyQueue(choice, parting) => {
                self.destroy_queue(self.stream(choice)?, parting)
            }
            Step::Reload(choice) => self.reload(pick(choice, gpus)?),
            Step::Launch(choice, launch) => self.launch(choice, &[launch]),
            Step::LaunchTwo(choice, launches) => self.launch(choice, &launches),
            Step::Depend(waiter, other) => {
                let (waiter, other) = (self.stream(waiter)?, self.stream(other)?);
                self.program().depend(waiter, other);
            }
            Step::Synchronize(choice) => _ = self.synchronize(self.stream(choice)?),
            Step::Work(steps) => (0..steps % 32).for_each(|_| {
                session.pump();
                self.rig.hardware.step();
            }),
            Step::Drift(steps) => (0..steps % 32).for_each(|_| _ = self.rig.hardware.step()),
            Step::Annotate(annotation) => {
                let annotation = match annotation {
                    super::Annotation::Frame => Annotation::Frame,
                    super::Annotation::Trigger => Annotation::Trigger,
                    super::Annotation::RangeBegin => Annotation::RangeBegin(RANGE),
                    super::Annotation::RangeEnd => Annotation::RangeEnd(RANGE),
                    super::Annotation::Mark => Annotation::Mark(MARK),
                };
                session.annotate(annotation);
                self.contexts.iter_mut().for_each(|context| context.annotate(annotation));
            }
            Step::Fail(call, successes) => self.rig.ledger.fail(call, successes % 8),
        }
        Some(())
    }

    /// A request may be refused only because another context has the GPU, or the process is ending.
    fn answered<T>(&self, answer: Result<T, Error>) -> Option<T> {
        match answer {
            Ok(value) => Some(value),
            Err(Error::Refused(Refusal::Busy(_) | Refusal::TooManyContexts)) => None,
            Err(Error::Refused(Refusal::Closed)) if self.exited => None,
            Err(error) => panic!("a request was refused: {error}"),
        }
    }

    /// The running program, which initialises the runtime on first use.
    fn program(&mut self) -> &mut Program {
        self.program.get_or_insert_with(|| Program::new(&self.rig))
    }

    fn stream(&self, choice: u8) -> Option<usize> {
        pick(choice, self.program.as_ref()?.streams.len())
    }

    fn launch(&mut self, choice: u8, launches: &[Launch]) {
        let index = self.stream(choice).unwrap_or_else(|| {
            self.program().create_queue(0);
            0
        });
        self.loads += 1;
        let (serial, queue) = (self.loads, self.program().streams[index].queue);
        let kernel = self.program().load(queue.raw.gpu, serial);
        self.program().launch(index, launches);

        use registration::State::{Active, QueuesInterposed};
        let interposed = matches!(self.rig.session.registration(), Active | QueuesInterposed);
        for _ in launches.iter().filter(|_| queue.id().is_some()) {
            let listening = self.contexts.iter_mut().filter(|_| interposed);
            let mut owed = Owed::default();
            let id = self.expected.dispatches.len() as u64 + 1;
            listening.for_each(|context| context.meet(id, queue.raw.gpu, kernel, &mut owed));
            self.expected.dispatches.push((queue.raw.gpu as u32, owed));
            self.program().streams[index].last_dispatch = Some(id);
        }
    }

    /// Waits for a queue, and says whether it finished. Only a dead GPU keeps it from that.
    fn synchronize(&mut self, index: usize) -> bool {
        let waited = self.program().synchronize(index);
        self.read_journal();
        let gpu = self.program().streams[index].queue.raw.gpu;
        assert!(waited.is_ok() || self.dead[gpu], "the program hangs on a working GPU");
        if waited.is_ok() {
            self.assert_answers_are_stored(index);
        }
        waited.map(|()| self.program().streams[index].assert_each_packet_ran_once()).is_ok()
    }

    /// The program has seen the queue's dispatches end, so it could be killed now.
    fn assert_answers_are_stored(&mut self, index: usize) {
        let Some(id) = self.program().streams[index].last_dispatch else { return };
        let (_, owed) = &self.expected.dispatches[id as usize - 1];
        let is_single = matches!(owed.result, Some(Kept::OwnTrace | Kept::OwnCounts));
        if is_single && owed.retry_of.is_empty() && !self.rig.ledger.has_failed_at_all() {
            let (gpu, capture) = (self.program().streams[index].queue.raw.gpu, self.rig.capture());
            let is_unsupported = self.faults.on(gpu).any(|fault| fault == Fault::UnknownTarget);
            let is_stored = capture.dispatches.contains_key(&id);
            assert!(
                is_stored || is_unsupported,
                "dispatch {id} was seen to end before it was stored"
            );
        }
    }

    fn reload(&mut self, gpu: usize) {
        let streams = self.program().streams.iter().enumerate();
        let on_gpu: Vec<_> = streams.filter(|(_, s)| s.queue.raw.gpu == gpu).map(|s| s.0).collect();
        if on_gpu.into_iter().all(|index| self.synchronize(index)) && !self.dead[gpu] {
            self.loads += 1;
            let serial = self.loads;
            self.program().unload(gpu);
            self.program().load(gpu, serial);
        }
    }

    fn destroy_queue(&mut self, index: usize, parting: Parting) {
        if parting == Parting::AfterItsWork {
            self.synchronize(index);
        } else {
            self.expected.was_cut_short = true;
        }
        self.program().destroy_queue(index);
        // The next queue takes this one's id.
        self.read_journal();
    }

    fn shut_down(&mut self, parting: Parting) {
        while parting == Parting::AfterItsWork && self.stream(0).is_some() {
            self.destroy_queue(0, parting);
        }
        let Some(mut program) = self.program.take() else { return };
        program.runtime.shut_down();
        self.contexts.iter_mut().for_each(Context::leave_runtime);
        self.expected.was_cut_short |= !program.streams.is_empty();
        self.expected.signals_may_be_named |= !program.streams.is_empty();
        while !program.streams.is_empty() {
            program.destroy_queue(0);
        }
    }

    fn read_journal(&mut self) {
        for Entry { gpu, event } in self.rig.hardware.with(|m| m.take_journal()).entries {
            match event {
                Event::DispatchEnded { queue: id, index, waves, .. } => {
                    let queue = sim::Queue { gpu, id };
                    self.program.iter_mut().for_each(|p| p.note_end(queue, index, waves));
                }
                Event::TraceStopped { .. } => self.expected.stops += 1,
                Event::Wedged => {
                    let hangs = |fault| matches!(fault, Fault::StartHangs(_) | Fault::StopHangs(_));
                    assert!(self.faults.on(gpu).any(hangs), "a sound GPU hangs");
                    self.dead[gpu] = true;
                }
                Event::MemoryFault { address, .. } => {
                    assert!(address < 4096, "a fault at {address:#x} is not the program's");
                    self.dead[gpu] = true;
                    self.rig.session.gpu_faulted(GpuId(gpu as u8));
                }
                Event::QueueError { error, .. } => panic!("a queue stopped: {error}"),
                Event::Violation { rule } => assert!(self.excuses(gpu, rule), "{rule}"),
                _ => {}
            }
        }
    }

    fn excuses(&self, gpu: usize, rule: Violation) -> bool {
        match rule {
            // With this fault the script must go on to a hang.
            Violation::ProgrammedEarly => self.planted == Some(PlantedFault::EarlyOrder),
            // Nothing stops what ran on a GPU that was given up. Only a reset would, which the
            // simulator lacks, so the next runtime meets it still running.
            Violation::TraceLeftRunning
            | Violation::CountersLeftRunning
            | Violation::SamplerLeftRunning
            | Violation::DoubleStart
            | Violation::SamplingWithCounters => {
                self.dead[gpu] || self.rig.ledger.has_failed(Call::Stop)
            }
            _ => false,
        }
    }
}
