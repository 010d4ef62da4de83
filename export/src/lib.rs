//! Captures and results in other tools' formats.
