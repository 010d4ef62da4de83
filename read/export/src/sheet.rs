//! CSV in rocprofv3's style, in which text stays text.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use csv::{QuoteStyle, StringRecord, WriterBuilder};

/// Writes CSV cell by cell: text in quotes, numbers without.
#[derive(Debug)]
pub struct Sheet<W: Write> {
    csv: csv::Writer<W>,
    /// It is written with the first row, or at the end.
    header: Option<StringRecord>,
    cell: String,
}

impl<W: Write> Sheet<W> {
    pub fn new(out: W, header: &[&str]) -> Self {
        let csv = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out);
        Self { csv, header: Some(header.into()), cell: String::new() }
    }

    /// Text that a spreadsheet would run as a formula gets an apostrophe in front. Control
    /// characters become escapes such as `\u{1b}`, because a terminal would act on them.
    pub fn text(&mut self, text: impl Display) -> io::Result<&mut Self> {
        self.format(text);
        if self.cell.contains(char::is_control) {
            self.cell = escape_control_characters(&self.cell);
        }
        if self.cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@']) {
            self.cell.insert(0, '\'');
        }
        self.put()
    }

    pub fn number(&mut self, number: impl Display) -> io::Result<&mut Self> {
        self.format(number);
        self.put()
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.csv.write_record(None::<&str>).map_err(to_io)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.write_header()?;
        self.csv.into_inner().map_err(|error| error.into_error())
    }

    fn write_header(&mut self) -> io::Result<()> {
        self.header.take().map_or(Ok(()), |header| self.csv.write_record(&header).map_err(to_io))
    }

    fn format(&mut self, value: impl Display) {
        self.cell.clear();
        write!(self.cell, "{value}").expect("a string takes any text");
    }

    fn put(&mut self) -> io::Result<&mut Self> {
        self.write_header()?;
        self.csv.write_field(&self.cell).map_err(to_io)?;
        Ok(self)
    }
}

fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Keeps the kind of the error, by which a closed pipe is known.
fn to_io(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_looks_like_a_formula_is_not_one() {
        let mut out = Vec::new();
        let mut sheet = Sheet::new(&mut out, &["a", "b", "c"]);
        sheet
            .text("=1+1")
            .unwrap()
            .text("f(\"x\", y)")
            .unwrap()
            .number(-3)
            .unwrap()
            .end_row()
            .unwrap();
        sheet.finish().unwrap();
        assert_eq!(out, b"\"a\",\"b\",\"c\"\n\"'=1+1\",\"f(\"\"x\"\", y)\",-3\n");
    }
}
