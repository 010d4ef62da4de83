//! One compute unit: four SIMDs of eight wave slots, its LDS and its barriers.

use wavetap_sim_wave::{Context, Event, Launch, Program, Wave};

use super::Grid;
use super::cache::Cache;
use super::probe::Probe;
use super::timing::{self, ISSUE, Outstanding, Pipes, Request, Schedule};
use crate::gpu::Clock;
use crate::processor::Halt;
use crate::random::Random;
use crate::trace::{Session, Slot};
use crate::{Host, Place, QueueId, Shape};

const SIMDS: usize = 4;
const SLOTS_PER_SIMD: usize = 8;
const SLOTS: usize = SIMDS * SLOTS_PER_SIMD;
const VGPRS_PER_SIMD: u32 = 512;
/// The turn of a slot that is empty, at a barrier or frozen.
const NEVER: u64 = u64::MAX;

#[derive(Debug)]
pub(super) struct Unit {
    pub place: Place,
    /// The engine's number within its XCC.
    local_engine: u32,
    /// By slot, the cycle at which its wave next acts.
    turns: [u64; SLOTS],
    /// The earliest of `turns`.
    next_turn: u64,
    waves: [Option<Box<Resident>>; SLOTS],
    groups: Vec<Option<Group>>,
    free: Resources,
    pipes: Pipes,
}

#[derive(Clone, Copy, Debug)]
struct Resources {
    /// By SIMD, a bit for each free slot.
    slots: [u8; SIMDS],
    vgprs: [u32; SIMDS],
    lds_bytes: usize,
    /// The SIMD to try first.
    cursor: usize,
}

#[derive(Debug)]
struct Resident {
    wave: Wave,
    /// Its index in [`Unit::groups`].
    group: usize,
    outstanding: Outstanding,
    probe: Option<Probe>,
    /// It has executed `s_endpgm`, and waits for its stores.
    is_ending: bool,
}

#[derive(Debug)]
struct Group {
    queue: QueueId,
    /// The dispatch packet's number in the queue.
    dispatch: u64,
    lds: Vec<u8>,
    vgprs_per_wave: u32,
    /// Bits by slot: the waves that are resident, those that have not ended, and those at the
    /// barrier.
    members: u32,
    running: u32,
    waiting: u32,
}

/// What a unit works with besides its own state.
pub(super) struct Surroundings<'a> {
    pub host: &'a mut dyn Host,
    pub program: &'a mut Program,
    pub clock: Clock,
    pub l2: &'a mut Cache,
    pub random: &'a mut Random,
    pub session: Option<&'a mut Session>,
    pub grids: &'a mut [Grid],
    pub stopped: &'a mut Vec<(QueueId, Halt)>,
}

/// Whether an empty unit has the registers for a workgroup.
pub(super) fn can_ever_hold(launch: &Launch) -> bool {
    let waves_per_simd = launch.waves_in([0; 3]).div_ceil(SIMDS as u32);
    waves_per_simd * launch.descriptor().vgprs() <= VGPRS_PER_SIMD
}

impl Unit {
    pub fn new(shape: &Shape, place: Place, lds_bytes: usize) -> Self {
        let (slots, vgprs) = ([u8::MAX; SIMDS], [VGPRS_PER_SIMD; SIMDS]);
        Self {
            place,
            local_engine: shape.topology.locate(place.engine).1,
            turns: [NEVER; SLOTS],
            next_turn: NEVER,
            waves: [const { None }; SLOTS],
            groups: Vec::new(),
            free: Resources { slots, vgprs, lds_bytes, cursor: 0 },
            pipes: Pipes::new(),
        }
    }

    pub fn is_active(&self) -> bool {
        self.next_turn != NEVER
    }

    /// Starts workgroup `id` if there is room for it.
    pub fn admit(
        &mut self,
        queue: QueueId,
        launch: &Launch,
        id: [u32; 3],
        mut session: Option<&mut Session>,
        cycle: u64,
    ) -> bool {
        let Some(members) = self.free.claim(launch, id) else { return false };
        let group = self.groups.iter().position(Option::is_none).unwrap_or_else(|| {
            self.groups.push(None);
            self.groups.len() - 1
        });
        self.groups[group] = Some(Group {
            queue,
            dispatch: launch.dispatch().dispatch_id,
            lds: vec![0; launch.lds_bytes()],
            vgprs_per_wave: launch.descriptor().vgprs(),
            members,
            running: members,
            waiting: 0,
        });
        for (at, index) in slots_of(members).zip(0..) {
            let (place, slot) = (self.place, self.slot(at));
            let start = cycle + ISSUE * u64::from(index);
            let mut wave = launch.wave(id, index);
            wave.xcc_id = place.xcc;
            wave.hw_id = u32::from(slot.index)
                | u32::from(slot.simd) << 4
                | place.unit << 8
                | place.array << 12
                | self.local_engine << 13
                | (group as u32 & 0xf) << 16;
            let probe = session.as_mut().map(|it| Probe::start(it, place, slot, wave.pc(), start));
            let outstanding = Outstanding::default();
            let resident = Resident { wave, group, outstanding, probe, is_ending: false };
            self.waves[at] = Some(Box::new(resident));
            self.turns[at] = start + timing::LAUNCH;
        }
        self.find_next_turn();
        true
    }

    /// Gives each wave its turns before cycle `end`.
    pub fn run(&mut self, around: &mut Surroundings, end: u64) {
        while self.next_turn < end {
            let now = self.next_turn;
            for at in 0..SLOTS {
                if self.turns[at] == now {
                    self.take_turn(around, at, now);
                }
            }
            self.find_next_turn();
        }
    }

    pub fn freeze(&mut self, queue: QueueId) {
        slots_of(self.slots_used_by(queue)).for_each(|at| self.turns[at] = NEVER);
        self.find_next_turn();
    }

    pub fn kill(&mut self, queue: QueueId, mut session: Option<&mut Session>, cycle: u64) {
        for at in slots_of(self.slots_used_by(queue)) {
            let probe = self.evict(at).and_then(|(resident, _)| resident.probe);
            if let Some((probe, session)) = probe.zip(session.as_mut()) {
                probe.end(session, None, cycle);
            }
        }
        self.find_next_turn();
    }

    fn take_turn(&mut self, around: &mut Surroundings, at: usize, now: u64) {
        let Some(resident) = self.waves[at].as_deref_mut() else { return };
        if resident.is_ending {
            return self.retire(around, at, now);
        }
        let Resident { wave, outstanding, probe, group: group_index, .. } = resident;
        let Some(group) = &mut self.groups[*group_index] else { return };
        let mut context = Context {
            program: around.program,
            memory: around.host,
            lds: &mut group.lds,
            cycle: now,
            realtime: around.clock.at(now).realtime(),
        };
        let step = match wave.step(&mut context) {
            Ok(step) => step,
            Err(exception) => {
                self.turns[at] = NEVER;
                return around.stopped.push((group.queue, exception.into()));
            }
        };
        let Schedule { issue, next } = self.pipes.schedule(Request {
            now,
            simd: at % SIMDS,
            step: &step,
            accesses: wave.accesses(),
            outstanding,
            l2: around.l2,
            random: around.random,
        });
        if let (Some(probe), Some(session)) = (probe, &mut around.session) {
            probe.execute(session, &step, [now, issue], wave.pc());
        }
        self.turns[at] = next;
        match step.event {
            Event::Barrier => {
                group.waiting |= 1 << at;
                self.turns[at] = NEVER;
            }
            Event::End => {
                group.running &= !(1 << at);
                self.turns[at] = outstanding.drain(next);
                resident.is_ending = true;
            }
            _ => return,
        }
        if group.waiting == group.running {
            let released = std::mem::take(&mut group.waiting);
            self.open_barrier(around, released, next);
        }
    }

    fn open_barrier(&mut self, around: &mut Surroundings, released: u32, cycle: u64) {
        for at in slots_of(released) {
            self.turns[at] = cycle + ISSUE;
            let probe = self.waves[at].as_mut().and_then(|resident| resident.probe.as_mut());
            if let (Some(probe), Some(session)) = (probe, &mut around.session) {
                probe.leave_barrier(session, cycle);
            }
        }
    }

    fn retire(&mut self, around: &mut Surroundings, at: usize, now: u64) {
        let Some((resident, left)) = self.evict(at) else { return };
        if let (Some(probe), Some(session)) = (resident.probe, &mut around.session) {
            probe.end(session, Some(around.host), now);
        }
        let is_owner = |grid: &&mut Grid| (grid.queue, grid.index) == (left.queue, left.dispatch);
        if let Some(grid) = around.grids.iter_mut().find(is_owner) {
            grid.waves += 1;
            grid.instructions += resident.wave.executed();
            grid.end_cycle = grid.end_cycle.max(now);
            grid.resident_groups -= u32::from(left.was_last);
        }
    }

    /// Frees a slot, and with a workgroup's last wave its LDS.
    fn evict(&mut self, at: usize) -> Option<(Box<Resident>, Departure)> {
        let resident = self.waves[at].take()?;
        let group = self.groups[resident.group].as_mut()?;
        self.turns[at] = NEVER;
        self.free.slots[at % SIMDS] |= 1 << (at / SIMDS);
        self.free.vgprs[at % SIMDS] += group.vgprs_per_wave;
        group.members &= !(1 << at);
        let was_last = group.members == 0;
        let departure = Departure { queue: group.queue, dispatch: group.dispatch, was_last };
        if was_last {
            self.free.lds_bytes += group.lds.len();
            self.groups[resident.group] = None;
        }
        Some((resident, departure))
    }

    fn find_next_turn(&mut self) {
        self.next_turn = self.turns.into_iter().fold(NEVER, u64::min);
    }

    fn slots_used_by(&self, queue: QueueId) -> u32 {
        let groups = self.groups.iter().flatten().filter(|group| group.queue == queue);
        groups.map(|group| group.members).sum()
    }

    fn slot(&self, at: usize) -> Slot {
        Slot { unit: self.place.unit as u8, simd: (at % SIMDS) as u8, index: (at / SIMDS) as u8 }
    }
}

/// The workgroup that a wave has left.
struct Departure {
    queue: QueueId,
    dispatch: u64,
    was_last: bool,
}

impl Resources {
    /// Takes all that a workgroup needs, or nothing. Returns a bit for each slot taken.
    fn claim(&mut self, launch: &Launch, id: [u32; 3]) -> Option<u32> {
        let mut left = *self;
        left.lds_bytes = left.lds_bytes.checked_sub(launch.lds_bytes())?;
        let vgprs = launch.descriptor().vgprs();
        let mut taken = 0;
        for _ in 0..launch.waves_in(id) {
            let mut simds = (0..SIMDS).map(|offset| (left.cursor + offset) % SIMDS);
            let simd = simds.find(|&simd| left.slots[simd] != 0 && left.vgprs[simd] >= vgprs)?;
            let slot = left.slots[simd].trailing_zeros() as usize;
            left.slots[simd] &= !(1 << slot);
            left.vgprs[simd] -= vgprs;
            left.cursor = simd + 1;
            taken |= 1 << (slot * SIMDS + simd);
        }
        *self = left;
        Some(taken)
    }
}

fn slots_of(mask: u32) -> impl Iterator<Item = usize> {
    (0..SLOTS).filter(move |at| mask >> at & 1 == 1)
}
