//! The state machines that decide when profiling hardware may be programmed.
