//! What a program calls, in place of ROCr.

use std::sync::Arc;

use wavetap_hw::aql::Packet;
use wavetap_session::{Backend, CodeId, CodeLoad, GpuId, QueueId, Session};
use wavetap_sim_gpu::{self as sim, Kernel, LoadedCode};

use crate::Hardware;
use crate::backend::SimBackend;

/// The CU mask of a queue that may use every unit of any GPU.
const EVERY_UNIT: &[u32] = &[u32::MAX; 16];

/// Enough stalled steps for every default deadline of the session to pass, one after another.
const STALLS_BEFORE_A_HANG: u32 = 200;

/// One life of a runtime with the session as its tool.
pub struct Runtime {
    session: Arc<Session>,
    hardware: Hardware,
    backend: Arc<SimBackend>,
}

/// One of the program's queues.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub raw: sim::Queue,
    watched: Option<QueueId>,
}

/// A code object, loaded for one GPU.
#[derive(Debug)]
pub struct Module {
    pub code: LoadedCode,
    watched: Option<CodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Machine(#[from] sim::Error),
    #[error("the GPU hangs: its command processor no longer advances")]
    Hang,
    #[error("the code object has no kernel {0:?}")]
    NoSuchKernel(String),
    #[error("element {index} of the product is {found}, and the CPU gives {expected}")]
    WrongResult { index: usize, found: String, expected: String },
}

impl Runtime {
    /// As `hsa_init`: starts that were asked for earlier are carried out before this returns.
    pub fn init(session: &Arc<Session>, hardware: &Hardware) -> Self {
        Self::init_behind(session, hardware, |backend| backend)
    }

    /// The same, with something between the session and the backend, such as a source of failures.
    pub fn init_behind(
        session: &Arc<Session>,
        hardware: &Hardware,
        wrap: impl FnOnce(Arc<dyn Backend>) -> Arc<dyn Backend>,
    ) -> Self {
        let backend = Arc::new(SimBackend::new(hardware.clone(), Arc::downgrade(session)));
        session.set_host_clock(Box::new(hardware.clone()));
        session.runtime_loaded(Ok(wrap(backend.clone())));
        Self { session: session.clone(), hardware: hardware.clone(), backend }
    }

    /// As the last `hsa_shut_down`.
    pub fn shut_down(&self) {
        self.session.runtime_unloading();
        self.hardware.with(|machine| machine.set_queues_interposed(false));
    }

    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub fn create_queue(&self, gpu: usize) -> Result<Queue, Error> {
        let raw = self.hardware.with(|machine| machine.create_queue(gpu))?;
        let watched = self.session.queue_created(GpuId(gpu as u8));
        if let Some(id) = watched {
            self.backend.note_cu_mask(id, raw, EVERY_UNIT);
        }
        Ok(Queue { raw, watched })
    }

    pub fn set_cu_mask(&self, queue: Queue, mask: &[u32]) -> Result<(), Error> {
        self.hardware.with(|machine| machine.set_cu_mask(queue.raw, mask))?;
        if let Some(id) = queue.watched {
            self.backend.note_cu_mask(id, queue.raw, mask);
            self.session.queue_masked(id, mask);
        }
        Ok(())
    }

    pub fn destroy_queue(&self, queue: Queue) -> Result<(), Error> {
        if let Some(id) = queue.watched {
            self.backend.forget_queue(id);
        }
        let destroy = || self.hardware.with(|machine| machine.destroy_queue(queue.raw));
        Ok(queue.watched.map_or_else(destroy, |id| self.session.destroy_queue(id, destroy))?)
    }

    pub fn load(&self, gpu: usize, elf: &[u8]) -> Result<Module, Error> {
        let code = self.hardware.with(|machine| machine.load(elf))?;
        let watched = self.session.code_loaded(CodeLoad {
            gpu: GpuId(gpu as u8),
            delta: code.base,
            base: code.base,
            size: code.size,
            uri: format!("memory://simulated#size={}", elf.len()),
            elf: elf.into(),
            kernels: code
                .kernels
                .iter()
                .map(|kernel| (kernel.object, kernel.name.clone()))
                .collect(),
        });
        Ok(Module { code, watched })
    }

    pub fn unload(&self, module: Module) -> Result<(), Error> {
        module.watched.into_iter().for_each(|id| self.session.code_unloading(id));
        Ok(self.hardware.with(|machine| machine.free(module.code.base))?)
    }

    /// Rings the queue's doorbell once for `packets`. One thread at a time may use a queue.
    pub fn submit(&self, queue: Queue, packets: &[Packet]) -> Result<(), Error> {
        let mut sent = Ok(());
        let mut write = |packets: &[Packet]| {
            sent = self.forward(queue.raw, packets);
        };
        match queue.watched {
            Some(id) => self.session.intercept(id, packets, write),
            None => write(packets),
        }
        Ok(sent?)
    }

    /// Copies packets to the hardware's queue.
    fn forward(&self, queue: sim::Queue, packets: &[Packet]) -> Result<(), sim::Error> {
        self.hardware.with(|machine| {
            for &packet in packets {
                machine.submit(queue, packet)?;
            }
            Ok(())
        })
    }

    /// Runs the GPUs and the session until `signal` is 0, or no GPU will ever move again.
    pub fn wait(&self, signal: u64) -> Result<(), Error> {
        let mut stalls = 0;
        while stalls < STALLS_BEFORE_A_HANG {
            self.session.pump();
            if self.hardware.with(|machine| machine.signal(signal))? == 0 {
                return Ok(());
            }
            stalls = if self.hardware.step() { 0 } else { stalls + 1 };
        }
        Err(Error::Hang)
    }
}

impl Queue {
    /// The session's name for it, if its packets go through the session.
    pub fn id(&self) -> Option<QueueId> {
        self.watched
    }
}

impl Module {
    pub fn kernel(&self, name: &str) -> Result<&Kernel, Error> {
        self.code.kernel(name).ok_or_else(|| Error::NoSuchKernel(name.to_owned()))
    }
}
