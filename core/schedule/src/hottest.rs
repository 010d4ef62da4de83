//! Chooses the kernels that cost most, while the program is still running.
//!
//! A kernel's cost is the mean of its timed dispatches, times all that have been launched. Programs
//! launch far ahead of the GPU, so a dispatch must get its gates before any cost may be known. It
//! gets a *candidate* window. Whether that window is recorded is decided only when the dispatch is
//! next in its queue, by when every dispatch before it has its time.
//!
//! The kernels that lead early may be overtaken, so more kernels are traced than were asked for.
//! [`Hottest::allowance`] bounds their number.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::num::NonZero;

use crate::{KernelSerial, MOST_RETRIES};

/// For each kernel that was asked for, this many may be traced from the start.
const FIRST_ALLOWANCE: u32 = 4;
/// A kernel gets a candidate once it costs this percentage of the last of the hottest kernels. Its
/// next dispatch may be its last, and may be the one that takes it past that kernel.
const PERCENT_FOR_A_CANDIDATE: u64 = 90;
/// The candidate is traced if it still costs this much. The gap between the two keeps a kernel at
/// the border from getting a candidate at every launch, only to have it skipped.
const PERCENT_FOR_A_TRACE: u64 = 80;
/// A later candidate is judged on more times, so all are skipped but the last two. The very last is
/// there for a retry.
const CANDIDATES_KEPT: u32 = 2;

/// Names a kernel's code, on whichever GPU and however often it is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelNumber(pub u64);

/// How long one dispatch took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measured {
    pub kernel: KernelSerial,
    pub number: KernelNumber,
    pub ns: u64,
    pub is_disturbed: bool,
}

/// One of the hottest kernels, of which no dispatch was traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Untraced {
    pub number: KernelNumber,
    pub dispatches: u64,
}

/// One context's ranking of the kernels that it asked for.
#[derive(Clone, Debug, Hash)]
pub struct Hottest {
    wanted: NonZero<u32>,
    loads: BTreeMap<KernelSerial, Load>,
    kernels: BTreeMap<KernelNumber, Kernel>,
    /// The costs of the `wanted` hottest kernels when they were last ranked, the highest first.
    leaders: Vec<(Reverse<u64>, KernelNumber)>,
    traced_kernels: u32,
    /// The sum of all times, and what it was when the first kernel was traced.
    total_ns: u64,
    total_ns_at_first_trace: Option<u64>,
}

/// One load of a kernel on one GPU.
#[derive(Clone, Debug, Default, Hash)]
struct Load {
    /// It is learnt with the first time.
    number: Option<KernelNumber>,
    launched: u64,
    /// The candidates that have not been judged.
    candidates: u32,
    /// While there are any, the next one comes no earlier than this dispatch.
    next_candidate: u64,
}

#[derive(Clone, Debug, Default, Hash)]
struct Kernel {
    launched: u64,
    timed: u64,
    timed_ns: u64,
    attempts: u32,
    /// The load whose trace other settings may improve.
    retry: Option<KernelSerial>,
}

impl Kernel {
    fn cost_ns(&self, dispatches: u64) -> u64 {
        let cost =
            u128::from(self.timed_ns) * u128::from(dispatches) / u128::from(self.timed.max(1));
        cost.try_into().unwrap_or(u64::MAX)
    }
}

impl Hottest {
    pub(crate) fn new(wanted: NonZero<u32>) -> Self {
        Self {
            wanted,
            loads: BTreeMap::new(),
            kernels: BTreeMap::new(),
            leaders: Vec::new(),
            traced_kernels: 0,
            total_ns: 0,
            total_ns_at_first_trace: None,
        }
    }

    /// Those of the hottest kernels that have no trace, the costliest first.
    pub fn untraced(&self) -> Vec<Untraced> {
        let mut untraced = Vec::new();
        for (_, number) in self.ranking() {
            let kernel = &self.kernels[&number];
            if kernel.attempts == 0 {
                untraced.push(Untraced { number, dispatches: kernel.launched });
            }
        }
        untraced
    }

    /// Whether the kernel's next dispatch gets a candidate window.
    pub(crate) fn wants_candidate(&self, kernel: KernelSerial) -> bool {
        // A kernel's first dispatch meets cold caches, and its cost cannot be known before it.
        let Some(load) = self.loads.get(&kernel) else { return false };
        let is_spaced = load.launched + 1 >= load.next_candidate;
        match load.number {
            None => is_spaced,
            Some(number) if is_spaced || load.candidates == 0 => {
                self.deserves_trace(kernel, number, 1, PERCENT_FOR_A_CANDIDATE)
            }
            Some(_) => false,
        }
    }

    /// Comes before [`Self::count_launch`] of the same dispatch.
    pub(crate) fn add_candidate(&mut self, kernel: KernelSerial) {
        let load = self.loads.entry(kernel).or_default();
        load.candidates += 1;
        // Each candidate costs its queue a wait for the host, so they grow ever rarer.
        load.next_candidate = (load.launched + 1).saturating_mul(3) / 2;
    }

    pub(crate) fn count_launch(&mut self, kernel: KernelSerial) {
        let load = self.loads.entry(kernel).or_default();
        load.launched += 1;
        if let Some(number) = load.number {
            self.kernels.entry(number).or_default().launched += 1;
        }
    }

    pub(crate) fn add_times(&mut self, times: &[Measured]) {
        for time in times {
            let Some(load) = self.loads.get_mut(&time.kernel) else { continue };
            let kernel = self.kernels.entry(time.number).or_default();
            if load.number.replace(time.number).is_none() {
                kernel.launched += load.launched;
            }
            if !time.is_disturbed || kernel.timed == 0 {
                kernel.timed += 1;
                kernel.timed_ns = kernel.timed_ns.saturating_add(time.ns);
                self.total_ns = self.total_ns.saturating_add(time.ns);
            }
        }
        self.leaders = self.ranking();
    }

    /// Decides on a candidate that is next in its queue. After `true`, the kernel counts as traced.
    pub(crate) fn accept_candidate(&mut self, kernel: KernelSerial) -> bool {
        let Some(&Load { number: Some(number), candidates, .. }) = self.loads.get(&kernel) else {
            return false;
        };
        self.leaders = self.ranking();
        if candidates > CANDIDATES_KEPT
            || !self.deserves_trace(kernel, number, 0, PERCENT_FOR_A_TRACE)
        {
            return false;
        }
        let kernel = self.kernels.entry(number).or_default();
        self.traced_kernels += u32::from(kernel.attempts == 0);
        kernel.attempts += 1;
        kernel.retry = None;
        self.total_ns_at_first_trace.get_or_insert(self.total_ns);
        true
    }

    /// The candidate has been accepted or skipped.
    pub(crate) fn remove_candidate(&mut self, kernel: KernelSerial) {
        self.loads.entry(kernel).and_modify(|load| load.candidates -= 1);
    }

    pub(crate) fn want_retry(&mut self, kernel: KernelSerial) {
        let number = self.loads.get(&kernel).and_then(|load| load.number);
        if let Some(traced) = number.and_then(|number| self.kernels.get_mut(&number))
            && traced.attempts <= MOST_RETRIES
        {
            traced.retry = Some(kernel);
        }
    }

    /// What the load has cost so far stays in the ranking.
    pub(crate) fn forget(&mut self, kernel: KernelSerial) {
        self.loads.remove(&kernel);
    }

    /// How many kernels may have been traced by now: four for each that was asked for, and one more
    /// for each whenever the time on the GPU has doubled.
    fn allowance(&self) -> u32 {
        let growth = self.total_ns_at_first_trace.map_or(1, |first| self.total_ns / first.max(1));
        self.wanted.get().saturating_mul(FIRST_ALLOWANCE + growth.max(1).ilog2())
    }

    /// `uncounted` is 1 for a dispatch that is being launched.
    fn deserves_trace(
        &self,
        load: KernelSerial,
        number: KernelNumber,
        uncounted: u64,
        percent: u64,
    ) -> bool {
        let kernel = &self.kernels[&number];
        if kernel.attempts > 0 {
            return kernel.retry == Some(load);
        }
        let cost = kernel.cost_ns(kernel.launched + uncounted);
        if let Some(&(Reverse(last_leader), _)) = self.leaders.get(self.wanted.get() as usize - 1)
            && cost.saturating_mul(100) < last_leader.saturating_mul(percent)
        {
            return false;
        }
        // Many kernels of nearly equal cost must not use up the traces that costlier ones will need.
        let is_waiting = |&&(Reverse(leaders_cost), leader): &&(_, KernelNumber)| {
            leaders_cost > cost && leader != number && self.kernels[&leader].attempts == 0
        };
        let reserved = self.leaders.iter().filter(is_waiting).count() as u32;
        self.traced_kernels + reserved < self.allowance()
    }

    fn ranking(&self) -> Vec<(Reverse<u64>, KernelNumber)> {
        let cost = |(&number, it): (_, &Kernel)| (Reverse(it.cost_ns(it.launched)), number);
        let mut ranking: Vec<_> = self.kernels.iter().map(cost).collect();
        let wanted = self.wanted.get() as usize;
        if ranking.len() > wanted {
            ranking.select_nth_unstable(wanted);
            ranking.truncate(wanted);
        }
        ranking.sort_unstable();
        ranking
    }
}

#[cfg(test)]
mod tests {
    use alloc::collections::VecDeque;

    use super::*;

    /// What came of a program on one queue, which launches `ahead` dispatches ahead of the GPU.
    struct Outcome {
        hottest: Hottest,
        traced: Vec<u64>,
        candidates: usize,
    }

    /// Each dispatch of the program is a kernel's number, which is also its duration.
    fn run(wanted: u32, ahead: usize, program: &[u64]) -> Outcome {
        let hottest = Hottest::new(NonZero::new(wanted).unwrap());
        let mut outcome = Outcome { hottest, traced: Vec::new(), candidates: 0 };
        let mut queue = VecDeque::new();
        for &ns in program {
            let is_candidate = outcome.hottest.wants_candidate(KernelSerial(ns));
            if is_candidate {
                outcome.hottest.add_candidate(KernelSerial(ns));
                outcome.candidates += 1;
            }
            outcome.hottest.count_launch(KernelSerial(ns));
            queue.push_back((ns, is_candidate));
            if queue.len() > ahead {
                outcome.execute(queue.pop_front().unwrap());
            }
        }
        queue.into_iter().for_each(|dispatch| outcome.execute(dispatch));
        outcome
    }

    impl Outcome {
        /// A traced dispatch takes a thousand times as long.
        fn execute(&mut self, (ns, is_candidate): (u64, bool)) {
            let (kernel, number) = (KernelSerial(ns), KernelNumber(ns));
            let is_disturbed = is_candidate && self.hottest.accept_candidate(kernel);
            if is_candidate {
                self.hottest.remove_candidate(kernel);
            }
            self.traced.extend(is_disturbed.then_some(ns));
            let ns = if is_disturbed { ns * 1000 } else { ns };
            self.hottest.add_times(&[Measured { kernel, number, ns, is_disturbed }]);
        }
    }

    #[test]
    fn a_loop_that_is_launched_ahead_has_exactly_its_hottest_kernels_traced() {
        let mut outcome = run(2, usize::MAX, &[10, 900, 20, 20, 500, 30].repeat(1000));
        outcome.traced.sort_unstable();
        assert_eq!(outcome.traced, [500, 900]);
        assert!(outcome.candidates < 100, "{}", outcome.candidates);
    }

    #[test]
    fn a_kernel_that_overtakes_at_its_last_dispatch_is_traced() {
        let program = [[1000].repeat(100), [101].repeat(1000)].concat();
        for ahead in [0, 1, 7, 300, usize::MAX] {
            let outcome = run(1, ahead, &program);
            assert!(outcome.traced.contains(&101), "{ahead} ahead: {:?}", outcome.traced);
        }
    }

    #[test]
    fn many_nearly_equal_kernels_leave_a_trace_for_the_costliest() {
        let round: Vec<u64> = (1000..1100).chain([1_000_000]).collect();
        for ahead in [0, 5, usize::MAX] {
            let outcome = run(3, ahead, &round.repeat(2));
            assert!(outcome.traced.contains(&1_000_000), "{ahead} ahead: {:?}", outcome.traced);
            assert!(outcome.traced.len() <= 12);
        }
    }

    #[test]
    fn ever_costlier_kernels_get_few_traces_and_those_missed_are_named() {
        let program: Vec<u64> = (1000..2000).flat_map(|ns| [ns; 4]).chain([1_000_000]).collect();
        let outcome = run(1, 0, &program);
        assert!(outcome.traced.len() <= 4 + 13, "{:?}", outcome.traced);
        let missed = Untraced { number: KernelNumber(1_000_000), dispatches: 1 };
        assert_eq!(outcome.hottest.untraced(), [missed]);
    }

    #[test]
    fn random_programs_have_their_hottest_kernels_traced_once_each() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut program = Vec::new();
            for _phase in 0..random.usize(1..4) {
                let kernels = random.usize(1..8);
                let round: Vec<_> = (0..kernels).map(|_| 10 + random.u64(1..40).pow(3)).collect();
                program.extend(round.repeat(random.usize(2..60)));
            }
            let ahead = [0, 1, 10, 100, usize::MAX][seed as usize % 5];
            let mut outcome = run(3, ahead, &program);
            assert_eq!(outcome.hottest.untraced(), [], "seed {seed}");
            outcome.traced.sort_unstable();
            assert!(outcome.traced.is_sorted_by(|one, next| one < next), "seed {seed}");
        }
    }

    /// Kernel `number` has the load of the same number. One of its dispatches is launched and timed.
    fn time(hottest: &mut Hottest, number: u64, ns: u64, is_disturbed: bool) {
        let (kernel, number) = (KernelSerial(number), KernelNumber(number));
        hottest.count_launch(kernel);
        hottest.add_times(&[Measured { kernel, number, ns, is_disturbed }]);
    }

    /// A ranking for the one hottest kernel. Kernel 0 has the first of these times, and so on.
    fn after_one_dispatch_each(times_ns: &[u64]) -> Hottest {
        let mut hottest = Hottest::new(NonZero::<u32>::MIN);
        for (number, &ns) in times_ns.iter().enumerate() {
            time(&mut hottest, number as u64, ns, false);
        }
        hottest
    }

    const FIRST: KernelSerial = KernelSerial(0);
    const SECOND: KernelSerial = KernelSerial(1);

    #[test]
    fn candidates_grow_rarer_until_all_of_them_have_been_judged() {
        let mut untimed = Hottest::new(NonZero::<u32>::MIN);
        untimed.count_launch(FIRST);
        for (mut hottest, is_timed) in [(untimed, false), (after_one_dispatch_each(&[100]), true)] {
            let mut candidates = Vec::new();
            for dispatch in 2..=30 {
                if hottest.wants_candidate(FIRST) {
                    hottest.add_candidate(FIRST);
                    candidates.push(dispatch);
                }
                hottest.count_launch(FIRST);
            }
            assert_eq!(candidates, [2, 3, 4, 6, 9, 13, 19, 28]);

            for _ in candidates {
                assert!(!hottest.wants_candidate(FIRST));
                hottest.remove_candidate(FIRST);
            }
            assert_eq!(hottest.wants_candidate(FIRST), is_timed);
        }
    }

    #[test]
    fn only_the_last_two_candidates_can_be_traced() {
        let mut hottest = after_one_dispatch_each(&[100]);
        for _ in 0..3 {
            hottest.add_candidate(FIRST);
        }
        assert!(!hottest.accept_candidate(FIRST));
        hottest.remove_candidate(FIRST);
        assert!(hottest.accept_candidate(FIRST));
    }

    #[test]
    fn a_disturbed_time_counts_only_while_there_is_no_other() {
        let mut hottest = after_one_dispatch_each(&[100]);
        time(&mut hottest, 0, 9000, true);
        time(&mut hottest, 1, 150, true);
        assert_eq!(hottest.untraced(), [Untraced { number: KernelNumber(0), dispatches: 2 }]);
        time(&mut hottest, 2, 201, true);
        assert_eq!(hottest.untraced(), [Untraced { number: KernelNumber(2), dispatches: 1 }]);
    }

    #[test]
    fn a_candidate_needs_90_percent_of_the_leaders_cost_and_a_trace_80() {
        // The dispatch that would get the candidate counts already, and so doubles the cost.
        assert!(after_one_dispatch_each(&[1000, 450]).wants_candidate(SECOND));
        assert!(!after_one_dispatch_each(&[1000, 449]).wants_candidate(SECOND));
        assert!(after_one_dispatch_each(&[1000, 800]).accept_candidate(SECOND));
        assert!(!after_one_dispatch_each(&[1000, 799]).accept_candidate(SECOND));
    }

    #[test]
    fn the_last_trace_is_kept_only_for_a_kernel_that_costs_more() {
        for (leaders_ns, traces_of_others) in [(1000, 4), (1001, 3)] {
            let mut hottest = after_one_dispatch_each(&[leaders_ns, 1000, 1000, 1000, 1000, 1000]);
            let traced = (1..=5).filter(|&kernel| hottest.accept_candidate(KernelSerial(kernel)));
            assert_eq!(traced.count(), traces_of_others);
        }
    }

    #[test]
    fn a_trace_is_retried_when_asked_for_and_at_most_three_times() {
        let mut hottest = after_one_dispatch_each(&[100]);
        for _attempt in 0..4 {
            assert!(hottest.accept_candidate(FIRST));
            assert!(!hottest.wants_candidate(FIRST));
            hottest.want_retry(FIRST);
        }
        assert!(!hottest.accept_candidate(FIRST));
    }

    #[test]
    fn an_unloaded_kernel_keeps_its_rank_and_starts_cold_again() {
        let mut hottest = after_one_dispatch_each(&[100, 90]);
        assert!(hottest.wants_candidate(FIRST));
        hottest.forget(FIRST);
        assert!(!hottest.wants_candidate(FIRST));
        assert_eq!(hottest.untraced(), [Untraced { number: KernelNumber(0), dispatches: 1 }]);
    }
}
