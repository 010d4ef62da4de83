//! The dispatches that a graphics driver marked inside its trace.

use std::collections::HashMap;

use wavetap_capture::{Capture, Dispatch};
use wavetap_codeobj::CodeObject;
use wavetap_decode::{AddressMap, Launch, Load, MarkedDispatch, Program, Sink, decode};

/// As for a frame that wavetap records, a trace of more dispatches lists the first.
const MOST_LISTED: usize = 4096;

/// Pairs each marker with the launch that follows it.
#[derive(Default)]
struct Marked {
    announced: Option<MarkedDispatch>,
    /// Every launch, with its workgroups if its marker has them.
    launches: Vec<(Launch, Option<[u32; 3]>)>,
}

impl Sink for Marked {
    type Wave = ();
    const INSTRUCTIONS: bool = false;

    fn marked_dispatch(&mut self, dispatch: MarkedDispatch) {
        self.announced = Some(dispatch);
    }

    fn launch(&mut self, launch: Launch) {
        let workgroups = self.announced.take().and_then(|marked| marked.workgroups);
        if self.launches.len() < MOST_LISTED {
            self.launches.push((launch, workgroups));
        }
    }
}

/// Lists the dispatches of the capture's trace. A trace of exactly one becomes that one's trace.
pub(super) fn add(capture: &mut Capture) {
    // Every shader engine sees the same markers and launches.
    let [trace] = &capture.traces[..] else { return };
    let Some(engine) = trace.engines.iter().find(|engine| !engine.data.is_empty()) else { return };
    let Ok(bytes) = engine.data.read() else { return };
    let mut loads = AddressMap::default();
    for (&id, code) in &capture.code {
        if let Some(base) = code.object.load_delta {
            loads.insert(Load { code_object: id, base, size: code.contents.len() });
        }
    }
    let mut marked = Marked::default();
    if decode(&bytes, &Program::default(), &loads, &mut marked).is_err() {
        return;
    }
    let mut names = HashMap::new();
    for (id, (launch, workgroups)) in (1..).zip(&marked.launches) {
        let mut dispatch = Dispatch { id, ..Dispatch::default() };
        if let Some(entry) = launch.entry
            && let Some(name) = names.entry(entry).or_insert_with(|| {
                let elf = capture.code.get(&entry.code_object)?.contents.read().ok()?;
                Some(CodeObject::parse(&elf).ok()?.function_at(entry.address)?.name.clone())
            })
        {
            (dispatch.kernel, dispatch.code_object) = (name.clone(), Some(entry.code_object));
        }
        if let Some(workgroups) = workgroups {
            dispatch.workgroup = launch.workgroup;
            dispatch.grid =
                [0, 1, 2].map(|axis| workgroups[axis].saturating_mul(launch.workgroup[axis]));
        }
        capture.dispatches.insert(id, dispatch);
    }
    if marked.launches.len() == 1 {
        capture.traces[0].dispatch = Some(1);
    }
}
