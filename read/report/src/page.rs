//! Where a view is written, and the parts that all text views share.

use std::io::{self, Write};

use serde::Serialize;
use wavetap_analysis::{Kernel, KernelKey, Overview};
use wavetap_capture::{Shortfall, Status};

use crate::json::{Document, Verdict};
use crate::table::Printable;

/// The form in which a view is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Csv,
    Json,
}

/// Where and how a view is written.
pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub format: Format,
    /// How many rows a ranked list shows as text, if the user chose.
    pub top: Option<usize>,
    /// Rewrites a sentence of a text view that names a setting, such as `` `buffer_size=1GiB` ``,
    /// in the terms of the caller's own interface.
    pub spell_settings: fn(&str) -> String,
}

impl<'a> Page<'a> {
    pub fn new(out: &'a mut dyn Write, format: Format) -> Self {
        Self { out, format, top: None, spell_settings: str::to_owned }
    }

    /// Writes one JSON object with the fields of `verdict` and then those of `body`.
    pub(crate) fn json(&mut self, verdict: Verdict, body: impl Serialize) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *self.out, &Document { verdict, body })?;
        writeln!(self.out)
    }

    /// The line that opens a kernel's part of a text view.
    pub(crate) fn heading(&mut self, kernel: &Kernel, overview: &Overview) -> io::Result<()> {
        let target = kernel.start.as_ref().and_then(|start| start.image.target());
        let notes = [target, overview.simulated.then_some("simulated timings")];
        self.heading_with(&kernel.key(), overview, &notes)
    }

    pub(crate) fn heading_with(
        &mut self,
        kernel: &KernelKey,
        overview: &Overview,
        notes: &[Option<&str>],
    ) -> io::Result<()> {
        let distinction = overview.titles.distinction(kernel);
        let notes: Vec<_> =
            distinction.as_deref().into_iter().chain(notes.iter().flatten().copied()).collect();
        let notes =
            if notes.is_empty() { String::new() } else { format!("  [{}]", notes.join(", ")) };
        writeln!(self.out, "{}{notes}", Printable(&overview.titles.short_name(&kernel.name)))
    }

    /// Ends a text view, so that a saved copy says when it is not the whole truth.
    pub(crate) fn footer(&mut self, shortfalls: &[Shortfall]) -> io::Result<()> {
        writeln!(self.out, "Status: {}", Status::of(shortfalls))
    }
}
