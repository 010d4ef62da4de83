//! A list of any length, written in CSV or JSON as its rows become known.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use wavetap_export::Sheet;

use crate::table::{Cell, write_csv_row};
use crate::{Document, Format, Page, Verdict};

pub trait Row: Serialize {
    /// The list's key in JSON.
    const LIST: &str;
    const HEADER: &[&str];

    fn cells(&self) -> Vec<Cell>;
}

/// Nothing is written before the first row, so an input that cannot be opened leaves no output.
pub enum Rows<'a> {
    /// A text view writes for itself.
    Text,
    Csv(Box<Sheet<&'a mut dyn Write>>),
    Json {
        out: &'a mut dyn Write,
        /// What the next row has to follow.
        lead: String,
        has_rows: bool,
    },
}

impl<'a> Rows<'a> {
    pub fn of<R: Row>(page: &'a mut Page) -> Self {
        let out: &'a mut dyn Write = page.out;
        match page.format {
            Format::Text => Self::Text,
            Format::Csv => Self::Csv(Sheet::new(out, R::HEADER).into()),
            Format::Json => {
                Self::Json { out, lead: format!("{{\n  \"{}\": [", R::LIST), has_rows: false }
            }
        }
    }

    pub fn push(&mut self, row: &impl Row) -> io::Result<()> {
        match self {
            Self::Text => Ok(()),
            Self::Csv(sheet) => write_csv_row(sheet, &row.cells()),
            Self::Json { out, lead, has_rows } => {
                write!(
                    out,
                    "{}\n    ",
                    if std::mem::replace(has_rows, true) { "," } else { lead }
                )?;
                out.write_all(&serde_json::to_vec(row)?)
            }
        }
    }

    /// The verdict is known only after the last row, so in JSON it follows them, and then `body`.
    pub fn finish<B: Serialize>(
        self,
        verdict: Verdict,
        body: impl FnOnce() -> B,
    ) -> io::Result<()> {
        match self {
            Self::Text => Ok(()),
            Self::Csv(sheet) => sheet.finish().map(drop),
            Self::Json { out, lead, has_rows } => {
                write!(out, "{}],", if has_rows { "\n  " } else { &lead })?;
                let mut rest = BufWriter::new(WithoutOpeningBrace { out, has_skipped: false });
                serde_json::to_writer_pretty(&mut rest, &Document { verdict, body: body() })?;
                writeln!(rest)?;
                rest.flush()
            }
        }
    }
}

/// Takes a JSON object, and adds its fields to an object that is already open.
struct WithoutOpeningBrace<'a> {
    out: &'a mut dyn Write,
    has_skipped: bool,
}

impl Write for WithoutOpeningBrace<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.has_skipped && !bytes.is_empty() {
            self.has_skipped = true;
            return Ok(1);
        }
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
