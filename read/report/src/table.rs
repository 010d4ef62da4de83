//! Rows of cells, as aligned text or as CSV.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use wavetap_analysis::{Grouped, KernelId, Nanoseconds, Percent};
use wavetap_codeobj::shorten;
use wavetap_export::Sheet;

/// One value. Text shows it for people, CSV for programs.
#[derive(Clone, Debug)]
pub enum Cell {
    Empty,
    Text(String),
    /// The name of a kernel or a function, which is short in text and whole in CSV.
    Name(String),
    /// A number that names something, and so has no commas.
    Id(u64),
    Count(u64),
    Address(u64),
    Mean(f64),
    /// A difference, as a whole number with its sign.
    Change(f64),
    Fraction(f64),
    Nanoseconds(f64),
}

pub struct Table<'a> {
    header: &'a [&'a str],
    rows: Vec<Vec<Cell>>,
}

/// A longer cell pushes its own row to the right, and not every other.
const MAX_WIDTH: usize = 64;

impl<'a> Table<'a> {
    pub fn new(header: &'a [&'a str]) -> Self {
        Self { header, rows: Vec::new() }
    }

    pub fn push(&mut self, row: impl Into<Vec<Cell>>) {
        self.rows.push(row.into());
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Writes text to the left of its column and numbers to the right. An empty column is left out.
    pub fn write_text(&self, out: &mut dyn Write, indent: usize) -> io::Result<()> {
        let texts: Vec<Vec<String>> =
            self.rows.iter().map(|row| row.iter().map(Cell::to_string).collect()).collect();
        let columns = self.header.iter().enumerate().filter_map(|(index, title)| {
            let widths = texts.iter().filter_map(|row| Some(row.get(index)?.chars().count()));
            let width = widths.max().filter(|&width| width > 0)?.min(MAX_WIDTH).max(title.len());
            let is_text = self
                .rows
                .iter()
                .any(|row| matches!(row.get(index), Some(Cell::Text(_) | Cell::Name(_))));
            Some((index, width, is_text))
        });
        let columns: Vec<_> = columns.collect();
        let header = self.header.iter().map(|&title| title.to_owned()).collect();
        for row in std::iter::once(&header).chain(&texts) {
            let mut line = " ".repeat(indent);
            for &(index, width, is_text) in &columns {
                let text = row.get(index).map_or("", String::as_str);
                let _ = match is_text {
                    true => write!(line, "{text:<width$}  "),
                    false => write!(line, "{text:>width$}  "),
                };
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    /// Writes it indented, with an empty line after it; or nothing, if it has no rows.
    pub fn write_block(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        self.write_text(out, 2)?;
        writeln!(out)
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = Sheet::new(out, self.header);
        self.rows.iter().try_for_each(|row| write_csv_row(&mut sheet, row))?;
        sheet.finish().map(drop)
    }
}

pub fn write_csv_row(sheet: &mut Sheet<impl Write>, row: &[Cell]) -> io::Result<()> {
    for cell in row {
        match cell {
            Cell::Empty => sheet.text(""),
            Cell::Text(text) | Cell::Name(text) => sheet.text(text),
            Cell::Id(number) | Cell::Count(number) | Cell::Address(number) => sheet.number(number),
            Cell::Mean(number)
            | Cell::Change(number)
            | Cell::Fraction(number)
            | Cell::Nanoseconds(number) => sheet.number(number),
        }?;
    }
    sheet.end_row()
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn kernel_id(id: Option<KernelId>) -> Self {
        id.map_or(Self::Empty, Self::text)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Text(text) => Printable(text).fmt(f),
            Self::Name(name) => Printable(&shorten(name)).fmt(f),
            Self::Id(number) => number.fmt(f),
            Self::Count(number) => Grouped(*number).fmt(f),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Mean(mean) => {
                let tenths = (mean * 10.0).round() as u64;
                write!(f, "{}.{}", Grouped(tenths / 10), tenths % 10)
            }
            Self::Change(change) => {
                write!(
                    f,
                    "{}{}",
                    if *change < 0.0 { '-' } else { '+' },
                    Grouped::rounded(change.abs())
                )
            }
            Self::Fraction(fraction) => Percent(*fraction).fmt(f),
            Self::Nanoseconds(ns) => Nanoseconds(*ns).fmt(f),
        }
    }
}

/// Text from a capture, without the characters that would steer a terminal.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.contains(char::is_control) {
            true => f.pad(&self.0.replace(char::is_control, "\u{fffd}")),
            false => f.pad(self.0),
        }
    }
}
