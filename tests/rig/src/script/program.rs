//! The program's side of one life of the runtime, and what it expects of its queues.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arbitrary::Arbitrary;
use wavetap_hw::aql::{BARRIER, Packet};
use wavetap_session::Session;
use wavetap_sim::{Error, Matmul, Queue, Runtime};
use wavetap_sim_gpu as sim;

use crate::Rig;

/// On the simulated clock, enough for many deadlines to pass one after another.
const PATIENCE: Duration = Duration::from_secs(200);

/// One dispatch of the built-in kernel, with one wave to a workgroup.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(super) struct Launch {
    size: u8,
    work: u8,
    has_signal: bool,
    overlaps: bool,
}

/// How a queue ends.
#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
pub(super) enum Parting {
    AfterItsWork,
    Abruptly,
}

pub(super) struct Program {
    pub runtime: Runtime,
    session: Arc<Session>,
    pub streams: Vec<Stream>,
    /// By GPU, the kernel and the number of its load.
    kernels: BTreeMap<usize, (Matmul, u64)>,
    /// Kernel arguments that have it return at once, multiply, and fault.
    arguments: [u64; 3],
}

/// A queue, with what was sent to it and what the GPU says that it ran.
pub(super) struct Stream {
    pub queue: Queue,
    /// The session's id of the last dispatch.
    pub last_dispatch: Option<u64>,
    /// The waves of each dispatch.
    sent: Vec<u64>,
    /// The same, by place in the ring.
    ran: BTreeMap<u64, u64>,
    signals: Vec<u64>,
}

/// The program's own allocations are small, and no defect refuses those.
const ALLOCATES: &str = "the program's allocations succeed";

impl Program {
    pub fn new(rig: &Rig) -> Self {
        let (runtime, session) = (rig.init(), rig.session.clone());
        let arguments = runtime.hardware().with(|machine| {
            let matrix = machine.allocate(4096).expect(ALLOCATES);
            [(matrix, 0), (matrix, 16), (0, 16)].map(|(matrix, order)| {
                let address = machine.allocate(32).expect(ALLOCATES);
                let words = [matrix, matrix, matrix, order].map(u64::to_le_bytes);
                machine.write(address, words.as_flattened()).map(|()| address).expect(ALLOCATES)
            })
        });
        Self { runtime, session, streams: Vec::new(), kernels: BTreeMap::new(), arguments }
    }

    pub fn create_queue(&mut self, gpu: usize) {
        let queue = self.runtime.create_queue(gpu).expect(ALLOCATES);
        self.streams.push(Stream {
            queue,
            last_dispatch: None,
            sent: vec![],
            ran: BTreeMap::new(),
            signals: vec![],
        });
    }

    /// Drops the queue's work, and lets go of whoever waits for it.
    pub fn destroy_queue(&mut self, index: usize) -> Stream {
        let stream = self.streams.remove(index);
        self.runtime.destroy_queue(stream.queue).expect("the queue exists");
        self.runtime.hardware().with(|machine| {
            stream
                .signals
                .iter()
                .for_each(|&signal| machine.set_signal(signal, 0).expect("it exists"))
        });
        stream
    }

    /// Loads the kernel, as load number `serial`, unless the GPU has it. Gives its load's number.
    pub fn load(&mut self, gpu: usize, serial: u64) -> u64 {
        let load = || (Matmul::load(&self.runtime, gpu).expect(ALLOCATES), serial);
        self.kernels.entry(gpu).or_insert_with(load).1
    }

    pub fn unload(&mut self, gpu: usize) {
        if let Some((matmul, _)) = self.kernels.remove(&gpu) {
            self.runtime.unload(matmul.module).expect("it was loaded");
        }
    }

    /// Rings the doorbell once for all of `launches`.
    pub fn launch(&mut self, index: usize, launches: &[Launch]) {
        let packets: Vec<_> = launches.iter().map(|&launch| self.packet(index, launch)).collect();
        self.submit(index, &packets);
    }

    pub fn depend(&mut self, waiter: usize, other: usize) {
        let same_gpu = self.streams[waiter].queue.raw.gpu == self.streams[other].queue.raw.gpu;
        if let Some(&signal) = self.streams[other].signals.last().filter(|_| same_gpu) {
            self.submit(waiter, &[Packet::barrier(signal).with_header_bits(BARRIER)]);
        }
    }

    /// Waits for all that the queue was sent.
    pub fn synchronize(&mut self, index: usize) -> Result<(), Error> {
        let done = self.signal(index);
        let barrier = Packet::barrier(0).with_header_bits(BARRIER).with_completion_signal(done);
        self.submit(index, &[barrier]);
        self.streams[index].signals.iter().rev().try_for_each(|&signal| self.wait(signal))
    }

    /// Unlike the runtime's wait, this also ends while another GPU's counters keep being read.
    fn wait(&self, signal: u64) -> Result<(), Error> {
        let (hardware, since) = (self.runtime.hardware(), self.runtime.hardware().now());
        while hardware.with(|machine| machine.signal(signal))? != 0 {
            if hardware.now() - since > PATIENCE {
                return Err(Error::Hang);
            }
            self.session.pump();
            hardware.step();
        }
        Ok(())
    }

    /// Takes the GPU's word that a dispatch has ended.
    pub fn note_end(&mut self, queue: sim::Queue, place: u64, waves: u64) {
        if let Some(stream) = self.streams.iter_mut().find(|stream| stream.queue.raw == queue) {
            assert_eq!(stream.ran.insert(place, waves), None, "a packet ran twice");
        }
    }

    fn packet(&mut self, index: usize, launch: Launch) -> Packet {
        let waves = u32::from(launch.size % 8) + 1;
        let arguments = match launch.work {
            0..192 => self.arguments[0],
            192..u8::MAX => self.arguments[1],
            u8::MAX => self.arguments[2],
        };
        let signal = if launch.has_signal { self.signal(index) } else { 0 };
        let stream = &mut self.streams[index];
        stream.sent.push(waves.into());
        let module = &self.kernels[&stream.queue.raw.gpu].0.module;
        let kernel = module.kernel(Matmul::KERNEL).expect("the code object has it");
        kernel
            .dispatch([16 * waves, 4, 1], [16, 4, 1], arguments)
            .with_header_bits(if launch.overlaps { 0 } else { BARRIER })
            .with_completion_signal(signal)
    }

    fn signal(&mut self, index: usize) -> u64 {
        let signal = self.runtime.hardware().with(|machine| machine.create_signal(1));
        *self.streams[index].signals.push_mut(signal.expect(ALLOCATES))
    }

    fn submit(&self, index: usize, packets: &[Packet]) {
        self.runtime.submit(self.streams[index].queue, packets).expect("the queue exists");
    }
}

impl Stream {
    /// For a queue that has been waited for.
    pub fn assert_each_packet_ran_once(&self) {
        let ran: Vec<_> = self.ran.values().copied().collect();
        assert_eq!(ran, self.sent, "the GPU ran other dispatches than the program sent");
    }
}
