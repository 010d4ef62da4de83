//! Times the adding up of PC samples beside a locked ordered map, and shows that memory stays flat.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;

use wavetap_capture::CodeObject;
use wavetap_hw::Target;
use wavetap_hw::sample::{Method, RECORD_BYTES, Record};
use wavetap_session::{PlacedDispatch, Placement, Profile};

const BASE: u64 = 0x7f00_0000_0000;
/// The runtime's deliveries are 4 MiB.
const BATCH: usize = (4 << 20) / RECORD_BYTES;
const COMPARED: usize = 10_000_000;
const TOTAL: usize = 100_000_000;

/// A kernel's instructions, how many masks each is seen with, and how many queues run at once.
const WORKLOADS: [(&str, u64, u64, u64); 3] = [
    ("small kernel", 300, 2, 1),
    ("large divergent kernel", 5_000, 8, 1),
    ("four queues at once", 2_000, 4, 4),
];

fn main() {
    println!(
        "{:24} {:>8} {:>8} {:>6}  peak memory at 10 and 100 million",
        "", "ours", "map", "ratio"
    );
    for (name, instructions, masks, queues) in WORKLOADS {
        let profile = Mutex::new(Profile::new(Target::GFX942, Method::HostTrap));
        for queue in 0..queues {
            let dispatch = PlacedDispatch { queue, selected: Some(queue + 1), is_serial: true };
            let placement = Placement {
                doorbell: 8 * queue,
                ring_slots: 64,
                index: 0,
                read_index: 0,
                observed: 0..0,
                clock_error: 0,
                shortest_dispatch: 0,
            };
            profile.lock().unwrap().place(dispatch, &placement);
        }
        let baseline = Mutex::new(BTreeMap::<(u64, u64), u64>::new());
        let (mut batch, mut random) = (vec![0; BATCH * RECORD_BYTES], fastrand::Rng::with_seed(1));
        let mut deliver = |work: &mut dyn FnMut(&[u8])| {
            fill(&mut batch, &mut random, [instructions, masks, queues]);
            work(&batch);
        };

        let (mut ours, mut theirs) = (0.0, 0.0);
        for _ in 0..COMPARED / BATCH {
            deliver(&mut |records| {
                ours += timed(|| profile.lock().unwrap().add(records));
                theirs += timed(|| {
                    for record in Record::all(records, Target::GFX942, Method::HostTrap) {
                        *baseline
                            .lock()
                            .unwrap()
                            .entry((record.pc() - BASE, record.exec()))
                            .or_default() += 1;
                    }
                });
            });
        }
        let code = CodeObject { load_base: BASE, load_size: 1 << 20, ..CodeObject::default() };
        let sites = profile.lock().unwrap().take([&code]).sites;
        let rows = sites.iter().flat_map(|site| {
            site.exec_masks.iter().map(|&(mask, count)| ((site.vaddr, mask), count))
        });
        assert!(rows.eq(baseline.into_inner().unwrap()), "the two disagree");

        let early = peak_memory();
        for _ in 0..TOTAL / BATCH {
            deliver(&mut |records| profile.lock().unwrap().add(records));
        }
        let [ours, theirs] = [ours, theirs].map(|total| total / (COMPARED / BATCH * BATCH) as f64);
        let (ratio, late) = (theirs / ours, peak_memory());
        println!("{name:24} {ours:5.1} ns {theirs:5.1} ns {ratio:5.1}x  {early}, {late}");
    }
}

/// Most samples fall on a few instructions, and have the first mask.
fn fill(batch: &mut [u8], random: &mut fastrand::Rng, [instructions, masks, queues]: [u64; 3]) {
    let mut skewed = |count: u64| (random.f64().powi(3) * count as f64) as u64;
    for record in batch.chunks_exact_mut(RECORD_BYTES) {
        let pc = BASE + 4 * (skewed(instructions) * 7919 % instructions);
        for (offset, value) in
            [(0, pc), (8, u64::MAX >> skewed(masks)), (0x38, skewed(queues) << 32)]
        {
            record[offset..][..8].copy_from_slice(&value.to_le_bytes());
        }
    }
}

/// In nanoseconds of this thread's CPU time, which other load hardly changes.
fn timed(work: impl FnOnce()) -> f64 {
    let now = || {
        // The kernel brings the figure up to date when the thread yields.
        std::thread::yield_now();
        let statistics = fs::read_to_string("/proc/thread-self/schedstat").unwrap();
        statistics.split(' ').next().unwrap().parse::<f64>().unwrap()
    };
    let began = now();
    work();
    now() - began
}

fn peak_memory() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim().to_owned()
}
