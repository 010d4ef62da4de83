use wavetap_hw::Target;
use wavetap_isa::Arch;
use wavetap_sim_gpu::Config;

use crate::rig::{Rig, kernels_for};

struct Saved<'a> {
    vgprs: &'a [u32],
    agprs: &'a [u32],
    sgprs: &'a [u32],
    hardware: &'a [u32],
    ttmps: &'a [u32],
    lds: &'a [u32],
}

/// Walks one XCC's area as ROCdbgapi does.
fn walk(area: &[u32], target: Target) -> Vec<Saved<'_>> {
    let [stack, stack_size, end, size] = [0, 1, 2, 3].map(|field| area[field] as usize / 4);
    assert_eq!(stack + stack_size, end - size);
    let (mut rest, mut state, mut lds) = (&area[end - size..end], 0, &area[..0]);
    let mut take = |dwords: u32| rest.split_off(rest.len() - dwords as usize..).unwrap();
    let mut waves = Vec::new();
    for &word in area[stack..][..stack_size].iter().skip(2) {
        if word >> 31 == 1 {
            state = word;
            continue;
        }
        take(16);
        if word >> 17 & 1 == 1 {
            lds = take((state >> 9 & 0xff) * if target == Target::GFX950 { 320 } else { 128 });
        }
        let (all, ordinary) = (((state & 0x3f) + 1) * 8, ((state >> 24 & 0x3f) + 1) * 4);
        let sizes = [16, 16, (state >> 6 & 7) * 16, (all - ordinary) * 64, ordinary * 64];
        let [ttmps, hardware, sgprs, agprs, vgprs] = sizes.map(&mut take);
        waves.push(Saved { vgprs, agprs, sgprs, hardware, ttmps, lds });
    }
    assert!(rest.is_empty());
    waves
}

#[test]
fn the_save_area_holds_every_wave_and_marks_the_one_that_faulted() {
    for target in [Target::GFX90A, Target::GFX942, Target::GFX950] {
        let elf = kernels_for(target);
        let mut rig = Rig::new(Config { target, ..Config::default() });
        let (code, arguments) = (rig.machine.load(&elf).unwrap(), rig.arguments(&[0x1000]));
        rig.submit(wavetap_hw::aql::Packet::barrier(0));
        rig.submit(code.kernel("plant").unwrap().dispatch([128 * 8, 1, 1], [128, 1, 1], arguments));
        rig.machine.run();

        let areas = rig.machine.save_waves(rig.queue).unwrap().areas;
        let dwords =
            |area: &Vec<u8>| area.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)).collect();
        let areas: Vec<Vec<u32>> = areas.iter().map(dwords).collect();
        let waves: Vec<Saved> = areas.iter().flat_map(|area| walk(area, target)).collect();
        assert_eq!(waves.len(), 16);
        let guilty: Vec<_> = waves.iter().filter(|wave| wave.hardware[6] >> 28 & 1 == 1).collect();
        let [wave] = guilty[..] else { panic!("{} guilty waves", guilty.len()) };

        assert_eq!((&wave.ttmps[8..11], wave.ttmps[11] & 0x3f), (&[5, 0, 0][..], 1));
        assert_eq!((wave.vgprs[20 * 64 + 2], wave.agprs[3 * 64 + 2]), (0x7000 + 66, 66));
        assert_eq!((wave.sgprs[30], wave.lds[127]), (0x5eed, 0xabc000 + 127));
        let (pc, ring_slot) = match target {
            Target::GFX90A => {
                ([wave.ttmps[7], wave.ttmps[11] >> 7 & 0xffff], wave.ttmps[6] & 0x1ff_ffff)
            }
            _ => ([wave.hardware[1], wave.hardware[2]], wave.ttmps[11] >> 6 & 0x1ff_ffff),
        };
        let before = rig.download((u64::from(pc[1]) << 32 | u64::from(pc[0])) - 8, 8);
        let before = Arch::from_name(target.name).unwrap().decode(&before).unwrap();
        assert_eq!((before.mnemonic(), ring_slot), ("global_store_dword", 1));
    }
}
