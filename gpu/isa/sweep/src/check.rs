//! Checks the instructions of one target, and keeps what is wrong with them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use wavetap_codeobj::CodeObject;
use wavetap_decode::Line;
use wavetap_isa::{Arch, Encoding, Instruction};
use wavetap_llvm::{Answer, Code, Disassembler};

use crate::encodings::Encodings;

pub struct Checker {
    pub arch: Arch,
    pub instructions: u64,
    code_objects: u64,
    /// Encodings that we know and LLVM refuses, so that nothing judges their text.
    unjudged: u64,
    encodings: Encodings,
    llvm: Disassembler,
    /// By problem and mnemonic.
    findings: BTreeMap<(Problem, String), Finding>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Problem {
    Unknown,
    Misprinted,
    NotFollowed,
    NotExecuted,
}

struct Finding {
    encodings: u64,
    /// The first encoding that had the problem, and its file.
    example: String,
    file: PathBuf,
}

impl Checker {
    pub fn new(arch: Arch) -> Result<Self> {
        let llvm = Disassembler::new(arch.name(), "")?;
        let (found, wanted) = (llvm.version(), wavetap_llvm::VERSION);
        ensure!(found == wanted, "the Rust toolchain has LLVM {found}, and not {wanted}");
        Ok(Self {
            arch,
            instructions: 0,
            code_objects: 0,
            unjudged: 0,
            encodings: Encodings::default(),
            llvm,
            findings: BTreeMap::new(),
        })
    }

    pub fn finding_count(&self) -> usize {
        self.findings.len()
    }

    pub fn check(&mut self, file: &Path, object: &CodeObject) -> Result<()> {
        self.code_objects += 1;
        let mut new = Vec::new();
        for section in object.text() {
            self.instructions += self.encodings.add(self.arch, section.bytes, &mut new);
        }
        let answers = self.llvm.disassemble(&new)?;
        for (code, answer) in new.iter().zip(answers) {
            self.check_encoding(file, code, answer);
        }
        Ok(())
    }

    fn check_encoding(&mut self, file: &Path, code: &Code, answer: Option<Answer>) {
        let ours = self.arch.decode(code).expect("a padded encoding has a whole word");
        let text = ours.to_string();
        let llvm_text = answer.as_ref().map_or("no instruction", |answer| &answer.text);
        if ours.encoding() == Encoding::Data {
            let name = answer.as_ref().and_then(|answer| answer.text.split(' ').next());
            let example = || format!("`{text}`, which to LLVM is {llvm_text}");
            return self.note(Problem::Unknown, name.unwrap_or(".long"), file, example);
        }

        let is_printed_right = match &answer {
            Some(answer) => answer.size == ours.size() && answer.text == text,
            None => !text.starts_with(".long"),
        };
        self.unjudged += u64::from(answer.is_none());
        let name = ours.mnemonic();
        if !is_printed_right {
            let example = || format!("`{text}`, which to LLVM is {llvm_text}");
            self.note(Problem::Misprinted, name, file, example);
        }
        if !can_follow(&ours) {
            self.note(Problem::NotFollowed, name, file, || format!("`{text}`"));
        }
        if let Some(simulated) = wavetap_sim_wave::Arch::from_name(self.arch.name())
            && let Err(exception) = simulated.check(code)
        {
            self.note(Problem::NotExecuted, name, file, || format!("`{text}`: {exception}"));
        }
    }

    fn note(&mut self, problem: Problem, name: &str, file: &Path, example: impl Fn() -> String) {
        let first = || Finding { encodings: 0, example: example(), file: file.to_owned() };
        self.findings.entry((problem, name.to_owned())).or_insert_with(first).encodings += 1;
    }
}

fn can_follow(instruction: &Instruction) -> bool {
    Line::from_instruction(instruction).is_some_and(|line| line.can_be_followed())
}

impl fmt::Display for Checker {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.arch.name();
        for ((problem, name), finding) in &self.findings {
            let problem = match problem {
                Problem::Unknown => "do not know",
                Problem::Misprinted => "cannot print",
                Problem::NotFollowed => "cannot follow",
                Problem::NotExecuted => "cannot execute",
            };
            let Finding { encodings, example, file } = finding;
            writeln!(out, "{target}: we {problem} {name}, in {encodings} encodings")?;
            writeln!(out, "    {example}\n    in {}", file.display())?;
        }
        writeln!(
            out,
            "{target}: {} findings in {} code objects, {} instructions and {} encodings, of which \
             LLVM refuses {}",
            self.findings.len(),
            self.code_objects,
            self.instructions,
            self.encodings.count(),
            self.unjudged
        )
    }
}
