//! Feeds a sink from waves that another tool decoded, as the decoder would from raw bytes.

use rustc_hash::FxHashMap;
use wavetap_capture::Shortfall;
use wavetap_capture::{DecodedEngine, DecodedTrace, WaveFile};
use wavetap_decode::{
    Category, CounterSample, Generation, Instruction, Occupancy, Outcome, Pc, Realtime, Sink, Site,
    State, StateSpan, Wave, WaveSlot,
};
use wavetap_import::viewer::{CounterRow, DecodedInstruction, DecodedWave, read_counters};

/// Waves take turns of this many cycles, since probes expect them to advance together.
const TURN_CYCLES: u64 = 1 << 14;

/// By the numbers that AMD's tools store.
const CATEGORIES: [Category; 13] = {
    use Category::*;
    [None, Smem, Salu, Vmem, Flat, Lds, Valu, Jump, Next, Immed, Context, Message, Bvh]
};
const STATES: [State; 5] = [State::Empty, State::Idle, State::Exec, State::Wait, State::Stall];

pub fn generation_of(trace: &DecodedTrace) -> Generation {
    match trace.generation {
        ..=9 => Generation::Gfx9,
        10 => Generation::Gfx10,
        11 => Generation::Gfx11,
        _ => Generation::Gfx12,
    }
}

/// Replays one engine, and gives a shortfall for each wave that cannot be read.
pub fn replay<S: Sink>(
    trace: &DecodedTrace,
    engine: &DecodedEngine,
    sink: &mut S,
) -> (Outcome, Vec<Shortfall>) {
    let mut player = Player { trace, sink, sites: FxHashMap::default() };
    for event in &engine.occupancy {
        let place = WaveSlot { cu: event.cu, simd: event.simd, slot: event.slot };
        let (time, start, entry) = (event.time, event.start, event.entry.map(to_pc));
        player.sink.occupancy(Occupancy { time, place, entry, start, inferred: false });
    }
    let (mut outcome, mut shortfalls) = (Outcome::new(generation_of(trace)), Vec::new());
    let (mut waiting, mut running) = (engine.waves.iter().peekable(), Vec::<Running<S>>::new());
    loop {
        let next_begin = waiting.peek().map(|file| file.begin);
        let Some(now) = running.iter().map(Running::next_time).chain(next_begin).min() else {
            break;
        };
        let horizon = now.saturating_add(TURN_CYCLES);
        while let Some(file) = waiting.next_if(|file| file.begin <= horizon) {
            match player.begin(file) {
                Ok(wave) => running.push(wave),
                Err(shortfall) => shortfalls.push(shortfall),
            }
        }
        running.iter_mut().for_each(|wave| player.advance(wave, horizon));
        for Running { wave, kept, states, .. } in running.extract_if(.., |w| w.rest.len() == 0) {
            player.sink.end_wave(kept, &wave, &states);
            outcome.traced_cu = wave.place.cu;
            outcome.waves += 1;
            outcome.instructions += wave.instructions;
            outcome.unresolved += wave.unresolved;
        }
    }
    for &[time, ticks] in &engine.realtime {
        player.sink.realtime(Realtime { time, ticks });
    }
    outcome.realtime_hz = trace.realtime_hz;
    if let Some(path) = &engine.counters {
        let rows = read_counters(path).unwrap_or_else(|error| {
            shortfalls.push(error.into_shortfall(path));
            Vec::new()
        });
        for CounterRow { time, first, second, third, fourth, cu, bank } in rows {
            let values = [first, second, third, fourth];
            player.sink.counters(CounterSample { time, cu, bank, values });
        }
    }
    player.sink.finish(&outcome);
    (outcome, shortfalls)
}

struct Player<'a, S> {
    trace: &'a DecodedTrace,
    sink: &'a mut S,
    /// By line number.
    sites: FxHashMap<i64, Site>,
}

struct Running<S: Sink> {
    wave: Wave,
    kept: S::Wave,
    rest: std::vec::IntoIter<DecodedInstruction>,
    states: Vec<StateSpan>,
    /// When its instructions so far have all ended.
    front: u64,
}

impl<S: Sink> Running<S> {
    fn next_time(&self) -> u64 {
        self.rest.as_slice().first().map_or(0, |next| next.time.max(0) as u64)
    }
}

impl<S: Sink> Player<'_, S> {
    fn begin(&mut self, file: &WaveFile) -> Result<Running<S>, Shortfall> {
        let decoded = DecodedWave::read(file).map_err(|error| error.into_shortfall(&file.path))?;
        let instructions = decoded.instructions.unwrap_or_default();
        let wave = Wave {
            place: WaveSlot { cu: decoded.cu, simd: file.simd, slot: file.slot },
            entry: instructions.first().and_then(|first| Some(self.site(first.line)?.pc)),
            begin: file.begin,
            end: file.end,
            finished: true,
            instructions: decoded.unlisted.into(),
            unresolved: decoded.unlisted.into(),
            ..Wave::default()
        };
        let states = decoded.timeline.unwrap_or_default().into_iter().map(|(state, cycles)| {
            StateSpan { state: STATES.get(state as usize).copied().unwrap_or(State::Empty), cycles }
        });
        let kept = self.sink.begin_wave(&wave);
        let (rest, front) = (instructions.into_iter(), wave.begin);
        Ok(Running { wave, kept, rest, states: states.collect(), front })
    }

    fn advance(&mut self, running: &mut Running<S>, horizon: u64) {
        while running.next_time() <= horizon
            && let Some(stored) = running.rest.next()
        {
            let category = CATEGORIES.get(stored.category as usize).copied().unwrap_or_default();
            let site = self.site(stored.line).filter(|_| category != Category::Context);
            let (time, duration) = (stored.time.max(0) as u64, stored.duration.max(0) as u64);
            let stall = (stored.stall.max(0) as u64).min(duration);
            let mut idle = 0;
            if site.is_some() {
                idle = time.saturating_sub(running.front);
                running.front = running.front.max(time + duration);
            }
            running.wave.instructions += 1;
            running.wave.unresolved += u64::from(site.is_none() && category != Category::Context);
            let instruction = Instruction { site, category, time, stall, duration, idle };
            self.sink.instruction(&mut running.kept, &instruction);
        }
    }

    fn site(&mut self, line: i64) -> Option<Site> {
        if let Some(&site) = self.sites.get(&line) {
            return Some(site);
        }
        let site =
            Site { pc: to_pc(*self.trace.lines.get(&line)?), index: self.sites.len() as u32 };
        self.sites.insert(line, site);
        Some(site)
    }
}

fn to_pc((code_object, address): (u64, u64)) -> Pc {
    Pc { code_object, address }
}
