//! A wave's registers, and the loops that execute it.

use crate::instruction::{Instruction, Machine};
use crate::program::Code;
use crate::{
    Access, Class, Exception, KernelDescriptor, LANES, Memory, Pause, Program, Row, Step, bits,
    join, split,
};

/// Scalar registers with a name, by their operand codes.
pub(crate) const VCC: usize = 106;
pub(crate) const M0: usize = 124;
pub(crate) const EXEC: usize = 126;

/// The bit of MODE that makes M0 an index into the vector registers.
pub(crate) const GPR_IDX_EN: u32 = 1 << 27;

/// What a wave works on besides its own registers.
pub struct Context<'a> {
    pub program: &'a mut Program,
    pub memory: &'a mut dyn Memory,
    /// The workgroup's LDS, of [`Launch::lds_bytes`](crate::Launch::lds_bytes).
    pub lds: &'a mut [u8],
    /// The shader clock, which `s_memtime` reads. Each instruction adds [`Self::ISSUE_CYCLES`].
    pub cycle: u64,
    /// The 100 MHz clock, which `s_memrealtime` reads.
    pub realtime: u64,
}

impl Context<'_> {
    /// The least time between two instructions of a wave.
    pub const ISSUE_CYCLES: u64 = 4;

    #[inline(always)]
    fn with_machine<T>(
        &mut self,
        records_accesses: bool,
        work: impl FnOnce(&mut Code, &mut Machine) -> T,
    ) -> T {
        let Program { code, workspace, staging } = self.program;
        let mut machine = Machine {
            memory: self.memory,
            lds: self.lds,
            cycle: self.cycle,
            realtime: self.realtime,
            records_accesses,
            workspace,
            staging,
        };
        let outcome = work(code, &mut machine);
        self.cycle = machine.cycle;
        outcome
    }
}

/// 64 work-items that execute together. [`Launch`](crate::Launch) starts one.
#[derive(Debug, Clone)]
pub struct Wave {
    /// What `s_getreg_b32` reads from `HW_REG_HW_ID`. Whoever places the wave sets it.
    pub hw_id: u32,
    /// What `s_getreg_b32` reads from `HW_REG_XCC_ID`.
    pub xcc_id: u32,
    pub(crate) pc: u64,
    /// Indexed by operand code, so VCC, M0 and EXEC are among them.
    pub(crate) sgprs: [u32; 128],
    pub(crate) scc: bool,
    pub(crate) mode: u32,
    /// Ordinary registers, then from `accum_offset` the accumulators.
    pub(crate) vgprs: Vec<Row>,
    pub(crate) accum_offset: usize,
    pub(crate) scratch: Vec<u8>,
    pub(crate) accesses: Vec<Access>,
    pub(crate) executed: [u64; Class::COUNT],
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            hw_id: 0,
            xcc_id: 0,
            pc: 0,
            sgprs: [0; 128],
            scc: false,
            mode: 0,
            vgprs: Vec::new(),
            accum_offset: 0,
            scratch: Vec::new(),
            accesses: Vec::new(),
            executed: [0; Class::COUNT],
        }
    }
}

impl Wave {
    /// Executes one instruction. Its results are visible at once, whatever `s_waitcnt` says.
    pub fn step(&mut self, context: &mut Context) -> Result<Step, Exception> {
        self.accesses.clear();
        context.with_machine(true, |code, machine| {
            let instruction = code.at(self.pc, machine.memory)?;
            let Instruction { words, size, class, .. } = *instruction;
            let step = Step { pc: self.pc, size, words, class, event: instruction.event(self) };
            instruction.execute(self, machine).map_err(|exception| *exception)?;
            Ok(step)
        })
    }

    /// Executes until a barrier, a sleep or the end, but at most `budget` instructions.
    pub fn run(&mut self, context: &mut Context, budget: u64) -> Result<Pause, Exception> {
        context.with_machine(false, |code, machine| {
            for _ in 0..budget {
                let instruction = code.at(self.pc, machine.memory)?;
                instruction.execute(self, machine).map_err(|exception| *exception)?;
                if let Some(pause) = instruction.pause {
                    return Ok(pause);
                }
            }
            Ok(Pause::Yield)
        })
    }

    /// What the last [`Self::step`] read or wrote, in lane order.
    pub fn accesses(&self) -> &[Access] {
        &self.accesses
    }

    /// How many instructions of `class` the wave has executed.
    pub fn executed_of(&self, class: Class) -> u64 {
        self.executed[class as usize]
    }

    /// How many instructions the wave has executed.
    pub fn executed(&self) -> u64 {
        self.executed.iter().sum()
    }

    /// The address of the next instruction, or of the one that raised an [`Exception`].
    pub fn pc(&self) -> u64 {
        self.pc
    }

    pub fn exec(&self) -> u64 {
        self.sgpr_pair(EXEC)
    }

    pub fn vcc(&self) -> u64 {
        self.sgpr_pair(VCC)
    }

    pub fn scc(&self) -> bool {
        self.scc
    }

    pub fn m0(&self) -> u32 {
        self.sgprs[M0]
    }

    /// The MODE register.
    pub fn mode(&self) -> u32 {
        self.mode
    }

    /// s0 to s101.
    pub fn sgprs(&self) -> &[u32] {
        &self.sgprs[..102]
    }

    /// The ordinary vector registers.
    pub fn vgprs(&self) -> &[Row] {
        &self.vgprs[..self.accum_offset]
    }

    /// The accumulators.
    pub fn agprs(&self) -> &[Row] {
        &self.vgprs[self.accum_offset..]
    }

    pub(crate) fn reset(&mut self, descriptor: &KernelDescriptor) {
        let rsrc1 = descriptor.compute_pgm_rsrc1;
        self.pc = descriptor.start_pc();
        self.sgprs = [0; 128];
        self.scc = false;
        // The rounding and denormal modes, then DX10_CLAMP and IEEE.
        self.mode = bits(rsrc1, 12, 8) | bits(rsrc1, 21, 1) << 8 | bits(rsrc1, 23, 1) << 9;
        self.vgprs.clear();
        self.vgprs.resize(descriptor.vgprs() as usize, [0; LANES]);
        self.accum_offset = descriptor.accum_offset().min(descriptor.vgprs()) as usize;
        self.scratch.clear();
        self.accesses.clear();
        self.executed = [0; Class::COUNT];
    }

    #[inline]
    pub(crate) fn sgpr_pair(&self, first: usize) -> u64 {
        join(self.sgprs[first % 128], self.sgprs[(first + 1) % 128])
    }

    #[inline]
    pub(crate) fn set_sgpr_pair(&mut self, first: usize, value: u64) {
        [self.sgprs[first % 128], self.sgprs[(first + 1) % 128]] = split(value);
    }

    pub(crate) fn set_exec(&mut self, mask: u64) {
        self.set_sgpr_pair(EXEC, mask);
    }
}
