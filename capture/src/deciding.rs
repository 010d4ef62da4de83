//! From the shortfalls of many results to the status of all of them.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::{Shortfall, Status};

/// Gathers the shortfalls that decide a status, and keeps one of each.
#[derive(Debug, Default)]
pub struct Deciding {
    counted: Vec<Shortfall>,
    listed: Vec<Shortfall>,
    seen: HashSet<(bool, String)>,
    has_data: bool,
}

impl Deciding {
    /// Adds a result: whether it counts toward the status, and what it lacks.
    pub fn add(&mut self, counts: bool, shortfalls: &[Shortfall]) {
        self.has_data |= Status::of(shortfalls) < Status::Empty;
        let new = shortfalls.iter().filter(|lack| self.seen.insert((counts, lack.to_string())));
        if counts { &mut self.counted } else { &mut self.listed }.extend(new.cloned());
    }

    /// The deciding shortfalls, the worst first, given the `own` ones of the capture as a whole.
    ///
    /// Results that are only listed count after all when no other holds data, since they say why.
    pub fn finish(self, own: &[Shortfall]) -> Vec<Shortfall> {
        let mut deciding = [own, &self.counted].concat();
        if !self.has_data && Status::of(&deciding) < Status::Empty {
            deciding.extend(self.listed);
            if Status::of(&deciding) < Status::Empty && !own.iter().any(is_file_damage) {
                deciding.push(Shortfall::NoData);
            }
        }
        let mut seen = HashSet::new();
        deciding.retain(|shortfall| seen.insert(shortfall.to_string()));
        deciding.sort_by_key(|shortfall| Reverse(shortfall.status()));
        deciding
    }
}

/// Whether data may have been recorded and then lost, so that `empty` would be a guess.
fn is_file_damage(shortfall: &Shortfall) -> bool {
    matches!(shortfall, Shortfall::Unfinished | Shortfall::Damaged { .. })
}
