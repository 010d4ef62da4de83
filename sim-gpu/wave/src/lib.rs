//! Executes gfx9 machine code, one wave at a time.
