//! What one XCC has counted.

use wavetap_isa::{Arithmetic, FloatOperation, Precision};
use wavetap_sim_wave::{AccessKind, Event, MatrixFormat, Pipe, Step, Work};

use super::events::{QUANTITIES, Quantity};

/// Rows are set aside for this many units in each engine.
pub(crate) const UNITS_PER_ENGINE: usize = 16;

/// A row for each compute unit. Quantities of L2 have a row for each channel instead, those of an
/// engine use its first row, and those of the whole XCC are in every engine's first row.
#[derive(Clone, Debug, Default)]
pub(crate) struct EventCounts {
    pub is_running: bool,
    /// Channels of L2.
    pub channels: usize,
    rows: Vec<[u64; QUANTITIES]>,
}

impl EventCounts {
    pub fn new(channels: usize) -> Self {
        Self { channels, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, row: usize, quantity: Quantity, amount: u64) {
        if self.is_running {
            if row >= self.rows.len() {
                self.rows.resize(row + 1, [0; QUANTITIES]);
            }
            self.rows[row][quantity as usize] += amount;
        }
    }

    pub fn get(&self, row: usize, quantity: Quantity) -> u64 {
        let count = |quantity| self.rows.get(row).map_or(0, |row| row[quantity as usize]);
        if quantity != Quantity::InstructionHits {
            return count(quantity);
        }
        // A miss is counted before the instruction that it holds up.
        let missed = count(Quantity::InstructionMisses) + count(Quantity::InstructionDuplicates);
        count(Quantity::InstructionFetches).saturating_sub(missed)
    }

    pub fn clear(&mut self) {
        self.rows.clear();
    }

    /// Counts an instruction that ran with `lanes` active, `waited` cycles after it was reached.
    pub fn add_instruction(&mut self, row: usize, step: &Step, lanes: u32, waited: u64) {
        use Quantity::*;
        let mut add = |quantity, amount| self.add(row, quantity, amount);
        add(Instructions, 1);
        add(InstructionFetches, fetches(step));
        add(if step.pipe == Pipe::Internal { WaitQuads } else { StallQuads }, waited / 4);
        let is_message = matches!(step.event, Event::Message(_) | Event::End);
        let holds_vector_alu = matches!(step.pipe, Pipe::Vector | Pipe::Transcendental);
        let quads = if holds_vector_alu { u64::from(step.port_cycles / 4) } else { 1 };
        if step.pipe != Pipe::Internal || is_message {
            add(ActiveQuads, quads);
        }
        match step.pipe {
            Pipe::Internal if is_message => {
                add(Messages, 1);
                add(BranchesAndMessages, 1);
            }
            Pipe::Internal => {}
            Pipe::Scalar | Pipe::Jump => {
                add(Scalar, 1);
                add(ScalarQuads, 1);
            }
            Pipe::ScalarMemory => {
                add(ScalarMemory, 1);
                add(ScalarMemoryWeighted, 2);
                add(ScalarQuads, 1);
            }
            Pipe::Branch => {
                add(Branch, 1);
                add(BranchesAndMessages, 1);
            }
            Pipe::Lds => {
                add(Lds, 1);
                add(LdsStallQuads, waited / 4);
            }
            Pipe::Vector | Pipe::Transcendental | Pipe::Matrix => {
                add(Vector, 1);
                add(VectorQuads, quads);
                add(VectorLaneQuads, quads * u64::from(lanes));
            }
            Pipe::VectorMemory | Pipe::Flat => {
                add(VectorMemory, 1);
                for &quantity in memory_quantities(step) {
                    add(quantity, 1);
                }
            }
        }
        if let Event::Matrix { passes } = step.event {
            add(Matrix, 1);
            add(MatrixCycles, 4 * u64::from(passes));
        }
        match step.work {
            Work::None => {}
            Work::Vector(arithmetic) => add(vector_quantity(arithmetic), 1),
            Work::Matrix { format, units_of_512 } => {
                let [instructions, operations] = matrix_quantities(format);
                add(instructions, 1);
                add(operations, units_of_512.into());
            }
        }
    }
}

/// A wave fetches each block of its code as it enters it, and starts anew after a jump.
fn fetches(step: &Step) -> u64 {
    const BLOCK_BYTES: u64 = 32;
    let entered = step.next_pc().div_ceil(BLOCK_BYTES).wrapping_sub(step.pc.div_ceil(BLOCK_BYTES));
    entered + u64::from(step.event == Event::Branch { taken: true })
}

fn memory_quantities(step: &Step) -> &'static [Quantity] {
    use Quantity::*;
    match (crate::trace::has_flat_encoding(step), step.event) {
        (true, Event::Memory(AccessKind::Read)) => &[Flat, FlatLoads, VectorLoad],
        (true, Event::Memory(AccessKind::Atomic)) => &[Flat, FlatAtomics, Atomics, VectorStore],
        (true, _) => &[Flat, FlatStores, Stores, VectorStore],
        (false, Event::Memory(AccessKind::Read)) => &[Buffer, BufferLoads, VectorLoad],
        (false, Event::Memory(AccessKind::Atomic)) => {
            &[Buffer, BufferAtomics, Atomics, VectorStore]
        }
        (false, _) => &[Buffer, BufferStores, Stores, VectorStore],
    }
}

/// As on hardware, a packed instruction counts once, like a plain one.
fn vector_quantity(arithmetic: Arithmetic) -> Quantity {
    use Quantity::*;
    match arithmetic {
        Arithmetic::Int32 => Int32,
        Arithmetic::Int64 => Int64,
        Arithmetic::Conversion => Conversions,
        Arithmetic::Float { operation, precision, .. } => {
            let [f16, f32, f64] = match operation {
                FloatOperation::Add => [AddF16, AddF32, AddF64],
                FloatOperation::Multiply => [MultiplyF16, MultiplyF32, MultiplyF64],
                FloatOperation::MultiplyAdd => [MultiplyAddF16, MultiplyAddF32, MultiplyAddF64],
                FloatOperation::Transcendental => {
                    [TranscendentalF16, TranscendentalF32, TranscendentalF64]
                }
            };
            match precision {
                Precision::F16 => f16,
                Precision::F32 => f32,
                Precision::F64 => f64,
            }
        }
    }
}

/// That of the instructions, and that of their operations.
fn matrix_quantities(format: MatrixFormat) -> [Quantity; 2] {
    use Quantity::*;
    match format {
        MatrixFormat::F64 => [MatrixF64, MatrixOpsF64],
        MatrixFormat::F32 => [MatrixF32, MatrixOpsF32],
        MatrixFormat::Xf32 => [MatrixXf32, MatrixOpsXf32],
        MatrixFormat::F16 => [MatrixF16, MatrixOpsF16],
        MatrixFormat::Bf16 => [MatrixBf16, MatrixOpsBf16],
        MatrixFormat::I8 => [MatrixI8, MatrixOpsI8],
        MatrixFormat::F8 => [MatrixF8, MatrixOpsF8],
        MatrixFormat::F6OrF4 => [MatrixF6OrF4, MatrixOpsF6OrF4],
    }
}
