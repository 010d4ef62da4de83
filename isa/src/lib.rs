//! AMD GPU instructions: decode and print.
