//! The tables of one process, and how the versions of the schema differ.
//!
//! | version | what differs |
//! |---|---|
//! | 3.0.0 to 3.0.3 | A record has its thread, its GPU and its time stamps. |
//! | later 3.0 | Streamed counters share the table of counters, and have a `sample_id`. |
//! | 3.1 | There are tables of PC samples and of their instructions. |
//! | 4 | The thread and the GPU are in a track, and time stamps may be in a table of their own. |
//!
//! Version numbers have been reused, so the tables and columns that are there decide.

use std::collections::{BTreeSet, HashSet};

use rusqlite::{Connection, Row};

use crate::{ImportError, Unsupported};

const PREFIX: &str = "rocpd_";
/// Every process has this table.
const KEY_TABLE: &str = "info_process";
/// The tables that queries may name.
const TABLES: [&str; 17] = [
    KEY_TABLE,
    "info_node",
    "info_agent",
    "info_code_object",
    "info_kernel_symbol",
    "info_pmc",
    "info_category",
    "string",
    "track",
    "timestamp",
    "event",
    "kernel_dispatch",
    "pmc_event",
    "region",
    "sample",
    "gpu_pc_sample",
    "disassembly_data",
];

pub(super) struct Schema<'a> {
    pub connection: &'a Connection,
    /// What follows the name of each table.
    suffix: String,
    /// Each table that is there, with each of its columns.
    columns: HashSet<(&'static str, String)>,
}

impl<'a> Schema<'a> {
    /// One for each process.
    pub fn all(connection: &'a Connection) -> Result<Vec<Self>, ImportError> {
        // A virtual table has no page of its own.
        let query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0";
        let mut statement = connection.prepare(query)?;
        let names: BTreeSet<String> =
            statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let mut columns_of = connection.prepare("SELECT name FROM pragma_table_info(?1)")?;
        let mut schemas = Vec::new();
        for name in &names {
            let Some(suffix) = name.strip_prefix(&format!("{PREFIX}{KEY_TABLE}")) else { continue };
            let mut columns = HashSet::new();
            for table in TABLES {
                let name = format!("{PREFIX}{table}{suffix}");
                if names.contains(&name) {
                    for column in columns_of.query_map([name], |row| row.get(0))? {
                        columns.insert((table, column?));
                    }
                }
            }
            schemas.push(Self { connection, suffix: suffix.to_owned(), columns });
        }
        if !schemas.is_empty() {
            Ok(schemas)
        } else if names.contains("rocpd_op") {
            Err(Unsupported::Rpd.into())
        } else {
            Err(Unsupported::OtherDatabase.into())
        }
    }

    pub fn has(&self, table: &'static str) -> bool {
        self.has_column(table, "id")
    }

    pub fn has_column(&self, table: &'static str, column: &str) -> bool {
        self.columns.contains(&(table, column.to_owned()))
    }

    /// Puts the quoted name of each table in place of `{table}`. Gives `None` if one is not there.
    pub fn expand(&self, query: &str) -> Option<String> {
        let mut pieces = query.split('{');
        let mut expanded = pieces.next()?.to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}')?;
            let table = TABLES.into_iter().find(|&table| table == name && self.has(table))?;
            let suffix = self.suffix.replace('"', "\"\"");
            expanded += &format!("\"{PREFIX}{table}{suffix}\"{rest}");
        }
        Some(expanded)
    }

    /// Visits each row of `query`. There are none if it names a table that this version lacks.
    pub fn each_row(
        &self,
        query: &str,
        mut visit: impl FnMut(&Row) -> Result<(), ImportError>,
    ) -> Result<(), ImportError> {
        let Some(query) = self.expand(query) else { return Ok(()) };
        let mut statement = self.connection.prepare(&query)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    /// `table` as `R`, joined to its track `T` if it has one.
    pub fn on_track(&self, table: &'static str) -> String {
        if self.has_column(table, "track_id") && self.has("track") {
            format!("{{{table}}} R LEFT JOIN {{track}} T ON T.id = R.track_id")
        } else {
            format!("{{{table}}} R")
        }
    }

    /// A column of a dispatch that version 4 moved to its track.
    pub fn track_column(&self, column: &str) -> String {
        self.own_or_track_column("kernel_dispatch", column)
    }

    pub fn own_or_track_column(&self, table: &'static str, column: &str) -> String {
        format!("{}.{column}", if self.has_column(table, column) { "R" } else { "T" })
    }

    /// The time stamp called `column` of the record `R` of `table`.
    pub fn timestamp(&self, table: &'static str, column: &str) -> String {
        if self.has_column(table, &format!("{column}_id")) && self.has("timestamp") {
            format!("(SELECT value FROM {{timestamp}} WHERE id = R.{column}_id)")
        } else {
            format!("R.\"{column}\"")
        }
    }

    /// A query for the ids of the categories that ROCTx's ranges and marks have.
    pub fn marker_categories(&self) -> &'static str {
        if self.has("info_category") {
            "SELECT id FROM {info_category} WHERE name GLOB 'MARKER_CORE*'"
        } else {
            "SELECT id FROM {string} WHERE string GLOB 'MARKER_CORE*'"
        }
    }
}
