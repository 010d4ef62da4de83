//! The cache and memory counters that RADV samples while it traces.
//!
//! The chunk has the time of each sample, then descriptions of groups, of counters and of their
//! components, and then a list of values for each counter and for each component.

use wavetap_capture::Counts;

use super::{field, word};

/// The counter's value in each sample is a percentage of its first component.
const PERCENTAGE: u8 = 1;
const VALUE_BYTES: usize = size_of::<f64>();

struct Counter {
    name: String,
    is_percentage: bool,
    /// The position of its first component, such as the requests that a cache had.
    base: Option<usize>,
}

/// One reading for the whole trace, or none without samples. `None` if the chunk is damaged.
pub(super) fn read(chunk: &[u8]) -> Option<Option<Counts>> {
    let number = |at| word(chunk, at).map(|number| number as usize);
    let (samples, groups, counters, components) =
        (number(24)?, number(28)?, number(32)?, number(36)?);
    let list_bytes = samples.checked_mul(VALUE_BYTES)?;
    let mut rest = chunk.get(number(16)?..)?.get(list_bytes..)?;
    for _ in 0..groups {
        next_description(&mut rest)?;
    }
    let mut described = Vec::new();
    for _ in 0..counters {
        described.push(Counter::parse(next_description(&mut rest)?)?);
    }
    for _ in 0..components {
        next_description(&mut rest)?;
    }
    if samples == 0 {
        return Some(None);
    }
    let values_of = |position: usize| {
        let list = rest.chunks_exact(list_bytes).nth(position)?;
        Some(list.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)))
    };
    let mut counts = Counts::default();
    for (position, counter) in described.into_iter().enumerate() {
        let values = values_of(position)?;
        let total: f64 = if counter.is_percentage {
            // A sample in which a cache had few requests says little about the whole trace.
            let weights = values_of(counters + counter.base?)?;
            let whole: f64 = weights.clone().sum();
            values.zip(weights).map(|(share, weight)| share * weight).sum::<f64>() / whole
        } else {
            values.sum()
        };
        // The share of nothing is not a number, and is left out.
        if !(0.0..u64::MAX as f64).contains(&total) {
            continue;
        }
        if counter.is_percentage {
            counts.figures.push((format!("{} (%)", counter.name), total));
        } else {
            counts.values.push((counter.name, total as u64));
        }
    }
    Some(Some(counts))
}

/// Each description begins with its own size.
fn next_description<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = word(rest, 0).filter(|&size| size >= 4)?;
    rest.split_off(..size as usize)
}

impl Counter {
    fn parse(description: &[u8]) -> Option<Self> {
        let number = |at| word(description, at).map(|number| number as usize);
        let (start, name_bytes, text_bytes) = (number(4)?, number(8)?, number(12)?);
        let name = description.get(start..start + name_bytes)?;
        Some(Self {
            name: String::from_utf8_lossy(name).into_owned(),
            is_percentage: field(description, 20)? == [PERCENTAGE],
            base: number(start + name_bytes + text_bytes),
        })
    }
}
