use std::fs;

use wavetap_hw::Target;
use wavetap_hw::aql::{self, Packet};
use wavetap_hw::trace::{Buffers, Marker, Plan, Readout, Settings};
use wavetap_sim_gpu::{Config, LoadedCode, Machine, Progress, Queue};
use wavetap_testkit::build;

pub const MATMUL: &[u8] = include_bytes!("../../../backends/sim/kernels/matmul.hsaco");

pub fn kernels() -> Vec<u8> {
    kernels_for(Target::GFX942)
}

pub fn kernels_for(target: Target) -> Vec<u8> {
    // clang 19 does not know gfx950, which runs gfx942's code.
    let target = if target == Target::GFX950 { Target::GFX942 } else { target };
    fs::read(build::code_object("sim-gpu/tests/gpu/kernels.hip", target.name)).unwrap()
}

/// One GPU with one queue, after interposition.
pub struct Rig {
    pub machine: Machine,
    pub queue: Queue,
}

pub struct Trace {
    pub plan: Plan,
    pub buffers: Buffers,
}

impl Rig {
    pub fn new(config: Config) -> Self {
        let mut machine = Machine::new(&config, 1);
        machine.set_queues_interposed(true);
        Self { queue: machine.create_queue(0).unwrap(), machine }
    }

    pub fn upload(&mut self, dwords: &[u32]) -> u64 {
        let bytes: Vec<u8> = dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        let address = self.machine.allocate(bytes.len() as u64).unwrap();
        self.machine.write(address, &bytes).unwrap();
        address
    }

    pub fn download(&self, address: u64, bytes: u64) -> Vec<u8> {
        let mut data = vec![0; bytes as usize];
        self.machine.read(address, &mut data).unwrap();
        data
    }

    pub fn dwords(&self, address: u64, count: u64) -> Vec<u32> {
        let bytes = self.download(address, 4 * count);
        bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect()
    }

    pub fn arguments(&mut self, values: &[u64]) -> u64 {
        let halves = values.iter().flat_map(|&value| [value as u32, (value >> 32) as u32]);
        self.upload(&halves.collect::<Vec<_>>())
    }

    /// A launch of one of `kernels.hip` over `groups` waves.
    pub fn launch(&mut self, code: &LoadedCode, name: &str, groups: u32, pointer: u64) -> Packet {
        let arguments = self.arguments(&[pointer]);
        code.kernel(name).unwrap().dispatch([64 * groups, 1, 1], [64, 1, 1], arguments)
    }

    /// Submits the squaring of an `n` x `n` matrix of twos, and returns the product's address.
    pub fn multiply(&mut self, code: &LoadedCode, n: u32) -> u64 {
        let [input, output] = [2f32, 0.].map(|x| self.upload(&vec![x.to_bits(); (n * n) as usize]));
        let arguments = self.arguments(&[input, input, output, n.into()]);
        self.submit(code.kernels[0].dispatch([n, n, 1], [16, 16, 1], arguments));
        output
    }

    /// Returns the packet's completion signal.
    pub fn submit(&mut self, packet: Packet) -> u64 {
        let signal = self.machine.create_signal(1).unwrap();
        self.machine.submit(self.queue, packet.with_completion_signal(signal)).unwrap();
        signal
    }

    pub fn send(&mut self, stream: &[u32]) -> u64 {
        let generation = self.machine.gpus()[0].shape().topology.target.generation;
        let packet = Packet::pm4(generation, self.upload(stream), stream.len() as u32);
        self.submit(packet.with_header_bits(aql::BARRIER))
    }

    /// Starts a trace, and announces `code` in it as code object 1.
    pub fn start(&mut self, settings: Settings, code: &LoadedCode) -> Trace {
        let topology = self.machine.gpus()[0].shape().topology;
        let data = self.machine.allocate(settings.buffer_size).unwrap();
        let plan = Plan::new(topology, settings).unwrap();
        let buffers =
            Buffers { data, control: self.machine.allocate(plan.control_size()).unwrap() };
        self.send(&plan.start(buffers));
        let marker = Marker::Load { id: 1, address: code.base, size: code.size, from_start: true };
        self.send(&marker.stream(&topology));
        Trace { plan, buffers }
    }

    /// Stops a trace, and returns each traced engine's status and file.
    pub fn stop(&mut self, Trace { plan, buffers }: &Trace) -> Vec<(Readout, Vec<u8>)> {
        self.send(&plan.stop(*buffers));
        assert_eq!(
            self.machine.run(),
            Progress::Idle,
            "{:?}",
            self.machine.journal().entries.last()
        );
        let control = self.download(buffers.control, plan.control_size());
        let results = plan.traced().map(|engine| {
            let readout = plan.readout(*buffers, &control, engine);
            let mut file = plan.header(engine).map_or(Vec::new(), |word| word.to_le_bytes().into());
            file.extend(self.download(buffers.data + engine.offset, readout.length));
            (readout, file)
        });
        results.collect()
    }
}
