//! One row for each traced wave.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavetap_decode::{Instruction, Sink, StateSpan, Totals, Wave};

use crate::{Engine, Kernel, Measure, Slot};

/// The [`Measure`] that lists waves. Unlike the others, it grows with the trace.
#[derive(Debug, Default)]
pub struct Waves {
    engines: Vec<Vec<WaveRow>>,
}

/// A wave of a traced compute unit. Times compare only within one engine of one trace.
#[derive(Clone, Debug)]
pub struct WaveRow {
    /// Which capture it came from, counted from 0.
    pub input: usize,
    pub trace: u64,
    pub gpu: u32,
    pub dispatch: Option<u64>,
    pub engine: u32,
    /// Counts the engine's selected waves from 0, in the order in which they began.
    pub number: u32,
    pub kernel: Arc<Kernel>,
    pub wave: Wave,
    /// Over its resolved instructions.
    pub totals: Totals,
}

impl Waves {
    /// Takes the rows gathered so far, an engine at a time, by capture, trace and engine.
    pub fn drain(&mut self) -> impl Iterator<Item = Vec<WaveRow>> + use<> {
        self.engines.sort_by_key(|rows| rows.first().map(|row| (row.input, row.trace, row.engine)));
        std::mem::take(&mut self.engines).into_iter()
    }
}

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    kernels: FxHashMap<Slot, Arc<Kernel>>,
    rows: Vec<WaveRow>,
}

impl Measure for Waves {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        Probe { engine, kernels: FxHashMap::default(), rows: Vec::new() }
    }

    fn absorb(&mut self, Probe { mut rows, .. }: Probe) {
        rows.sort_by_key(|row| (row.wave.begin, row.wave.place));
        (0..).zip(&mut rows).for_each(|(number, row)| row.number = number);
        self.engines.push(rows);
    }
}

impl Sink for Probe<'_> {
    type Wave = Totals;

    #[inline(always)]
    fn instruction(&mut self, totals: &mut Totals, instruction: &Instruction) {
        if instruction.site.is_some() {
            *totals += Totals::from(instruction);
        }
    }

    fn end_wave(&mut self, totals: Totals, wave: &Wave, _: &[StateSpan]) {
        let (engine, slot) = (self.engine, self.engine.slot(wave.entry));
        self.rows.push(WaveRow {
            input: engine.input,
            trace: engine.trace.id,
            gpu: engine.trace.gpu,
            dispatch: engine.trace.dispatch,
            engine: engine.index,
            number: 0,
            kernel: self.kernels.entry(slot).or_insert_with(|| engine.kernel(slot).into()).clone(),
            wave: *wave,
            totals,
        });
    }
}
