//! What a kernel keeps outside its registers.

use serde::Serialize;
use wavetap_isa::Transfer;

use crate::{Account, CostKind, Grouped, Profile, plural};

/// What the compiler says that it spilled, and how often waves went to scratch memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spills {
    /// These three are known only from a code object.
    pub vgprs: Option<u32>,
    /// Scalar registers spill into the lanes of a vector register, and not to memory.
    pub sgprs: Option<u32>,
    /// For each work-item.
    pub scratch_bytes: Option<u32>,
    pub loads_per_wave: f64,
    pub stores_per_wave: f64,
}

impl Spills {
    pub(crate) fn new(profile: &Profile, account: &Account) -> Self {
        let kernel = &profile.kernel;
        let metadata = kernel.start.as_ref().and_then(|start| start.image.metadata(&kernel.symbol));
        let descriptor = kernel.function().and_then(|function| function.descriptor);
        let mut spills = Self {
            vgprs: metadata.and_then(|metadata| metadata.vgpr_spill_count),
            sgprs: metadata.and_then(|metadata| metadata.sgpr_spill_count),
            scratch_bytes: descriptor.map(|descriptor| descriptor.private_segment_fixed_size),
            ..Self::default()
        };
        if account.cost(CostKind::Scratch).is_none() {
            return spills;
        }
        for row in profile.rows.iter().filter(|row| row.location.is_scratch()) {
            let per_wave = row.totals.hits as f64 / profile.waves.max(1) as f64;
            match row.location.op().and_then(|op| op.operation().transfer()) {
                Some(Transfer::Store) => spills.stores_per_wave += per_wave,
                _ => spills.loads_per_wave += per_wave,
            }
        }
        spills
    }

    /// `None` if there is nothing to tell.
    pub(crate) fn sentence(&self) -> Option<String> {
        let mut spilled = Vec::new();
        for (count, noun) in [(self.vgprs, "vector register"), (self.sgprs, "scalar register")] {
            if let Some(count @ 1..) = count {
                spilled.push(plural(count.into(), noun));
            }
        }
        let mut sentences = Vec::new();
        if !spilled.is_empty() {
            sentences.push(format!("The compiler spilled {}.", spilled.join(" and ")));
        }
        if self.loads_per_wave + self.stores_per_wave > 0.0 {
            let size = match self.scratch_bytes {
                Some(bytes @ 1..) => format!(" ({} bytes a work-item)", Grouped(bytes.into())),
                _ => String::new(),
            };
            sentences.push(format!(
                "The mean wave made {} and {} in scratch memory{size}.",
                plural(self.loads_per_wave.ceil() as u64, "load"),
                plural(self.stores_per_wave.ceil() as u64, "store")
            ));
        }
        if sentences.is_empty() { None } else { Some(sentences.join(" ")) }
    }
}
