//! The samples and counts of a capture that is still growing.

use wavetap_capture::Capture;

use super::{Process, Visit};
use crate::{Counters, FlatProfile, Overview};

/// What has been read so far, so that no record is read twice.
#[derive(Default)]
pub struct RunningSums {
    pub samples: FlatProfile,
    pub counters: Counters,
    /// What those have added to an overview.
    overview: Overview,
}

impl Visit<'_> {
    /// Adds the samples and counts of `news` to `sums`, and all that `sums` holds to the overview.
    /// `news` is the part of the capture that `sums` lacks. Call this before anything else is added.
    pub fn add_running_sums(&mut self, sums: &mut RunningSums, news: &Capture) -> &mut Self {
        let process = Process::new(news, self.process.library, self.process.spare);
        sums.overview.deciding.set_input(news.name.as_deref());
        Visit { input: self.input, process, options: self.options, overview: &mut sums.overview }
            .add_samples(&mut sums.samples)
            .add_counts(&mut sums.counters);

        self.overview.deciding.add_all(&sums.overview.deciding);
        self.overview.has_other_data |= sums.overview.has_other_data;
        self.overview.titles = sums.overview.titles.clone();
        self
    }
}
