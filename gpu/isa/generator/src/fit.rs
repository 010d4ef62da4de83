//! Chooses the pieces that reproduce LLVM's text, from left to right.

use anyhow::Result;
use wavetap_isa::syntax::Piece;

use crate::candidates;
use crate::probe::{Judge, Opcode, Sample};

/// How an opcode is written in some instruction sets.
pub struct Form {
    pub archs: u32,
    pub mnemonic: String,
    pub pieces: Vec<Piece>,
    /// A sample that the pieces get wrong.
    pub misfit: Option<String>,
}

/// A sample, and how much of its text the pieces chosen so far explain.
pub struct Progress<'a> {
    pub sample: &'a Sample,
    text: String,
}

/// One form for all wave sizes if there is one, otherwise one for each; none for no instruction.
pub fn forms(judge: &mut Judge, opcode: &Opcode) -> Result<Vec<Form>> {
    let samples = judge.sample(opcode)?;
    if samples.is_empty() {
        return Ok(Vec::new());
    }
    let archs: Vec<_> = judge.archs().collect();
    let all = archs.iter().map(|arch| arch.bit()).sum();
    let joint = fit(judge, opcode, samples.iter().collect(), all)?;
    let of = |arch| samples.iter().filter(|sample| sample.fields.arch == arch).collect::<Vec<_>>();
    if joint.misfit.is_none() || archs.len() == 1 || of(archs[1]).is_empty() {
        return Ok(vec![joint]);
    }
    archs.iter().map(|&arch| fit(judge, opcode, of(arch), arch.bit())).collect()
}

fn fit(judge: &mut Judge, opcode: &Opcode, samples: Vec<&Sample>, archs: u32) -> Result<Form> {
    let name = samples[samples.len() / 2].text.split(' ').next().unwrap_or_default();
    let mut suffixes = ["_e64_dpp", "_e32", "_e64", "_sdwa", "_dpp", ""].into_iter();
    let suffix = suffixes.find(|suffix| name.ends_with(suffix)).unwrap_or_default();
    let mnemonic = name[..name.len() - suffix.len()].to_owned();
    let mut pieces = Vec::from_iter((!suffix.is_empty()).then_some(Piece::Text(suffix)));

    let named = samples.iter().filter(|sample| sample.text.split(' ').next() == Some(name));
    let mut all: Vec<_> = named.map(|sample| Progress { sample, text: name.to_owned() }).collect();
    while all.iter().any(|progress| !progress.rest().is_empty()) {
        let candidates = candidates::next(judge, opcode, &all)?;
        let Some(piece) = best(&candidates, &mut all) else { break };
        all.retain_mut(|progress| progress.advance(&piece).is_some());
        pieces.push(piece);
    }

    let mut misfits = samples.iter().filter_map(|sample| misfit(sample, &mnemonic, &pieces));
    let misfit = misfits
        .next()
        .map(|first| format!("{} of {}: {first}", misfits.count() + 1, samples.len()));
    Ok(Form { archs, mnemonic, pieces, misfit })
}

/// The first candidate that is right for all samples, or else the one that is wrong least.
fn best(candidates: &[Piece], all: &mut [Progress]) -> Option<Piece> {
    let exact = candidates.iter().find(|piece| score(piece, all, 0).is_some());
    let most_wrong = all.len() / 2;
    exact.copied().or_else(|| {
        let scored =
            candidates.iter().filter_map(|&piece| Some((score(&piece, all, most_wrong)?, piece)));
        scored.min_by_key(|&(wrong, _)| wrong).map(|(_, piece)| piece)
    })
}

/// For how many samples `piece` is wrong, unless they are too many or outnumber those it explains.
fn score(piece: &Piece, all: &mut [Progress], most_wrong: usize) -> Option<usize> {
    let (mut wrong, mut explained) = (0, 0);
    for index in 0..all.len() {
        let before = all[index].text.len();
        let grew = all[index].advance(piece);
        all[index].text.truncate(before);
        match grew {
            Some(grew) => explained += usize::from(grew),
            None if wrong == most_wrong => {
                // A sample that refutes one candidate tends to refute the next.
                all[..=index].rotate_right(1);
                return None;
            }
            None => wrong += 1,
        }
    }
    (explained > wrong).then_some(wrong)
}

fn misfit(sample: &Sample, mnemonic: &str, pieces: &[Piece]) -> Option<String> {
    let mut text = mnemonic.to_owned();
    let printed = pieces.iter().try_for_each(|piece| piece.print(&sample.fields, &mut text));
    let has_literal = pieces.iter().any(|piece| piece.has_literal(&sample.fields));
    // The other operation of a VOPD may be the one with the literal.
    let size_fits = has_literal == sample.has_literal() || mnemonic.starts_with("v_dual_");
    (printed.is_none() || text != sample.text || !size_fits).then(|| {
        let words = &sample.fields.words[..sample.size / 4];
        format!("{words:08x?} is `{}`, not `{text}`", sample.text)
    })
}

impl<'a> Progress<'a> {
    /// What is left to explain.
    pub fn rest(&self) -> &'a str {
        &self.sample.text[self.text.len()..]
    }

    pub fn is_at_operand(&self) -> bool {
        self.rest().starts_with(',') || !self.text.contains(' ')
    }

    /// Appends `piece`, and says whether that added text. `None` if LLVM's text goes otherwise.
    fn advance(&mut self, piece: &Piece) -> Option<bool> {
        let before = self.text.len();
        piece.print(&self.sample.fields, &mut self.text)?;
        let rest = self.sample.text.strip_prefix(&self.text)?;
        let ends_token = rest.is_empty() || rest.starts_with([' ', ',']);
        ends_token.then_some(self.text.len() > before)
    }
}
