//! The XCCs of a long dispatch run on several threads, and nothing shows how many there were.

use std::num::NonZero;

use wavetap_hw::trace::Settings;
use wavetap_sim_gpu::Config;

use crate::rig::{MATMUL, Rig, kernels};

fn rig_with(threads: usize, full_size: bool) -> Rig {
    let threads = NonZero::new(threads).unwrap();
    Rig::new(Config { threads, full_size, seed: 7, ..Config::default() })
}

#[test]
fn a_seed_gives_the_same_product_and_trace_on_any_number_of_threads() {
    const N: u32 = 128;
    for full_size in [false, true] {
        let runs = [1, 2, 5].map(|threads| {
            let mut rig = rig_with(threads, full_size);
            let code = rig.machine.load(MATMUL).unwrap();
            let trace = rig.start(Settings::default(), &code);
            let product = rig.multiply(&code, N);
            let (_, file) = rig.stop(&trace).remove(0);
            (rig.dwords(product, (N * N).into()), file)
        });
        let (product, file) = &runs[0];
        assert!(product.iter().all(|&element| f32::from_bits(element) == 4. * N as f32));
        assert!(file.len() > 1000, "the trace has only {} bytes", file.len());
        assert!(runs[1] == runs[0] && runs[2] == runs[0], "the threads changed the result");
    }
}

#[test]
fn atomics_of_different_xccs_all_count_and_keep_their_order() {
    const GROUPS: u32 = 2000;
    let runs = [1, 2].map(|threads| {
        let mut rig = rig_with(threads, false);
        let code = rig.machine.load(&kernels()).unwrap();
        let tickets = rig.upload(&[0; 1 + GROUPS as usize]);
        let packet = rig.launch(&code, "draw_ticket", GROUPS, tickets);
        rig.submit(packet);
        rig.machine.run();
        rig.dwords(tickets, 1 + u64::from(GROUPS))
    });
    assert_eq!(runs[0], runs[1]);
    let mut drawn = runs[0][1..].to_vec();
    drawn.sort_unstable();
    assert_eq!(drawn, Vec::from_iter(0..GROUPS));
}
