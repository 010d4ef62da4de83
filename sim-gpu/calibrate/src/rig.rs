//! One simulated GPU with one queue.

use anyhow::{Result, ensure};
use wavetap_hw::Target;
use wavetap_hw::aql::{self, Packet};
use wavetap_hw::counters::{self, Selection};
use wavetap_hw::trace::{Buffers, Plan, Settings, Unit};
use wavetap_sim_gpu::{Config, Event, Machine, Progress, Queue, Shape};

pub struct Rig {
    pub machine: Machine,
    pub queue: Queue,
}

/// The packets that start, read and stop some counters. They can be used again and again.
pub struct Counting {
    selection: Selection,
    plan: counters::Plan,
    output: u64,
    packets: [Packet; 3],
}

impl Rig {
    pub fn new(target: Target, full_size: bool) -> Result<Self> {
        let threads = std::thread::available_parallelism()?;
        let mut machine =
            Machine::new(&Config { target, full_size, threads, ..Config::default() }, 1);
        machine.set_queues_interposed(true);
        Ok(Self { queue: machine.create_queue(0)?, machine })
    }

    pub fn shape(&self) -> &Shape {
        self.machine.gpus()[0].shape()
    }

    pub fn upload(&mut self, bytes: &[u8]) -> Result<u64> {
        let address = self.machine.allocate(bytes.len() as u64)?;
        self.machine.write(address, bytes)?;
        Ok(address)
    }

    pub fn download(&self, address: u64, bytes: u64) -> Result<Vec<u8>> {
        let mut data = vec![0; bytes as usize];
        self.machine.read(address, &mut data)?;
        Ok(data)
    }

    /// Runs a dispatch, and returns its cycles.
    pub fn time(&mut self, dispatch: Packet) -> Result<u64> {
        self.machine.take_journal();
        self.run(dispatch)?;
        let (mut start, mut end) = (0, 0);
        for event in self.machine.journal().events() {
            match event {
                Event::DispatchStarted { cycle, .. } => start = *cycle,
                Event::DispatchEnded { cycle, .. } => end = *cycle,
                _ => {}
            }
        }
        Ok(end - start)
    }

    /// Runs a dispatch, and returns a trace file for each of the first `engines`. Instructions come
    /// from the first unit of each, which even the smallest launch reaches.
    pub fn trace(&mut self, dispatch: Packet, engines: u32) -> Result<Vec<Vec<u8>>> {
        let topology = self.shape().topology;
        let engines = engines.min(topology.se_count);
        let first_unit = |engine| {
            let index = self.shape().working_units(engine).trailing_zeros();
            (engine, Some(Unit { array: 0, index }))
        };
        let settings = Settings {
            target_cu: 0,
            se_mask: (1 << engines) - 1,
            substitutes: (0..engines).map(first_unit).collect(),
            ..Settings::default()
        };
        let data = self.machine.allocate(settings.buffer_size)?;
        let plan = Plan::new(topology, settings)?;
        let buffers = Buffers { data, control: self.machine.allocate(plan.control_size())? };
        self.send(&plan.start(buffers))?;
        self.run(dispatch)?;
        self.send(&plan.stop(buffers))?;

        let control = self.download(buffers.control, plan.control_size())?;
        let mut files = Vec::new();
        for engine in plan.traced() {
            let length = plan.readout(buffers, &control, engine).length;
            let mut file = plan.header(engine).map_or(Vec::new(), |word| word.to_le_bytes().into());
            file.extend(self.download(data + engine.offset, length)?);
            files.push(file);
        }
        Ok(files)
    }

    /// `names` must fit into the counter registers together.
    pub fn prepare_counting(&mut self, names: &[&str]) -> Result<Counting> {
        let topology = self.shape().topology;
        let selection = Selection::new(topology.target, names)?;
        let plan = selection.plan(topology, None)?;
        let output = self.machine.allocate(plan.output_size())?;
        let packets = [
            self.packet_of(&plan.start())?,
            self.packet_of(&plan.read(output))?,
            self.packet_of(&plan.stop())?,
        ];
        Ok(Counting { selection, plan, output, packets })
    }

    /// Runs a dispatch, and returns the sum of each counter.
    pub fn count(
        &mut self,
        counting: &Counting,
        dispatch: Packet,
    ) -> Result<Vec<(&'static str, u64)>> {
        let [start, read, stop] = counting.packets;
        self.machine.take_journal();
        for packet in [start, dispatch, read, stop] {
            self.run(packet)?;
        }
        let output = self.download(counting.output, counting.plan.output_size())?;
        Ok(counting.selection.totals(&counting.plan, &output))
    }

    fn send(&mut self, stream: &[u32]) -> Result<()> {
        let packet = self.packet_of(stream)?;
        self.run(packet)
    }

    fn packet_of(&mut self, stream: &[u32]) -> Result<Packet> {
        let bytes: Vec<u8> = stream.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        let generation = self.shape().topology.target.generation;
        let packet = Packet::pm4(generation, self.upload(&bytes)?, stream.len() as u32);
        Ok(packet.with_header_bits(aql::BARRIER))
    }

    fn run(&mut self, packet: Packet) -> Result<()> {
        self.machine.submit(self.queue, packet)?;
        let progress = self.machine.run();
        let last_event = self.machine.journal().entries.last();
        ensure!(progress == Progress::Idle, "the simulated GPU stopped: {last_event:?}");
        Ok(())
    }
}
