//! Executes a PM4 stream. Every XCC runs each packet, unless `PRED_EXEC` leaves it out.

use wavetap_hw::aql::Packet;
use wavetap_hw::pm4::{self, event, opcode};
use wavetap_hw::reg::{SH_BASE, UCONFIG_BASE};

use super::registers::Effects;
use super::{Halt, QueueId, copy, join, unsupported};
use crate::gpu::Hardware;
use crate::{Event, Host, QueueError, Violation, signal};

// Opcodes that only the runtime sends.
const NOP: u8 = 0x10;
const ATOMIC_MEM: u8 = 0x1e;
const WRITE_DATA: u8 = 0x37;

const MALFORMED: Halt = Halt::Error(QueueError::VendorPacket);

#[derive(Debug)]
pub(super) struct Stream {
    queue: QueueId,
    dwords: Vec<u32>,
    at: usize,
    /// The XCCs that run the packets before `predicate_end`.
    predicate: u32,
    predicate_end: usize,
    /// It was submitted before queues were interposed.
    is_early: bool,
    pub effects: Effects,
}

/// One XCC's command processor, for the time of one packet.
struct Executor<'a> {
    xcc: u32,
    hardware: &'a mut Hardware,
    host: &'a mut dyn Host,
    effects: &'a mut Effects,
    /// Whether the queue has no waves.
    is_idle: bool,
}

impl Stream {
    pub fn read(
        host: &mut dyn Host,
        packet: &Packet,
        queue: QueueId,
        is_early: bool,
    ) -> Result<Self, Halt> {
        if packet.get(4) != pm4::header(opcode::INDIRECT_BUFFER, 3).to_le_bytes() {
            return Err(MALFORMED);
        }
        let length = u32::from_le_bytes(packet.get(16)) & 0xf_ffff;
        let mut bytes = vec![[0; 4]; length as usize];
        host.read(u64::from_le_bytes(packet.get(8)), bytes.as_flattened_mut())?;
        let dwords = bytes.into_iter().map(u32::from_le_bytes).collect();
        let effects = Effects::default();
        Ok(Self { queue, dwords, at: 0, predicate: 0, predicate_end: 0, is_early, effects })
    }

    /// Runs until a packet has to wait, and says whether the end was reached.
    pub fn run(
        &mut self,
        hardware: &mut Hardware,
        host: &mut dyn Host,
        is_idle: bool,
    ) -> Result<bool, Halt> {
        let result = self.run_packets(hardware, host, is_idle);
        if !matches!(result, Ok(false)) {
            self.account(hardware, host);
        }
        match result {
            Ok(true) if self.wedges(hardware) => Err(Halt::Wedge),
            result => result,
        }
    }

    fn run_packets(
        &mut self,
        hardware: &mut Hardware,
        host: &mut dyn Host,
        is_idle: bool,
    ) -> Result<bool, Halt> {
        for packet in pm4::packets(&self.dwords[self.at..]) {
            let (code, body) = ((packet[0] >> 8) as u8, &packet[1..]);
            // The low byte holds flags that change nothing here.
            if body.is_empty() || packet[0] & !0xff != pm4::header(code, body.len()) {
                return Err(MALFORMED);
            }
            let xccs = if self.at < self.predicate_end { self.predicate } else { u32::MAX };
            if code == opcode::PRED_EXEC {
                self.predicate = body[0] >> 24;
                self.predicate_end = self.at + packet.len() + (body[0] & 0x3fff) as usize;
            } else {
                for xcc in (0..hardware.shape.topology.xcc_count).filter(|x| xccs >> x & 1 == 1) {
                    let effects = &mut self.effects;
                    if !(Executor { xcc, hardware, host, effects, is_idle }).execute(code, body)? {
                        return Ok(false);
                    }
                }
            }
            self.at += packet.len();
        }
        Ok(true)
    }

    /// Journals what the whole stream did.
    fn account(&self, hardware: &Hardware, host: &mut dyn Host) {
        let Effects { programmed, started, stopped, restarted, read_pointer, .. } = self.effects;
        let instruments = &hardware.instruments;
        let counting = [
            self.effects.was_counting.unwrap_or(instruments.is_counting()),
            instruments.is_counting(),
        ];
        let broke = |broken: bool, rule| (broken, Event::Violation { rule });
        let events = [
            (programmed, Event::Programmed { queue: self.queue }),
            (stopped != 0, Event::TraceStopped { engines: stopped }),
            (started != 0, Event::TraceStarted { engines: started }),
            (counting == [false, true], Event::CountersStarted),
            (counting == [true, false], Event::CountersStopped),
            (self.effects.read_unmodelled, Event::CounterNotModelled),
            broke(
                counting == [false, true] && instruments.sampler.is_some(),
                Violation::SamplingWithCounters,
            ),
            broke(programmed && self.is_early, Violation::ProgrammedEarly),
            // A gfx9 start stream first switches every engine off.
            broke(restarted || started != 0 && stopped != 0, Violation::DoubleStart),
            broke(read_pointer && stopped == 0, Violation::StopWithoutStart),
            broke(programmed && hardware.registers.is_steered(), Violation::LeftSteered),
        ];
        for (_, event) in events.into_iter().filter(|(happened, _)| *happened) {
            host.report(event);
        }
    }

    fn wedges(&self, hardware: &Hardware) -> bool {
        let injected = hardware.instruments.tracer.injected();
        let early = self.is_early && hardware.wedges_if_early;
        self.effects.started != 0 && (early || injected.start_hangs)
            || self.effects.stopped != 0 && injected.stop_hangs
    }
}

impl Executor<'_> {
    /// Says whether the packet is done. One that has to wait has no effect.
    fn execute(&mut self, code: u8, body: &[u32]) -> Result<bool, Halt> {
        match (code, body) {
            (NOP, _) => {}
            (opcode::SET_UCONFIG_REG, [offset, values @ ..]) => {
                self.set_registers(UCONFIG_BASE + (offset & 0xffff), values);
            }
            (opcode::SET_SH_REG, [offset, values @ ..]) => {
                self.set_registers(SH_BASE + (offset & 0xffff), values);
            }
            (opcode::EVENT_WRITE, &[kind, ..]) => {
                return Ok(kind != event::CS_PARTIAL_FLUSH || self.is_idle);
            }
            (opcode::ACQUIRE_MEM, _) => self.hardware.compute.forget_instructions(),
            (opcode::WAIT_REG_MEM, &[control, low, high, reference, mask, _]) => {
                return self.compare(control, join(low, high), reference, mask);
            }
            (opcode::COPY_DATA, &[control, from_low, from_high, to_low, to_high]) => {
                self.copy_data(control, join(from_low, from_high), join(to_low, to_high))?;
            }
            (WRITE_DATA, [_, low, high, values @ ..]) => {
                let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
                self.host.write(join(*low, *high), &bytes)?;
            }
            (opcode::DMA_DATA, &[_, from_low, from_high, to_low, to_high, command]) => {
                let bytes = u64::from(command & 0x3ff_ffff);
                copy::copy(self.host, join(from_low, from_high), join(to_low, to_high), bytes)?;
            }
            (ATOMIC_MEM, &[control, low, high, value_low, value_high, ..]) => {
                const SWAP_RETURNING_64: u32 = 0x27;
                if control & 0x7f != SWAP_RETURNING_64 {
                    return Err(unsupported(format!("ATOMIC_MEM operation {:#x}", control & 0x7f)));
                }
                let old = self.host.update(join(low, high), 8, &|_| join(value_low, value_high))?;
                self.hardware.registers.atomic_result = old;
            }
            _ => return Err(unsupported(format!("PM4 opcode {code:#x} of {} dwords", body.len()))),
        }
        Ok(true)
    }

    fn set_registers(&mut self, first: u32, values: &[u32]) {
        for (register, &value) in (first..).zip(values) {
            self.hardware.write_register(self.host, self.xcc, register, value, self.effects);
        }
    }

    fn register(&mut self, register: u64) -> u32 {
        self.hardware.read_register(self.xcc, register as u32, self.effects)
    }

    fn compare(&mut self, control: u32, at: u64, reference: u32, mask: u32) -> Result<bool, Halt> {
        let value = match control >> 4 & 3 {
            0 => self.register(at),
            _ => u32::from_le_bytes(signal::load(self.host, at)?),
        };
        let order = (value & mask).cmp(&reference);
        let functions = [
            true,
            order.is_lt(),
            order.is_le(),
            order.is_eq(),
            order.is_ne(),
            order.is_ge(),
            order.is_gt(),
        ];
        functions.get(control as usize & 7).copied().ok_or(MALFORMED)
    }

    fn copy_data(&mut self, control: u32, from: u64, to: u64) -> Result<(), Halt> {
        let bytes = if control >> 16 & 1 == 1 { 8 } else { 4 };
        let value = match control & 0xf {
            0 | 4 => self.register(from).into(),
            1 | 2 => {
                let mut value = [0; 8];
                self.host.read(from, &mut value[..bytes])?;
                u64::from_le_bytes(value)
            }
            5 => from,
            6 => self.hardware.registers.atomic_result,
            9 => self.hardware.clock.realtime(),
            source => return Err(unsupported(format!("COPY_DATA source {source}"))),
        };
        match control >> 8 & 0xf {
            0 | 4 => self.set_registers(to as u32 & 0x3_ffff, &[value as u32]),
            1 | 2 | 5 => self.host.write(to, &value.to_le_bytes()[..bytes])?,
            target => return Err(unsupported(format!("COPY_DATA destination {target}"))),
        }
        Ok(())
    }
}
