//! CSV as spreadsheets save it: any delimiter, titles above the header, local number formats.

use std::borrow::Cow;
use std::io::Read;

use csv::{ByteRecord, ReaderBuilder};
use wavetap_capture::{Bytes, BytesReader};

/// How far down the header may be.
const TITLE_ROWS: usize = 20;
const NO_BREAK_SPACE: char = '\u{a0}';
const HEADER_BYTES: usize = 64 << 10;

/// A table whose header has been found.
pub struct Sheet {
    file: Bytes,
    reader: csv::Reader<BytesReader>,
    delimiter: u8,
    /// How many rows stand above the header.
    titles: usize,
    header: ByteRecord,
    /// How many cells of the header are in use.
    columns: usize,
    row: ByteRecord,
}

/// What is wrong with one line of a table.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct TableError {
    pub line: u64,
    pub problem: String,
}

impl Sheet {
    /// The table in `file` that has a column called `key`.
    pub fn find(file: &Bytes, key: &str) -> Option<Self> {
        b",;\t|".iter().find_map(|&delimiter| {
            let start = reader(&file[..file.len().min(HEADER_BYTES)], delimiter);
            let mut rows = start.into_byte_records().take(TITLE_ROWS).map_while(Result::ok);
            Self::open(file, delimiter, rows.position(|row| position(&row, key).is_some())?)
        })
    }

    /// The same table, for another pass through its rows.
    pub fn reopen(&self) -> Option<Self> {
        Self::open(&self.file, self.delimiter, self.titles)
    }

    fn open(file: &Bytes, delimiter: u8, titles: usize) -> Option<Self> {
        let mut reader = reader(file.reader(), delimiter);
        let header = reader.byte_records().nth(titles)?.ok()?;
        let (file, columns) = (file.clone(), used(&header));
        Some(Self { file, reader, delimiter, titles, header, columns, row: ByteRecord::new() })
    }

    /// Case, spaces and underscores do not count.
    pub fn column(&self, name: &str) -> Option<usize> {
        position(&self.header, name)
    }

    /// The column with the first of `names` that the table has.
    pub fn any_column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.column(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.column(name).is_some()
    }

    pub fn headings(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.header.iter().map(cell_text)
    }

    pub fn required(&self, name: &str) -> Result<usize, TableError> {
        self.column(name).ok_or_else(|| self.header_error(format!("there is no column {name}")))
    }

    pub fn header_error(&self, problem: String) -> TableError {
        TableError { line: self.header.position().map_or(1, |position| position.line()), problem }
    }

    /// Moves to the next row with data. Files that were joined repeat their header.
    pub fn advance(&mut self) -> Result<bool, TableError> {
        while self.reader.read_byte_record(&mut self.row).map_err(|e| self.error(e))? {
            let (cells, in_use, columns) = (self.row.len(), used(&self.row), self.columns);
            if in_use == 0 || trimmed(&self.row).eq(trimmed(&self.header)) {
                continue;
            }
            return match cells >= columns && in_use <= columns {
                true => Ok(true),
                false => Err(self.error(format!("it has {cells} cells, and the header {columns}"))),
            };
        }
        Ok(false)
    }

    /// A cell of the current row; empty if there is no such column.
    pub fn text(&self, column: impl Into<Option<usize>>) -> Cow<'_, str> {
        let cell = column.into().and_then(|column| self.row.get(column));
        cell_text(cell.unwrap_or_default())
    }

    /// `None` if the cell is empty.
    pub fn integer(&self, column: impl Into<Option<usize>>) -> Result<Option<u64>, TableError> {
        let column = column.into();
        let text = self.text(column);
        let parsed = wavetap_isa::parse_integer(&text).ok().or_else(|| {
            let plain = plain_number(&text, |_| Some(false))?;
            let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
            whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
        });
        self.accept(
            column,
            parsed,
            "is not a whole number of 64 bits; a spreadsheet may have rounded it",
        )
    }

    pub fn required_integer(&self, column: usize) -> Result<u64, TableError> {
        let name = || cell_text(&self.header[column]);
        let missing = || format!("it has no {}; if it is a row of totals, remove it", name());
        self.integer(column)?.ok_or_else(|| self.error(missing()))
    }

    /// `None` if the cell is empty.
    pub fn small(&self, column: Option<usize>) -> Result<Option<u32>, TableError> {
        let parsed = self.integer(column)?.and_then(|number| number.try_into().ok());
        self.accept(column, parsed, "is too large")
    }

    /// `None` if the cell is empty.
    pub fn real(&self, column: usize) -> Result<Option<f64>, TableError> {
        let is_decimal = |mark| (mark == '.' && self.delimiter == b',').then_some(true);
        let parsed = plain_number(&self.text(column), is_decimal).and_then(|n| n.parse().ok());
        self.accept(Some(column), parsed, "is not a number, or could be read in two ways")
    }

    pub fn error(&self, problem: impl ToString) -> TableError {
        let line = self.row.position().map_or(0, |position| position.line());
        TableError { line, problem: problem.to_string() }
    }

    fn accept<T>(
        &self,
        column: Option<usize>,
        parsed: Option<T>,
        why: &str,
    ) -> Result<Option<T>, TableError> {
        let text = if parsed.is_some() { "".into() } else { self.text(column) };
        if text.is_empty() {
            return Ok(parsed);
        }
        let name =
            String::from_utf8_lossy(column.map_or(&[], |column| self.header[column].trim_ascii()));
        Err(self.error(format!("{name} {text:?} {why}; use the file as rocprofv3 wrote it")))
    }
}

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

fn cell_text(cell: &[u8]) -> Cow<'_, str> {
    let cell = cell.trim_ascii();
    // Where a space follows the delimiter, the reader leaves the quotes on.
    let unquoted = cell.strip_prefix(b"\"").and_then(|cell| cell.strip_suffix(b"\""));
    let cell = unquoted.unwrap_or(cell);
    if cell.is_ascii() {
        return str::from_utf8(cell).unwrap_or_default().into();
    }
    let text = String::from_utf8_lossy(cell);
    if text.contains(NO_BREAK_SPACE) {
        text.replace(NO_BREAK_SPACE, " ").trim().to_owned().into()
    } else {
        text
    }
}

fn trimmed(row: &ByteRecord) -> impl DoubleEndedIterator<Item = &[u8]> {
    row.iter().map(<[u8]>::trim_ascii)
}

/// How many cells there are up to the last that holds something.
fn used(row: &ByteRecord) -> usize {
    row.len() - trimmed(row).rev().take_while(|cell| cell.is_empty()).count()
}

fn position(row: &ByteRecord, name: &str) -> Option<usize> {
    let letters = |text: &'_ [u8]| -> Vec<u8> {
        text.iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_lowercase)
            .collect()
    };
    row.iter().position(|cell| letters(cell) == letters(name.as_bytes()))
}

/// `text` without separators between thousands, and with a point before its decimals.
///
/// In `1,234` the mark could be either, and `is_decimal` is asked.
fn plain_number(text: &str, is_decimal: impl Fn(char) -> Option<bool>) -> Option<String> {
    let text = text.replace(|c: char| c.is_whitespace() || c == '\'' || c == '\u{2019}', "");
    let Some(last) = text.rfind([',', '.']) else { return Some(text) };
    let (before, mark, after) = (&text[..last], text.as_bytes()[last] as char, &text[last + 1..]);
    let whole = before.trim_start_matches(['-', '+']);
    let could_group = after.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    let decimal = if could_group { is_decimal(mark)? } else { !before.contains(mark) };
    let groups = before.split([',', '.']).skip(1).chain((!decimal).then_some(after));
    groups.map(str::len).all(|length| matches!(length, 2 | 3)).then(|| {
        format!("{}{}{after}", before.replace([',', '.'], ""), if decimal { "." } else { "" })
    })
}
