//! Recording on the targets whose kernels the simulator does not execute.

use std::fs;
use std::path::PathBuf;

use wavetap_capture::Status;
use wavetap_hw::{Generation, Target};
use wavetap_testkit::{corpus, needs};

use crate::life::SET_UP;
use crate::rig::Rig;

/// Each target, and the target whose real trace it replays. There is no real trace of gfx908 or
/// gfx10, and to the registers one stream is as good as another.
const REPLAYS: [(Target, &str); 12] = [
    (Target::GFX908, "gfx942"),
    (Target::GFX1030, "gfx1100"),
    (Target::GFX1031, "gfx1100"),
    (Target::GFX1032, "gfx1100"),
    (Target::GFX1100, "gfx1100"),
    (Target::GFX1101, "gfx1100"),
    (Target::GFX1102, "gfx1100"),
    (Target::GFX1103, "gfx1100"),
    (Target::GFX1150, "gfx1151"),
    (Target::GFX1151, "gfx1151"),
    (Target::GFX1200, "gfx1200"),
    (Target::GFX1201, "gfx1200"),
];

fn largest_real_trace(target: &str) -> PathBuf {
    let entries = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let captures = entries(corpus().join("captures").join(target)).filter(|path| path.is_dir());
    let traces = captures.flat_map(entries).filter(|file| file.extension() == Some("att".as_ref()));
    traces.max_by_key(|file| (fs::metadata(file).unwrap().len(), file.clone())).unwrap()
}

#[needs(corpus)]
#[test]
fn real_bytes_come_through_start_stop_and_read_out_unchanged() {
    for (target, source) in REPLAYS {
        let path = largest_real_trace(source);
        let rig = Rig::hsa_for(target.name).with("WAVETAP_SIM_REPLAY", path.display());
        let recorded =
            rig.record(&format!("--sim={target} --se-mask 1"), &format!("{SET_UP} launch sync"));
        let recorded = recorded.left_hardware_in_order();
        let capture = recorded.capture();
        assert_eq!(capture.gpus[&0].target, target.name);
        assert!(!capture.traces[0].engines.is_empty(), "{target}: {:?}", recorded.finished);
        let read_out = capture.traces[0].engines[0].data.read().unwrap();
        let (real, length) = (fs::read(path).unwrap(), read_out.len());
        // On gfx9 the recorder, and not the GPU, writes the first 8 bytes.
        let header = if target.generation == Generation::Gfx9 { 8 } else { 0 };
        assert!(read_out[header..] == real[header..], "{target}: {length} bytes were read");
    }
}

/// What `SQ_WAVES` reads for one launch of 8 workgroups of one work-item.
fn count_waves(target: Target, options: &str) -> u64 {
    let rig = Rig::hsa_for(target.name).with("WAVETAP_SIM_FULL", 1);
    let options = format!("--sim={target} --counters SQ_WAVES {options}");
    let recorded = rig.record(&options, &format!("{SET_UP} launch sync")).exits(0);
    let capture = recorded.left_hardware_in_order().has_status(Status::Complete).capture();
    capture.counts[0].values[0].1
}

#[test]
fn each_target_counts_the_waves_of_a_dispatch() {
    for (target, _) in REPLAYS {
        assert_eq!(count_waves(target, ""), 8, "{target}");
    }
}

#[test]
fn a_desktops_waves_are_not_counted_on_gfx11() {
    let options = "--sim-faults desktop-waves=1000,fused-unit=0";
    assert_eq!(count_waves(Target::GFX1151, options), 8);
    // As with AMD's library, gfx12 counts every VMID.
    assert_eq!(count_waves(Target::GFX1201, options), 1008);
}
