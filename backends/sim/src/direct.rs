//! A trace that is sent straight to the GPU, past the core and its permits.

use wavetap_capture::Engine;
use wavetap_hw::aql::{BARRIER, Packet, SYSTEM_FENCES};
use wavetap_hw::trace::{Buffers, Plan, Settings};
use wavetap_sim_gpu::Queue;

use crate::{Error, Hardware};

/// Programs the trace unit whenever it is told to. Started before queues are interposed, it is
/// the order that hung real GPUs, and so shows that the checks of the session can fail.
pub struct DirectTrace {
    hardware: Hardware,
    queue: Queue,
    plan: Plan,
    buffers: Buffers,
}

impl DirectTrace {
    /// Sends the start stream, and waits until the GPU has taken it or no longer advances.
    pub fn start(hardware: &Hardware, gpu: usize) -> Result<Self, Error> {
        let trace = hardware.with(|machine| {
            let queue = machine.create_queue(gpu)?;
            let plan = Plan::new(machine.gpus()[gpu].shape().topology, Settings::default())
                .expect("every GPU takes the default settings");
            let data = machine.allocate(plan.settings().buffer_size)?;
            let buffers = Buffers { data, control: machine.allocate(plan.control_size())? };
            Ok::<_, Error>(Self { hardware: hardware.clone(), queue, plan, buffers })
        })?;
        trace.run(&trace.plan.start(trace.buffers)).map(|()| trace)
    }

    /// Stops the trace, and gives what each traced engine wrote.
    pub fn stop(self) -> Result<Vec<Engine<Vec<u8>>>, Error> {
        let Self { queue, ref plan, buffers, .. } = self;
        self.run(&plan.stop(buffers))?;
        self.hardware.with(|machine| {
            let download = |address, bytes: u64| {
                let mut data = vec![0; bytes as usize];
                machine.read(address, &mut data).map(|()| data)
            };
            let control = download(buffers.control, plan.control_size())?;
            let mut engines = Vec::new();
            for engine in plan.traced() {
                let length = plan.readout(buffers, &control, engine).length;
                let header = plan.header(engine).into_iter().flat_map(u64::to_le_bytes);
                let data = header.chain(download(buffers.data + engine.offset, length)?).collect();
                engines.push(Engine { index: engine.se, data });
            }
            machine.destroy_queue(queue)?;
            machine.free(buffers.data)?;
            machine.free(buffers.control)?;
            Ok(engines)
        })
    }

    fn run(&self, stream: &[u32]) -> Result<(), Error> {
        let bytes: Vec<u8> = stream.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        self.hardware.with(|machine| {
            let (address, done) =
                (machine.allocate(bytes.len() as u64)?, machine.create_signal(1)?);
            machine.write(address, &bytes)?;
            let generation = machine.gpus()[self.queue.gpu].shape().topology.target.generation;
            let packet = Packet::pm4(generation, address, stream.len() as u32);
            let packet = packet.with_header_bits(BARRIER | SYSTEM_FENCES);
            machine.submit(self.queue, packet.with_completion_signal(done))?;
            if !machine.wait(done)? {
                return Err(Error::Hang);
            }
            Ok([address, done].into_iter().try_for_each(|memory| machine.free(memory))?)
        })
    }
}
