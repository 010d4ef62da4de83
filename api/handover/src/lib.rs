//! What the launcher and the library that it injects agree on.
//!
//! The launcher puts a [`Handover`] in the environment. Each process that loads the library
//! records into a [`CaptureFile`], which takes a name only once there is something worth keeping,
//! and leaves word in the launcher's [`RunFolder`].

#![forbid(unsafe_code)]

mod descriptor;
mod file;
mod folder;
mod handover;
mod identity;
mod job;
mod naming;
mod processes;
mod trigger;
pub mod typed;

pub use file::CaptureFile;
pub use folder::RunFolder;
pub use handover::Handover;
pub use identity::Identity;
pub use naming::{Claim, DEFAULT_OUTPUT, Naming};
pub use trigger::Triggers;
