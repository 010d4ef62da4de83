//! The automaton that scans a stream of nibbles a byte at a time.

use super::layout::{Kind, Layouts};
use crate::scan::{Row, Step};

/// States 0 to 5 have that many nibbles of a token still to pass. In these two, the next nibble is
/// the delta of an ALU_EXEC or MEM_EXEC token, or of a TIME token.
pub const EXEC_DELTA: usize = 6;
pub const TIME_DELTA: usize = 7;

pub type Automaton = [Row<8>; 256];

pub const fn build(layouts: &Layouts) -> Automaton {
    let mut rows = [Row::EMPTY; 256];
    let mut index = 0;
    while index < 256 * 8 {
        let (byte, state) = (index / 8, index % 8);
        let (low, between) = read(layouts, state, byte & 15);
        let (step, next) = match between {
            Some(between) => {
                let (high, next) = read(layouts, between, byte >> 4);
                (low.then(high), next)
            }
            None => (low, None),
        };
        rows[byte].set(state, step, if let Some(next) = next { next } else { 0 });
        index += 1;
    }
    rows
}

/// What one nibble does, and the state that follows unless it stops the scan.
///
/// The first nibble of each common token tells its size. A mark's note is the position of its
/// delta, which has three bits and is not part of the sum.
const fn read(layouts: &Layouts, state: usize, nibble: usize) -> (Step, Option<usize>) {
    let layout = layouts[nibble];
    match (state, layout.kind) {
        (EXEC_DELTA, _) => (Step::pass(0, nibble as u8 & 3), Some(0)),
        (TIME_DELTA, _) => (Step::pass(0, nibble as u8 + 4), Some(0)),
        (1.., _) => (Step::NONE, Some(state - 1)),
        (_, Kind::Valu | Kind::Inst | Kind::ImmedOne | Kind::ImmedMask) => {
            (Step::mark(layout.nibbles, 0, layout.delta_shift), Some(layout.nibbles as usize - 1))
        }
        _ => match nibble {
            0x0 => (Step::pass(1, 0), Some(0)),
            0x8 => (Step::pass(2, 0), Some(TIME_DELTA)),
            0xe | 0xf => (Step::pass(2, 0), Some(EXEC_DELTA)),
            _ => (Step::STOP, None),
        },
    }
}
