//! Runs arbitrary bytes as machine code. The fuzz target `wave` shares this file.

use wavetap_sim_wave::{
    Arch, Context, Dispatch, Event, Exception, FlatMemory, Launch, Program, Step, Stretch,
};

const BUDGET: usize = 200;

/// Runs `code` in a wave whose registers and memory are filled from `data`, once step by step and
/// once in long stretches. Both must tell the same and end in the same state.
pub fn execute(arch: Arch, code: &[u8], data: &[u8]) -> Result<(), Exception> {
    let [stepped, fast] = [1, Stretch::LONGEST].map(|most| run(arch, code, data, most));
    assert!(stepped == fast, "the length of stretches makes a difference");
    fast.0
}

/// The outcome, and all that the wave could tell or change.
fn run(
    arch: Arch,
    code: &[u8],
    data: &[u8],
    most: usize,
) -> (Result<(), Exception>, impl PartialEq + use<>) {
    // At address zero, so that small numbers are valid addresses.
    let mut memory = FlatMemory::default();
    let filling = [data, &[0]].concat().repeat(4096 / (data.len() + 1) + 1);
    let kernarg_address = memory.place(&filling[..4096]);
    let image = [&descriptor(), &prologue()[..]].concat();
    let image: Vec<u8> = image.into_iter().flat_map(u32::to_le_bytes).collect();
    let dispatch = Dispatch {
        kernel_object: memory.place(&[&image, code].concat()),
        kernarg_address,
        grid_size: [64, 1, 1],
        workgroup_size: [64, 1, 1],
        ..Dispatch::default()
    };
    let mut wave = Launch::new(arch, dispatch, &mut memory).unwrap().wave([0; 3], 0);
    let (program, mut lds) = (&mut Program::new(arch), [0; 1024]);
    let mut context =
        Context { program, memory: &mut memory, lds: &mut lds, cycle: 0, realtime: 0 };
    let (mut stretch, mut told, mut outcome) = (Stretch::default(), Vec::new(), Ok(()));
    while outcome.is_ok() && told.len() < BUDGET && stretch.ending() != Event::End {
        outcome = wave.run(&mut context, most.min(BUDGET - told.len()), &mut stretch);
        // Only `vector_run` speaks of the instructions that follow in the stretch.
        let step = |n| Step { vector_run: 0, ..*stretch.step(n) };
        let tell = |n| (step(n), stretch.exec(n), stretch.accesses(n).to_vec());
        told.extend((0..stretch.len()).map(tell));
    }
    let scalars = (wave.pc(), wave.exec(), wave.vcc(), wave.scc(), wave.sgprs().to_vec());
    (outcome, (told, scalars, [wave.vgprs(), wave.agprs()].concat(), memory.bytes, lds))
}

/// 64 registers and 8 accumulators, denormals allowed, and the argument pointer in s[0:1].
pub fn descriptor() -> [u32; 16] {
    let mut words = [0; 16];
    [words[4], words[11], words[12], words[13], words[14]] = [64, 15, 0xf_0008, 2 << 1, 1 << 3];
    words
}

/// Loads v0 to v31 and s0 to s31 from the arguments.
fn prologue() -> Vec<u32> {
    let global_load_dwordx4 = |n: u32| [0xdc5c_8000 | (80 * n), (4 * n) << 24];
    let s_load_dwordx16 = |n: u32| [0xc012_0000 | (16 * n) << 6, 64 * n];
    let vectors = (0..8).rev().flat_map(global_load_dwordx4);
    vectors.chain((0..2).rev().flat_map(s_load_dwordx16)).collect()
}
