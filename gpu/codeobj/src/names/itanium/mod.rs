//! Demangles C++ symbols, whose grammar is in section 5.1 of the Itanium C++ ABI.
//!
//! The text is spelled as GNU's demangler spells it, down to its spaces, because that demangler
//! is behind both `c++filt` and rocprofv3. A name can then be copied from one tool to the other,
//! and their tables can be joined. A symbol that is past a limit below, or that uses a part of the
//! grammar which is missing here, is not demangled at all.

mod declarator;
mod expression;
mod name;
mod parser;
mod printer;
mod tree;
mod types;

/// The longest symbol, in bytes.
const LONGEST_SYMBOL: usize = 64 << 10;
/// The longest demangled name, in bytes. A symbol refers back to its own parts, so a short one
/// can stand for a name of any length.
const LONGEST_NAME: usize = 1 << 20;
/// How deeply parts may nest. The recorder demangles on the program's threads, whose stacks may
/// be small.
const DEEPEST: usize = 256;
/// How many parts may be visited while printing, since a part may print as nothing.
const MOST_VISITS: usize = 1 << 20;

pub fn demangle(symbol: &str) -> Option<String> {
    if symbol.len() > LONGEST_SYMBOL {
        return None;
    }
    let (tree, root) = parser::parse(symbol)?;
    printer::print(&tree, root)
}
