//! The pieces that might come next in an opcode's text, the plainest first.

use std::collections::BTreeSet;

use anyhow::Result;
use wavetap_isa::syntax::{Bits, Item, Piece, Style};
use wavetap_isa::{Encoding, Extension};

use crate::fit::Progress;
use crate::operands;
use crate::probe::{Judge, Opcode, Sample};

/// Modifiers whose values have names, and the fields in which some format keeps each.
const SYMBOLIC: &[(&[&str], &[Bits])] = &[
    (&["mul", "div"], &[Bits(59, 2), Bits(46, 2)]),
    (&["dst_sel"], &[Bits(40, 3)]),
    (&["dst_unused"], &[Bits(43, 2)]),
    (&["src0_sel"], &[Bits(48, 3)]),
    (&["src1_sel"], &[Bits(56, 3)]),
    (&["byte_sel"], &[Bits(11, 2), Bits(13, 2)]),
    (&["format"], &[Bits(19, 7), Bits(55, 7)]),
    (&["dim"], &[Bits(3, 3), Bits(2, 3), Bits(0, 3)]),
    (&["th", "scope"], &[Bits(50, 5), Bits(21, 4)]),
];

pub fn next(judge: &mut Judge, opcode: &Opcode, all: &[Progress]) -> Result<Vec<Piece>> {
    let tokens: Vec<&str> = all.iter().filter_map(|progress| token(progress.rest())).collect();
    let is_modifier = |token: &&&str| token.starts_with(|first: char| first.is_ascii_lowercase());
    let modifiers = all.iter().filter(|progress| progress.rest().starts_with(' '));
    let modifiers: Vec<&str> = modifiers.filter_map(|progress| token(progress.rest())).collect();
    let names: BTreeSet<&str> = modifiers
        .iter()
        .filter(is_modifier)
        .map(|token| token.split(':').next().unwrap_or(token))
        .filter(|name| !name.contains(['[', '(', '.']) && !is_register(name))
        .collect();

    let mut pieces = symbolic_operands(judge, opcode, all)?;
    if all.iter().any(|progress| progress.is_at_operand()) {
        pieces.extend(operands::candidates(opcode, &tokens));
        pieces.push(Piece::Vcc);
    }
    let pattern = opcode.layout.words * 32 + 8;
    match opcode.extension {
        Extension::Dpp => pieces.push(Piece::DppControl(pattern)),
        Extension::Dpp8 => pieces.push(Piece::Dpp8(pattern)),
        Extension::None | Extension::Sdwa => {}
    }
    let length = all.iter().map(|progress| progress.sample.fields.literal_at * 32).min();
    for name in names {
        let name: &'static str = name.to_owned().leak();
        pieces.extend(modifier(name, length.unwrap_or(0), all));
        for &(names, fields) in SYMBOLIC.iter().filter(|(names, _)| names.contains(&name)) {
            let is_named =
                |word: &&str| word.split_once(':').is_some_and(|(name, _)| names.contains(&name));
            for &bits in fields {
                let choices = sweep(judge, opcode, all, bits, |text| {
                    Some(text.split(' ').filter(is_named).flat_map(|word| [" ", word]).collect())
                })?;
                pieces.push(Piece::Choice(bits, choices));
            }
        }
    }
    let rest = all[0].rest();
    if let Some(token) = token(rest) {
        let separator = if rest.starts_with(',') { ", " } else { " " };
        pieces.push(Piece::Text(format!("{separator}{token}").leak()));
    }
    Ok(pieces)
}

/// The operand or modifier at the start of `rest`.
fn token(rest: &str) -> Option<&str> {
    rest.split(' ').nth(1).map(|token| token.trim_end_matches(','))
}

fn is_register(name: &str) -> bool {
    name != "a16"
        && name.starts_with(['v', 's', 'a'])
        && name[1..].bytes().all(|byte| byte.is_ascii_digit())
}

fn modifier(name: &'static str, length: u8, all: &[Progress]) -> Vec<Piece> {
    let prefix = format!(" {name}:");
    let example = all.iter().find_map(|progress| progress.rest().strip_prefix(&prefix));
    let Some(example) = example else {
        let flag = |bit| [1, 0].map(|value| Piece::Flag(name, Bits(bit, 1), value));
        return (0..length).flat_map(flag).collect();
    };
    if example.starts_with('[') {
        return list(name, length, all).into_iter().flatten().collect();
    }
    // Widest first, so that a field is whole even where LLVM accepts only its small values.
    let widths = [24, 16, 13, 12, 11, 8, 4, 3, 2, 1];
    let fields = (0..length).flat_map(|at| widths.map(|width| Bits(at, width)));
    let mut pieces = vec![Piece::Swizzle, Piece::TruthTable];
    for bits in fields.filter(|bits| bits.0 % 32 + bits.1 <= 32) {
        for style in [Style::Decimal, Style::Signed, Style::Hex] {
            pieces.extend([None, Some(0)].map(|default| Piece::Number(name, bits, style, default)));
        }
    }
    pieces
}

/// Finds the bit behind each entry of a list, from the samples that show the list.
fn list(name: &'static str, length: u8, all: &[Progress]) -> Option<[Piece; 2]> {
    let prefix = format!(" {name}:[");
    let values = |sample: &Sample| -> Option<Vec<bool>> {
        let (entries, _) = sample.text.split_once(&prefix)?.1.split_once(']')?;
        Some(entries.split(',').map(|entry| entry == "1").collect())
    };
    let shown: Vec<_> = all
        .iter()
        .filter_map(|progress| Some((progress.sample.fields.words, values(progress.sample)?)))
        .collect();
    let hidden = all.iter().filter(|progress| !progress.sample.text.contains(&prefix));
    let hidden: Vec<_> = hidden.map(|progress| progress.sample.fields.words).collect();
    let count = shown.iter().map(|(_, values)| values.len()).min()?;
    Some([true, false].map(|default| {
        let items = (0..count).map(|index| {
            let expected = shown.iter().map(|(words, values)| (words, values[index]));
            let expected = expected.chain(hidden.iter().map(|words| (words, default)));
            let items =
                [false, true].map(Item::Stuck).into_iter().chain((0..length).map(Item::Bit));
            let wrong = |item: &Item| {
                expected.clone().filter(|(words, value)| item.read(words) != *value).count()
            };
            items.min_by_key(wrong).unwrap_or(Item::Stuck(default))
        });
        Piece::List(name, Vec::from_iter(items).leak(), default)
    }))
}

/// Operands that are neither registers nor sources.
fn symbolic_operands(judge: &mut Judge, opcode: &Opcode, all: &[Progress]) -> Result<Vec<Piece>> {
    let mentions = |word: &str| all.iter().any(|progress| progress.rest().contains(word));
    let between = |before: &'static str| {
        move |text: &str| {
            let name = text.split_once(before)?.1.split([',', ')']).next()?;
            name.starts_with(char::is_alphabetic).then(|| name.to_owned())
        }
    };
    let numbers = |bits| {
        [Style::Decimal, Style::Short, Style::Hex].map(|style| Piece::Immediate(bits, style))
    };
    let parameter = |bits| Piece::Choice(bits, ", p10|, p20|, p0");
    let mut pieces = Vec::new();
    match opcode.layout.encoding {
        Encoding::Sopp | Encoding::Sopk | Encoding::Sop1 => {
            let bits = Bits(0, if opcode.layout.encoding == Encoding::Sop1 { 8 } else { 16 });
            if mentions("hwreg(") {
                let names = sweep(judge, opcode, all, Bits(0, 6), between("hwreg("))?;
                pieces.push(Piece::HardwareRegister(names));
            }
            if mentions("sendmsg(") {
                let names = sweep(judge, opcode, all, Bits(0, 8), between("sendmsg("))?;
                pieces.push(Piece::Message(bits, names));
            }
            pieces.extend([Piece::WaitCounts, Piece::DependencyCounts, Piece::DelayAlu]);
            pieces.extend([Piece::GprIndexMode(bits), Piece::Literal(Style::Constant)]);
            pieces.extend(numbers(bits));
            pieces.push(Piece::Version);
            pieces.push(Piece::Number("", bits, Style::Decimal, Some(0)));
        }
        Encoding::Sopc => pieces.push(Piece::GprIndexMode(Bits(8, 8))),
        Encoding::Sop2 | Encoding::Vop2 | Encoding::Vopd | Encoding::VopdY => {
            let styles = [Style::Hex, Style::Constant];
            if all.iter().all(|progress| progress.sample.has_literal()) {
                pieces.extend(styles.map(Piece::Literal));
            }
        }
        Encoding::Smem => {
            pieces.extend(numbers(Bits(6, 7)));
            for width in [20, 21, 24] {
                let offset = |style| Piece::ScalarOffset(Bits(32, width), style);
                pieces.extend([Style::SignedHex, Style::Hex].map(offset));
            }
            pieces.extend(numbers(Bits(6, 5)));
            pieces.push(Piece::Immediate(Bits(32, 24), Style::SignedHex));
        }
        Encoding::Vinterp | Encoding::Ldsdir => {
            pieces.extend([Piece::Attribute(Bits(10, 6), Bits(8, 2)), parameter(Bits(0, 8))]);
        }
        Encoding::Vop3 => {
            pieces.extend([Piece::Attribute(Bits(32, 6), Bits(38, 2)), parameter(Bits(41, 9))]);
        }
        Encoding::Exp => {
            let target = |text: &str| Some(format!(" {}", token(text)?));
            let targets = sweep(judge, opcode, all, Bits(4, 6), target)?;
            pieces.extend([Piece::Choice(Bits(4, 6), targets), Piece::ExportSources]);
        }
        _ => {}
    }
    Ok(pieces)
}

/// What `extract` finds in LLVM's text for each value of a field, in the form of a choice.
fn sweep(
    judge: &mut Judge,
    opcode: &Opcode,
    all: &[Progress],
    bits: Bits,
    extract: impl Fn(&str) -> Option<String>,
) -> Result<&'static str> {
    let set_bits = |sample: &&Sample| sample.fields.words.map(u32::count_ones).iter().sum::<u32>();
    let plainest = all.iter().map(|progress| progress.sample).min_by_key(set_bits);
    let texts = judge.sweep(opcode, plainest.unwrap_or(all[0].sample), bits)?;
    let choices = texts.iter().map(|text| text.as_deref().and_then(&extract).unwrap_or("?".into()));
    Ok(Vec::from_iter(choices).join("|").trim_end_matches("|?").to_owned().leak())
}
