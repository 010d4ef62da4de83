//! What the control records say about an engine's data.

use wavetap_hw::trace::{Buffers, Plan, Settings};
use wavetap_hw::{Target, Topology};

const BUFFERS: Buffers = Buffers { data: 0x7f12_3ff0_0000, control: 0x1000 };

/// The length and whether it is full, of the second of two engines with 1 MiB each.
fn read(target: Target, status: u32, pointer: impl Fn(u64) -> u64) -> (u64, bool) {
    let gpu =
        Topology { target, xcc_count: 1, se_count: 2, sa_per_se: 1, cu_count: 8, timestamp_hz: 0 };
    let settings = Settings {
        se_mask: 3,
        buffer_size: Plan::buffer_size_for(2, 1 << 20),
        ..Settings::default()
    };
    let plan = Plan::new(gpu, settings).unwrap();
    let engine = plan.traced().last().unwrap();
    let wptr = (pointer(BUFFERS.data + engine.offset) / 32) as u32;
    let control = [[0; 8], [status, 0, wptr, 0, 0, 0, 0, 0]]
        .into_iter()
        .flatten()
        .flat_map(|word| word.to_le_bytes());
    let readout = plan.readout(BUFFERS, &control.collect::<Vec<_>>(), engine);
    (readout.length, readout.full)
}

#[test]
fn f13_a_buffer_is_full_at_its_last_unit_or_when_the_hardware_says_so() {
    const LAST_UNIT: u64 = (1 << 20) - 32;
    for target in [Target::GFX942, Target::GFX1030, Target::GFX1200] {
        assert_eq!(read(target, 0, |_| LAST_UNIT - 32), (LAST_UNIT - 32, false));
        assert_eq!(read(target, 0, |_| LAST_UNIT), (LAST_UNIT, true));
        assert_eq!(read(target, 0, |_| 8 << 20), (1 << 20, true));
    }
    assert_eq!(read(Target::GFX942, 1 << 31, |_| 64), (64, true));
}

#[test]
fn on_gfx110x_the_pointer_includes_the_base_unless_the_engine_never_traced() {
    assert_eq!(read(Target::GFX1100, 0, |base| base + 4096), (4096, false));
    assert_eq!(read(Target::GFX1100, 0, |_| 0), (0, false));
    // gfx11.5 counts from the start of the buffer, as the other families do.
    assert_eq!(read(Target::GFX1151, 0, |_| 4096), (4096, false));
}
