//! Reads the operands and modifiers of each vector encoding.

use wavetap_isa::{Encoding, Extension};

use super::alu::{Placement, Rest, VectorAlu};
use super::dpp::Dpp;
use super::kernel::Kernel;
use super::ops;
use super::source::{Origin, Select, Source};
use crate::instruction::Fields;
use crate::mode::Mode;
use crate::operand::{Operand, Register, Uniform};
use crate::value::Kind;
use crate::wave::VCC;

impl VectorAlu {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let name = fields.name.strip_prefix("v_")?;
        let lane_name = name.trim_start_matches("pk_");
        let mut alu = match fields.encoding {
            Encoding::Vop3 => vop3(lane_name, fields)?,
            Encoding::Vop3p => vop3p(lane_name, fields)?,
            _ => short(lane_name, fields)?,
        };
        // The one packed instruction outside VOP3P.
        if name == "pk_fmac_f16" {
            alu.high_sources = Some(Box::new(alu.sources.map(|source| source.with_half(true))));
        }
        alu.writes_exec = name.starts_with("cmpx_");
        alu.accumulates = implies_third(lane_name);
        if !fields.mode.allows_output_modifier(alu.kernel.result) {
            alu.output_modifier = 0;
        }
        alu.plain = alu.as_plain();
        Some(alu)
    }

    fn new(kernel: Kernel, destination: u32, mode: Mode) -> Self {
        Self {
            kernel,
            sources: [Source::NONE; 4],
            high_sources: None,
            dpp: None,
            destination: Register::vgpr(destination),
            placement: Placement::Whole,
            flags_to: VCC,
            writes_exec: false,
            output_modifier: 0,
            clamp: false,
            accumulates: false,
            mode,
            plain: None,
        }
    }

    /// Sets each source that the kernel has from `source(index, kind)`.
    fn set_sources(&mut self, source: impl Fn(u32, Kind) -> Option<Source>) -> Option<()> {
        for ((index, kind), slot) in (0..).zip(self.kernel.sources).zip(&mut self.sources) {
            if kind != Kind::None {
                *slot = source(index, kind)?;
            }
        }
        Some(())
    }
}

/// The source that an instruction has without a field for it.
fn implied(name: &str, kind: Kind, destination: Register) -> Source {
    match kind {
        Kind::Mask => Source::new(Operand::Uniform(Uniform::Sgpr(VCC as u8)), kind),
        _ if name.starts_with("mbcnt_") => {
            Source { origin: Origin::LaneNumber, kind, ..Source::NONE }
        }
        _ => Source::new(Operand::Vector(destination), kind),
    }
}

/// Whether the third source is the destination's old value, or the lane's number.
fn implies_third(name: &str) -> bool {
    let stem = name.split('_').next().unwrap_or(name);
    matches!(stem, "fmac" | "mac" | "dot2c" | "dot4c" | "dot8c" | "mbcnt")
        || name == "cvt_pkaccum_u8_f32"
}

/// VOP1, VOP2 and VOPC, alone or with a literal, SDWA or DPP dword.
fn short(name: &str, fields: &Fields) -> Option<VectorAlu> {
    let sdwa = fields.extension == Extension::Sdwa;
    let has_outputs = sdwa && fields.encoding != Encoding::Vopc;
    let clamp = has_outputs && fields.flag(45);
    let kernel = ops::kernel(name, fields, clamp)?;
    let mut alu = VectorAlu::new(kernel, fields.get(17, 8), fields.mode);
    let destination = alu.destination;

    let field = |index: u32, kind| match (fields.extension, index) {
        (Extension::Sdwa, _) => sdwa_source(fields, index, kind),
        (Extension::Dpp, _) => {
            let register = Register::vgpr(fields.get([32, 9][index as usize], 8));
            let source = Source::new(Operand::Vector(register), kind);
            Some(source.with_signs(fields.flag(53 + 2 * index), fields.flag(52 + 2 * index)))
        }
        (_, 0) => {
            Some(Source::new(Operand::decode(fields.get(0, 9), kind, fields.literal())?, kind))
        }
        _ => Some(Source::new(Operand::Vector(Register::vgpr(fields.get(9, 8))), kind)),
    };
    let literal = |kind| Some(Source::new(Operand::decode(255, kind, fields.literal())?, kind));
    alu.set_sources(|index, kind| match (index, name.split('_').next()?) {
        (1, "madmk" | "fmamk") | (2, "madak" | "fmaak") => literal(kind),
        (2, "madmk" | "fmamk") => field(1, kind),
        (0 | 1, _) => field(index, kind),
        _ => Some(implied(name, kind, destination)),
    })?;

    if matches!(name, "mac_f16" | "madak_f16" | "madmk_f16") {
        alu.placement = Placement::half(false);
    } else if name == "accvgpr_mov_b32" {
        let source = Operand::decode(fields.get(0, 9), Kind::B32, None)?.in_file(true);
        alu.sources[0] = Source::new(source, Kind::B32);
        alu.destination = Register::new(fields.get(17, 8), true);
    }

    if fields.extension == Extension::Dpp {
        alu.dpp = Some(Box::new(Dpp::decode(fields)?));
    } else if has_outputs {
        (alu.clamp, alu.output_modifier) = (clamp, fields.get(46, 2) as u8);
        // The conversions from 8-bit floats use SDWA only to choose their source.
        if let Some((low, width)) = sdwa_field(fields.get(40, 3))
            && !(name.ends_with("_fp8") || name.ends_with("_bf8"))
        {
            let rest = *[Rest::Zero, Rest::Sign, Rest::Preserve].get(fields.get(43, 2) as usize)?;
            alu.placement = Placement::Field { low, width, rest };
        }
    } else if sdwa && fields.flag(47) {
        alu.flags_to = fields.get(40, 7) as usize;
    }
    Some(alu)
}

/// The lowest bit and the width that an SDWA selector names; `None` for the whole dword.
fn sdwa_field(selector: u32) -> Option<(u32, u32)> {
    match selector {
        0..4 => Some((8 * selector, 8)),
        4 | 5 => Some((16 * (selector - 4), 16)),
        _ => None,
    }
}

fn sdwa_source(fields: &Fields, index: u32, kind: Kind) -> Option<Source> {
    let (number, modifiers) = (fields.get([32, 9][index as usize], 8), 48 + 8 * index);
    let code = if fields.flag(modifiers + 7) { number } else { 256 + number };
    let signed = fields.flag(modifiers + 3);
    let select = sdwa_field(fields.get(modifiers, 3))
        .map_or(Select::Whole, |(low, width)| Select::Field { low, width, signed });
    let source = Source { select, ..Source::new(Operand::decode(code, kind, None)?, kind) };
    Some(source.with_signs(fields.flag(modifiers + 5), fields.flag(modifiers + 4)))
}

fn long_operand(fields: &Fields, index: u32, kind: Kind) -> Option<Operand> {
    Operand::decode(fields.get(32 + 9 * index, 9), kind, None)
}

fn vop3(name: &str, fields: &Fields) -> Option<VectorAlu> {
    let clamp = fields.flag(15);
    let mut alu = VectorAlu::new(ops::kernel(name, fields, clamp)?, fields.get(0, 8), fields.mode);
    let (destination, result) = (alu.destination, alu.kernel.result);
    // With two results, the second takes the place of ABS and OP_SEL.
    let two_results = alu.kernel.has_flag && result != Kind::None;
    // `v_bitop3_*` keeps its truth table in the modifiers.
    let has_modifiers = !name.starts_with("bitop3_");
    let op_sel = if two_results { 0 } else { fields.get(11, 4) };

    alu.set_sources(|index, kind| {
        if index == 3 || index == 2 && implies_third(name) {
            return Some(implied(name, kind, destination));
        }
        let operand = long_operand(fields, index, kind)?;
        if kind == Kind::Mask && matches!(operand, Operand::Vector(_)) {
            return None;
        }
        let abs = has_modifiers && !two_results && fields.flag(8 + index);
        let source =
            Source::new(operand, kind).with_half(kind.is_narrow() && op_sel >> index & 1 == 1);
        Some(source.with_signs(abs, has_modifiers && fields.flag(61 + index)))
    })?;

    alu.flags_to = fields.get(if two_results { 8 } else { 0 }, 7) as usize;
    alu.clamp = clamp;
    alu.output_modifier = if has_modifiers { fields.get(59, 2) as u8 } else { 0 };
    // Of the 16-bit results, those that gfx9 introduced keep the other half, and the rest clear it.
    const FIRST_OF_VOP3_ALONE: u32 = 0x1c0;
    let is_new = fields.get(16, 10) >= FIRST_OF_VOP3_ALONE && !name.contains("legacy");
    if result.is_narrow() && (is_new || name == "mac_f16") {
        alu.placement = Placement::half(op_sel >> 3 == 1);
    }
    Some(alu)
}

/// The bits of VOP3P that concern one source.
struct PackedModifiers {
    /// OP_SEL and OP_SEL_HI: whether each half of the result reads the source's high half.
    high: [bool; 2],
    /// NEG and NEG_HI.
    negate: [bool; 2],
}

impl PackedModifiers {
    fn of(fields: &Fields, index: u32) -> Self {
        let high = [11 + index, [59, 60, 14][index as usize]].map(|bit| fields.flag(bit));
        Self { high, negate: [61 + index, 8 + index].map(|bit| fields.flag(bit)) }
    }
}

fn vop3p(name: &str, fields: &Fields) -> Option<VectorAlu> {
    let clamp = fields.flag(15);
    let accumulator_move = name.starts_with("accvgpr_");
    let lane_name = if accumulator_move { "mov_b32" } else { name };
    let mut alu =
        VectorAlu::new(ops::kernel(lane_name, fields, clamp)?, fields.get(0, 8), fields.mode);
    alu.clamp = clamp;

    if accumulator_move {
        let reads = name.contains("read");
        let operand = long_operand(fields, 0, Kind::B32)?.in_file(reads);
        alu.sources[0] = Source::new(operand, Kind::B32);
        alu.destination = Register::new(fields.get(0, 8), !reads);
    } else if name.contains("_mix") {
        alu.set_sources(|index, _| mixed_source(fields, index))?;
        if alu.kernel.result.is_narrow() {
            alu.placement = Placement::half(name.contains("mixhi"));
        }
    } else if name == "mov_b32" {
        // Each half of the result has a source of its own, and OP_SEL alone chooses the dword.
        alu.sources[0] = packed_source(fields, 1, Kind::B32, 0)?;
        alu.high_sources = Some(Box::new(alu.sources));
        alu.sources[0] = packed_source(fields, 0, Kind::B32, 0)?;
    } else if name.starts_with("dot") {
        alu.set_sources(|index, kind| dot_source(name, fields, index, kind))?;
    } else {
        alu.set_sources(|index, kind| packed_source(fields, index, kind, 1))?;
        alu.high_sources = Some(Box::new(alu.sources));
        alu.set_sources(|index, kind| packed_source(fields, index, kind, 0))?;
    }
    Some(alu)
}

/// Source `index` of the low (`half` 0) or high (1) operation of a packed instruction.
fn packed_source(fields: &Fields, index: u32, kind: Kind, half: usize) -> Option<Source> {
    let PackedModifiers { high, negate } = PackedModifiers::of(fields, index);
    let operand = long_operand(fields, index, kind)?;
    let source = match operand {
        _ if kind.is_narrow() || !high[half] => Source::new(operand, kind).with_half(high[half]),
        Operand::Vector(register) => Source::new(Operand::Vector(register.plus(1)), kind),
        Operand::Uniform(Uniform::Sgpr(first)) => {
            Source::new(Operand::Uniform(Uniform::Sgpr(first + 1)), kind)
        }
        Operand::Uniform(_) => Source::new(operand, kind),
    };
    Some(source.with_signs(false, negate[half]))
}

/// In `v_fma_mix*`, OP_SEL_HI marks a source as half precision and NEG_HI means `abs`.
fn mixed_source(fields: &Fields, index: u32) -> Option<Source> {
    let PackedModifiers { high: [high, is_half], negate: [neg, abs] } =
        PackedModifiers::of(fields, index);
    let operand = long_operand(fields, index, if is_half { Kind::F16 } else { Kind::F32 })?;
    let select =
        if is_half { Select::Widened { low: 16 * u32::from(high) } } else { Select::Whole };
    Some(Source { select, ..Source::new(operand, Kind::F32) }.with_signs(abs, neg))
}

fn dot_source(name: &str, fields: &Fields, index: u32, kind: Kind) -> Option<Source> {
    let PackedModifiers { high, negate } = PackedModifiers::of(fields, index);
    if index == 2 || !name.starts_with("dot2") {
        return Some(
            Source::new(long_operand(fields, index, kind)?, kind).with_signs(false, negate[0]),
        );
    }
    let operand =
        long_operand(fields, index, if name.ends_with("_f16") { Kind::F16 } else { kind })?;
    Some(Source {
        select: Select::Halves(high.map(|high| 16 * u32::from(high))),
        flip: u32::from(negate[0]) << 15 | u32::from(negate[1]) << 31,
        ..Source::new(operand, kind)
    })
}
