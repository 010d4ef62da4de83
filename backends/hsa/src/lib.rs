//! Carries out the session's effects on the ROCm runtime.
