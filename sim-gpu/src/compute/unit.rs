//! One compute unit: takes in workgroups, runs and stops their waves, and shows them to samplers.

use wavetap_sim_wave::Launch;

use super::probe::Probe;
use super::resident::{Executor, Group, Moment, Occupant, Owner, Resident};
use super::resources::{Resources, SIMDS, slots_of};
use super::timing::{FIRST_INSTRUCTION, ISSUE, Pipes};
use super::turns::{NEVER, Turns};
use super::waves::{Surroundings, Waves};
use crate::clock::Clock;
use crate::counters::{EventCounts, Quantity, UNITS_PER_ENGINE};
use crate::sampler::Glimpse;
use crate::trace::{Session, Slot};
use crate::{Memory, QueueId, Shape, UnitPosition};

#[derive(Debug)]
pub(super) struct Unit {
    pub place: UnitPosition,
    /// The engine's number within its XCC.
    pub local_engine: u32,
    turns: Turns,
    waves: Waves,
}

/// A workgroup that looks for a unit.
pub(super) struct Arrival<'a> {
    pub owner: Owner,
    pub launch: &'a Launch,
    pub id: [u32; 3],
    pub clock: Clock,
    /// Whether no workgroup of its dispatch has started on this shader engine yet.
    pub is_first_on_engine: bool,
}

impl Unit {
    pub fn new(shape: &Shape, place: UnitPosition, lds_bytes: usize) -> Self {
        let local_engine = shape.topology.locate(place.engine).1;
        let waves = Waves {
            row: local_engine as usize * UNITS_PER_ENGINE + place.unit as usize,
            occupants: Vec::new(),
            groups: Vec::new(),
            free: Resources::new(lds_bytes),
            pipes: Pipes::default(),
            postponed: Vec::new(),
        };
        Self { place, local_engine, turns: Turns::new(), waves }
    }

    pub fn is_active(&self) -> bool {
        self.turns.earliest() != NEVER
    }

    pub fn has_turn_before(&self, cycle: u64) -> bool {
        self.turns.earliest() < cycle
    }

    /// Its row in the XCC's [`EventCounts`].
    pub fn row(&self) -> usize {
        self.waves.row
    }

    /// Starts the workgroup if there is room for it.
    pub fn admit(
        &mut self,
        &Arrival { owner, launch, id, clock, is_first_on_engine }: &Arrival,
        memory: &mut dyn Memory,
        executor: &mut Executor,
        mut session: Option<&mut Session>,
        event_counts: &mut EventCounts,
    ) -> bool {
        let Some(members) = self.waves.free.claim(launch, id) else { return false };
        let number = self.waves.groups.iter().position(Option::is_none).unwrap_or_else(|| {
            self.waves.groups.push(None);
            self.waves.groups.len() - 1
        });
        let mut group = Group {
            owner,
            id,
            lds: vec![0; launch.lds_bytes()],
            vgprs_per_wave: launch.vgprs(),
            sgprs_per_wave: launch.sgprs(),
            members,
            running: members,
            waiting: 0,
            latest_arrival: 0,
        };
        for (at, index) in slots_of(members).zip(0..) {
            let start = clock.cycle + ISSUE * u64::from(index);
            let mut resident = executor.take_spare();
            resident.index = index;
            let wave = &mut resident.wave;
            launch.restart(wave, id, index);
            (wave.xcc_id, wave.hw_id) = (self.place.xcc, self.hw_id(at, number));
            if owner.is_counted {
                let (row, lanes) = (self.row(), wave.exec().count_ones());
                event_counts.add(row, Quantity::Workgroups, (index == 0).into());
                event_counts.add(row, Quantity::Waves, 1);
                event_counts.add(row, Quantity::RegisterBusCycles, ISSUE / 2);
                event_counts.add(row, Quantity::WavesWithAllLanes, (lanes == 64).into());
                event_counts.add(row, Quantity::WorkItems, lanes.into());
            }
            let (place, slot) = (self.place, self.slot(at));
            if at >= self.waves.occupants.len() {
                self.waves.occupants.resize_with(at + 1, Occupant::default);
            }
            if is_first_on_engine
                && index == 0
                && let Some(session) = &mut session
            {
                super::probe::announce(session, launch, wave.pc(), start);
            }
            let occupant = &mut self.waves.occupants[at];
            occupant.probe =
                session.as_mut().map(|it| Probe::start(it, place, slot, wave.pc(), start));
            occupant.resident = Some(resident);
            occupant.outstanding.clear();
            occupant.code_block = u64::MAX;
            occupant.is_counted = owner.is_counted;
            (occupant.group, occupant.index, occupant.executed) = (number, index, 0);
            (occupant.since, occupant.done) = (start, start);
            // A short wave is over with this, and the next gets its registers. If the first
            // instruction fails, it does so again in its turn.
            let first_turn = clock.at(start + FIRST_INSTRUCTION);
            let _ = executor.advance(memory, occupant, &mut group.lds, first_turn);
            self.turns.start(at, first_turn.cycle);
        }
        self.waves.groups[number] = Some(group);
        true
    }

    /// Gives each wave its turns before cycle `end`.
    pub fn run(&mut self, around: &mut Surroundings, end: u64) {
        let waves = &mut self.waves;
        slots_of(self.turns.before(end)).for_each(|at| waves.occupants[at].warm());
        let is_watched = around.event_counts.is_running
            || around.sampler.is_some()
            || around.session.as_ref().is_some_and(|session| session.watches(self.place));
        self.turns
            .run(end, |agenda, at, now| waves.take_turn(around, agenda, (at, now), is_watched));
        while let Some((at, cycle)) = waves.postponed.pop() {
            self.turns.start(at, cycle);
        }
    }

    /// Stops the waves of `queue` where they are, or lets them go on from `cycle`.
    pub fn suspend(&mut self, queue: QueueId, suspended: bool, cycle: u64) {
        for at in slots_of(self.slots_used_by(queue)) {
            let suspended_turn = &mut self.waves.occupants[at].suspended_turn;
            if suspended {
                suspended_turn.get_or_insert(self.turns.replace(at, NEVER));
            } else if let Some(turn) = suspended_turn.take() {
                self.turns.replace(at, turn.max(cycle));
            }
        }
    }

    pub fn kill(&mut self, queue: QueueId, mut session: Option<&mut Session>, cycle: u64) {
        for at in slots_of(self.slots_used_by(queue)) {
            self.turns.replace(at, NEVER);
            self.waves.evict(at);
            let occupant = &mut self.waves.occupants[at];
            (occupant.resident, occupant.suspended_turn) = (None, None);
            if let Some((probe, session)) = occupant.probe.take().zip(session.as_mut()) {
                probe.end(session, cycle);
            }
        }
    }

    /// Each workgroup of `queue`, with its waves that have not ended.
    pub fn workgroups_of(&self, queue: QueueId) -> impl Iterator<Item = (&Group, Vec<&Resident>)> {
        let resident = |at: usize| self.waves.occupants[at].resident.as_deref();
        let groups = self.groups().filter(move |group| group.owner.queue == queue);
        groups.map(move |group| (group, slots_of(group.members).filter_map(resident).collect()))
    }

    /// The waves in the last slot before `cycle`, to which the unit has run.
    pub fn glimpses(&self, cycle: u64) -> impl Iterator<Item = Glimpse<'_>> {
        let occupied: u32 = self.groups().map(|group| group.members).sum();
        slots_of(occupied).filter_map(move |at| {
            let occupant = &self.waves.occupants[at];
            let Moment { pc, exec, step, is_issuing } = occupant.at(cycle)?;
            let Group { owner, id, .. } = self.waves.groups[occupant.group].as_ref()?;
            Some(Glimpse {
                pc,
                exec,
                workgroup: *id,
                wave_in_group: occupant.index,
                xcc: self.place.xcc,
                hw_id: self.hw_id(at, occupant.group),
                queue: owner.queue,
                packet_index: owner.index,
                ring_slot: owner.ring_slot,
                waves_on_unit: occupied.count_ones(),
                step,
                is_issuing,
            })
        })
    }

    fn slot(&self, at: usize) -> Slot {
        Slot { unit: self.place.unit as u8, simd: (at % SIMDS) as u8, index: (at / SIMDS) as u8 }
    }

    fn hw_id(&self, at: usize, group: usize) -> u32 {
        let slot = self.slot(at);
        u32::from(slot.index)
            | u32::from(slot.simd) << 4
            | self.place.unit << 8
            | self.place.array << 12
            | self.local_engine << 13
            | (group as u32 & 0xf) << 16
    }

    fn groups(&self) -> impl Iterator<Item = &Group> {
        self.waves.groups.iter().flatten()
    }

    fn slots_used_by(&self, queue: QueueId) -> u32 {
        self.groups().filter(|group| group.owner.queue == queue).map(|group| group.members).sum()
    }
}
