//! Turns thread trace (SQTT) bytes into waves and instructions.
