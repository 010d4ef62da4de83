//! Tells kernels apart by their code.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::reach::Reach;
use crate::{CodeObject, Descriptor, Function};

/// A hash of what a kernel runs. `Display` and serde give it as 16 hexadecimal digits.
///
/// | it depends on | it does not depend on |
/// |---|---|
/// | the kernel's instructions | its name, its load address, its place in the code object |
/// | those of each function that it calls by name, up to 1 MiB | where those functions lie |
/// | its descriptor: registers, LDS, scratch and modes | debug information and local symbols |
/// | the first values of the exported variables that it names | where they and other constants lie |
///
/// Two kernels with different names therefore share an id if they compiled to the same code.
/// A function that is called only through a pointer in memory is no part of the id.
///
/// Captures store ids, so the hash must stay the same from one release to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct KernelId(u64);

impl KernelId {
    /// The id of a kernel whose machine code is not at hand, from the best that is: the lines of
    /// its disassembly, or else only its name. It never equals the id of the machine code.
    pub fn of_text(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        const TEXT_SEED: u64 = 1;
        let mut digest = Digest(XxHash64::with_seed(TEXT_SEED));
        for line in lines {
            digest.bytes(line.as_ref().as_bytes());
        }
        Self(digest.0.finish())
    }
}

impl CodeObject<'_> {
    /// The id of one of this code object's kernels, or of any other stretch of its code.
    /// The work grows with the code that `kernel` reaches, and not with the code object.
    pub fn kernel_id(&self, kernel: &Function) -> KernelId {
        let mut digest = Digest(XxHash64::with_seed(0));
        if let Some(descriptor) = &kernel.descriptor {
            digest.descriptor(descriptor);
        }
        let reach = Reach::of(self, kernel);
        // A large table is hashed once, however often the code names it.
        let mut variables = HashMap::new();
        for piece in &reach.pieces {
            let mut code = piece.bytes.to_vec();
            for field in piece.references.iter().flat_map(|reference| &reference.fields) {
                code[field.clone()].fill(0);
            }
            digest.bytes(&code);
            // What a distance leads to takes its place.
            for reference in &piece.references {
                if let Some((position, offset)) = reach.locate(reference.target) {
                    digest.numbers(&[position as u64, offset]);
                } else if let Some(variable) = self.data().variable_at(reference.target) {
                    let contents = &self.bytes()[variable.in_file.clone()];
                    let known = variables.entry(variable.vaddr);
                    let hash = *known.or_insert_with(|| XxHash64::oneshot(0, contents));
                    digest.numbers(&[variable.size, reference.target - variable.vaddr, hash]);
                } else {
                    digest.numbers(&[]);
                }
            }
        }
        KernelId(digest.0.finish())
    }
}

/// Hashes items with their lengths and in a fixed byte order, so that every host agrees.
struct Digest(XxHash64);

impl Digest {
    fn bytes(&mut self, bytes: &[u8]) {
        self.0.write(&(bytes.len() as u64).to_le_bytes());
        self.0.write(bytes);
    }

    fn numbers(&mut self, numbers: &[u64]) {
        self.bytes(&numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>());
    }

    /// Every field but the two that say where things lie.
    fn descriptor(&mut self, descriptor: &Descriptor) {
        self.numbers(&[
            descriptor.group_segment_fixed_size.into(),
            descriptor.private_segment_fixed_size.into(),
            descriptor.kernarg_size.into(),
            descriptor.compute_pgm_rsrc1.into(),
            descriptor.compute_pgm_rsrc2.into(),
            descriptor.compute_pgm_rsrc3.into(),
            descriptor.kernel_code_properties.into(),
            descriptor.kernarg_preload.into(),
        ]);
    }
}

impl fmt::Display for KernelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:016x}", self.0))
    }
}

impl FromStr for KernelId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl From<KernelId> for String {
    fn from(id: KernelId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for KernelId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
