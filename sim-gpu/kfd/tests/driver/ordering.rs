use std::path::Path;
use std::time::{Duration, Instant};

use wavetap_sim_gpu::{Journal, Violation};
use wavetap_testkit::{DEADLINE, Running, Simulator, build};

use crate::{barriers, journal};

/// Runs the tool on eight GPUs, and says whether the program hung.
fn hangs(program: &Path, seed: u64, order: &str) -> (bool, Journal) {
    let simulator = Simulator::new().set("GPUS", 8).set("SEED", seed).tool(build::early_tool());
    let mut running = Running::start(simulator.command(program).env("EARLY_TOOL_ORDER", order));
    let began = Instant::now();
    loop {
        let wedged = journal(&simulator).wedged();
        if let Some(output) = running.wait(Duration::from_millis(if wedged { 100 } else { 10 })) {
            output.expect(0);
            return (false, journal(&simulator));
        }
        if wedged {
            return (true, journal(&simulator));
        }
        assert!(began.elapsed() < DEADLINE, "seed {seed} hung without a wedge");
    }
}

#[test]
fn programming_before_interposition_hangs_about_one_run_in_four() {
    let program = barriers();
    let mut hung = 0;
    for seed in 0..100 {
        let (did_hang, journal) = hangs(&program, seed, "early");
        assert_eq!(did_hang, journal.wedged());
        assert!(journal.violations().contains(&Violation::ProgrammedEarly));
        hung += u32::from(did_hang);
    }
    println!("{hung} of 100 runs hung");
    assert!((10..=40).contains(&hung), "{hung} of 100 runs hung");
}

#[test]
fn the_same_tool_never_hangs_when_it_interposes_first() {
    let program = barriers();
    for seed in 0..wavetap_testkit::count(20, 100) {
        let (did_hang, journal) = hangs(&program, seed, "interposed");
        assert!(!did_hang, "seed {seed}");
        assert_eq!(journal.violations(), []);
        assert!((0..8).all(|gpu| journal.trace_starts(gpu) == 1 && journal.trace_stops(gpu) == 1));
    }
}
