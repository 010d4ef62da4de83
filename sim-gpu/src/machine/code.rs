//! Loads code objects, as the runtime's loader does.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol};
use wavetap_hw::aql::{Dispatch, Packet};
use wavetap_sim_wave::read_descriptor;

use super::{Error, Machine};

/// A code object in memory. [`Machine::free`] unloads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadedCode {
    /// Where ELF address 0 lies.
    pub base: u64,
    pub size: u64,
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The symbol, without `.kd`.
    pub name: String,
    /// The address of its descriptor.
    pub object: u64,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub kernarg_size: u32,
}

impl LoadedCode {
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

impl Kernel {
    /// The packet that launches this kernel over `grid` work-items.
    pub fn dispatch(&self, grid: [u32; 3], workgroup: [u16; 3], kernarg_address: u64) -> Packet {
        Packet::dispatch(&Dispatch {
            workgroup,
            grid,
            private_segment_size: self.private_segment_size,
            group_segment_size: self.group_segment_size,
            kernel_object: self.object,
            kernarg_address,
        })
    }
}

impl Machine {
    /// Loads a linked code object that needs no relocation, for all GPUs.
    pub fn load(&mut self, elf: &[u8]) -> Result<LoadedCode, Error> {
        let file = ElfFile64::<LittleEndian>::parse(elf)?;
        if file.dynamic_relocations().is_some_and(|mut all| all.next().is_some()) {
            return Err(Error::CodeObject("it has relocations".to_owned()));
        }
        let ends = file.segments().map(|segment| segment.address().saturating_add(segment.size()));
        let size = ends.max().ok_or(Error::CodeObject("it is not linked".to_owned()))?;
        let base = self.allocate(size)?;
        let kernels = self.fill(base, &file).or_else(|error| self.free(base).and(Err(error)))?;
        Ok(LoadedCode { base, size, kernels })
    }

    fn fill(&mut self, base: u64, file: &ElfFile64<LittleEndian>) -> Result<Vec<Kernel>, Error> {
        for segment in file.segments() {
            self.write(base + segment.address(), segment.data()?)?;
        }
        let mut kernels = Vec::new();
        for symbol in file.dynamic_symbols() {
            let Some(name) = symbol.name()?.strip_suffix(".kd") else { continue };
            let object = base.wrapping_add(symbol.address());
            let descriptor = read_descriptor(&mut self.board, object)?;
            kernels.push(Kernel {
                name: name.to_owned(),
                object,
                group_segment_size: descriptor.group_segment_fixed_size,
                private_segment_size: descriptor.private_segment_fixed_size,
                kernarg_size: descriptor.kernarg_size,
            });
        }
        Ok(kernels)
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::CodeObject(error.to_string())
    }
}
