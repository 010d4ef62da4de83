//! The start and stop streams of gfx9.

use std::collections::BTreeSet;

use super::plan::COUNTER_SLOTS;
use super::readout::{self, END_CLOCK, START_CLOCK};
use super::{Buffers, Counters, Plan, Unit, userdata};
use crate::Generation;
use crate::pm4::{Stream, halves};
use crate::reg::{self, gfx9, perfmon};

const REG: &reg::Trace = reg::Trace::of(Generation::Gfx9);
/// Trace the compute stage and flush automatically.
const MODE_OFF: u32 = 0x0204_0000;
/// Stall the shaders, not lose tokens, when the trace unit falls behind.
const MASK_STALLS: u32 = 0xc080;
const TOKENS_DETAIL: u32 = 0x000f_bc6f;
const TOKENS_OCCUPANCY: u32 = 0x000f_906f;
const TOKEN_COUNTERS: u32 = 1 << 14;

pub(super) fn start(plan: &Plan, buffers: Buffers) -> Vec<u32> {
    let settings = &plan.settings;
    let mask = |unit: Unit| MASK_STALLS | settings.simd << 8 | unit.array << 5 | unit.index;
    let asked = Unit { array: 0, index: settings.target_cu };
    let mut tokens = if settings.occupancy_only { TOKENS_OCCUPANCY } else { TOKENS_DETAIL };

    let mut stream = Stream::new(&plan.gpu);
    stream.broadcast().wait_idle().set(REG.mask, mask(asked));
    if let Some(counters) = &settings.counters {
        start_counters(&mut stream, counters);
        tokens |= TOKEN_COUNTERS;
    }
    stream.set(REG.token_mask, tokens).set(gfx9::MODE, MODE_OFF).set(gfx9::HIWATER, 6);
    for engine in plan.traced() {
        let (xcc, local) = plan.gpu.locate(engine.se);
        let [base, base_high] = halves((buffers.data + engine.offset) >> 12);
        stream.on_xcc(xcc, |stream| {
            stream.select_engine(local);
            if engine.unit != asked {
                stream.set(REG.mask, mask(engine.unit));
            }
            stream.set(gfx9::TOKEN_MASK2, u32::MAX).set_privileged(REG.status, 0);
            stream.set(REG.base, base).set(const { REG.base_high.unwrap() }, base_high);
            stream.set(REG.size, (engine.capacity >> 12) as u32);
            stream.set(REG.ctrl, gfx9::CTRL_RESET_BUFFER).wait_idle();
            stream.set(gfx9::MODE, MODE_OFF | gfx9::MODE_ON);
        });
    }
    userdata::announce(stream.broadcast(), plan);
    if settings.rt_timestamp {
        record_clocks(&mut stream, plan, buffers, START_CLOCK);
    }
    stream.finish()
}

pub(super) fn stop(plan: &Plan, buffers: Buffers) -> Vec<u32> {
    // AMD's library waits for "not busy" at this address, although the status register is at
    // 0xc33a. We send what has run on AMD's GPUs, because a wait that never ends hangs the queue.
    const POLLED_STATUS: u32 = 0x338;

    let mut stream = Stream::new(&plan.gpu);
    stream.broadcast().wait_idle();
    if plan.settings.rt_timestamp {
        record_clocks(&mut stream, plan, buffers, END_CLOCK);
        stream.wait_idle();
    }
    stream.set(gfx9::MODE, MODE_OFF).wait_idle();
    if plan.settings.counters.is_some() {
        stream.set(reg::CP_PERFMON_CNTL, perfmon::STOP).set(reg::CP_PERFMON_CNTL, perfmon::RESET);
        stream.set(reg::RLC_PERFMON_CLK_CNTL, 0).wait_idle();
    }
    for engine in plan.traced() {
        let (xcc, local) = plan.gpu.locate(engine.se);
        stream.on_xcc(xcc, |stream| {
            stream.select_engine(local).wait_clear(POLLED_STATUS, REG.status_busy);
            readout::save_registers(stream, buffers, engine.se);
        });
    }
    stream.broadcast().flush(buffers.control, plan.control_size());
    stream.flush(buffers.data, plan.settings.buffer_size);
    stream.set(REG.size, 0).set(REG.ctrl, gfx9::CTRL_RESET_BUFFER).wait_idle();
    stream.flush(buffers.control, plan.control_size()).wait_idle();
    stream.finish()
}

fn start_counters(stream: &mut Stream, counters: &Counters) {
    stream.set(reg::RLC_PERFMON_CLK_CNTL, 1).set_sh(reg::COMPUTE_PERFCOUNT_ENABLE, 1);
    stream.set(reg::CP_PERFMON_CNTL, perfmon::RESET);
    for slot in 0..COUNTER_SLOTS {
        let select = counters.events.get(slot).map_or(0, |(event, simds)| event | simds << 24);
        stream.set(reg::SQ_PERFCOUNTER0_SELECT + slot as u32, select);
    }
    stream.set(gfx9::PERF_MASK, counters.cu_mask).set(reg::SQ_PERFCOUNTER_MASK, counters.cu_mask);
    stream.set(reg::SQ_PERFCOUNTER_CTRL, 0xffff_007f | (counters.rate & 0x1f) << 8);
    stream.set(reg::CP_PERFMON_CNTL, perfmon::RUN).wait_idle();
}

/// Writes each traced XCC's real-time clock to its control record and into the trace.
fn record_clocks(stream: &mut Stream, plan: &Plan, buffers: Buffers, field: u64) {
    const CLOCK_TO_MEMORY: u32 = 0x0211_2509;
    const MEMORY_TO_REGISTER: u32 = 0x0200_2001;
    const CLOCK_TO_REGISTER: u32 = 0x0210_2009;
    const CLOCK_FOLLOWS: u32 = 5;

    let userdata = reg::SQ_THREAD_TRACE_USERDATA_3;
    let xccs: BTreeSet<u32> = plan.traced().map(|engine| plan.gpu.locate(engine.se).0).collect();
    for xcc in xccs {
        let address = readout::record_address(buffers, xcc) + field;
        stream.on_xcc(xcc, |stream| {
            stream.broadcast().set(userdata, CLOCK_FOLLOWS).copy(CLOCK_TO_MEMORY, 0, address);
            stream.copy(MEMORY_TO_REGISTER, address, userdata.into());
            stream.copy(MEMORY_TO_REGISTER, address + 4, userdata.into());
            stream.copy(CLOCK_TO_REGISTER, 0, userdata.into());
        });
    }
}
