//! Compares our answers with LLVM's.

use std::collections::BTreeMap;

use wavetap_isa::Arch;
use wavetap_llvm::{Code, Disassembler};

use crate::departures;

/// How many differences a failure lists.
const SHOWN: usize = 200;

/// What came of the comparisons so far.
#[derive(Default)]
pub struct Verdict {
    pub equal: usize,
    /// LLVM gave no answer.
    pub refused: usize,
    /// How often each listed departure explained a difference in the operands.
    pub departures: BTreeMap<&'static str, usize>,
    pub differences: Vec<String>,
}

pub fn llvm(arch: Arch) -> Disassembler {
    let features = if arch.is_wave64() { "+wavefrontsize64" } else { "" };
    let llvm = Disassembler::new(arch.name(), features).expect("the toolchain has a shared LLVM");
    assert_eq!(llvm.version(), wavetap_llvm::VERSION, "use the toolchain that Cargo.toml names");
    llvm
}

/// The start of `bytes`, padded with zeros.
pub fn code(bytes: &[u8]) -> Code {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

impl Verdict {
    pub fn compare(&mut self, llvm: &mut Disassembler, arch: Arch, codes: &[Code]) {
        for (code, answer) in codes.iter().zip(llvm.disassemble(codes).unwrap()) {
            let ours = arch.decode(code).unwrap();
            let text = ours.to_string();
            let Some(answer) = answer else {
                self.refused += 1;
                continue;
            };
            if (ours.size(), &text) == (answer.size, &answer.text) {
                self.equal += 1;
            } else if let Some(name) = departures::explain(arch, code, &ours, &answer) {
                *self.departures.entry(name).or_default() += 1;
            } else {
                self.differences.push(format!(
                    "{} {:?} {:08x?}: LLVM has {} bytes, `{}`; we have `{text}`",
                    arch.name(),
                    ours.encoding(),
                    ours.words(),
                    answer.size,
                    answer.text
                ));
            }
        }
    }

    pub fn assert_no_differences(&self) {
        println!("{} equal, {} refused, {:?}", self.equal, self.refused, self.departures);
        let shown = self.differences[..self.differences.len().min(SHOWN)].join("\n");
        assert!(
            shown.is_empty(),
            "{} differences, starting with:\n{shown}",
            self.differences.len()
        );
    }
}
