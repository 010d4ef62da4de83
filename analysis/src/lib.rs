//! Answers from a capture: where the cycles went.
