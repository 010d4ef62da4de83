use std::fs;

use wavetap_hw::Target;
use wavetap_hw::trace::{Plan, Readout, Settings};
use wavetap_sim_gpu::Config;
use wavetap_testkit::needs;

use crate::rig::{MATMUL, Rig};

fn replay(target: Target, bytes: &[u8], slice: u64, dispatches: bool) -> (Readout, Vec<u8>) {
    let replay = [bytes.to_vec(), bytes.to_vec()].into();
    let mut rig = Rig::new(Config { target, replay, ..Config::default() });
    let code = rig.machine.load(MATMUL).unwrap();
    let buffer_size = Plan::buffer_size_for(1, slice);
    let trace = rig.start(Settings { se_mask: 0b10, buffer_size, ..Settings::default() }, &code);
    if dispatches {
        rig.multiply(&code, 16);
    }
    rig.stop(&trace).remove(0)
}

#[needs(corpus)]
#[test]
fn a_real_capture_comes_back_through_each_generations_registers() {
    let corpus = wavetap_testkit::corpus();
    let path = corpus.join("captures/gfx1100/gemm-loop/1000_1_shader_engine_0_1.att");
    let real = fs::read(path).unwrap();
    for target in [Target::GFX1030, Target::GFX1100, Target::GFX1200] {
        let (readout, file) = replay(target, &real, 64 << 20, true);
        assert!(file == real && !readout.full, "{target}");
        assert_eq!(replay(target, &real, 64 << 20, false).0.length, 0, "{target}");
    }
}

#[test]
fn a_replay_that_does_not_fit_fills_the_buffer() {
    for target in [Target::GFX900, Target::GFX1030, Target::GFX1100, Target::GFX1200] {
        let (readout, _) = replay(target, &[7; 200 << 10], 128 << 10, true);
        assert_eq!((readout.full, readout.length), (true, (128 << 10) - 32), "{target}");
    }
}
