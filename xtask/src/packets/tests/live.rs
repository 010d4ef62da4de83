//! Our streams against those that AMD's library builds here and now, for every target.

use std::collections::BTreeSet;

use wavetap_hw::aql::Packet;
use wavetap_hw::counters::{self, Accumulate, Block, Counter, CounterSets, Event, Layout};
use wavetap_hw::trace::{Buffers, Counters, Marker, Plan, Settings};
use wavetap_hw::{Generation, Target, Topology};
use wavetap_testkit::needs;

use super::aqlprofile::{Answer, Library, Request, event_numbers};
use super::departures::{self, DEPARTURES};
use crate::packets::spell;

/// The data buffer crosses a multiple of 2^44, and the control buffer one of 2^32.
const BUFFERS: Buffers = Buffers { data: (3 << 44) - (4 << 20), control: (0x5001 << 32) - 256 };
const OUTPUT: u64 = 0x5123_4567_8000;

/// Each target in several shapes: XCCs, engines, arrays in an engine, and compute units.
fn gpus() -> Vec<Topology> {
    let mut gpus = Vec::new();
    for target in Target::ALL {
        let shapes: &[[u32; 4]] = match (target, target.generation) {
            (Target::GFX942 | Target::GFX950, _) => {
                &[[8, 32, 1, 304], [6, 24, 1, 228], [1, 4, 1, 32]]
            }
            (_, Generation::Gfx9) => &[[1, 8, 1, 120], [1, 4, 1, 64]],
            _ => &[[1, 6, 2, 96], [1, 3, 2, 60], [1, 1, 2, 12]],
        };
        for &[xcc_count, se_count, sa_per_se, cu_count] in shapes {
            let timestamp_hz = if xcc_count > 1 { 100_000_000 } else { 25_000_000 };
            gpus.push(Topology { target, xcc_count, se_count, sa_per_se, cu_count, timestamp_hz });
        }
    }
    gpus
}

/// Compares one stream and its AQL packet, and gives the departures that it took to match.
#[track_caller]
fn compare(gpu: &Topology, answer: &Answer, name: &str, ours: &[u32]) -> Vec<&'static str> {
    let amds = &answer.streams[name];
    let (expected, applied) = departures::apply(gpu.target, &amds.dwords);
    assert_eq!(spell(ours), spell(&expected), "the {name} stream on {gpu:?}");
    let Packet(packet) = Packet::pm4(gpu.target.generation, amds.address, amds.dwords.len() as u32);
    assert_eq!(packet[..], amds.packet, "the {name} packet on {gpu:?}");
    applied
}

fn trace_settings(gpu: &Topology) -> Vec<Settings> {
    let usual = || Settings { se_mask: 0x5555_5555, buffer_size: 400 << 20, ..Settings::default() };
    let mut all = vec![
        usual(),
        Settings { se_mask: 0xffff_ffff, target_cu: 0, simd: 2, ..usual() },
        Settings { se_mask: 1 << (gpu.se_count - 1), target_cu: 15, simd: 5, ..usual() },
        Settings { se_mask: 1, buffer_size: Plan::buffer_size_for(1, 128 << 10), ..usual() },
        Settings { buffer_size: 123_456_789, rt_timestamp: false, ..usual() },
        Settings { occupancy_only: true, ..usual() },
    ];
    if gpu.target.generation != Generation::Gfx11 {
        all.push(Settings { se_mask: 1, buffer_size: 5 << 30, ..usual() });
    }
    if gpu.target.generation == Generation::Gfx9 {
        for (count, rate, cu_mask) in [(1, 0, u32::MAX), (5, 7, 0b10), (8, 31, 0xff)] {
            let events = (0..count).map(|index| (25 + index, 0xf >> (index % 4))).collect();
            all.push(Settings { counters: Some(Counters { events, rate, cu_mask }), ..usual() });
        }
    }
    all
}

/// A control buffer that says that each traced engine wrote a different number of bytes.
fn control_after_stop(gpu: &Topology, plan: &Plan) -> Vec<u32> {
    let mut control = vec![0; plan.control_size() as usize / 4];
    for engine in plan.traced() {
        let mut pointer = 640 + 64 * u64::from(engine.se);
        if gpu.target.write_pointer_includes_base() {
            pointer += BUFFERS.data + engine.offset;
        }
        control[8 * engine.se as usize + 2] = (pointer / 32) as u32 & 0x1fff_ffff;
    }
    control
}

fn compare_readouts(plan: &Plan, control: &[u32], answer: &Answer) {
    const SIMD_FIELD: u64 = 0xf << 16;
    let control: Vec<u8> = control.iter().flat_map(|word| word.to_le_bytes()).collect();
    assert_eq!(plan.traced().count(), answer.engines.len());
    for (engine, amds) in plan.traced().zip(&answer.engines) {
        let mut size = plan.readout(BUFFERS, &control, engine).length;
        if let Some(header) = plan.header(engine) {
            // The library names all four SIMDs, whichever were traced.
            let simds = u64::from(plan.settings().simd) << 16;
            assert_eq!(header, amds.first_word & !SIMD_FIELD | simds, "{plan:?}");
            size += 8;
        }
        assert_eq!((engine.se, size), (amds.se, amds.size), "{plan:?}");
    }
}

fn compare_traces(library: &Library, gpu: &Topology) -> Vec<&'static str> {
    let all_settings = trace_settings(gpu);
    let plans: Vec<_> =
        all_settings.iter().map(|it| Plan::new(*gpu, it.clone()).unwrap()).collect();
    let requests = all_settings
        .iter()
        .zip(&plans)
        .map(|(settings, plan)| Request::trace(settings, BUFFERS, &control_after_stop(gpu, plan)));
    let mut applied = Vec::new();
    for (plan, answer) in plans.iter().zip(library.ask(gpu, requests)) {
        let answer = answer.unwrap_or_else(|| panic!("AMD refuses {plan:?}"));
        applied.extend(compare(gpu, &answer, "start", &plan.start(BUFFERS)));
        applied.extend(compare(gpu, &answer, "stop", &plan.stop(BUFFERS)));
        compare_readouts(plan, &control_after_stop(gpu, plan), &answer);
    }
    applied
}

fn event(block: Block, instance: u32, number: u32) -> Event {
    Event { block, instance, number, accumulate: Accumulate::No }
}

/// `None` also for three blocks of gfx115x, in which we follow a later version than the library's.
fn judged_layout(block: Block, target: Target) -> Option<Layout> {
    let is_gfx115x = [Target::GFX1150, Target::GFX1151].contains(&target);
    let is_newer = is_gfx115x && [Block::Tcp, Block::Td, Block::Sqg].contains(&block);
    block.layout(target).filter(|_| !is_newer)
}

/// Every slot of every instance of each block, then all blocks at once, then accumulated events.
fn event_sets(target: Target) -> Vec<Vec<Event>> {
    let (mut sets, mut mixed) = (Vec::new(), Vec::new());
    for block in Block::ALL {
        let Some(layout) = judged_layout(block, target) else { continue };
        let mut set = Vec::new();
        for slot in 0..layout.slots.len() as u32 {
            set.extend((0..layout.instances).map(|instance| event(block, instance, 2 + slot)));
        }
        sets.push(set);
        mixed.insert(0, event(block, layout.instances - 1, 3));
    }
    sets.push(mixed);
    if target != Target::GFX900 && target.generation != Generation::Gfx12 {
        for accumulate in [Accumulate::EveryFourCycles, Accumulate::EveryCycle] {
            sets.push(vec![Event { accumulate, ..event(Block::Sq, 0, 5) }, event(Block::Sq, 0, 4)]);
        }
    }
    sets
}

fn compare_counters(library: &Library, gpu: &Topology, sets: &[Vec<Event>]) -> Vec<&'static str> {
    let answers = library.ask(gpu, sets.iter().map(|events| Request::counters(events, OUTPUT)));
    let mut applied = Vec::new();
    for (events, answer) in sets.iter().zip(answers) {
        let answer = answer.unwrap_or_else(|| panic!("AMD refuses {events:?} on {gpu:?}"));
        let plan = counters::Plan::new(*gpu, events, None).unwrap();
        applied.extend(compare(gpu, &answer, "start", &plan.start()));
        applied.extend(compare(gpu, &answer, "read", &plan.read(OUTPUT)));
        applied.extend(compare(gpu, &answer, "stop", &plan.stop()));
        for (index, event) in events.iter().enumerate() {
            let values = answer.values.iter().filter(|value| value.event == event_numbers(event));
            let amds: Vec<_> = values.map(|value| value.offset).collect();
            assert_eq!(plan.offsets(index).collect::<Vec<_>>(), amds, "{event:?} on {gpu:?}");
        }
    }
    applied
}

#[needs(rocm7)]
#[test]
fn trace_and_counter_streams_equal_amds_but_for_the_listed_departures() {
    let library = Library::find();
    let mut applied = BTreeSet::new();
    for gpu in gpus() {
        applied.extend(compare_traces(&library, &gpu));
        applied.extend(compare_counters(&library, &gpu, &event_sets(gpu.target)));
    }
    // A departure that changes nothing is one that AMD has adopted, and must leave the list.
    assert_eq!(applied, DEPARTURES.iter().map(|departure| departure.name).collect());
}

#[needs(rocm7)]
#[test]
fn markers_equal_amds() {
    let library = Library::find();
    let mut markers = Vec::new();
    for id in [1, (1 << 30) - 1, 1 << 30, 0x1234_5678_9abc] {
        for from_start in [false, true] {
            let (address, size) = (0x7ffe_0000_1000, 0x1_2345_6789);
            markers.push(Marker::Load { id, address, size, from_start });
            markers.push(Marker::Unload { id, from_start });
        }
    }
    for gpu in gpus() {
        let answers = library.ask(&gpu, markers.iter().copied().map(Request::marker));
        for (marker, answer) in markers.iter().zip(answers) {
            let applied = compare(&gpu, &answer.unwrap(), "marker", &marker.stream(&gpu));
            assert!(applied.is_empty());
        }
    }
}

#[needs(rocm7)]
#[test]
fn amd_knows_every_named_event_and_as_many_instances_of_each_block() {
    let library = Library::find();
    let mut gpus = gpus();
    gpus.dedup_by_key(|gpu| gpu.target);
    for gpu in gpus {
        let mut expected = Vec::new();
        for counter in Counter::all(gpu.target) {
            if judged_layout(counter.block, gpu.target).is_some() {
                expected.push((event(counter.block, 0, counter.number), true));
            }
        }
        for block in Block::ALL {
            let Some(layout) = judged_layout(block, gpu.target) else { continue };
            let mut instances = layout.instances;
            if block == Block::Gl2c && [Target::GFX1150, Target::GFX1151].contains(&gpu.target) {
                // A departure: 7.2 knows only half of these GPUs' L2 channels.
                instances /= 2;
            }
            expected.push((event(block, instances - 1, 1), true));
            expected.push((event(block, instances, 1), false));
        }
        let requests = expected.iter().map(|&(event, _)| Request::counters(&[event], OUTPUT));
        for ((event, exists), answer) in expected.iter().zip(library.ask(&gpu, requests)) {
            let is_known = answer.is_some_and(|answer| answer.has_events);
            assert_eq!(is_known, *exists, "{event:?} on {}", gpu.target);
        }
    }
}

/// The sets are those that a recording of every name would take turns with.
#[needs(rocm7)]
#[test]
fn the_sets_of_all_named_counters_are_programmed_as_amd_programs_them() {
    let library = Library::find();
    let mut gpus = gpus();
    // The last shape of each target is its smallest.
    gpus.reverse();
    gpus.dedup_by_key(|gpu| gpu.target);
    for gpu in gpus {
        let judged =
            Counter::all(gpu.target).filter(|it| judged_layout(it.block, gpu.target).is_some());
        let named = CounterSets::new(gpu.target, judged.map(|counter| counter.name)).unwrap().sets;
        let mut sets: Vec<_> = named.iter().map(|set| set.events()).collect();
        sets.truncate(wavetap_testkit::count(3, 1000) as usize);
        compare_counters(&library, &gpu, &sets);
    }
}
