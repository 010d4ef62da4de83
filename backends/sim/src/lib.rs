//! Carries out the session's effects on the simulated GPU, in process.
