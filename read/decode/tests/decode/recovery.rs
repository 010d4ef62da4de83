//! What the decoder does where a trace or its code is not as it should be.

use wavetap_decode::{
    AddressMap, Category, Damage, DamageKind, Generation, Load, NotATrace, Pc, survey,
};

use crate::generated::GENERATIONS;
use crate::streams::{BASE, ENTRY, Stream};

const VALU: &str = "v_mov_b32_e32 v0, v1";
const SALU: &str = "s_mov_b32 s0, s1";
const WAIT: &str = "s_waitcnt lgkmcnt(0)";
const JUMP: &str = "s_setpc_b64 s[0:1]";
const END: &str = "s_endpgm";

#[test]
fn a_lost_wave_is_found_again_at_the_next_address_that_the_hardware_reports() {
    for generation in GENERATIONS {
        let stream = Stream::new(generation).salu().valu().valu().jump_to(4).valu().endpgm();
        let lines = [SALU, WAIT, VALU, JUMP, VALU, END];
        assert_eq!(stream.lines_run(&lines), [0, -1, -1, -1, 4, 5], "{generation:?}");
        assert_eq!(stream.decode(&lines).0.unresolved, 3);
    }
}

#[test]
fn instructions_after_lost_packets_are_not_guessed() {
    for generation in GENERATIONS {
        let stream = Stream::new(generation).valu().packets_lost().valu().jump_to(4).endpgm();
        let lines = [VALU, VALU, VALU, JUMP, END];
        assert_eq!(stream.lines_run(&lines), [0, -1, -1, 4], "{generation:?}");
        assert_eq!(stream.decode(&lines).0.packet_losses, 1);
    }
}

#[test]
fn a_call_into_unknown_code_is_unresolved_until_it_returns() {
    for generation in GENERATIONS {
        let stream = Stream::new(generation).jump_to(900).valu().jump_to(1).valu().endpgm();
        assert_eq!(stream.lines_run(&[JUMP, VALU, END]), [0, -1, -1, 1, 2], "{generation:?}");
    }
}

#[test]
fn code_that_does_not_fit_the_trace_is_counted() {
    let stream = Stream::new(Generation::Gfx9).salu().valu().endpgm();
    assert_eq!(stream.decode(&[SALU, VALU, END]).0.misfits, 0);
    assert_eq!(stream.decode(&[VALU, SALU, SALU, VALU, END]).0.misfits, 3);
}

#[test]
fn vector_instructions_that_a_wave_skipped_get_no_record() {
    let load = "global_load_dword v0, v[0:1], off";
    let lines = ["s_setvskip s20, 3", VALU, load, "s_setvskip 0, 0", VALU, END];
    let start = || Stream::new(Generation::Gfx9).immediate();
    let skipped = start().immediate().valu().endpgm();
    assert_eq!(skipped.lines_run(&lines), [0, 3, 4, 5]);
    assert_eq!(skipped.decode(&lines).0.misfits, 0);
    let executed = start().valu().op(2, 0).immediate().valu().endpgm();
    assert_eq!(executed.lines_run(&lines), [0, 1, 2, 3, 4, 5]);

    // Once skipping is off, a missing record is a misfit again.
    let lines = ["s_setvskip 0, 0", VALU, SALU, END];
    assert_eq!(start().salu().endpgm().decode(&lines).0.misfits, 1);
}

#[test]
fn the_walk_does_not_run_into_the_next_kernel() {
    for generation in GENERATIONS {
        let stream = Stream::new(generation).salu().valu().endpgm();
        assert_eq!(stream.lines_run(&[SALU, END, VALU, END]), [0, -1, -1], "{generation:?}");
    }
}

#[test]
fn a_branch_to_a_label_loses_the_wave_only_when_taken() {
    let lines = [SALU, "s_cbranch_scc0 .LBB0_1", VALU, END];
    let run = |op| Stream::new(Generation::Gfx9).salu().op(op, 0).valu().endpgm().lines_run(&lines);
    assert_eq!(run(13), [0, 1, 2, 3]);
    assert_eq!(run(12), [0, 1, -1, -1]);
}

#[test]
fn disassembly_may_have_indentation_comments_and_hex_offsets() {
    let lines = ["\ts_mov_b32 s0, 1 // branch", " s_branch 0x1 ; up, 7", VALU, "\ts_endpgm\t"];
    assert_eq!(
        Stream::new(Generation::Gfx9).salu().op(12, 0).endpgm().lines_run(&lines),
        [0, 1, 3]
    );
}

#[test]
fn reading_the_clock_does_not_lose_the_wave() {
    let stream = Stream::new(Generation::Gfx9).salu().op(0, 0).immediate().endpgm();
    assert_eq!(stream.lines_run(&[SALU, "s_memtime s[0:1]", WAIT, END]), [0, 1, 2, 3]);
}

#[test]
fn a_barrier_is_followed_whether_or_not_it_leaves_a_record() {
    let lines = ["s_barrier_signal -1", "s_barrier_wait 0xffff", WAIT, SALU, END];
    let signalled = || Stream::new(Generation::Gfx12).op(0, 122).immediate();
    for stream in [signalled(), signalled().immediate()] {
        assert_eq!(stream.salu().endpgm().lines_run(&lines), [0, 1, 2, 3, 4]);
    }
}

#[test]
fn a_context_switch_is_counted_and_the_wave_goes_on() {
    let before = |generation| Stream::new(generation).valu().context_save();
    let gfx9 = before(Generation::Gfx9).start(65).end().start(66).op(7, 0);
    let gfx11 = before(Generation::Gfx11).start(66).salu().start(68).op(0, 117);
    for (stream, contexts) in [(gfx9, 1), (gfx11, 2)] {
        let stream = stream.new_pc(1).salu().endpgm();
        assert_eq!(stream.lines_run(&[VALU, SALU, END]), [0, 1, 2]);
        assert_eq!(stream.decode(&[]).1.waves[0].wave.contexts, contexts);
    }
}

#[test]
fn a_gfx9_trap_is_one_context_record() {
    let stream = Stream::new(Generation::Gfx9).valu().op(29, 0).salu().jump_to(1).salu().endpgm();
    let (outcome, timelines) = stream.decode(&[VALU, SALU, END]);
    let trap = timelines.waves[0].instructions[1];
    assert_eq!((trap.category, trap.duration, trap.site), (Category::Context, 36, None));
    assert_eq!(stream.lines_run(&[VALU, SALU, END]), [0, 1, 2]);
    assert!(outcome.is_complete());
}

#[test]
fn a_replay_counts_as_stall_of_the_load() {
    let stream = Stream::new(Generation::Gfx9).op(0, 0).valu().op(19, 0).endpgm();
    let (_, timelines) = stream.decode(&["s_load_dword s0, s[0:1], 0", VALU, END]);
    let load = timelines.waves[0].instructions[0];
    assert_eq!((load.duration, load.stall, timelines.waves[0].instructions.len()), (36, 32, 3));
}

#[test]
fn damage_is_named_with_its_place() {
    let gfx9 = || Stream::new(Generation::Gfx9).valu();
    let gfx12 = || Stream::new(Generation::Gfx12).valu();
    for (stream, size, bits, kind) in [
        (gfx9(), 16, 0xa | 12 << 5, DamageKind::Slot),
        (gfx9(), 16, 0x2, DamageKind::Cut),
        (gfx12(), 8, 0x7, DamageKind::Token),
        (gfx12(), 64, 1 | 1 << 62, DamageKind::Clock),
    ] {
        let last = stream.bytes().len() as u64;
        let (outcome, timelines) = stream.token(size, bits).decode(&[VALU, VALU]);
        let Some(Damage { offset, kind: found }) = outcome.damage else { panic!("{kind}") };
        assert!(found == kind && (last - 1..=last).contains(&offset), "{outcome:?}");
        assert_eq!((timelines.waves[0].instructions.len(), outcome.unfinished_waves), (1, 1));
    }
}

#[test]
fn other_files_are_refused() {
    assert_eq!(survey(b"\x11\x80"), Err(NotATrace::TooShort { bytes: 2 }));
    for file in [&b"\x7fELF\x02\x01\x01\x40"[..], b"{\"code\": []}", b"CodeObj,Vaddr", &[0; 64]] {
        assert!(matches!(survey(file), Err(NotATrace::UnknownHeader { .. })));
    }
}

#[test]
fn a_buffer_of_filler_is_told_from_one_with_tokens() {
    for generation in GENERATIONS {
        let bytes = Stream::new(generation).bytes();
        assert!(survey(&[&bytes[..8], &[0; 4096]].concat()).unwrap().padding_only);
        let started = survey(&bytes).unwrap();
        assert!(!started.padding_only && !started.has_instructions);
        assert_eq!((started.waves_started, started.outcome.unfinished_waves), (1, 1));
    }
}

#[test]
fn markers_follow_code_that_is_replaced_at_one_address() {
    let load = |stream: Stream, id: u32| {
        let words = [0x104, 0x2000, 0x204, BASE as u32, 0x304, (BASE >> 32) as u32, 4, id << 2];
        words.into_iter().fold(stream, Stream::marker)
    };
    for generation in GENERATIONS {
        let stream = Stream::new(generation).end().marker(u32::from_le_bytes(*b"\0ROC"));
        let stream = load(stream, 5).start(0).end().marker(4).marker(5 << 2 | 1);
        let stream = load(stream, 6).start(0).end();
        let entries = stream.decode(&[]).1.waves.into_iter().map(|wave| wave.wave.entry.unwrap());
        assert!(entries.eq([1, 5, 6].map(|code_object| Pc { code_object, address: ENTRY })));
    }
}

#[test]
fn an_address_belongs_to_a_load_only_within_its_size() {
    let map = AddressMap::from_iter([Load { code_object: 3, base: 0x1000, size: 0x100 }]);
    assert_eq!(map.translate(0x10ff), Some(Pc { code_object: 3, address: 0xff }));
    assert_eq!([0xfff, 0x1100].map(|address| map.translate(address)), [None; 2]);
}
