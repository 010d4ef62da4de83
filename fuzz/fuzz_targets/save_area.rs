//! Any save area gives waves that fit inside it, or names its damage.

#![no_main]

use wavetap_hw::save::{self, Layout};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(([target, stack_words, repeats], rest)) = bytes.split_first_chunk() else { return };
    if let Some(Ok([stack, waves])) =
        rest.first_chunk().map(|&header| save::locate(header, 1 << 20))
    {
        assert!(stack.start <= stack.end && stack.end == waves.start && waves.end <= 1 << 20);
    }
    let (stack, records) = rest.split_at(rest.len().min(4 * usize::from(*stack_words)));
    // The smallest wave takes over 2 KiB.
    let records = records.repeat((*repeats).into());
    let layout = Layout::of(["gfx90a", "gfx942", "gfx950"][usize::from(target % 3)]).unwrap();
    let (waves, _) = layout.waves(stack, &records);
    let mut used = 0;
    for wave in waves {
        std::hint::black_box(wave.stop());
        used += 4 * wave.sgprs().count() + 256 * (wave.vgprs().count() + wave.agprs().count());
    }
    assert!(used <= records.len());
});
