//! Kernels with known trip counts and planted costs, built by clang and run on the simulator.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use wavetap_analysis::diff::{Diff, Side, Verdict};
use wavetap_analysis::{
    Barriers, CostKind, FlatProfile, Hotspots, LineCost, Options, Row, Summary, Waves,
};
use wavetap_capture::{Capture, Run, Status};
use wavetap_hw::aql::{BARRIER, SYSTEM_FENCES};
use wavetap_session::{Deadlines, MemoryOutput, Session, When};
use wavetap_sim::{Config, Hardware, Runtime};
use wavetap_testkit::build;

use crate::{measure, measure_with, summarize};

const SOURCE: &str = include_str!("planted.hip");
const WORKGROUPS: u32 = 8;

/// Builds the kernels with `preamble` before them, and launches each of `kernels` once.
fn record(preamble: &str, kernels: &[&str], passes: u64, when: When) -> Capture {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("planted-{}", preamble.len()));
    let draft = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(&draft, format!("{preamble}{SOURCE}")).unwrap();
    fs::create_dir_all(&path).unwrap();
    draft.persist(path.join("planted.hip")).unwrap();
    let elf = fs::read(build::code_object(path.join("planted.hip"), "gfx942")).unwrap();

    let output = Arc::new(MemoryOutput::default());
    let run = Run { simulated: true, ..Run::default() };
    let session = Arc::new(Session::new(run, output.clone(), Deadlines::default()));
    session
        .start(
            session
                .create_context(wavetap_session::Options { when, ..Default::default() })
                .unwrap(),
        )
        .unwrap();
    let runtime = Runtime::init(&session, &Hardware::new(&Config::default(), 1));
    let (module, queue) = (runtime.load(0, &elf).unwrap(), runtime.create_queue(0).unwrap());
    for name in kernels {
        let (arguments, done) = runtime.hardware().with(|machine| {
            let [data, arguments] = [1 << 20, 512].map(|bytes| machine.allocate(bytes).unwrap());
            machine.write(arguments, [data, passes].map(u64::to_le_bytes).as_flattened()).unwrap();
            (arguments, machine.create_signal(1).unwrap())
        });
        let packet =
            module.kernel(name).unwrap().dispatch([256 * WORKGROUPS, 1, 1], [256, 1, 1], arguments);
        let packet = packet.with_header_bits(BARRIER | SYSTEM_FENCES).with_completion_signal(done);
        runtime.submit(queue, &[packet]).unwrap();
        runtime.wait(done).unwrap();
    }
    runtime.shut_down();
    Capture::from_bytes(output.bytes()).unwrap()
}

fn trace(kernel: &str, passes: u64) -> Capture {
    record("", &[kernel], passes, When::Dispatches(Default::default()))
}

/// How a source that ends at the line marked with `comment` ends.
fn line_of(comment: &str, lines_before: usize) -> String {
    let index = SOURCE.lines().position(|line| line.ends_with(comment)).unwrap();
    format!("planted.hip:{}", index + 1 + lines_before)
}

#[test]
fn nested_loops_have_their_trip_counts() {
    let capture = trace("nested", 5);
    let (summaries, overview) = summarize(&capture);
    let (summary, waves) = (&summaries[0], summaries[0].coverage.wave_counts.waves);
    let loops: Vec<_> =
        summary.outline.loops.iter().map(|l| (l.depth, l.entries, l.iterations)).collect();
    assert_eq!(loops, [(1, waves, waves * 5), (2, waves * 5, waves * 35)]);

    assert!(summary.outline.loops[1].source().ends_with(&line_of("// inner", 0)));
    let [outer, inner] = [0, 1].map(|index| summary.outline.loops[index].pass_cycles.unwrap());
    assert_eq!((outer.samples, inner.samples), (waves * 4, waves * 30));
    assert!(outer.median > 7.0 * inner.min && outer.median < 12.0 * inner.median);
    let text = summary.sentences(&overview).join(" ");
    assert!(text.contains(&format!("Traced {waves} of 32 waves")), "{text}");
}

#[test]
fn the_slow_load_gets_the_stall_and_is_the_place_of_the_largest_cost() {
    let capture = trace("slow_load", 20);
    let (summaries, _) = summarize(&capture);
    let wait = &summaries[0].waits[0];
    let cause = &wait.causes[0];
    assert!(cause.location.op().unwrap().mnemonic().starts_with("global_load"));
    assert!(cause.location.source().ends_with(&line_of("// slow", 0)));
    assert!(cause.stall * 10 > wait.stall * 9 && summaries[0].profile.share(cause.stall) > 0.5);
    let largest = &summaries[0].account.costs[0];
    assert_eq!(largest.kind, CostKind::MemoryWait);
    assert!(
        largest.place(&summaries[0].profile.kernel).unwrap().text.contains(&line_of("// slow", 0))
    );
}

#[test]
fn the_wave_with_more_work_comes_last_to_the_barrier() {
    let capture = trace("straggler", 4);
    let (((hotspots, barriers), mut waves), _) = measure::<((Hotspots, Barriers), Waves)>(&capture);
    let [barrier] = &barriers.of(&hotspots.finish()[0])[..] else { panic!("one barrier") };
    let (last, waves) = (barrier.last.unwrap(), waves.drain().flatten().collect::<Vec<_>>());
    assert_eq!(barrier.releases, waves.len() as u64 / 4);
    let named = waves.iter().find(|row| (row.engine, row.wave.place) == (last.engine, last.place));
    assert_eq!(
        named.unwrap().wave.instructions,
        waves.iter().map(|row| row.wave.instructions).max().unwrap()
    );
}

#[test]
fn a_shared_function_is_charged_to_the_kernel_that_called_it() {
    let capture = record("", &["calls_once", "calls_often"], 60, When::Always);
    let (summaries, overview) = summarize(&capture);
    assert_eq!((overview.status(), overview.traces.len()), (Status::Complete, 2));
    for (summary, calls) in summaries.iter().zip([60, 1]) {
        let helper = Row::functions(&summary.profile.rows).find(|f| f.name() == "helper(float)");
        assert_eq!(
            helper.unwrap().instructions()[0].1.hits,
            calls * summary.coverage.wave_counts.waves
        );
    }
    let found = &summaries[0].outline.loops[0];
    assert_eq!(found.iterations, found.entries * 60, "a call must not end its caller's loop");

    let options = Options { kernel: "once".parse().ok(), ..Options::default() };
    let profiles = measure_with::<Hotspots>(&capture, options).0.finish();
    assert_eq!(profiles.iter().map(|p| p.total).collect::<Vec<_>>(), [summaries[1].profile.total]);
}

fn diff(before: &Capture, after: &Capture) -> Diff {
    let sides = [summarize(before), summarize(after)];
    let [before, after] =
        sides.each_ref().map(|(summaries, overview)| Side::new(overview, summaries));
    Diff::new(before, after)
}

#[test]
fn diff_finds_a_slowdown_although_addresses_and_lines_moved() {
    // There are enough passes to outweigh the first load, which misses every cache.
    let before = trace("nested", 100);
    let after = record(
        "#define EXTRA_STEPS 6\n\n\n",
        &["nested"],
        100,
        When::Dispatches(Default::default()),
    );
    let slower = diff(&before, &after);
    let (kernel, gate) = slower.worst().unwrap();
    assert!(gate.change > 0.3 && kernel.verdict == Some(Verdict::Slower), "{gate:?}");
    let kernel = &kernel.explanation;
    assert!(kernel.loops.iter().all(|found| found.start.iter().all(Option::is_some)));
    let line = &kernel.lines[0];
    assert!(line.source.ends_with(&line_of("// slowdown", 3)), "{:?}", kernel.lines);
    let added = kernel.instructions.iter().filter(|change| change.vaddr[0].is_none());
    let (planted, others): (Vec<_>, Vec<_>) = added.partition(|new| new.source == line.source);
    assert!(planted.len() == 6 && others.len() <= 2, "{planted:?} {others:?}");
    assert!(diff(&after, &before).worst().unwrap().1.change < 0.0);
}

#[test]
fn diff_calls_more_passes_slower_and_does_not_take_other_kernels_for_the_same() {
    let short = trace("nested", 40);
    let longer = diff(&short, &trace("nested", 120));
    let (kernel, gate) = longer.worst().unwrap();
    assert!(gate.change > 1.0 && kernel.exceeds(0.05), "{gate:?}");
    let outer = &kernel.explanation.loops[0];
    assert_eq!(outer.iterations_per_wave, [Some(40.0), Some(120.0)]);
    let growth = |pair: Option<[f64; 2]>| pair.unwrap()[1] - pair.unwrap()[0];
    let explained = growth(outer.duration_cycles) / growth(kernel.duration_cycles);
    assert!((0.9..1.1).contains(&explained), "{explained}");

    let unrelated = diff(&short, &trace("slow_load", 20));
    assert!(unrelated.kernels.is_empty() && unrelated.obstacles[0].contains("no kernel in common"));
}

#[test]
fn a_trace_of_the_whole_gpu_gives_each_dispatch_its_own_duration() {
    let capture = record("", &["nested", "calls_once", "nested", "nested"], 60, When::Always);
    let duration = |capture: &Capture| summarize(capture).0[0].residency.duration.unwrap();
    let (together, alone) = (duration(&capture), duration(&trace("nested", 60)));
    assert_eq!((together.samples, alone.samples), (3, 1));
    assert!((0.7..1.3).contains(&(together.median / alone.median)), "{together:?} {alone:?}");
}

#[test]
fn a_cost_in_a_called_function_is_named_by_it() {
    let (summaries, _) = summarize(&trace("calls_often", 50));
    let Summary { profile, account, .. } = &summaries[0];
    let lines = LineCost::all(profile, account, &FlatProfile::default());
    assert_eq!(lines.iter().map(|line| line.cycles).sum::<u64>(), profile.cycles());
    let called = lines.iter().find(|line| line.function.is_some()).unwrap();
    let place = profile.kernel.place(called.location.as_ref().unwrap());
    assert!(place.starts_with("planted.hip:") && place.ends_with(", in helper"), "{place}");
}

#[test]
fn a_loop_in_assembly_is_named_by_its_label() {
    let (summaries, overview) = summarize(&trace("labelled", 100));
    let text = summaries[0].sentences(&overview).join(" ");
    assert!(text.contains("label_LoopBeginL): "), "{text}");
    let pauses = summaries[0].account.cost(CostKind::Nop).unwrap();
    assert_eq!(pauses.charges[0].location.label(), Some("label_LoopBeginL"));
}

#[test]
fn an_indexed_array_costs_scratch_time() {
    let (summaries, _) = summarize(&trace("indexed_array", 40));
    let Summary { account, spills, .. } = &summaries[0];
    assert_eq!(account.costs[0].kind, CostKind::Scratch);
    assert!(spills.scratch_bytes >= Some(1024) && spills.loads_per_wave == 40.0, "{spills:?}");
}
