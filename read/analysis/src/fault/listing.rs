//! The code in which a wave stopped.

use serde::Serialize;
use wavetap_capture::Fault;
use wavetap_codeobj::{CodeObject, Function, KernelId, SourceLines};
use wavetap_isa::{Arch, Instruction, Processor};

/// How many instructions are listed before the PC, and from it on.
const BEFORE: usize = 8;
const AFTER: usize = 4;

/// One instruction, disassembled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Line {
    pub vaddr: u64,
    pub text: String,
    /// Empty without debug information.
    pub source: String,
}

pub type Placed = (u64, Instruction);

/// A code object at its place in a GPU's memory.
pub struct Loaded<'a> {
    load: &'a wavetap_capture::CodeObject,
    object: CodeObject<'a>,
    sources: SourceLines<'a>,
    arch: Arch,
}

impl<'a> Loaded<'a> {
    pub fn new(load: &'a wavetap_capture::CodeObject, elf: &'a [u8]) -> Option<Self> {
        let object = CodeObject::parse(elf).ok()?;
        let arch = Arch::from_name(object.target()?)?;
        Some(Self { load, sources: object.source_lines(), object, arch })
    }

    /// The one of `all` that held `pc` at the time of `fault`.
    pub fn holding<'s>(all: &'s [Self], fault: &Fault, gpu: u32, pc: u64) -> Option<&'s Self> {
        all.iter().find(|Self { load, .. }| {
            load.gpu == gpu
                && pc.wrapping_sub(load.load_base) < load.load_size
                && fault.code_objects.contains(&load.id)
        })
    }

    pub fn vaddr(&self, pc: u64) -> u64 {
        pc.wrapping_sub(self.load.load_delta.unwrap_or(0))
    }

    pub fn processor(&self) -> Processor {
        self.arch.processor()
    }

    /// The kernel or function that holds `pc`.
    pub fn symbol_at(&self, pc: u64) -> Option<&Function> {
        self.object.function_at(self.vaddr(pc))
    }

    /// `None` in a function that kernels call.
    pub fn kernel_at(&self, pc: u64) -> Option<&str> {
        let function = self.symbol_at(pc)?;
        function.descriptor.is_some().then_some(&function.name)
    }

    /// `None` in a function that kernels call.
    pub fn kernel_id_at(&self, pc: u64) -> Option<KernelId> {
        let function = self.symbol_at(pc)?;
        function.descriptor.is_some().then(|| self.object.kernel_id(function))
    }

    /// All the instructions of the function that holds `vaddr`.
    pub fn function_at(&self, vaddr: u64) -> Vec<Placed> {
        let decode = |function: &Function| {
            let text = self
                .object
                .text()
                .iter()
                .find(|text| (text.vaddr..text.end()).contains(&function.vaddr))?;
            let code = &text.bytes[(function.vaddr - text.vaddr) as usize..];
            let all = self.arch.instructions(code, function.vaddr);
            Some(all.take_while(|&(vaddr, _)| vaddr < function.end()).collect())
        };
        self.object.function_at(vaddr).and_then(decode).unwrap_or_default()
    }

    pub fn lines(&self, instructions: &[Placed]) -> Vec<Line> {
        let line = |&(vaddr, instruction): &Placed| Line {
            vaddr,
            text: instruction.to_string(),
            source: self.sources.at(vaddr).to_string(),
        };
        instructions.iter().map(line).collect()
    }
}

pub fn around(function: &[Placed], vaddr: u64) -> &[Placed] {
    let index = function.partition_point(|&(found, _)| found < vaddr);
    &function[index.saturating_sub(BEFORE)..function.len().min(index + AFTER)]
}
