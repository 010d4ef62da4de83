//! Copies by the command processor itself, with `DMA_DATA`.
//!
//! Field positions are those of Linux's `soc15d.h` and `nvd.h`. ROCr empties its PC-sampling
//! buffers the same way.

use crate::pm4::{Stream, halves, opcode};
use crate::{Generation, Topology};

const TO_L2: u32 = 3 << 20;
const FROM_L2: u32 = 3 << 29;
/// The command processor waits for the copy before it goes on.
const CP_SYNC: u32 = 1 << 31;

/// The stream that copies `bytes` between two GPU addresses.
pub fn stream(gpu: &Topology, from: u64, to: u64, bytes: u64) -> Vec<u32> {
    // The count has 26 bits, but Mesa keeps it below 32 KiB from gfx11 on.
    let piece: u64 = if gpu.target.generation >= Generation::Gfx11 { 16 << 10 } else { 16 << 20 };
    let mut stream = Stream::new(gpu);
    stream.on_xcc(0, |stream| {
        for done in (0..bytes).step_by(piece as usize) {
            let ([from_low, from_high], [to_low, to_high]) =
                (halves(from + done), halves(to + done));
            let count = piece.min(bytes - done) as u32;
            stream.packet(
                opcode::DMA_DATA,
                &[TO_L2 | FROM_L2 | CP_SYNC, from_low, from_high, to_low, to_high, count],
            );
        }
    });
    stream.finish()
}
