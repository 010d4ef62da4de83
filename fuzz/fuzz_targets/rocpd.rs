//! Any values in the tables of rocprofv3's database. SQLite has fuzzers of its own for the file.

#![no_main]

use std::{env, fs, process};

use rusqlite::Connection;
use rusqlite::types::Value;
use wavetap_import::open_input;

const COMMON: &str = include_str!("../../cli/tests/reading/rocpd/common.sql");
const SAMPLES: &str = include_str!("../../cli/tests/reading/rocpd/samples.sql");
const LAYOUTS: [&str; 2] = [
    include_str!("../../cli/tests/reading/rocpd/flat.sql"),
    include_str!("../../cli/tests/reading/rocpd/tracks.sql"),
];
const COLUMNS: &str = "SELECT T.name, C.name FROM sqlite_schema T, pragma_table_info(T.name) C";

/// The number of a column, a row, the kind of the new value, and its contents.
type Change<'a> = (u8, u8, u8, i64, &'a str);

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<Change>)| {
    let database = Connection::open_in_memory().unwrap();
    let script = [COMMON, SAMPLES, LAYOUTS[usize::from(input.0)]].concat();
    database.execute_batch(&script.replace('$', "").replace(":pid", "1")).unwrap();
    let mut query = database.prepare(COLUMNS).unwrap();
    let columns = query.query_map([], |row| row.try_into()).unwrap();
    let columns: Vec<(String, String)> = columns.map(Result::unwrap).collect();
    for (column, row, kind, number, text) in input.1 {
        let (table, column) = &columns[usize::from(column) % columns.len()];
        let value = match kind % 4 {
            0 => Value::Null,
            1 => Value::Integer(number >> (kind / 4)),
            2 => Value::Real(f64::from_bits(number as u64)),
            _ => Value::Text(text.to_owned()),
        };
        let update = format!(r#"UPDATE {table} SET "{column}" = ?1 WHERE rowid = ?2"#);
        // A key refuses most values.
        let _ = database.execute(&update, (value, 1 + row % 3));
    }
    let path = env::temp_dir().join(format!("wavetap-fuzz-{}.db", process::id()));
    database.execute("VACUUM INTO ?1", [path.to_str()]).unwrap();
    let captures = open_input(&path).unwrap_or_default();
    fs::remove_file(&path).unwrap();
    for capture in captures {
        for batch in capture.times.stream() {
            assert!(batch.dispatches.iter().all(|time| time.start_ns <= time.end_ns));
        }
    }
});
