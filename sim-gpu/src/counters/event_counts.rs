//! What one XCC has counted.

use wavetap_sim_wave::{AccessKind, Event, Pipe, Step};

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
        self.rows.get(row).map_or(0, |row| row[quantity as usize])
    }

    pub fn clear(&mut self) {
        self.rows.clear();
    }

    /// Counts an instruction that ran with `lanes` active, `waited` cycles after it was reached.
    pub fn add_instruction(&mut self, row: usize, step: &Step, lanes: u32, waited: u64) {
        use Quantity::*;
        let mut add = |quantity, amount| self.add(row, quantity, amount);
        add(Instructions, 1);
        add(if step.pipe == Pipe::Internal { WaitQuads } else { StallQuads }, waited / 4);
        match step.pipe {
            Pipe::Internal => {}
            Pipe::Scalar | Pipe::Jump | Pipe::ScalarMemory => {
                add(if step.pipe == Pipe::ScalarMemory { ScalarMemory } else { Scalar }, 1);
                add(ScalarQuads, 1);
            }
            Pipe::Branch => add(Branch, 1),
            Pipe::Lds => {
                add(Lds, 1);
                add(LdsStallQuads, waited / 4);
            }
            Pipe::Vector | Pipe::Transcendental | Pipe::Matrix => {
                let quads = if step.pipe == Pipe::Transcendental { 4 } else { 1 };
                add(Vector, 1);
                add(VectorQuads, quads);
                add(VectorLaneQuads, quads * u64::from(lanes));
            }
            Pipe::VectorMemory | Pipe::Flat => {
                let loads = step.event == Event::Memory(AccessKind::Read);
                add(VectorMemory, 1);
                add(if loads { VectorLoad } else { VectorStore }, 1);
                add(if crate::trace::has_flat_encoding(step) { Flat } else { Buffer }, 1);
            }
        }
        if let Event::Matrix { passes } = step.event {
            add(Matrix, 1);
            add(MatrixCycles, 4 * u64::from(passes));
        }
    }
}
