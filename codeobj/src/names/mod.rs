//! Symbol names as people write them.

use cpp_demangle::{DemangleOptions, Symbol};

/// The full C++ signature of a kernel or function. Any other name comes back without its `.kd`.
pub fn demangle(name: &str) -> String {
    demangle_with(name, &DemangleOptions::new())
}

/// Like [`demangle`], without the parameters and the return type.
pub fn short_name(name: &str) -> String {
    demangle_with(name, &DemangleOptions::new().no_params().no_return_type())
}

fn demangle_with(name: &str, options: &DemangleOptions) -> String {
    let name = name.strip_suffix(".kd").unwrap_or(name);
    // Without the prefix check, a kernel called `f` would be read as the type `float`.
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    symbol.and_then(|s| s.demangle_with_options(options).ok()).unwrap_or_else(|| name.to_owned())
}
