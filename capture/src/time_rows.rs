//! Times as a capture stores them. A run has millions, so each is a row of short numbers.
//!
//! Every number is stored as its difference from the same number of the row before.

use serde::{Deserialize, Serialize};

use crate::{Blob, Bytes, DispatchTime, RangeKind, Shortfall, TimedRange, Times};

/// A reader holds one batch in memory, so a batch has at most this many rows of each kind.
pub const MOST_ROWS: usize = 1 << 16;

const RANGE_KINDS: [RangeKind; 3] = [RangeKind::Pushed, RangeKind::Started, RangeKind::Mark];

/// The record before a batch's data chunk.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredTimes {
    pub dispatches: usize,
    pub ranges: usize,
    pub bytes: u64,
    pub shortfalls: Vec<Shortfall>,
}

/// The payload of the data chunk.
pub fn pack(dispatches: &[DispatchTime], ranges: &[TimedRange]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut rows = Differences::default();
    for dispatch in dispatches {
        rows.write(dispatch_row(dispatch), &mut bytes);
    }
    let mut rows = Differences::default();
    for TimedRange { name, thread, start_ns, end_ns, kind } in ranges {
        let duration = end_ns.wrapping_sub(*start_ns);
        let row = [*kind as u64, (*thread).into(), *start_ns, duration, name.len() as u64];
        rows.write(row, &mut bytes);
        bytes.extend(name.as_bytes());
    }
    bytes
}

impl StoredTimes {
    /// Reads the data chunk at `offset`, as far as it can be trusted.
    pub fn read(mut self, file: &Bytes, offset: u64) -> Times {
        let mut times =
            Times { shortfalls: std::mem::take(&mut self.shortfalls), ..Times::default() };
        match Blob::of_chunk(file, offset, self.bytes).read() {
            Ok(bytes) => {
                if self.unpack(&bytes, &mut times).is_none() {
                    let is_cut = (bytes.len() as u64) < self.bytes;
                    times.shortfalls.push(match is_cut {
                        true => Shortfall::Unfinished,
                        false => Shortfall::Damaged { offset },
                    });
                }
            }
            Err(error) => times.shortfalls.push(error.into()),
        }
        times
    }

    /// Gives `None` at the first row that is missing or malformed.
    fn unpack(&self, mut bytes: &[u8], times: &mut Times) -> Option<()> {
        if self.dispatches > MOST_ROWS || self.ranges > MOST_ROWS {
            return None;
        }
        let mut rows = Differences::default();
        for _ in 0..self.dispatches {
            times.dispatches.push(dispatch_of(rows.read(&mut bytes)?));
        }
        let mut rows = Differences::default();
        for _ in 0..self.ranges {
            let [kind, thread, start_ns, duration, name_bytes] = rows.read(&mut bytes)?;
            let name = bytes.split_off(..usize::try_from(name_bytes).ok()?)?;
            times.ranges.push(TimedRange {
                name: String::from_utf8_lossy(name).into_owned(),
                thread: thread as u32,
                start_ns,
                end_ns: start_ns.wrapping_add(duration),
                kind: RANGE_KINDS.get(kind as usize).copied().unwrap_or_default(),
            });
        }
        Some(())
    }
}

fn dispatch_row(time: &DispatchTime) -> [u64; 16] {
    [
        time.id,
        time.start_ns,
        time.end_ns.wrapping_sub(time.start_ns),
        time.kernel,
        time.gpu.into(),
        time.queue,
        time.thread.into(),
        time.grid[0].into(),
        time.grid[1].into(),
        time.grid[2].into(),
        time.workgroup[0].into(),
        time.workgroup[1].into(),
        time.workgroup[2].into(),
        time.lds_bytes.into(),
        time.scratch_bytes.into(),
        time.is_disturbed.into(),
    ]
}

fn dispatch_of(row: [u64; 16]) -> DispatchTime {
    let [id, start_ns, duration, kernel, gpu, queue, thread, sizes @ .., flags] = row;
    let [grid @ .., x, y, z, lds_bytes, scratch_bytes] = sizes.map(|size| size as u32);
    DispatchTime {
        id,
        gpu: gpu as u32,
        queue,
        thread: thread as u32,
        kernel,
        grid,
        workgroup: [x, y, z],
        lds_bytes,
        scratch_bytes,
        start_ns,
        end_ns: start_ns.wrapping_add(duration),
        is_disturbed: flags & 1 != 0,
    }
}

/// Writes or reads rows of `N` numbers. Each difference is zigzag-coded LEB128, as `sint64` is in
/// Protocol Buffers.
struct Differences<const N: usize> {
    previous: [u64; N],
}

impl<const N: usize> Default for Differences<N> {
    fn default() -> Self {
        Self { previous: [0; N] }
    }
}

impl<const N: usize> Differences<N> {
    fn write(&mut self, row: [u64; N], bytes: &mut Vec<u8>) {
        for (number, previous) in row.into_iter().zip(self.previous) {
            let difference = number.wrapping_sub(previous) as i64;
            let mut coded = ((difference << 1) ^ (difference >> 63)) as u64;
            while coded >= 0x80 {
                bytes.push(coded as u8 | 0x80);
                coded >>= 7;
            }
            bytes.push(coded as u8);
        }
        self.previous = row;
    }

    fn read(&mut self, bytes: &mut &[u8]) -> Option<[u64; N]> {
        for number in &mut self.previous {
            let coded = read_leb128(bytes)?;
            *number = number.wrapping_add((coded >> 1) ^ (coded & 1).wrapping_neg());
        }
        Some(self.previous)
    }
}

fn read_leb128(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
