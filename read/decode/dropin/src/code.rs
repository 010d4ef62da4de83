//! The code objects that a client loads into a handle.

use wavetap_codeobj::CodeObject;
use wavetap_decode::{AddressMap, Code, CodeTable, Line, Load, Pc, Program};
use wavetap_isa::Arch;

/// A copy of one code object's machine code, since the client may free its own.
pub struct LoadedObject {
    load: Load,
    target: &'static str,
    arch: Arch,
    /// Each executable section, with its ELF address.
    sections: Vec<(u64, Vec<u8>)>,
}

/// All code objects of a handle, during one parse.
pub struct LoadedCode<'a> {
    program: Program<'a>,
    loads: AddressMap,
    target: Option<&'static str>,
}

impl LoadedObject {
    /// `None` unless `elf` is a code object for a GPU that we know.
    pub fn new(load: Load, elf: &[u8]) -> Option<Self> {
        let object = CodeObject::parse(elf).ok()?;
        let target = object.target()?;
        let sections = object.text().iter().map(|text| (text.vaddr, text.bytes.to_vec())).collect();
        Some(Self { load, target, arch: Arch::from_name(target)?, sections })
    }
}

impl<'a> LoadedCode<'a> {
    pub fn new(objects: impl Iterator<Item = &'a LoadedObject>) -> Self {
        let (program, loads) = Default::default();
        let mut code = Self { program, loads, target: None };
        for object in objects {
            code.loads.insert(object.load);
            code.target = Some(object.target);
            for (vaddr, bytes) in &object.sections {
                let table = CodeTable::from_machine_code(object.arch, *vaddr, bytes);
                code.program.insert(object.load.code_object, table);
            }
        }
        code
    }

    /// The GPU that the code was built for, if any is loaded.
    pub fn target(&self) -> Option<&'static str> {
        self.target
    }
}

impl Code for LoadedCode<'_> {
    /// A trace without markers has only GPU addresses, and AMD's records then keep those.
    fn line(&self, pc: Pc) -> Option<Line> {
        let pc = if pc.code_object == 0 { self.loads.translate(pc.address)? } else { pc };
        self.program.line(pc)
    }
}
