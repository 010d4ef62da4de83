//! Numbers, sizes and lists, as people type them.

use std::ops::RangeInclusive;
use std::time::Duration;

pub use wavetap_api::typed::{number, size};

/// A signal that can serve as a trigger: `USR1`, `SIGUSR1`, `RTMIN+2` or its number.
pub fn signal(text: &str) -> Result<i32, &'static str> {
    let named = [
        ("HUP", libc::SIGHUP),
        ("QUIT", libc::SIGQUIT),
        ("USR1", libc::SIGUSR1),
        ("USR2", libc::SIGUSR2),
        ("URG", libc::SIGURG),
        ("WINCH", libc::SIGWINCH),
    ];
    let realtime = (libc::SIGRTMIN()..=libc::SIGRTMAX())
        .map(|signal| (format!("RTMIN+{}", signal - libc::SIGRTMIN()), signal));
    let name = text.trim().to_ascii_uppercase();
    let name = name.strip_prefix("SIG").unwrap_or(&name);
    let mut known =
        named.map(|(name, signal)| (name.to_owned(), signal)).into_iter().chain(realtime);
    let found = known.find(|(known, signal)| {
        [known, known.trim_end_matches("+0"), &signal.to_string()].contains(&name)
    });
    found.map(|(_, signal)| signal).ok_or("give USR1, USR2, HUP, QUIT, URG, WINCH or RTMIN+N")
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
