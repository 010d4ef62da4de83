//! What no golden shows. The streams are judged by the tests of `cargo xtask packets`.

mod chip;
mod counters;
mod readout;
mod sample;
