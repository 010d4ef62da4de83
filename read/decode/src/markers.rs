//! The words that recorders write into a trace: code object loads and facts about the device.

use rustc_hash::FxHashMap;

use crate::bits::{field, flag};
use crate::{AddressMap, Load, Pc};

/// SQ_THREAD_TRACE_USERDATA_2, which carries the markers.
pub(crate) const USERDATA_2: u64 = 0xC342;
/// SQ_THREAD_TRACE_USERDATA_3. It carries every other word of a graphics driver's markers, and on
/// gfx9 a recorder copies the reference clock to it.
pub(crate) const USERDATA_3: u64 = 0xC343;

/// Until this word the register may hold another tool's markers.
const ENABLE: u32 = u32::from_le_bytes(*b"\0ROC");
const CODE_OBJECT: u64 = 4;
const DEVICE_INFO: u64 = 6;

/// Two micro engines of four pipes each.
pub(crate) const PIPES: usize = 8;

#[derive(Default)]
pub(crate) struct Markers {
    enabled: bool,
    /// The type of the payload word that comes next.
    awaited: Option<u8>,
    latches: [Latch; PIPES],
    loaded: AddressMap,
    bases: FxHashMap<u64, u64>,
    pub preloaded: AddressMap,
    pub realtime_hz: Option<u64>,
    pub counter_interval: Option<i64>,
}

/// The halves of a load that has not been committed, low word first.
#[derive(Clone, Copy, Default)]
struct Latch {
    base: [u32; 2],
    size: [u32; 2],
    id: [u32; 2],
}

fn join([low, high]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Markers {
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    /// Takes one word, and returns the load that it completes.
    pub fn write(&mut self, pipe: usize, word: u32) -> Option<Load> {
        if !self.enabled {
            self.enabled = word == ENABLE;
            return None;
        }
        let latch = &mut self.latches[pipe];
        match self.awaited.take() {
            None => self.header(word.into()),
            Some(0) => return self.commit(pipe, word.into()),
            Some(1) => latch.size[0] = word,
            Some(2) => latch.base[0] = word,
            Some(3) => latch.base[1] = word,
            Some(4) => latch.size[1] = word,
            Some(5) => latch.id[0] = word,
            Some(6) => latch.id[1] = word,
            Some(_) => {}
        }
        None
    }

    /// Ties a GPU address to its code object, by the markers so far or else by `known`.
    pub fn translate(&self, address: u64, known: &AddressMap) -> Pc {
        let marked = self.loaded.translate(address);
        // Older recorders repeat the size's low word in its high word, and so claim too much.
        if self.loaded.holding(address).is_some_and(|load| load.size >> 32 == 0) {
            marked
        } else {
            known.translate(address).or(marked)
        }
        .unwrap_or(Pc::absolute(address))
    }

    fn header(&mut self, word: u64) {
        let data = field(word, 12, 31);
        match (field(word, 0, 7), field(word, 8, 11)) {
            (CODE_OBJECT, kind) if data == 0 => self.awaited = Some(kind as u8),
            (DEVICE_INFO, 0) => self.realtime_hz = (data != 0).then_some(data * 1000),
            (DEVICE_INFO, 1) => self.counter_interval = (data != 0).then_some(data as i64),
            _ => {}
        }
    }

    fn commit(&mut self, pipe: usize, word: u64) -> Option<Load> {
        let latch = self.latches[pipe];
        let code_object = if word >> 2 == 0 { join(latch.id) } else { word >> 2 };
        if flag(word, 0) {
            self.loaded.remove(self.bases.remove(&code_object)?);
            return None;
        }
        let load = Load { code_object, base: join(latch.base), size: join(latch.size) };
        if code_object == 0 || self.bases.contains_key(&code_object) {
            return None;
        }
        if !self.loaded.overlaps(&load) {
            self.loaded.insert(load);
            self.bases.insert(code_object, load.base);
        }
        if flag(word, 1) && !self.preloaded.overlaps(&load) {
            self.preloaded.insert(load);
        }
        let repeated = latch.size[0] == latch.size[1];
        Some(Load { size: if repeated { latch.size[0].into() } else { load.size }, ..load })
    }
}
