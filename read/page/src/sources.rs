//! The text of the source files that a recording's traced and sampled instructions come from.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use wavetap_analysis::Location;
use wavetap_export::Disclosure;
use wavetap_export::source_files::frames;

/// The files of one recording, numbered.
#[derive(Default)]
pub struct Sources {
    pub files: Vec<SourceFile>,
    numbers: FxHashMap<Version, usize>,
}

#[derive(Serialize)]
pub struct SourceFile {
    text: Option<String>,
    /// Why the text is absent, or why it may not be the text that ran.
    remark: Option<&'static str>,
}

#[derive(Serialize)]
pub struct NumberedFile {
    /// What the page's source locations call it.
    title: String,
    number: usize,
}

/// Two builds may have seen different text at one path.
#[derive(PartialEq, Eq, Hash)]
struct Version {
    path: String,
    checksum: Option<[u8; 16]>,
}

impl Sources {
    /// Reads the files of the instructions that one kernel ran.
    pub fn add_kernel(
        &mut self,
        instructions: &[&Location],
        disclosure: &mut Disclosure,
    ) -> Vec<NumberedFile> {
        let mut numbers = Vec::new();
        let mut seen_paths = FxHashSet::default();
        for location in instructions {
            for (path, _) in frames(&location.source()) {
                if !seen_paths.contains(path) {
                    seen_paths.insert(path.to_owned());
                    let number = self.number(location, path, disclosure);
                    numbers.push(NumberedFile { title: disclosure.path(path), number });
                }
            }
        }
        numbers
    }

    fn number(&mut self, location: &Location, path: &str, disclosure: &mut Disclosure) -> usize {
        let checksum = disclosure.sources.checksum(&location.image, path);
        let version = Version { path: path.to_owned(), checksum };
        *self.numbers.entry(version).or_insert_with(|| {
            let (bytes, state) = disclosure.sources.read(&location.image, path);
            let text = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            self.files.push(SourceFile { text, remark: state.remark() });
            self.files.len() - 1
        })
    }
}
