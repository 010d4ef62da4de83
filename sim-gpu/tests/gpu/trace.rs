use std::path::PathBuf;

use wavetap_codeobj::CodeObject;
use wavetap_decode::{
    AddressMap, Category, CodeTable, Events, Pc, Program, Timelines, decode, survey,
};
use wavetap_decode_rig::{Library, Listing};
use wavetap_hw::trace::{Plan, Readout, Settings};
use wavetap_isa::Arch;
use wavetap_sim_gpu::{Config, WaveRecord};

use crate::rig::{MATMUL, Rig, kernels};

/// One engine's trace, and what the simulator says that it holds.
struct TracedEngine {
    elf: Vec<u8>,
    base: u64,
    readout: Readout,
    file: Vec<u8>,
    record: Vec<WaveRecord>,
}

/// A wave's place, begin and end, and each instruction's address and time of issue.
type Story = ([u64; 5], Vec<(u64, u64)>);

impl TracedEngine {
    /// Traces the last engine in `settings` during a matrix multiply of size `n`.
    fn matmul(config: Config, settings: Settings, n: u32) -> Self {
        let mut rig = Rig::new(Config { record_waves: true, ..config });
        let code = rig.machine.load(MATMUL).unwrap();
        let trace = rig.start(settings, &code);
        rig.multiply(&code, n);
        let (readout, file) = rig.stop(&trace).pop().unwrap();
        let engine = trace.plan.traced().last().unwrap().se;
        let record = rig.machine.journal().waves(0).filter(|wave| wave.engine == engine);
        Self {
            elf: MATMUL.into(),
            base: code.base,
            readout,
            file,
            record: record.cloned().collect(),
        }
    }

    /// Two kernels that overlap.
    fn varied() -> Self {
        Self::of_kernels(&["varied", "locate"])
    }

    fn of_kernels(names: &[&str]) -> Self {
        let elf = kernels();
        let mut rig = Rig::new(Config { record_waves: true, ..Config::default() });
        let (code, values) = (rig.machine.load(&elf).unwrap(), rig.upload(&[0; 256]));
        let trace = rig.start(Settings::default(), &code);
        for name in names {
            let packet = rig.launch(&code, name, 200, values);
            rig.submit(packet);
        }
        let (readout, file) = rig.stop(&trace).remove(0);
        let record = rig.machine.journal().waves(0).cloned().collect();
        Self { elf, base: code.base, readout, file, record }
    }

    fn all() -> impl Iterator<Item = Self> {
        let full_size = Config { full_size: true, seed: 3, ..Config::default() };
        let far_engine = Settings { se_mask: 1 << 29 | 1, target_cu: 0, ..Settings::default() };
        let two_simds = Settings { simd: 0b1010, ..Settings::default() };
        [
            Self::matmul(Config::default(), Settings::default(), 112),
            Self::matmul(Config::default(), two_simds, 48),
            Self::matmul(full_size, far_engine, 96),
        ]
        .into_iter()
        .chain([Self::varied()])
    }

    fn told_by_simulator(&self) -> Vec<Story> {
        let stories = self.record.iter().map(|wave| {
            let steps = wave.instructions.iter().map(|step| (step.pc - self.base, step.issued));
            let [unit, simd, slot] = [wave.unit, wave.simd, wave.slot].map(u64::from);
            ([wave.begin, unit, simd, slot, wave.end], steps.collect())
        });
        sorted(stories)
    }

    fn decoded(&self) -> (wavetap_decode::Outcome, Timelines, Events) {
        let object = CodeObject::parse(&self.elf).unwrap();
        let text = &object.text()[0];
        let mut program = Program::default();
        program.insert(1, CodeTable::from_machine_code(Arch::GFX942, text.vaddr, text.bytes));
        let mut sinks = <(Timelines, Events)>::default();
        let outcome = decode(&self.file, &program, &AddressMap::default(), &mut sinks).unwrap();
        (outcome, sinks.0, sinks.1)
    }
}

/// Leaves out waves on SIMDs that were not traced.
fn sorted(stories: impl Iterator<Item = Story>) -> Vec<Story> {
    let mut stories: Vec<Story> = stories.filter(|(_, steps)| !steps.is_empty()).collect();
    stories.sort();
    stories
}

/// When a decoded instruction issued. For a wait or `s_endpgm`, that is its last slot.
fn issue_time(category: u8, [time, stall, duration]: [u64; 3]) -> u64 {
    let waits = category == Category::Immed as u8 || category == Category::Message as u8;
    if waits { time + duration - 4 } else { time + stall }
}

fn assert_same(decoded: &[Story], recorded: &[Story]) {
    assert!(recorded.len() >= 4);
    assert_eq!(decoded.len(), recorded.len());
    for (decoded, recorded) in decoded.iter().zip(recorded) {
        assert_eq!((decoded.0, decoded.1.len()), (recorded.0, recorded.1.len()));
        assert_eq!(decoded.1.iter().zip(&recorded.1).find(|(a, b)| a != b), None);
    }
}

#[test]
fn the_decoded_trace_equals_the_simulators_own_record() {
    for run in TracedEngine::all().chain([TracedEngine::of_kernels(&["skipping"])]) {
        let (outcome, timelines, _) = run.decoded();
        assert!(outcome.is_complete(), "{outcome:?}");
        let stories = timelines.waves.iter().map(|timeline| {
            let (wave, place) = (timeline.wave, timeline.wave.place);
            let steps = timeline.instructions.iter();
            let steps = steps.map(|step| {
                let times = [step.time, step.stall, step.duration];
                (step.site.unwrap().pc.address, issue_time(step.category as u8, times))
            });
            (
                [wave.begin, place.cu.into(), place.simd.into(), place.slot.into(), wave.end],
                steps.collect(),
            )
        });
        assert_same(&sorted(stories), &run.told_by_simulator());
    }
}

#[test]
#[ignore = "needs AMD's decoder: set WAVETAP_PEER"]
fn amds_decoder_reads_the_same_waves() {
    let peer = PathBuf::from(std::env::var_os("WAVETAP_PEER").expect("WAVETAP_PEER is set"));
    let peer = Library::open(&peer).unwrap();
    for run in TracedEngine::all() {
        let object = CodeObject::parse(&run.elf).unwrap();
        let (text, mut listing) = (&object.text()[0], Listing::default());
        for (address, line) in Arch::GFX942.instructions(text.bytes, text.vaddr) {
            listing.insert(Pc { code_object: 1, address }, line.size() as u32, line.to_string());
        }
        let transcript = peer.transcript(&run.file, &listing);
        let stories = transcript.waves().map(|wave| {
            let [unit, simd, slot] = wave.place.map(u64::from);
            let steps = wave.instructions.iter();
            let steps = steps.map(|step| {
                let times = [
                    step.time as u64,
                    u64::from(step.category_and_stall >> 8),
                    step.duration as u64,
                ];
                (step.pc.address, issue_time(step.category_and_stall as u8, times))
            });
            ([wave.begin as u64, unit, simd, slot, wave.end as u64], steps.collect())
        });
        assert_same(&sorted(stories), &run.told_by_simulator());
    }
}

#[test]
fn a_trace_holds_the_whole_engines_waves_the_clocks_and_the_kernels_markers() {
    let run = TracedEngine::varied();
    let (outcome, _, events) = run.decoded();
    assert_eq!(outcome.realtime_hz, Some(100_000_000));
    let [start, end] = events.realtime[..] else { panic!("{:?}", events.realtime) };
    assert!((end.time - start.time).abs_diff(21 * (end.ticks - start.ticks)) < 21);

    let starts = events.occupancy.iter().filter(|event| event.start);
    assert_eq!(2 * starts.clone().count(), events.occupancy.len());
    assert!(starts.clone().count() > run.record.len());
    assert!(!events.shader_data.is_empty());
    assert!(events.shader_data.iter().all(|marker| marker.value == 0x1234));
}

#[test]
fn the_same_seed_gives_the_same_bytes_and_another_seed_other_times() {
    let file = |seed| {
        TracedEngine::matmul(Config { seed, ..Config::default() }, Settings::default(), 32).file
    };
    assert!(file(1) == file(1) && file(1) != file(2));
}

#[test]
fn a_fused_off_unit_or_an_occupancy_trace_gives_waves_and_no_instructions() {
    let fused = Config { faults: "fused-unit=1".parse().unwrap(), ..Config::default() };
    let occupancy = Settings { occupancy_only: true, ..Settings::default() };
    for (config, settings) in [(fused, Settings::default()), (Config::default(), occupancy)] {
        let found = survey(&TracedEngine::matmul(config, settings, 32).file).unwrap();
        assert!(found.waves_started > 0 && !found.has_instructions);
    }
}

#[test]
fn a_full_buffer_keeps_the_start_of_the_trace() {
    let small =
        Settings { buffer_size: Plan::buffer_size_for(1, 128 << 10), ..Settings::default() };
    let [cut, whole] =
        [small, Settings::default()].map(|it| TracedEngine::matmul(Config::default(), it, 128));
    assert!(cut.readout.full && !whole.readout.full);
    assert_eq!(cut.readout.length, (128 << 10) - 32);
    let [cut, whole] = [cut, whole].map(|run| run.decoded().0);
    assert!(cut.unfinished_waves > 0 && whole.is_complete());
    assert!((10_000..whole.instructions).contains(&(cut.instructions - cut.unresolved)));
}

#[test]
fn injected_damage_shows_as_it_would_on_hardware() {
    let run = |faults: &str| {
        let config = Config { faults: faults.parse().unwrap(), ..Config::default() };
        TracedEngine::matmul(config, Settings::default(), 48)
    };
    assert_eq!(run("lost-data").decoded().0.packet_losses, 1);
    assert!(run("lost-data=2").decoded().0.is_complete());
    assert!(run("write-error").readout.write_error);
    let padded = run("write-pointer");
    assert!(padded.readout.length > 1 << 20 && survey(&padded.file).unwrap().padding_only);
}
