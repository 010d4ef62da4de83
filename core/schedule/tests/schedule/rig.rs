//! A scheduler with one started context, whose GPU and clock a test moves by hand.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::time::Duration;

use wavetap_core::{
    ContextId, Effect as CoreEffect, Event as CoreEvent, GpuId, GpuSet, Outcome, Request, Scope,
    Service,
};
use wavetap_schedule::{
    Command, Effect, Event, KernelSerial, Launch, Membership, Need, Observation, Patience, QueueId,
    Route, Routed, Rule, Scheduler, Selector, Signal, Takes, Verdict,
};

/// Every context asks for this kernel, or takes it to end a frame. None asks for `OTHER`.
pub const WANTED: KernelSerial = KernelSerial(1);
pub const OTHER: KernelSerial = KernelSerial(2);

/// GPU 0 has queues 0 and 1, GPU 1 has queue 2, and GPU 2, which cannot be programmed, has queue 3.
pub const QUEUE_GPUS: [u8; 4] = [0, 0, 1, 2];

pub struct Rig {
    pub scheduler: Scheduler<3, 4, 64>,
    pub context: ContextId,
    pub signals_made: u64,
    /// What [`Self::settle`] has been asked to do, and how often to start the hardware.
    pub obeyed: Vec<Command>,
    pub starts: usize,
    completions: BTreeMap<Signal, u64>,
}

pub fn queue(index: usize) -> QueueId {
    QueueId::new(index as u64, GpuId(QUEUE_GPUS[index]))
}

pub fn launch(index: usize, kernel: KernelSerial) -> Launch {
    Launch { queue: queue(index), kernel, signal: None, overlaps: false, lacks_signals: false }
}

pub fn request(service: Service, scope: Scope) -> Request {
    Request { service, scope, gpus: GpuSet::ALL }
}

pub fn dispatches(numbers: RangeInclusive<u64>) -> Rule {
    Rule {
        takes: Takes::Dispatches(NonZero::<u64>::MIN),
        numbers: vec![numbers],
        ..Rule::default()
    }
}

pub fn frames(numbers: RangeInclusive<u64>) -> Rule {
    Rule { takes: Takes::Frames, numbers: vec![numbers], ..Rule::default() }
}

impl Rig {
    pub fn tracing(rule: Rule) -> Self {
        Self::new(request(Service::Trace, Scope::Dispatch), rule)
    }

    pub fn new(request: Request, rule: Rule) -> Self {
        let second = Duration::from_secs(1);
        let mut scheduler = Scheduler::new(Patience { clearing: second, isolation: second });
        let context = scheduler.create_context(request, rule).unwrap();
        let mut rig = Self {
            scheduler,
            context,
            signals_made: 0,
            obeyed: Vec::new(),
            starts: 0,
            completions: BTreeMap::new(),
        };
        let built =
            CoreEvent::ResourcesBuilt { present: GpuSet::first(3), usable: GpuSet::first(2) };
        for event in [
            CoreEvent::RuntimeLoaded,
            built,
            CoreEvent::QueuesInterposed,
            CoreEvent::Start(context),
        ] {
            rig.tell(Event::Core(event));
        }
        for index in 0..QUEUE_GPUS.len() {
            rig.tell(Event::QueueCreated(queue(index)));
        }
        rig
    }

    pub fn tell(&mut self, event: Event) {
        self.scheduler.handle(event).unwrap();
    }

    pub fn launch_on(&mut self, index: usize, kernel: KernelSerial) -> Routed {
        self.submit(launch(index, kernel))
    }

    pub fn submit(&mut self, launch: Launch) -> Routed {
        for _ in 0..10 {
            match self.scheduler.launch(launch) {
                Ok(routed) => return routed,
                Err(Need::Match(context)) => {
                    self.tell(Event::KernelMatched(context, launch.kernel, launch.kernel == WANTED))
                }
                Err(Need::Signals(count)) => {
                    let signals = (self.signals_made..).take(count).map(Signal).collect();
                    self.signals_made += count as u64;
                    self.tell(Event::SignalsReady(signals));
                }
            }
        }
        panic!("the scheduler's needs are never met");
    }

    pub fn launch(&mut self, kernel: KernelSerial) -> Routed {
        self.launch_on(0, kernel)
    }

    pub fn window_of(&mut self, index: usize, kernel: KernelSerial) -> Option<Membership> {
        let Route::Window(membership) = self.launch_on(index, kernel).route else { return None };
        Some(membership)
    }

    pub fn is_selected(&mut self, kernel: KernelSerial) -> bool {
        self.window_of(0, kernel).is_some()
    }

    pub fn selector(&self) -> &Selector {
        self.scheduler.selector(self.context).unwrap()
    }

    pub fn commands(&mut self) -> Vec<Command> {
        let effects = std::iter::from_fn(|| self.scheduler.poll_effect());
        effects
            .filter_map(|it| if let Effect::Queued(command) = it { Some(command) } else { None })
            .collect()
    }

    pub fn watched_gpus(&self) -> Vec<u8> {
        self.scheduler.watched_gpus().iter().map(|gpu| gpu.0).collect()
    }
}

/// The session's and the GPU's side. Both first deadlines are one second.
impl Rig {
    /// A packet completes `signal`. The scheduler learns of it at the next observation.
    pub fn complete(&mut self, signal: Signal) {
        *self.completions.entry(signal).or_default() += 1;
    }

    /// The window's dispatch becomes the next in its queue.
    pub fn arrive(&mut self, window: Membership) {
        self.complete(window.entry.expect("it is its queue's first dispatch").reached);
        self.settle();
    }

    /// The dispatch ends, and its queue moves on.
    pub fn finish(&mut self, window: Membership) {
        self.complete(window.done);
        self.settle();
        if let Some(exit) = window.exit {
            self.complete(exit.reached);
            self.settle();
        }
    }

    /// Every packet that the scheduler is watching for ends.
    pub fn finish_all_watched(&mut self) {
        for signal in self.scheduler.watched_signals() {
            self.complete(signal);
        }
        self.settle();
    }

    /// Launches a kernel that nobody wants and has it start. Gives the signal of its end.
    pub fn run_bystander(&mut self, queue: usize) -> Signal {
        let Route::Bystander { entered, finished, .. } = self.launch_on(queue, OTHER).route else {
            panic!("the dispatch is no bystander");
        };
        self.complete(entered);
        finished
    }

    pub fn wait(&mut self, milliseconds: u64) {
        self.observe(Duration::from_millis(milliseconds));
        self.settle();
    }

    /// Carries out every effect, with hardware that answers at once, until nothing moves.
    pub fn settle(&mut self) {
        for _ in 0..100 {
            while let Some(effect) = self.scheduler.poll_effect() {
                self.carry_out(effect);
            }
            if !self.observe(Duration::ZERO) {
                return;
            }
        }
        panic!("the scheduler never comes to rest");
    }

    pub fn verdicts(&self) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        for command in &self.obeyed {
            if let Command::Answer { verdict, .. } = command {
                verdicts.push(*verdict);
            }
        }
        verdicts
    }

    /// The stand-in of each time that was read, and whether that time was disturbed.
    pub fn times_read(&self) -> Vec<(Signal, bool)> {
        let mut times = Vec::new();
        for command in &self.obeyed {
            if let Command::ReadTimes(ended) = command {
                times.extend(ended.iter().map(|it| (it.signal, it.is_disturbed)));
            }
        }
        times
    }

    /// How many windows have missed their deadline, and let the other queues go.
    pub fn overdue_windows(&self) -> usize {
        self.obeyed.iter().filter(|command| matches!(command, Command::Share(_))).count()
    }

    pub fn observe(&mut self, elapsed: Duration) -> bool {
        self.scheduler.observe(&Observation { elapsed, completions: self.completions.clone() })
    }

    fn carry_out(&mut self, effect: Effect) {
        self.starts += usize::from(matches!(effect, Effect::StartWindow { .. }));
        match effect {
            Effect::StartWindow { permit, .. }
            | Effect::Core(CoreEffect::Program { permit, .. }) => {
                self.tell(Event::Core(CoreEvent::Finished(permit.ticket(), Outcome::Done)));
            }
            Effect::Core(_) => {}
            Effect::Queued(command) => {
                if let Command::Answer { gpu, window, .. } = command {
                    self.tell(Event::Answered { gpu, window, wants_retry: false });
                }
                self.obeyed.push(command);
            }
        }
    }
}
