//! The opening of a summary: how long the kernel took, and the one thing that limits it most.

use serde::Serialize;

use super::Summary;
use super::sentences::duration;
use crate::{Cost, CostKind, OccupancyCause, Percent, Tail, Unit};

/// A unit that is this busy leaves less to gain anywhere else than in its own work.
const LIMITING_USE: f64 = 2.0 / 3.0;
/// A tail this long belongs in the verdict, since no cost of the waves accounts for it.
const LONG_TAIL: f64 = 1.0 / 3.0;

/// What limits a kernel most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limiter {
    /// Each SIMD held a single wave although more were waiting, and that wave mostly stood still.
    Occupancy,
    /// The launch left most compute units or SIMDs with no wave, or with a single one.
    SmallLaunch,
    /// An execution unit is nearly always busy.
    #[serde(untagged)]
    Unit(Unit),
    /// Otherwise, the largest cost that other waves do not hide.
    #[serde(untagged)]
    Cost(CostKind),
}

impl Summary {
    pub fn limiter(&self) -> Limiter {
        let Some(cost) = self.account.most_exposed() else {
            return Limiter::Cost(CostKind::Unresolved);
        };
        if let Some(Tail { used_compute_units, compute_units: Some(all), .. }) = self.residency.tail
            && used_compute_units <= all / 2
        {
            return Limiter::SmallLaunch;
        }
        let (unit, busy) = self.units.busiest();
        if busy >= LIMITING_USE {
            return Limiter::Unit(unit);
        }
        if self.residency.peak_waves_per_simd == 1 && cost.kind.is_latency() {
            return match self.occupancy_cause() {
                OccupancyCause::Resource(_) | OccupancyCause::Unknown => Limiter::Occupancy,
                OccupancyCause::SmallLaunch => Limiter::SmallLaunch,
                OccupancyCause::ShortWaves => Limiter::Cost(cost.kind),
            };
        }
        Limiter::Cost(cost.kind)
    }

    /// The duration, the [`Self::limiter`] and the largest cost, in a few sentences.
    pub fn verdict(&self) -> String {
        let mut sentences = vec![duration(&self.residency)];
        sentences.extend(self.describe_limiter());
        sentences.extend(self.account.most_exposed().map(|cost| self.describe_largest(cost)));
        if let Some(tail) = self.residency.tail
            && tail.empty_share >= LONG_TAIL
        {
            sentences.push(format!(
                "Its work is also spread unevenly: the mean compute unit stood empty for the last {}.",
                Percent(tail.empty_share)
            ));
        }
        sentences.join(" ")
    }

    /// `None` if the limiter is a cost, which has a sentence in any case.
    fn describe_limiter(&self) -> Option<String> {
        Some(match self.limiter() {
            Limiter::Occupancy => {
                "Each SIMD held only one wave, so nothing hid its stalls.".to_owned()
            }
            Limiter::SmallLaunch if self.residency.most_waves_given_to_a_simd == 1 => {
                "The launch is too small to fill the GPU: no SIMD got more than one wave."
                    .to_owned()
            }
            Limiter::SmallLaunch => "The launch is too small to fill the GPU.".to_owned(),
            Limiter::Unit(unit) => {
                format!(
                    "The {unit} unit limits it, being {} busy.",
                    Percent(self.units.busiest().1)
                )
            }
            Limiter::Cost(_) => return None,
        })
    }

    fn describe_largest(&self, cost: &Cost) -> String {
        let is_largest = self.account.costs[0].kind == cost.kind;
        let which = if is_largest { "" } else { " that other waves do not hide" };
        let share = Percent(self.profile.share(cost.cycles));
        format!("The largest cost{which} is {}, at {share} of wave time.", cost.kind)
    }
}
