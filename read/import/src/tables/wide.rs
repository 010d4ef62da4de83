//! rocprof-compute's `pmc_perf.csv`: one row for each dispatch, and one column for each counter.

use std::collections::{HashMap, HashSet};

use wavetap_capture::{Counts, Shortfall, VECTOR_INSTRUCTIONS};
use wavetap_hw::counters::Block;

use super::Sheet;
use super::launch::LaunchColumns;
use super::processes::{ProcessColumns, Processes};
use crate::ImportError;
use crate::rocprofv3::activity;

/// Columns that are neither counters nor part of a launch. Joining the passes repeats some of them
/// as `Wave_Size_1` and so on.
const OTHER_COLUMNS: [&str; 11] = [
    "wavesize",
    "correlationid",
    "xccindex",
    "pid",
    "guid",
    "queueindex",
    "node",
    "index",
    "unnamed",
    "sig",
    "obj",
];

/// The columns of one counter. There are several if it has one for each instance, as `TCC_HIT[0]`.
struct Counter {
    name: String,
    columns: Vec<usize>,
}

pub(super) fn read(mut sheet: Sheet, processes: &mut Processes) -> Result<(), ImportError> {
    let dispatch = sheet.required("Dispatch_ID")?;
    let (columns, process_columns) = (LaunchColumns::of(&sheet)?, ProcessColumns::of(&sheet));
    if let Some(heading) = sheet.headings().find(|heading| is_retyped_counter(heading)) {
        let problem = format!(
            "the heading {heading:?} seems to be a counter's name that was retyped; \
             write such names in capitals and with underscores, as in SQ_WAVES"
        );
        return Err(sheet.header_error(problem).into());
    }
    let counters = counters(&sheet, &columns);
    let counts_vector_instructions = gpus_that_count_vector_instructions(&sheet, &columns)?;
    let mut seen = HashSet::new();
    while sheet.advance()? {
        if sheet.text(columns.name).is_empty() || sheet.text(dispatch).is_empty() {
            return Err(sheet
                .error("it names no dispatch; if it is a row of totals, remove it")
                .into());
        }
        let position = processes.position(&sheet, &process_columns)?;
        let owner = &mut processes.all[position];
        let time = columns.read_counted(&sheet, &mut owner.process)?;
        let mut counts = Counts { gpu: time.gpu, ..Counts::default() };
        if !seen.insert((position, time.gpu, time.id)) {
            counts.shortfalls.push(Shortfall::Doubled { what: format!("dispatch {}", time.id) });
        }
        let mut values = Vec::new();
        for counter in &counters {
            let mut sum = None;
            for &column in &counter.columns {
                if let Some(value) = sheet.real(column)? {
                    sum = Some(sum.unwrap_or(0.0) + value);
                }
            }
            // A pass that missed the dispatch leaves its cells empty.
            values.extend(sum.map(|sum| (counter.name.as_str(), sum)));
        }
        let counter_works = counts_vector_instructions.contains(&time.gpu);
        let activity = activity(columns.has_empty_grid(&time), counter_works);
        owner.process.add_reading(&time, counts, values, activity)?;
        owner.counted.push(time);
    }
    Ok(())
}

fn counters(sheet: &Sheet, launch: &LaunchColumns) -> Vec<Counter> {
    let launch_columns = launch.all();
    let (mut counters, mut positions) = (Vec::<Counter>::new(), HashMap::new());
    for (column, heading) in sheet.headings().enumerate() {
        if launch_columns.contains(&column) || !is_counter(&heading) {
            continue;
        }
        let name = heading.split_once('[').map_or(&*heading, |(name, _)| name);
        // The sum of the instances and a column of that very name would be the same count twice.
        let (position, has_instances) =
            *positions.entry(name.to_owned()).or_insert((counters.len(), name != heading));
        if position == counters.len() {
            counters.push(Counter { name: name.to_owned(), columns: vec![column] });
        } else if has_instances && name != heading {
            counters[position].columns.push(column);
        }
    }
    counters
}

fn is_counter(heading: &str) -> bool {
    let letters: String = heading.chars().filter(char::is_ascii_alphabetic).collect();
    let is_identifier = heading.chars().all(|c| c.is_ascii_alphanumeric() || "_[]".contains(c));
    // Counters are written as `SQ_WAVES` or as `FetchSize`, and a note in a spreadsheet is not.
    let capitals = letters.chars().filter(char::is_ascii_uppercase).count();
    is_identifier && capitals > 1 && !OTHER_COLUMNS.contains(&letters.to_lowercase().as_str())
}

/// Such a column, as `SQ WAVES` or `sq_waves`, would be taken for a note, and its counts left out.
fn is_retyped_counter(heading: &str) -> bool {
    let mended = heading.to_ascii_uppercase().replace([' ', '-'], "_");
    let Some((block, _)) = mended.split_once('_') else { return false };
    Block::from_name(block).is_some() && is_counter(&mended) && !is_counter(heading)
}

/// Takes a pass of its own through the table.
fn gpus_that_count_vector_instructions(
    sheet: &Sheet,
    columns: &LaunchColumns,
) -> Result<HashSet<u32>, ImportError> {
    let mut gpus = HashSet::new();
    if let Some((column, mut rows)) = sheet.column(VECTOR_INSTRUCTIONS).zip(sheet.reopen()) {
        while rows.advance()? {
            if rows.real(column)?.is_some_and(|count| count > 0.0) {
                gpus.insert(columns.gpu(&rows));
            }
        }
    }
    Ok(gpus)
}
