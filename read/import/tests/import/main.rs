//! The readers of other tools' files.

mod folders;
mod results_json;
mod tables;
