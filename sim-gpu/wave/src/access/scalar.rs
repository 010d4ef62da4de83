//! SMEM: the scalar unit's loads, stores, atomics and clocks.

use super::atomic::Atomic;
use super::buffer::Resource;
use super::spaces;
use crate::instruction::{Fields, Machine};
use crate::value::sign_extend;
use crate::{Access, AccessKind, LaneRun, MemoryFault, Space, Wave, split};

pub struct ScalarAccess {
    action: Action,
    data: usize,
    /// The first register of the address, or for `s_buffer_*` of the resource.
    base: usize,
    is_buffer: bool,
    immediate: i64,
    offset_register: Option<usize>,
}

#[derive(Clone, Copy)]
enum Action {
    Load {
        dwords: usize,
    },
    Store {
        dwords: usize,
    },
    Update {
        atomic: Atomic,
        returns: bool,
    },
    ShaderClock,
    RealtimeClock,
    /// Writes back or invalidates caches. Memory here is always coherent.
    CacheControl,
}

impl ScalarAccess {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let name = fields.name.strip_prefix("s_")?;
        let dwords = |size: &str| match size.strip_prefix("dword")? {
            "" => Some(1),
            count => count.strip_prefix('x')?.parse().ok(),
        };
        let action = match name.trim_start_matches("buffer_").split_once('_') {
            Some(("load", size)) => Action::Load { dwords: dwords(size)? },
            Some(("store", size)) => Action::Store { dwords: dwords(size)? },
            Some(("atomic", operation)) => {
                Action::Update { atomic: Atomic::of_memory(operation)?, returns: fields.flag(16) }
            }
            Some(("dcache" | "atc", _)) => Action::CacheControl,
            None if name == "memtime" => Action::ShaderClock,
            None if name == "memrealtime" => Action::RealtimeClock,
            _ => return None,
        };
        let (has_immediate, has_soffset) = (fields.flag(17), fields.flag(14));
        let offset_register = fields.get(if has_soffset { 57 } else { 32 }, 7) as usize;
        Some(Self {
            action,
            data: fields.get(6, 7) as usize,
            base: 2 * fields.get(0, 6) as usize,
            is_buffer: name.starts_with("buffer_"),
            immediate: if has_immediate { sign_extend(fields.get(32, 21), 21).into() } else { 0 },
            offset_register: (has_soffset || !has_immediate).then_some(offset_register),
        })
    }

    pub fn kind(&self) -> AccessKind {
        match self.action {
            Action::Load { .. } | Action::ShaderClock | Action::RealtimeClock => AccessKind::Read,
            Action::Store { .. } | Action::CacheControl => AccessKind::Write,
            Action::Update { .. } => AccessKind::Atomic,
        }
    }

    pub fn reads_clock(&self) -> bool {
        matches!(self.action, Action::ShaderClock | Action::RealtimeClock)
    }

    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Result<(), MemoryFault> {
        match self.action {
            Action::Load { dwords } => self.load(dwords, wave, machine)?,
            Action::Store { dwords } => self.store(dwords, wave, machine)?,
            Action::Update { atomic, returns } => self.update(atomic, returns, wave, machine)?,
            Action::ShaderClock => wave.set_sgpr_pair(self.data, machine.cycle),
            Action::RealtimeClock => wave.set_sgpr_pair(self.data, machine.realtime),
            Action::CacheControl => {}
        }
        Ok(())
    }

    /// The address, and how many of `dwords` are in range there.
    #[inline(always)]
    fn locate(&self, dwords: usize, wave: &Wave, machine: &mut Machine) -> (u64, usize) {
        let register = self.offset_register.map_or(0, |register| wave.sgprs[register]);
        let offset = u64::from(register).wrapping_add_signed(self.immediate);
        let (base, dwords) = if self.is_buffer {
            let resource = Resource::read(wave, self.base);
            (resource.base, dwords.min((resource.size_bytes().saturating_sub(offset) / 4) as usize))
        } else {
            (wave.sgpr_pair(self.base), dwords)
        };
        let address = base.wrapping_add(offset) & !3;
        if dwords != 0 {
            let bytes_per_lane = 4 * dwords as u8;
            let run =
                LaneRun { address, first_lane: 0, lanes: 1, bytes_per_lane, is_scratch: false };
            machine.accesses.push(Access::Memory(run));
        }
        (address, dwords)
    }

    #[inline(always)]
    fn load(
        &self,
        dwords: usize,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Result<(), MemoryFault> {
        let (address, in_range) = self.locate(dwords, wave, machine);
        let mut values = [[0; 4]; 16];
        if in_range != 0 {
            machine.memory.read(address, values[..in_range].as_flattened_mut())?;
        }
        for (register, value) in wave.sgprs[self.data..].iter_mut().zip(&values[..dwords]) {
            *register = u32::from_le_bytes(*value);
        }
        Ok(())
    }

    fn store(
        &self,
        dwords: usize,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Result<(), MemoryFault> {
        let (address, in_range) = self.locate(dwords, wave, machine);
        let values = [0, 1, 2, 3].map(|index| wave.sgprs[(self.data + index) % 128].to_le_bytes());
        match in_range {
            0 => Ok(()),
            _ => machine.memory.write(address, values[..in_range].as_flattened()),
        }
    }

    fn update(
        &self,
        Atomic { bytes, combine }: Atomic,
        returns: bool,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Result<(), MemoryFault> {
        let dwords = bytes / 4;
        let (address, in_range) = self.locate(dwords, wave, machine);
        let operand = |first| wave.sgpr_pair(first) & u64::MAX >> (64 - 8 * bytes);
        let (first, second) = (operand(self.data), operand(self.data + dwords));
        let change = |old| combine(old, first, second);
        let old = match in_range == dwords {
            true => spaces::update((Space::Global, 0, address), bytes, &change, wave, machine)?,
            false => 0,
        };
        if returns {
            let registers = wave.sgprs[self.data..].iter_mut().take(dwords);
            registers.zip(split(old)).for_each(|(register, value)| *register = value);
        }
        Ok(())
    }
}
