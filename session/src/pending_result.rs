//! What is to be recorded on one GPU, for a window or for the whole device.

use std::sync::Arc;

use wavetap_capture::Dispatch;
use wavetap_core::{ContextId, GpuId};
use wavetap_schedule::{KernelSerial, Membership, QueueId};

use crate::code::Kernel;
use crate::{Options, When};

/// One result that a context is owed. It outlives the context, if that is destroyed meanwhile.
#[derive(Clone)]
pub(crate) struct PendingResult {
    pub gpu: GpuId,
    pub context: ContextId,
    pub options: Arc<Options>,
    /// `None` for a device-wide run.
    pub selected: Option<Arc<SelectedDispatch>>,
}

/// The dispatch that opened a window.
pub(crate) struct SelectedDispatch {
    pub membership: Membership,
    pub queue: QueueId,
    pub kernel: Arc<Kernel>,
    pub dispatch: Dispatch,
    pub cu_mask: Option<Arc<[u32]>>,
}

impl PendingResult {
    /// The selected dispatch, unless the result is of many dispatches or of the whole GPU.
    pub fn single_dispatch(&self) -> Option<&SelectedDispatch> {
        let When::Dispatches(selection) = &self.options.when else { return None };
        self.selected.as_deref().filter(|_| selection.consecutive.is_none())
    }

    /// Later results with this key profit from what this one's trace teaches about the settings.
    pub fn advice_key(&self) -> (ContextId, GpuId, Option<KernelSerial>) {
        (self.context, self.gpu, self.single_dispatch().map(|selected| selected.kernel.serial))
    }
}
