//! What a wave tells the scheduler, and how it stops.

use wavetap_sim_wave::{
    Access, AccessKind, Arch::Gfx942, Event, Exception, FaultCause, LaneRun, LdsPasses,
    MemoryFault, Pipe, Stretch,
};

use crate::rig::{DATA, Rig};

#[test]
fn each_step_says_what_the_instruction_was() {
    let expected = [
        ("s_mov_b32 m0, 0x1234", 8, Pipe::Scalar, Event::None),
        ("s_ttracedata", 4, Pipe::Internal, Event::TraceData(0x1234)),
        ("s_load_dword s2, s[0:1], 0", 8, Pipe::ScalarMemory, Event::Memory(AccessKind::Read)),
        (
            "s_waitcnt vmcnt(35) lgkmcnt(2)",
            4,
            Pipe::Internal,
            Event::Wait { vmcnt: 35, lgkmcnt: 2 },
        ),
        ("v_rcp_f32 v1, v0", 4, Pipe::Transcendental, Event::None),
        (
            "v_mfma_f32_32x32x8_f16 v[0:15], v[0:1], v[2:3], 0",
            8,
            Pipe::Matrix,
            Event::Matrix { passes: 8 },
        ),
        ("ds_add_u32 v63, v0", 8, Pipe::Lds, Event::Memory(AccessKind::Atomic)),
        (
            "global_store_dword v63, v0, s[0:1]",
            8,
            Pipe::VectorMemory,
            Event::Memory(AccessKind::Write),
        ),
        ("s_cbranch_execz 5", 4, Pipe::Branch, Event::Branch { taken: false }),
        ("s_cbranch_execnz 0", 4, Pipe::Branch, Event::Branch { taken: true }),
        ("s_call_b64 s[4:5], 0", 4, Pipe::Jump, Event::Branch { taken: true }),
        ("s_nop 2", 4, Pipe::Internal, Event::Nop { slots: 3 }),
        ("s_sleep 2", 4, Pipe::Internal, Event::Sleep { cycles: 128 }),
        ("s_barrier", 4, Pipe::Internal, Event::Barrier),
        ("s_endpgm", 4, Pipe::Internal, Event::End),
    ];
    let text = expected.map(|(text, ..)| text).join(";");
    let mut rig = Rig::new(Gfx942, &text, &[]);
    let mut pc = rig.start;
    for (text, size, pipe, event) in expected {
        let step = rig.step().unwrap();
        assert_eq!((step.pc, step.size, step.pipe, step.event), (pc, size, pipe, event), "{text}");
        pc += u64::from(size);
    }
}

#[test]
fn neighbouring_lanes_make_one_access() {
    let text =
        "s_mov_b64 exec, 0xf3; global_load_dword v1, v63, s[0:1]; ds_write_b32 v63, v1 offset:512";
    let mut rig = Rig::new(Gfx942, text, &[]);
    rig.step().unwrap();
    rig.step().unwrap();
    let run = |first_lane: u8, lanes| {
        let address = DATA + 4 * u64::from(first_lane);
        Access::Memory(LaneRun { address, first_lane, lanes, bytes_per_lane: 4, is_scratch: false })
    };
    assert_eq!(rig.stretch.accesses(0), [run(0, 2), run(4, 4)]);
    rig.step().unwrap();
    let one_pass = LdsPasses { actual: 1, ideal: 1, ..LdsPasses::default() };
    assert_eq!(rig.stretch.accesses(0), [Access::Lds(one_pass)]);
}

#[test]
fn an_exception_names_its_cause_and_keeps_the_pc() {
    let fault =
        |address, cause, kind| Exception::Memory { fault: MemoryFault { address, cause }, kind };
    let cases = [
        (
            "global_store_dword v63, v0, s[0:1] offset:-8",
            fault(DATA - 8, FaultCause::NotPresent, AccessKind::Write),
        ),
        (
            "global_load_dword v1, v63, s[0:1] offset:-4",
            fault(DATA - 4, FaultCause::NotPresent, AccessKind::Read),
        ),
        (
            "global_atomic_add v0, v0, s[0:1]",
            fault(DATA + 1, FaultCause::Misaligned, AccessKind::Atomic),
        ),
        (
            "scratch_load_dword v1, off, off offset:-4",
            fault(0x2_0000_ffff_fffc, FaultCause::Aperture, AccessKind::Read),
        ),
        ("s_trap 2", Exception::Trap { id: 2 }),
        (".long 0xffffffff", Exception::Illegal { word: u32::MAX }),
        ("ds_gws_sema_v gds", Exception::Unsupported { name: "ds_gws_sema_v".into() }),
    ];
    for (text, exception) in cases {
        let mut rig = Rig::new(Gfx942, text, &[]);
        assert_eq!((rig.step(), rig.wave.pc()), (Err(exception), rig.start), "{text}");
    }
}

#[test]
fn a_stretch_follows_a_short_loop_and_ends_where_time_matters() {
    let text = "s_mov_b32 s2, 4; again: s_sub_u32 s2, s2, 1; s_cbranch_scc0 again;
        s_nop 0; s_memtime s[2:3]; s_barrier; s_nop 0; ds_add_u32 v63, v0; s_mov_b64 exec, 1; s_trap 2";
    let mut rig = Rig::new(Gfx942, text, &[]);
    let (taken, atomic) = (|taken| Event::Branch { taken }, Event::Memory(AccessKind::Atomic));
    let nop = Event::Nop { slots: 1 };
    let expected = [(3, taken(true)), (8, taken(false)), (1, nop), (2, Event::Barrier), (1, nop)];
    for (length, ending) in expected {
        rig.run(Stretch::LONGEST).unwrap();
        assert_eq!((rig.stretch.len(), rig.stretch.ending()), (length, ending));
    }
    // The trap waits for a stretch of its own.
    rig.run(Stretch::LONGEST).unwrap();
    assert_eq!((rig.stretch.len(), rig.stretch.step(0).event), (2, atomic));
    assert_eq!(rig.run(Stretch::LONGEST), Err(Exception::Trap { id: 2 }));
}

#[test]
fn a_jump_into_nothing_faults_on_the_fetch() {
    let mut rig = Rig::new(Gfx942, "s_setpc_b64 s[4:5]", &[]);
    let fault = MemoryFault { address: 0, cause: FaultCause::NotPresent };
    assert_eq!(rig.finish(), Err(Exception::Memory { fault, kind: AccessKind::Fetch }));
}

#[test]
fn changed_code_is_seen_only_after_invalidation() {
    let mut rig = Rig::new(Gfx942, "again: s_branch again", &[]);
    rig.step().unwrap();
    let s_endpgm = 0xbf81_0000_u32.to_le_bytes();
    rig.memory.bytes[(rig.start - DATA) as usize..][..4].copy_from_slice(&s_endpgm);
    assert_eq!(rig.step().unwrap().event, Event::Branch { taken: true });
    rig.program.invalidate();
    assert_eq!(rig.step().unwrap().event, Event::End);
}
