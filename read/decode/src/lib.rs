//! Turns thread trace (SQTT) bytes into waves and instructions, for gfx9 to gfx12.
//!
//! One buffer holds one shader engine and is decoded alone, so buffers can go to separate threads.
//! Its tokens say when a wave issued and what kind of instruction, never which one: [`decode`]
//! walks the [`Code`] beside them to find out, and streams the result into a [`Sink`].
//!
//! ```
//! use wavetap_decode::{AddressMap, CodeTable, Load, Pc, Program, Statistics, decode};
//!
//! let trace = [
//!     &[0x11, 0xa0, 0x1f, 0, 0, 0, 0, 0][..], // gfx9, tracing compute unit 1
//!     &[0x8f, 0x18, 0x10, 0, 0, 0, 0x8f, 0x1a, 0x7f, 0, 0, 0], // the kernel's address
//!     &[0x53, 0, 0, 0],                       // a wave starts,
//!     &[0x1d, 2, 0, 0, 0x0a, 0],              // issues a scalar load,
//!     &[0x70, 1, 0x0d, 3, 0, 0],              // waits 92 cycles
//!     &[0x56, 0],                             // and ends
//! ]
//! .concat();
//!
//! let listing = [(0x1000, 8, "s_load_dword s0, s[0:1], 0"), (0x1008, 4, "s_waitcnt lgkmcnt(0)")];
//! let mut program = Program::default();
//! program.insert(1, CodeTable::from_listing(listing));
//! let loads = AddressMap::from_iter([Load { code_object: 1, base: 0x7f00_0000_0000, size: 8192 }]);
//!
//! let mut statistics = Statistics::default();
//! let outcome = decode(&trace, &program, &loads, &mut statistics)?;
//! assert!(outcome.is_complete());
//! assert_eq!(statistics.at(Pc { code_object: 1, address: 0x1008 }).stall, 92);
//! # Ok::<(), wavetap_decode::NotATrace>(())
//! ```

#![forbid(unsafe_code)]

mod address;
mod bits;
mod code;
mod driver;
mod engine;
mod gfx9;
mod header;
mod launch;
mod markers;
mod model;
mod outcome;
mod rdna;
mod records;
mod relay;
mod scan;
mod sinks;
mod states;
mod stitch;
mod survey;
mod track;

use engine::{Engine, TokenSource};
use relay::Relay;

pub use address::{AddressMap, Load, Pc};
pub use code::{Code, CodeTable, Line, Program};
pub use driver::MarkedDispatch;
pub use header::{NotATrace, ends_on_a_block, generation_of};
pub use launch::Launch;
pub use model::{
    Category, CounterSample, Instruction, Occupancy, OtherSimdOp, Realtime, ShaderData, Site,
    State, StateSpan, Wave, WaveSlot,
};
pub use outcome::{Damage, DamageKind, Outcome};
pub use sinks::{Events, Progress, Sink, Statistics, Timeline, Timelines, Totals, WaveTotals};
pub use survey::{Survey, excess_padding, survey, survey_with_progress};
pub use wavetap_isa::Generation;

/// Decodes the buffer of one shader engine into `sink`.
///
/// `loads` gives the load addresses that the trace's own markers lack, and may be empty. A buffer
/// that is cut or damaged gives what came before, and the [`Outcome`] says so. Memory use depends
/// on the code that ran and on the sink, not on the buffer's size.
pub fn decode<S: Sink>(
    bytes: &[u8],
    code: &dyn Code,
    loads: &AddressMap,
    sink: &mut S,
) -> Result<Outcome, NotATrace> {
    let generation = generation_of(bytes)?;
    Ok(decode_tokens(
        bytes,
        &mut *tokens(bytes, generation),
        Engine::new(generation, code, loads, sink),
    ))
}

/// Gives what [`decode`] gives, while another thread splits the bytes into tokens.
///
/// That pays from a few hundred kilobytes on. `code` and `sink` stay on the caller's thread.
pub fn decode_on_two_threads<S: Sink>(
    bytes: &[u8],
    code: &dyn Code,
    loads: &AddressMap,
    sink: &mut S,
) -> Result<Outcome, NotATrace> {
    let generation = generation_of(bytes)?;
    std::thread::scope(|scope| match Relay::start(scope, tokens(bytes, generation)) {
        Some(mut relay) => {
            Ok(decode_tokens(bytes, &mut relay, Engine::new(generation, code, loads, sink)))
        }
        None => decode(bytes, code, loads, sink),
    })
}

fn tokens(bytes: &[u8], generation: Generation) -> Box<dyn TokenSource + '_> {
    match generation {
        Generation::Gfx9 => Box::new(gfx9::Tokens::new(bytes)),
        _ => Box::new(rdna::Tokens::new(bytes, generation)),
    }
}

fn decode_tokens<S: Sink>(
    bytes: &[u8],
    tokens: &mut dyn TokenSource,
    mut engine: Engine<S>,
) -> Outcome {
    match engine.outcome.generation {
        Generation::Gfx9 => gfx9::decode(bytes, tokens, &mut engine),
        _ => rdna::decode(tokens, &mut engine),
    }
    engine.finish()
}
