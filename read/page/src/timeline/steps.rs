//! Packs the instructions of one wave. `web/data/steps.js` unpacks them.
//!
//! A step is one execution of an instruction. A wave's steps are cut into pieces, each of which can
//! be unpacked alone. All numbers are LEB128, and those that may be negative are zigzag-coded.
//!
//! A piece is its number of steps, its first time, and the steps. A step is one byte, with its
//! [`Kind`] in the high half and the flags below, and then one number for each flag that is set.
//!
//! A slice sums some steps of a piece, so that a long timeline can be drawn without unpacking them.
//! It is its start (from the start of its piece), its length, and the cycles of each [`Kind`]. There
//! are fine slices, and coarse ones for the page's first picture.

use wavetap_analysis::Class;
use wavetap_decode::{Category, Instruction};

const PIECE_STEPS: u32 = 4096;
const FINE_STEPS: u32 = 64;
const COARSE_STEPS: u32 = 1024;

/// The step does not begin where the last one ended. The number is the difference.
const HAS_GAP: u8 = 1;
const HAS_STALL: u8 = 2;
/// Its cycles after the stall are not those of the last step.
const HAS_NEW_LENGTH: u8 = 4;
/// Its site does not follow the last step's. The number is the difference.
const HAS_JUMP: u8 = 8;

/// What a wave is doing, and so the colour that the timeline gives it.
#[derive(Clone, Copy)]
pub enum Kind {
    Matrix,
    Vector,
    Scalar,
    Memory,
    Lds,
    Other,
    /// Waiting to issue any of the kinds above.
    Stalled,
    Wait,
    Barrier,
}

const KINDS: usize = Kind::Barrier as usize + 1;

/// The piece that a wave is filling.
#[derive(Default)]
pub struct OpenPiece {
    pub steps: u32,
    pub begin: u64,
    bytes: Vec<u8>,
    last_end: u64,
    last_length: u64,
    last_site: i64,
    fine: Slices,
    coarse: Slices,
    /// Instructions may overlap, and then the earlier one keeps the cycle.
    counted_until: u64,
}

/// The finished slices of one size, and the one that is being summed.
#[derive(Default)]
struct Slices {
    bytes: Vec<u8>,
    /// From the start of the piece.
    open_begin: u64,
    open_cycles: [u64; KINDS],
}

/// Where the bytes of a finished piece go.
pub struct PieceOutputs<'a> {
    pub steps: &'a mut Vec<u8>,
    pub fine_slices: &'a mut Vec<u8>,
    pub coarse_slices: &'a mut Vec<u8>,
}

impl Kind {
    pub fn of_class(class: Class) -> Self {
        match class {
            Class::Matrix => Self::Matrix,
            Class::Vector | Class::Transcendental => Self::Vector,
            Class::Scalar | Class::Branch => Self::Scalar,
            Class::ScalarMemory
            | Class::VectorLoad
            | Class::VectorStore
            | Class::VectorAtomic
            | Class::CacheControl
            | Class::Scratch => Self::Memory,
            Class::Lds => Self::Lds,
            Class::Wait => Self::Wait,
            Class::Barrier => Self::Barrier,
            Class::Nop | Class::End | Class::Other => Self::Other,
        }
    }

    /// For an instruction whose code is not known.
    pub fn of_category(category: Category) -> Self {
        match category {
            Category::Valu => Self::Vector,
            Category::Salu | Category::Jump | Category::Next => Self::Scalar,
            Category::Smem | Category::Vmem | Category::Flat | Category::Bvh => Self::Memory,
            Category::Lds => Self::Lds,
            Category::Immed => Self::Wait,
            Category::None | Category::Context | Category::Message => Self::Other,
        }
    }
}

impl OpenPiece {
    pub fn is_full(&self) -> bool {
        self.steps == PIECE_STEPS
    }

    #[inline]
    pub fn push(&mut self, instruction: &Instruction, kind: Kind) {
        if self.steps == 0 {
            self.begin = instruction.time;
            self.last_end = instruction.time;
            self.counted_until = instruction.time;
        }
        self.pack(instruction, kind);
        self.add_to_slice(instruction, kind);
        self.steps += 1;
        if self.steps.is_multiple_of(FINE_STEPS) {
            self.end_fine_slice();
        }
        if self.steps.is_multiple_of(COARSE_STEPS) {
            self.coarse.end(self.counted_until - self.begin);
        }
    }

    pub fn close(mut self, outputs: PieceOutputs) {
        if !self.steps.is_multiple_of(FINE_STEPS) {
            self.end_fine_slice();
        }
        if !self.steps.is_multiple_of(COARSE_STEPS) {
            self.coarse.end(self.counted_until - self.begin);
        }
        push_number(outputs.steps, self.steps.into());
        push_number(outputs.steps, self.begin);
        outputs.steps.append(&mut self.bytes);
        outputs.fine_slices.append(&mut self.fine.bytes);
        outputs.coarse_slices.append(&mut self.coarse.bytes);
    }

    #[inline]
    fn pack(&mut self, instruction: &Instruction, kind: Kind) {
        let &Instruction { time, stall, duration, site, .. } = instruction;
        let site = site.map_or(-1, |site| i64::from(site.index));
        let gap = time.wrapping_sub(self.last_end).cast_signed();
        let length = duration.saturating_sub(stall);
        let jump = site - (self.last_site + 1);

        let head_position = self.bytes.len();
        let mut head = (kind as u8) << 4;
        self.bytes.push(head);
        if gap != 0 {
            head |= HAS_GAP;
            push_number(&mut self.bytes, zigzag(gap));
        }
        if stall != 0 {
            head |= HAS_STALL;
            push_number(&mut self.bytes, stall);
        }
        if length != self.last_length {
            head |= HAS_NEW_LENGTH;
            push_number(&mut self.bytes, length);
        }
        if jump != 0 {
            head |= HAS_JUMP;
            push_number(&mut self.bytes, zigzag(jump));
        }
        self.bytes[head_position] = head;

        self.last_end = time.wrapping_add(stall).wrapping_add(length);
        self.last_length = length;
        self.last_site = site;
    }

    #[inline]
    fn add_to_slice(&mut self, instruction: &Instruction, kind: Kind) {
        let begin = instruction.time.max(self.counted_until);
        let issue = instruction.time.saturating_add(instruction.stall).max(begin);
        let end = instruction.time.saturating_add(instruction.duration).max(issue);
        // To stall is all that a wait or a barrier does, so their stalls keep their colours.
        let stall_kind = (kind as usize).max(Kind::Stalled as usize);
        self.fine.open_cycles[stall_kind] += issue - begin;
        self.fine.open_cycles[kind as usize] += end - issue;
        self.counted_until = end;
    }

    fn end_fine_slice(&mut self) {
        for (coarse, fine) in self.coarse.open_cycles.iter_mut().zip(self.fine.open_cycles) {
            *coarse += fine;
        }
        self.fine.end(self.counted_until - self.begin);
    }
}

impl Slices {
    /// Finishes the open slice at `end`, which counts from the start of the piece.
    fn end(&mut self, end: u64) {
        push_number(&mut self.bytes, self.open_begin);
        push_number(&mut self.bytes, end - self.open_begin);
        for cycles in std::mem::take(&mut self.open_cycles) {
            push_number(&mut self.bytes, cycles);
        }
        self.open_begin = end;
    }
}

#[inline]
fn push_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63).cast_unsigned()
}
