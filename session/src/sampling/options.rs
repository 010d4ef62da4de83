//! What a client asks of a sampler, and what a GPU makes of it.

use serde::{Deserialize, Serialize};
use wavetap_hw::sample::{Method, Offer};

use crate::Explanation;

/// The defaults of AMD's rocprof-compute.
const HOST_TRAP_MICROSECONDS: u64 = 512;
const STOCHASTIC_CYCLES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SampleOptions {
    pub stochastic: bool,
    /// In cycles if `stochastic`, and otherwise in microseconds.
    pub interval: Option<u64>,
}

impl SampleOptions {
    pub fn method(self) -> Method {
        if self.stochastic { Method::Stochastic } else { Method::HostTrap }
    }

    /// The interval to use on a GPU that has `offers`.
    pub fn interval_among(self, offers: &[Offer]) -> Result<u64, Explanation> {
        let Some(offer) = offers.iter().find(|offer| offer.method == self.method()) else {
            return Err(match offers.first().map(|offer| offer.method) {
                None => ("it cannot be sampled".to_owned(), "use `trace`, or `counters`"),
                Some(Method::HostTrap) => {
                    ("it has no stochastic sampling".to_owned(), "use `samples=host-trap`")
                }
                Some(Method::Stochastic) => {
                    ("it has no host-trap sampling".to_owned(), "use `samples=stochastic`")
                }
            });
        };
        let usual = if self.stochastic { STOCHASTIC_CYCLES } else { HOST_TRAP_MICROSECONDS };
        let interval = self.interval.unwrap_or(usual.min(offer.most).max(offer.least));
        if offer.allows(interval) {
            return Ok(interval);
        }
        Err((
            format!("the interval must be {offer}, and not {interval}"),
            "change `sample_interval`",
        ))
    }
}
