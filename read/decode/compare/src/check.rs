//! Compares the tables that the two decoders give.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use wavetap_decode::{Pc, Statistics, Totals, decode};
use wavetap_decode_rig::{Library, Listing, abi};

use crate::input::{self, TracedCode};

pub fn run(amd: &Library, folder: &Path) -> Result<()> {
    let (mut hits, mut unequal) = (0, 0);
    for capture in input::open(folder)? {
        for trace in capture.current_traces() {
            let code = TracedCode::read(&capture, &trace)?;
            let (program, listing) = (code.program()?, code.listing(folder)?);
            let (mut ours, mut theirs) = (Statistics::default(), BTreeMap::new());
            for engine in trace.engines.iter().filter(|engine| !engine.data.is_empty()) {
                let bytes = engine.data.read()?;
                decode(&bytes, &program, &code.loads, &mut ours)?;
                add_amds(amd, &bytes, &listing, &mut theirs)?;
            }
            let traced: u64 = theirs.values().map(|totals| totals.hits).sum();
            hits += traced;
            let name = trace.dispatch.map_or("device".into(), |id| format!("dispatch {id}"));
            match compare(&ours, &theirs, &listing) {
                Ok(()) => println!("{name}: equal, {} rows, {traced} instructions", theirs.len()),
                Err(difference) => {
                    println!("{name}: {difference}");
                    unequal += 1;
                }
            }
        }
    }
    ensure!(unequal == 0, "the decoders differ on {unequal} of the traces");
    ensure!(hits > 0, "neither decoder resolved any instruction, so nothing was compared");
    Ok(())
}

pub fn add_amds(
    amd: &Library,
    bytes: &[u8],
    listing: &Listing,
    table: &mut BTreeMap<Pc, Totals>,
) -> Result<()> {
    let transcript = amd.transcript(bytes, listing);
    ensure!(transcript.status == abi::SUCCESS, "AMD's decoder gave status {}", transcript.status);
    transcript.add_up(listing, table);
    Ok(())
}

/// Fails with the first row that differs.
pub fn compare(ours: &Statistics, theirs: &BTreeMap<Pc, Totals>, listing: &Listing) -> Result<()> {
    for &pc in ours.rows().iter().map(|row| &row.0).chain(theirs.keys()) {
        let (ours, theirs) = (ours.at(pc), theirs.get(&pc).copied().unwrap_or_default());
        if ours != theirs {
            let text = listing.get(pc).map_or("?", |line| line.1);
            let Pc { code_object, address } = pc;
            bail!("`{text}` at {code_object}:{address} has {ours:?}; AMD's decoder has {theirs:?}");
        }
    }
    Ok(())
}
