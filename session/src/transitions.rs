//! Puts the core's log into the capture's words.

use std::fmt::Debug;

use wavetap_capture::{Outcome, Transition};
use wavetap_core::{Entry, Service, Step};

pub(crate) fn describe(entry: Entry) -> Transition {
    use wavetap_core::Transition::{Context, Intent, Registration, Unit, Window};
    let sequence = entry.sequence;
    match entry.transition {
        Registration(step) => spell(sequence, "runtime".to_owned(), step),
        Intent { slot, step } => spell(sequence, format!("context {slot} intent"), step),
        Context { slot, step } => spell(sequence, format!("context {slot}"), step),
        Unit { gpu, service, step } => {
            let unit = match service {
                Service::Trace => "trace",
                Service::Counters => "counters",
                Service::Sampling => "sampling",
                Service::CountedTrace => "counted trace",
                Service::Times => "times",
            };
            spell(sequence, format!("gpu {} {unit}", gpu.0), step)
        }
        Window { gpu, step } => spell(sequence, format!("gpu {} window", gpu.0), step),
    }
}

fn spell(sequence: u64, machine: String, step: Step<impl Debug, impl Debug>) -> Transition {
    let outcome = match step.to {
        Some(state) => Outcome::To(format!("{state:?}")),
        None => Outcome::Refused("not in this state".to_owned()),
    };
    let (from, event) = (format!("{:?}", step.from), format!("{:?}", step.event));
    Transition { sequence, machine, from, event, outcome }
}
