//! A quick look at a buffer that needs no code.

use std::collections::{BTreeMap, BTreeSet};

use crate::header::HEADER_BYTES;
use crate::{
    AddressMap, Generation, Load, NotATrace, Occupancy, Outcome, Pc, Program, Sink, Wave, decode,
};

/// What a buffer holds, short of its instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survey {
    /// Its `instructions` and `unresolved` are 0, since none are decoded.
    pub outcome: Outcome,
    /// Nothing but filler follows the header.
    pub padding_only: bool,
    /// Whether the traced unit reported any instruction.
    pub has_instructions: bool,
    /// Waves that started anywhere in the engine; `outcome.waves` counts the traced unit's.
    pub waves_started: u64,
    /// Waves that ended anywhere in the engine, those that started before the trace included.
    pub waves_ended: u64,
    /// How many of the engine's waves started at each address. The address is absolute unless a
    /// marker in the trace covers it.
    pub entries: BTreeMap<Pc, u64>,
    /// The same for the waves of the traced unit.
    pub traced_entries: BTreeMap<Pc, u64>,
    /// Where the traced unit's waves went by calls, returns and other jumps to computed addresses.
    pub jump_targets: BTreeSet<Pc>,
    /// How many of the engine's waves started on each unit, numbered like `WaveSlot::cu`.
    pub units: BTreeMap<u8, u64>,
    /// The last load marker of each code object, by id.
    pub loads: BTreeMap<u64, Load>,
}

/// Reads every token of a buffer without following the waves' instructions.
pub fn survey(bytes: &[u8]) -> Result<Survey, NotATrace> {
    survey_with_progress(bytes, |_| {})
}

/// Gives what [`survey`] gives, and tells `progress` how many bytes have been read as it goes.
pub fn survey_with_progress(
    bytes: &[u8],
    progress: impl FnMut(usize),
) -> Result<Survey, NotATrace> {
    let mut sinks = (Surveyor::default(), crate::Progress(progress));
    let outcome = decode(bytes, &Program::default(), &AddressMap::default(), &mut sinks)?;
    let Surveyor {
        has_instructions,
        waves_started,
        waves_ended,
        entries,
        traced_entries,
        jump_targets,
        units,
        loads,
    } = sinks.0;
    Ok(Survey {
        padding_only: padding(bytes, outcome.generation) == bytes.len() - HEADER_BYTES,
        outcome,
        has_instructions,
        waves_started,
        waves_ended,
        entries,
        traced_entries,
        jump_targets,
        units,
        loads,
    })
}

/// The length of the filler that ends a buffer, if there is more than any trace unit writes. The
/// write pointer was then wrong, and nothing says that the tokens are all there.
pub fn excess_padding(bytes: &[u8]) -> Option<u64> {
    const MOST_BYTES: usize = 1 << 20;
    let length = padding(bytes, crate::generation_of(bytes).ok()?);
    (length > MOST_BYTES).then_some(length as u64)
}

fn padding(bytes: &[u8], generation: Generation) -> usize {
    let is_filler = |word: &&[u8]| {
        matches!(word, [0, 0] | [0]) || generation == Generation::Gfx9 && **word == [0x10, 0]
    };
    bytes[HEADER_BYTES..].chunks(2).rev().take_while(is_filler).map(<[u8]>::len).sum()
}

#[derive(Default)]
struct Surveyor {
    has_instructions: bool,
    waves_started: u64,
    waves_ended: u64,
    entries: BTreeMap<Pc, u64>,
    traced_entries: BTreeMap<Pc, u64>,
    jump_targets: BTreeSet<Pc>,
    units: BTreeMap<u8, u64>,
    loads: BTreeMap<u64, Load>,
}

impl Sink for Surveyor {
    type Wave = ();
    const INSTRUCTIONS: bool = false;

    fn skipped_instruction(&mut self) {
        self.has_instructions = true;
    }

    fn skipped_jump(&mut self, target: Pc) {
        self.jump_targets.insert(target);
    }

    fn end_wave(&mut self, (): (), wave: &Wave, _: &[crate::StateSpan]) {
        if let Some(entry) = wave.entry {
            *self.traced_entries.entry(entry).or_default() += 1;
        }
    }

    fn occupancy(&mut self, event: Occupancy) {
        if !event.start {
            self.waves_ended += 1;
        } else if !event.inferred {
            self.waves_started += 1;
            *self.units.entry(event.place.cu).or_default() += 1;
            if let Some(entry) = event.entry {
                *self.entries.entry(entry).or_default() += 1;
            }
        }
    }

    fn load(&mut self, load: Load) {
        self.loads.insert(load.code_object, load);
    }
}
