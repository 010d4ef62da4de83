//! How long an LDS instruction keeps the banks busy.

use wavetap_sim_wave::{Access, Space};

const BANKS: usize = 32;

/// Each cycle serves one dword of each bank, to all the lanes that want that dword.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BankUse {
    pub cycles: u64,
    /// Those of the cycles that are due to lanes wanting different dwords of one bank.
    pub conflicts: u64,
}

impl BankUse {
    /// Dwords are served 32 at a time, in lane order.
    pub fn of(accesses: &[Access]) -> Self {
        let mut total = Self::default();
        let mut batch = Batch::default();
        for access in accesses.iter().filter(|access| access.space == Space::Lds) {
            let first = (access.address / 4) as u32;
            for dword in first..first + access.bytes.div_ceil(4) {
                batch.want(dword);
                if batch.count == BANKS {
                    total.serve(std::mem::take(&mut batch));
                }
            }
        }
        total.serve(batch);
        total
    }

    fn serve(&mut self, batch: Batch) {
        let cycles = u64::from(batch.depth.into_iter().max().unwrap_or(0));
        self.cycles += cycles;
        self.conflicts += cycles.saturating_sub(1);
    }
}

#[derive(Default)]
struct Batch {
    dwords: [u32; BANKS],
    count: usize,
    /// By bank, how many different dwords are wanted, and the latest of them.
    depth: [u8; BANKS],
    latest: [u32; BANKS],
}

impl Batch {
    fn want(&mut self, dword: u32) {
        let bank = dword as usize % BANKS;
        let is_new = self.depth[bank] == 0
            || self.latest[bank] != dword && !self.dwords[..self.count].contains(&dword);
        self.depth[bank] += u8::from(is_new);
        self.latest[bank] = dword;
        self.dwords[self.count] = dword;
        self.count += 1;
    }
}
