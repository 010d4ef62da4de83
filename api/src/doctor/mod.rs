//! Checks that this machine can record, and says what to do if it cannot.

// The checks load ROCm's libraries, and the workload calls HIP.
#![allow(unsafe_code)]

mod checks;
mod library;
mod sendable;
mod workload;

pub use checks::{all, first_supported_gpu, first_target, runtime};
pub use sendable::write_self_test;
pub use workload::{WorkloadError, describe_machine, run_workload};

/// What one check found.
pub struct Finding {
    /// What was checked, such as `driver`.
    pub topic: String,
    /// What was found, in one line.
    pub text: String,
    /// Whether that keeps the machine from recording.
    pub severity: Severity,
}

/// How a finding bears on recording.
pub enum Severity {
    /// All is well.
    Good,
    /// It is worth knowing, and does not keep the machine from recording.
    Note,
    /// The machine cannot record.
    Bad {
        /// What to do about it.
        remedy: String,
    },
}

impl Finding {
    /// A finding that all is well.
    pub fn good(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { topic: topic.into(), text: text.into(), severity: Severity::Good }
    }

    /// A finding that is only worth knowing.
    pub fn note(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::good(topic, text) }
    }

    /// A finding that the machine cannot record.
    pub fn bad(
        topic: impl Into<String>,
        text: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Bad { remedy: remedy.into() }, ..Self::good(topic, text) }
    }

    /// Whether it keeps the machine from recording.
    pub fn is_bad(&self) -> bool {
        matches!(self.severity, Severity::Bad { .. })
    }
}
