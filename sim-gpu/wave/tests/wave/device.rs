//! The least GPU that can run a kernel: one block of memory, and one workgroup at a time.

use std::collections::HashMap;

use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use wavetap_codeobj::{Argument, CodeObject};
use wavetap_sim_wave::{
    Arch, Context, Dispatch, Event, FlatMemory, Launch, Program, Stretch, Wave, read_descriptor,
};

pub struct Device {
    pub memory: FlatMemory,
    pub program: Program,
    /// Each kernel's descriptor address and arguments.
    kernels: HashMap<String, (u64, Vec<Argument>)>,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub workgroups: [u32; 3],
    pub workgroup_size: [u32; 3],
    pub dynamic_lds: u32,
}

impl Device {
    pub fn new(arch: Arch, elf: &[u8]) -> Self {
        let code = CodeObject::parse(elf).unwrap();
        let mut image = Vec::new();
        for segment in code.segments().unwrap() {
            let start = segment.vaddr as usize;
            image.resize(image.len().max(start + segment.memory_size as usize), 0);
            image[start..][..segment.bytes.len()].copy_from_slice(segment.bytes);
        }
        // Just below a multiple of 4 GiB, so that address arithmetic has to carry.
        let mut memory = FlatMemory { base: 0x7f00_ffff_0000, bytes: Vec::new() };
        let base = memory.place(&image);
        relocate(elf, &mut memory);
        let kernels = code.metadata().into_iter().map(|metadata| {
            let kernel = code.kernels().find(|kernel| kernel.name == metadata.name).unwrap();
            (metadata.name, (base + kernel.descriptor.as_ref().unwrap().vaddr, metadata.args))
        });
        Self { memory, program: Program::new(arch), kernels: kernels.collect() }
    }

    /// The sizes of the arguments that the caller of `kernel` supplies.
    pub fn argument_sizes(&self, kernel: &str) -> Vec<usize> {
        let arguments = self.kernels[kernel].1.iter();
        let explicit = arguments.filter(|argument| !argument.value_kind.starts_with("hidden_"));
        explicit.map(|argument| argument.size as usize).collect()
    }

    pub fn prepare(&mut self, kernel: &str, shape: Shape, values: &[&[u8]]) -> Launch {
        let (kernel_object, arguments) = &self.kernels[kernel];
        let mut kernarg = vec![0; 4096];
        for (index, argument) in arguments.iter().enumerate() {
            let axis = || "xyz".find(argument.value_kind.chars().last().unwrap()).unwrap();
            let hidden = match argument.value_kind.rsplit_once('_') {
                Some(("hidden_block_count", _)) => shape.workgroups[axis()],
                Some(("hidden_group_size", _)) => shape.workgroup_size[axis()],
                _ => 0,
            };
            let hidden = u64::from(hidden).to_le_bytes();
            let size = argument.size as usize;
            let value = values.get(index).copied().unwrap_or(&hidden);
            kernarg[argument.offset as usize..][..size].copy_from_slice(&value[..size]);
        }

        let descriptor = read_descriptor(&mut self.memory, *kernel_object).unwrap();
        let grid_size = [0, 1, 2].map(|axis| shape.workgroups[axis] * shape.workgroup_size[axis]);
        let workgroup_size = shape.workgroup_size.map(|size| size as u16);
        // Kernels read only these two fields of the AQL packet.
        let sizes = [
            workgroup_size.map(u16::to_le_bytes).concat(),
            grid_size.map(u32::to_le_bytes).concat(),
        ];
        let packet = [&[0; 4], &sizes[0][..], &[0; 2], &sizes[1]].concat();
        let dispatch = Dispatch {
            kernel_object: *kernel_object,
            kernarg_address: self.memory.place(&kernarg),
            packet_address: self.memory.place(&packet),
            grid_size,
            workgroup_size,
            group_segment_size: descriptor.group_segment_fixed_size + shape.dynamic_lds,
            private_segment_size: descriptor.private_segment_fixed_size,
            ..Dispatch::default()
        };
        Launch::new(self.program.arch(), dispatch, &mut self.memory).unwrap()
    }

    pub fn context<'a>(&'a mut self, lds: &'a mut [u8]) -> Context<'a> {
        Context { program: &mut self.program, memory: &mut self.memory, lds, cycle: 0, realtime: 0 }
    }

    /// Runs every workgroup.
    pub fn run(&mut self, launch: &Launch) -> Result<(), String> {
        const BUDGET: u64 = 10_000_000;
        let [width, height, depth] = launch.workgroups();
        // LDS starts with whatever was there.
        let mut lds = vec![0xa5; launch.lds_bytes()];
        let base = self.memory.base;
        let mut context = self.context(&mut lds);
        let (mut waves, mut stretch) = (Vec::new(), Stretch::default());
        for n in 0..width * height * depth {
            let workgroup = [n % width, n / width % height, n / width / height];
            waves.resize_with(launch.waves_in(workgroup) as usize, Wave::default);
            (0..).zip(&mut waves).for_each(|(index, wave)| launch.restart(wave, workgroup, index));
            // Each round takes every wave to its next barrier. One that has ended stays so.
            let mut waiting = true;
            while std::mem::take(&mut waiting) {
                for wave in &mut waves {
                    let deadline = context.cycle + BUDGET;
                    stretch.clear();
                    while !matches!(stretch.ending(), Event::Barrier | Event::End) {
                        let outcome = wave.run(&mut context, Stretch::LONGEST, &mut stretch);
                        let place = wave.pc().wrapping_sub(base);
                        outcome.map_err(|exception| format!("{exception} at {place:#x}"))?;
                        context.cycle += stretch.len() as u64;
                        if context.cycle > deadline {
                            return Err(format!("a wave is stuck near {place:#x}"));
                        }
                    }
                    waiting |= stretch.ending() == Event::Barrier;
                }
            }
        }
        Ok(())
    }
}

/// Fills in the addresses of functions and variables, for an image at the start of `memory`.
fn relocate(elf: &[u8], memory: &mut FlatMemory) {
    let file = object::read::elf::ElfFile64::<object::Endianness>::parse(elf).unwrap();
    for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let symbol = match relocation.target() {
            RelocationTarget::Symbol(index) => {
                file.dynamic_symbol_table().unwrap().symbol_by_index(index).unwrap().address()
            }
            _ => 0,
        };
        let address = (memory.base + symbol).wrapping_add_signed(relocation.addend());
        memory.bytes[offset as usize..][..8].copy_from_slice(&address.to_le_bytes());
    }
}
