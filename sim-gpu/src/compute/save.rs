//! Writes a stopped queue's waves as the context-save trap handler and the driver do, in the layout
//! that ROCdbgapi reads on gfx90a, gfx942 and gfx950.

use wavetap_sim_wave::{AccessKind, Arch, Exception, FaultCause};

use super::Compute;
use super::resident::{Group, Resident};
use crate::{Host, MemoryFault, QueueId, signal};

/// A queue's save area, as the runtime describes it to the driver. Each XCC has a copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SaveArea {
    pub address: u64,
    /// The size of one copy.
    pub bytes: u32,
    /// The part of it that holds the header and the control stack.
    pub control_stack_bytes: u32,
    /// The runtime did not ask for debugging, without which gfx90a tells no wave its place.
    pub lacks_ttmp_setup: bool,
}

/// Why a queue's waves were not saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SaveError {
    #[error("the queue is still running")]
    Running,
    #[error("the save area is too small")]
    TooSmall,
    #[error(transparent)]
    Memory(#[from] MemoryFault),
}

const HEADER_BYTES: usize = 40;
/// Two dwords of PM4 open a control stack.
const STACK_OPENING: [u32; 2] = [0xc000_1000, 0];
const STATE: u32 = 1 << 31;
const FIRST_WAVE: u32 = 1 << 17;
const LAST_WAVE: u32 = 1 << 16;
/// Lies above each wave's record.
const GAP: [u32; 16] = [STALE; 16];
/// Stands for what earlier waves left, wherever neither the GPU nor a trap handler writes.
const STALE: u32 = 0x5a5a_5a5a;
/// Stands for the loop in the trap handler where gfx90a parks a stopped wave.
const PARKED_PC: u64 = 0x7fff_ffff_f000;

/// Bits of the STATUS register.
mod status {
    pub const TRAP_EN: u32 = 1 << 6;
    pub const EXECZ: u32 = 1 << 9;
    pub const VCCZ: u32 = 1 << 10;
    pub const HALT: u32 = 1 << 13;
    pub const VALID: u32 = 1 << 16;
    pub const SKIP_EXPORT: u32 = 1 << 18;
}

/// Bits of the TRAPSTS register.
mod trapsts {
    pub const MEM_VIOL: u32 = 1 << 8;
    pub const ILLEGAL_INST: u32 = 1 << 11;
    pub const XNACK_ERROR: u32 = 1 << 28;
}

impl Compute {
    /// Returns the bytes of control stack and of wave state that the first XCC uses.
    pub fn save(
        &self,
        host: &mut dyn Host,
        queue: QueueId,
        area: SaveArea,
    ) -> Result<[u32; 2], SaveError> {
        let mut used = [0; 2];
        for xcc in (0..self.xccs.len()).rev() {
            let (stack, records) = self.describe(host, queue, xcc, area);
            let stack_end = area.control_stack_bytes as usize;
            // Records are walked downward, from the end of the wave state.
            let waves: Vec<u32> = records.into_iter().rev().flatten().collect();
            let (stack_bytes, wave_bytes) = (4 * stack.len(), 4 * waves.len());
            if HEADER_BYTES + stack_bytes > stack_end
                || stack_end + wave_bytes > area.bytes as usize
            {
                return Err(SaveError::TooSmall);
            }
            let header = [stack_end - stack_bytes, stack_bytes, stack_end + wave_bytes, wave_bytes];
            let header = header.map(|field| field as u32);
            let base = area.address + xcc as u64 * u64::from(area.bytes);
            for (offset, dwords) in
                [(0, &header[..]), (header[0], &stack), (stack_end as u32, &waves)]
            {
                let bytes: Vec<u8> = dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect();
                host.write(base + u64::from(offset), &bytes)?;
            }
            used = [header[1], header[3]];
        }
        Ok(used)
    }

    /// One XCC's control stack, and the record of each wave in it.
    fn describe(
        &self,
        host: &mut dyn Host,
        queue: QueueId,
        xcc: usize,
        area: SaveArea,
    ) -> (Vec<u32>, Vec<Vec<u32>>) {
        let (mut stack, mut records) = (Vec::new(), Vec::new());
        let Some(arch) = self.arch else {
            return (stack, records);
        };
        for unit in &self.xccs[xcc].units {
            for (group, waves) in unit.workgroups_of(queue) {
                for (position, wave) in waves.iter().enumerate() {
                    let (is_first, is_last) = (position == 0, position + 1 == waves.len());
                    stack.extend(is_first.then(|| state_word(arch, group, wave)));
                    stack.push(
                        unit.local_engine << 9
                            | flag(is_first, FIRST_WAVE)
                            | flag(is_last, LAST_WAVE),
                    );
                    records.push(record(arch, host, group, wave, is_first, area));
                }
            }
        }
        if !stack.is_empty() {
            stack.splice(..0, STACK_OPENING);
        }
        (stack, records)
    }
}

fn state_word(arch: Arch, group: &Group, resident: &Resident) -> u32 {
    let lds_granule = if arch == Arch::Gfx950 { 1280 } else { 512 };
    STATE
        | (group.vgprs_per_wave / 8 - 1)
        | (saved_sgprs(group) as u32 / 16) << 6
        | (group.lds.len() as u32 / lds_granule) << 9
        | (resident.wave.vgprs().len() as u32 / 4 - 1) << 24
}

fn saved_sgprs(group: &Group) -> usize {
    group.sgprs_per_wave.min(112) as usize
}

/// From the lowest address: VGPRs, accumulators, SGPRs, hardware registers, TTMPs, LDS, a gap.
fn record(
    arch: Arch,
    host: &mut dyn Host,
    group: &Group,
    resident: &Resident,
    has_lds: bool,
    area: SaveArea,
) -> Vec<u32> {
    let wave = &resident.wave;
    let mut sgprs = wave.sgprs().to_vec();
    sgprs.resize(saved_sgprs(group), 0);
    let vcc = sgprs.len().min(108) - 2;
    sgprs[vcc..][..2].copy_from_slice(&halves(wave.vcc()));

    let (mut pc, trapsts, trap_id) = match &resident.exception {
        Some(exception) => stop_reason(arch, host, wave.pc(), exception),
        None => (wave.pc(), 0, 0),
    };
    let is_stopped = resident.exception.is_some();
    let mut ttmps = [STALE; 16];
    let [x, y, z] = group.id;
    match arch {
        Arch::Gfx90a if area.lacks_ttmp_setup => ttmps[8..12].fill(0),
        Arch::Gfx90a => {
            ttmps[4..12].copy_from_slice(&[0, 0, group.owner.ring_slot, 0, x, y, z, resident.index])
        }
        _ => ttmps[8..12].copy_from_slice(&[x, y, z, resident.index | group.owner.ring_slot << 6]),
    }
    if is_stopped {
        ttmps[6] = ttmps[6] & 0x1ff_ffff | 1 << 30 | trap_id.min(0xf) << 25;
        if arch == Arch::Gfx90a {
            let [low, high] = halves(std::mem::replace(&mut pc, PARKED_PC));
            ttmps[7] = low;
            ttmps[11] |= high << 7;
        } else {
            ttmps[11] |= 1 << 31;
        }
    }

    let status = u32::from(wave.scc())
        | status::TRAP_EN
        | status::VALID
        | flag(wave.exec() == 0, status::EXECZ)
        | flag(wave.vcc() == 0, status::VCCZ)
        | flag(is_stopped, status::HALT | status::SKIP_EXPORT);
    let hardware: [&[u32]; 5] = [
        &[wave.m0()],
        &halves(pc),
        &halves(wave.exec()),
        &[status, trapsts, 0, 0, wave.mode()],
        &[STALE; 6],
    ];

    let mut dwords = [wave.vgprs().as_flattened(), wave.agprs().as_flattened(), &sgprs].concat();
    dwords.extend(hardware.concat().into_iter().chain(ttmps));
    if has_lds {
        dwords.extend(group.lds.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)));
    }
    dwords.extend(GAP);
    dwords
}

/// The saved PC, TRAPSTS and the trap id.
fn stop_reason(arch: Arch, host: &mut dyn Host, pc: u64, exception: &Exception) -> (u64, u32, u32) {
    match *exception {
        Exception::Trap { id } => (pc + 4, 0, id.into()),
        Exception::Illegal { .. } | Exception::Unsupported { .. } => (pc, trapsts::ILLEGAL_INST, 0),
        Exception::Memory { fault, kind } => {
            let is_unmapped = !matches!(fault.cause, FaultCause::Aperture | FaultCause::Misaligned);
            // Memory faults are imprecise, so the wave has gone on. Here it gets one instruction far.
            let late = if kind == AccessKind::Fetch { None } else { size_at(arch, host, pc) };
            (pc + late.unwrap_or(0), trapsts::MEM_VIOL | flag(is_unmapped, trapsts::XNACK_ERROR), 0)
        }
    }
}

fn size_at(arch: Arch, host: &mut dyn Host, pc: u64) -> Option<u64> {
    let code: [u8; 8] = signal::load(host, pc).ok()?;
    Some(wavetap_isa::Arch::from_name(arch.name())?.decode(&code)?.size() as u64)
}

fn flag(is_set: bool, bits: u32) -> u32 {
    if is_set { bits } else { 0 }
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
