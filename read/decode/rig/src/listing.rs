//! Disassembly by address, as a client of AMD's decoder holds it.

use rustc_hash::FxHashMap;
use wavetap_decode::{AddressMap, Code, Line, Pc};

/// As [`Code`] it classifies the text anew for each decode, which is the work AMD's decoder does.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    lines: FxHashMap<Pc, (u32, String)>,
    /// For traces without markers, in which a decoder asks by GPU address.
    pub loads: AddressMap,
}

impl Listing {
    pub fn insert(&mut self, pc: Pc, size: u32, text: String) {
        self.lines.insert(pc, (size, text));
    }

    /// Adds the rows of a public capture's `isa.tsv`. `None` if one is malformed.
    pub fn insert_table(&mut self, table: &str) -> Option<()> {
        for row in table.lines() {
            let [id, vaddr, _, size, text] = row.splitn(5, '\t').collect::<Vec<_>>()[..] else {
                return None;
            };
            let pc = Pc { code_object: id.parse().ok()?, address: vaddr.parse().ok()? };
            self.insert(pc, size.parse().ok()?, text.to_owned());
        }
        Some(())
    }

    /// `pc` within its code object, if it is an absolute address that lies in one.
    pub fn relative(&self, pc: Pc) -> Pc {
        if pc.code_object == 0 { self.loads.translate(pc.address).unwrap_or(pc) } else { pc }
    }

    /// The size and text of the instruction at `pc`.
    pub fn get(&self, pc: Pc) -> Option<(u32, &str)> {
        self.lines.get(&self.relative(pc)).map(|(size, text)| (*size, text.as_str()))
    }
}

impl Code for Listing {
    fn line(&self, pc: Pc) -> Option<Line> {
        let (size, text) = self.get(pc)?;
        Line::from_text(text.as_bytes(), size)
    }
}
