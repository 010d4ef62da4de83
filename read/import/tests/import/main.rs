//! The readers of other tools' files.

mod folders;
mod tables;
