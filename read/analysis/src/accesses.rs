//! What each memory instruction asked of the banks and caches, as the simulator saw it.

use rustc_hash::FxHashMap;
use wavetap_capture::{Shortfall, Trace};
use wavetap_decode::Pc;
use wavetap_hw::trace::accesses::{AccessRow, AccessTotals, Space, read_table};
use wavetap_isa::Flow;

use crate::run::Process;
use crate::{Kernel, Location, Op, Options};

/// The accesses of all simulated inputs. [`Reader::with_accesses`](crate::Reader::with_accesses)
/// asks for them.
#[derive(Debug, Default)]
pub struct Accesses {
    kernels: FxHashMap<Kernel, FxHashMap<(Location, Space), AccessTotals>>,
}

/// One memory instruction, over all the waves of the traced dispatches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub location: Location,
    pub space: Space,
    pub totals: AccessTotals,
}

impl Accesses {
    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty()
    }

    /// The kernels that were simulated, by name.
    pub fn kernels(&self) -> Vec<&Kernel> {
        let mut kernels: Vec<_> = self.kernels.keys().collect();
        kernels.sort_by_cached_key(|kernel| kernel.sort_key());
        kernels
    }

    /// The simulated kernel that has the same code as `kernel`, which may come from a real trace.
    pub fn simulated_as(&self, kernel: &Kernel) -> Option<&Kernel> {
        if let Some((same, _)) = self.kernels.get_key_value(kernel) {
            return Some(same);
        }
        if kernel.start.as_ref()?.image.elf().is_some() {
            return None;
        }
        self.kernels.keys().find(|simulated| is_listing_of(kernel, simulated))
    }

    /// The accesses of `kernel`, by address. Their locations are in `kernel`'s own code.
    pub fn of(&self, kernel: &Kernel) -> Vec<Access> {
        let mut accesses = self.sites_of(kernel);
        accesses.retain(|access| access.space != Space::Arithmetic);
        accesses
    }

    /// The mean number of active lanes at some of `kernel`'s vector instructions: at least one of
    /// each run that has one mask and no branch.
    pub fn lanes_of(&self, kernel: &Kernel) -> FxHashMap<Location, f64> {
        let sites = self.sites_of(kernel).into_iter().filter(|it| it.space == Space::Arithmetic);
        sites
            .map(|it| (it.location, it.totals.lanes as f64 / it.totals.executions.max(1) as f64))
            .collect()
    }

    fn sites_of(&self, kernel: &Kernel) -> Vec<Access> {
        let Some(simulated) = self.simulated_as(kernel) else { return Vec::new() };
        let mut accesses = Vec::new();
        for ((location, space), &totals) in &self.kernels[simulated] {
            let location = if simulated == kernel {
                Some(location.clone())
            } else {
                place_in_listing(location, simulated, kernel)
            };
            if let Some(location) = location {
                accesses.push(Access { location, space: *space, totals });
            }
        }
        accesses.sort_by_key(|access| (access.location.sort_key(), access.space));
        accesses
    }

    /// Adds the tables of a simulated capture's selected traces, and returns what it lacks.
    pub(crate) fn add(&mut self, process: &Process, options: &Options) -> Option<Shortfall> {
        let mut sums = FxHashMap::<(Pc, Pc, Space), AccessTotals>::default();
        let (mut with_table, mut without_table) = (0, 0);
        for trace in options.traces(process.capture) {
            let Some(rows) = table_of(&trace) else {
                // A trace that cannot be read has a shortfall of its own, with the right remedy.
                let is_readable = trace.engines.iter().all(|engine| engine.data.read().is_ok());
                if is_readable && !trace.settings.waves_only && !trace.engines.is_empty() {
                    without_table += 1;
                }
                continue;
            };
            with_table += 1;
            let loads = process.stated_placement(&trace).loads;
            for (site, totals) in rows {
                // The runtime's own copy kernels are in no code object.
                if let Some(entry) = loads.translate(site.entry)
                    && let Some(pc) = loads.translate(site.pc)
                {
                    *sums.entry((entry, pc, site.space)).or_default() += totals;
                }
            }
        }

        let mut kernels = FxHashMap::<Pc, Option<Kernel>>::default();
        for ((entry, pc, space), totals) in sums {
            let kernel = kernels.entry(entry).or_insert_with(|| {
                let start = process.location(entry.code_object, entry.address).ok()?;
                let kernel = Kernel::holding(&start, None);
                options.selects_kernel(&kernel.symbol).then_some(kernel)
            });
            if let Some(kernel) = kernel
                && let Ok(location) = process.location(pc.code_object, pc.address)
            {
                let sites = self.kernels.entry(kernel.clone()).or_default();
                *sites.entry((location, space)).or_default() += totals;
            }
        }
        // A capture with no table at all has lost nothing: it is from an earlier release, or of a
        // target whose kernels are skipped.
        if with_table == 0 || without_table == 0 {
            return None;
        }
        Some(Shortfall::AccessesMissing { traces: without_table })
    }
}

/// One engine of a simulated trace ends with the table, and that is nearly always the first.
fn table_of(trace: &Trace) -> Option<Vec<AccessRow>> {
    trace.engines.iter().find_map(|engine| read_table(&engine.data.read().ok()?))
}

/// Whether `listed`, which is known only as text, as from a Compute Viewer folder, has the code of
/// `simulated`. Their ids cannot tell, since one is made from text and the other from bytes.
fn is_listing_of(listed: &Kernel, simulated: &Kernel) -> bool {
    let (Some(listed_start), Some(start)) = (&listed.start, &simulated.start) else { return false };
    let (Some(listed_function), Some(function)) = (listed.function(), simulated.function()) else {
        return false;
    };
    if listed.name() != simulated.name() {
        return false;
    }
    // Either may go on into the padding after the kernel.
    let listed_ops = listed_start.image.ops(listed_function.vaddr..listed_function.end());
    let ops = start.image.ops(function.vaddr..function.end());
    listed_ops.zip(ops).all(|(listed_op, op)| {
        listed_op.vaddr - listed_start.vaddr == op.vaddr - start.vaddr && is_same(&listed_op, &op)
    })
}

/// Disassemblers differ in the suffixes of mnemonics, and in how they print where a branch goes.
fn is_same(listed: &Op, decoded: &Op) -> bool {
    fn stem<'a>(op: &Op<'a>) -> &'a str {
        op.mnemonic().trim_end_matches("_e32").trim_end_matches("_e64")
    }
    let has_same_name = stem(listed).starts_with(stem(decoded));
    has_same_name && (decoded.flow() != Flow::Next || listed.operands() == decoded.operands())
}

/// Where `location` of `simulated` is in `listed`. Only the kernel's own function has been compared.
fn place_in_listing(location: &Location, simulated: &Kernel, listed: &Kernel) -> Option<Location> {
    let (start, function) = (simulated.start.as_ref()?, simulated.function()?);
    if location.image != start.image || !(function.vaddr..function.end()).contains(&location.vaddr)
    {
        return None;
    }
    Some(listed.start.as_ref()?.plus(location.vaddr - start.vaddr))
}
