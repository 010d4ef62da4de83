use proptest::prelude::*;
use wavetap_hw::Target;
use wavetap_hw::aql::{self, Packet};
use wavetap_hw::pm4;
use wavetap_sim_gpu::{Config, Error, Event, Machine, Progress, QueueError, Shape};

use crate::rig::{MATMUL, Rig, kernels, kernels_for};

#[test]
fn a_kernel_gives_the_product_and_stamps_its_signal() {
    let mut rig = Rig::new(Config::default());
    let code = rig.machine.load(MATMUL).unwrap();
    let before = rig.submit(Packet::barrier(0));
    let product = rig.multiply(&code, 48);
    let after = rig.submit(Packet::barrier(0).with_header_bits(aql::BARRIER));
    assert!(rig.machine.wait(after).unwrap());
    assert_eq!(rig.dwords(product, 48 * 48), [192f32.to_bits(); 48 * 48]);
    let [before, after] = [before, after].map(|signal| rig.machine.signal_times(signal).unwrap());
    assert!(0 < before[0] && before[1] + 100 < after[0] && after[0] < after[1]);
}

#[test]
fn a_barrier_holds_its_queue_until_the_host_releases_it() {
    let mut rig = Rig::new(Config::default());
    let gate = rig.machine.create_signal(1).unwrap();
    rig.submit(Packet::barrier(gate));
    // More packets than the ring holds.
    let signals: Vec<u64> = (0..200).map(|_| rig.submit(Packet::barrier(0))).collect();
    assert_eq!(rig.machine.run(), Progress::Stalled);
    assert_eq!(rig.machine.signal(signals[0]), Ok(1));

    rig.machine.set_signal(gate, 0).unwrap();
    assert_eq!(rig.machine.run(), Progress::Idle);
    assert!(signals.iter().all(|&signal| rig.machine.signal(signal) == Ok(0)));
}

#[test]
fn no_workgroup_passes_a_global_barrier_before_all_have_reached_it() {
    // Each XCC has barriers of its own, so AMD's device libraries use them only on chips with one.
    let elf = kernels_for(Target::GFX90A);
    let mut rig = Rig::new(Config { target: Target::GFX90A, ..Config::default() });
    let (code, counts) = (rig.machine.load(&elf).unwrap(), rig.upload(&[0; 18]));
    let prepare = rig.launch(&code, "prepare_meeting", 1, counts);
    rig.submit(prepare);
    let meet = rig.launch(&code, "meet", 8, counts);
    let done = rig.submit(meet.with_header_bits(aql::BARRIER));
    assert!(rig.machine.wait(done).unwrap());
    assert_eq!(rig.dwords(counts, 18), [8; 18]);
}

#[test]
fn a_spinning_kernel_ends_unless_the_barrier_bit_holds_back_its_partner() {
    let elf = kernels();
    for (other_queue, bits, ends) in
        [(true, aql::BARRIER, true), (false, 0, true), (false, aql::BARRIER, false)]
    {
        let mut rig = Rig::new(Config::default());
        let (code, flag) = (rig.machine.load(&elf).unwrap(), rig.upload(&[0]));
        let [spin, set] = ["await_flag", "set_flag"].map(|name| rig.launch(&code, name, 1, flag));
        let done = rig.submit(spin);
        if other_queue {
            rig.queue = rig.machine.create_queue(0).unwrap();
        }
        rig.submit(set.with_header_bits(bits));
        (0..1000).for_each(|_| _ = rig.machine.step());
        assert_eq!(rig.machine.signal(done) == Ok(0), ends);
    }
}

#[test]
fn workgroups_go_round_robin_over_the_units_that_the_mask_allows() {
    let elf = kernels();
    for (mask, expected) in
        [(0xf, [0, 1, 0x100, 0x101, 0]), (0b1011, [0, 1, 0, 0x101, 0]), (0b0010, [1; 5])]
    {
        let mut rig = Rig::new(Config::default());
        let (code, places) = (rig.machine.load(&elf).unwrap(), rig.upload(&[0; 5]));
        rig.machine.set_cu_mask(rig.queue, &[mask]).unwrap();
        let packet = rig.launch(&code, "locate", 5, places);
        rig.submit(packet);
        rig.machine.run();
        assert_eq!(rig.dwords(places, 5), expected);
    }
}

#[test]
fn the_seed_picks_the_fused_off_units_of_a_full_size_gpu() {
    let shape = |seed| Shape::new(&Config { full_size: true, seed, ..Config::default() }, 0);
    assert_eq!(shape(1), shape(1));
    assert_ne!(shape(1), shape(2));
    assert_eq!(shape(1).places().len(), 304);
    assert_eq!(
        shape(1).cu_bitmap().concat().iter().map(|units| units.count_ones()).sum::<u32>(),
        38
    );
    for target in Target::ALL {
        let shape = Shape::new(&Config { target, full_size: true, ..Config::default() }, 0);
        let bits: u32 = shape.cu_bitmap().concat().iter().map(|units| units.count_ones()).sum();
        assert_eq!(bits * shape.topology.xcc_count, shape.topology.cu_count, "{target}");
    }
}

#[test]
fn a_page_fault_stops_the_gpu_and_a_trap_or_an_impossible_address_only_its_queue() {
    let elf = kernels();
    let cases =
        [("set_flag", 0x1230, false), ("set_flag", 0xdead_beef << 32, true), ("trap", 0, true)];
    for (kernel, address, others_go_on) in cases {
        let mut rig = Rig::new(Config::default());
        let (code, queue) = (rig.machine.load(&elf).unwrap(), rig.queue.id);
        let packet = rig.launch(&code, kernel, 3, address);
        let done = rig.submit(packet);
        assert!(!rig.machine.wait(done).unwrap());
        let expected = match kernel {
            "trap" => Event::QueueError { queue, error: QueueError::Trap { id: 2 } },
            _ if others_go_on => {
                Event::QueueError { queue, error: QueueError::Aperture { address } }
            }
            _ => Event::MemoryFault { address, read_only: false },
        };
        assert_eq!(rig.machine.journal().events().filter(|&event| *event == expected).count(), 1);

        rig.queue = rig.machine.create_queue(0).unwrap();
        let other = rig.submit(Packet::barrier(0));
        assert_eq!(rig.machine.wait(other).unwrap(), others_go_on);
    }
}

#[test]
fn destroying_a_queue_removes_its_waves() {
    let elf = kernels();
    let mut rig = Rig::new(Config::default());
    let (code, flag) = (rig.machine.load(&elf).unwrap(), rig.upload(&[0]));
    let hog = rig.launch(&code, "await_flag", 1000, flag);
    rig.submit(hog);
    (0..10).for_each(|_| _ = rig.machine.step());
    rig.machine.destroy_queue(rig.queue).unwrap();

    rig.queue = rig.machine.create_queue(0).unwrap();
    let next = rig.launch(&code, "set_flag", 1000, flag);
    let done = rig.submit(next);
    assert!(rig.machine.wait(done).unwrap());
}

#[test]
fn the_chosen_allocation_fails_and_huge_ones_cost_nothing() {
    let config = Config { faults: "allocation=2".parse().unwrap(), ..Config::default() };
    let mut machine = Machine::new(&config, 8);
    let huge = machine.allocate(100 << 30).unwrap();
    assert_eq!(machine.allocate(8), Err(Error::OutOfMemory(8)));
    machine.write(huge + (99 << 30) - 2, b"wave").unwrap();
    let mut read = [1; 6];
    machine.read(huge + (99 << 30) - 3, &mut read).unwrap();
    assert_eq!(&read, b"\0wave\0");

    machine.free(huge).unwrap();
    assert!(machine.read(huge, &mut read).is_err());
    assert_eq!(machine.allocate(8), Ok(huge));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_stream_completes_or_stalls(
        packets in prop::collection::vec((
            prop::sample::select(vec![0x1e, 0x23, 0x37, 0x3c, 0x40, 0x46, 0x50, 0x76, 0x79, 0x79]),
            prop::collection::vec(prop_oneof![0..16u32, 0x330..0x344u32, any::<u32>()], 1..8),
        ), 1..20),
    ) {
        let mut rig = Rig::new(Config::default());
        let stream = packets.into_iter().flat_map(|(opcode, body)| {
            [pm4::header(opcode, body.len())].into_iter().chain(body)
        });
        let done = rig.send(&stream.collect::<Vec<_>>());
        let progress = rig.machine.run();
        prop_assert_eq!(progress == Progress::Idle, rig.machine.signal(done) == Ok(0));
    }
}
