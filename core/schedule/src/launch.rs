//! Decides what goes into a queue in place of one dispatch.

use wavetap_core::machines::unit;
use wavetap_core::{ContextId, Service};

use crate::scheduler::{Mode, started};
use crate::selector::{ANY_NUMBER, Choice};
use crate::timer::Followed;
use crate::window::Window;
use crate::{KernelSerial, QueueId, Scheduler, Signal, StandIn, WindowId};

/// A GPU's hold signal, and the six of a window's first and last dispatch.
const MOST_SIGNALS_OF_A_ROUTE: usize = 7;
/// Those, and a stand-in.
pub const MOST_SIGNALS_OF_A_LAUNCH: usize = MOST_SIGNALS_OF_A_ROUTE + 1;

/// One dispatch on its way to a queue.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub queue: QueueId,
    pub kernel: KernelSerial,
    /// The program's own completion signal.
    pub signal: Option<Signal>,
    /// It need not wait for the queue's earlier packets.
    pub overlaps: bool,
    /// The session has tried to meet [`Need::Signals`], and failed.
    pub lacks_signals: bool,
}

/// What the session must provide before it asks about the same launch again. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// [`Event::KernelMatched`](crate::Event::KernelMatched) for this context.
    Match(ContextId),
    /// [`Event::SignalsReady`](crate::Event::SignalsReady) with this many new signals.
    Signals(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routed {
    pub route: Route,
    /// A context that samples wants this dispatch's samples.
    pub is_sampled: bool,
    /// The dispatch has this signal in place of the program's, before `route` applies.
    pub stand_in: Option<StandIn>,
    /// A context wants its time, and there is no signal for that.
    pub misses_time: bool,
    /// This many of the kernel's next dispatches may go into their queues unseen, while their GPU
    /// is not among [`Scheduler::watched_gpus`]. They have been counted already.
    pub may_pass: u64,
}

impl Routed {
    /// The dispatch goes into its queue as it is, and the next one is shown again.
    pub const PASS: Self = Self {
        route: Route::Pass,
        is_sampled: false,
        stand_in: None,
        misses_time: false,
        may_pass: 0,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The dispatch goes into the queue as it is.
    Pass,
    /// As `Pass`, though the context wanted it, since its GPU cannot be programmed.
    Unsupported(ContextId),
    /// As `Pass`, though the context wanted it, since there are no signals.
    Unrecorded(ContextId),
    /// A barrier on `hold` comes first, and completes `entered`. The dispatch completes `finished`.
    /// If it has a signal of its own, a barrier before it does that: one after it could stall a
    /// later kernel for which it waits.
    /// If it has a stand-in, the host does that.
    Bystander {
        hold: Signal,
        entered: Signal,
        finished: Signal,
    },
    Window(Membership),
}

/// How a dispatch takes part in its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Membership {
    pub window: WindowId,
    pub context: ContextId,
    /// The frame that the window holds.
    pub frame: Option<u64>,
    /// The window runs only if that earlier one turns out to need a retry.
    pub standby_for: Option<WindowId>,
    /// For each queue's first dispatch: a barrier that completes `reached`, then one on `open`.
    pub entry: Option<Gate>,
    /// The counters must start just before the dispatch, without a wait for the host. So the GPU
    /// completes this signal after their start, and that opens the entry as well.
    pub started: Option<Signal>,
    /// The dispatch completes this, and not its own signal.
    pub done: Signal,
    /// For the window's last dispatch: after it, a barrier on `open` that completes `reached`.
    pub exit: Option<Gate>,
}

/// A place at which a queue waits for the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gate {
    pub open: Signal,
    pub reached: Signal,
}

impl<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> Scheduler<GPUS, CONTEXTS, LOG> {
    /// Counts the dispatch, and says which packets stand for it.
    pub fn launch(&mut self, launch: Launch) -> Result<Routed, Need> {
        let Launch { queue, kernel, .. } = launch;
        if !self.has_queue(queue) || !self.is_selecting() {
            return Ok(Routed::PASS);
        }
        if let Some(stranger) = self.listeners().find(|selector| !selector.knows(kernel)) {
            return Err(Need::Match(stranger.context));
        }
        let is_sampled = self.listeners().any(|selector| selector.wants_samples(queue.gpu, kernel));
        let is_timed = self.listeners().any(|selector| selector.wants_time(queue.gpu, kernel));
        let is_behind_debt = launch.signal.is_some() && self.timer.owes_signal_on(queue);
        let mut stand_in = None;
        if (is_timed || is_behind_debt) && !launch.lacks_signals {
            stand_in = Some(StandIn { signal: self.take_stand_in()?, is_timed });
        }
        let signal = stand_in.map(|stand_in| stand_in.signal).or(launch.signal);
        let route = self.route(Launch { signal, ..launch })?;
        if let Some(stand_in) = stand_in {
            self.follow_dispatch(launch, stand_in, route);
        }

        let mut may_pass = ANY_NUMBER;
        for selector in started(&mut self.selectors, &self.core) {
            selector.count_launch(queue.gpu, kernel, &mut self.gpus, &mut self.commons);
            may_pass = may_pass.min(selector.may_pass(kernel, &self.commons));
        }
        if may_pass != ANY_NUMBER {
            self.count_passes(kernel, may_pass as i64);
        }
        let misses_time = is_timed && stand_in.is_none();
        Ok(Routed { route, is_sampled, stand_in, misses_time, may_pass })
    }

    /// Gives the stand-in of a packet that is no dispatch and completes `signal`, if it needs one.
    /// That can be so only on one of the [`Self::watched_gpus`].
    pub fn launch_other_packet(
        &mut self,
        queue: QueueId,
        signal: Signal,
        overlaps: bool,
    ) -> Result<Option<Signal>, Need> {
        if !self.is_selecting() || !self.timer.owes_signal_on(queue) {
            return Ok(None);
        }
        let stand_in = StandIn { signal: self.take_stand_in()?, is_timed: false };
        let withheld = Some(signal);
        let packet = Followed { stand_in, withheld, finished: None, overlaps, is_disturbed: false };
        self.timer.follow(queue, packet);
        Ok(Some(stand_in.signal))
    }

    /// Leaves enough signals for any route, so that nothing can fail once this one is taken.
    fn take_stand_in(&mut self) -> Result<Signal, Need> {
        match MOST_SIGNALS_OF_A_LAUNCH.saturating_sub(self.commons.spare_signals.len()) {
            0 => Ok(self.commons.take_signal()),
            missing => Err(Need::Signals(missing)),
        }
    }

    fn follow_dispatch(&mut self, launch: Launch, stand_in: StandIn, route: Route) {
        let Launch { queue, signal: withheld, overlaps, .. } = launch;
        let mut packet =
            Followed { stand_in, withheld, finished: None, overlaps, is_disturbed: false };
        match route {
            Route::Bystander { finished, .. } => packet.finished = Some(finished),
            // A window that may be skipped disturbs its dispatches only if it gets its turn.
            Route::Window(Membership { context, standby_for: None, .. }) => {
                packet.is_disturbed = !self.commons.hottest.contains_key(&context);
            }
            _ => {}
        }
        self.timer.follow(queue, packet);
    }

    pub(crate) fn is_selecting(&self) -> bool {
        self.mode == Mode::Selecting && self.core.is_interposed()
    }

    fn route(&mut self, launch: Launch) -> Result<Route, Need> {
        let gpu_id = launch.queue.gpu;
        if self.core.unit(gpu_id, Service::Trace) == unit::State::Unavailable {
            let wanting = self.listeners().find(|it| it.would_record(gpu_id, launch.kernel));
            return Ok(wanting.map_or(Route::Pass, |it| Route::Unsupported(it.context)));
        }
        let Some(gpu) = self.gpus.get_mut(&gpu_id) else { return Ok(Route::Pass) };
        gpu.note_launch(launch);

        // The core lets one context at a time select the dispatches of a GPU.
        let selector = started(&mut self.selectors, &self.core)
            .find(|it| it.request.opens_windows() && it.request.gpus.contains(gpu_id));
        let choice = match &selector {
            Some(selector) => selector.choose(launch, gpu, &self.commons),
            None => Choice::Pass,
        };
        let is_bystander =
            gpu.has_unanswered_windows() || (choice == Choice::Watch && gpu.has_several_queues());
        let selector = match (selector, choice) {
            (Some(selector), Choice::Join(_) | Choice::Open { .. }) => Some(selector),
            _ if is_bystander => None,
            _ => return Ok(Route::Pass),
        };

        let missing = MOST_SIGNALS_OF_A_ROUTE.saturating_sub(self.commons.spare_signals.len());
        if launch.lacks_signals {
            return Ok(match (selector, choice) {
                (_, Choice::Join(window)) => {
                    gpu.note_missed_dispatch(window);
                    Route::Pass
                }
                (Some(selector), Choice::Open { standby_for: None }) => {
                    selector.note_window(launch, None, None, &mut self.commons);
                    Route::Unrecorded(selector.context)
                }
                _ => Route::Pass,
            });
        } else if missing > 0 {
            return Err(Need::Signals(missing));
        }

        let Some(selector) = selector else {
            return Ok(gpu.add_bystander(launch, &mut self.commons));
        };
        let window = match choice {
            Choice::Join(window) => window,
            _ => {
                self.last_window.0 += 1;
                let (id, standby_for) = (self.last_window, choice.standby_for());
                selector.note_window(launch, Some(id), standby_for, &mut self.commons);
                let window = Window::new(id, launch, selector, standby_for, &mut self.commons);
                gpu.add_window(window, &mut self.commons);
                id
            }
        };
        let is_last = selector.is_last_of_window(launch);
        Ok(Route::Window(gpu.join_window(window, launch, is_last, &mut self.commons)))
    }
}
