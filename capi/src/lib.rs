//! The shared library: the C ABI and the runtime's tool entry point.
