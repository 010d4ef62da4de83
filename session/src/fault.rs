//! Puts a fault in the capture, with the code and the names that it takes to explain it.

use wavetap_capture::{Fault, FaultCause, RecordingError};
use wavetap_codeobj::{short_name, shorten};
use wavetap_core::GpuId;

use crate::Session;
use crate::code::{Code, KernelKey};
use crate::code_store::Need;

/// What a backend found when its runtime reported a fault.
#[derive(Debug, Default)]
pub struct Evidence {
    /// Its dispatches have no kernel names yet, and it lists no code objects.
    pub fault: Fault,
    /// For each dispatch of each queue in turn, the address of its kernel's descriptor.
    pub kernel_objects: Vec<u64>,
    /// The saved waves' PCs, by GPU.
    pub pcs: Vec<(GpuId, u64)>,
    /// The dispatch at fault, if that is plain: its place among `kernel_objects`.
    pub culprit: Option<usize>,
    pub state: Vec<u8>,
}

impl Session {
    /// The capture is named, on disk and whole when this returns: the runtime may abort next.
    pub fn record_fault(&self, evidence: Evidence) {
        let Evidence { mut fault, kernel_objects, mut pcs, culprit, state: waves } = evidence;
        let gpu = GpuId(fault.gpu as u8);
        self.gpu_faulted(gpu);
        let Ok(state) = self.live_state() else { return };

        let mut headline = fault.to_string();
        let queued = fault.queues.iter_mut().flat_map(|queue| &mut queue.dispatches);
        for (index, (queued, address)) in queued.zip(kernel_objects).enumerate() {
            let (gpu, dispatch) = (GpuId(queued.dispatch.gpu as u8), &mut queued.dispatch);
            if let Some(kernel) = state.code.find(KernelKey::new(gpu, address)) {
                dispatch.kernel = kernel.name.clone();
                dispatch.code_object = kernel.code.as_ref().map(|code| code.record.id);
                pcs.push((gpu, address));
                if culprit == Some(index) {
                    headline = format!("kernel {}: {headline}", shorten(&short_name(&kernel.name)));
                }
            }
        }
        if let FaultCause::Memory { address, .. } = fault.cause {
            pcs.push((gpu, address));
        }
        let mut code: Vec<_> =
            (0..state.gpus.len() as u8).flat_map(|gpu| state.code.on(GpuId(gpu))).collect();
        drop(state);
        let vaddrs_in = |code: &Code| -> Vec<u64> {
            let on_its_gpu = pcs.iter().filter(|(gpu, _)| u32::from(gpu.0) == code.record.gpu);
            on_its_gpu.filter_map(|&(_, address)| code.vaddr(address)).collect()
        };
        code.retain(|code| !vaddrs_in(code).is_empty());
        fault.code_objects = code.iter().map(|code| code.record.id).collect();

        self.drive(|driver| {
            let recorder = &mut driver.recorder;
            recorder.keep();
            for code in &code {
                recorder.code(code, Need::CallStacks(&vaddrs_in(code)));
            }
            recorder.fault(&fault, &waves);
            recorder.note_error(RecordingError::Crashed);
            driver.seal(self);
            if !fault.silenced {
                driver.recorder.say(&headline);
            }
        });
    }
}
