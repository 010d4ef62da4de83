//! The dispatches, counters, ranges and PC samples of one process.

use std::collections::HashMap;

use rusqlite::Row;
use wavetap_capture::{DispatchTime, Shortfall};
use wavetap_isa::parse_integer;

use super::schema::Schema;
use super::{text, unsigned};
use crate::ImportError;
use crate::rocprofv3::description::{Launch, Records, Sample};
use crate::rocprofv3::{WaveState, range_of_call};

/// Counters are tied to a dispatch by its event, and neither table has an index on that. So both
/// are read in the order of events, side by side.
pub(super) fn add_dispatches(schema: &Schema, records: &mut Records) -> Result<(), ImportError> {
    let mut names = HashMap::new();
    schema.each_row("SELECT id, name FROM {info_pmc}", |row| {
        names.insert(unsigned(row, 0)?, text(row, 1)?);
        Ok(())
    })?;
    let unstreamed =
        if schema.has_column("pmc_event", "sample_id") { "AND sample_id IS NULL" } else { "" };
    let query = format!(
        "SELECT event_id, pmc_id, value FROM {{pmc_event}} \
         WHERE event_id IS NOT NULL AND value IS NOT NULL {unstreamed} ORDER BY event_id, id"
    );
    let no_rows = || "SELECT 0, 0, 0 WHERE false".to_owned();
    let mut statement =
        schema.connection.prepare(&schema.expand(&query).unwrap_or_else(no_rows))?;
    let counter = |row: &Row| Ok((row.get::<_, i64>(0)?, unsigned(row, 1)?, row.get::<_, f64>(2)?));
    let mut counters = statement.query_map([], counter)?;
    let mut next_counter = counters.next().transpose()?;

    let (mut values, mut process) = (Vec::new(), None);
    schema.each_row(&dispatch_query(schema, next_counter.is_some()), |row| {
        let (event, pid) = (row.get::<_, Option<i64>>(15)?, unsigned(row, 16)?);
        if *process.get_or_insert(pid) != pid {
            let problem = "one set of its tables has the dispatches of several processes";
            return Err(ImportError::Database(problem.into()));
        }
        values.clear();
        while let Some((counted, id, value)) = next_counter.filter(|next| Some(next.0) <= event) {
            if Some(counted) == event {
                let unnamed = || ImportError::Database(format!("counter {id} has no name").into());
                values.push((names.get(&id).ok_or_else(unnamed)?.as_str(), value));
            }
            next_counter = counters.next().transpose()?;
        }
        let mut launch = launch(row)?;
        if !values.is_empty() {
            launch.time.is_disturbed = true;
            records.add_reading(&launch, &values)?;
        }
        records.add_time(&launch)
    })?;

    if !unstreamed.is_empty() {
        schema.each_row("SELECT 1 FROM {pmc_event} WHERE sample_id IS NOT NULL LIMIT 1", |_| {
            records.process.shortfalls.push(Shortfall::StreamedCounters);
            Ok(())
        })?;
    }
    Ok(())
}

fn dispatch_query(schema: &Schema, has_counters: bool) -> String {
    let [agent, queue, thread, process] =
        ["agent_id", "queue_id", "tid", "pid"].map(|column| schema.track_column(column));
    let [start, end] = ["start", "end"].map(|column| schema.timestamp("kernel_dispatch", column));
    let dispatches = schema.on_track("kernel_dispatch");
    let order = if has_counters { "R.event_id" } else { "R.id" };
    format!(
        "SELECT {agent}, R.kernel_id, R.dispatch_id, {queue}, {thread}, {start}, {end}, \
         R.grid_size_x, R.grid_size_y, R.grid_size_z, \
         R.workgroup_size_x, R.workgroup_size_y, R.workgroup_size_z, \
         R.group_segment_size, R.private_segment_size, R.event_id, {process} \
         FROM {dispatches} ORDER BY {order}"
    )
}

fn launch(row: &Row) -> rusqlite::Result<Launch> {
    let small = |column| row.get::<_, Option<u32>>(column).map(Option::unwrap_or_default);
    let time = DispatchTime {
        id: unsigned(row, 2)?,
        queue: unsigned(row, 3)?,
        thread: unsigned(row, 4)? as u32,
        start_ns: unsigned(row, 5)?,
        end_ns: unsigned(row, 6)?,
        grid: [small(7)?, small(8)?, small(9)?],
        workgroup: [small(10)?, small(11)?, small(12)?],
        lds_bytes: small(13)?,
        scratch_bytes: small(14)?,
        ..DispatchTime::default()
    };
    Ok(Launch { agent: unsigned(row, 0)?, symbol: unsigned(row, 1)?, time })
}

/// A range is a region and a mark is a sample, among those of every other API call.
pub(super) fn add_ranges(schema: &Schema, records: &mut Records) -> Result<(), ImportError> {
    for (table, start, end) in [("region", "start", "end"), ("sample", "timestamp", "timestamp")] {
        let [start, end] = [start, end].map(|column| schema.timestamp(table, column));
        let (rows, thread) = (schema.on_track(table), schema.own_or_track_column(table, "tid"));
        let call = if schema.has_column(table, "name_id") {
            "(SELECT string FROM {string} WHERE id = R.name_id)"
        } else {
            "'roctxMarkA'"
        };
        let categories = schema.marker_categories();
        let query = format!(
            "SELECT {call}, iif(json_valid(E.extdata), E.extdata ->> '$.message', NULL), \
             {thread}, {start}, {end} FROM {rows} JOIN {{event}} E ON E.id = R.event_id \
             WHERE E.category_id IN ({categories})"
        );
        schema.each_row(&query, |row| {
            let (thread, span_ns) =
                (unsigned(row, 2)? as u32, [unsigned(row, 3)?, unsigned(row, 4)?]);
            match range_of_call(&text(row, 0)?, &text(row, 1)?, thread, span_ns) {
                Some(range) => records.process.add_range(range),
                None => Ok(()),
            }
        })?;
    }
    Ok(())
}

pub(super) fn add_samples(schema: &Schema, records: &mut Records) -> Result<(), ImportError> {
    let query = "SELECT timestamp, dispatch_id, code_object_id, code_object_offset, exec_mask, \
                 wave_issued, inst_type, stall_reason FROM {gpu_pc_sample}";
    schema.each_row(query, |row| {
        let name = |names: &[&'static str], column| -> rusqlite::Result<&str> {
            Ok(names.get(unsigned(row, column)? as usize).unwrap_or(&WaveState::UNKNOWN))
        };
        let state = match row.get::<_, Option<bool>>(5)? {
            Some(true) => Some(WaveState::Issued(name(&WaveState::INSTRUCTION_TYPES, 6)?)),
            Some(false) => Some(WaveState::Stalled(name(&WaveState::STALL_REASONS, 7)?)),
            None => None,
        };
        records.add_sample(Sample {
            timestamp: unsigned(row, 0)?,
            dispatch: row.get::<_, Option<i64>>(1)?.map(i64::cast_unsigned),
            code_object: unsigned(row, 2)?,
            vaddr: unsigned(row, 3)?,
            exec_mask: exec_mask(&text(row, 4)?)?,
            state,
        });
        Ok(())
    })
}

/// A mask does not fit a signed integer, so the schema stores it as text.
fn exec_mask(text: &str) -> Result<Option<u64>, ImportError> {
    if text.is_empty() {
        return Ok(None);
    }
    // SQLite's integers have a sign, so a mask with the highest lane may be negative.
    let mask = parse_integer(text).or_else(|_| parse_integer(text).map(i64::cast_unsigned));
    let problem = || format!("a PC sample's exec_mask {text:?} is not a whole number of 64 bits");
    mask.map(Some).map_err(|_| ImportError::Database(problem().into()))
}
