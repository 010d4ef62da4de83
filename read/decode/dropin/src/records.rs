//! Hands a decode to the client as AMD's records, in AMD's order.

use wavetap_decode::{
    CounterSample, Events, Instruction, Launch, Occupancy, OtherSimdOp, Outcome, Realtime,
    ShaderData, Sink, StateSpan, Wave,
};

use wavetap_hw::chip::ComputeUnit;

use crate::client::{Record, RecordSink};
use crate::spare::Spare;
use crate::{abi, dispatch};

const MAX_STALL: u64 = (1 << 24) - 1;
const OTHER_SIMD_BATCH: usize = 1 << 16;

pub struct Delivery<'a> {
    client: &'a RecordSink,
    /// The granules of the buffer that is being decoded.
    pub unit: ComputeUnit,
    events: Events,
    other_simd: Vec<abi::OtherSimd>,
    unfinished: Vec<(Wave, Vec<abi::Inst>, Vec<StateSpan>)>,
    spare: Spare,
    warned_of_stitch: bool,
}

impl<'a> Delivery<'a> {
    pub fn new(client: &'a RecordSink) -> Self {
        Self {
            client,
            unit: ComputeUnit::GFX90A,
            events: Events::default(),
            other_simd: Vec::new(),
            unfinished: Vec::new(),
            spare: Spare::take(),
            warned_of_stitch: false,
        }
    }

    fn send_wave(&mut self, wave: &Wave, instructions: &[abi::Inst], states: &[StateSpan]) {
        // Code that no marker announces is not expected to be known.
        let announced = wave.entry.is_some_and(|entry| entry.code_object != 0);
        if wave.unresolved > 0 && announced && !std::mem::replace(&mut self.warned_of_stitch, true)
        {
            self.client.send(&mut [abi::STITCH_INCOMPLETE]);
        }
        self.client.send(&mut [abi::Wave {
            cu: wave.place.cu & 0x7f,
            simd: wave.place.simd,
            wave_id: wave.place.slot,
            contexts: wave.contexts.try_into().unwrap_or(u8::MAX),
            origin: [0; 4],
            size: size_of::<abi::Wave>() as u64,
            begin_time: wave.begin as i64,
            end_time: wave.end as i64,
            timeline_size: states.len() as u64,
            instructions_size: instructions.len() as u64,
            timeline: states.as_ptr().cast(),
            instructions: instructions.as_ptr(),
        }]);
    }

    fn send_all<T, R: Record>(&self, events: &[T], convert: impl Fn(&T) -> R) {
        self.client.send(&mut events.iter().map(convert).collect::<Vec<_>>());
    }
}

impl Sink for Delivery<'_> {
    type Wave = Vec<abi::Inst>;
    const STATES: bool = true;

    fn begin_wave(&mut self, _: &Wave) -> Self::Wave {
        self.spare.array()
    }

    #[inline(always)]
    fn instruction(&mut self, wave: &mut Self::Wave, instruction: &Instruction) {
        let &Instruction { site, category, time, stall, duration, .. } = instruction;
        wave.push(abi::Inst {
            category_and_stall: (stall.min(MAX_STALL) as u32) << 8 | category as u32,
            duration: duration.min(i32::MAX as u64) as i32,
            time: time as i64,
            pc: site.map(|site| site.pc.into()).unwrap_or_default(),
        });
    }

    fn end_wave(&mut self, instructions: Self::Wave, wave: &Wave, states: &[StateSpan]) {
        if wave.finished {
            self.send_wave(wave, &instructions, states);
            self.spare.put_back(instructions);
        } else {
            self.unfinished.push((*wave, instructions, states.to_vec()));
        }
    }

    fn launch(&mut self, launch: Launch) {
        self.events.launch(launch);
    }

    fn occupancy(&mut self, event: Occupancy) {
        self.events.occupancy(event);
    }

    fn realtime(&mut self, pair: Realtime) {
        self.events.realtime(pair);
    }

    fn counters(&mut self, sample: CounterSample) {
        self.events.counters(sample);
    }

    fn shader_data(&mut self, data: ShaderData) {
        self.events.shader_data(data);
    }

    fn other_simd(&mut self, op: OtherSimdOp) {
        self.other_simd.push(other_simd(&op));
        if self.other_simd.len() == OTHER_SIMD_BATCH {
            self.client.send(&mut self.other_simd);
            self.other_simd.clear();
        }
    }

    fn finish(&mut self, outcome: &Outcome) {
        self.events.finish(outcome);
        let to_record = |launch: &Launch| dispatch::record(launch, outcome.generation, self.unit);
        self.send_all(&self.events.launches, to_record);
        self.send_all(&self.events.occupancy, occupancy);
        self.send_all(&self.events.realtime, realtime);
        self.send_all(&self.events.shader_data, shader_data);
        self.client.send(&mut self.other_simd);
        if !self.unfinished.is_empty() {
            self.client.send(&mut [abi::WAVE_INCOMPLETE]);
        }
        for (wave, instructions, states) in std::mem::take(&mut self.unfinished) {
            self.send_wave(&wave, &instructions, &states);
        }
        if outcome.packet_losses > 0 || outcome.damage.is_some() {
            self.client.send(&mut [abi::DATA_LOST]);
        }
        self.send_all(outcome.realtime_hz.as_slice(), |&hz| hz);
        self.send_all(&self.events.counters, perf_event);
        self.events = Events::default();
        self.other_simd.clear();
    }
}

fn occupancy(event: &Occupancy) -> abi::Occupancy {
    abi::Occupancy {
        pc: event.entry.map(Into::into).unwrap_or_default(),
        time: event.time,
        reserved: 0,
        cu: event.place.cu,
        simd: event.place.simd,
        wave_id: event.place.slot,
        start: event.start.into(),
    }
}

fn realtime(pair: &Realtime) -> abi::Realtime {
    abi::Realtime { shader_clock: pair.time as i64, realtime_clock: pair.ticks, reserved: 0 }
}

fn shader_data(data: &ShaderData) -> abi::ShaderData {
    abi::ShaderData {
        time: data.time as i64,
        value: data.value.into(),
        cu: data.place.cu,
        simd: data.place.simd,
        wave_id: data.place.slot,
        flags: u8::from(data.immediate) | u8::from(data.privileged) << 1,
        reserved: 0,
    }
}

fn other_simd(op: &OtherSimdOp) -> abi::OtherSimd {
    abi::OtherSimd {
        size: size_of::<abi::OtherSimd>() as u64,
        time: op.time as i64,
        cycles: op.cycles,
        wgp: op.wgp,
        category: op.category as u8,
    }
}

fn perf_event(sample: &CounterSample) -> abi::PerfEvent {
    abi::PerfEvent { time: sample.time, events: sample.values, cu: sample.cu, bank: sample.bank }
}
