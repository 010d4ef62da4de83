//! Which instruction feeds which, read from the text of their operands.
//!
//! Text serves listings as well as machine code. Implicit operands and the second result of an
//! instruction are not followed, which is enough to find the instructions of one expression.

use std::ops::Range;

use wavetap_isa::{Operation, Transfer};

use super::Evidence;
use crate::{Class, Op};

/// A scheduler interleaves an expression with others, but not further than this.
const WINDOW: usize = 192;

/// Neighbouring registers. Each register file has a range of numbers to itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Registers(Range<u16>);

const ACCUMULATORS: u16 = 1024;
const SCALARS: u16 = 2048;
const VCC: u16 = 3072;
const EXEC: u16 = 3074;

/// The operands of one instruction.
#[derive(Debug, Default)]
pub struct Operands {
    pub written: Option<Registers>,
    pub read: Vec<Registers>,
    /// The value of `offset:`, or 0.
    pub offset: i64,
}

impl Registers {
    /// Takes `v7`, `s[4:7]`, `-|v1|`, `vcc` and the like.
    fn parse(word: &str) -> Option<Self> {
        let word = word.trim_matches(['-', '|']);
        match word {
            "vcc" | "vcc_lo" => return Some(Self(VCC..VCC + 2)),
            "exec" | "exec_lo" => return Some(Self(EXEC..EXEC + 2)),
            _ => {}
        }
        let (file, numbers) = word.split_at_checked(1)?;
        let base = match file {
            "v" => 0,
            "a" => ACCUMULATORS,
            "s" => SCALARS,
            _ => return None,
        };
        let numbers = numbers.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last) = (first.parse::<u8>().ok()?, last.parse::<u8>().ok()?);
        Some(Self(base + u16::from(first)..base + u16::from(last) + 1))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.start < other.0.end && other.0.start < self.0.end
    }

    pub fn is_vector(&self) -> bool {
        self.0.start < SCALARS
    }

    pub fn is_exec(&self) -> bool {
        self.0.start == EXEC
    }
}

impl Operands {
    pub fn of(op: &Op) -> Self {
        let (words, mut operands) = (op.operands(), Self::default());
        let has_result = has_result(op, &words);
        for (position, word) in words.iter().enumerate() {
            if let Some(offset) = word.strip_prefix("offset:") {
                operands.offset = wavetap_isa::parse_integer(offset).unwrap_or(0);
            }
            let Some(registers) = Registers::parse(word) else { continue };
            if position > 0 || !has_result {
                operands.read.push(registers);
                continue;
            }
            // `v_fmac_f32` and its like add to their result.
            if op.mnemonic().contains("mac_") {
                operands.read.push(registers.clone());
            }
            operands.written = Some(registers);
        }
        operands
    }

    pub fn reads(&self, registers: &Registers) -> bool {
        self.read.iter().any(|read| read.overlaps(registers))
    }
}

/// Whether the first operand is a result.
fn has_result(op: &Op, words: &[String]) -> bool {
    let name = op.mnemonic();
    match op.operation() {
        Operation::VectorMemory(_, Transfer::Load) => {
            !name.contains("_lds_") && !words.iter().any(|word| word == "lds")
        }
        Operation::VectorMemory(_, Transfer::Atomic) => op.returns_old_value(),
        Operation::VectorMemory(..) => false,
        Operation::Lds => {
            ["read", "load", "rtn", "permute", "swizzle"].iter().any(|it| name.contains(it))
        }
        _ => !name.starts_with("s_cmp") && !name.starts_with("s_bitcmp"),
    }
}

/// The dataflow around one instruction, within the code that always runs together with it.
impl Evidence<'_> {
    /// Up to `most` vector instructions whose results lead to the one at `index`, the nearest first.
    pub fn feeding(&self, index: usize, most: usize) -> Vec<usize> {
        let mut needed = self[index].operands().read.clone();
        let mut found = Vec::new();
        for earlier in (index.saturating_sub(WINDOW)..index).rev() {
            if found.len() == most || needed.is_empty() || !self.run_together(earlier, index) {
                break;
            }
            let operands = self[earlier].operands();
            let Some(written) = &operands.written else { continue };
            if !needed.iter().any(|registers| registers.overlaps(written)) {
                continue;
            }
            // Of a pair of registers, the other half may have a writer of its own.
            needed.retain(|it| it.0.start < written.0.start || it.0.end > written.0.end);
            if is_plain_vector(self[earlier].class) {
                needed.extend(operands.read.iter().cloned());
                found.push(earlier);
            }
        }
        found
    }

    /// Up to `most` vector instructions that use the result of the one at `index`, directly or not.
    pub fn fed_by(&self, index: usize, most: usize) -> Vec<usize> {
        let mut results = Vec::from_iter(self[index].operands().written.clone());
        let mut found = Vec::new();
        for later in index + 1..self.instructions.len().min(index + WINDOW) {
            if found.len() == most || results.is_empty() || !self.run_together(index, later) {
                break;
            }
            let operands = self[later].operands();
            let is_fed = results.iter().any(|result| operands.reads(result));
            if let Some(written) = &operands.written {
                results.retain(|result| !result.overlaps(written));
            }
            if is_fed && is_plain_vector(self[later].class) {
                results.extend(operands.written.clone());
                found.push(later);
            }
        }
        found
    }

    /// The accesses near the one at `index`, itself included, that differ from it only in a small
    /// offset. One wider instruction could do the work of all of them.
    pub fn adjacent_accesses(&self, index: usize) -> Vec<usize> {
        const WIDEST_BYTES: i64 = 16;
        let (own, address) = (&self[index], self.address_of(index));
        let mut found = vec![index];
        let earlier: Vec<_> = (index.saturating_sub(WINDOW)..index).rev().collect();
        let later: Vec<_> = (index + 1..self.instructions.len().min(index + WINDOW)).collect();
        for side in [earlier, later] {
            for other in side.into_iter().take_while(|&other| self.run_together(index, other)) {
                let operands = self[other].operands();
                if self[other].op.mnemonic() == own.op.mnemonic()
                    && self.address_of(other) == address
                    && (1..WIDEST_BYTES).contains(&(operands.offset - own.operands().offset).abs())
                {
                    found.push(other);
                }
                if operands
                    .written
                    .as_ref()
                    .is_some_and(|it| address.iter().any(|a| a.overlaps(it)))
                {
                    break;
                }
            }
        }
        found
    }

    /// The registers from which a vector memory instruction takes its address.
    pub fn address_of(&self, index: usize) -> Vec<Registers> {
        let mut registers = self[index].operands().read.clone();
        if matches!(self[index].class, Class::VectorStore | Class::VectorAtomic) {
            // `buffer_*` names its data first, and the others name it second.
            let data = usize::from(!self[index].op.mnemonic().contains("buffer_"));
            if data < registers.len() {
                registers.remove(data);
            }
        }
        registers
    }

    fn run_together(&self, a: usize, b: usize) -> bool {
        self[a].hits == self[b].hits && self[a].function == self[b].function
    }
}

fn is_plain_vector(class: Class) -> bool {
    matches!(class, Class::Vector | Class::Transcendental)
}
