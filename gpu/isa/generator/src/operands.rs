//! Where each format can keep a register or a source, and the ways in which it can read one.

use std::collections::BTreeSet;

use wavetap_isa::syntax::File::*;
use wavetap_isa::syntax::Modifiers::{Neg, NegAbs, Sext};
use wavetap_isa::syntax::{Bits, File, Gradients, Half, ImageAddress, Modifiers, Operand, Piece};
use wavetap_isa::syntax::{Type, When, Width};
use wavetap_isa::{Encoding, Extension, Generation};

use crate::probe::Opcode;

const TYPES: [Type; 9] = [
    Type::B32,
    Type::F64,
    Type::I64,
    Type::F16,
    Type::I16,
    Type::Bf16,
    Type::PackedF16,
    Type::PackedBf16,
    Type::SplatF16,
];

/// A field, and the choices for each property of an operand in it beyond the plain one.
#[derive(Default)]
struct Slot {
    at: u8,
    files: Vec<File>,
    widths: Vec<Width>,
    halves: Vec<Half>,
    modifiers: Vec<Modifiers>,
    conditions: Vec<When>,
}

/// The operands that might be written as `tokens`.
pub fn candidates(opcode: &Opcode, tokens: &[&str]) -> Vec<Piece> {
    let counts: BTreeSet<u8> = tokens.iter().filter_map(|token| register_count(token)).collect();
    let mut pieces = Vec::new();
    for slot in slots(opcode, &counts) {
        let mut operands: Vec<Operand> = Vec::new();
        for &file in &slot.files {
            let is_scalar = matches!(file, Sgpr | SgprOrVcc | Scalar | Any);
            let is_vector_operation = opcode.layout.encoding >= Encoding::Vop1;
            let mask = (is_scalar && is_vector_operation && !opcode.arch.is_wave64())
                .then_some(Width::LaneMask);
            let widths = counts.iter().map(|&count| Width::Fixed(count)).chain(mask);
            let widths = widths.chain(slot.widths.iter().copied());
            operands.extend(widths.map(|width| Operand::new(slot.at, file, width)));
        }
        vary(&mut operands, &slot.conditions, |operand, when| Some(Operand { when, ..operand }));
        vary(&mut operands, &slot.halves, |operand, half| Some(Operand { half, ..operand }));
        vary(&mut operands, &slot.modifiers, |operand, modifiers| {
            Some(Operand { modifiers, ..operand })
        });
        vary(&mut operands, &TYPES[1..], |operand, kind| {
            let has_constants =
                matches!(operand.file, Scalar | Any | AnyAgpr | AnyOrAgpr(_) | Sdwa(_));
            has_constants.then_some(Operand { kind, ..operand })
        });
        pieces.extend(operands.into_iter().map(Piece::Value));
    }
    if matches!(opcode.layout.encoding, Encoding::Mimg | Encoding::Vsample) {
        pieces.extend(image_addresses().map(Piece::Coordinates));
    }
    pieces
}

/// Adds a copy of all `operands` for each of `choices`.
fn vary<T: Copy>(
    operands: &mut Vec<Operand>,
    choices: &[T],
    with: impl Fn(Operand, T) -> Option<Operand>,
) {
    let plain = operands.clone();
    for &choice in choices {
        operands.extend(plain.iter().filter_map(|&operand| with(operand, choice)));
    }
}

fn register_count(token: &str) -> Option<u8> {
    let Some((_, range)) = token.split_once('[') else { return Some(1) };
    let (first, last) = range.split_once(']')?.0.split_once(':')?;
    Some(last.parse::<u8>().ok()? - first.parse::<u8>().ok()? + 1)
}

fn slot(at: u8, files: &[File]) -> Slot {
    Slot { at, files: files.to_vec(), ..Slot::default() }
}

fn slots(opcode: &Opcode, counts: &BTreeSet<u8>) -> Vec<Slot> {
    match opcode.layout.encoding {
        Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc | Encoding::Sopk => {
            vec![slot(16, &[Sgpr]), slot(0, &[Scalar]), slot(8, &[Scalar])]
        }
        Encoding::Smem => vec![slot(6, &[Sgpr]), slot(0, &[SgprPair]), slot(57, &[Sgpr])],
        Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => short_vector_slots(opcode),
        Encoding::Vinterp if opcode.layout.words == 1 => vec![slot(18, &[Vgpr]), slot(0, &[Vgpr])],
        Encoding::Vop3 | Encoding::Vop3p | Encoding::Vinterp => long_vector_slots(opcode, 0),
        Encoding::Vop3px2 => {
            let scales = [slot(32, &[Any]), slot(41, &[Any])];
            long_vector_slots(opcode, 64).into_iter().chain(scales).collect()
        }
        Encoding::Vopd => vec![slot(56, &[Vgpr]), slot(0, &[Any]), slot(9, &[Vgpr])],
        Encoding::VopdY => vec![slot(49, &[DualVgpr]), slot(32, &[Any]), slot(41, &[Vgpr])],
        Encoding::Ldsdir => vec![slot(0, &[Vgpr])],
        Encoding::Ds => [56, 32, 40, 48].map(|at| slot(at, &[Vgpr, VgprOrAgpr(25)])).into(),
        Encoding::Flat | Encoding::Global | Encoding::Scratch => flat_slots(opcode),
        Encoding::Mubuf | Encoding::Mtbuf => buffer_slots(opcode, counts),
        Encoding::Mimg | Encoding::Vsample => image_slots(opcode),
        Encoding::Sopp | Encoding::Exp | Encoding::Data => Vec::new(),
    }
}

fn short_vector_slots(opcode: &Opcode) -> Vec<Slot> {
    let source = |at, files: &[File], neg, sext| Slot {
        halves: vec![Half::TopBit],
        modifiers: vec![NegAbs(neg, neg + 1), Sext(sext)],
        ..slot(at, files)
    };
    let half = |at, files: &[File]| Slot { halves: vec![Half::TopBit], ..slot(at, files) };
    let mut slots = vec![half(17, &[Vgpr, Agpr, Scalar, Sgpr])];
    slots.extend(match opcode.extension {
        Extension::None => vec![half(0, &[Any, AnyAgpr]), half(9, &[Vgpr, Scalar])],
        Extension::Sdwa => vec![
            source(32, &[Sdwa(55)], 52, 51),
            source(9, &[Sdwa(63)], 60, 59),
            Slot { widths: vec![Width::LaneMask], ..slot(40, &[SgprOrVcc]) },
        ],
        Extension::Dpp | Extension::Dpp8 => {
            vec![source(32, &[Vgpr], 52, 52), source(9, &[Vgpr], 54, 54)]
        }
    });
    slots
}

/// The slots of a VOP3 or VOP3P pair of words that starts at bit `start`.
fn long_vector_slots(opcode: &Opcode, start: u8) -> Vec<Slot> {
    let accumulates = VgprOrAgpr(start + 15);
    let destination = slot(start, &[Vgpr, Agpr, accumulates, Scalar, Sgpr]);
    let mut slots = vec![Slot { halves: vec![Half::Select(14)], ..destination }, slot(8, &[Sgpr])];
    for index in 0..3 {
        let (neg, abs) = (start + 61 + index, start + 8 + index);
        let accumulates = AnyOrAgpr(start + [59, 60, 15][usize::from(index)]);
        let field = match (index, opcode.extension) {
            (0, Extension::Dpp | Extension::Dpp8) => slot(64, &[Vgpr]),
            _ => slot(start + 32 + 9 * index, &[Any, AnyAgpr, accumulates, Vgpr]),
        };
        // The F8F6F4 instructions read as many registers as the element format needs.
        let format = [Bits(start + 8, 3), Bits(start + 61, 3)].get(usize::from(index)).copied();
        let widths = format.map(|format| Width::Table(format, &[8, 8, 6, 6, 4, 8, 8, 8]));
        slots.push(Slot {
            widths: widths.into_iter().collect(),
            halves: vec![Half::Select(11 + index)],
            modifiers: vec![Neg(neg), NegAbs(neg, abs), Sext(neg)],
            ..field
        });
    }
    slots
}

fn flat_slots(opcode: &Opcode) -> Vec<Slot> {
    let (destination, address, data, scalar, returns, enables) = match opcode.arch.generation() {
        Generation::Gfx9 | Generation::Gfx10 => (56, 32, 40, 48, 16, 13),
        Generation::Gfx11 => (56, 32, 40, 48, 14, 55),
        Generation::Gfx12 => (32, 64, 55, 0, 52, 49),
    };
    let base = Bits(scalar, 7);
    let off = [127, 125, 124, 124][opcode.arch.generation() as usize];
    let address_widths = vec![
        Width::Either(base, off, 2, 1),
        Width::Either(base, off, 1, 0),
        Width::Either(Bits(enables, 1), 1, 1, 0),
    ];
    let base_widths =
        vec![Width::Either(base, off, 0, 2), Width::Either(base, off, 0, 1), Width::ScratchBase];
    vec![
        Slot { conditions: vec![When::Set(returns)], ..slot(destination, &[Vgpr, VgprOrAgpr(55)]) },
        Slot { widths: address_widths, ..slot(address, &[Vgpr]) },
        slot(data, &[Vgpr, VgprOrAgpr(55)]),
        Slot { widths: base_widths, ..slot(scalar, &[Sgpr]) },
    ]
    .into_iter()
    .map(|slot| Slot {
        conditions: [slot.conditions, vec![When::Clear(13), When::Clear(12)]].concat(),
        ..slot
    })
    .collect()
}

fn buffer_slots(opcode: &Opcode, counts: &BTreeSet<u8>) -> Vec<Slot> {
    let (data, address, enables, status, resource, offset) = match opcode.arch.generation() {
        Generation::Gfx9 | Generation::Gfx10 => {
            (40, 32, 12, 55, slot(48, &[SgprQuad]), slot(56, &[Scalar]))
        }
        Generation::Gfx11 => (40, 32, 54, 53, slot(48, &[SgprQuad]), slot(56, &[Scalar])),
        Generation::Gfx12 => (32, 64, 62, 22, slot(41, &[Sgpr]), slot(0, &[Sgpr])),
    };
    let with_status =
        counts.iter().map(|&count| Width::Either(Bits(status, 1), 1, count + 1, count));
    let data = slot(data, &[Vgpr, VgprOrAgpr(55)]);
    vec![
        Slot { widths: with_status.collect(), conditions: vec![When::Clear(16)], ..data },
        Slot {
            widths: vec![Width::Table(Bits(enables, 2), &[0, 1, 1, 2])],
            ..slot(address, &[Vgpr])
        },
        resource,
        offset,
    ]
}

fn image_slots(opcode: &Opcode) -> Vec<Slot> {
    let widths = [false, true].map(|gather| Width::ImageData { gather }).to_vec();
    match opcode.arch.generation() {
        Generation::Gfx12 => {
            vec![Slot { widths, ..slot(32, &[Vgpr]) }, slot(41, &[Sgpr]), slot(55, &[Sgpr])]
        }
        _ => vec![
            Slot { widths, ..slot(40, &[Vgpr, VgprOrAgpr(16)]) },
            slot(32, &[Vgpr]),
            slot(48, &[SgprQuad]),
            slot(53, &[SgprQuad]),
            slot(58, &[SgprQuad]),
        ],
    }
}

fn image_addresses() -> impl Iterator<Item = ImageAddress> {
    let gradients = [Gradients::Absent, Gradients::Full, Gradients::Packed];
    (0..4).flat_map(move |extra| {
        gradients.into_iter().flat_map(move |gradients| {
            [(true, false), (true, true), (false, true)].map(|(coordinates, level)| ImageAddress {
                extra,
                gradients,
                coordinates,
                level,
            })
        })
    })
}
