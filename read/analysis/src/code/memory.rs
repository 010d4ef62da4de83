//! How many bytes a memory instruction moves, and whether they are in scratch memory.

use wavetap_codeobj::Function;
use wavetap_isa::{Generation, Operation, Path, Processor};

use super::{Location, Op};

/// The registers in which a kernel receives the scratch buffer, and passes it to its callees.
const SCRATCH_BUFFER: &str = "s[0:3]";
/// A kernel that moves the scratch buffer to other registers does so this early.
const PROLOGUE_BYTES: u64 = 64;

impl Op<'_> {
    /// How many bytes each lane loads or stores, for a vector memory or LDS instruction. A name
    /// that states no size is taken to move one dword.
    pub fn bytes_per_lane(&self) -> u32 {
        let words = || self.mnemonic().split('_');
        let bytes = words().find_map(bytes_named).unwrap_or(4);
        let has_two_addresses = words()
            .any(|word| ["read2", "write2", "2addr"].iter().any(|two| word.starts_with(two)));
        if has_two_addresses { bytes * 2 } else { bytes }
    }

    /// Whether a vector memory atomic hands back what was in memory before it.
    pub(crate) fn returns_old_value(&self) -> bool {
        let asks_for_it =
            |word: &String| word == "glc" || word == "sc0" || word.contains("_RETURN");
        self.operands().iter().any(asks_for_it)
    }
}

fn bytes_named(word: &str) -> Option<u32> {
    Some(match word {
        "byte" | "ubyte" | "sbyte" => 1,
        "short" | "ushort" | "sshort" => 2,
        "dword" => 4,
        "dwordx2" | "x2" | "xy" => 8,
        "dwordx3" | "xyz" => 12,
        "dwordx4" | "xyzw" => 16,
        _ => word.strip_prefix(['b', 'u', 'i', 'f'])?.parse::<u8>().ok().map(u32::from)? / 8,
    })
}

impl Location {
    /// Whether the instruction loads or stores scratch memory, which holds spilled registers, the
    /// stack, and arrays that are indexed at run time.
    pub fn is_scratch(&self) -> bool {
        let Some(op) = self.op() else { return false };
        match op.operation() {
            Operation::VectorMemory(Path::Scratch, _) => true,
            Operation::VectorMemory(Path::Buffer, _) => {
                self.scratch_buffer().is_some_and(|registers| op.operands().contains(&registers))
            }
            _ => false,
        }
    }

    /// The registers that describe scratch memory, on the GPUs for which compilers reach it with
    /// `buffer_*` instructions.
    fn scratch_buffer(&self) -> Option<String> {
        let arch = self.image.arch()?;
        let has_scratch_instructions = arch.generation() >= Generation::Gfx11
            || matches!(arch.processor(), Processor::Gfx942 | Processor::Gfx950);
        if has_scratch_instructions {
            return None;
        }
        let function = self.function()?;
        match function.descriptor {
            None => Some(SCRATCH_BUFFER.to_owned()),
            Some(descriptor) if descriptor.private_segment_fixed_size == 0 => None,
            Some(_) => {
                Some(self.moved_scratch_buffer(function).unwrap_or(SCRATCH_BUFFER.to_owned()))
            }
        }
    }

    fn moved_scratch_buffer(&self, kernel: &Function) -> Option<String> {
        let end = kernel.end().min(kernel.vaddr.saturating_add(PROLOGUE_BYTES));
        for op in self.image.ops(kernel.vaddr..end).filter(|op| op.mnemonic() == "s_mov_b64") {
            if let [to, from] = &op.operands()[..]
                && from == "s[0:1]"
            {
                let first: u32 = to.strip_prefix("s[")?.split(':').next()?.parse().ok()?;
                return Some(format!("s[{first}:{}]", first + 3));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generation_spells_sizes_in_its_own_way() {
        for (mnemonic, bytes) in [
            ("scratch_store_byte", 1),
            ("global_load_d16_hi_b16", 2),
            ("buffer_atomic_add", 4),
            ("global_atomic_add_x2", 8),
            ("ds_read_b64_tr_b16", 8),
            ("ds_load_2addr_stride64_b32", 8),
            ("ds_write2st64_b64", 16),
            ("global_load_lds_dwordx4", 16),
        ] {
            assert_eq!(Op::listed(0, 8, mnemonic).bytes_per_lane(), bytes, "{mnemonic}");
        }
    }
}
