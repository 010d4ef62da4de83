//! The capture file, and readers of other tools' captures.
