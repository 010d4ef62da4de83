//! Recognises a wave whose stack has outgrown its scratch memory.
//!
//! Nothing checks a GPU's stack. It grows over the scratch memory of other waves, and the fault
//! comes later and looks like any other. LLVM's calling convention keeps the stack pointer in `s32`,
//! so the saved registers show how far the stack had grown.

use serde::Serialize;
use wavetap_hw::save::LANES;
use wavetap_isa::{Instruction, Processor};

use super::Culprit;
use super::listing::Loaded;

const STACK_POINTER: usize = 32;
/// Hand-written code may keep anything in `s32`. No GPU gives a work-item more than a quarter of this.
const MOST_PLAUSIBLE_BYTES: u32 = 1 << 20;

/// A stack that is larger than its dispatch allowed. Sizes are in bytes for each work-item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StackOverflow {
    pub used_bytes: u32,
    /// The scratch memory that the dispatch asked for.
    pub size_bytes: u32,
    /// The demangled name of the function in which the wave stopped, unless that is its kernel.
    pub function: Option<String>,
    /// What one call of that function adds to the stack, if that is a fixed amount.
    pub frame_bytes: Option<u32>,
}

impl StackOverflow {
    pub(super) fn of(culprit: &Culprit, code: &Loaded) -> Option<Self> {
        let pc = culprit.wave.stopped_at();
        let function = code.symbol_at(pc)?;
        // A kernel without a dynamic stack may use `s32` for something else.
        if function.descriptor.is_some_and(|descriptor| !descriptor.uses_dynamic_stack()) {
            return None;
        }
        // Before gfx940, the stack pointer counts the bytes of the whole wave.
        let scale = if code.processor() < Processor::Gfx942 { LANES as u32 } else { 1 };
        let used_bytes = culprit.wave.sgprs().nth(STACK_POINTER)? / scale;
        let size_bytes = culprit.dispatch?.scratch_bytes;
        if size_bytes == 0 || used_bytes <= size_bytes || used_bytes > MOST_PLAUSIBLE_BYTES {
            return None;
        }
        let instructions = code.function_at(code.vaddr(pc));
        let frame = instructions.iter().find_map(|(_, instruction)| stack_growth(instruction));
        let is_called = function.descriptor.is_none();
        Some(Self {
            used_bytes,
            size_bytes,
            function: is_called.then(|| wavetap_codeobj::demangle(&function.name)),
            frame_bytes: frame.filter(|_| is_called).map(|growth| growth / scale),
        })
    }
}

/// The constant that `instruction` adds to the stack pointer, as a function's prologue does.
fn stack_growth(instruction: &Instruction) -> Option<u32> {
    let text = instruction.to_string();
    let amount = ["s_addk_i32 s32, ", "s_add_i32 s32, s32, ", "s_add_u32 s32, s32, "]
        .into_iter()
        .find_map(|start| text.strip_prefix(start))?;
    wavetap_isa::parse_integer(amount).ok()
}
