//! The one parser of whole numbers, for disassembly, other tools' files and what people type.

use std::num::IntErrorKind;

/// Reads a decimal number, a hexadecimal one after `0x`, or a binary one after `0b`.
///
/// ```
/// use wavetap_isa::parse_integer;
///
/// assert_eq!(parse_integer("0x1f"), Ok(31_u8));
/// assert_eq!(parse_integer("0b101"), Ok(5_u8));
/// assert_eq!(parse_integer("-4"), Ok(-4_i16));
/// assert_eq!(parse_integer::<u8>("256"), Err(std::num::IntErrorKind::PosOverflow));
/// assert_eq!(parse_integer::<u8>("-1"), Err(std::num::IntErrorKind::NegOverflow));
/// ```
pub fn parse_integer<T: TryFrom<i128>>(text: &str) -> Result<T, IntErrorKind> {
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ => (text, 10),
    };
    let value = i128::from_str_radix(digits, radix).map_err(|error| *error.kind())?;
    let overflow = if value < 0 { IntErrorKind::NegOverflow } else { IntErrorKind::PosOverflow };
    T::try_from(value).map_err(|_| overflow)
}
