//! PM4: the commands that a GPU's command processor runs.

use crate::reg::{self, gfx_index};
use crate::{Generation, Topology};

/// Type 3 opcodes.
pub mod opcode {
    pub const PRED_EXEC: u8 = 0x23;
    pub const WAIT_REG_MEM: u8 = 0x3c;
    pub const INDIRECT_BUFFER: u8 = 0x3f;
    pub const COPY_DATA: u8 = 0x40;
    pub const EVENT_WRITE: u8 = 0x46;
    pub const DMA_DATA: u8 = 0x50;
    pub const ACQUIRE_MEM: u8 = 0x58;
    pub const SET_SH_REG: u8 = 0x76;
    pub const SET_UCONFIG_REG: u8 = 0x79;
}

/// Payloads of `EVENT_WRITE`.
pub mod event {
    pub const CS_PARTIAL_FLUSH: u32 = 0x407;
    pub const THREAD_TRACE_FINISH: u32 = 0x37;
}

/// `PRED_EXEC` counts its body in 14 bits.
const LONGEST_SPAN: usize = 0x3fff;
const COPY_CONFIRM: u32 = 1 << 20;

/// The first dword of a packet with `payload` dwords after it.
pub const fn header(opcode: u8, payload: usize) -> u32 {
    3 << 30 | (payload as u32 - 1) << 16 | (opcode as u32) << 8
}

/// Splits a stream into its packets. A last packet that is cut short comes as it is.
pub fn packets(mut stream: &[u32]) -> impl Iterator<Item = &[u32]> {
    std::iter::from_fn(move || {
        let length = (stream.first()? >> 16 & 0x3fff) as usize + 2;
        stream.split_off(..length.min(stream.len()))
    })
}

/// The low and the high half.
pub(crate) const fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// Builds a stream for one GPU.
pub(crate) struct Stream<'a> {
    gpu: &'a Topology,
    dwords: Vec<u32>,
}

impl<'a> Stream<'a> {
    pub fn new(gpu: &'a Topology) -> Self {
        Self { gpu, dwords: Vec::new() }
    }

    pub fn finish(self) -> Vec<u32> {
        self.dwords
    }

    pub fn generation(&self) -> Generation {
        self.gpu.target.generation
    }

    pub fn packet(&mut self, opcode: u8, payload: &[u32]) -> &mut Self {
        self.dwords.push(header(opcode, payload.len()));
        self.dwords.extend(payload);
        self
    }

    pub fn set(&mut self, register: u32, value: u32) -> &mut Self {
        self.packet(opcode::SET_UCONFIG_REG, &[register - reg::UCONFIG_BASE, value])
    }

    pub fn set_sh(&mut self, register: u32, value: u32) -> &mut Self {
        self.packet(opcode::SET_SH_REG, &[register - reg::SH_BASE, value])
    }

    /// Writes a register that `SET_UCONFIG_REG` may not.
    pub fn set_privileged(&mut self, register: u32, value: u32) -> &mut Self {
        let control = match self.generation() {
            Generation::Gfx9 | Generation::Gfx11 => 0x5,
            Generation::Gfx10 => 0x405,
            Generation::Gfx12 => 0x0600_6005,
        };
        self.copy(control, value.into(), register.into())
    }

    pub fn read_register(&mut self, register: u32, address: u64) -> &mut Self {
        self.copy(self.register_to_memory(), register.into(), address)
    }

    /// Copies a trace register to memory, and waits until it is there.
    pub fn read_trace_register(&mut self, register: u32, address: u64) -> &mut Self {
        let privileged = if self.generation() == Generation::Gfx10 { 4 } else { 0 };
        self.copy(self.register_to_memory() | privileged | COPY_CONFIRM, register.into(), address)
    }

    fn register_to_memory(&self) -> u32 {
        match self.generation() {
            Generation::Gfx9 => 0x0200_2500,
            Generation::Gfx10 | Generation::Gfx11 => 0x200,
            Generation::Gfx12 => 0x0600_6200,
        }
    }

    /// `COPY_DATA`. `control` says what `from` and `to` are: addresses, registers or a value.
    pub fn copy(&mut self, control: u32, from: u64, to: u64) -> &mut Self {
        let ([from_low, from_high], [to_low, to_high]) = (halves(from), halves(to));
        self.packet(opcode::COPY_DATA, &[control, from_low, from_high, to_low, to_high])
    }

    /// Steers the following accesses to every unit.
    pub fn broadcast(&mut self) -> &mut Self {
        self.set(reg::GRBM_GFX_INDEX, gfx_index::BROADCAST)
    }

    /// Steers the following accesses to one shader engine of the XCC.
    pub fn select_engine(&mut self, se: u32) -> &mut Self {
        self.set(reg::GRBM_GFX_INDEX, gfx_index::INSTANCE_BROADCAST | se << gfx_index::SE_SHIFT)
    }

    /// Waits for this queue's running waves.
    pub fn wait_idle(&mut self) -> &mut Self {
        self.packet(opcode::EVENT_WRITE, &[event::CS_PARTIAL_FLUSH])
    }

    /// Waits until the bits of `mask` are clear in `register`.
    pub fn wait_clear(&mut self, register: u32, mask: u32) -> &mut Self {
        const EQUAL: u32 = 3;
        let poll_interval = if self.generation() == Generation::Gfx11 { 0x10 } else { 4 };
        self.packet(opcode::WAIT_REG_MEM, &[EQUAL, register, 0, 0, mask, poll_interval])
    }

    /// Writes a range back from the caches.
    pub fn flush(&mut self, address: u64, bytes: u64) -> &mut Self {
        let [size, size_high] = halves((address % 256 + bytes).div_ceil(256));
        let [base, base_high] = halves(address >> 8);
        let opcode = opcode::ACQUIRE_MEM;
        match self.generation() {
            Generation::Gfx9 => {
                self.packet(opcode, &[0x28c4_0000, size, size_high, base, base_high, 0x10])
            }
            _ => self.packet(opcode, &[0, size, size_high, base, base_high, 0x10, 0x1_8000]),
        }
    }

    /// Has only one XCC run what `build` emits. Every XCC runs the rest of a stream.
    pub fn on_xcc(&mut self, xcc: u32, build: impl FnOnce(&mut Self)) -> &mut Self {
        let mut body = Self::new(self.gpu);
        build(&mut body);
        if self.gpu.xcc_count <= 1 {
            self.dwords.append(&mut body.dwords);
            return self;
        }
        let mut rest = &body.dwords[..];
        while !rest.is_empty() {
            let ends = packets(rest).scan(0, |end, packet| {
                *end += packet.len();
                Some(*end)
            });
            let length = ends.take_while(|&end| end <= LONGEST_SPAN).last().unwrap_or(rest.len());
            self.packet(opcode::PRED_EXEC, &[1 << (24 + xcc) | length as u32]);
            self.dwords.extend(&rest[..length]);
            rest = &rest[length..];
        }
        self
    }
}
