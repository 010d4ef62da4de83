//! Derives `gpu/isa/tables` from LLVM's disassembler: `cargo xtask isa-tables [FILTER]...`.
//!
//! For each opcode, `probe` collects encodings that LLVM accepts, and `fit` picks from
//! `candidates` the pieces that reproduce LLVM's text for all of them.

mod candidates;
mod fit;
mod operands;
mod probe;
mod tables;
mod unlisted;

use std::env;
use std::path::Path;

use anyhow::{Result, ensure};
use wavetap_isa::Arch;
use wavetap_llvm::VERSION as LLVM_VERSION;

use probe::{Judge, Opcode};
use tables::Tables;

fn main() -> Result<()> {
    // With filters, such as `gfx942` or `Vop3`, only the misfits are printed.
    let filters: Vec<String> = env::args().skip(1).collect();
    let (targets, formats): (Vec<_>, Vec<_>) =
        filters.iter().partition(|filter| filter.starts_with("gfx"));
    let passes = |filters: &[&String], name: &str| {
        filters.is_empty() || filters.iter().any(|filter| *filter == name)
    };

    let mut tables = Tables::default();
    let usual = Arch::all().filter(|arch| *arch == Arch::new(arch.processor()));
    for arch in usual.filter(|arch| passes(&targets, arch.name())) {
        let mut judge = Judge::new(arch, "")?;
        let mut second =
            unlisted::features(arch).map(|features| Judge::new(arch, features)).transpose()?;
        let version = judge.version();
        ensure!(version == LLVM_VERSION, "the toolchain has LLVM {version}, not {LLVM_VERSION}");
        let (mut known, mut inexact) = (0, 0);
        let opcodes = Opcode::all(arch);
        for opcode in opcodes.filter(|op| passes(&formats, &format!("{:?}", op.layout.encoding))) {
            let mut forms = fit::forms(&mut judge, &opcode)?;
            if let Some(second) = second.as_mut().filter(|_| forms.is_empty()) {
                forms = fit::forms(second, &opcode)?;
            }
            forms.extend(unlisted::form(&opcode).filter(|_| forms.is_empty()));
            known += usize::from(!forms.is_empty());
            if let Some(misfit) = forms.iter().find_map(|form| form.misfit.as_ref()) {
                println!("{} {:?}: {misfit}", arch.name(), opcode.layout.encoding);
                inexact += 1;
            }
            forms.into_iter().for_each(|form| tables.add(&opcode, form));
        }
        eprintln!("{}: {known} opcodes, {inexact} with a misfit", arch.name());
    }
    if filters.is_empty() {
        tables.write(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tables"))?;
    }
    Ok(())
}
