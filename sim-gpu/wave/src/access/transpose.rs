//! gfx950's transposing reads of LDS, `ds_read_b64_tr_*` and `ds_read_b96_tr_b6`.
//!
//! Each lane reads at its own address, as usual. The elements of 16 neighbouring lanes, taken in
//! order, then form a matrix with 16 columns, and each of those lanes receives one column.

use crate::operand::{Operand, Register};
use crate::{Row, Wave};

const COLUMNS: usize = 16;

pub struct Transposition {
    pub registers: Register,
    pub element_bits: u32,
    pub bits_per_lane: u32,
}

impl Transposition {
    /// Rearranges what the read left in the registers. The manual requires all lanes to be active.
    pub fn apply(&self, wave: &mut Wave) {
        let width = self.element_bits;
        let source = Operand::Vector(self.registers);
        let elements: Vec<Row> = (0..self.bits_per_lane / width)
            .map(|element| source.field(wave, element * width, width))
            .collect();
        let per_lane = elements.len();
        for row in 0..per_lane {
            let values = std::array::from_fn(|lane| {
                let (first_lane, column) = (lane - lane % COLUMNS, lane % COLUMNS);
                let position = row * COLUMNS + column;
                elements[position % per_lane][first_lane + position / per_lane]
            });
            wave.write_field(self.registers, row as u32 * width, width, &values);
        }
    }
}
