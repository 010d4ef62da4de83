//! Numbers the kernels that times refer to, and puts each into the capture once.

use rustc_hash::FxHashMap;
use wavetap_capture::{RecordingError, TimedKernel};
use wavetap_codeobj::{Descriptor, KernelId, short_name, shorten};
use wavetap_hw::chip::ComputeUnit;
use wavetap_schedule::{KernelNumber, KernelSerial, Untraced};

use crate::code::Kernel;
use crate::recorder::Recorder;
use crate::route::Launch;

/// A program may load code without end, so the numbers of loads are forgotten beyond this many.
const MOST_LOADS_REMEMBERED: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct TimedKernels {
    by_code: FxHashMap<(String, Option<KernelId>), KernelNumber>,
    by_load: FxHashMap<KernelSerial, KernelNumber>,
}

impl TimedKernels {
    pub fn number(
        &mut self,
        launch: &Launch,
        kernel: &Kernel,
        recorder: &mut Recorder,
    ) -> KernelNumber {
        if let Some(&known) = self.by_load.get(&kernel.serial) {
            return known;
        }
        let dispatch = launch.record(kernel);
        let kernel_id = recorder.code_store().kernel_id(&dispatch);
        let unused = KernelNumber(self.by_code.len() as u64 + 1);
        let number = *self.by_code.entry((kernel.name.clone(), kernel_id)).or_insert(unused);
        if number == unused {
            let mut record = TimedKernel {
                number: number.0,
                kernel: kernel.name.clone(),
                kernel_id,
                code_object: dispatch.code_object,
                ..TimedKernel::default()
            };
            if let Some((descriptor, target)) = recorder.code_store().descriptor(&dispatch) {
                count_registers(&mut record, descriptor, target);
            }
            recorder.write(|writer| writer.timed_kernel(&record));
        }
        if self.by_load.len() == MOST_LOADS_REMEMBERED {
            self.by_load.clear();
        }
        self.by_load.insert(kernel.serial, number);
        number
    }

    pub fn explain(&self, Untraced { number, dispatches }: Untraced) -> Option<RecordingError> {
        let ((symbol, _), _) = self.by_code.iter().find(|&(_, &known)| known == number)?;
        Some(RecordingError::HotKernelNotTraced {
            kernel: shorten(&short_name(symbol)),
            dispatches,
        })
    }
}

/// The fields are those of LLVM's "User Guide for AMDGPU Backend".
fn count_registers(record: &mut TimedKernel, descriptor: Descriptor, target: &str) {
    const RDNA_SGPRS: u32 = 128;
    let Some(unit) = ComputeUnit::of(target) else { return };
    let lanes = if descriptor.is_wave32() { 32 } else { 64 };
    let granule = unit.for_wave_size(lanes).vgpr_encoding_granule;
    let all_vgprs = descriptor.vgpr_granules() * granule;
    let is_gfx9 = target.starts_with("gfx9");
    // From gfx90a on, a wave's accumulators follow its ordinary registers in one file.
    let has_accumulators = is_gfx9 && granule == ComputeUnit::GFX90A.vgpr_encoding_granule;
    let accum_offset = ((descriptor.compute_pgm_rsrc3 & 0x3f) + 1) * 4;
    let vgprs = if has_accumulators { accum_offset.min(all_vgprs) } else { all_vgprs };
    let sgpr_field = descriptor.compute_pgm_rsrc1 >> 6 & 0xf;
    record.vgprs = Some(vgprs);
    record.accum_vgprs = Some(all_vgprs - vgprs);
    record.sgprs = Some(if is_gfx9 { (sgpr_field / 2 + 1) * 16 } else { RDNA_SGPRS });
}
