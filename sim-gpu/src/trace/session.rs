//! One engine's trace, from start to stop.

use std::ops::Range;

use wavetap_hw::trace::accesses::{self, AccessRow};

use super::gfx9::{Encoder, Selection};
use super::pending::Pending;
use super::{Injected, Token};
use crate::{Host, UnitPosition};

/// The hardware writes, and its pointer counts, blocks of this many bytes.
pub(super) const BLOCK: u64 = 32;
/// The instruction tokens that an injected loss swallows.
const LOST_TOKENS: Range<u64> = 200..264;

#[derive(Debug)]
pub(crate) struct Session {
    /// The number of the GPU's trace that this is part of.
    pub trace: u64,
    pub start_cycle: u64,
    pub selection: Selection,
    pub record_waves: bool,
    buffer: Range<u64>,
    injected: Injected,
    pending: Pending,
    instruction_tokens: u64,
    encoder: Encoder,
    /// A few hundred offsets in the buffer at which a token starts, ascending.
    token_starts: Vec<u64>,
    result: Ending,
}

/// What the status registers tell after the stop.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ending {
    pub length: u64,
    pub full: bool,
    pub write_error: bool,
    pub lost: bool,
}

impl Session {
    pub(super) fn new(
        trace: u64,
        start_cycle: u64,
        buffer: Range<u64>,
        selection: Selection,
        injected: Injected,
        record_waves: bool,
    ) -> Self {
        Self {
            trace,
            start_cycle,
            selection,
            record_waves,
            buffer,
            injected,
            pending: Pending::default(),
            instruction_tokens: 0,
            encoder: Encoder::default(),
            token_starts: vec![0],
            result: Ending::default(),
        }
    }

    /// Whether it takes instruction tokens from the unit at `place`.
    pub fn watches(&self, place: UnitPosition) -> bool {
        (0..4).any(|simd| self.selection.details(place, simd))
    }

    #[inline(always)]
    pub fn push(&mut self, cycle: u64, token: Token) {
        if !self.result.full && self.selection.includes(&token) {
            self.pending.push(cycle.saturating_sub(self.start_cycle), token);
        }
    }

    pub(super) fn buffer(&self) -> &Range<u64> {
        &self.buffer
    }

    /// Has the trace hold `bytes`, which real hardware wrote.
    pub(super) fn replay(&mut self, bytes: &[u8]) {
        self.encoder.bytes.extend_from_slice(bytes);
    }

    /// Encodes the tokens before `cycle`, and writes whole blocks to the buffer.
    pub(super) fn flush(&mut self, host: &mut dyn Host, cycle: u64) {
        self.encode_before(cycle);
        self.write_blocks(host);
    }

    pub(super) fn encode_before(&mut self, cycle: u64) {
        self.pending.drain(cycle - self.start_cycle, |time, token| {
            if self.injected.lost_data && matches!(token, Token::Issue { .. }) {
                self.instruction_tokens += 1;
                if LOST_TOKENS.contains(&self.instruction_tokens) {
                    if !std::mem::replace(&mut self.result.lost, true) {
                        self.encoder.encode(time, Token::Lost);
                    }
                    return;
                }
            }
            self.encoder.encode(time, token);
        });

        let next_token = self.result.length + self.encoder.bytes.len() as u64;
        let latest = self.token_starts[self.token_starts.len() - 1];
        if !self.result.full && next_token > latest + self.capacity() / 256 {
            self.token_starts.push(next_token);
        }
    }

    pub(super) fn finish(
        mut self,
        host: &mut dyn Host,
        cycle: u64,
        accesses: Option<Vec<AccessRow>>,
    ) -> Ending {
        // Counters that were sampled before the stop are still on their way.
        let stop = cycle - self.start_cycle;
        self.pending.cut_after(stop, |token| matches!(token, Token::Counters { .. }));
        self.flush(host, u64::MAX);
        if self.injected.lost_data && !std::mem::replace(&mut self.result.lost, true) {
            self.encoder.mark_loss_if_begun();
        }
        let padded = self.encoder.bytes.len().next_multiple_of(BLOCK as usize);
        self.encoder.bytes.resize(padded, 0);
        self.write_blocks(host);
        if let Some(rows) = accesses {
            self.write_accesses(host, &rows);
        }
        if self.injected.write_pointer {
            self.result.length = self.capacity() / 2;
        }
        self.result.write_error |= self.injected.write_error;
        self.result
    }

    fn capacity(&self) -> u64 {
        self.buffer.end - self.buffer.start
    }

    /// Ends the trace with the table of accesses. In a buffer that has no room left, the table takes
    /// the place of the last tokens, unless it would take more than a quarter of the buffer.
    fn write_accesses(&mut self, host: &mut dyn Host, rows: &[AccessRow]) {
        let mut table = Encoder::default();
        for value in accesses::table_words(rows) {
            table.encode(0, Token::Userdata { register: accesses::REGISTER, value });
        }
        let table_bytes = (table.bytes.len() as u64).next_multiple_of(BLOCK);
        let room = self.capacity().saturating_sub(BLOCK);
        let mut start = self.result.length;
        if start + table_bytes <= room {
            self.result.length += table_bytes;
        } else if table_bytes <= room / 4 {
            let fitting = self.token_starts.iter().rfind(|&&start| start + table_bytes <= room);
            start = fitting.copied().unwrap_or(0);
            (self.result.length, self.result.full) = (room, true);
        } else {
            return;
        }
        table.bytes.resize((self.result.length - start) as usize, 0);
        if !self.injected.write_pointer && !self.injected.write_error {
            self.result.write_error |= host.write(self.buffer.start + start, &table.bytes).is_err();
        }
    }

    fn write_blocks(&mut self, host: &mut dyn Host) {
        let ready = self.encoder.bytes.len() as u64 / BLOCK * BLOCK;
        let address = self.buffer.start + self.result.length;
        // The pointer stops at the last block, and the buffer does not wrap.
        let length = ready.min(self.buffer.end.saturating_sub(address + BLOCK));
        self.result.full |= length < ready;
        if length > 0 && !self.injected.write_pointer && !self.injected.write_error {
            let written = host.write(address, &self.encoder.bytes[..length as usize]);
            self.result.write_error |= written.is_err();
        }
        self.result.length += length;
        self.encoder.bytes.drain(..ready as usize);
    }
}
