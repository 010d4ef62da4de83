//! Holds a GPU in a stable power state, for which the driver needs no privilege.

use std::fs::File;
use std::io;

use wavetap_kfd_abi::drm;
use wavetap_session::Denial;

use crate::kfd::{self, Node};

/// The state belongs to a context of the render node. The driver undoes it when that is freed, and
/// so also when the process ends, however it ends.
pub(crate) struct StablePower {
    render_node: File,
    context: u32,
}

impl StablePower {
    /// Gives `None` if the GPU is in a stable state already.
    pub fn take(node: &Node) -> Result<Option<Self>, Denial> {
        let take = || {
            let render_node = node.open_render_node()?;
            let context = ask(&render_node, drm::AMDGPU_CTX_OP_ALLOC_CTX, 0, 0)?;
            let held = Self { render_node, context };
            let state = ask(&held.render_node, drm::AMDGPU_CTX_OP_GET_STABLE_PSTATE, context, 0)?;
            if state != drm::AMDGPU_CTX_STABLE_PSTATE_NONE {
                return Ok(None);
            }
            let standard = drm::AMDGPU_CTX_STABLE_PSTATE_STANDARD;
            ask(&held.render_node, drm::AMDGPU_CTX_OP_SET_STABLE_PSTATE, context, standard)?;
            Ok(Some(held))
        };
        take().map_err(|error: io::Error| Denial::Driver(error.raw_os_error().unwrap_or(libc::EIO)))
    }
}

impl Drop for StablePower {
    /// Closing the file would not be enough, since a forked child may have it open too.
    fn drop(&mut self) {
        let _ = ask(&self.render_node, drm::AMDGPU_CTX_OP_FREE_CTX, self.context, 0);
    }
}

/// Gives the first word of the answer, which the driver writes over the request.
fn ask(render_node: &File, op: u32, ctx_id: u32, flags: u32) -> io::Result<u32> {
    let mut request = drm::Context { op, flags, ctx_id, ..drm::Context::default() };
    // SAFETY: the request is the ioctl's, and holds no pointer.
    unsafe { kfd::ioctl(render_node, drm::DRM_IOCTL_AMDGPU_CTX, &mut request) }?;
    Ok(request.op)
}
