//! GPU facts: targets, registers, and PM4 and AQL builders.
