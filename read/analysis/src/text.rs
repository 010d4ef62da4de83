//! Numbers and source lines as people read them.

use std::fmt;

/// A number with commas between its thousands.
#[derive(Clone, Copy, Debug)]
pub struct Grouped(pub u64);

/// A fraction as a percentage with one decimal.
#[derive(Clone, Copy, Debug)]
pub struct Percent(pub f64);

impl Grouped {
    pub fn rounded(value: f64) -> Self {
        Self(value.round() as u64)
    }
}

impl fmt::Display for Grouped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = self.0.to_string();
        for position in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(position, ',');
        }
        f.pad(&digits)
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.1}%", self.0 * 100.0))
    }
}

/// "1 wave", "2,048 waves", "3 dispatches".
pub fn plural(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") || noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", Grouped(count))
}

/// A source's innermost and outermost frames, without their folders, and without line 0, which
/// stands for no line in particular.
pub fn short_source(source: &str) -> String {
    let mut frames = source
        .split(" -> ")
        .map(|frame| frame.rsplit('/').next().unwrap_or(frame).trim_end_matches(":0"));
    match (frames.next().unwrap_or_default(), frames.last()) {
        (innermost, Some(outermost)) => format!("{innermost} -> {outermost}"),
        (only, None) => only.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_count_from_the_right() {
        let texts = [0, 999, 1000, 123_456, 1_234_567].map(|number| Grouped(number).to_string());
        assert_eq!(texts, ["0", "999", "1,000", "123,456", "1,234,567"]);
    }

    #[test]
    fn a_short_source_keeps_both_ends() {
        assert_eq!(short_source("/a/b.h:1 -> /c/d.h:2 -> e/f.hip:3"), "b.h:1 -> f.hip:3");
        assert_eq!(["", "a/b.hip:0", "b.hip:10"].map(short_source), ["", "b.hip", "b.hip:10"]);
    }
}
