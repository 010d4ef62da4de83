//! rocpd, the SQLite database that rocprofv3 writes by default.
//!
//! The names of a process's tables end in its UUID, and a merged database has a set for each
//! process. We read those tables and not the views over them, which change with every version.
//! The column that holds the process's environment is never selected.

mod records;
mod schema;

use std::collections::HashMap;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Row};
use wavetap_capture::VECTOR_INSTRUCTIONS;

use self::schema::Schema;
use super::Converted;
use super::description::{Agent, Description, LoadedCode, Neighbours, Records, Symbol};
use crate::{ImportError, Unsupported, file_name};

pub(super) const MAGIC: &[u8] = b"SQLite format 3\0";

pub(super) fn read(path: &Path, neighbours: &Neighbours) -> Result<Vec<Converted>, ImportError> {
    let connection = open_read_only(path)?;
    let mut processes = Vec::new();
    for schema in Schema::all(&connection)? {
        let description = describe(&schema)?;
        let mut records = Records::new(&description, neighbours)?;
        records::add_dispatches(&schema, &mut records)?;
        records::add_ranges(&schema, &mut records)?;
        records::add_samples(&schema, &mut records)?;
        let disassembly = disassembly(&schema)?;
        processes.push(records.finish(|id, vaddr| disassembly.get(&(id, vaddr)).cloned())?);
    }
    Ok(processes)
}

/// Even a read-only connection may create files beside a database, unless SQLite is told that the
/// database is immutable. It then ignores any journal, so one with a journal is refused.
fn open_read_only(path: &Path) -> Result<Connection, ImportError> {
    if !path.is_file() {
        let (what, instead) = ("a database, which cannot be read from a pipe", "its file");
        return Err(Unsupported::Other { what, instead }.into());
    }
    let path = path.canonicalize()?;
    for ending in ["-wal", "-journal"] {
        let mut journal = path.clone().into_os_string();
        journal.push(ending);
        if Path::new(&journal).metadata().is_ok_and(|journal| journal.len() > 0) {
            let journal = file_name(journal.as_ref()).into_owned();
            return Err(Unsupported::UnfinishedDatabase { journal }.into());
        }
    }
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_bytes() {
        let _ = write!(uri, "%{byte:02x}");
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(uri + "?immutable=1", flags)?;
    // SQLite's advice for a database that may come from anyone.
    connection.execute_batch("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON")?;
    Ok(connection)
}

fn describe(schema: &Schema) -> Result<Description, ImportError> {
    let mut description = Description::default();
    let run = &mut description.run;
    schema.each_row("SELECT pid, command FROM {info_process} LIMIT 1", |row| {
        run.pid = unsigned(row, 0)? as u32;
        run.command = text(row, 1)?.split_whitespace().map(str::to_owned).collect();
        Ok(())
    })?;
    schema.each_row("SELECT hostname FROM {info_node} LIMIT 1", |row| {
        run.host = text(row, 0)?;
        Ok(())
    })?;
    schema.each_row("SELECT id, logical_index, name, extdata FROM {info_agent}", |row| {
        let mut agent: Agent = serde_json::from_str(&text(row, 3)?).unwrap_or_default();
        (agent.logical_node_id, agent.name) = (unsigned(row, 1)? as u32, text(row, 2)?);
        description.agents.insert(unsigned(row, 0)?, agent);
        Ok(())
    })?;
    let code_objects = "SELECT id, agent_id, uri, load_base, load_size, load_delta \
                        FROM {info_code_object} WHERE id != 0";
    schema.each_row(code_objects, |row| {
        let loaded = LoadedCode {
            agent: unsigned(row, 1)?,
            uri: text(row, 2)?,
            load_base: unsigned(row, 3)?,
            load_size: unsigned(row, 4)?,
            load_delta: unsigned(row, 5)?,
        };
        description.code_objects.insert(unsigned(row, 0)?, loaded);
        Ok(())
    })?;
    let symbols = "SELECT id, coalesce(nullif(kernel_name, ''), display_name), code_object_id, \
                   iif(json_valid(extdata), extdata ->> '$.kernel_address.handle', 0), \
                   arch_vgpr_count, accum_vgpr_count, sgpr_count FROM {info_kernel_symbol}";
    schema.each_row(symbols, |row| {
        let symbol = Symbol {
            name: text(row, 1)?,
            code_object: unsigned(row, 2)?,
            address: unsigned(row, 3)?,
            registers: [row.get(4)?, row.get(5)?, row.get(6)?],
        };
        description.symbols.insert(unsigned(row, 0)?, symbol);
        Ok(())
    })?;
    if schema.has("pmc_event") && schema.has("info_pmc") && schema.has("kernel_dispatch") {
        let (agent, dispatches) =
            (schema.track_column("agent_id"), schema.on_track("kernel_dispatch"));
        let agents = format!(
            "SELECT DISTINCT {agent} FROM {dispatches} WHERE R.event_id IN \
             (SELECT event_id FROM {{pmc_event}} WHERE value > 0 AND pmc_id IN \
             (SELECT id FROM {{info_pmc}} WHERE name = '{VECTOR_INSTRUCTIONS}'))"
        );
        schema.each_row(&agents, |row| {
            description.counts_vector_instructions.insert(unsigned(row, 0)?);
            Ok(())
        })?;
    }
    Ok(description)
}

/// By code object and ELF address, the text and the source of each instruction that was kept.
type Disassembly = HashMap<(u64, u64), (String, String)>;

fn disassembly(schema: &Schema) -> Result<Disassembly, ImportError> {
    let mut lines = HashMap::new();
    let query = "SELECT code_object_id, code_object_offset, instruction, comment \
                 FROM {disassembly_data} WHERE instruction != ''";
    schema.each_row(query, |row| {
        lines.insert((unsigned(row, 0)?, unsigned(row, 1)?), (text(row, 2)?, text(row, 3)?));
        Ok(())
    })?;
    Ok(lines)
}

/// SQLite's integers are signed, and rocprofv3 stores the bits of unsigned ones. Null gives 0.
fn unsigned(row: &Row, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, Option<i64>>(column)?.unwrap_or(0).cast_unsigned())
}

/// Null gives an empty string. The program chose some of these texts, so they need not be UTF-8.
fn text(row: &Row, column: usize) -> rusqlite::Result<String> {
    use rusqlite::types::ValueRef;
    Ok(match row.get_ref(column)? {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Null => String::new(),
    })
}
