//! The samples and counts of a capture that is still growing.

use std::borrow::Cow;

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
    /// Adds the samples and counts to `sums`, and all that `sums` holds to the overview. Call it
    /// before anything else is added. `earlier` is the same process's capture as `sums` last saw it.
    pub fn add_running_sums(
        &mut self,
        sums: &mut RunningSums,
        earlier: Option<&Capture>,
    ) -> &mut Self {
        let Process { capture, library, spare, .. } = self.process;
        let mut news = Cow::Borrowed(capture);
        if let Some(earlier) = earlier {
            news.to_mut().keep_only_since(earlier);
        }
        let process = Process::new(&news, library, spare);
        sums.overview.deciding.set_input(capture.name.as_deref());
        Visit { input: self.input, process, options: self.options, overview: &mut sums.overview }
            .add_samples(&mut sums.samples)
            .add_counts(&mut sums.counters);

        self.overview.deciding.add_all(&sums.overview.deciding);
        self.overview.has_other_data |= sums.overview.has_other_data;
        self.overview.titles = sums.overview.titles.clone();
        self
    }
}
