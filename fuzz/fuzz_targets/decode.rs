//! No trace and no code panics the decoder, and its sinks agree on what they were given.

#![no_main]

use wavetap_decode::{
    AddressMap, Code, Events, Line, Pc, Statistics, Timelines, Totals, decode, survey,
};
use wavetap_hw::trace::accesses::{REGISTER, read_table, table_words};

const HEADERS: [u64; 4] = [0x1f_a011, 0x6890_0091, 0x6890_0191, 0x0913_1008_6870_0211];

const TEXTS: [&str; 16] = [
    "v_nop",
    "v_mfma_scale_f32",
    "s_mov_b32",
    "s_load_dword",
    "global_load_dword",
    "ds_read_b32",
    "s_waitcnt",
    "s_nop",
    "s_delay_alu",
    "s_barrier_signal",
    "s_barrier_wait",
    "s_cbranch_scc0 3",
    "s_branch 65530",
    "s_setpc_b64",
    "s_endpgm",
    "",
];

/// The same instructions again and again, so that every address has one.
struct Repeating<'a>(&'a [u8; 16]);

impl Code for Repeating<'_> {
    fn line(&self, pc: Pc) -> Option<Line> {
        let choice = self.0[pc.address as usize / 4 % 16];
        Line::from_text(TEXTS[usize::from(choice % 16)].as_bytes(), u32::from(choice / 16 % 3) * 4)
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[generation, repeats], rest)) = input.split_first_chunk() else { return };
    let Some((code, tokens)) = rest.split_first_chunk() else { return };
    Line::from_text(tokens, 4);

    // Repeating the second half makes waves long enough to fill the decoder's windows.
    let (once, again) = tokens.split_at(tokens.len() / 2);
    let header = HEADERS[usize::from(generation % 4)].to_le_bytes();
    let trace = [&header, once, &again.repeat(1 + usize::from(repeats % 16))].concat();

    // The table of accesses is found by its last tokens, so the input is also tried as its words.
    read_table(&trace);
    let words = tokens.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let trailer = [words.len() as u32, table_words(&[])[1]];
    let token = |word| (u64::from(word) << 32 | u64::from(REGISTER) << 16 | 2).to_le_bytes();
    read_table(&words.chain(trailer).flat_map(token).collect::<Vec<_>>());

    let mut sinks = (Statistics::default(), (Timelines::default(), Events::default()));
    let outcome = decode(&trace, &Repeating(code), &AddressMap::default(), &mut sinks).unwrap();
    let (statistics, (timelines, _)) = sinks;

    let (mut listed, mut summed, mut count) = (Totals::default(), Totals::default(), 0);
    for instruction in timelines.waves.iter().flat_map(|wave| &wave.instructions) {
        assert!(instruction.time < 1 << 50 && instruction.duration < 1 << 50, "{instruction:?}");
        assert!(instruction.stall <= instruction.duration, "{instruction:?}");
        count += 1;
        if instruction.site.is_some() {
            listed += Totals::from(instruction);
        }
    }
    statistics.rows().iter().for_each(|row| summed += row.1);
    assert_eq!((listed, count), (summed, outcome.instructions));
    assert_eq!(survey(&trace).unwrap().outcome.damage, outcome.damage);
});
