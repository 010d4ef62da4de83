use wavetap_hw::trace::{Buffers, Plan, Settings};
use wavetap_hw::{Target, aql::Packet};
use wavetap_sim_gpu::{Config, Machine, Progress, Violation};

use crate::rig::{MATMUL, Rig, Trace};

fn tracing(config: Config) -> (Rig, Trace) {
    let mut rig = Rig::new(config);
    let code = rig.machine.load(MATMUL).unwrap();
    let trace = rig.start(Settings::default(), &code);
    rig.machine.run();
    (rig, trace)
}

#[test]
fn a_start_and_a_stop_break_no_rule_on_any_target() {
    for target in Target::ALL {
        let (mut rig, trace) = tracing(Config { target, ..Config::default() });
        rig.stop(&trace);
        rig.machine.free(trace.buffers.data).unwrap();
        let journal = rig.machine.audit();
        assert_eq!((journal.trace_starts(0), journal.trace_stops(0)), (1, 1), "{target}");
        assert_eq!(journal.violations(), [], "{target}");
    }
}

#[test]
fn each_misuse_is_journalled() {
    for target in [Target::GFX942, Target::GFX1100] {
        let (mut rig, trace) = tracing(Config { target, ..Config::default() });
        rig.send(&trace.plan.start(trace.buffers));
        rig.stop(&trace);
        rig.stop(&trace);
        rig.send(&trace.plan.start(trace.buffers));
        rig.machine.run();
        rig.machine.free(trace.buffers.data).unwrap();
        let pending = rig.submit(Packet::barrier(0));
        rig.machine.free(pending).unwrap();
        let expected = [
            Violation::DoubleStart,
            Violation::StopWithoutStart,
            Violation::FreedInUse { address: trace.buffers.data },
            Violation::FreedInUse { address: pending },
            Violation::TraceLeftRunning,
        ];
        assert_eq!(rig.machine.audit().violations(), expected, "{target}");
    }
}

#[test]
fn an_injected_hang_stops_the_chosen_packet_for_good() {
    let (rig, _) = tracing(Config { faults: "start-hangs".parse().unwrap(), ..Config::default() });
    assert!(rig.machine.gpus()[0].is_wedged());

    let config = Config { faults: "stop-hangs=2".parse().unwrap(), ..Config::default() };
    let (mut rig, trace) = tracing(config);
    rig.stop(&trace);
    let started = rig.send(&trace.plan.start(trace.buffers));
    let stopped = rig.send(&trace.plan.stop(trace.buffers));
    assert_eq!(rig.machine.run(), Progress::Stalled);
    assert_eq!([started, stopped].map(|signal| rig.machine.signal(signal)), [Ok(0), Ok(1)]);
}

/// Whether starting a trace on eight GPUs hangs. Interposition comes before the GPUs run either way.
fn hangs(seed: u64, interposed_first: bool) -> bool {
    let mut machine = Machine::new(&Config { seed, ..Config::default() }, 8);
    machine.set_queues_interposed(interposed_first);
    for gpu in 0..8 {
        let topology = machine.gpus()[gpu].shape().topology;
        let [data, control, commands] = [64 << 20, 64, 4096].map(|n| machine.allocate(n).unwrap());
        let stream =
            Plan::new(topology, Settings::default()).unwrap().start(Buffers { data, control });
        let bytes: Vec<u8> = stream.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        machine.write(commands, &bytes).unwrap();
        let queue = machine.create_queue(gpu).unwrap();
        let packet = Packet::pm4(topology.target.generation, commands, stream.len() as u32);
        machine.submit(queue, packet).unwrap();
    }
    machine.set_queues_interposed(true);
    machine.run();
    machine.journal().wedged()
}

#[test]
fn only_early_programming_wedges_and_in_a_quarter_of_runs() {
    let early = (0..2000).filter(|&seed| hangs(seed, false)).count();
    assert!((440..=560).contains(&early), "{early} of 2000");
    assert!(!(0..200).any(|seed| hangs(seed, true)));
}
