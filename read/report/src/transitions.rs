//! The recorder's log of what its state machines did.

use serde::Serialize;
use serde_json::json;
use wavetap_analysis::plural;
use wavetap_capture::{Outcome, Shortfall, StatusBuilder, Transition};

use crate::rows::{Row, Rows};
use crate::table::{Cell, Table};
use crate::{Error, Reader};
use crate::{Format, Page, Verdict};

/// Text is aligned, and so held in memory, this many rows at a time.
const ROWS_PER_TABLE: usize = 10_000;

#[derive(Serialize)]
struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<u64>,
    sequence: u64,
    machine: String,
    from: String,
    event: String,
    to: Option<String>,
    refused: Option<String>,
}

/// What the inputs say beside their entries.
#[derive(Default)]
struct Log {
    entries: usize,
    /// How many entries the bounded log lost.
    overwritten: u64,
    shortfalls: Vec<Shortfall>,
    simulated: bool,
}

/// Decodes nothing, so its status is the recorded one.
pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    if page.format != Format::Text {
        let mut rows = Rows::of::<Entry>(page);
        let log = stream(reader, |entry| rows.push(&entry))?;
        let verdict = Verdict::new(&log.shortfalls, log.simulated);
        rows.finish(verdict, || json!({ "overwritten": log.overwritten }))?;
        return Ok(log.shortfalls);
    }
    let mut table = Table::new(Entry::HEADER);
    let log = stream(reader, |entry| {
        if table.len() == ROWS_PER_TABLE {
            std::mem::replace(&mut table, Table::new(Entry::HEADER)).write_text(page.out, 0)?;
        }
        table.push(entry.cells());
        Ok(())
    })?;
    match log.entries {
        0 => writeln!(page.out, "There are no transitions: only wavetap's own recorder logs them."),
        _ => table.write_text(page.out, 0),
    }?;
    if log.overwritten > 0 {
        writeln!(page.out, "The log lost {}.", plural(log.overwritten, "transition"))?;
    }
    Ok(log.shortfalls)
}

fn stream(
    reader: &Reader,
    mut write: impl FnMut(Entry) -> std::io::Result<()>,
) -> Result<Log, Error> {
    let (mut log, mut deciding, mut inputs) = (Log::default(), StatusBuilder::default(), 0);
    let unreadable = reader.for_each::<Error>(|capture, several| {
        inputs += 1;
        for transition in capture.transitions.stream() {
            write(Entry::new(transition.into_owned(), several.then_some(inputs)))?;
            log.entries += 1;
        }
        log.overwritten = log.overwritten.saturating_add(capture.transitions_overwritten);
        deciding.add_recorded(capture);
        log.simulated |= capture.run.simulated;
        Ok(())
    })?;
    for shortfall in &unreadable {
        deciding.add(shortfall);
    }
    log.shortfalls = deciding.finish();
    Ok(log)
}

impl Row for Entry {
    const LIST: &str = "transitions";
    const HEADER: &[&str] = &["input", "sequence", "machine", "from", "event", "to", "refused"];

    fn cells(&self) -> Vec<Cell> {
        let [to, refused] =
            [&self.to, &self.refused].map(|text| text.clone().map_or(Cell::Empty, Cell::Text));
        let [machine, from, event] = [&self.machine, &self.from, &self.event].map(Cell::text);
        let input = self.input.map_or(Cell::Empty, Cell::Id);
        vec![input, Cell::Id(self.sequence), machine, from, event, to, refused]
    }
}

impl Entry {
    fn new(
        Transition { sequence, machine, from, event, outcome }: Transition,
        input: Option<u64>,
    ) -> Self {
        let (to, refused) = match outcome {
            Outcome::To(state) => (Some(state), None),
            Outcome::Refused(reason) => (None, Some(reason)),
        };
        Self { input, sequence, machine, from, event, to, refused }
    }
}
