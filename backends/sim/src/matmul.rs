//! The built-in workload: a tiled matrix multiply, checked on the CPU.

use wavetap_hw::aql::{BARRIER, Packet, SYSTEM_FENCES};
use wavetap_sim_gpu::{self as sim, Kernel, Machine};

use crate::{Error, Module, Queue, Runtime};

const TILE: u16 = 16;

/// The kernel, loaded for one GPU.
#[derive(Debug)]
pub struct Matmul {
    pub module: Module,
}

/// One multiplication of two square matrices, with its memory on the GPU.
#[derive(Debug)]
pub struct Product {
    /// Launches it, and then completes `done`.
    pub packet: Packet,
    pub done: u64,
    order: usize,
    /// The two factors, the result, and the kernel's arguments.
    buffers: [u64; 4],
}

impl Matmul {
    /// Built for gfx942 from `kernels/matmul.hip`.
    pub const CODE_OBJECT: &[u8] = include_bytes!("../kernels/matmul.hsaco");
    pub const KERNEL: &str = "matmul";

    pub fn load(runtime: &Runtime, gpu: usize) -> Result<Self, Error> {
        runtime.load(gpu, Self::CODE_OBJECT).map(|module| Self { module })
    }

    /// Launches a product of matrices with `order` rows, and does not wait for it.
    pub fn launch(&self, runtime: &Runtime, queue: Queue, order: u32) -> Result<Product, Error> {
        let kernel = self.module.kernel(Self::KERNEL)?;
        let product =
            runtime.hardware().with(|machine| Product::prepare(machine, kernel, order))?;
        runtime.submit(queue, &[product.packet]).map(|()| product)
    }

    /// Launches a product, waits for it and checks it.
    pub fn run(&self, runtime: &Runtime, queue: Queue, order: u32) -> Result<(), Error> {
        self.launch(runtime, queue, order)?.finish(runtime)
    }
}

impl Product {
    pub fn prepare(machine: &mut Machine, kernel: &Kernel, order: u32) -> Result<Self, sim::Error> {
        let mut upload = |bytes: Vec<u8>| {
            let address = machine.allocate(bytes.len() as u64)?;
            machine.write(address, &bytes).map(|()| address)
        };
        let cells = 0..(order * order) as usize;
        let matrix =
            |cell: fn(usize) -> f32| cells.clone().flat_map(|i| cell(i).to_le_bytes()).collect();
        let [a, b, c] =
            [upload(matrix(left))?, upload(matrix(right))?, upload(matrix(|_| f32::NAN))?];
        let arguments =
            upload([a, b, c, order.into()].iter().flat_map(|a| a.to_le_bytes()).collect())?;

        let done = machine.create_signal(1)?;
        let side = order.next_multiple_of(TILE.into());
        let packet = kernel
            .dispatch([side, side, 1], [TILE, TILE, 1], arguments)
            .with_header_bits(BARRIER | SYSTEM_FENCES)
            .with_completion_signal(done);
        Ok(Self { packet, done, order: order as usize, buffers: [a, b, c, arguments] })
    }

    /// Waits for the product and checks it.
    pub fn finish(self, runtime: &Runtime) -> Result<(), Error> {
        runtime.wait(self.done)?;
        runtime.hardware().with(|machine| self.check(machine))
    }

    /// Compares the finished product with the CPU's, and frees its memory.
    pub fn check(self, machine: &mut Machine) -> Result<(), Error> {
        let Self { order, buffers, done, .. } = self;
        let mut result = vec![0; order * order * size_of::<f32>()];
        machine.read(buffers[2], &mut result)?;
        buffers.into_iter().chain([done]).try_for_each(|address| machine.free(address))?;
        for (index, &bytes) in result.as_chunks().0.iter().enumerate() {
            let (row, column) = (index / order, index % order);
            let expected: f32 =
                (0..order).map(|k| left(row * order + k) * right(k * order + column)).sum();
            let found = f32::from_le_bytes(bytes);
            if found != expected {
                return Err(Error::WrongResult {
                    index,
                    found: found.to_string(),
                    expected: expected.to_string(),
                });
            }
        }
        Ok(())
    }
}

// Small whole numbers, so that every order of summation gives the same bits.
fn left(index: usize) -> f32 {
    (index % 7) as f32 - 3.0
}

fn right(index: usize) -> f32 {
    (index % 11) as f32 - 5.0
}
