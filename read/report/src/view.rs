//! The list of views.

use std::str::FromStr;

use wavetap_capture::Shortfall;

use crate::{Error, Format, Page, Reader};

/// One way to look at a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    #[default]
    Summary,
    Kernels,
    Advice,
    Instructions,
    Lines,
    Waves,
    Loops,
    Waits,
    Accesses,
    Samples,
    Counters,
    Roofline,
    Fault,
    Transitions,
}

struct Entry {
    view: View,
    name: &'static str,
    about: &'static str,
    show: fn(&Reader, &mut Page) -> Result<Vec<Shortfall>, Error>,
}

const VIEWS: &[Entry] = &[
    Entry {
        view: View::Summary,
        name: "summary",
        about: "How long each kernel took, and what limits it",
        show: crate::summary::show,
    },
    Entry {
        view: View::Kernels,
        name: "kernels",
        about: "Every kernel, the costliest first",
        show: crate::kernels::show,
    },
    Entry {
        view: View::Advice,
        name: "advice",
        about: "What to change in each kernel, and the most that it could gain",
        show: crate::advice::show,
    },
    Entry {
        view: View::Instructions,
        name: "instructions",
        about: "Every instruction, in the order of the code",
        show: crate::instructions::show,
    },
    Entry {
        view: View::Lines,
        name: "lines",
        about: "Cost by source line",
        show: crate::lines::show,
    },
    Entry {
        view: View::Waves,
        name: "waves",
        about: "Every traced wave",
        show: crate::waves::show,
    },
    Entry {
        view: View::Loops,
        name: "loops",
        about: "Passes, cycles per pass and matrix use of each loop",
        show: crate::loops::show,
    },
    Entry {
        view: View::Waits,
        name: "waits",
        about: "What each wait and barrier waited for",
        show: crate::waits::show,
    },
    Entry {
        view: View::Accesses,
        name: "accesses",
        about: "Bank conflicts and coalescing of each memory instruction, from a simulated run",
        show: crate::accesses::show,
    },
    Entry {
        view: View::Samples,
        name: "samples",
        about: "The flat profile of PC sampling",
        show: crate::samples::show,
    },
    Entry {
        view: View::Counters,
        name: "counters",
        about: "Hardware counters, and figures derived from them",
        show: crate::counters::show,
    },
    Entry {
        view: View::Roofline,
        name: "roofline",
        about: "FLOP/s and bytes a second at each level, against the GPU's peaks",
        show: crate::roofline::show,
    },
    Entry {
        view: View::Fault,
        name: "fault",
        about: "Why a GPU crashed, with the registers of the waves at fault",
        show: crate::fault::show,
    },
    Entry {
        view: View::Transitions,
        name: "transitions",
        about: "What the recorder's state machines did",
        show: crate::transitions::show,
    },
];

/// A name that no view has.
#[derive(Debug, thiserror::Error)]
#[error("there is no view named {0:?}; the views are {names}", names = names())]
pub struct UnknownView(String);

impl View {
    pub fn all() -> impl Iterator<Item = Self> {
        VIEWS.iter().map(|entry| entry.view)
    }

    /// The name by which the command line, C and Python ask for it.
    pub fn name(self) -> &'static str {
        self.entry().name
    }

    /// What it shows, in one line.
    pub fn about(self) -> &'static str {
        self.entry().about
    }

    /// Writes the view as it decodes, and returns the shortfalls that decide its status.
    pub fn write(self, reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
        (self.entry().show)(&reader.keeping_only_sums(), page)
    }

    /// The whole view as one JSON object, which includes its status.
    pub fn json(self, reader: &Reader) -> Result<String, Error> {
        self.render(reader, Format::Json)
    }

    /// The whole view in `format`.
    pub fn render(self, reader: &Reader, format: Format) -> Result<String, Error> {
        let mut bytes = Vec::new();
        self.write(reader, &mut Page::new(&mut bytes, format))?;
        Ok(String::from_utf8(bytes).expect("views write only text"))
    }

    fn entry(self) -> &'static Entry {
        VIEWS.iter().find(|entry| entry.view == self).expect("every view has an entry")
    }
}

impl FromStr for View {
    type Err = UnknownView;

    fn from_str(name: &str) -> Result<Self, UnknownView> {
        Self::all().find(|view| view.name() == name).ok_or_else(|| UnknownView(name.to_owned()))
    }
}

fn names() -> String {
    View::all().map(View::name).collect::<Vec<_>>().join(", ")
}
