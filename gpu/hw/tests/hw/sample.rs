use wavetap_hw::Target;
use wavetap_hw::sample::{Activity, InstructionType, Location, Method, Record, StallReason};

/// A record at address 0x1010 with the given dwords from offset 0x1c on.
fn bytes(dwords: [u32; 4]) -> Vec<u8> {
    let all =
        [[0x1010, 0, 1, 0], [7, 8, 9, dwords[0]], [dwords[1], dwords[2], dwords[3], 0], [0; 4]];
    all.concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

fn stochastic(bytes: &[u8], target: Target) -> Record<'_> {
    Record::all(bytes, target, Method::Stochastic).next().unwrap()
}

#[test]
fn each_generation_has_its_own_fields() {
    let gfx9 = bytes([0x503, 0x6925, 1 | 2 << 7, 12]);
    let record = stochastic(&gfx9, Target::GFX942);
    assert_eq!(
        record.location(),
        Location { xcc: 5, engine: 3, array: 0, unit: 9, simd: 2, slot: 5 }
    );
    assert_eq!(record.activity(), Some(Activity::Stalled(StallReason::Waitcnt)));
    assert_eq!(
        (record.workgroup(), record.wave_in_workgroup(), record.wave_count()),
        ([7, 8, 9], 3, Some(12))
    );

    let gfx12 = bytes([0, 0x9_4c11, 3 | 15 << 2, 0]);
    let record = stochastic(&gfx12, Target::GFX1201);
    assert_eq!(
        record.location(),
        Location { xcc: 0, engine: 2, array: 1, unit: 3, simd: 1, slot: 17 }
    );
    assert_eq!(record.activity(), Some(Activity::Issued(InstructionType::Matrix)));
}

#[test]
fn only_gfx950_corrects_its_pc_and_only_gfx9_has_an_error_bit() {
    let marked = bytes([0, 0, 1 | 1 << 26, 1 << 31]);
    let records =
        [Target::GFX942, Target::GFX950, Target::GFX1200].map(|it| stochastic(&marked, it));
    assert_eq!(
        records.map(|it| (it.pc(), it.is_valid())),
        [(0x1010, false), (0x1008, false), (0x1010, true)]
    );
}
