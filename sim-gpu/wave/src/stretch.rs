//! The loop that executes a wave, and the record that it leaves for the scheduler.

use std::sync::Arc;

use crate::instruction::Machine;
use crate::mode::Mode;
use crate::program::Block;
use crate::{Access, Event, Exception, Memory, Program, Step, Wave};

/// What a wave works on besides its own registers.
pub struct Context<'a> {
    pub program: &'a mut Program,
    pub memory: &'a mut dyn Memory,
    /// The workgroup's LDS, of [`Launch::lds_bytes`](crate::Launch::lds_bytes).
    pub lds: &'a mut [u8],
    /// The shader clock, which `s_memtime` reads.
    pub cycle: u64,
    /// The 100 MHz clock, which `s_memrealtime` reads.
    pub realtime: u64,
}

/// Successive instructions that a wave executed in one go.
///
/// An atomic or a reading of a clock can only be the first of them. A jump, a barrier, a sleep, a
/// message, a change of MODE or the end can only be the last.
#[derive(Debug)]
#[repr(C)]
pub struct Stretch {
    /// May go on past `length`, and knows no outcome that depends on the wave.
    steps: Arc<[Step]>,
    length: usize,
    last: Step,
    accesses: Vec<Access>,
    /// Where the accesses of each instruction start, and then where the last ones end.
    bounds: [u16; Self::LONGEST + 1],
    /// The first execution mask, and each later one with the first instruction that had it.
    exec: u64,
    exec_changes: Vec<(usize, u64)>,
    entry: u64,
}

impl Stretch {
    pub const LONGEST: usize = 64;

    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn clear(&mut self) {
        self.length = 0;
    }

    #[inline]
    pub fn step(&self, index: usize) -> &Step {
        if index + 1 == self.length { &self.last } else { &self.steps[index] }
    }

    /// The event of its last instruction.
    #[inline]
    pub fn ending(&self) -> Event {
        if self.is_empty() { Event::None } else { self.last.event }
    }

    /// What instruction `index` read or wrote, in lane order.
    #[inline]
    pub fn accesses(&self, index: usize) -> &[Access] {
        &self.accesses[self.bounds[index].into()..self.bounds[index + 1].into()]
    }

    /// The same for all instructions from `index` on.
    #[inline]
    pub fn accesses_from(&self, index: usize) -> &[Access] {
        &self.accesses[self.bounds[index].into()..]
    }

    /// The address at which the wave started.
    #[inline]
    pub fn entry(&self) -> u64 {
        self.entry
    }

    /// The execution mask that instruction `index` ran with.
    pub fn exec(&self, index: usize) -> u64 {
        let change = self.exec_changes.iter().rfind(|&&(first, _)| first <= index);
        change.map_or(self.exec, |&(_, exec)| exec)
    }
}

impl Default for Stretch {
    fn default() -> Self {
        Self {
            steps: Arc::default(),
            length: 0,
            last: Step {
                work: crate::Work::None,
                pc: 0,
                size: 0,
                words: [0; 2],
                pipe: crate::Pipe::Internal,
                event: Event::None,
                port_cycles: 0,
                writes_scalar_register: false,
                vector_run: 0,
            },
            accesses: Vec::new(),
            bounds: [0; _],
            exec: 0,
            exec_changes: Vec::new(),
            entry: 0,
        }
    }
}

impl Wave {
    /// Executes at least one instruction and at most `most`, and describes them in `stretch`.
    /// Results are visible at once, whatever `s_waitcnt` says.
    ///
    /// An instruction that fails after others is left for the next call, so an exception comes with
    /// an empty stretch.
    pub fn run(
        &mut self,
        context: &mut Context,
        most: usize,
        stretch: &mut Stretch,
    ) -> Result<(), Exception> {
        stretch.clear();
        stretch.entry = self.entry;
        let Program { code, workspace, matrices, staging } = context.program;
        let block = code.at(self.pc, Mode::of_register(self.mode), most, context.memory)?;
        if !Arc::ptr_eq(&stretch.steps, &block.steps) {
            stretch.steps = block.steps.clone();
        }
        let Stretch { accesses, bounds, exec, exec_changes, .. } = stretch;
        accesses.clear();
        exec_changes.clear();
        *exec = self.exec();
        let Context { cycle, realtime, .. } = *context;
        let (memory, lds) = (&mut *context.memory, &mut *context.lds);
        let mut machine =
            Machine { memory, lds, cycle, realtime, accesses, workspace, matrices, staging };
        let (length, jumped) = execute(block, most, self, &mut machine, bounds, exec_changes)
            .map_err(|exception| *exception)?;

        (stretch.length, stretch.last) = (length, block.steps[length - 1]);
        match &mut stretch.last.event {
            Event::Branch { taken } => *taken = jumped,
            Event::TraceData(value) => *value = self.m0(),
            Event::GlobalSync(request) => {
                *request = block.instructions[length - 1].global_sync(self);
            }
            _ => {}
        }
        Ok(())
    }
}

crate::vectorised! {
    /// Returns how many instructions were executed, and whether the last one jumped.
    fn execute(
        block: &Block,
        most: usize,
        wave: &mut Wave,
        machine: &mut Machine,
        bounds: &mut [u16; Stretch::LONGEST + 1],
        exec_changes: &mut Vec<(usize, u64)>,
    ) -> Result<(usize, bool), Box<Exception>> {
        let instructions = &block.instructions[..block.instructions.len().min(most.max(1))];
        let (mut exec, mut jumped) = (wave.exec(), false);
        for (index, (instruction, bound)) in instructions.iter().zip(&mut bounds[1..]).enumerate() {
            if wave.exec() != exec {
                exec = wave.exec();
                exec_changes.push((index, exec));
            }
            let outcome = instruction.execute(wave, machine);
            *bound = machine.accesses.len() as u16;
            match outcome {
                Ok(taken) if taken == matches!(instruction.step.event, Event::Branch { taken: true }) => jumped = taken,
                Ok(taken) => return Ok((index + 1, taken)),
                Err(exception) if index == 0 => return Err(exception),
                // Only an atomic would do harm by running twice, and that comes first.
                Err(_) => return Ok((index, jumped)),
            }
        }
        Ok((instructions.len(), jumped))
    }
}
