//! Symbol names as people write them.

mod itanium;
mod pattern;
mod shorten;

pub use pattern::{KernelPattern, PatternError};
pub use shorten::{shorten, shorten_all};

/// The full C++ signature of a kernel or function, as `c++filt` and rocprofv3 spell it. Any other
/// name comes back without its `.kd`.
pub fn demangle(name: &str) -> String {
    let name = name.strip_suffix(".kd").unwrap_or(name);
    itanium::demangle(name).unwrap_or_else(|| name.to_owned())
}

/// Like [`demangle`], without the parameters and the return type. `name` may be demangled already,
/// as those in rocprofv3's tables are.
///
/// Template arguments stay, so the result can be very long: see [`shorten`].
pub fn short_name(name: &str) -> String {
    without_signature(&demangle(name)).to_owned()
}

/// `ns::f<int>` for `void ns::f<int>(float*)`. A name without parameters comes back as it is.
fn without_signature(name: &str) -> &str {
    match without_parameters(name) {
        Some(start) if !start.is_empty() && !start.ends_with(' ') => without_return_type(start),
        _ => name,
    }
}

fn without_parameters(name: &str) -> Option<&str> {
    let name = name.split(" [clone ").next()?;
    let name = name.strip_suffix(" const").unwrap_or(name).strip_suffix(')')?;
    let mut open = 1;
    for (position, byte) in name.bytes().enumerate().rev() {
        match byte {
            b')' => open += 1,
            b'(' if open == 1 => return Some(&name[..position]),
            b'(' => open -= 1,
            _ => {}
        }
    }
    None
}

/// The return type ends at the last space that is outside all brackets.
fn without_return_type(name: &str) -> &str {
    let (mut round, mut angle) = (0, 0);
    for (position, byte) in name.bytes().enumerate().rev() {
        match byte {
            b')' | b'}' | b']' => round += 1,
            b'(' | b'{' | b'[' => round -= 1,
            // Within parentheses these may be comparisons, which do not come in pairs.
            b'>' if round == 0 => angle += 1,
            b'<' if round == 0 => angle -= 1,
            b' ' if round == 0 && angle == 0 && !name[..position].ends_with("operator") => {
                return &name[position + 1..];
            }
            _ => {}
        }
    }
    name
}
