//! From the shortfalls of many inputs and results to the status of all of them.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::{Capture, Shortfall, Status};

/// Gathers the shortfalls that decide a status. Every command and every API call gets its status
/// from the list that [`Self::finish`] gives, by [`Status::of`].
#[derive(Debug, Default)]
pub struct StatusBuilder {
    counted: Distinct,
    /// These count only if no result holds data, since they then say why.
    listed: Distinct,
    has_data: bool,
    /// The name that goes beside each shortfall that is added from now on.
    input: Option<String>,
}

/// Keeps one of each shortfall, so that memory does not grow with the number of results.
#[derive(Debug, Default)]
struct Distinct {
    shortfalls: Vec<Shortfall>,
    reasons: HashSet<String>,
}

impl StatusBuilder {
    /// Names the input that later shortfalls belong to. A lone input needs no name.
    pub fn set_input(&mut self, name: Option<&str>) {
        self.input = name.map(str::to_owned);
    }

    /// Adds a shortfall of an input as a whole.
    pub fn add(&mut self, shortfall: &Shortfall) {
        let named = self.named(shortfall);
        self.counted.push(named);
    }

    /// Adds a trace, a reading or a batch of samples. It holds data unless it is empty or invalid.
    pub fn add_result(&mut self, counts_toward_status: bool, shortfalls: &[Shortfall]) {
        self.has_data |= Status::of(shortfalls) < Status::Empty;
        for shortfall in shortfalls {
            let named = self.named(shortfall);
            if counts_toward_status {
                self.counted.push(named);
            } else {
                self.listed.push(named);
            }
        }
    }

    /// Adds all that `other` has gathered.
    pub fn add_all(&mut self, other: &Self) {
        self.has_data |= other.has_data;
        for shortfall in &other.counted.shortfalls {
            self.counted.push(shortfall.clone());
        }
        for shortfall in &other.listed.shortfalls {
            self.listed.push(shortfall.clone());
        }
    }

    /// Adds all that the recorder or the importer found, which takes no decoding.
    pub fn add_recorded(&mut self, capture: &Capture) {
        self.set_input(capture.name.as_deref());
        for shortfall in &capture.shortfalls {
            self.add(shortfall);
        }
        for trace in capture.current_traces() {
            self.add_result(trace.counts_toward_status, &trace.shortfalls);
        }
        for (counts_toward_status, shortfalls) in capture.measured_results() {
            self.add_result(counts_toward_status, &shortfalls);
        }
        self.set_input(None);
    }

    /// The deciding shortfalls, the worst first.
    pub fn finish(self) -> Vec<Shortfall> {
        self.finish_or(Shortfall::NoData)
    }

    /// Like [`Self::finish`]. If no result holds data and nothing says why, `absence` does.
    pub fn finish_or(self, absence: Shortfall) -> Vec<Shortfall> {
        let mut deciding = self.counted;
        if !self.has_data && !explains_absence(&deciding.shortfalls) {
            for shortfall in self.listed.shortfalls {
                deciding.push(shortfall);
            }
            if !explains_absence(&deciding.shortfalls) {
                deciding.push(absence);
            }
        }
        let mut shortfalls = deciding.shortfalls;
        shortfalls.sort_by_key(|shortfall| Reverse(shortfall.status()));
        shortfalls
    }

    fn named(&self, shortfall: &Shortfall) -> Shortfall {
        match &self.input {
            Some(input) => shortfall.within(input),
            None => shortfall.clone(),
        }
    }
}

impl Distinct {
    fn push(&mut self, shortfall: Shortfall) {
        if self.reasons.insert(shortfall.to_string()) {
            self.shortfalls.push(shortfall);
        }
    }
}

/// Data that was recorded and then lost must not be reported as never recorded.
fn explains_absence(shortfalls: &[Shortfall]) -> bool {
    Status::of(shortfalls) >= Status::Empty || shortfalls.iter().any(Shortfall::is_loss)
}
