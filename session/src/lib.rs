//! The one driver of the core, shared by both backends.
