//! One compute unit: gives its waves their turns, and keeps their barriers.

use wavetap_sim_wave::{Context, Event, Launch, Program};

use super::Grid;
use super::cache::L2;
use super::probe::Probe;
use super::resident::{Current, Group, Owner, Resident};
use super::resources::{Resources, SIMDS, SLOTS, slots_of};
use super::timing::{self, ISSUE, Outstanding, Pipes, Request, Schedule};
use crate::counters::{Quantity, Tally, UNITS_PER_ENGINE};
use crate::gpu::Clock;
use crate::processor::Halt;
use crate::random::Random;
use crate::sampler::{Glimpse, Sampler};
use crate::trace::{Session, Slot};
use crate::{Host, Place, QueueId, Shape};

/// The turn of a slot that is empty, at a barrier or stopped.
const NEVER: u64 = u64::MAX;

#[derive(Debug)]
pub(super) struct Unit {
    pub place: Place,
    /// The engine's number within its XCC.
    pub local_engine: u32,
    /// By slot, the cycle at which its wave next acts.
    turns: [u64; SLOTS],
    /// The earliest of `turns`.
    next_turn: u64,
    waves: [Option<Box<Resident>>; SLOTS],
    groups: Vec<Option<Group>>,
    free: Resources,
    pipes: Pipes,
}

/// What a unit works with besides its own state.
pub(super) struct Surroundings<'a> {
    pub host: &'a mut dyn Host,
    pub program: &'a mut Program,
    pub clock: Clock,
    pub l2: &'a mut L2,
    pub random: &'a mut Random,
    pub session: Option<&'a mut Session>,
    pub tally: &'a mut Tally,
    pub sampler: Option<&'a mut Sampler>,
    pub grids: &'a mut [Grid],
    pub stopped: &'a mut Vec<(QueueId, Halt)>,
}

impl Unit {
    pub fn new(shape: &Shape, place: Place, lds_bytes: usize) -> Self {
        Self {
            place,
            local_engine: shape.topology.locate(place.engine).1,
            turns: [NEVER; SLOTS],
            next_turn: NEVER,
            waves: [const { None }; SLOTS],
            groups: Vec::new(),
            free: Resources::new(lds_bytes),
            pipes: Pipes::new(),
        }
    }

    pub fn is_active(&self) -> bool {
        self.next_turn != NEVER
    }

    /// Its row in the XCC's [`Tally`].
    pub fn row(&self) -> usize {
        self.local_engine as usize * UNITS_PER_ENGINE + self.place.unit as usize
    }

    /// Starts workgroup `id` if there is room for it.
    pub fn admit(
        &mut self,
        (owner, launch, id): (Owner, &Launch, [u32; 3]),
        mut session: Option<&mut Session>,
        tally: &mut Tally,
        cycle: u64,
    ) -> bool {
        let Some(members) = self.free.claim(launch, id) else { return false };
        let group = self.groups.iter().position(Option::is_none).unwrap_or_else(|| {
            self.groups.push(None);
            self.groups.len() - 1
        });
        self.groups[group] = Some(Group {
            owner,
            id,
            lds: vec![0; launch.lds_bytes()],
            vgprs_per_wave: launch.descriptor().vgprs(),
            sgprs_per_wave: launch.descriptor().sgprs(),
            members,
            running: members,
            waiting: 0,
        });
        for (at, index) in slots_of(members).zip(0..) {
            let place = self.place;
            let slot = Slot {
                unit: place.unit as u8,
                simd: (at % SIMDS) as u8,
                index: (at / SIMDS) as u8,
            };
            let start = cycle + ISSUE * u64::from(index);
            let mut wave = launch.wave(id, index);
            wave.xcc_id = place.xcc;
            wave.hw_id = u32::from(slot.index)
                | u32::from(slot.simd) << 4
                | place.unit << 8
                | place.array << 12
                | self.local_engine << 13
                | (group as u32 & 0xf) << 16;
            if owner.is_counted {
                tally.add(self.row(), Quantity::Waves, 1);
                tally.add(self.row(), Quantity::WorkItems, wave.exec().count_ones().into());
            }
            self.turns[at] = start + timing::LAUNCH;
            self.waves[at] = Some(Box::new(Resident {
                probe: session.as_mut().map(|it| Probe::start(it, place, slot, wave.pc(), start)),
                current: Current { step: None, exec: wave.exec(), since: start, done: start },
                wave,
                group,
                index,
                outstanding: Outstanding::default(),
                is_ending: false,
                exception: None,
                suspended_turn: None,
            }));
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

    /// Stops the waves of `queue` where they are, or lets them go on from `cycle`.
    pub fn suspend(&mut self, queue: QueueId, suspended: bool, cycle: u64) {
        for at in slots_of(self.slots_used_by(queue)) {
            let Some(resident) = &mut self.waves[at] else { continue };
            if suspended {
                resident
                    .suspended_turn
                    .get_or_insert(std::mem::replace(&mut self.turns[at], NEVER));
            } else if let Some(turn) = resident.suspended_turn.take() {
                self.turns[at] = turn.max(cycle);
            }
        }
        self.find_next_turn();
    }

    pub fn kill(&mut self, queue: QueueId, mut session: Option<&mut Session>, cycle: u64) {
        for at in slots_of(self.slots_used_by(queue)) {
            let probe = self.evict(at).and_then(|departure| departure.resident.probe);
            if let Some((probe, session)) = probe.zip(session.as_mut()) {
                probe.end(session, None, cycle);
            }
        }
        self.find_next_turn();
    }

    /// Each workgroup of `queue`, with its waves that have not ended.
    pub fn workgroups_of(&self, queue: QueueId) -> impl Iterator<Item = (&Group, Vec<&Resident>)> {
        let groups = self.groups.iter().flatten().filter(move |group| group.owner.queue == queue);
        groups.map(|group| {
            (group, slots_of(group.running).flat_map(|at| self.waves[at].as_deref()).collect())
        })
    }

    /// The waves in the last slot before `cycle`, to which the unit has run.
    pub fn glimpses(&self, cycle: u64) -> impl Iterator<Item = Glimpse<'_>> {
        let waves_on_unit = self.waves.iter().flatten().count() as u32;
        let live = self.waves.iter().flatten().filter(move |resident| {
            resident.suspended_turn.is_none() && resident.current.since < cycle
        });
        live.filter_map(move |resident| {
            let Resident { wave, current, .. } = &**resident;
            let Group { owner, id, .. } = self.groups[resident.group].as_ref()?;
            let step = current.step.as_ref().filter(|_| cycle <= current.done);
            Some(Glimpse {
                pc: step.map_or(wave.pc(), |step| step.pc),
                exec: if step.is_some() { current.exec } else { wave.exec() },
                workgroup: *id,
                wave_in_group: resident.index,
                xcc: wave.xcc_id,
                hw_id: wave.hw_id,
                correlation: u64::from(owner.queue.0) << 32 | u64::from(owner.ring_slot),
                waves_on_unit,
                step,
                is_issuing: cycle == current.done,
            })
        })
    }

    fn take_turn(&mut self, around: &mut Surroundings, at: usize, now: u64) {
        let row = self.row();
        let Some(resident) = self.waves[at].as_deref_mut() else { return };
        let Resident { wave, outstanding, probe, current, .. } = resident;
        let Some(group) = &mut self.groups[resident.group] else { return };
        let is_counted = around.tally.is_running && group.owner.is_counted;
        if is_counted {
            around.tally.add(row, Quantity::WaveQuads, (current.done - current.since) / ISSUE);
        }
        if let Some(Sampler { residency: Some(residency), .. }) = around.sampler
            && let Some(step) = current.step
        {
            *residency.entry(step.pc).or_default() += current.done - current.since;
        }
        if resident.is_ending {
            return self.retire(around, at, now);
        }

        let exec = wave.exec();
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
                resident.exception = Some(exception.clone());
                return around.stopped.push((group.owner.queue, exception.into()));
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
            tally: around.tally,
            row,
            is_counted,
        });
        if is_counted {
            around.tally.add_instruction(row, &step, exec.count_ones(), issue - now);
        }
        if let (Some(probe), Some(session)) = (probe, &mut around.session) {
            probe.execute(session, &step, [now, issue], wave.pc());
        }
        *current = Current { step: Some(step), exec, since: current.done, done: issue + ISSUE };
        self.turns[at] = next;
        match step.event {
            Event::Barrier => {
                group.waiting |= 1 << at;
                current.done = NEVER;
            }
            Event::End => {
                group.running &= !(1 << at);
                current.done = outstanding.drain(next);
                resident.is_ending = true;
            }
            _ => return,
        }
        self.turns[at] = current.done;
        if group.waiting == group.running {
            let released = std::mem::take(&mut group.waiting);
            self.open_barrier(around, released, next, is_counted);
        }
    }

    fn open_barrier(
        &mut self,
        around: &mut Surroundings,
        slots: u32,
        cycle: u64,
        is_counted: bool,
    ) {
        let row = self.row();
        for at in slots_of(slots) {
            let Some(Resident { probe, current, .. }) = self.waves[at].as_deref_mut() else {
                continue;
            };
            current.done = cycle + ISSUE;
            self.turns[at] = current.done;
            if is_counted {
                around.tally.add(row, Quantity::WaitQuads, (cycle - current.since) / ISSUE);
            }
            if let (Some(probe), Some(session)) = (probe, &mut around.session) {
                probe.leave_barrier(session, cycle);
            }
        }
    }

    fn retire(&mut self, around: &mut Surroundings, at: usize, now: u64) {
        let Some(Departure { resident, owner, was_last }) = self.evict(at) else { return };
        if let (Some(probe), Some(session)) = (resident.probe, &mut around.session) {
            probe.end(session, Some(around.host), now);
        }
        if let Some(grid) = around.grids.iter_mut().find(|grid| grid.owner == owner) {
            grid.waves += 1;
            grid.instructions += resident.wave.executed();
            grid.end_cycle = grid.end_cycle.max(now);
            grid.placement.unfinished -= u64::from(was_last);
        }
    }

    /// Frees a slot, and with a workgroup's last wave its LDS.
    fn evict(&mut self, at: usize) -> Option<Departure> {
        let resident = self.waves[at].take()?;
        let group = self.groups[resident.group].as_mut()?;
        self.turns[at] = NEVER;
        self.free.release_wave(at, group.vgprs_per_wave);
        group.members &= !(1 << at);
        let (owner, was_last) = (group.owner, group.members == 0);
        if was_last {
            self.free.lds_bytes += group.lds.len();
            self.groups[resident.group] = None;
        }
        Some(Departure { resident, owner, was_last })
    }

    fn find_next_turn(&mut self) {
        self.next_turn = self.turns.into_iter().fold(NEVER, u64::min);
    }

    fn slots_used_by(&self, queue: QueueId) -> u32 {
        let groups = self.groups.iter().flatten().filter(|group| group.owner.queue == queue);
        groups.map(|group| group.members).sum()
    }
}

struct Departure {
    resident: Box<Resident>,
    owner: Owner,
    /// It was the last wave of its workgroup.
    was_last: bool,
}
