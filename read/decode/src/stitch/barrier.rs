//! Tells whether a gfx12 `s_barrier_wait` left a record.
//!
//! It leaves an immediate or nothing, and the instructions after it are often immediates too. So
//! both readings are followed through the records until only one still fits.

use super::graph::{Graph, Node};
use super::walk::can_be_skipped;
use crate::Category;
use crate::code::{Role, TracedAs};

/// Each barrier on the way doubles the readings; the rest are dropped.
const READING_LIMIT: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
struct Reading {
    silent: bool,
    node: u32,
    /// How many instructions it takes to have been skipped by the hardware.
    skips: u32,
}

#[derive(Default)]
struct Readings {
    list: [Reading; READING_LIMIT],
    len: usize,
}

/// Whether `wait` left no record, given the categories of the records from its turn on.
pub(super) fn is_silent(
    wait: &Node,
    mut categories: impl Iterator<Item = Category>,
    graph: &mut Graph,
) -> bool {
    if categories.next() != Some(Category::Immed) {
        return true;
    }
    let mut readings = Readings::default();
    readings.advance(
        Reading { silent: true, node: wait.next[0], skips: 0 },
        Category::Immed,
        graph,
    );
    readings.add(Reading { silent: false, node: wait.next[0], skips: 0 });
    for category in categories {
        let mut next = Readings::default();
        if readings.disagree() {
            readings.all().iter().for_each(|&reading| next.advance(reading, category, graph));
        }
        if next.len == 0 {
            break;
        }
        readings = next;
    }
    let best = readings.all().iter().min_by_key(|reading| (reading.skips, !reading.silent));
    best.is_some_and(|reading| reading.silent)
}

impl Readings {
    fn all(&self) -> &[Reading] {
        &self.list[..self.len]
    }

    fn disagree(&self) -> bool {
        self.all().iter().any(|reading| reading.silent != self.list[0].silent)
    }

    fn add(&mut self, reading: Reading) {
        let same =
            |other: &&mut Reading| (other.silent, other.node) == (reading.silent, reading.node);
        if let Some(other) = self.list[..self.len].iter_mut().find(same) {
            other.skips = other.skips.min(reading.skips);
        } else if self.len < READING_LIMIT {
            self.list[self.len] = reading;
            self.len += 1;
        }
    }

    /// Adds each way in which `reading` can go on with a record of `category`.
    fn advance(&mut self, mut reading: Reading, category: Category, graph: &mut Graph) {
        for _ in 0..READING_LIMIT {
            let node = graph.fetch(reading.node);
            let Some((traced_as, role)) = node.kind else { return };
            reading.node = node.after(category);
            let fits = match (traced_as, role) {
                (TracedAs::Immed, Role::Message | Role::Exit) => category == Category::Message,
                (TracedAs::Immed, _) => category == Category::Immed,
                _ => traced_as.matches(category),
            };
            if fits {
                self.add(reading);
            } else if category == Category::Immed && can_be_skipped(traced_as, role) {
                self.add(Reading { skips: reading.skips + 1, ..reading });
            }
            if role != Role::BarrierWait {
                return;
            }
        }
    }
}
