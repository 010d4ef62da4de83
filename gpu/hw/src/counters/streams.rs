//! The streams that start, read and stop counters.

use super::plan::Assigned;
use super::{Block, Plan, Scope};
use crate::pm4::Stream;
use crate::reg::{self, gcea, gfx_index, perfmon, sq_ctrl2};
use crate::{Generation, Topology};

/// The stream that lets SQ count the waves of the queue that runs it, whenever counters are on.
pub fn count_this_queue(gpu: &Topology) -> Vec<u32> {
    let mut stream = Stream::new(gpu);
    stream.set_sh(reg::COMPUTE_PERFCOUNT_ENABLE, 1);
    stream.finish()
}

impl Plan {
    /// Zeroes the counters and starts them. SQ counts only the waves of the queue that runs this,
    /// unless the driver's profiler lock extends it to all.
    pub fn start(&self) -> Vec<u32> {
        let generation = self.gpu.target.generation;
        // `SQ_PERFCOUNTER_CTRL`: the shader stages that the caches, and then SQ, count.
        let [cache_stages, sq_stages] = match generation {
            Generation::Gfx9 => [0xffff_007f, 0xffff_0057],
            Generation::Gfx10 => [0x7f, 0x57],
            Generation::Gfx11 | Generation::Gfx12 => [0x55, 0x55],
        };
        let has = |wanted: fn(Block) -> bool| self.counters.iter().any(|it| wanted(it.event.block));

        let mut stream = Stream::new(&self.gpu);
        stream.wait_idle().broadcast();
        if generation == Generation::Gfx9 {
            stream.set(reg::RLC_PERFMON_CLK_CNTL, 1);
        }
        stream.set(reg::CP_PERFMON_CNTL, perfmon::RESET);
        if has(Block::is_cache) {
            stream.set(reg::SQ_PERFCOUNTER_CTRL, cache_stages);
        }
        if generation >= Generation::Gfx11 && has(|block| block.is_cache() || block == Block::Sq) {
            // The driver gives compute processes the address spaces (VMIDs) 8 to 15. With the
            // others, gfx11 also counts the waves that draw the desktop.
            let vmids = if generation == Generation::Gfx11 { 0xff00 } else { 0xffff };
            stream.set(reg::SQ_PERFCOUNTER_CTRL2, vmids << sq_ctrl2::VMID_SHIFT | sq_ctrl2::FORCE);
        }
        for counter in &self.counters {
            let Assigned { event, layout, slot, select, .. } = counter;
            let steering = match layout.instances > 1 && layout.scope != Scope::Wgp {
                true => gfx_index::SE_BROADCAST | gfx_index::SA_BROADCAST | event.instance,
                false => gfx_index::BROADCAST,
            };
            stream.set(reg::GRBM_GFX_INDEX, steering);
            if event.block == Block::Gcea {
                // This block does not obey `CP_PERFMON_CNTL`, and has a switch of its own.
                stream.set_privileged(reg::GCEA_PERFCOUNTER_RSLT_CNTL, gcea::CLEAR_ALL);
                stream.set(slot.select, *select);
                stream.set_privileged(reg::GCEA_PERFCOUNTER_RSLT_CNTL, counter.slot_number());
                stream.set_privileged(reg::GCEA_PERFCOUNTER_RSLT_CNTL, gcea::ENABLE_ANY);
                continue;
            }
            stream.set(slot.select, *select);
            if event.block == Block::Sqg {
                stream.set(reg::SQG_PERFCOUNTER_CTRL, sq_stages);
            }
            if event.block == Block::Sq {
                if generation == Generation::Gfx9 {
                    stream.set(reg::SQ_PERFCOUNTER_MASK, u32::MAX);
                }
                stream.set(reg::SQ_PERFCOUNTER_CTRL, sq_stages);
            }
        }
        stream.broadcast().set_sh(reg::COMPUTE_PERFCOUNT_ENABLE, 1);
        stream.set(reg::CP_PERFMON_CNTL, perfmon::RESET).set(reg::CP_PERFMON_CNTL, perfmon::RUN);
        stream.wait_idle();
        stream.finish()
    }

    /// Copies the counts since the start to `output`. The counters run on.
    pub fn read(&self, output: u64) -> Vec<u32> {
        let mut stream = Stream::new(&self.gpu);
        stream.set(reg::CP_PERFMON_CNTL, perfmon::SAMPLE | perfmon::RUN);
        for xcc in 0..self.gpu.xcc_count {
            stream.on_xcc(xcc, |stream| self.read_xcc(stream, xcc, output));
        }
        stream.flush(output, self.offset(self.gpu.xcc_count, 0));
        stream.finish()
    }

    pub fn stop(&self) -> Vec<u32> {
        let generation = self.gpu.target.generation;
        let sample = if generation == Generation::Gfx12 { perfmon::SAMPLE } else { 0 };
        let mut stream = Stream::new(&self.gpu);
        stream.broadcast().set(reg::CP_PERFMON_CNTL, sample | perfmon::STOP);
        if generation == Generation::Gfx9 {
            stream.set(reg::RLC_PERFMON_CLK_CNTL, 0);
        }
        stream.wait_idle();
        stream.finish()
    }

    fn read_xcc(&self, stream: &mut Stream, xcc: u32, output: u64) {
        let copy = |stream: &mut Stream, counter: &Assigned, address: u64| {
            if counter.event.block == Block::Gcea {
                stream.set_privileged(reg::GCEA_PERFCOUNTER_RSLT_CNTL, counter.slot_number());
            }
            stream.read_register(counter.slot.low, address);
            if let Some(high) = counter.slot.high {
                stream.read_register(high, address + 4);
            }
        };
        stream.broadcast();
        if self.gpu.target.generation == Generation::Gfx10 {
            // The first value is overwritten below.
            let grbm = self.counters.iter().find(|counter| counter.event.block == Block::Grbm);
            grbm.into_iter().for_each(|counter| copy(stream, counter, output));
        }
        stream.wait_idle();
        for counter in &self.counters {
            stream.broadcast();
            for (place, steering) in (counter.first..).zip(&counter.copies) {
                let Some(steering) = *steering else { continue };
                copy(
                    stream.set(reg::GRBM_GFX_INDEX, steering),
                    counter,
                    output + self.offset(xcc, place),
                );
            }
        }
        stream.broadcast();
    }
}
