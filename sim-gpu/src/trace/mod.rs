//! The thread-trace unit of each shader engine: its registers and its buffer.

mod gfx9;
mod pending;
mod session;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavetap_hw::reg::{self, rdna};
use wavetap_hw::trace::accesses::AccessRow;
use wavetap_hw::{Generation, Target};
use wavetap_sim_wave::Arch;

pub(crate) use self::gfx9::{Op, Slot, Token, has_flat_encoding};
pub(crate) use self::session::Session;
use crate::{Config, Fault, Host, Shape};

#[derive(Debug)]
pub(crate) struct Tracer {
    target: Target,
    engines: Vec<Engine>,
    /// How many traces have started.
    traces: u64,
    faults: Vec<Fault>,
    record_waves: bool,
    replay: Arc<[Vec<u8>]>,
}

/// The trace units of one XCC.
pub(crate) struct Engines<'a>(&'a mut [Engine]);

/// Threads write to neighbouring engines at once, so no two lie in one of the host's cache lines.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Engine {
    registers: FxHashMap<u32, u32>,
    session: Option<Session>,
    /// A kernel was dispatched during the session, with tracing enabled for this engine.
    saw_dispatch: bool,
}

/// What a register write did to an engine's trace.
pub(crate) enum Switch {
    On,
    OnAgain,
    Off,
}

/// The failures that befall one trace.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Injected {
    pub start_hangs: bool,
    pub stop_hangs: bool,
    write_pointer: bool,
    lost_data: bool,
    write_error: bool,
}

impl Tracer {
    pub fn new(config: &Config, shape: &Shape, gpu: usize) -> Self {
        Self {
            target: config.target,
            engines: (0..shape.topology.se_count).map(|_| Engine::default()).collect(),
            traces: 0,
            faults: config.faults.on(gpu).collect(),
            record_waves: config.record_waves,
            replay: config.replay.clone(),
        }
    }

    pub fn layout(&self) -> &'static reg::Trace {
        reg::Trace::of(self.target.generation)
    }

    /// A bit for each engine that is tracing.
    pub fn running(&self) -> u64 {
        self.engines.iter().rev().fold(0, |mask, it| mask << 1 | u64::from(it.session.is_some()))
    }

    /// The failures of the latest trace.
    pub fn injected(&self) -> Injected {
        let has = |fault: fn(u64) -> Fault| self.faults.contains(&fault(self.traces));
        Injected {
            start_hangs: has(Fault::StartHangs),
            stop_hangs: has(Fault::StopHangs),
            write_pointer: has(Fault::WritePointer),
            lost_data: has(Fault::LostData),
            write_error: has(Fault::WriteError),
        }
    }

    pub fn session(&mut self, engine: u32) -> Option<&mut Session> {
        self.engines[engine as usize].session.as_mut()
    }

    pub fn in_groups_of(&mut self, engines: u32) -> impl Iterator<Item = Engines<'_>> {
        self.engines.chunks_mut(engines as usize).map(Engines)
    }

    pub fn takes_counters(&self) -> bool {
        let mut sessions = self.engines.iter().filter_map(|engine| engine.session.as_ref());
        sessions.any(|session| session.selection.takes_counters())
    }

    pub fn writes_to(&self, range: &Range<u64>) -> bool {
        let mut sessions = self.engines.iter().filter_map(|engine| engine.session.as_ref());
        sessions.any(|session| range.contains(&session.buffer().start))
    }

    pub fn note_dispatch(&mut self) {
        let is_gfx9 = self.target.generation == Generation::Gfx9;
        for engine in &mut self.engines {
            engine.saw_dispatch |= is_gfx9 || engine.get(reg::COMPUTE_THREAD_TRACE_ENABLE) == 1;
        }
    }

    /// Writes out what happened before `cycle`.
    pub fn flush(&mut self, host: &mut dyn Host, cycle: u64) {
        for session in self.engines.iter_mut().filter_map(|engine| engine.session.as_mut()) {
            session.flush(host, cycle);
        }
    }

    pub fn read(&self, engine: u32, register: u32) -> u32 {
        let engine = &self.engines[engine as usize];
        let is_busy = register == self.layout().status && engine.session.is_some();
        engine.get(register) | if is_busy { self.layout().status_busy } else { 0 }
    }

    /// The first engine that stops ends its trace with the table that `take_accesses` gives.
    pub fn write(
        &mut self,
        host: &mut dyn Host,
        index: u32,
        register: u32,
        value: u32,
        cycle: u64,
        take_accesses: impl FnOnce() -> Option<Vec<AccessRow>>,
    ) -> Option<Switch> {
        let (layout, is_gfx9) = (self.layout(), self.target.generation == Generation::Gfx9);
        let executes = self.executes();
        let engine = &mut self.engines[index as usize];
        engine.registers.insert(register, value);
        match register {
            reg::SQ_THREAD_TRACE_USERDATA_2 | reg::SQ_THREAD_TRACE_USERDATA_3 if executes => {
                engine.session.as_mut()?.push(cycle, Token::Userdata { register, value });
            }
            _ if is_gfx9
                && register == layout.ctrl
                && value & reg::gfx9::CTRL_RESET_BUFFER != 0 =>
            {
                engine.registers.insert(layout.wptr, 0);
            }
            _ => {}
        }
        let (switch, on) = if is_gfx9 {
            (reg::gfx9::MODE, reg::gfx9::MODE_ON)
        } else {
            (layout.ctrl, rdna::CTRL_ON)
        };
        match (value & on != 0, engine.session.is_some()) {
            _ if register != switch => None,
            (true, true) => Some(Switch::OnAgain),
            (true, false) => Some(self.start(index, cycle)),
            (false, true) => self.stop(host, index, cycle, take_accesses()),
            (false, false) => None,
        }
    }

    /// Whether waves run on this target. If not, traces are replayed.
    fn executes(&self) -> bool {
        Arch::from_name(self.target.name).is_some()
    }

    fn start(&mut self, index: u32, cycle: u64) -> Switch {
        self.traces += u64::from(self.running() == 0);
        let (layout, injected) = (self.layout(), self.injected());
        let engine = &mut self.engines[index as usize];
        let size = engine.get(layout.size);
        let high = layout.base_high.map_or(size & 0xf, |register| engine.get(register) & 0xffff);
        let base = (u64::from(high) << 32 | u64::from(engine.get(layout.base))) << 12;
        let capacity = u64::from(size >> layout.size_shift & 0x3f_ffff) << 12;
        let selection =
            gfx9::Selection::new(engine.get(layout.mask), engine.get(layout.token_mask));
        let buffer = base..base + capacity;
        engine.session =
            Some(Session::new(self.traces, cycle, buffer, selection, injected, self.record_waves));
        engine.saw_dispatch = false;
        Switch::On
    }

    fn stop(
        &mut self,
        host: &mut dyn Host,
        index: u32,
        cycle: u64,
        accesses: Option<Vec<AccessRow>>,
    ) -> Option<Switch> {
        let (layout, generation, executes) =
            (self.layout(), self.target.generation, self.executes());
        let engine = &mut self.engines[index as usize];
        let mut session = engine.session.take()?;
        if !executes && engine.saw_dispatch {
            session.replay(self.replay.get(index as usize).map_or(&[], Vec::as_slice));
        }
        let base = session.buffer().start;
        let result = session.finish(host, cycle, accesses);

        let origin = if self.target.write_pointer_includes_base() { base } else { 0 };
        let pointer = ((origin + result.length) / session::BLOCK) as u32 & layout.wptr_offset;
        let flag = |is_set: bool, bits: u32| if is_set { bits } else { 0 };
        let status = flag(result.write_error, layout.status_error)
            | flag(result.full && generation == Generation::Gfx9, reg::gfx9::STATUS_FULL);
        let status2 = flag(result.full, 1) | flag(result.lost, rdna::STATUS2_PACKET_LOST);
        engine.registers.extend([(layout.wptr, pointer), (layout.status, status)]);
        engine.registers.extend(layout.status2.map(|register| (register, status2)));
        Some(Switch::Off)
    }
}

impl Engines<'_> {
    /// `engine` is counted within the XCC.
    pub fn session(&mut self, engine: u32) -> Option<&mut Session> {
        self.0[engine as usize].session.as_mut()
    }

    /// Does the part of [`Tracer::flush`] that needs no memory.
    pub fn encode_before(&mut self, cycle: u64) {
        for session in self.0.iter_mut().filter_map(|engine| engine.session.as_mut()) {
            session.encode_before(cycle);
        }
    }
}

impl Engine {
    fn get(&self, register: u32) -> u32 {
        self.registers.get(&register).copied().unwrap_or(0)
    }
}
