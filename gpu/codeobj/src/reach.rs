//! Follows a function's machine code to the code and the data that it refers to.
//!
//! Code refers to anything outside itself by its distance from the program counter:
//!
//! ```text
//! s_getpc_b64 s[4:5]
//! s_add_u32   s4, s4, LOW_HALF
//! s_addc_u32  s5, s5, HIGH_HALF
//! ```
//!
//! The linker chooses those distances, so they differ wherever the same code is linked anew.

use std::collections::BTreeMap;
use std::ops::Range;

use wavetap_isa::{Arch, Encoding, Flow, Instruction};

use crate::{CodeObject, Function};

/// `s_nop 0`, `s_code_end` and zero, with which assemblers and linkers fill the space after a function.
const PADDING_WORDS: [u32; 3] = [0xbf80_0000, 0xbf9f_0000, 0];
/// The operand that stands for the literal which follows a scalar instruction.
const LITERAL_OPERAND: u32 = 255;
/// The additions come within this many bytes of their `s_getpc_b64`. gfx12 puts a sign extension
/// and waits between them.
const ADDITION_WINDOW: u64 = 48;

/// No more code is followed once this much has been. Each kernel of RCCL names every collective,
/// which is a hundred megabytes, and the program's queue is held while the recorder follows it.
const MOST_FOLLOWED_BYTES: usize = 1 << 20;

/// A function, and the code that it calls, jumps to or takes the address of, the nearest calls first.
pub(crate) struct Reach<'a> {
    /// The function itself, and then the others in the order in which they are first referred to.
    pub pieces: Vec<Piece<'a>>,
    /// Each piece's position in `pieces`, by its address.
    by_vaddr: BTreeMap<u64, usize>,
    /// The size of all pieces but the first.
    followed_bytes: usize,
}

/// A stretch of code without the padding after it. The pieces of a [`Reach`] do not overlap.
pub(crate) struct Piece<'a> {
    pub vaddr: u64,
    pub bytes: &'a [u8],
    pub references: Vec<Reference>,
}

/// An address outside a piece that one of its instructions holds as a distance.
pub(crate) struct Reference {
    pub target: u64,
    /// The bytes of the piece that hold the distance.
    pub fields: Vec<Range<usize>>,
}

impl<'a> Reach<'a> {
    pub fn of(object: &CodeObject<'a>, function: &Function) -> Self {
        let mut reach = Self { pieces: Vec::new(), by_vaddr: BTreeMap::new(), followed_bytes: 0 };
        reach.add(function.vaddr, object.code(function.vaddr..function.end()));
        let Some(arch) = object.target().and_then(Arch::from_name) else { return reach };
        let mut next = 0;
        while let Some(piece) = reach.pieces.get_mut(next) {
            piece.find_references(object, arch);
            let targets: Vec<u64> = piece.references.iter().map(|it| it.target).collect();
            for target in targets {
                reach.follow(object, arch, target);
            }
            next += 1;
        }
        reach
    }

    /// The position of the piece that holds `vaddr`, and the offset within it.
    pub fn locate(&self, vaddr: u64) -> Option<(usize, u64)> {
        let (&start, &position) = self.by_vaddr.range(..=vaddr).next_back()?;
        self.pieces[position].holds(vaddr).then_some((position, vaddr - start))
    }

    fn add(&mut self, vaddr: u64, code: &'a [u8]) {
        self.by_vaddr.insert(vaddr, self.pieces.len());
        self.pieces.push(Piece { vaddr, bytes: without_padding(code), references: Vec::new() });
    }

    /// Adds the code at `target`, unless that is data or is known already.
    fn follow(&mut self, object: &CodeObject<'a>, arch: Arch, target: u64) {
        let is_known = self.locate(target).is_some() || self.by_vaddr.contains_key(&target);
        if is_known || self.followed_bytes >= MOST_FOLLOWED_BYTES {
            return;
        }
        let next_piece = self.by_vaddr.range(target..).next().map_or(u64::MAX, |(&start, _)| start);
        let code = object.code(target..next_piece.min(object.next_function_after(target)));
        if !code.is_empty() {
            let length = length_by_flow(arch, code, target);
            self.add(target, &code[..length]);
            self.followed_bytes += length;
        }
    }
}

impl Piece<'_> {
    fn holds(&self, vaddr: u64) -> bool {
        vaddr.wrapping_sub(self.vaddr) < self.bytes.len() as u64
    }

    fn find_references(&mut self, object: &CodeObject, arch: Arch) {
        let mut references = Vec::new();
        // The register that the last `s_getpc_b64` wrote, and the address that it put there.
        let mut program_counter: Option<(u32, u64)> = None;
        for (vaddr, instruction) in arch.instructions(self.bytes, self.vaddr) {
            let offset = vaddr.wrapping_sub(self.vaddr) as usize;
            let literal_field = offset + 4..offset + 8;
            if let Some(target) = instruction.branch_target(vaddr) {
                let distance_field = offset..offset + 2;
                references.push(Reference { target, fields: vec![distance_field] });
            } else if instruction.mnemonic() == "s_getpc_b64" {
                program_counter = Some((destination(&instruction), vaddr.wrapping_add(4)));
            } else if let Some((register, base)) = program_counter
                && vaddr.wrapping_sub(base) < ADDITION_WINDOW
                && let Some(literal) = literal_added(&instruction)
            {
                if destination(&instruction) == register {
                    // No code object is so large that the high half is more than the sign.
                    let target = base.wrapping_add_signed(i64::from(literal as i32));
                    let target = object.data().through_offset_table(target);
                    references.push(Reference { target, fields: vec![literal_field] });
                } else if destination(&instruction) == register + 1 {
                    if let Some(reference) = references.last_mut() {
                        reference.fields.push(literal_field);
                    }
                    program_counter = None;
                }
            }
        }
        references.retain(|reference| !self.holds(reference.target));
        self.references = references;
    }
}

impl CodeObject<'_> {
    /// Whether every wave of the kernel runs a vector ALU instruction, because one comes before the
    /// first branch.
    pub fn always_runs_vector_alu(&self, kernel: &Function) -> bool {
        let Some(arch) = self.target().and_then(Arch::from_name) else { return false };
        let code = self.code(kernel.vaddr..kernel.end());
        for (_, instruction) in arch.instructions(code, kernel.vaddr) {
            if instruction.flow() != Flow::Next || instruction.mnemonic() == "s_setvskip" {
                return false;
            }
            if matches!(instruction.encoding(), Encoding::Vop1 | Encoding::Vop2 | Encoding::Vop3) {
                return true;
            }
        }
        false
    }
}

pub(crate) fn without_padding(mut code: &[u8]) -> &[u8] {
    while let Some((rest, word)) = code.split_last_chunk()
        && PADDING_WORDS.contains(&u32::from_le_bytes(*word))
    {
        code = rest;
    }
    code
}

/// The register that a SOP1 or SOP2 instruction writes.
fn destination(instruction: &Instruction) -> u32 {
    instruction.words()[0] >> 16 & 0x7f
}

/// The literal, if this is a scalar addition of one to the register that it writes.
fn literal_added(instruction: &Instruction) -> Option<u32> {
    let &[word, literal] = instruction.words() else { return None };
    let is_addition =
        instruction.encoding() == Encoding::Sop2 && instruction.mnemonic().starts_with("s_add");
    let sources = [word & 0xff, word >> 8 & 0xff];
    (is_addition && sources == [destination(instruction), LITERAL_OPERAND]).then_some(literal)
}

/// How many bytes of `code` belong to the function that begins it. This uses no symbol, since a
/// stripped code object has none for the functions that its kernels call.
fn length_by_flow(arch: Arch, code: &[u8], start: u64) -> usize {
    let mut furthest_target = 0;
    for (vaddr, instruction) in arch.instructions(code, start) {
        if let Some(target) = instruction.branch_target(vaddr)
            && instruction.flow() != Flow::Call
        {
            furthest_target = furthest_target.max(target);
        }
        let goes_on = !matches!(instruction.flow(), Flow::Jump | Flow::IndirectJump | Flow::End);
        if !goes_on && furthest_target <= vaddr {
            return vaddr.wrapping_sub(start) as usize + instruction.size();
        }
    }
    code.len()
}
