//! `occupancy.json`: the start and the end of every wave on the traced shader engines.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use wavetap_codeobj::demangle;

use wavetap_capture::{Capture, CodeFormat, OccupancyEvent};

/// The packed form counts time in units of this many cycles.
const PACKED_TIME_CYCLES: u64 = 8;
/// The kernel number of a wave whose kernel is not known.
const UNKNOWN_KERNEL: u64 = 0;

#[derive(Deserialize)]
pub(super) struct OccupancyFile {
    /// By kernel number, its demangled name or `CODE_OBJECT / ADDRESS`.
    #[serde(default)]
    dispatches: HashMap<String, String>,
    #[serde(flatten)]
    engines: BTreeMap<String, Member>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Member {
    Rows(Vec<Vec<u64>>),
    /// Before ROCm 7, rocprofv3 packed each row into one number.
    Packed(Vec<u64>),
    Other(IgnoredAny),
}

/// Time, compute unit, SIMD, slot, 1 for a start, and the kernel's number.
type Row = [u64; 6];

impl OccupancyFile {
    /// The events of each engine. `capture` has the listings that name the kernels.
    pub fn events(&self, capture: &Capture) -> BTreeMap<u32, Vec<OccupancyEvent>> {
        let mut rows = BTreeMap::<u32, Vec<Row>>::new();
        for (key, member) in &self.engines {
            let Ok(engine) = key.parse() else { continue };
            let of_engine = match member {
                Member::Rows(all) => {
                    all.iter().filter_map(|row| row.first_chunk()).copied().collect()
                }
                Member::Packed(all) => all.iter().copied().map(unpack).collect(),
                Member::Other(_) => continue,
            };
            rows.insert(engine, of_engine);
        }
        let used = rows.values().flatten().map(|&[.., kernel]| kernel).collect();
        let entries = self.entries(capture, used);
        let event = |&[time, cu, simd, slot, start, kernel]: &Row| OccupancyEvent {
            time,
            cu: cu as u8,
            simd: simd as u8,
            slot: slot as u8,
            start: start != 0,
            entry: entries.get(&kernel).copied(),
        };
        rows.iter().map(|(&engine, rows)| (engine, rows.iter().map(event).collect())).collect()
    }

    /// By kernel number, where the waves start. The file also names the kernels of the process's
    /// earlier dispatches, so only the numbers in `used` count.
    fn entries(&self, capture: &Capture, mut used: HashSet<u64>) -> HashMap<u64, (u64, u64)> {
        let mut listed = HashMap::new();
        for (&id, code) in &capture.code {
            if let CodeFormat::Listing(listing) = &code.format {
                for kernel in &listing.kernels {
                    listed.insert(demangle(&kernel.name), (id, kernel.vaddr));
                }
            }
        }
        used.remove(&UNKNOWN_KERNEL);
        // Demanglers differ in spelling, but one kernel on each side can only be the same kernel.
        let only = if listed.len() == 1 && used.len() == 1 { listed.values().next() } else { None };
        let mut entries = HashMap::new();
        for number in used {
            let name = self.dispatches.get(&number.to_string()).map_or("", String::as_str);
            let by_name = listed.get(&demangle(name)).or(only).copied();
            if let Some(entry) = parse_address(name).or(by_name) {
                entries.insert(number, entry);
            }
        }
        entries
    }
}

/// A kernel with preloaded arguments starts past its symbol, so it is named as in `4 / 0x1800`.
/// Our own exports end the name of a kernel in the same way, if another kernel has that name too.
fn parse_address(name: &str) -> Option<(u64, u64)> {
    let (code_object, address) = name.split_once(" / 0x")?;
    let code_object = code_object.rsplit(' ').next()?;
    Some((code_object.parse().ok()?, u64::from_str_radix(address, 16).ok()?))
}

fn unpack(packed: u64) -> Row {
    let field = |lowest_bit: u32, width: u32| packed >> lowest_bit & ((1 << width) - 1);
    let (kernel, simd, slot) = (field(0, 12), field(12, 2), field(14, 4));
    let (start, cu, time) = (field(18, 1), field(19, 4), field(23, 41));
    [time * PACKED_TIME_CYCLES, cu, simd, slot, start, kernel]
}
