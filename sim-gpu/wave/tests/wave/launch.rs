//! The state in which waves start.

use wavetap_sim_wave::{Arch, Dispatch, FlatMemory, Launch, LaunchError};

use crate::sandbox::descriptor;

fn launch(descriptor: [u32; 16], dispatch: Dispatch) -> Result<Launch, LaunchError> {
    let mut memory = FlatMemory::default();
    memory.place(&descriptor.map(u32::to_le_bytes).concat());
    let kernarg_address = memory.place(&[10, 11, 12, 13].map(u32::to_le_bytes).concat());
    Launch::new(Arch::Gfx942, Dispatch { kernarg_address, ..dispatch }, &mut memory)
}

#[test]
fn preloaded_arguments_follow_the_pointers_and_skip_the_header() {
    let mut words = descriptor();
    // Six user SGPRs, then workgroup x and z. The packet and argument pointers, then two dwords
    // from the second on.
    [words[13], words[14]] = [6 << 1 | 0b101 << 7, 0b1010 | (2 | 1 << 7) << 16];
    let dispatch = Dispatch {
        packet_address: 0x77_0000_0066,
        grid_size: [9; 3],
        workgroup_size: [1; 3],
        ..Dispatch::default()
    };
    let wave = launch(words, dispatch).unwrap().wave([3, 4, 5], 0);
    assert_eq!(wave.sgprs()[..9], [0x66, 0x77, 4096, 0, 11, 12, 3, 5, 0]);
    assert_eq!(wave.pc(), 64 + 256);
}

#[test]
fn a_workgroup_at_a_ragged_edge_is_smaller() {
    let mut words = descriptor();
    words[13] |= 1 << 11;
    let dispatch =
        Dispatch { grid_size: [21, 30, 1], workgroup_size: [16, 16, 1], ..Dispatch::default() };
    let launch = launch(words, dispatch).unwrap();
    assert_eq!(launch.workgroups(), [2, 2, 1]);
    assert_eq!([[0, 0, 0], [1, 1, 0]].map(|group| launch.waves_in(group)), [4, 2]);

    // Of 5 x 14 work-items, the second wave has the last six.
    let wave = launch.wave([1, 1, 0], 1);
    assert_eq!(wave.exec(), 0b11_1111);
    assert_eq!(wave.vgprs()[0][..3], [4 | 12 << 10, 13 << 10, 1 | 13 << 10]);
}

#[test]
fn a_dispatch_that_no_compute_unit_can_hold_is_refused() {
    let refusal = |workgroup_size, group_segment_size| {
        launch(descriptor(), Dispatch { workgroup_size, group_segment_size, ..Dispatch::default() })
            .err()
    };
    assert_eq!(refusal([32, 32, 1], 65536), None);
    assert_eq!(refusal([33, 32, 1], 0), Some(LaunchError::WorkgroupSize([33, 32, 1])));
    assert_eq!(refusal([1, 0, 1], 0), Some(LaunchError::WorkgroupSize([1, 0, 1])));
    assert_eq!(refusal([1; 3], 65537), Some(LaunchError::LdsSize { bytes: 65537, limit: 65536 }));
}
