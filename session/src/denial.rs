//! Why a driver or a runtime will not give a sampler or the counters' lock, and what to do then.

use std::io;

use crate::BackendError;

// Linux's numbers, which are the same on every host that ROCm supports.
const EPERM: i32 = 1;
const EACCES: i32 = 13;
const EBUSY: i32 = 16;
const EEXIST: i32 = 17;
const EINVAL: i32 = 22;
const ENOTTY: i32 = 25;
const EOPNOTSUPP: i32 = 95;
const EALREADY: i32 = 114;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Denial {
    /// The kernel driver's `errno`.
    Driver(i32),
    /// The runtime is too old for this, which completes "this runtime cannot".
    OldRuntime(&'static str),
    Failed(BackendError),
}

/// A reason, and its remedy.
pub type Explanation = (String, &'static str);

impl Denial {
    /// What a backend answers for a service that it does not have.
    pub const UNSUPPORTED: Self = Self::Driver(EOPNOTSUPP);

    /// The answer to asking which ways of sampling there are.
    pub fn of_sampling(&self) -> Explanation {
        match self {
            Self::Driver(EINVAL | ENOTTY) => {
                explain("the driver has no PC sampling", PACKAGED_DRIVER)
            }
            _ => self.of_sampler(),
        }
    }

    pub(crate) fn of_sampler(&self) -> Explanation {
        match self {
            Self::Driver(EBUSY) => {
                explain("a debugger is attached to the GPU", "detach the debugger")
            }
            Self::Driver(EEXIST) => explain(
                "another process samples it with other settings",
                "stop that process, or use its method and `sample_interval`",
            ),
            Self::Driver(EPERM | EACCES) => {
                explain("the driver does not permit sampling", PERMISSION)
            }
            Self::Driver(EINVAL) => {
                explain("the driver rejects the interval", "change `sample_interval`")
            }
            Self::Driver(EOPNOTSUPP) => {
                explain("it cannot be sampled", "use `trace`, or `counters`")
            }
            _ => self.otherwise(),
        }
    }

    pub(crate) fn of_lock(&self) -> Explanation {
        match self {
            Self::Driver(EBUSY | EEXIST) => {
                explain("another profiler is using its counters", "stop that profiler")
            }
            // The lock belongs to the physical GPU, with all its partitions.
            Self::Driver(EALREADY) => explain(
                "this process already counts on it, or on another partition of it",
                "use one profiler, and count device-wide on one partition at a time",
            ),
            Self::Driver(EPERM | EACCES) => {
                explain("the driver does not permit locking the counters", PERMISSION)
            }
            Self::Driver(EINVAL | ENOTTY | EOPNOTSUPP) => {
                explain("the driver has no lock for counters", PACKAGED_DRIVER)
            }
            _ => self.otherwise(),
        }
    }

    pub(crate) fn of_power_state(&self) -> Explanation {
        let why = format!(
            "its power state gates the counters, and cannot be fixed: {}",
            self.otherwise().0
        );
        (why, "set its performance level to profile_standard; `wavetap doctor` names the file")
    }

    /// Someone else has what was asked for.
    pub(crate) fn is_contention(&self) -> bool {
        matches!(self, Self::Driver(EBUSY | EEXIST | EALREADY))
    }

    fn otherwise(&self) -> Explanation {
        match self {
            Self::Driver(errno) => explain(io::Error::from_raw_os_error(*errno), DOCTOR),
            Self::OldRuntime(what) => {
                explain(format!("this runtime cannot {what}"), "use ROCm 7.0 or later")
            }
            Self::Failed(error) => explain(error, DOCTOR),
        }
    }
}

const PACKAGED_DRIVER: &str = "install AMD's packaged driver, amdgpu-dkms";
const PERMISSION: &str = "run with the CAP_PERFMON capability";
const DOCTOR: &str = "run `wavetap doctor`";

fn explain(why: impl ToString, remedy: &'static str) -> Explanation {
    (why.to_string(), remedy)
}
