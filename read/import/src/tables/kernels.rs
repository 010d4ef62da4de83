//! Ids for the kernels of a table of counters, which has no code.
//!
//! The id is a hash of the kernel's name and registers, so it is the same in every run of one
//! build. rocprofv3's own `Kernel_Id` differs from run to run, but within a run it tells apart the
//! variants that agree in name and registers. Those are numbered in the order of their launches.
//! In a table that wavetap exported, `Kernel_Id` is the id itself.

use std::collections::HashMap;

use wavetap_codeobj::{KernelId, demangle};

use super::{Sheet, TableError};

pub(super) struct Kernels {
    name_column: usize,
    number_column: Option<usize>,
    register_columns: [Option<usize>; 3],
    all: Vec<(String, KernelId)>,
    /// Each `Kernel_Id` that has been seen, with its position in `all`.
    variants: HashMap<Description, Vec<(String, u32)>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Description {
    pid: u32,
    gpu: u32,
    name: String,
    registers: [Option<u64>; 3],
}

impl Kernels {
    pub fn new(sheet: &Sheet, name_column: usize) -> Self {
        let registers = ["VGPR_Count", "Accum_VGPR_Count", "SGPR_Count"];
        Self {
            name_column,
            number_column: sheet.column("Kernel_Id"),
            register_columns: registers.map(|name| sheet.column(name)),
            all: Vec::new(),
            variants: HashMap::new(),
        }
    }

    /// A number for the kernel of the sheet's current row.
    pub fn position(&mut self, sheet: &Sheet, pid: u32, gpu: u32) -> Result<u32, TableError> {
        let mut registers = [None; 3];
        for (count, column) in registers.iter_mut().zip(self.register_columns) {
            *count = sheet.integer(column)?;
        }
        let (name, number) = (sheet.text(self.name_column), sheet.text(self.number_column));
        let description = Description { pid, gpu, name: name.to_string(), registers };
        let variants = self.variants.entry(description).or_default();
        if let Some(&(_, position)) = variants.iter().find(|(known, _)| *known == number) {
            return Ok(position);
        }
        let mut evidence = vec![demangle(&name), variants.len().to_string()];
        evidence.extend(registers.map(|count| count.unwrap_or(0).to_string()));
        let position = self.all.len() as u32;
        let id = match number.parse::<KernelId>() {
            Ok(exported) if exported.to_string() == number => exported,
            _ => KernelId::of_text(evidence),
        };
        self.all.push((name.into_owned(), id));
        variants.push((number.into_owned(), position));
        Ok(position)
    }

    /// The name and the id of the kernel at `position`.
    pub fn get(&self, position: u32) -> (String, KernelId) {
        self.all[position as usize].clone()
    }
}
