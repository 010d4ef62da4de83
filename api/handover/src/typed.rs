//! Numbers and sizes, as people type them in an option or a variable.

/// Decimal, or hexadecimal after `0x`, or binary after `0b`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let plain = text.trim().replace('_', "").to_ascii_lowercase();
    let (digits, radix) = match plain.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ => (&*plain, 10),
    };
    let value = u64::from_str_radix(digits, radix).map_err(|error| match error.kind() {
        std::num::IntErrorKind::PosOverflow => "it is too large",
        _ => "give a whole number such as 12, 0xc or 0b1100",
    })?;
    T::try_from(value).map_err(|_| "it is too large".to_owned())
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
