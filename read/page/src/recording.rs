//! Writes all that the page holds of one recording.

use std::io;

use serde::Serialize;
use serde_json::Value;
use wavetap_analysis::{KernelId, Reader};
use wavetap_capture::Shortfall;
use wavetap_export::source_files::SourceFiles;
use wavetap_report::{AllViews, Error, ListedKernel, View, ViewSink};

use crate::blocks::Blocks;
use crate::sources::{NumberedFile, Sources};
use crate::timeline::{TimelineWriter, Timelines};

/// What the page says of a wave at fault. Its registers and its LDS hold the program's data.
const FAULT_WAVE_FIELDS: [&str; 5] = ["gpu", "dispatch", "workgroup", "wave_in_group", "exec"];

#[derive(Serialize)]
struct RecordingData<Verdict> {
    #[serde(flatten)]
    verdict: Verdict,
    command: Option<String>,
    timeline_note: Option<String>,
    kernels: Vec<KernelEntry>,
}

#[derive(Serialize)]
struct KernelEntry {
    id: Option<KernelId>,
    kernel: Option<String>,
    title: String,
    files: Vec<NumberedFile>,
}

/// Puts each view into a block named after it.
struct ViewBlocks<'b, 'a> {
    blocks: &'b mut Blocks<'a>,
    side: &'static str,
}

/// The ids of the recording's blocks begin with `side`. Returns why it is not complete, if it is not.
pub fn write(
    blocks: &mut Blocks,
    reader: &Reader,
    side: &'static str,
) -> Result<Vec<Shortfall>, Error> {
    let mut timelines = TimelineWriter::new(side);
    let mut views = AllViews::read::<Timelines>(reader, |capture, trace, gathered| {
        timelines.add_trace(blocks, capture, trace, gathered)
    })?;
    for run in &views.overview().inputs {
        blocks.disclosure().begin_process(run);
    }

    // The files that ran come first, so that they get the plainest names.
    let mut sources = Sources::default();
    let mut kernels = Vec::new();
    for ListedKernel { key, instructions } in views.kernels() {
        kernels.push(KernelEntry {
            title: match &key {
                Some(key) => views.overview().titles.title(key),
                None => "The whole GPU".to_owned(),
            },
            files: sources.add_kernel(&instructions, blocks.disclosure()),
            id: key.as_ref().and_then(|key| key.id),
            kernel: key.map(|key| key.name),
        });
    }
    let first_process = views.overview().inputs.first();
    let run = RecordingData {
        verdict: views.verdict(),
        command: first_process.and_then(|run| blocks.disclosure().command(run)),
        timeline_note: timelines.note(),
        kernels,
    };
    blocks.write_json(&format!("{side}-run"), &run)?;
    blocks.write_json(&format!("{side}-files"), &sources.files)?;
    timelines.finish(blocks)?;

    let mut sink = ViewBlocks { blocks, side };
    views.write(&mut sink)?;
    if let Some(fault) = &mut views.fault {
        withhold_program_data(fault);
        sink.view(View::Fault, fault)?;
    }
    Ok(views.shortfalls)
}

impl ViewSink for ViewBlocks<'_, '_> {
    fn view(&mut self, view: View, json: &impl Serialize) -> io::Result<()> {
        self.blocks.write_json(&format!("{}-{}", self.side, view.name()), json)
    }

    fn source_files(&mut self) -> &mut SourceFiles {
        &mut self.blocks.disclosure().sources
    }
}

fn withhold_program_data(fault: &mut Value) {
    fn items<'a>(object: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
        object.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
    }
    for process in items(fault, "processes") {
        for site in items(process, "sites") {
            for wave in items(site, "waves").filter_map(Value::as_object_mut) {
                wave.retain(|field, _| FAULT_WAVE_FIELDS.contains(&field.as_str()));
            }
        }
    }
}
