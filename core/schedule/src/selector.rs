//! Which dispatches one context wants, and where each of its windows ends.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::num::NonZero;
use core::ops::RangeInclusive;

use wavetap_core::{ContextId, GpuId, Request, Service};

use crate::gpu::GpuScheduler;
use crate::messages::{Command, Commons};
use crate::{KernelSerial, Launch, WindowId};

/// Stands for "all of them" in [`Routed::may_pass`](crate::Routed::may_pass).
pub const ANY_NUMBER: u64 = u64::MAX;

/// Running a kernel twice would alter the program, so a retry takes the kernel's next dispatch, or
/// the next frame. Programs launch ahead, and by the time that a retry is known to be needed it
/// would be too late to ask. So this many get a standby window, which is skipped if it is not needed.
pub const MOST_RETRIES: u32 = 3;

/// This many dispatches before a wanted one are bystanders, so that it can wait for them to end.
const LEAD_IN: u64 = 64;

/// What a context selects.
#[derive(Clone, Debug, Default, Hash)]
pub struct Rule {
    pub takes: Takes,
    /// The wanted numbers: from 1 among each kernel's dispatches, or from 0 among frames.
    pub numbers: Vec<RangeInclusive<u64>>,
    pub retries: bool,
    /// Every dispatch is a bystander, so that a window can wait for all that came before it.
    pub watches_all: bool,
    /// Dispatches count only while a range is open.
    pub has_range: bool,
    /// Nothing counts before a trigger, and each trigger begins the count anew.
    pub has_trigger: bool,
    /// In place of `numbers`, a warm dispatch of each of this many kernels that cost most. Every
    /// dispatch is then timed.
    pub hottest: Option<NonZero<u32>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Takes {
    /// The context records whatever the GPU runs, and has no windows.
    #[default]
    Everything,
    /// A wanted dispatch opens a window of this many of its GPU's dispatches. Another wanted one
    /// among them begins that count anew.
    Dispatches(NonZero<u64>),
    /// A window takes all that is launched on its GPU until the next frame boundary.
    Frames,
}

/// One context's account of the program's launches.
#[derive(Clone, Debug, Hash)]
pub struct Selector {
    pub(crate) context: ContextId,
    pub(crate) request: Request,
    pub(crate) rule: Rule,
    /// Ranges of the wanted name that are open, on any thread.
    open_ranges: u64,
    awaits_trigger: bool,
    /// For each kernel that has been launched: if it matches, how many of its dispatches counted.
    kernels: BTreeMap<KernelSerial, Option<u64>>,
    most_dispatches_of_unloaded: u64,
    boundaries: u64,
    /// The frame that is under way, unless the context was stopped during it.
    frame: Option<Frame>,
    next_frame_is_triggered: bool,
    /// By GPU, the window that later dispatches join, and how many more it takes.
    open_windows: BTreeMap<GpuId, (Option<WindowId>, u64)>,
    /// For each GPU's frames or kernel, the last wanted window, and how many standbys it has left.
    standbys: BTreeMap<(GpuId, Option<KernelSerial>), (WindowId, u32)>,
}

#[derive(Clone, Copy, Debug, Hash)]
struct Frame {
    number: u64,
    is_wanted: bool,
}

/// What a context wants with one dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Pass,
    /// To know when it runs, since a wanted dispatch comes soon.
    Watch,
    Join(WindowId),
    Open {
        standby_for: Option<WindowId>,
    },
}

impl Choice {
    pub fn standby_for(self) -> Option<WindowId> {
        if let Self::Open { standby_for } = self { standby_for } else { None }
    }
}

/// What the session needs in order to say why nothing was selected.
impl Selector {
    pub fn awaits_trigger(&self) -> bool {
        self.awaits_trigger
    }

    pub fn frame_boundaries(&self) -> u64 {
        self.boundaries
    }

    /// The frame that is under way, if it is wanted and nothing has been launched in it.
    pub fn empty_frame(&self) -> Option<u64> {
        let frame = self.frame?;
        (frame.is_wanted && self.open_windows.is_empty()).then_some(frame.number)
    }

    /// The most dispatches that any matching kernel has had.
    pub fn most_dispatches(&self) -> u64 {
        self.kernels.values().flatten().copied().fold(self.most_dispatches_of_unloaded, u64::max)
    }
}

impl Selector {
    pub(crate) fn new(context: ContextId, request: Request, rule: Rule) -> Self {
        Self {
            context,
            request,
            open_ranges: 0,
            awaits_trigger: rule.has_trigger,
            rule,
            kernels: BTreeMap::new(),
            most_dispatches_of_unloaded: 0,
            boundaries: 0,
            frame: None,
            next_frame_is_triggered: false,
            open_windows: BTreeMap::new(),
            standbys: BTreeMap::new(),
        }
    }

    pub(crate) fn knows(&self, kernel: KernelSerial) -> bool {
        self.rule.takes == Takes::Everything || self.kernels.contains_key(&kernel)
    }

    pub(crate) fn meet(&mut self, kernel: KernelSerial, matches: bool) {
        self.kernels.entry(kernel).or_insert(matches.then_some(0));
    }

    pub(crate) fn forget(&mut self, kernel: KernelSerial) {
        let counted = self.kernels.remove(&kernel).flatten().unwrap_or(0);
        self.most_dispatches_of_unloaded = self.most_dispatches_of_unloaded.max(counted);
        self.standbys.retain(|&(_, retry_key), _| retry_key != Some(kernel));
    }

    pub(crate) fn move_range_depth(&mut self, by: i64) {
        self.open_ranges = self.open_ranges.saturating_add_signed(by);
    }

    pub(crate) fn trigger(&mut self) {
        if self.rule.has_trigger {
            self.awaits_trigger = false;
            self.next_frame_is_triggered = true;
            for counted in self.kernels.values_mut().flatten() {
                *counted = 0;
            }
        }
    }

    pub(crate) fn frame_number(&self) -> Option<u64> {
        self.frame.map(|frame| frame.number)
    }

    pub(crate) fn wants_samples(&self, gpu: GpuId, kernel: KernelSerial) -> bool {
        self.request.service == Service::Sampling && self.would_record(gpu, kernel)
    }

    pub(crate) fn takes_times(&self) -> bool {
        self.request.service == Service::Times || self.rule.hottest.is_some()
    }

    pub(crate) fn wants_time(&self, gpu: GpuId, kernel: KernelSerial) -> bool {
        match self.rule.hottest {
            Some(_) => self.request.gpus.contains(gpu),
            None => self.request.service == Service::Times && self.would_record(gpu, kernel),
        }
    }

    /// Whether the context asked for the kernel's next dispatch, retries aside.
    pub(crate) fn would_record(&self, gpu: GpuId, kernel: KernelSerial) -> bool {
        self.request.gpus.contains(gpu)
            && match self.rule.takes {
                Takes::Everything => true,
                Takes::Dispatches(_) => self.distance_to_wanted(kernel) == Some(0),
                Takes::Frames => self.frame.is_some_and(|frame| frame.is_wanted),
            }
    }

    /// This changes nothing, since the launch may have to be asked about again.
    pub(crate) fn choose(&self, launch: Launch, gpu: &GpuScheduler, commons: &Commons) -> Choice {
        let gpu_id = launch.queue.gpu;
        let open_window = self.open_windows.get(&gpu_id).map(|&(window, _)| window);
        if let Some(window) = open_window.flatten().filter(|&window| gpu.is_open(window)) {
            return Choice::Join(window);
        }
        // A frame has one window on each GPU, even if that one has been cut short.
        let may_open = self.rule.takes != Takes::Frames || open_window.is_none();
        if may_open && self.would_record(gpu_id, launch.kernel) {
            return Choice::Open { standby_for: None };
        }
        if let Some(hottest) = commons.hottest.get(&self.context)
            && self.is_listening()
            && !launch.lacks_signals
            && hottest.wants_candidate(launch.kernel)
        {
            return Choice::Open { standby_for: None };
        }
        let counts = match self.rule.takes {
            Takes::Frames => self.frame.is_some(),
            _ => self.is_listening(),
        };
        let standby_for = self.undecided_window(gpu_id, launch.kernel, commons);
        if may_open && counts && standby_for.is_some() {
            return Choice::Open { standby_for };
        }
        let is_near = self.distance_to_wanted(launch.kernel).is_some_and(|gap| gap < LEAD_IN);
        if is_near || self.watches_every_kernel() { Choice::Watch } else { Choice::Pass }
    }

    /// The launch has opened a window, or with `None`, has failed to.
    pub(crate) fn note_window(
        &mut self,
        launch: Launch,
        window: Option<WindowId>,
        standby_for: Option<WindowId>,
        commons: &mut Commons,
    ) {
        let retry_key = self.retry_key(launch.queue.gpu, launch.kernel);
        self.open_windows.insert(launch.queue.gpu, (window, self.window_length()));
        if let Some(hottest) = commons.hottest.get_mut(&self.context) {
            hottest.add_candidate(launch.kernel);
        } else if standby_for.is_some() {
            self.standbys.entry(retry_key).and_modify(|(_, left)| *left -= 1);
        } else if let Some(window) = window.filter(|_| self.rule.retries) {
            self.standbys.insert(retry_key, (window, MOST_RETRIES));
            commons.retries.insert(window, false);
        }
    }

    pub(crate) fn is_last_of_window(&self, launch: Launch) -> bool {
        match self.rule.takes {
            Takes::Frames => self.ends_frames(launch.kernel),
            _ => self.room_in_window(launch.queue.gpu, launch.kernel) == Some(1),
        }
    }

    /// Counts a dispatch, which may be the last of a window or of a frame.
    pub(crate) fn count_launch(
        &mut self,
        gpu: GpuId,
        kernel: KernelSerial,
        gpus: &mut BTreeMap<GpuId, GpuScheduler>,
        commons: &mut Commons,
    ) {
        if self.ends_frames(kernel) {
            self.cross_boundary(gpus, commons);
        } else if let Some(room) = self.room_in_window(gpu, kernel) {
            self.open_windows.entry(gpu).and_modify(|(_, left)| *left = room - 1);
            if room == 1 {
                self.close_window(gpu, gpus);
            }
        }
        self.count(kernel, 1);
        if let Some(hottest) = commons.hottest.get_mut(&self.context)
            && self.is_listening()
            && matches!(self.kernels.get(&kernel), Some(Some(_)))
        {
            hottest.count_launch(kernel);
        }
    }

    /// A negative number takes back dispatches that were counted ahead.
    pub(crate) fn count(&mut self, kernel: KernelSerial, dispatches: i64) {
        let is_listening = self.is_listening();
        if let Some(Some(counted)) = self.kernels.get_mut(&kernel).filter(|_| is_listening) {
            *counted = counted.saturating_add_signed(dispatches);
        }
    }

    /// How many of the kernel's next dispatches the context need not see.
    pub(crate) fn may_pass(&self, kernel: KernelSerial, commons: &Commons) -> u64 {
        let stands_by = |gpu| self.undecided_window(gpu, kernel, commons).is_some();
        if self.ends_frames(kernel)
            || (self.rule.retries && self.request.gpus.iter().any(stands_by))
        {
            return 0;
        }
        // The count must fit the session's table, and leave room for `ANY_NUMBER`.
        let before_lead_in = |gap: u64| gap.saturating_sub(LEAD_IN - 1).min(u32::MAX.into());
        self.distance_to_wanted(kernel).map_or(ANY_NUMBER, before_lead_in)
    }

    /// Whether the context must see every dispatch of the GPU, whatever its kernel.
    pub(crate) fn watches(&self, gpu: GpuId, commons: &Commons) -> bool {
        let takes_this_frame = self.frame.is_some_and(|frame| frame.is_wanted);
        let is_taking = takes_this_frame || self.frame_stands_by(gpu, commons);
        let times_all = self.rule.hottest.is_some()
            || (self.takes_times() && self.rule.takes == Takes::Everything);
        self.request.gpus.contains(gpu) && (is_taking || times_all || self.watches_every_kernel())
    }

    /// Whether every frame that the context will take has ended.
    pub(crate) fn is_past_its_frames(&self, commons: &Commons) -> bool {
        let has_more = self.rule.has_trigger || self.next_wanted(self.boundaries).is_some();
        let is_taking = self.frame.is_some_and(|frame| frame.is_wanted);
        let may_retry = self.request.gpus.iter().any(|gpu| self.frame_stands_by(gpu, commons));
        self.rule.takes == Takes::Frames && !(has_more || is_taking || may_retry)
    }

    /// Ends one frame and begins the next. Gives the windows that this has closed.
    pub(crate) fn cross_boundary(
        &mut self,
        gpus: &mut BTreeMap<GpuId, GpuScheduler>,
        commons: &mut Commons,
    ) -> Vec<(GpuId, WindowId)> {
        let closed = self.close_all(gpus, commons);
        self.frame = Some(Frame { number: self.boundaries, is_wanted: self.wants_next_frame() });
        self.boundaries += 1;
        self.next_frame_is_triggered = false;
        closed
    }

    /// Ends the frame and each window with the dispatches that it has. Gives those windows.
    pub(crate) fn close_all(
        &mut self,
        gpus: &mut BTreeMap<GpuId, GpuScheduler>,
        commons: &mut Commons,
    ) -> Vec<(GpuId, WindowId)> {
        if let Some(number) = self.empty_frame() {
            commons.ask(Command::EmptyFrame { context: self.context, number });
        }
        self.frame = None;
        self.close_windows(gpus)
    }

    /// A window of consecutive dispatches is whole even with fewer than it could have had.
    pub(crate) fn close_early(&mut self, gpus: &mut BTreeMap<GpuId, GpuScheduler>) {
        if self.rule.takes != Takes::Frames {
            self.close_windows(gpus);
        }
    }

    /// A frame that has had dispatches does not go on in the runtime's next life.
    pub(crate) fn leave_runtime(&mut self) {
        if !self.open_windows.is_empty() {
            self.frame = None;
        }
        self.open_windows.clear();
    }

    fn close_windows(
        &mut self,
        gpus: &mut BTreeMap<GpuId, GpuScheduler>,
    ) -> Vec<(GpuId, WindowId)> {
        let open_gpus: Vec<_> = self.open_windows.keys().copied().collect();
        open_gpus.into_iter().filter_map(|gpu| Some((gpu, self.close_window(gpu, gpus)?))).collect()
    }

    fn close_window(
        &mut self,
        gpu: GpuId,
        gpus: &mut BTreeMap<GpuId, GpuScheduler>,
    ) -> Option<WindowId> {
        let window = self.open_windows.remove(&gpu)?.0?;
        gpus.get_mut(&gpu)?.close_window(window);
        Some(window)
    }

    fn window_length(&self) -> u64 {
        if let Takes::Dispatches(length) = self.rule.takes { length.get() } else { ANY_NUMBER }
    }

    /// How many dispatches the GPU's open window takes, from the kernel's next one on.
    fn room_in_window(&self, gpu: GpuId, kernel: KernelSerial) -> Option<u64> {
        let &(_, left) = self.open_windows.get(&gpu)?;
        Some(if self.would_record(gpu, kernel) { self.window_length() } else { left })
    }

    fn is_listening(&self) -> bool {
        !self.awaits_trigger && (!self.rule.has_range || self.open_ranges > 0)
    }

    fn watches_every_kernel(&self) -> bool {
        (self.rule.watches_all && self.is_listening()) || self.wants_next_frame()
    }

    fn wants_next_frame(&self) -> bool {
        let is_listed = self.next_wanted(self.boundaries) == Some(self.boundaries);
        self.rule.takes == Takes::Frames && (is_listed || self.next_frame_is_triggered)
    }

    fn ends_frames(&self, kernel: KernelSerial) -> bool {
        self.rule.takes == Takes::Frames && matches!(self.kernels.get(&kernel), Some(Some(_)))
    }

    /// How many dispatches of the kernel come before the next wanted one.
    fn distance_to_wanted(&self, kernel: KernelSerial) -> Option<u64> {
        let next = (*self.kernels.get(&kernel)?)? + 1;
        let counts_dispatches = self.rule.takes != Takes::Frames && self.is_listening();
        self.next_wanted(next).filter(|_| counts_dispatches).map(|wanted| wanted - next)
    }

    /// The lowest wanted number that is at least `from`.
    fn next_wanted(&self, from: u64) -> Option<u64> {
        let remaining = self.rule.numbers.iter().filter(|range| *range.end() >= from);
        remaining.map(|range| from.max(*range.start())).min()
    }

    /// What a retry repeats: the kernel, or any frame.
    fn retry_key(&self, gpu: GpuId, kernel: KernelSerial) -> (GpuId, Option<KernelSerial>) {
        (gpu, (self.rule.takes != Takes::Frames).then_some(kernel))
    }

    /// The window for which the kernel's next dispatch would stand by.
    fn undecided_window(
        &self,
        gpu: GpuId,
        kernel: KernelSerial,
        commons: &Commons,
    ) -> Option<WindowId> {
        let &(window, standbys_left) = self.standbys.get(&self.retry_key(gpu, kernel))?;
        (standbys_left > 0 && commons.retries.contains_key(&window)).then_some(window)
    }

    fn frame_stands_by(&self, gpu: GpuId, commons: &Commons) -> bool {
        // Frames are retried whatever their kernels.
        self.rule.takes == Takes::Frames
            && self.undecided_window(gpu, KernelSerial(0), commons).is_some()
    }
}
