//! The tables that are read, and those that are printed.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};

/// One line of a CSV file, by the names of its columns.
#[derive(Clone)]
pub struct Record(BTreeMap<String, String>);

impl Record {
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let context = || format!("cannot read {}", path.display());
        let mut reader = csv::Reader::from_path(path).with_context(context)?;
        reader.deserialize().map(|fields| fields.map(Self).with_context(context)).collect()
    }

    /// Empty if there is no such column.
    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.text(column).parse().ok()
    }
}

/// A table in Markdown, as docs/simulator.md holds it.
pub struct Table {
    pub title: String,
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
    /// A sentence to print below it, or nothing.
    pub summary: String,
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "### {}", self.title)?;
        if !self.rows.is_empty() {
            writeln!(formatter, "\n| {} |", self.columns.join(" | "))?;
            writeln!(formatter, "|{}", "---|".repeat(self.columns.len()))?;
        }
        for row in &self.rows {
            writeln!(formatter, "| {} |", row.join(" | "))?;
        }
        if !self.summary.is_empty() {
            writeln!(formatter, "\n{}", self.summary)?;
        }
        Ok(())
    }
}

/// Such as `105 / 100 (+5%)`. It is empty unless both are known.
pub fn compare(simulated: Option<f64>, measured: Option<f64>) -> String {
    let (Some(simulated), Some(measured)) = (simulated, measured) else { return String::new() };
    format!("{simulated:.0} / {measured:.0} ({:+.0}%)", 100.0 * error(simulated, measured))
}

pub fn error(simulated: f64, measured: f64) -> f64 {
    simulated / measured - 1.0
}
