//! Calls AMD's aqlprofile library in the Debian root, through `aqlprofile.cpp`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;
use wavetap_hw::Topology;
use wavetap_hw::counters::{Accumulate, Block, Event};
use wavetap_hw::trace::{Buffers, Marker, Settings};
use wavetap_testkit::debian::{self, Root};
use wavetap_testkit::{build, run};

pub struct Library {
    root: Root,
    program: PathBuf,
}

/// One line of the program's input.
pub struct Request(String);

/// What the library made of a request that it accepted.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub streams: BTreeMap<String, Stream>,
    /// For a trace, what the library read out of each traced engine.
    pub engines: Vec<EngineData>,
    /// For counters, whether the library says that the GPU has every event. It builds the streams
    /// either way.
    pub has_events: bool,
    /// For counters, each value that the library reported.
    pub values: Vec<CounterValue>,
}

#[derive(Debug, Deserialize)]
pub struct Stream {
    pub address: u64,
    /// The AQL packet that runs the stream.
    pub packet: Vec<u8>,
    pub dwords: Vec<u32>,
}

#[derive(Debug, Deserialize)]
pub struct EngineData {
    pub se: u32,
    /// On gfx9 this includes the header word.
    pub size: u64,
    pub first_word: u64,
}

#[derive(Debug, Deserialize)]
pub struct CounterValue {
    /// As [`event_numbers`] gives it.
    pub event: [u64; 4],
    /// Where the library read it in the output buffer.
    pub offset: u64,
}

impl Library {
    /// `None` after reporting the running test as left out.
    pub fn find() -> Self {
        let source = "xtask/src/packets/tests/aqlprofile.cpp";
        let program = build::debian_cpp(source, &["-lhsa-amd-aqlprofile64"]);
        Self { root: debian::root(), program }
    }

    /// An answer for each request, or `None` where the library refused it.
    ///
    /// Do not ask for traces after counters in one call. The library keeps the first description
    /// of a GPU that it gets, and the one for counters has no clock rate.
    pub fn ask(
        &self,
        gpu: &Topology,
        requests: impl IntoIterator<Item = Request>,
    ) -> Vec<Option<Answer>> {
        let lines: Vec<String> = requests.into_iter().map(|Request(line)| line).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, lines.join("\n")).unwrap();

        let counts = [gpu.xcc_count, gpu.se_count, gpu.sa_per_se, gpu.cu_count];
        let mut command = self.root.command(&self.program);
        command.arg(gpu.target.name).args(counts.map(|count| count.to_string()));
        command.arg(gpu.timestamp_hz.to_string()).arg(file.path());
        let output = run(&mut command).expect(0).stdout;
        let answers: Vec<_> =
            output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(answers.len(), lines.len());
        answers
    }
}

impl Request {
    /// `control` is what the control buffer holds when the library reads the trace out.
    pub fn trace(settings: &Settings, buffers: Buffers, control: &[u32]) -> Self {
        // From `hsa_ven_amd_aqlprofile.h` and `aql_profile_v2.h`.
        const COMPUTE_UNIT_TARGET: u64 = 0;
        const SE_MASK: u64 = 5;
        const SIMD_SELECTION: u64 = 8;
        const OCCUPANCY_MODE: u64 = 9;
        const BUFFER_SIZE: u64 = 10;
        const BUFFER_SIZE_HIGH: u64 = 11;
        const RT_TIMESTAMP: u64 = 12;
        const PERFCOUNTER_MASK: u64 = 240;
        const PERFCOUNTER_CTRL: u64 = 241;
        const PERFCOUNTER_NAME: u64 = 242;
        const ENABLE: u64 = 1;
        const DISABLE: u64 = 2;

        let mut parameters = vec![
            [COMPUTE_UNIT_TARGET, settings.target_cu.into()],
            [SE_MASK, settings.se_mask],
            [SIMD_SELECTION, settings.simd.into()],
            [OCCUPANCY_MODE, settings.occupancy_only.into()],
            [BUFFER_SIZE, settings.buffer_size & 0xffff_ffff],
            [BUFFER_SIZE_HIGH, settings.buffer_size >> 32],
            [RT_TIMESTAMP, if settings.rt_timestamp { ENABLE } else { DISABLE }],
        ];
        if let Some(counters) = &settings.counters {
            parameters.push([PERFCOUNTER_MASK, counters.cu_mask.into()]);
            parameters.push([PERFCOUNTER_CTRL, counters.rate.into()]);
            for &(event, simds) in &counters.events {
                parameters.push([PERFCOUNTER_NAME, (event | simds << 28).into()]);
            }
        }
        let mut numbers = vec![buffers.data, buffers.control, parameters.len() as u64];
        numbers.extend(parameters.concat());
        numbers.extend(control.iter().copied().map(u64::from));
        Self::new("trace", &numbers)
    }

    pub fn marker(marker: Marker) -> Self {
        let numbers = match marker {
            Marker::Load { id, address, size, from_start } => {
                [id, address, size, 0, from_start.into()]
            }
            Marker::Unload { id, from_start } => [id, 0, 0, 1, from_start.into()],
        };
        Self::new("marker", &numbers)
    }

    pub fn counters(events: &[Event], output: u64) -> Self {
        let mut numbers = vec![output];
        numbers.extend(events.iter().flat_map(event_numbers));
        Self::new("counters", &numbers)
    }

    fn new(kind: &str, numbers: &[u64]) -> Self {
        let numbers: Vec<_> = numbers.iter().map(u64::to_string).collect();
        Self(format!("{kind} {}", numbers.join(" ")))
    }
}

/// The block, instance, number and accumulation, as the library's headers number them.
pub fn event_numbers(event: &Event) -> [u64; 4] {
    let block = match event.block {
        Block::Cpc => 0,
        Block::Cpf => 1,
        Block::Grbm => 3,
        Block::Spi => 5,
        Block::Sq => 6,
        Block::Ta => 10,
        Block::Tca => 11,
        Block::Tcc => 12,
        Block::Tcp => 13,
        Block::Td => 14,
        Block::Gcea => 23,
        Block::Gl1a => 26,
        Block::Gl1c => 27,
        Block::Gl2c => 29,
        Block::Sqg => 53,
    };
    let accumulation = match event.accumulate {
        Accumulate::No => 0,
        Accumulate::EveryFourCycles => 1,
        Accumulate::EveryCycle => 2,
    };
    [block, event.instance.into(), event.number.into(), accumulation]
}
