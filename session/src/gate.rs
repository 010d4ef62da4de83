//! Whether a context is listening: inside its range, and after its trigger.

use std::collections::BTreeSet;

use wavetap_capture::Mishap;

use crate::Annotation;

pub(crate) const MOST_NAMES_LISTED: usize = 8;

#[derive(Debug)]
pub(crate) struct Gate {
    range: Option<String>,
    /// Ranges of that name that are open, on any thread.
    depth: u64,
    entered: bool,
    /// What the trigger is, until it first fires.
    awaited: Option<String>,
    /// A few of the range and marker names that the program used.
    pub names: BTreeSet<String>,
}

impl Gate {
    pub fn new(range: Option<String>, trigger: Option<String>) -> Self {
        Self { range, depth: 0, entered: false, awaited: trigger, names: BTreeSet::new() }
    }

    pub fn is_open(&self) -> bool {
        self.awaited.is_none() && (self.range.is_none() || self.depth > 0)
    }

    pub fn is_moved_by(&self, annotation: Annotation) -> bool {
        match annotation {
            Annotation::RangeBegin(name) | Annotation::RangeEnd(name) => {
                self.range.as_deref() == Some(name)
            }
            Annotation::Trigger => true,
            Annotation::Mark(_) | Annotation::Frame => false,
        }
    }

    pub fn annotate(&mut self, annotation: Annotation) {
        match annotation {
            Annotation::Trigger => self.awaited = None,
            Annotation::RangeBegin(_) if self.is_moved_by(annotation) => {
                (self.depth, self.entered) = (self.depth + 1, true)
            }
            Annotation::RangeEnd(_) if self.is_moved_by(annotation) => {
                self.depth = self.depth.saturating_sub(1)
            }
            Annotation::RangeBegin(name) | Annotation::Mark(name)
                if self.names.len() < MOST_NAMES_LISTED && !self.names.contains(name) =>
            {
                self.names.insert(name.to_owned());
            }
            _ => {}
        }
    }

    /// Why it never opened. `ran` names some kernels that were launched.
    pub fn explain(&self, ran: Vec<String>) -> Option<Mishap> {
        if let Some(trigger) = &self.awaited {
            return Some(Mishap::NeverTriggered { trigger: trigger.clone(), ran });
        }
        let range = self.range.clone()?;
        let seen = self.names.iter().cloned().collect();
        Some(if self.entered {
            Mishap::EmptyRange { range }
        } else {
            Mishap::NoSuchRange { range, seen }
        })
    }
}
