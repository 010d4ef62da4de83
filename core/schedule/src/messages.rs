//! What the scheduler is told, what it asks for, and the names that both use.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::time::Duration;

use wavetap_core::machines::window;
use wavetap_core::{Cause, ContextId, GpuId, Permit, Step};

use crate::{Ended, Hottest, Measured};

/// The handle by which packets name a signal. One that is not in use has the value 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signal(pub u64);

/// Names one of the program's queues. Unlike the runtime's handle, it is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId {
    pub(crate) gpu: GpuId,
    serial: u64,
}

impl QueueId {
    pub fn new(serial: u64, gpu: GpuId) -> Self {
        Self { gpu, serial }
    }

    #[inline]
    pub fn gpu(self) -> GpuId {
        self.gpu
    }

    /// The number by which the capture names the queue.
    pub fn serial(self) -> u64 {
        self.serial
    }
}

/// Names one kernel of one load of a code object on one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelSerial(pub u64);

/// Windows are numbered in the order in which they were opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WindowId(pub u64);

/// Something that the client, the program or the runtime did, or that the session has finished.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Core(wavetap_core::Event),
    /// The answer to [`Need::Match`](crate::Need::Match): whether the context asked for this kernel.
    /// For a context that takes frames, it says whether the kernel ends a frame.
    KernelMatched(ContextId, KernelSerial, bool),
    KernelUnloaded(KernelSerial),
    /// This many of the dispatches that [`Routed::may_pass`](crate::Routed::may_pass) allowed never came.
    PassesUnused(KernelSerial, u64),

    RangeEntered(ContextId),
    RangeLeft(ContextId),
    /// A call of the program's ends a frame. That caller waits for [`Scheduler::has_waiting_caller`].
    ///
    /// [`Scheduler::has_waiting_caller`]: crate::Scheduler::has_waiting_caller
    FrameBoundary(ContextId),
    Triggered,

    QueueCreated(QueueId),
    /// No packet of the queue will run any more.
    QueueGone(QueueId),

    /// These signals have the value 1, and no packet names them.
    SignalsReady(Vec<Signal>),
    /// The window's answer is in the capture. Other settings may do better if `wants_retry`.
    Answered {
        gpu: GpuId,
        window: WindowId,
        wants_retry: bool,
    },
    /// The answer to [`Command::ReadTimes`].
    Timed(Vec<Measured>),

    /// The runtime or the process is about to end. Nothing more is selected, and what has been
    /// selected may finish.
    Finishing,
    /// The session cannot be trusted any more. Nothing more is selected, and nothing stays held.
    GiveUp,
    /// The runtime has shut down, and its queues with it.
    RuntimeGone,
}

/// What the session read of the signals, and how much time has passed since its last reading.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub elapsed: Duration,
    /// How many packets have completed each signal.
    pub completions: BTreeMap<Signal, u64>,
}

impl Observation {
    pub(crate) fn count(&self, signal: Signal) -> u64 {
        self.completions.get(&signal).copied().unwrap_or(0)
    }

    pub(crate) fn is_complete(&self, signal: Signal) -> bool {
        self.count(signal) > 0
    }
}

/// Something for the session to do. It must carry effects out in the order in which they come.
#[derive(Debug)]
pub enum Effect {
    Core(wavetap_core::Effect),
    /// Start the hardware for the window, and answer the permit. The core asks for the rest.
    StartWindow {
        permit: Permit,
        window: WindowId,
    },
    Queued(Command),
}

/// An effect that needs no permit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Command {
    /// Set the signal to 0, so that barriers on it let their queues go.
    Open(Signal),
    /// Set the signal to 1.
    Shut(Signal),
    /// Complete a withheld signal as the GPU completed ours.
    Deliver {
        ours: Signal,
        programs: Signal,
    },
    /// Store the window's one answer, and then send [`Event::Answered`].
    Answer {
        gpu: GpuId,
        window: WindowId,
        verdict: Verdict,
    },
    /// The window no longer has the GPU to itself. Undo whatever could keep other work from running.
    Share(WindowId),
    /// The window stood by for a retry that is not needed. It gets no answer.
    Skip(WindowId),
    /// The program launched nothing in a frame that was asked for.
    EmptyFrame {
        context: ContextId,
        number: u64,
    },
    /// Store the times of these dispatches, and then send [`Event::Timed`].
    ReadTimes(Vec<Ended>),
    /// The packets with these stand-ins will never end.
    AbandonTimes(Vec<Signal>),
    /// Set the signals to 1, and then send [`Event::SignalsReady`].
    Recycle(Vec<Signal>),
    Destroy(Vec<Signal>),
}

/// What the scheduler knows about a window's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Verdict {
    pub ending: Ending,
    /// Other work ran on the GPU beside the window's dispatches.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    /// Every dispatch of the window ran while the hardware was recording.
    Finished,
    /// The hardware did not start, or stopped before all of the dispatches had ended.
    Interrupted,
    /// The core would not start the hardware.
    Refused(Cause),
    /// It had to run during the overdue turn of another window, and has no result of its own.
    Guest,
}

/// The first deadlines for work that may be waiting for something that we hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Patience {
    /// For bystanders that are running, before a window runs beside them.
    pub clearing: Duration,
    /// For a window's own dispatches, before other queues are let go.
    pub isolation: Duration,
}

/// A mistake that a test can switch on, to show that the search, loom and the fuzzer can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PlantedFault {
    /// Hardware starts as soon as resources are built: the order that hung real GPUs.
    EarlyOrder,
    /// The program sees a dispatch end before its answer is stored.
    EarlyDelivery,
    /// Bystanders stay held after a turn.
    HoldKept,
    /// A window's signals are given back while a barrier still names them.
    EarlyRecycling,
    /// Every wait gets the first deadline.
    EndlessPatience,
    /// A queue counts as owed no signal while the last one is still to be delivered.
    DebtForgottenEarly,
}

/// What the scheduler's parts share: the spare signals, and all that they have to say.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Commons {
    pub spare_signals: Vec<Signal>,
    pub commands: VecDeque<Command>,
    /// The steps that the core has yet to hear of.
    pub steps: Vec<(GpuId, Step<window::State, window::Event>)>,
    /// The windows that may yet need a retry, and whether the latest answer asked for one.
    pub retries: BTreeMap<WindowId, bool>,
    /// The ranking of each context that traces the hottest kernels.
    pub hottest: BTreeMap<ContextId, Hottest>,
    pub planted: Option<PlantedFault>,
}

impl Commons {
    pub fn take_signal(&mut self) -> Signal {
        self.spare_signals.pop().expect("a launch first checks that there are enough")
    }

    pub fn ask(&mut self, command: Command) {
        self.commands.push_back(command);
    }

    pub fn has_planted(&self, fault: PlantedFault) -> bool {
        cfg!(feature = "planted-faults") && self.planted == Some(fault)
    }
}
