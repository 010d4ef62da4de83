//! The symbolic immediates of the program-control instructions.

use std::fmt::Write;

use super::{Bits, Fields, choose, next_operand};
use crate::{Generation, Processor};

const SIMM16: Bits = Bits(0, 16);

pub fn hardware_register(fields: &Fields, names: &'static str, text: &mut String) -> Option<()> {
    let [id, offset, last] = [Bits(0, 6), Bits(6, 5), Bits(11, 5)].map(|bits| fields.get(bits));
    match choose(names, id) {
        Some(name) => write!(next_operand(text), "hwreg({name}").ok()?,
        None => write!(next_operand(text), "hwreg({id}").ok()?,
    }
    if (offset, last) != (0, 31) {
        write!(text, ", {offset}, {}", last + 1).ok()?;
    }
    text.write_char(')').ok()
}

pub fn message(fields: &Fields, bits: Bits, names: &'static str, text: &mut String) -> Option<()> {
    const GS: u32 = 2;
    const GS_DONE: u32 = 3;
    const SYSMSG: u32 = 15;
    let value = fields.get(bits);
    let has_operations = fields.generation() <= Generation::Gfx10;
    let (id, operation, stream) = match has_operations {
        true => (value & 15, value >> 4 & 7, value >> 8 & 3),
        false => (value & 255, 0, 0),
    };
    let gs = choose("NOP|CUT|EMIT|EMIT_CUT", operation);
    let system = choose("?|ECC_ERR_INTERRUPT|REG_RD|?|TTRACE_PC", operation);
    let text = next_operand(text);
    match (id, operation, stream, choose(names, id), gs, system) {
        (GS_DONE, 0, 0, ..) if has_operations => write!(text, "sendmsg(MSG_GS_DONE, GS_OP_NOP)"),
        (GS | GS_DONE, 1.., _, _, Some(gs), _) => {
            let done = if id == GS { "" } else { "_DONE" };
            write!(text, "sendmsg(MSG_GS{done}, GS_OP_{gs}, {stream})")
        }
        (SYSMSG, _, 0, _, _, Some(system)) => {
            write!(text, "sendmsg(MSG_SYSMSG, SYSMSG_OP_{system})")
        }
        (_, 0, 0, Some(name), ..) => write!(text, "sendmsg({name})"),
        _ if value == id | operation << 4 | stream << 8 => {
            write!(text, "sendmsg({id}, {operation}, {stream})")
        }
        _ => write!(text, "{value}"),
    }
    .ok()
}

pub fn wait_counts(fields: &Fields, text: &mut String) -> Option<()> {
    let counter = |name, bits: Bits| (name, fields.get(bits), (1 << bits.1) - 1);
    let split_vmcnt = ("vmcnt", fields.get(Bits(0, 4)) | fields.get(Bits(14, 2)) << 4, 63);
    let [vmcnt, expcnt, lgkmcnt] = match fields.generation() {
        Generation::Gfx9 => {
            [split_vmcnt, counter("expcnt", Bits(4, 3)), counter("lgkmcnt", Bits(8, 4))]
        }
        Generation::Gfx10 => {
            [split_vmcnt, counter("expcnt", Bits(4, 3)), counter("lgkmcnt", Bits(8, 6))]
        }
        _ => [("vmcnt", Bits(10, 6)), ("expcnt", Bits(0, 3)), ("lgkmcnt", Bits(4, 6))]
            .map(|(name, bits)| counter(name, bits)),
    };
    counters("", [vmcnt, expcnt, lgkmcnt].into_iter(), text)
}

pub fn dependency_counts(fields: &Fields, text: &mut String) -> Option<()> {
    const COUNTERS: [(&str, Bits); 7] = [
        ("hold_cnt", Bits(7, 1)),
        ("sa_sdst", Bits(0, 1)),
        ("va_vdst", Bits(12, 4)),
        ("va_sdst", Bits(9, 3)),
        ("va_ssrc", Bits(8, 1)),
        ("va_vcc", Bits(1, 1)),
        ("vm_vsrc", Bits(2, 3)),
    ];
    let has_hold = fields.arch.processor() != Processor::Gfx1010;
    let unused = if has_hold { Bits(5, 2) } else { Bits(5, 3) };
    if fields.get(unused) != 0 {
        return write!(text, " {:#x}", fields.get(SIMM16)).ok();
    }
    let present = COUNTERS[usize::from(!has_hold)..].iter();
    let values = present.map(|&(name, bits)| (name, fields.get(bits), (1 << bits.1) - 1));
    counters("depctr_", values, text)
}

/// Prints the counters that are waited for, or all of them if none is.
fn counters(
    prefix: &str,
    values: impl Iterator<Item = (&'static str, u32, u32)> + Clone,
    text: &mut String,
) -> Option<()> {
    let waits = values.clone().any(|(_, value, most)| value != most);
    let mut shown = values.filter(|(_, value, most)| value != most || !waits);
    shown.try_for_each(|(name, value, _)| write!(text, " {prefix}{name}({value})").ok())
}

pub fn delay_alu(fields: &Fields, text: &mut String) -> Option<()> {
    const CAUSES: &str = "?|VALU_DEP_1|VALU_DEP_2|VALU_DEP_3|VALU_DEP_4|TRANS32_DEP_1|\
        TRANS32_DEP_2|TRANS32_DEP_3|FMA_ACCUM_CYCLE_1|SALU_CYCLE_1|SALU_CYCLE_2|SALU_CYCLE_3";
    const SKIPS: &str = "?|NEXT|SKIP_1|SKIP_2|SKIP_3|SKIP_4";
    let parts = [
        ("instid0", Bits(0, 4), CAUSES),
        ("instskip", Bits(4, 3), SKIPS),
        ("instid1", Bits(7, 4), CAUSES),
    ];
    let mut separator = " ";
    for (name, bits, choices) in parts.into_iter().filter(|part| fields.get(part.1) != 0) {
        text.extend([separator, name, "(", choose(choices, fields.get(bits))?, ")"]);
        separator = " | ";
    }
    text.push_str(if separator == " " { " 0" } else { "" });
    Some(())
}

/// The operand of `s_version`.
pub fn version(fields: &Fields, text: &mut String) -> Option<()> {
    if fields.get(Bits(8, 5)) != 0 {
        return write!(text, " {:#x}", fields.get(SIMM16)).ok();
    }
    let number = fields.get(Bits(0, 8));
    let name = choose("GFX7|?|?|?|GFX10|?|GFX11|?|?|GFX12", number);
    let mut version = name.map_or_else(|| number.to_string(), |name| format!("UC_VERSION_{name}"));
    let flags = [(13, "W64"), (14, "W32"), (15, "MDP")].into_iter();
    for (_, flag) in flags.filter(|&(bit, _)| fields.bit(bit)) {
        let (open, close) = if version.contains('|') { ("(", ")") } else { ("", "") };
        version = format!("{open}{version}{close}|UC_VERSION_{flag}_BIT");
    }
    write!(text, " {version}").ok()
}

pub fn gpr_index_mode(mode: u32, text: &mut String) -> Option<()> {
    if mode > 15 {
        return write!(next_operand(text), "{mode:#x}").ok();
    }
    let names = ["SRC0", "SRC1", "SRC2", "DST"].into_iter().enumerate();
    let set: Vec<_> = names.filter(|(bit, _)| mode >> bit & 1 != 0).map(|(_, name)| name).collect();
    write!(next_operand(text), "gpr_idx({})", set.join(",")).ok()
}
