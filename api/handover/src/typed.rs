//! Numbers, sizes, times and lists, as people type them in an option or a variable.

use std::num::IntErrorKind;
use std::ops::RangeInclusive;
use std::time::Duration;

/// Decimal, or hexadecimal after `0x`, or binary after `0b`.
pub fn number<T: TryFrom<i128>>(text: &str) -> Result<T, String> {
    let plain = text.trim().replace('_', "").to_ascii_lowercase();
    wavetap_isa::parse_integer(&plain).map_err(|error| match error {
        IntErrorKind::PosOverflow => "it is too large".to_owned(),
        _ => "give a whole number such as 12, 0xc or 0b1100".to_owned(),
    })
}

/// Bytes, or a number with a unit. `MB` is 1,000,000 bytes; `MiB` and `M` are 1,048,576.
pub fn size(text: &str) -> Result<u64, String> {
    const ADVICE: &str = "give a size such as 64MiB, 1.5GiB, 100MB or 0x4000000";
    if let Ok(bytes) = number(text) {
        return Ok(bytes);
    }
    let plain = text.trim().replace('_', "").to_ascii_lowercase();
    let (amount, unit) = plain.split_at(plain.find(|c: char| c.is_alphabetic()).ok_or(ADVICE)?);
    let (prefix, suffix) = unit.split_at_checked(1).ok_or(ADVICE)?;
    let power =
        ["b", "k", "m", "g", "t"].iter().position(|known| *known == prefix).ok_or(ADVICE)?;
    let base: f64 = match suffix {
        "" => 1024.0,
        "i" | "ib" if power > 0 => 1024.0,
        "b" if power > 0 => 1000.0,
        _ => return Err(ADVICE.to_owned()),
    };
    let bytes = amount.trim().parse::<f64>().map_err(|_| ADVICE)? * base.powi(power as i32);
    (0.0..u64::MAX as f64).contains(&bytes).then_some(bytes.round() as u64).ok_or(ADVICE.to_owned())
}

/// A number with `ns`, `us`, `ms` or `s`, up to a day.
pub fn duration(text: &str) -> Result<Duration, String> {
    const ADVICE: &str = "give a time with its unit, such as 100us, 2.5ms or 1s";
    let plain = text.trim().replace('_', "").to_lowercase();
    let (amount, unit) = plain.split_at(plain.find(char::is_alphabetic).ok_or(ADVICE)?);
    let scale = match unit {
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "s" | "sec" => 1e9,
        _ => return Err(ADVICE.to_owned()),
    };
    let nanoseconds = amount.trim().parse::<f64>().map_err(|_| ADVICE)? * scale;
    let is_sensible = (0.0..=86_400e9).contains(&nanoseconds);
    is_sensible.then(|| Duration::from_nanos(nanoseconds.round() as u64)).ok_or(ADVICE.to_owned())
}

/// Numbers and ranges such as `1,4-6,9-`. Brackets only separate, as for rocprofv3.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct List(pub Vec<RangeInclusive<u64>>);

impl List {
    /// The ranges of an option that was given several times.
    pub fn join(lists: Vec<Self>) -> Vec<RangeInclusive<u64>> {
        lists.into_iter().flat_map(|Self(ranges)| ranges).collect()
    }
}

pub fn list(text: &str) -> Result<List, String> {
    let range = |item: &str| {
        let (first, last) =
            item.split_once(['-', '–']).or(item.split_once("..=")).unwrap_or((item, item));
        let range = number(first)?..=if last.is_empty() { u64::MAX } else { number(last)? };
        if range.is_empty() {
            Err(format!("in {item}, give the lower end first"))
        } else {
            Ok(range)
        }
    };
    let joined = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
    let items = joined.split([',', ' ', '[', ']']).filter(|item| !item.is_empty());
    let ranges = items.map(range).collect::<Result<Vec<_>, String>>()?;
    if ranges.is_empty() {
        Err("give numbers or ranges such as 1,4-6".to_owned())
    } else {
        Ok(List(ranges))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for text in [
            "32MiB",
            "32 mib",
            " 32M ",
            "32Mi",
            "0x2000000",
            "33_554_432",
            "32768k",
            "0.03125GiB",
            "33554432B",
        ] {
            assert_eq!(size(text), Ok(32 << 20), "{text}");
        }
        assert_eq!(size("96MB"), Ok(96_000_000));
        for text in ["", "MiB", "-1MiB", "1,5GiB", "32MiBs", "1e30GiB", "32µ", "1.5"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn lists_take_ranges_brackets_and_open_ends() {
        assert_eq!(list("[6, [8 - 9]],12-"), Ok(List(vec![6..=6, 8..=9, 12..=u64::MAX])));
        for text in ["", "5-3", "-3", "1;2", "x"] {
            assert!(list(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_need_a_unit() {
        for text in ["1500us", " 1.5 MS", "1_500 µs", "0.0015s", "1500000ns"] {
            assert_eq!(duration(text), Ok(Duration::from_micros(1500)), "{text}");
        }
        for text in ["", "10", "ms", "-1ms", "1,5ms", "1e3ms", "2 days"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_number_must_fit_its_type() {
        assert_eq!(number::<u32>("0XF"), Ok(15));
        assert!(number::<u32>("0x100000000").is_err());
    }
}
