use std::collections::{BTreeMap, BTreeSet};

use wavetap_hw::Target;
use wavetap_hw::sample::{Activity, Method, Record, RingSlot, StallReason};
use wavetap_isa::Arch;
use wavetap_sim_gpu::{Config, Event, Samples, Sampling};

use crate::rig::{MATMUL, Rig, kernels};

/// Samples what `work` submits. Returns the samples, and the event that ends the sampling.
fn sample(
    rig: &mut Rig,
    stochastic: bool,
    capacity: usize,
    work: impl FnOnce(&mut Rig),
) -> (Samples, Event) {
    rig.machine.start_sampling(0, Sampling { stochastic, interval_cycles: 256 }, capacity).unwrap();
    work(rig);
    rig.machine.run();
    rig.machine.stop_sampling(0).unwrap();
    (rig.machine.take_samples(0), rig.machine.journal().events().last().unwrap().clone())
}

fn records(samples: &Samples, method: Method) -> impl Iterator<Item = Record<'_>> {
    Record::all(samples.records.as_flattened(), Target::GFX942, method)
}

#[test]
fn samples_fall_where_waves_spend_their_time() {
    let mut rig = Rig::new(Config { record_waves: true, ..Config::default() });
    let code = rig.machine.load(MATMUL).unwrap();
    let (samples, end) = sample(&mut rig, false, 1 << 20, |rig| _ = rig.multiply(&code, 192));
    let Event::SamplingStopped { residency, .. } = end else { panic!("{end:?}") };

    let mut shares = BTreeMap::<u64, f64>::new();
    for record in records(&samples, Method::HostTrap) {
        *shares.entry(record.pc()).or_default() += 1. / samples.records.len() as f64;
    }
    let cycles: u64 = residency.iter().map(|&(_, cycles)| cycles).sum();
    for (pc, spent) in residency {
        *shares.entry(pc).or_default() -= spent as f64 / cycles as f64;
    }
    let distance = shares.values().map(|share| share.abs()).sum::<f64>() / 2.;
    assert!(distance < 0.03, "{distance}");
    let ratio = 256. * samples.records.len() as f64 / cycles as f64;
    assert!((0.97..1.03).contains(&ratio), "{ratio}");
}

#[test]
fn a_stochastic_sample_describes_the_instruction_at_its_address() {
    let elf = kernels();
    let mut rig = Rig::new(Config::default());
    let (code, values) = (rig.machine.load(&elf).unwrap(), rig.upload(&[0; 64]));
    let (samples, _) = sample(&mut rig, true, 1 << 20, |rig| {
        let packet = rig.launch(&code, "varied", 2000, values);
        rig.submit(wavetap_hw::aql::Packet::barrier(0));
        rig.submit(packet);
    });
    let (mut masks, mut activities, mut units) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for record in records(&samples, Method::Stochastic) {
        let mnemonic = Arch::GFX942.decode(&rig.download(record.pc(), 8)).unwrap().mnemonic();
        let (name, prefix) = match record.activity().unwrap() {
            Activity::Stalled(StallReason::Waitcnt) => ("WAITCNT", "s_waitcnt"),
            Activity::Stalled(reason) => (reason.name(), ""),
            Activity::Issued(kind) if kind.name() == "VALU" => ("VALU", "v_"),
            Activity::Issued(kind) if kind.name() == "MATRIX" => ("MATRIX", "v_mfma"),
            Activity::Issued(kind) if kind.name() == "FLAT" => ("FLAT", "global_"),
            Activity::Issued(kind) => (kind.name(), "s_"),
        };
        assert!(record.is_valid() && mnemonic.starts_with(prefix), "{name} at {mnemonic}");
        assert_eq!(record.ring_slot(), RingSlot { doorbell: 0, slot: 1 });
        masks.insert(record.exec());
        activities.insert(name);
        units.insert((record.location().xcc, record.location().unit));
    }
    assert_eq!((masks.len() >= 5, units.len()), (true, 4), "{masks:x?}");
    assert!(
        activities.is_superset(&["VALU", "MATRIX", "WAITCNT", "SCALAR"].into()),
        "{activities:?}"
    );
}

#[test]
fn valid_invalid_and_lost_samples_add_up() {
    let mut rig =
        Rig::new(Config { faults: "invalid-samples=10".parse().unwrap(), ..Config::default() });
    let code = rig.machine.load(MATMUL).unwrap();
    let (taken, end) = sample(&mut rig, true, 100, |rig| _ = rig.multiply(&code, 64));
    let Event::SamplingStopped { samples, invalid, .. } = end else { panic!("{end:?}") };
    assert_eq!((100 + taken.lost, invalid), (samples, samples / 10));
    assert_eq!(records(&taken, Method::Stochastic).filter(Record::is_valid).count(), 90);
}
