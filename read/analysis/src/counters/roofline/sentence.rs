//! A roofline in words.

use std::fmt;

use super::{Roof, Roofline, TimedBy};
use crate::{Nanoseconds, Percent};

/// A roof limits a kernel that reaches this much of it. Streaming from memory gets about 75%.
const NEAR_ROOF: f64 = 0.6;
/// A unit limits a kernel that keeps it this busy.
const BUSY: f64 = 0.75;

/// An amount with three digits and a metric prefix, such as `5.30 TB/s`.
pub struct Prefixed(pub f64, pub &'static str);

impl fmt::Display for Prefixed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(mut amount, unit) = *self;
        let mut prefix = "";
        for larger in ["k", "M", "G", "T", "P", "E"] {
            if amount >= 999.5 {
                (amount, prefix) = (amount / 1000.0, larger);
            }
        }
        let decimals = match amount {
            0.0 | 99.95.. => 0,
            9.995.. => 1,
            _ => 2,
        };
        let number = format!("{amount:.decimals$}");
        if unit.is_empty() {
            write!(formatter, "{number}{prefix}")
        } else {
            write!(formatter, "{number} {prefix}{unit}")
        }
    }
}

pub(super) fn of(roofline: &Roofline) -> String {
    let mut sentences = vec![rates(roofline)];
    sentences.extend(limit(roofline));
    if roofline.flops_at_most > roofline.flops.map(|flops| 1.01 * flops) {
        let most = roofline.per_second(roofline.flops_at_most.unwrap_or_default());
        sentences.push(format!(
            "The counters take a packed instruction for a plain one, so it may do up to {}.",
            Prefixed(most, "FLOP/s")
        ));
    }
    if roofline.timed_by == TimedBy::ActiveCycles {
        let caveat =
            "That time includes starting and stopping the counters, so the rates are too low.";
        sentences.push(caveat.to_owned());
    }
    sentences.join(" ")
}

fn rates(roofline: &Roofline) -> String {
    let mut clauses = Vec::new();
    let lacks_some =
        roofline.uncounted.iter().any(|roof| matches!(roof, Roof::Vector | Roof::Matrix));
    match roofline.flops_per_second {
        Some(0.0) => clauses.push("does no floating-point arithmetic".to_owned()),
        Some(rate) if lacks_some => {
            clauses.push(format!("does at least {}", Prefixed(rate, "FLOP/s")))
        }
        Some(rate) => clauses.push(format!("does {}", Prefixed(rate, "FLOP/s"))),
        None => {}
    }
    if let Some(memory) = roofline.level(Roof::Memory) {
        let rate = Prefixed(memory.bytes_per_second, "B/s");
        let mut clause = format!("moves {rate} to and from memory");
        if let Some(intensity) = memory.flops_per_byte.filter(|&it| it > 0.0 && !lacks_some) {
            clause += &format!(", at {} for each byte", Prefixed(intensity, "FLOP"));
        }
        clauses.push(clause);
    }
    let duration = Nanoseconds(roofline.duration_ns);
    if clauses.is_empty() {
        format!("A dispatch takes {duration}.")
    } else {
        format!("A dispatch takes {duration}. It {}.", clauses.join(" and "))
    }
}

/// It says that nothing limits the kernel only if every roof was counted.
fn limit(roofline: &Roofline) -> Option<String> {
    let nearest = roofline.bound.zip(roofline.share);
    let nearest = nearest.map(|(roof, share)| (describe(roof), share));
    // The counters of memory's traffic sit in front of the Infinity Cache, and count its hits too.
    if let Some((roof, _)) = nearest.filter(|&(_, share)| share > 1.0) {
        return Some(format!(
            "It is bound by {roof}, and passes that peak only with a cache's help."
        ));
    }
    if let Some((roof, share)) = nearest.filter(|&(_, share)| share >= NEAR_ROOF) {
        return Some(format!(
            "It is bound by {roof}, of whose peak it reaches {}.",
            Percent(share)
        ));
    }
    let busiest = roofline.units.named().max_by(|a, b| a.1.total_cmp(&b.1));
    let busy = busiest.filter(|&(_, busy)| busy >= BUSY);
    let busy = busy.map(|(unit, busy)| {
        format!("The {unit} units limit it: they are busy for {} of the time.", Percent(busy))
    });
    let Some((roof, share)) = nearest.filter(|_| roofline.uncounted.is_empty()) else {
        return busy;
    };
    let place = format!("Its nearest roof is {roof}, of whose peak it reaches {}.", Percent(share));
    Some(match (busy, busiest) {
        (Some(busy), _) => format!("{busy} {place}"),
        (None, Some(_)) if roofline.timed_by != TimedBy::ActiveCycles => {
            format!("{place} No unit is near its limit, so look for latency or too few waves.")
        }
        (None, _) => place,
    })
}

fn describe(roof: Roof) -> &'static str {
    match roof {
        Roof::Vector => "vector arithmetic",
        Roof::Matrix => "matrix arithmetic",
        Roof::Lds => "LDS bandwidth",
        Roof::L1 => "L1 bandwidth",
        Roof::L2 => "L2 bandwidth",
        Roof::Memory => "memory bandwidth",
    }
}
