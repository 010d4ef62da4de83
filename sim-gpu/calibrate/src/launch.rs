//! Repeats on the simulator a launch that was traced on a real gfx950.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use wavetap_codeobj::{CodeObject, Descriptor};
use wavetap_decode::{AddressMap, Load};
use wavetap_hw::Target;
use wavetap_hw::chip::Chip;
use wavetap_sim_gpu::Kernel;

use crate::figures::{Code, Figures};
use crate::rig::Rig;
use crate::table::Record;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Size {
    Full,
    /// One XCC of the full-size GPU, with an eighth of the workgroups.
    Xcc,
    /// The GPU that `--sim` gives, with an eighth of the workgroups. Its duration is divided by how
    /// many more of them each unit gets.
    Small,
}

/// A row of timing.csv.
pub struct Launch {
    pub record: Record,
    pub elf: Vec<u8>,
}

impl Launch {
    pub fn read_all(corpus: &Path) -> Result<Vec<Self>> {
        let mut launches = Vec::new();
        for record in Record::read_all(&corpus.join("hardware/timing.csv"))? {
            let folder = corpus.join("captures").join(record.text("capture"));
            let path = folder.join(record.text("code_object"));
            let elf = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            launches.push(Self { record, elf });
        }
        Ok(launches)
    }

    /// Whether it runs long enough, on enough units, for its time to be compared closely.
    pub fn is_large(&self) -> bool {
        self.record.text("use") == "timing"
    }

    pub fn code(&self) -> Result<Code> {
        let object = CodeObject::parse(&self.elf)?;
        let text = object.text().first().context("the code object has no code")?;
        Ok(Code { vaddr: text.vaddr, bytes: text.bytes.to_vec() })
    }

    /// Runs `edited` in place of the kernel's own code, if there is any. A pass starts at `anchor`.
    pub fn simulate(&self, size: Size, edited: Option<&Code>, anchor: &str) -> Result<Figures> {
        let size = if self.is_large() { size } else { Size::Full };
        let mut rig = Rig::new(Target::GFX950, size != Size::Small)?;
        let (mut workgroups, workgroup) =
            (self.triple("workgroups")?, self.triple("workgroup_size")?);
        let chip = Chip::of(Target::GFX950);
        let mut slowdown = 1.0;
        if size != Size::Full {
            workgroups[0] /= chip.layout.xccs;
        }
        if size == Size::Xcc {
            // A mask's bits are dealt to the eight XCCs in turn.
            rig.machine.set_cu_mask(rig.queue, &[0x0101_0101; 8])?;
        } else if size == Size::Small {
            let units_of_an_xcc = chip.compute_units() / chip.layout.xccs;
            slowdown = f64::from(units_of_an_xcc) / f64::from(rig.shape().topology.cu_count);
        }

        let loaded = rig.machine.load(&self.elf)?;
        let name = self.record.text("kernel");
        let mut kernel = loaded.kernel(name).context("the code object lacks the kernel")?.clone();
        kernel.group_segment_size += self.record.text("dynamic_lds_bytes").parse::<u32>()?;
        let own_code = self.code()?;
        let code = edited.unwrap_or(&own_code);
        let base = match edited {
            Some(code) => replace_code(&mut rig, &kernel, code, workgroup.iter().product())?,
            None => loaded.base,
        };

        let grid = [0, 1, 2].map(|axis| workgroups[axis] * workgroup[axis]);
        let arguments = self.upload_arguments(&mut rig)?;
        let dispatch = kernel.dispatch(grid, workgroup.map(|size| size as u16), arguments);
        let files = rig.trace(dispatch, self.record.text("engines_traced").parse()?)?;
        let size = code.vaddr + code.bytes.len() as u64;
        let loads = AddressMap::from_iter([Load { code_object: 1, base, size }]);
        let figures = Figures::of(&files, code, 1, &loads, anchor)?;
        Ok(Figures { duration: figures.duration / slowdown, ..figures })
    }

    fn triple(&self, column: &str) -> Result<[u32; 3]> {
        let numbers: Vec<u32> = self.record.text(column).split(' ').flat_map(str::parse).collect();
        numbers.try_into().ok().with_context(|| format!("{column} is not three numbers"))
    }

    /// No branch or address depends on what the buffers hold, so they hold zeros.
    fn upload_arguments(&self, rig: &mut Rig) -> Result<u64> {
        let mut packed = Vec::new();
        for argument in self.record.text("arguments").split(' ') {
            match argument.split(':').collect::<Vec<_>>()[..] {
                [_, "buffer", bytes] => {
                    packed.extend(rig.machine.allocate(bytes.parse()?)?.to_le_bytes());
                }
                [_, "i32", value] => packed.extend(value.parse::<i32>()?.to_le_bytes()),
                [_, "u64", value] => packed.extend(value.parse::<u64>()?.to_le_bytes()),
                _ => bail!("cannot read the argument {argument:?}"),
            }
        }
        rig.upload(&packed)
    }
}

/// Points the kernel's descriptor at `code`, and returns where that code's address 0 lies.
///
/// The edits were published without descriptors. LDS lets a unit hold only one of their workgroups,
/// so giving that one all the registers changes nothing.
fn replace_code(rig: &mut Rig, kernel: &Kernel, code: &Code, work_items: u32) -> Result<u64> {
    const ENTRY_OFFSET: u64 = 16;
    const RSRC3: u64 = 44;
    const RSRC1: u64 = 48;
    /// In RSRC1 the granules of 8 registers, and in RSRC3 those of 4 before the accumulators.
    const GRANULES: u32 = 0x3f;

    let base = rig.machine.allocate(code.vaddr + code.bytes.len() as u64)?;
    rig.machine.write(base + code.vaddr, &code.bytes)?;
    let mut bytes = [0; Descriptor::SIZE];
    rig.machine.read(kernel.object, &mut bytes)?;
    let descriptor = Descriptor::new(0, &bytes);
    let waves_per_simd = work_items.div_ceil(256);
    let rsrc1 = descriptor.compute_pgm_rsrc1 & !GRANULES | (64 / waves_per_simd - 1);
    let rsrc3 = descriptor.compute_pgm_rsrc3 | GRANULES;
    let entry_offset = (base + code.vaddr).wrapping_sub(kernel.object);
    rig.machine.write(kernel.object + ENTRY_OFFSET, &entry_offset.to_le_bytes())?;
    rig.machine.write(kernel.object + RSRC3, &rsrc3.to_le_bytes())?;
    rig.machine.write(kernel.object + RSRC1, &rsrc1.to_le_bytes())?;
    Ok(base)
}
