//! The code of a capture, in the form that each decoder takes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use wavetap_capture::{Bytes, Capture, CodeFormat, Trace};
use wavetap_codeobj::CodeObject;
use wavetap_decode::{AddressMap, CodeTable, Load, Pc, Program};
use wavetap_decode_rig::Listing;
use wavetap_isa::Arch;

pub fn open(path: &Path) -> Result<Vec<Capture>> {
    wavetap_import::open_input(path).with_context(|| format!("cannot open {}", path.display()))
}

/// The code objects that were loaded during one trace.
pub struct TracedCode<'a> {
    objects: Vec<(u64, &'a CodeFormat, Bytes)>,
    pub loads: AddressMap,
}

impl<'a> TracedCode<'a> {
    pub fn read(capture: &'a Capture, trace: &Trace) -> Result<Self> {
        let mut traced = Self { objects: Vec::new(), loads: AddressMap::default() };
        let listed = &trace.code_objects;
        let loaded = capture.code.iter().filter(|(id, _)| listed.is_empty() || listed.contains(id));
        for (_, code) in loaded {
            let object = &code.object;
            traced.objects.push((object.id, &code.format, code.contents.read()?));
            if let Some(base) = object.load_delta {
                let size = object.load_base.saturating_sub(base).saturating_add(object.load_size);
                traced.loads.insert(Load { code_object: object.id, base, size });
            }
        }
        Ok(traced)
    }

    /// As `wavetap report` gives it to our decoder.
    pub fn program(&self) -> Result<Program<'_>> {
        let mut program = Program::default();
        for (id, format, bytes) in &self.objects {
            if let CodeFormat::Listing(listing) = format {
                let rows = listing.lines.iter().map(|line| (line.vaddr, line.size, &line.text));
                program.insert(*id, CodeTable::from_listing(rows));
                continue;
            }
            let (arch, elf) = parse(*id, bytes)?;
            for text in elf.text() {
                program.insert(*id, CodeTable::from_machine_code(arch, text.vaddr, text.bytes));
            }
        }
        Ok(program)
    }

    /// As text for AMD's decoder. A public capture in `folder` brings LLVM's, which is preferred.
    pub fn listing(&self, folder: &Path) -> Result<Listing> {
        let mut listing = Listing::default();
        listing.loads = self.loads.clone();
        if let Ok(table) = fs::read_to_string(folder.join("expected/isa.tsv")) {
            listing.insert_table(&table).context("expected/isa.tsv has a malformed row")?;
            return Ok(listing);
        }
        for &(code_object, format, ref bytes) in &self.objects {
            let mut insert =
                |address, size, text| listing.insert(Pc { code_object, address }, size, text);
            if let CodeFormat::Listing(listed) = format {
                listed
                    .lines
                    .iter()
                    .for_each(|line| insert(line.vaddr, line.size, line.text.clone()));
                continue;
            }
            let (arch, elf) = parse(code_object, bytes)?;
            for text in elf.text() {
                for (address, instruction) in arch.instructions(text.bytes, text.vaddr) {
                    insert(address, instruction.size() as u32, instruction.to_string());
                }
            }
        }
        Ok(listing)
    }
}

fn parse(id: u64, bytes: &[u8]) -> Result<(Arch, CodeObject<'_>)> {
    let elf = CodeObject::parse(bytes).with_context(|| format!("cannot read code object {id}"))?;
    let arch = elf.target().and_then(Arch::from_name);
    Ok((arch.with_context(|| format!("code object {id} is for an unknown GPU"))?, elf))
}
