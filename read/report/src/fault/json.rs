//! A fault, for scripts. Addresses and masks are hexadecimal strings.

use serde::Serialize;
use wavetap_analysis::fault::{
    AccessKind, Culprit, Event, Explanation, Line, Relation, Site, StackOverflow, Stop,
};
use wavetap_capture::{Dispatch, FaultCause, Run};
use wavetap_codeobj::{KernelId, demangle};

use super::registers::dwords;

#[derive(Serialize)]
pub struct Body {
    pub processes: Vec<Process>,
}

#[derive(Serialize)]
pub struct Process {
    pid: u32,
    rank: Option<u32>,
    faults: Vec<Fault>,
    sites: Vec<SiteJson>,
    innocent_waves: u64,
    missing: Vec<String>,
}

#[derive(Serialize)]
struct Fault {
    kind: &'static str,
    gpu: u32,
    reason: String,
    address: Option<String>,
    allocation: Option<Nearest>,
    refused: Option<Launch>,
    candidates: Vec<Launch>,
}

#[derive(Serialize)]
struct Nearest {
    text: String,
    relation: Relation,
    distance: u64,
    address: Option<String>,
    bytes: Option<u64>,
}

#[derive(Serialize)]
struct Launch {
    dispatch: Option<u64>,
    id: Option<KernelId>,
    kernel: Option<String>,
    grid: [u32; 3],
    workgroup: [u32; 3],
    lds_bytes: u32,
}

#[derive(Serialize)]
struct SiteJson {
    stop: &'static str,
    access: Option<AccessKind>,
    id: Option<KernelId>,
    kernel: Option<String>,
    /// That of the likeliest cause.
    source: Option<String>,
    vaddr: Option<u64>,
    causes: Vec<Line>,
    callers: Vec<Line>,
    stack_overflow: Option<StackOverflow>,
    disassembly: Vec<Line>,
    waves: Vec<Wave>,
}

#[derive(Serialize)]
struct Wave {
    gpu: u32,
    dispatch: Option<u64>,
    workgroup: Option<[u32; 3]>,
    wave_in_group: Option<u32>,
    pc: String,
    exec: String,
    vcc: String,
    m0: u32,
    status: u32,
    trapsts: u32,
    mode: u32,
    ttmps: [Option<u32>; 16],
    sgprs: Vec<u32>,
    vgprs: Vec<Vec<u32>>,
    agprs: Vec<Vec<u32>>,
    lds: Vec<u32>,
}

pub fn process(run: &Run, story: &Explanation) -> Process {
    Process {
        pid: run.pid,
        rank: run.rank,
        faults: story.events.iter().map(fault).collect(),
        sites: story.sites.iter().map(place).collect(),
        innocent_waves: story.innocent_waves,
        missing: story.missing.clone(),
    }
}

fn fault(event: &Event) -> Fault {
    Fault {
        kind: match event.fault.cause {
            FaultCause::Memory { .. } => "memory",
            FaultCause::Queue { .. } => "queue",
            FaultCause::Reset { .. } => "reset",
            FaultCause::Unknown => "unknown",
        },
        gpu: event.fault.gpu,
        reason: event.fault.cause.reason(),
        address: event.whereabouts.map(|found| hex(found.address)),
        allocation: event.whereabouts.map(|found| Nearest {
            text: found.to_string(),
            relation: found.relation,
            distance: found.distance,
            address: found.buffer.map(|buffer| hex(buffer.address)),
            bytes: found.buffer.map(|buffer| buffer.bytes),
        }),
        refused: event.refused.map(launch),
        candidates: event.candidates.iter().copied().map(launch).collect(),
    }
}

fn launch(dispatch: &Dispatch) -> Launch {
    let Dispatch { grid, workgroup, lds_bytes, .. } = *dispatch;
    Launch {
        dispatch: id(dispatch),
        id: dispatch.kernel_id,
        kernel: dispatch.symbol().map(demangle),
        grid,
        workgroup,
        lds_bytes,
    }
}

fn place(site: &Site) -> SiteJson {
    SiteJson {
        stop: match site.stop {
            Stop::Memory => "memory",
            Stop::Address => "address",
            Stop::IllegalInstruction => "illegal_instruction",
            Stop::Trap { .. } => "trap",
            Stop::Other => "other",
        },
        access: site.access,
        id: site.id,
        kernel: site.kernel.as_deref().map(demangle),
        source: site.causes.first().map(|cause| cause.source.clone()),
        vaddr: site.vaddr,
        causes: site.causes.clone(),
        callers: site.callers.clone(),
        stack_overflow: site.stack_overflow.clone(),
        disassembly: site.listing.clone(),
        waves: site.waves.iter().map(wave).collect(),
    }
}

fn wave(&Culprit { gpu, dispatch, is_placed, wave }: &Culprit) -> Wave {
    Wave {
        gpu,
        dispatch: dispatch.and_then(id),
        workgroup: is_placed.then_some(wave.workgroup),
        wave_in_group: is_placed.then_some(wave.wave_in_group),
        pc: hex(wave.pc),
        exec: hex(wave.exec),
        vcc: hex(wave.vcc),
        m0: wave.m0,
        status: wave.status,
        trapsts: wave.trapsts,
        mode: wave.mode,
        ttmps: wave.ttmps(),
        sgprs: wave.sgprs().collect(),
        vgprs: wave.vgprs().map(Vec::from).collect(),
        agprs: wave.agprs().map(Vec::from).collect(),
        lds: dwords(wave.lds),
    }
}

fn id(dispatch: &Dispatch) -> Option<u64> {
    Some(dispatch.id).filter(|&id| id != 0)
}

fn hex(value: u64) -> String {
    format!("{value:#x}")
}
