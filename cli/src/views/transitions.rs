//! The recorder's log of what its state machines did.

use serde::Serialize;
use wavetap_analysis::plural;
use wavetap_capture::{Outcome, Shortfall, Transition};

use super::table::{Cell, Table};
use super::{Format, Page, Verdict};
use crate::input::Input;

#[derive(Default, Serialize)]
struct Body {
    /// How many entries the bounded log lost.
    overwritten: u64,
    transitions: Vec<Entry>,
}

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

/// Decodes nothing, so its status is the recorded one.
pub fn show(input: &Input, page: &mut Page) -> anyhow::Result<Vec<Shortfall>> {
    let (mut body, mut shortfalls, mut simulated, mut inputs) =
        (Body::default(), Vec::new(), false, 0);
    let unreadable = input.for_each(|capture, several| {
        inputs += 1;
        let entries = capture.transitions.iter().cloned();
        body.transitions.extend(entries.map(|entry| Entry::new(entry, several.then_some(inputs))));
        body.overwritten = body.overwritten.saturating_add(capture.transitions_overwritten);
        shortfalls.extend(capture.recorded_shortfalls());
        simulated |= capture.run.simulated;
        Ok(())
    })?;
    shortfalls.extend(unreadable);
    shortfalls.sort_by_key(|shortfall| std::cmp::Reverse(shortfall.status()));
    match page.format {
        Format::Json => page.json(Verdict::new(&shortfalls, simulated), body)?,
        Format::Csv => body.table().write_csv(page.out)?,
        Format::Text if body.transitions.is_empty() => {
            writeln!(page.out, "There are no transitions: only wavetap's own recorder logs them.")?;
        }
        Format::Text => {
            if body.overwritten > 0 {
                writeln!(page.out, "The log lost {}.", plural(body.overwritten, "transition"))?;
            }
            body.table().write_text(page.out, 0)?;
        }
    }
    Ok(shortfalls)
}

impl Body {
    fn table(&self) -> Table<'static> {
        let mut table =
            Table::new(&["input", "sequence", "machine", "from", "event", "to", "refused"]);
        for entry in &self.transitions {
            let [to, refused] = [&entry.to, &entry.refused]
                .map(|text| text.clone().map_or(Cell::Empty, Cell::Text));
            let [machine, from, event] =
                [&entry.machine, &entry.from, &entry.event].map(Cell::text);
            let input = entry.input.map_or(Cell::Empty, Cell::Id);
            table.push([input, Cell::Id(entry.sequence), machine, from, event, to, refused]);
        }
        table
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
