//! The `wavetap` command line.

fn main() {}
