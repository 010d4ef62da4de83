//! Does the work of ROCr's own copy and fill kernels on targets whose code cannot be executed.
//! The runtime loads code objects and fetches trace buffers with them.

use wavetap_hw::aql::Dispatch;
use wavetap_sim_wave::read_descriptor;

use super::copy::copy;
use crate::{Host, MemoryFault, signal};

/// Says whether `dispatch` was such a kernel.
pub(super) fn imitate(host: &mut dyn Host, dispatch: &Dispatch) -> Result<bool, MemoryFault> {
    // They belong to no code object: a 256-byte header precedes the code, and declares no arguments.
    let descriptor = read_descriptor(host, dispatch.kernel_object)?;
    if descriptor.kernel_code_entry_byte_offset != 256
        || descriptor.kernarg_size != 0
        || dispatch.kernarg_address == 0
    {
        return Ok(false);
    }
    let mut argument = |index: u64| {
        signal::load(host, dispatch.kernarg_address.wrapping_add(8 * index)).map(u64::from_le_bytes)
    };
    let (first, second, fourth) = (argument(0)?, argument(1)?, argument(3)?);
    // A fill ends with its value and the grid's size, where a copy has an address.
    if fourth >> 32 == u64::from(dispatch.grid[0]) {
        let end = argument(2)?;
        let block = (fourth as u32).to_le_bytes().repeat(1024);
        for address in (first..end).step_by(block.len()) {
            host.write(address, &block[..block.len().min((end - address) as usize)])?;
        }
    } else {
        let source_end = argument(if first % 4 == second % 4 { 8 } else { 4 })?;
        copy(host, first, second, source_end.saturating_sub(first))?;
    }
    Ok(true)
}
