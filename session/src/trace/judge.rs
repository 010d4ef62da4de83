//! Says whether a trace is whole, and what settings would make the next one better.
//!
//! This reads the tokens but follows no wave through its code: that is left to the report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_capture::{Engine, RecordingError, Shortfall, Trace, TraceSettings};
use wavetap_decode::{Pc, excess_padding, survey};
use wavetap_hw::Generation;
use wavetap_hw::trace::{Plan, Readout, accesses};

use super::reading::reached_in;
use super::run::Fetched;
use super::{Advice, Reading};
use crate::Hardware;
use crate::code::Code;
use crate::pending_result::PendingResult;

/// A retry never asks for a larger buffer than this.
const LARGEST_RETRY: u64 = 4 << 30;
const GROWTH: u64 = 4;
/// Units from this number on are in a second shader array.
const SECOND_ARRAY: u8 = 128;

/// What all engines of a trace saw.
#[derive(Default)]
struct Findings {
    shortfalls: Vec<Shortfall>,
    full: bool,
    traced_waves: u64,
    /// Waves by the unit on which they started.
    units: BTreeMap<u8, u64>,
    /// Where waves started, and how many of those were on the traced unit.
    entries: BTreeMap<Pc, u64>,
    /// Where waves started, and where they jumped to.
    reached: BTreeSet<Pc>,
    /// Waves ended that had started before the trace.
    overlapped: bool,
}

pub(super) fn judge(
    pending: &PendingResult,
    given: Advice,
    hardware: Hardware,
    plan: &Plan,
    engines: Vec<Fetched>,
    mut code: Vec<Arc<Code>>,
) -> Reading {
    let settings = plan.settings();
    let mut found = Findings::default();
    engines.iter().for_each(|(engine, readout)| found.add(engine, readout, settings.buffer_size));
    let runtime_entries = found.set_runtime_aside(&code);
    let target_cu = plan.traced().next().map_or(settings.target_cu, |engine| engine.unit.index);
    let advice = advise(pending, given, hardware, plan, &found);

    if found.traced_waves == 0 && found.shortfalls.is_empty() {
        found.shortfalls.push(match found.busiest_units() {
            busy if !busy.is_empty() => RecordingError::MissedUnit { unit: target_cu, busy }.into(),
            _ if pending.single_dispatch().is_some() => Shortfall::NoWaves,
            _ => RecordingError::NothingRan { gpu: pending.gpu.0.into() }.into(),
        });
    }
    let own = pending.single_dispatch().map(|selected| selected.dispatch.code_object);
    code.retain(|code| {
        let id = code.record.id;
        own.map_or(code.used.load(Relaxed), |own| own == Some(id))
            || !reached_in(code, &found.reached).is_empty()
    });
    let is_gfx9 = hardware.topology.target.generation == Generation::Gfx9;
    let trace = Trace {
        settings: TraceSettings {
            target_cu,
            se_mask: settings.se_mask,
            simd_mask: if is_gfx9 { settings.simd } else { 1 << settings.simd },
            buffer_bytes: settings.buffer_size,
            waves_only: settings.occupancy_only,
        },
        engines: engines.into_iter().map(|(engine, _)| engine).collect(),
        shortfalls: found.shortfalls,
        runtime_entries,
        ..Trace::default()
    };
    Reading {
        trace,
        code,
        reached: found.reached,
        advice,
        has_strangers: found.overlapped || (own.is_some() && found.entries.len() > 1),
    }
}

impl Findings {
    fn add(&mut self, data: &Engine<Vec<u8>>, readout: &Readout, buffer_bytes: u64) {
        let engine = data.index;
        if readout.write_error {
            return self.shortfalls.push(RecordingError::WriteError { engine }.into());
        }
        if readout.length == 0 {
            return;
        }
        let seen = match survey(&data.data) {
            Ok(seen) => seen,
            Err(why) => {
                return self.shortfalls.push(Shortfall::NotATrace { engine, why: why.to_string() });
            }
        };
        if let Some(bytes) = excess_padding(&data.data) {
            return self.shortfalls.push(Shortfall::OnlyPadding { engine, bytes });
        }
        if readout.full {
            self.full = true;
            self.shortfalls.push(Shortfall::BufferFull { engine, buffer_bytes });
        } else if seen.outcome.unfinished_waves > 0 {
            self.shortfalls.push(Shortfall::WavesCut { engine });
        }
        if readout.packets_lost || seen.outcome.packet_losses > 0 {
            self.shortfalls.push(Shortfall::PacketsLost { engine });
        }
        self.traced_waves += seen.outcome.waves;
        self.overlapped |= seen.waves_ended > seen.waves_started;
        self.reached.extend(seen.entries.keys().chain(seen.traced_entries.keys()));
        self.reached.extend(seen.jump_targets);
        // A simulated trace also tells of the waves that no traced unit ran, whose code is needed too.
        for (site, _) in accesses::read_table(&data.data).unwrap_or_default() {
            self.reached.extend([site.entry, site.pc].map(Pc::absolute));
        }
        for entry in seen.entries.into_keys() {
            *self.entries.entry(entry).or_default() +=
                seen.traced_entries.get(&entry).unwrap_or(&0);
        }
        for (unit, waves) in seen.units {
            *self.units.entry(unit).or_default() += waves;
        }
    }

    /// We see every code object, so only the runtime's own copy kernels start anywhere else.
    /// Gives their addresses, and stops counting their waves.
    fn set_runtime_aside(&mut self, code: &[Arc<Code>]) -> Vec<u64> {
        let in_no_code = |entry: &Pc| {
            let holds = |code: &Arc<Code>| code.vaddr(entry.address).is_some();
            entry.code_object == 0 && !code.iter().any(holds)
        };
        let theirs: Vec<_> = self.entries.iter().filter(|(entry, _)| in_no_code(entry)).collect();
        self.traced_waves =
            self.traced_waves.saturating_sub(theirs.iter().map(|&(_, waves)| waves).sum());
        if !theirs.is_empty() && theirs.len() == self.entries.len() {
            self.units.clear();
        }
        theirs.into_iter().map(|(entry, _)| entry.address).collect()
    }

    /// A few of the units that could be traced, the one with most waves first.
    fn busiest_units(&self) -> Vec<u32> {
        let mut units: Vec<_> = self.units.range(..SECOND_ARRAY).collect();
        units.sort_by_key(|&(_, waves)| Reverse(waves));
        units.into_iter().take(3).map(|(&unit, _)| unit.into()).collect()
    }
}

/// Better settings, if there are any that the user left open.
fn advise(
    pending: &PendingResult,
    given: Advice,
    hardware: Hardware,
    plan: &Plan,
    found: &Findings,
) -> Option<Advice> {
    let (options, mut advice) = (pending.options.trace, given);
    if found.full && options.buffer_size.is_none() {
        let slice = plan.traced().next()?.capacity;
        let room = LARGEST_RETRY / plan.traced().count() as u64;
        let larger = (slice * GROWTH)
            .min(room)
            .min(Plan::largest_slice(hardware.topology.target.generation));
        advice.slice = Some(larger).filter(|&larger| larger > slice).or(advice.slice);
    } else if found.traced_waves == 0 && found.shortfalls.is_empty() {
        match found.busiest_units().first() {
            Some(&unit) if options.target_cu.is_none() => advice.unit = Some(unit),
            _ => advice.every_engine |= options.se_mask.is_none(),
        }
    }
    Some(advice).filter(|&advice| advice != given)
}
