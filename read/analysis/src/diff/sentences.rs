//! The verdict on one kernel, in words.

use super::KernelDiff;
use super::judgement::{Clock, Judgement, NoiseSource, Verdict};
use super::kernel::is_same_work;
use crate::{Grouped, Nanoseconds, Percent, Residency};

/// A smaller change, though clear, is called slight.
const SLIGHT_CHANGE: f64 = 0.05;
/// The tail is told if its share of the duration moved by this much.
const NOTABLE_TAIL_CHANGE: f64 = 0.05;

pub fn sentences(diff: &KernelDiff, residencies: Option<[&Residency; 2]>) -> Vec<String> {
    let mut sentences = Vec::new();
    let [first, others @ ..] = &diff.judgements[..] else {
        sentences.push("No verdict: its duration is not known in both captures.".to_owned());
        sentences.extend(samples(diff));
        return sentences;
    };
    sentences.push(verdict(first));
    if first.verdict == Verdict::NoClearChange && first.noise_source == NoiseSource::SmallLaunch {
        sentences.push(
            "So short a launch of so few waves varies that much between runs. Record three or more \
             dispatches of it on each side."
                .to_owned(),
        );
    }
    sentences.extend(others.iter().map(verdict));
    if diff.does_the_same_work && diff.id.is_some() {
        sentences.push("Its code and its launches are the same as before.".to_owned());
    }
    if let Some(waves) = diff.waves_per_dispatch
        && !is_same_work(waves)
    {
        let [before, after] = waves.map(Grouped::rounded);
        sentences.push(format!("The traced engines ran {before} -> {after} waves a dispatch."));
    }
    if let Some([before, after]) = diff.measured_waves_per_simd
        && before != after
    {
        sentences.push(format!("A SIMD held at most {before} -> {after} waves."));
    }
    if let Some([Some(before), Some(after)]) = residencies.map(|both| both.map(|it| it.tail))
        && (after.empty_share - before.empty_share).abs() >= NOTABLE_TAIL_CHANGE
    {
        let [before, after] = [before, after].map(|tail| Percent(tail.empty_share));
        sentences.push(format!(
            "At the end, the mean compute unit stood empty for {before} -> {after} of the duration."
        ));
    }
    if let Some(instructions) = diff.explanation.instructions_per_wave
        && !is_same_work(instructions)
    {
        let [before, after] = instructions.map(Grouped::rounded);
        sentences.push(format!("The mean wave ran {before} -> {after} instructions."));
    }
    sentences.extend(samples(diff));
    sentences
}

fn verdict(judgement: &Judgement) -> String {
    let Judgement { verdict, change, noise, duration: [before, after], .. } = *judgement;
    let is_slight = change.abs() < SLIGHT_CHANGE;
    let mut sentence = String::from(match verdict {
        Verdict::Faster if is_slight => "Slightly faster",
        Verdict::Faster => "Faster",
        Verdict::Slower if is_slight => "Slightly slower",
        Verdict::Slower => "Slower",
        Verdict::NoClearChange => "No clear change",
    });
    if let Some(shape) = judgement.launch {
        sentence += &format!(" with {shape}");
    }
    sentence += &match judgement.clock {
        Clock::Cycles => {
            format!(": {} -> {} cycles", Grouped::rounded(before), Grouped::rounded(after))
        }
        Clock::Nanoseconds => {
            format!(": {} -> {} a dispatch", Nanoseconds(before), Nanoseconds(after))
        }
    };
    sentence += &format!(" ({:+.2}%)", change * 100.0);
    if verdict == Verdict::NoClearChange {
        sentence += &format!(", which is within the noise of {}", Percent(noise));
    }
    sentence += ".";
    if judgement.dispatches != [1, 1] {
        let [before, after] = judgement.dispatches.map(Grouped);
        sentence += &format!(" These are the medians of {before} and {after} dispatches.");
    }
    sentence
}

fn samples(diff: &KernelDiff) -> Option<String> {
    let change = diff.samples.as_ref()?;
    let ([before, after], [old, new]) = (change.samples.map(Grouped), change.share.map(Percent));
    Some(format!("It has {before} -> {after} samples, which are {old} -> {new} of all."))
}
