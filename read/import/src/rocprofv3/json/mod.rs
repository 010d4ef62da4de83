//! rocprofv3's `results.json`, plain or gzipped.
//!
//! The file can be far larger than memory, and its records refer to tables that may come before or
//! after them. So it is read twice: first for the tables, and then for one record at a time.

mod contents;
mod walk;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use flate2::read::MultiGzDecoder;
use wavetap_capture::{Bytes, Run, VECTOR_INSTRUCTIONS};

use self::contents::{CounterRecord, SampleRecord, Tables};
use self::walk::{Item, Pass};
use super::description::{Description, LoadedCode, Neighbours, Records, Sample, Symbol};
use super::{Converted, WaveState, range_of_call};
use crate::att::TraceName;
use crate::tables::{ISSUED_PREFIX, STALLED_PREFIX};
use crate::unsupported::GZIP_MAGIC;
use crate::{BYTE_ORDER_MARK, ImportError};

/// Whether the file, once unpacked, begins as a JSON object does.
pub(super) fn is_json(file: &Bytes) -> bool {
    let mut bytes = text_of(file).bytes().take(4096).map_while(Result::ok);
    bytes.find(|byte| !byte.is_ascii_whitespace()) == Some(b'{')
}

pub(super) fn read(file: &Bytes, neighbours: &Neighbours) -> Result<Vec<Converted>, ImportError> {
    let mut all_tables = Vec::<Tables>::new();
    walk::walk(text_of(file), Pass::Tables, &mut |item| {
        if let Item::Process = item {
            all_tables.push(Tables::default());
        } else if let Some(tables) = all_tables.last_mut() {
            tables.add(item);
        }
        Ok(())
    })?;
    if all_tables.is_empty() {
        return Err(ImportError::Foreign);
    }
    let descriptions: Vec<_> = all_tables.iter().map(describe).collect();
    let mut processes = Vec::<ProcessReader>::new();
    walk::walk(text_of(file), Pass::Records, &mut |item| {
        if let Item::Process = item {
            let next = all_tables.get(processes.len()).zip(descriptions.get(processes.len()));
            let (tables, description) = next.ok_or(ImportError::Foreign)?;
            let records = Records::new(description, neighbours)?;
            processes.push(ProcessReader { tables, records, lines: HashMap::new() });
        } else if let Some(process) = processes.last_mut() {
            process.add(item)?;
        }
        Ok(())
    })?;
    processes.into_iter().map(ProcessReader::finish).collect()
}

fn text_of(file: &Bytes) -> BufReader<Box<dyn Read>> {
    let unpacked: Box<dyn Read> = if file.starts_with(GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(file.reader()))
    } else {
        Box::new(file.reader())
    };
    let mut text = BufReader::new(unpacked);
    if text.fill_buf().is_ok_and(|start| start.starts_with(BYTE_ORDER_MARK)) {
        text.consume(BYTE_ORDER_MARK.len());
    }
    text
}

fn describe(tables: &Tables) -> Description {
    let metadata = &tables.metadata;
    let (command, host) = (metadata.command.clone(), metadata.node.hostname.clone());
    let run = Run { pid: metadata.pid, command, host, ..Run::default() };
    let mut description = Description { run, ..Description::default() };
    for agent in &tables.agents {
        description.agents.insert(agent.id.handle, agent.clone());
    }
    // Both lists begin with an empty entry, so that an id is a position.
    for object in tables.code_objects.iter().filter(|object| object.code_object_id != 0) {
        let loaded = LoadedCode {
            agent: object.agent_id.or(object.rocp_agent).unwrap_or_default().handle,
            uri: object.uri.clone(),
            load_base: object.load_base,
            load_size: object.load_size,
            load_delta: object.load_delta as u64,
        };
        description.code_objects.insert(object.code_object_id, loaded);
    }
    for kernel in &tables.kernel_symbols {
        let symbol = Symbol {
            name: kernel.kernel_name.clone(),
            code_object: kernel.code_object_id,
            address: kernel.address(),
            registers: [kernel.arch_vgpr_count, kernel.accum_vgpr_count, kernel.sgpr_count],
        };
        description.symbols.insert(kernel.kernel_id, symbol);
    }
    for &(agent, counter) in &tables.nonzero_counters {
        if tables.counter_names.get(&counter).is_some_and(|name| name == VECTOR_INSTRUCTIONS) {
            description.counts_vector_instructions.insert(agent);
        }
    }
    description
}

/// One process, during the second pass.
struct ProcessReader<'a> {
    tables: &'a Tables,
    records: Records<'a>,
    /// By code object and ELF address, where the tables have a sampled instruction's text.
    lines: HashMap<(u64, u64), usize>,
}

impl ProcessReader<'_> {
    fn add(&mut self, item: Item) -> Result<(), ImportError> {
        match item {
            Item::Dispatch(record) => {
                let mut launch = record.launch();
                launch.time.is_disturbed = self.tables.counted.contains(&launch.time.id);
                self.records.add_time(&launch)
            }
            Item::Counters(record) => self.add_reading(&record),
            Item::Marker(record) => {
                let strings = &self.tables.strings;
                let Some(call) = strings.marker_call(&record) else { return Ok(()) };
                let message = strings.messages.get(&record.correlation_id.internal);
                let (message, thread) = (message.map_or("", String::as_str), record.thread_id);
                let span_ns = [record.start_timestamp, record.end_timestamp];
                match range_of_call(call, message, thread, span_ns) {
                    Some(range) => self.records.process.add_range(range),
                    None => Ok(()),
                }
            }
            Item::Sample(sample) => {
                self.add_sample(&sample);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add_reading(&mut self, record: &CounterRecord) -> Result<(), ImportError> {
        let mut values = Vec::new();
        for value in &record.records {
            let id = value.counter_id.handle;
            let unnamed = || serde::de::Error::custom(format_args!("counter {id} has no name"));
            let name =
                self.tables.counter_names.get(&id).ok_or_else(|| ImportError::Json(unnamed()))?;
            values.push((name.as_str(), value.value));
        }
        let mut launch = record.dispatch_data.launch();
        (launch.time.thread, launch.time.is_disturbed) = (record.thread_id, true);
        self.records.add_reading(&launch, &values)?;
        // Without a kernel trace, the counters have the only times.
        if !self.tables.has_dispatches && launch.time.end_ns != 0 {
            self.records.add_time(&launch)?;
        }
        Ok(())
    }

    fn add_sample(&mut self, SampleRecord { record, inst_index }: &SampleRecord) {
        let (code_object, vaddr) = (record.pc.code_object_id, record.pc.code_object_offset);
        if let Ok(index) = usize::try_from(*inst_index) {
            self.lines.insert((code_object, vaddr), index);
        }
        let state = match record.wave_issued {
            Some(0) => {
                let reason = &record.snapshot.stall_reason;
                Some(WaveState::Stalled(reason.trim_start_matches(STALLED_PREFIX)))
            }
            Some(_) => Some(WaveState::Issued(record.inst_type.trim_start_matches(ISSUED_PREFIX))),
            None => None,
        };
        let (timestamp, dispatch) = (record.timestamp, record.dispatch_id);
        let exec_mask = Some(record.exec_mask);
        self.records.add_sample(Sample {
            timestamp,
            dispatch,
            code_object,
            vaddr,
            exec_mask,
            state,
        });
    }

    fn finish(self) -> Result<Converted, ImportError> {
        let strings = &self.tables.strings;
        let mut converted = self.records.finish(|code_object, vaddr| {
            let index = *self.lines.get(&(code_object, vaddr))?;
            let source = strings.pc_sample_comments.get(index).cloned().unwrap_or_default();
            Some((strings.pc_sample_instructions.get(index)?.clone(), source))
        })?;
        for name in strings.att_filenames.iter().filter_map(|name| TraceName::parse(name)) {
            converted.listed_traces.insert((name.gpu as u32, name.dispatch));
        }
        Ok(converted)
    }
}
