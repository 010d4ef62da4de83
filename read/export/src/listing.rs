//! The disassembly of every function that was hit, with its costs and source lines.

use std::collections::HashMap;

use wavetap_analysis::{Location, Profile, Row, Totals};

use crate::Disclosure;

/// An instruction, or the label that starts a function.
pub struct Line {
    pub location: Location,
    /// A label is `; SYMBOL`, and has the demangled name for its source.
    pub text: String,
    pub source: String,
    pub totals: Totals,
    pub is_label: bool,
}

impl Line {
    pub fn source_for_export(&self, disclosure: &mut Disclosure) -> String {
        if self.is_label { self.source.clone() } else { disclosure.source(&self.source) }
    }
}

/// The lines of the functions that `profiles` hit, by code object and address.
pub fn lines(profiles: &[Profile]) -> Vec<Line> {
    let rows = Row::sorted(profiles.iter().flat_map(|profile| profile.rows.clone()).collect());
    let mut lines = Vec::new();
    for listed in Row::functions(&rows) {
        let at = |vaddr| Location { image: listed.image.clone(), vaddr };
        let symbol = &listed.function.name;
        lines.extend((!symbol.is_empty()).then(|| Line {
            location: at(listed.function.vaddr),
            text: format!("; {symbol}"),
            source: Some(listed.name()).filter(|name| name != symbol).unwrap_or_default(),
            totals: Totals::default(),
            is_label: true,
        }));
        lines.extend(listed.instructions().into_iter().map(|(op, totals)| Line {
            location: at(op.vaddr),
            text: op.to_string(),
            source: listed.image.source(op.vaddr),
            totals,
            is_label: false,
        }));
    }
    lines
}

/// Gives the position of an instruction among `lines`.
pub fn finder(lines: &[Line]) -> impl Fn(&Location) -> Option<usize> {
    let instructions = lines.iter().enumerate().filter(|(_, line)| !line.is_label);
    let positions: HashMap<_, _> = instructions.map(|(at, line)| (&line.location, at)).collect();
    move |location| positions.get(location).copied()
}
