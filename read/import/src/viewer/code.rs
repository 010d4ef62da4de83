//! `code.json`, which lists the instructions and any PC samples of them, and `snapshots.json`,
//! which names the copies of the source files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use wavetap_capture::{
    Blob, Capture, Code, CodeFormat, CodeObject, DecodedTrace, ListedKernel, ListedLine, Listing,
    SampleSite,
};

use crate::rocprofv3::WaveState;
use crate::{ImportError, read_json};

/// A listing gives no size for its last instruction, or for one before a gap.
const SMALLEST_INSTRUCTION: u64 = 4;
const LARGEST_INSTRUCTION: u64 = 20;

/// The columns of a row. Only a folder of PC samples has the last three.
const TEXT: usize = 0;
const LINE: usize = 2;
const SOURCE: usize = 3;
const CODE_OBJECT: usize = 4;
const VADDR: usize = 5;
const SAMPLES_ISSUED: usize = 10;
const SAMPLES_STALLED: usize = 11;
const STALL_REASONS: usize = 12;

#[derive(Deserialize)]
struct CodeFile {
    code: Option<Vec<Vec<Value>>>,
}

/// Adds a listing for each code object, and gives the instructions that have samples.
pub(super) fn add_code(
    path: &Path,
    capture: &mut Capture,
    trace: &mut DecodedTrace,
) -> Result<Vec<SampleSite>, ImportError> {
    let (mut listings, mut sites) = (BTreeMap::<u64, Listing>::new(), Vec::new());
    for row in read_json::<CodeFile>(path)?.code.unwrap_or_default() {
        let text = |column: usize| row.get(column).and_then(Value::as_str);
        let number = |column: usize| row.get(column).and_then(Value::as_u64);
        let (Some(instruction), Some(line), Some(id @ 1..), Some(vaddr)) =
            (text(TEXT), number(LINE), number(CODE_OBJECT), number(VADDR))
        else {
            continue;
        };
        let listing = listings.entry(id).or_default();
        if let Some(name) = instruction.strip_prefix("; ") {
            listing.kernels.push(ListedKernel { name: name.to_owned(), vaddr, id: None });
        } else {
            let source = text(SOURCE).unwrap_or_default().to_owned();
            listing.lines.push(ListedLine { vaddr, size: 0, text: instruction.to_owned(), source });
            trace.lines.insert(line as i64, (id, vaddr));
            let site = samples_of(&row).map_err(ImportError::in_file(path))?;
            if site.without_mask > 0 {
                sites.push(SampleSite { code_object: id, vaddr, ..site });
            }
        }
    }
    let contents = Blob::of_file(path)?;
    for (id, Listing { lines, kernels, .. }) in listings {
        let mut listing = Listing::new(lines, kernels);
        let mut next = 0u64;
        for line in listing.lines.iter_mut().rev() {
            let distance = next.checked_sub(line.vaddr).filter(|&d| d <= LARGEST_INSTRUCTION);
            (line.size, next) = (distance.unwrap_or(SMALLEST_INSTRUCTION) as u32, line.vaddr);
        }
        let object = CodeObject { id, ..CodeObject::default() };
        let format = CodeFormat::Listing(Arc::new(listing));
        capture
            .code
            .insert(id, Code { object, format, contents: contents.clone(), unloaded: false });
    }
    Ok(sites)
}

/// The viewer keeps neither execution masks nor the types of the instructions that issued.
fn samples_of(row: &[Value]) -> serde_json::Result<SampleSite> {
    let count = |column| row.get(column).map_or(Ok(0), u64::deserialize);
    let (issued, stalled) = (count(SAMPLES_ISSUED)?, count(SAMPLES_STALLED)?);
    let mut site =
        SampleSite { without_mask: issued.saturating_add(stalled), ..Default::default() };
    if issued > 0 {
        site.issued.insert(WaveState::UNKNOWN.to_owned(), issued);
    }
    let reasons = row.get(STALL_REASONS).map_or(Ok(None), Option::<Vec<u64>>::deserialize)?;
    for (number, samples) in reasons.into_iter().flatten().enumerate().filter(|(_, n)| *n > 0) {
        let reason = WaveState::STALL_REASONS.get(number).unwrap_or(&WaveState::UNKNOWN);
        let sum = site.stalled.entry((*reason).to_owned()).or_default();
        *sum = sum.saturating_add(samples);
    }
    Ok(site)
}

/// By its path at the build, the copy of each source file. `tree` has a level for each part of a path.
pub(super) fn source_copies(folder: &Path, tree: &Value) -> BTreeMap<PathBuf, PathBuf> {
    let (mut copies, mut branches) = (BTreeMap::new(), vec![(PathBuf::new(), tree)]);
    while let Some((path, branch)) = branches.pop() {
        match branch {
            Value::Object(parts) => {
                branches.extend(parts.iter().map(|(part, inner)| (path.join(part), inner)));
            }
            // A copy goes into exports, so the tree may name only the folder's own copies.
            Value::String(name) if name.starts_with("source_") && !name.contains('/') => {
                let copy = folder.join(name);
                if copy.symlink_metadata().is_ok_and(|file| file.is_file()) {
                    copies.insert(path, copy);
                }
            }
            _ => {}
        }
    }
    copies
}
