//! The state in which the waves of a dispatch start.

use wavetap_codeobj::Descriptor;

use crate::access::SCRATCH_RESOURCE;
use crate::{Arch, LANES, Memory, MemoryFault, Wave, bits, split};

/// The fields of an AQL dispatch packet that waves can see, and where it came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dispatch {
    pub kernel_object: u64,
    pub kernarg_address: u64,
    /// In work-items. It need not be a multiple of the workgroup size.
    pub grid_size: [u32; 3],
    pub workgroup_size: [u16; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub packet_address: u64,
    /// The address of the queue's `amd_queue_t`.
    pub queue_address: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
}

/// A dispatch that no wave can start from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot read the kernel's descriptor or arguments: {0}")]
    Memory(#[from] MemoryFault),
    #[error("a workgroup of {0:?} is empty or has more than 1024 work-items")]
    WorkgroupSize([u16; 3]),
    #[error("a workgroup asks for {bytes} bytes of LDS, and a compute unit has {limit}")]
    LdsSize { bytes: u32, limit: u32 },
}

/// A checked dispatch, ready to start any of its waves.
#[derive(Debug, Clone)]
pub struct Launch {
    arch: Arch,
    dispatch: Dispatch,
    descriptor: Descriptor,
    user_sgprs: Vec<u32>,
    /// The packed work-item ids of a whole workgroup, padded to whole waves.
    item_ids: Vec<u32>,
    /// The workgroups at an edge of the grid are smaller than the rest.
    is_ragged: bool,
}

impl Launch {
    pub fn new(
        arch: Arch,
        dispatch: Dispatch,
        memory: &mut dyn Memory,
    ) -> Result<Self, LaunchError> {
        let size = dispatch.workgroup_size;
        if !(1..=1024).contains(&size.map(u64::from).iter().product::<u64>()) {
            return Err(LaunchError::WorkgroupSize(size));
        }
        let (bytes, limit) = (dispatch.group_segment_size, arch.lds_bytes());
        if bytes > limit {
            return Err(LaunchError::LdsSize { bytes, limit });
        }
        let descriptor = read_descriptor(memory, dispatch.kernel_object)?;
        let user_sgprs = user_sgprs(&descriptor, &dispatch, memory)?;
        let size = size.map(u32::from);
        let is_ragged = (0..3).any(|axis| !dispatch.grid_size[axis].is_multiple_of(size[axis]));
        Ok(Self { arch, dispatch, descriptor, user_sgprs, item_ids: item_ids(size), is_ragged })
    }

    /// Vector registers for each lane, accumulators included.
    #[inline]
    pub fn vgprs(&self) -> u32 {
        self.descriptor.vgpr_granules() * 8
    }

    /// Scalar registers for each wave, which gfx9 allocates 16 at a time.
    pub fn sgprs(&self) -> u32 {
        (bits(self.descriptor.compute_pgm_rsrc1, 6, 4) / 2 + 1) * 16
    }

    pub fn dispatch(&self) -> &Dispatch {
        &self.dispatch
    }

    /// The number of workgroups along x, y and z.
    pub fn workgroups(&self) -> [u32; 3] {
        let Dispatch { grid_size, workgroup_size, .. } = self.dispatch;
        [0, 1, 2].map(|axis| grid_size[axis].div_ceil(workgroup_size[axis].into()))
    }

    /// The number of waves in `workgroup`, which is smaller at a ragged edge of the grid.
    #[inline]
    pub fn waves_in(&self, workgroup: [u32; 3]) -> u32 {
        self.size_of(workgroup).iter().product::<u32>().div_ceil(LANES as u32)
    }

    /// The length of the LDS that the waves of one workgroup share.
    pub fn lds_bytes(&self) -> usize {
        self.dispatch.group_segment_size.next_multiple_of(self.lds_granule()) as usize
    }

    /// `COMPUTE_PGM_RSRC1` to `COMPUTE_PGM_RSRC3`, with the LDS size that the packet asks for.
    pub fn resource_registers(&self) -> [u32; 3] {
        const LDS_SIZE_SHIFT: u32 = 15;
        let descriptor = &self.descriptor;
        let granules = self.dispatch.group_segment_size.div_ceil(self.lds_granule());
        let rsrc2 =
            descriptor.compute_pgm_rsrc2 & !(0x1ff << LDS_SIZE_SHIFT) | granules << LDS_SIZE_SHIFT;
        [descriptor.compute_pgm_rsrc1, rsrc2, descriptor.compute_pgm_rsrc3]
    }

    fn lds_granule(&self) -> u32 {
        if self.arch == Arch::Gfx950 { 1280 } else { 512 }
    }

    /// Wave `index` of `workgroup`, about to execute its first instruction.
    pub fn wave(&self, workgroup: [u32; 3], index: u32) -> Wave {
        let mut wave = Wave::default();
        self.restart(&mut wave, workgroup, index);
        wave
    }

    /// Like [`Self::wave`], but reuses the allocations of a wave that has ended.
    pub fn restart(&self, wave: &mut Wave, workgroup: [u32; 3], index: u32) {
        wave.reset(&self.descriptor, self.vgprs());
        wave.sgprs[..self.user_sgprs.len()].copy_from_slice(&self.user_sgprs);

        let rsrc2 = self.descriptor.compute_pgm_rsrc2;
        let info = u32::from(index == 0) << 31 | index << 6 | self.waves_in(workgroup);
        // gfx90a's scratch wave offset comes next, and is zero: each wave has its own scratch.
        let mut register = bits(rsrc2, 1, 5) as usize;
        for (value, bit) in [(workgroup[0], 7), (workgroup[1], 8), (workgroup[2], 9), (info, 10)] {
            if bits(rsrc2, bit, 1) == 1 {
                wave.sgprs[register] = value;
                register += 1;
            }
        }

        let size = self.size_of(workgroup);
        let ragged;
        let ids = if size == self.dispatch.workgroup_size.map(u32::from) {
            &self.item_ids
        } else {
            ragged = item_ids(size);
            &ragged
        };
        if let Some(ids) = ids.as_chunks::<LANES>().0.get(index as usize) {
            let enabled_axes = (1 << (10 * (bits(rsrc2, 11, 2).min(2) + 1))) - 1;
            wave.vgprs[0].0.iter_mut().zip(ids).for_each(|(lane, id)| *lane = id & enabled_axes);
            let items = size.iter().product::<u32>() - index * LANES as u32;
            wave.set_exec(u64::MAX >> (LANES as u32).saturating_sub(items));
        }
    }

    #[inline]
    fn size_of(&self, workgroup: [u32; 3]) -> [u32; 3] {
        let mut size = self.dispatch.workgroup_size.map(u32::from);
        if self.is_ragged {
            for (axis, length) in size.iter_mut().enumerate() {
                let before = workgroup[axis].saturating_mul(*length);
                *length = self.dispatch.grid_size[axis].saturating_sub(before).min(*length);
            }
        }
        size
    }
}

/// The descriptor that a dispatch packet's `kernel_object` points to.
pub fn read_descriptor(memory: &mut dyn Memory, address: u64) -> Result<Descriptor, MemoryFault> {
    let mut bytes = [0; Descriptor::SIZE];
    memory.read(address, &mut bytes)?;
    Ok(Descriptor::new(address, &bytes))
}

fn item_ids([width, height, depth]: [u32; 3]) -> Vec<u32> {
    let pack = |n: u32| (n % width) | (n / width % height) << 10 | (n / width / height) << 20;
    let mut ids: Vec<u32> = (0..width * height * depth).map(pack).collect();
    ids.resize(ids.len().next_multiple_of(LANES), 0);
    ids
}

fn user_sgprs(
    descriptor: &Descriptor,
    dispatch: &Dispatch,
    memory: &mut dyn Memory,
) -> Result<Vec<u32>, MemoryFault> {
    // In the order of their bits in `kernel_code_properties`.
    let optional: [&[u32]; 7] = [
        &SCRATCH_RESOURCE,
        &split(dispatch.packet_address),
        &split(dispatch.queue_address),
        &split(dispatch.kernarg_address),
        &split(dispatch.dispatch_id),
        &[0, 0], // Flat scratch starts at the start of the wave's own scratch.
        &[dispatch.private_segment_size.wrapping_add(3) & !3],
    ];
    let properties = descriptor.kernel_code_properties;
    let enabled = optional.iter().zip(0..).filter(|&(_, bit)| properties >> bit & 1 == 1);
    let mut sgprs: Vec<u32> = enabled.flat_map(|(values, _)| values.iter().copied()).collect();

    let mut preloaded = vec![[0; 4]; descriptor.preloaded_dwords()];
    if !preloaded.is_empty() {
        let offset = u64::from(descriptor.kernarg_preload >> 7) * 4;
        memory.read(dispatch.kernarg_address.wrapping_add(offset), preloaded.as_flattened_mut())?;
    }
    sgprs.extend(preloaded.into_iter().map(u32::from_le_bytes));
    sgprs.truncate(bits(descriptor.compute_pgm_rsrc2, 1, 5) as usize);
    Ok(sgprs)
}
