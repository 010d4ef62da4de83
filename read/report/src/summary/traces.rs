//! The status of each trace, as a row of a table.

use serde::Serialize;
use wavetap_analysis::{KernelId, TraceReport};
use wavetap_capture::{Shortfall, Status};

use crate::rows;
use crate::table::Cell;

#[derive(Serialize)]
pub struct Trace<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    gpu: u32,
    id: Option<KernelId>,
    kernel: Option<&'a str>,
    dispatch: Option<u64>,
    status: Status,
    reason: Option<String>,
    remedy: Option<String>,
    waves: u64,
    instructions: u64,
    unresolved: u64,
}

impl<'a> Trace<'a> {
    pub fn new(trace: &'a TraceReport, input: Option<String>) -> Self {
        let worst = trace.shortfalls.iter().find(|shortfall| shortfall.status() == trace.status());
        let worst = worst.filter(|_| trace.status() != Status::Complete);
        Self {
            input,
            gpu: trace.gpu,
            id: trace.id,
            kernel: trace.kernel.as_deref(),
            dispatch: trace.dispatch,
            status: trace.status(),
            reason: worst.map(Shortfall::to_string),
            remedy: worst.map(Shortfall::remedy),
            waves: trace.wave_counts.waves,
            instructions: trace.wave_counts.instructions,
            unresolved: trace.wave_counts.unresolved,
        }
    }
}

impl rows::Row for Trace<'_> {
    const LIST: &'static str = "traces";
    const HEADER: &'static [&'static str] =
        &["input", "gpu", "dispatch", "status", "waves", "instructions", "kernel", "reason", "id"];

    fn cells(&self) -> Vec<Cell> {
        vec![
            self.input.as_ref().map_or(Cell::Empty, Cell::text),
            Cell::Id(self.gpu.into()),
            self.dispatch.map_or(Cell::Empty, Cell::Id),
            Cell::text(self.status),
            Cell::Count(self.waves),
            Cell::Count(self.instructions),
            self.kernel.map_or(Cell::Empty, |name| Cell::Name(name.to_owned())),
            self.reason.as_ref().map_or(Cell::Empty, Cell::text),
            Cell::kernel_id(self.id),
        ]
    }
}
