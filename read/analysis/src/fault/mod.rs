//! Explains a GPU crash from the waves that the driver saved.
//!
//! [`Saved::read`] gets a capture's faults ready; [`Saved::explain`] finds the waves at fault and
//! groups them by where they stopped.

mod access;
mod calls;
mod listing;
mod memory;
mod stack;

use std::collections::{BTreeMap, HashSet};

pub use access::AccessKind;
use calls::Unwinder;
pub use listing::Line;
use listing::Loaded;
pub use memory::{Relation, Whereabouts};
pub use stack::StackOverflow;
use wavetap_capture::{Bytes, Capture, Dispatch, Fault, FaultCause, SavedQueue};
use wavetap_hw::save::Layout;
pub use wavetap_hw::save::{Stop, Wave};

/// A capture's faults, with their bytes at hand.
pub struct Saved<'c> {
    capture: &'c Capture,
    /// For each fault.
    states: Vec<Bytes>,
    elves: BTreeMap<u64, Bytes>,
    unreadable: Vec<String>,
}

/// All the faults of one process, as one story.
#[derive(Default)]
pub struct Explanation<'a> {
    pub events: Vec<Event<'a>>,
    /// The one that the first event is about comes first.
    pub sites: Vec<Site<'a>>,
    /// Waves that were saved too, and did nothing wrong.
    pub innocent_waves: u64,
    pub missing: Vec<String>,
}

/// One report from the runtime.
pub struct Event<'a> {
    pub fault: &'a Fault,
    /// For a memory fault.
    pub whereabouts: Option<Whereabouts>,
    /// That of the waves at fault, which then explains a bad address better than the runtime does.
    pub stack_overflow: Option<StackOverflow>,
    /// The dispatch whose packet was refused.
    pub refused: Option<&'a Dispatch>,
    /// Where no wave and no packet is known to be at fault: what may have been running.
    pub candidates: Vec<&'a Dispatch>,
}

/// Waves that stopped at the same instruction, by the same calls and for the same reason.
pub struct Site<'a> {
    pub stop: Stop,
    pub id: Option<crate::KernelId>,
    /// Mangled.
    pub kernel: Option<String>,
    /// The instructions that can be the cause, the likeliest first.
    pub causes: Vec<Line>,
    /// The calls that led there from the kernel, the innermost first, as far as they are known.
    pub callers: Vec<Line>,
    /// The instructions around the saved PC.
    pub listing: Vec<Line>,
    /// The saved PC as an ELF address, if it lies in a code object.
    pub vaddr: Option<u64>,
    pub access: Option<AccessKind>,
    /// The lowest address on the faulting page that the first cause makes of a wave's registers.
    pub address: Option<u64>,
    /// Set if the first wave's stack had outgrown its scratch memory.
    pub stack_overflow: Option<StackOverflow>,
    pub waves: Vec<Culprit<'a>>,
}

pub struct Culprit<'a> {
    pub gpu: u32,
    pub dispatch: Option<&'a Dispatch>,
    /// Whether the wave's workgroup and its place in it can be believed.
    pub is_placed: bool,
    pub wave: Wave<'a>,
}

impl<'c> Saved<'c> {
    pub fn read(capture: &'c Capture) -> Self {
        let mut unreadable = Vec::new();
        let mut read = |blob: &wavetap_capture::Blob| {
            blob.read().map_err(|error| unreadable.push(error.to_string())).ok()
        };
        let states = capture
            .faults
            .iter()
            .map(|saved| read(&saved.state).unwrap_or_else(|| Vec::new().into()));
        let states = states.collect();
        let ids = capture.faults.iter().flat_map(|saved| &saved.fault.code_objects);
        let elves =
            ids.filter_map(|id| Some((*id, read(&capture.code.get(id)?.contents)?))).collect();
        Self { capture, states, elves, unreadable }
    }

    pub fn explain(&self) -> Explanation<'_> {
        let mut story = Explanation { missing: self.unreadable.clone(), ..Explanation::default() };
        let code: Vec<_> = self
            .elves
            .iter()
            .filter_map(|(id, elf)| Loaded::new(&self.capture.code[id].object, elf))
            .collect();
        let faults = || self.capture.faults.iter().map(|saved| &saved.fault);

        // A queue stays stopped after its fault, so every later record has its waves again.
        let (mut groups, mut told) = (BTreeMap::<_, Vec<Culprit>>::new(), HashSet::new());
        for (fault, state) in faults().zip(&self.states) {
            story.missing.extend_from_slice(&fault.missing);
            story.innocent_waves = 0;
            for queue in &fault.queues {
                let (guilty, innocent): (Vec<_>, Vec<_>) = self
                    .waves_of(queue, state, &mut story.missing)
                    .into_iter()
                    .partition(|wave| wave.stop().is_some());
                story.innocent_waves += innocent.len() as u64;
                if guilty.is_empty() || !told.insert((queue.gpu, queue.id, queue.ring)) {
                    continue;
                }
                let mut unwinder = Unwinder::new(&code, fault, queue.gpu);
                for (wave, stop) in guilty.into_iter().filter_map(|wave| Some((wave, wave.stop()?)))
                {
                    let holder = Loaded::holding(&code, fault, queue.gpu, wave.pc);
                    let dispatch = dispatch_of(queue, &wave);
                    let kernel = holder.and_then(|holder| holder.kernel_at(wave.stopped_at()));
                    let kernel = kernel.or(dispatch.and_then(Dispatch::symbol));
                    let dispatch = dispatch.filter(|dispatch| dispatch.symbol() == kernel);
                    let (is_placed, dispatch) =
                        (dispatch.is_some(), dispatch.or_else(|| only_dispatch(queue, kernel?)));
                    let place = holder.map_or(wave.pc, |holder| holder.vaddr(wave.pc));
                    let calls = unwinder.calls(&wave).into_iter();
                    let callers: Vec<_> = calls.filter_map(|call| unwinder.line(call)).collect();
                    groups.entry((kernel, place, stop, callers)).or_default().push(Culprit {
                        gpu: queue.gpu,
                        dispatch,
                        is_placed,
                        wave,
                    });
                }
            }
        }

        for ((kernel, _, stop, callers), mut waves) in groups {
            waves.sort_by_key(|Culprit { gpu, dispatch, wave, .. }| {
                let [x, y, z] = wave.workgroup;
                (*gpu, dispatch.map(|dispatch| dispatch.id), [z, y, x], wave.wave_in_group)
            });
            let holder = faults()
                .find_map(|fault| Loaded::holding(&code, fault, waves[0].gpu, waves[0].wave.pc));
            story.sites.push(Site { callers, ..Site::new(stop, kernel, waves, holder, faults()) });
        }
        story.events = faults().map(|fault| self.event(fault, &story.sites)).collect();
        if let Some(first) = story.events.first() {
            story.sites.sort_by_key(|site| (site.address.is_none(), !site.concerns(first.fault)));
        }
        let mut seen = HashSet::new();
        story.missing.retain(|text| seen.insert(text.clone()));
        story
    }

    fn waves_of<'a>(
        &self,
        queue: &SavedQueue,
        state: &'a [u8],
        missing: &mut Vec<String>,
    ) -> Vec<Wave<'a>> {
        let target = self.capture.gpus.get(&queue.gpu).map_or("GPU", |gpu| &gpu.target);
        let mut waves = Vec::new();
        for area in &queue.areas {
            let parts = state.get(area.control_stack.clone()).zip(state.get(area.waves.clone()));
            match (Layout::of(target), parts) {
                (None, _) => {
                    missing.push(format!("this release cannot read the saved waves of a {target}"))
                }
                (_, None) => {
                    missing.push("the capture has lost some of the saved waves".to_owned())
                }
                (Some(layout), Some((stack, records))) => {
                    let (read, damage) = layout.waves(stack, records);
                    waves.extend(read);
                    missing.extend(damage.map(|damage| {
                        format!("a save area of GPU {} is damaged: {damage}", queue.gpu)
                    }));
                }
            }
        }
        waves
    }

    fn event<'a>(&'a self, fault: &'a Fault, sites: &[Site]) -> Event<'a> {
        let is_concerned = |queue: &&SavedQueue| match fault.cause {
            FaultCause::Queue { queue: id, .. } => queue.id == id,
            _ => queue.gpu == fault.gpu,
        };
        let queued =
            || fault.queues.iter().filter(is_concerned).flat_map(|queue| &queue.dispatches);
        let next = queued().find(|queued| queued.is_next).map(|queued| &queued.dispatch);
        let own_sites = || sites.iter().filter(|site| site.concerns(fault));
        // A refused packet that is known and is no dispatch has no kernel to blame.
        let is_explained = own_sites().next().is_some()
            || fault.cause.is_refused_packet() && queued().all(|queued| queued.slot.is_some());
        let candidates = queued()
            .map(|queued| &queued.dispatch)
            .filter(|dispatch| !is_explained && dispatch.symbol().is_some());
        let exact = own_sites().filter_map(|site| site.address).min();
        let bad_access = own_sites().find(|site| matches!(site.stop, Stop::Memory | Stop::Address));
        Event {
            fault,
            stack_overflow: bad_access.and_then(|site| site.stack_overflow.clone()),
            whereabouts: Whereabouts::of(fault, exact, self.capture),
            refused: next.filter(|_| fault.cause.is_refused_packet()),
            candidates: candidates.collect(),
        }
    }
}

/// Only if the wave's place fits it.
fn dispatch_of<'a>(queue: &'a SavedQueue, wave: &Wave) -> Option<&'a Dispatch> {
    let queued = queue.dispatches.iter().find(|queued| queued.slot == Some(wave.ring_slot));
    let dispatch = &queued.filter(|_| !queue.waves_are_unplaced)?.dispatch;
    let fits = |axis: usize| {
        u64::from(wave.workgroup[axis]) * u64::from(dispatch.workgroup[axis])
            < dispatch.grid[axis].into()
    };
    (0..3).all(fits).then_some(dispatch)
}

fn only_dispatch<'a>(queue: &'a SavedQueue, kernel: &str) -> Option<&'a Dispatch> {
    let all = queue.dispatches.iter().map(|queued| &queued.dispatch);
    let mut same = all.filter(|dispatch| dispatch.symbol() == Some(kernel));
    same.next().filter(|_| same.next().is_none())
}

impl<'a> Site<'a> {
    fn new<'f>(
        stop: Stop,
        kernel: Option<&str>,
        waves: Vec<Culprit<'a>>,
        holder: Option<&Loaded>,
        faults: impl Iterator<Item = &'f Fault>,
    ) -> Self {
        let in_code = holder.and_then(|holder| holder.kernel_id_at(waves[0].wave.stopped_at()));
        let mut site = Self {
            stop,
            id: in_code.or(waves[0].dispatch.and_then(|dispatch| dispatch.kernel_id)),
            kernel: kernel.map(str::to_owned),
            causes: Vec::new(),
            callers: Vec::new(),
            listing: Vec::new(),
            vaddr: holder.map(|holder| holder.vaddr(waves[0].wave.pc)),
            access: None,
            address: None,
            stack_overflow: holder.and_then(|holder| StackOverflow::of(&waves[0], holder)),
            waves,
        };
        let pages: Vec<_> = faults
            .filter_map(|fault| match fault.cause {
                FaultCause::Memory { address, .. } => Some((fault.gpu, memory::page(address))),
                _ => None,
            })
            .collect();
        let is_faulting = |gpu, address| pages.contains(&(gpu, memory::page(address)));
        let Culprit { gpu, wave, .. } = site.waves[0];
        if stop == Stop::Memory && is_faulting(gpu, wave.pc) {
            (site.access, site.address) = (Some(AccessKind::Execute), Some(wave.pc));
            return site;
        }
        let Some((holder, vaddr)) = holder.zip(site.vaddr) else { return site };

        let stopped_at = holder.vaddr(wave.stopped_at());
        let function = holder.function_at(stopped_at);
        let mut causes: Vec<_> = match stop {
            Stop::Memory | Stop::Address => access::outstanding(&function, vaddr),
            _ => function.iter().copied().filter(|&(found, _)| found == stopped_at).collect(),
        };
        let confirmed = causes.iter().enumerate().find_map(|(index, (_, instruction))| {
            let touched = site.waves.iter().flat_map(|culprit| {
                access::addresses(instruction, &culprit.wave)
                    .into_iter()
                    .filter(|&address| is_faulting(culprit.gpu, address))
            });
            Some((index, touched.min()?))
        });
        if let Some((index, address)) = confirmed {
            (causes, site.address) = (vec![causes[index]], Some(address));
        }
        let kinds: HashSet<_> =
            causes.iter().map(|(_, instruction)| AccessKind::of(instruction)).collect();
        site.access = kinds.iter().copied().next().flatten().filter(|_| kinds.len() == 1);
        site.listing = holder.lines(listing::around(&function, vaddr));
        site.causes = holder.lines(&causes);
        site
    }

    /// Whether its waves are what the runtime reported as `fault`.
    fn concerns(&self, fault: &Fault) -> bool {
        let is_memory = self.stop == Stop::Memory;
        self.waves.iter().filter(|culprit| culprit.gpu == fault.gpu).any(|culprit| {
            match fault.cause {
                FaultCause::Memory { .. } => is_memory,
                FaultCause::Queue { queue, .. } => {
                    !is_memory
                        && !fault.cause.is_refused_packet()
                        && culprit.dispatch.is_none_or(|dispatch| dispatch.queue == queue)
                }
                FaultCause::Reset { .. } | FaultCause::Unknown => true,
            }
        })
    }
}
