//! The start and stop streams of gfx10, gfx11 and gfx12.

use super::{Buffers, Plan, readout, userdata};
use crate::Generation;
use crate::pm4::{Stream, event, halves, opcode};
use crate::reg::{self, rdna};

const MASK_COMPUTE_WAVES: u32 = 1 << 16;

/// What a generation writes to `TOKEN_MASK`, whose bits exclude tokens, and to `CTRL`.
struct Values {
    detail: u32,
    occupancy: u32,
    untraced: u32,
    ctrl: u32,
}

impl Values {
    fn of(generation: Generation) -> Self {
        let [detail, occupancy, untraced, ctrl] = match generation {
            Generation::Gfx12 => [0x8c1f_4003, 0x831f_432f, 0x1f00_07ff, 0xa040_5940],
            Generation::Gfx11 => [0x0c08_0683, 0x831f_032f, 0x0f00_07ff, 0xa042_3940],
            _ => [0x0008_0683, 0x0308_07cf, 0x0300_07ff, 0xa042_3f40],
        };
        Self { detail, occupancy, untraced, ctrl }
    }
}

pub(super) fn start(plan: &Plan, buffers: Buffers) -> Vec<u32> {
    let generation = plan.gpu.target.generation;
    let (registers, values) = (reg::Trace::of(generation), Values::of(generation));
    let traced = if plan.settings.occupancy_only { values.occupancy } else { values.detail };

    let mut stream = Stream::new(&plan.gpu);
    stream.broadcast().set_privileged(registers.status, 0);
    if generation == Generation::Gfx12 {
        stream.set_privileged(reg::SPI_SQG_EVENT_CTL, 3);
    }
    for engine in &plan.engines {
        let [base, high] = halves((buffers.data + engine.offset) >> 12);
        let size = ((engine.capacity >> 12) as u32) << registers.size_shift;
        let buffer: &[_] = match registers.base_high {
            Some(base_high) => &[
                (registers.size, size),
                (registers.base, base),
                (base_high, high),
                (registers.wptr, 0),
            ],
            None => &[(registers.size, size | high & 0xf), (registers.base, base)],
        };
        let unit = engine.unit.array << 9 | engine.unit.index << 4 | plan.settings.simd & 3;
        let selection = [
            (registers.mask, MASK_COMPUTE_WAVES | unit),
            (registers.token_mask, if engine.traced { traced } else { values.untraced }),
            (registers.ctrl, values.ctrl | rdna::CTRL_ON),
        ];
        stream.select_engine(engine.se);
        for &(register, value) in buffer.iter().chain(&selection) {
            write(&mut stream, register, value);
        }
    }
    for engine in plan.traced() {
        stream.select_engine(engine.se).set_sh(reg::COMPUTE_THREAD_TRACE_ENABLE, 1);
    }
    userdata::announce(stream.broadcast(), plan);
    stream.finish()
}

pub(super) fn stop(plan: &Plan, buffers: Buffers) -> Vec<u32> {
    let generation = plan.gpu.target.generation;
    let registers = reg::Trace::of(generation);

    let mut stream = Stream::new(&plan.gpu);
    stream.broadcast().wait_idle().broadcast().set_sh(reg::COMPUTE_THREAD_TRACE_ENABLE, 0);
    if generation == Generation::Gfx12 {
        stream.packet(opcode::EVENT_WRITE, &[event::THREAD_TRACE_FINISH]);
    }
    stream.wait_clear(registers.status, rdna::STATUS_FINISH_PENDING);
    write(&mut stream, registers.ctrl, Values::of(generation).ctrl);
    stream.wait_clear(registers.status, registers.status_busy);
    for engine in &plan.engines {
        readout::save_registers(stream.select_engine(engine.se), buffers, engine.se);
    }
    stream.broadcast();
    if generation != Generation::Gfx10 {
        stream.flush(buffers.control, plan.control_size());
    }
    stream.wait_idle();
    stream.finish()
}

fn write(stream: &mut Stream, register: u32, value: u32) {
    match stream.generation() {
        Generation::Gfx11 => stream.set(register, value),
        _ => stream.set_privileged(register, value),
    };
}
