use std::collections::BTreeMap;

use wavetap_decode::{AddressMap, Events, Program, decode};
use wavetap_hw::counters::{ALL, CounterSets, Figure, Selection};
use wavetap_hw::{Target, trace};
use wavetap_sim_gpu::{Config, Event, LoadedCode, Sampling, Violation, modelled_counters};

use crate::rig::{MATMUL, Rig, kernels, kernels_for};

/// The counters and figures in `names`, over what `work` submits.
fn count(rig: &mut Rig, names: &str, work: impl FnOnce(&mut Rig)) -> Vec<f64> {
    let gpu = rig.machine.gpus()[0].shape().topology;
    let selection = Selection::new(gpu.target, names.split(',')).unwrap();
    let plan = selection.plan(gpu, None).unwrap();
    let output = rig.machine.allocate(plan.output_size()).unwrap();
    rig.send(&plan.start());
    work(rig);
    rig.send(&plan.read(output));
    rig.send(&plan.stop());
    rig.machine.run();
    let totals =
        BTreeMap::from_iter(selection.totals(&plan, &rig.download(output, plan.output_size())));
    let total = |name: &str| totals.get(name).map(|&count| count as f64);
    let figure = |name| Figure::find(gpu.target, name)?.value(Some(&gpu), &total);
    names.split(',').map(|name| total(name).or_else(|| figure(name)).unwrap()).collect()
}

fn launch(code: &LoadedCode, name: &str, groups: u32, pointer: u64) -> impl FnOnce(&mut Rig) {
    move |rig| {
        let packet = rig.launch(code, name, groups, pointer);
        rig.submit(packet);
    }
}

#[test]
fn every_counter_of_the_roofline_is_modelled_on_a_target_that_executes() {
    for target in [Target::GFX90A, Target::GFX942, Target::GFX950] {
        for name in CounterSets::new(target, [ALL]).unwrap().counter_names() {
            assert!(modelled_counters(target).any(|modelled| modelled == name), "{target} {name}");
        }
    }
    assert_eq!(modelled_counters(Target::GFX1100).collect::<Vec<_>>(), ["GRBM_COUNT", "SQ_WAVES"]);
}

#[test]
fn counts_equal_what_the_kernel_and_its_grid_give() {
    for full_size in [false, true] {
        let mut rig = Rig::new(Config { full_size, ..Config::default() });
        let code = rig.machine.load(MATMUL).unwrap();
        let names = "SQ_WAVES,SQ_ITEMS,SQ_INSTS_VMEM_RD,SQ_INSTS_VMEM_WR,SQ_INSTS_MFMA,SQ_INSTS";
        // A second round shows that the counters start from zero.
        for _ in 0..2 {
            let counts = count(&mut rig, names, |rig| _ = rig.multiply(&code, 48));
            // Each of 36 waves loads from two matrices for each of three tiles, and stores once.
            assert_eq!(counts[..5], [36., 48. * 48., 36. * 2. * 3., 36., 0.]);
            let is_executed = |event: &Event| matches!(event, Event::DispatchEnded { instructions, .. } if *instructions as f64 == counts[5]);
            assert!(rig.machine.journal().events().any(is_executed));
        }
        assert_eq!(rig.machine.audit().violations(), []);
    }
}

#[test]
fn the_caches_move_each_line_once_and_then_hit() {
    for target in [Target::GFX90A, Target::GFX942, Target::GFX950] {
        let elf = kernels_for(target);
        let mut rig = Rig::new(Config { target, ..Config::default() });
        // 256 KiB: too much for L1, and little for L2.
        let (code, values) = (rig.machine.load(&elf).unwrap(), rig.upload(&[0; 64 << 10]));
        let mut measure = |names| count(&mut rig, names, launch(&code, "increment", 1024, values));
        // The arguments are fetched too.
        let fetched = measure("FETCH_SIZE")[0];
        assert!((256.0..257.0).contains(&fetched), "{target}: {fetched}");
        let [written, lookups, hits] =
            measure("WRITE_SIZE,TCP_TOTAL_CACHE_ACCESSES,L2CacheHit")[..]
        else {
            panic!()
        };
        // Each wave loads and stores, and L1 looks up 16 lanes at a time.
        assert_eq!([written, lookups], [256., 1024. * 2. * 4.], "{target}");
        // A line is read once and written in two halves. Only gfx90a's L2 outlives a dispatch.
        let expected = if target == Target::GFX90A { 100. } else { 100. * 2. / 3. };
        assert!((hits - expected).abs() < 0.1, "{target}: {hits}");
    }
}

#[test]
fn lanes_that_share_a_bank_conflict() {
    let elf = kernels();
    let mut rig = Rig::new(Config::default());
    let code = rig.machine.load(&elf).unwrap();
    for (stride, conflicts) in [(0, 0.), (1, 0.), (2, 2.), (32, 62.)] {
        let work = launch(&code, "strided", 1, rig.upload(&[stride, 0]));
        assert_eq!(count(&mut rig, "SQ_LDS_BANK_CONFLICT", work), [conflicts], "stride {stride}");
    }
}

#[test]
fn derived_shares_are_shares() {
    let elf = kernels();
    let mut rig = Rig::new(Config::default());
    let (code, values) = (rig.machine.load(&elf).unwrap(), rig.upload(&[0; 256]));
    let names = "GPU_UTIL,OccupancyPercent,VALUBusy,VALUUtilization,SALUBusy,MfmaUtil";
    // Workgroups of one short wave could not be launched fast enough to fill the units.
    let shares = count(&mut rig, names, |rig| {
        let arguments = rig.arguments(&[values]);
        let kernel = code.kernel("varied").unwrap();
        rig.submit(kernel.dispatch([256 * 250, 1, 1], [256, 1, 1], arguments));
    });
    assert!(shares.iter().all(|&share| 0. < share && share < 100.), "{shares:?}");
    assert!(shares[1] > 50., "a large grid keeps the units full: {shares:?}");
}

#[test]
fn another_queues_waves_count_only_under_the_profilers_lock() {
    for (all_queues, waves) in [(false, 0.), (true, 4.)] {
        let mut rig = Rig::new(Config::default());
        let code = rig.machine.load(MATMUL).unwrap();
        rig.machine.lock_counters(0, all_queues).unwrap();
        let counts = count(&mut rig, "SQ_WAVES", |rig| {
            rig.machine.run();
            let own = std::mem::replace(&mut rig.queue, rig.machine.create_queue(0).unwrap());
            rig.multiply(&code, 16);
            rig.machine.run();
            rig.queue = own;
        });
        assert_eq!(counts, [waves]);
    }
}

#[test]
fn sampling_beside_counters_is_a_violation() {
    let mut rig = Rig::new(Config::default());
    rig.machine
        .start_sampling(0, Sampling { stochastic: false, interval_cycles: 2100 }, 0)
        .unwrap();
    count(&mut rig, "SQ_WAVES", |_| {});
    let expected = [Violation::SamplingWithCounters, Violation::SamplerLeftRunning];
    assert_eq!(rig.machine.audit().violations(), expected);
}

#[test]
fn counters_in_a_trace_add_up_to_the_engines_work() {
    let mut rig = Rig::new(Config::default());
    let code = rig.machine.load(MATMUL).unwrap();
    let names = ["SQ_WAVES", "SQ_INSTS_VALU", "SQ_INSTS_SALU", "SQ_INSTS_LDS", "SQ_INSTS_VMEM_RD"];
    let events = Selection::new(Target::GFX942, names).unwrap().trace_events().unwrap();
    let counters = Some(trace::Counters { events, rate: 7, cu_mask: u32::MAX });
    let trace = rig.start(trace::Settings { counters, ..trace::Settings::default() }, &code);
    rig.multiply(&code, 64);
    let (file, mut events) = (rig.stop(&trace).remove(0).1, Events::default());
    decode(&file, &Program::default(), &AddressMap::default(), &mut events).unwrap();
    let total = |bank| -> u64 {
        events.counters.iter().filter(|it| it.bank == bank).map(|it| u64::from(it.values[0])).sum()
    };
    // Half of the 64 waves run on the traced engine.
    assert_eq!([total(0), total(1)], [32, 32 * 2 * 4]);
    assert!(events.counters.len() > 50);
}
