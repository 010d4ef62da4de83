//! Ids for kernels whose code is not at hand.
//!
//! The id is a hash of the kernel's name and registers, so it is the same in every run of one
//! build. rocprofv3's own `Kernel_Id` differs from run to run, but within a run it tells apart the
//! variants that agree in name and registers. Those are numbered in the order of their launches.
//! In a table that wavetap exported, `Kernel_Id` is the id itself.

use std::collections::HashMap;

use wavetap_capture::TimedKernel;
use wavetap_codeobj::{KernelId, demangle};

/// A kernel, as one of rocprofv3's files describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct KernelSymbol {
    /// Mangled or not.
    pub name: String,
    /// rocprofv3's `Kernel_Id`, as it is written.
    pub number: String,
    /// Vector, accumulation and scalar registers.
    pub registers: [Option<u32>; 3],
    /// Set only if the code object's file is at hand.
    pub code_object: Option<u64>,
}

/// The kernels of one process.
#[derive(Default)]
pub(super) struct Kernels {
    /// By number.
    pub all: Vec<TimedKernel>,
    numbers: HashMap<(u32, KernelSymbol), u64>,
    /// By GPU, name and registers, how many variants there are.
    variants: HashMap<(u32, String, [Option<u32>; 3]), u64>,
}

impl Kernels {
    /// The position in [`Self::all`] of a kernel on one GPU.
    pub fn number(&mut self, gpu: u32, symbol: KernelSymbol) -> u64 {
        *self.numbers.entry((gpu, symbol)).or_insert_with_key(|(_, symbol)| {
            let variants = self.variants.entry((gpu, symbol.name.clone(), symbol.registers));
            let variant = *variants.and_modify(|latest| *latest += 1).or_insert(0);
            let (number, [vgprs, accum_vgprs, sgprs]) = (self.all.len() as u64, symbol.registers);
            self.all.push(TimedKernel {
                number,
                kernel: symbol.name.clone(),
                kernel_id: Some(symbol.id(variant)),
                code_object: symbol.code_object,
                vgprs,
                accum_vgprs,
                sgprs,
                totals: Vec::new(),
            });
            number
        })
    }
}

impl KernelSymbol {
    fn id(&self, variant: u64) -> KernelId {
        if let Ok(exported) = self.number.parse::<KernelId>()
            && exported.to_string() == self.number
        {
            return exported;
        }
        let mut evidence = vec![demangle(&self.name), variant.to_string()];
        evidence.extend(self.registers.map(|count| count.unwrap_or(0).to_string()));
        KernelId::of_text(evidence)
    }
}
