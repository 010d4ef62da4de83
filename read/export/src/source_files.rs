//! The source files that debug information names, and whether they are the text that ran.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use wavetap_analysis::{Image, SourceMove};
use wavetap_codeobj::CodeObject;

/// A capture may come from anyone and name any path, and exports get passed on. So only files
/// that are named as source code are copied into one.
const ENDINGS: &str =
    "hip cpp cc cxx c h hpp hh hxx cu cuh cl inc inl ipp tpp py s asm ll mlir f90 jl rs mojo";
const MAX_BYTES: u64 = 4 << 20;

type Md5 = [u8; 16];

/// What became of a source file's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceState {
    /// It was copied from the code object.
    Embedded,
    /// It was copied, and has the checksum that the compiler noted.
    Verified,
    /// It was copied, and the compiler noted no checksum to compare it with.
    Unverified,
    ChangedSinceBuild,
    /// The compiler noted no checksum, and the file was written after the recording began.
    ChangedSinceRecording,
    Unavailable,
}

/// Reads source files for one export, and remembers which.
#[derive(Default)]
pub struct SourceFiles {
    /// When the earliest of the exported recordings began, in nanoseconds since 1970.
    recorded_ns: Option<u64>,
    moves: Vec<SourceMove>,
    checksums: HashMap<Arc<Image>, HashMap<String, Md5>>,
    states: BTreeSet<(String, SourceState)>,
}

/// The path and line of each frame of an instruction's source, the innermost first.
pub fn frames(source: &str) -> impl Iterator<Item = (&str, u32)> {
    source.split(" -> ").filter_map(|frame| {
        let (path, line) = frame.rsplit_once(':')?;
        Some((path, line.parse().ok()?))
    })
}

impl SourceState {
    pub fn is_copied(self) -> bool {
        matches!(self, Self::Embedded | Self::Verified | Self::Unverified)
    }

    /// What a reader of the text, or of its absence, needs to know.
    pub fn remark(self) -> Option<&'static str> {
        match self {
            Self::Embedded | Self::Verified => None,
            Self::Unverified => Some("the build has no checksum to confirm that this text ran"),
            Self::ChangedSinceBuild => Some("the file has changed since the build"),
            Self::ChangedSinceRecording => Some("the file has changed since the recording"),
            Self::Unavailable => Some("file not found when exporting"),
        }
    }
}

impl SourceFiles {
    /// Files are looked for where `moves` say that they are now.
    pub fn use_map(&mut self, moves: &[SourceMove]) {
        self.moves = moves.to_vec();
    }

    /// 0 stands for an unknown time.
    pub fn note_recording(&mut self, started_ns: u64) {
        if started_ns != 0 {
            self.recorded_ns = Some(self.recorded_ns.unwrap_or(u64::MAX).min(started_ns));
        }
    }

    /// A whole code object is being exported, with any text that it embeds.
    pub fn note_embedded(&mut self, object: &CodeObject) {
        for path in object.embedded_sources().into_keys() {
            self.states.insert((path, SourceState::Embedded));
        }
    }

    pub fn states(&self) -> impl Iterator<Item = (&str, SourceState)> {
        self.states.iter().map(|(path, state)| (path.as_str(), *state))
    }

    /// The checksum of the file at `path` when `image` was built, if the compiler noted one.
    pub fn checksum(&mut self, image: &Arc<Image>, path: &str) -> Option<Md5> {
        let checksums = self.checksums.entry(image.clone()).or_insert_with(|| {
            let object = image.elf().and_then(|elf| CodeObject::parse(elf).ok());
            object.map(|object| object.source_checksums()).unwrap_or_default()
        });
        checksums.get(path).copied()
    }

    /// The text of the file at `path`, unless it is known not to be what `image` was built from.
    pub fn read(&mut self, image: &Arc<Image>, path: &str) -> (Option<Vec<u8>>, SourceState) {
        let moved = SourceMove::apply(&self.moves, Path::new(path));
        let (text, state) = self.find(image, path, moved.as_deref());
        if state != SourceState::Unavailable {
            let read_from = match moved {
                Some(moved) if state != SourceState::Embedded => moved.display().to_string(),
                _ => path.to_owned(),
            };
            self.states.insert((read_from, state));
        }
        (state.is_copied().then_some(text), state)
    }

    fn find(
        &mut self,
        image: &Arc<Image>,
        path: &str,
        moved: Option<&Path>,
    ) -> (Vec<u8>, SourceState) {
        if let Some(text) = image.embedded_source(path)
            && text.len() as u64 <= MAX_BYTES
        {
            return (text.to_vec(), SourceState::Embedded);
        }
        let Some((text, changed_ns)) = read_file(moved.unwrap_or(Path::new(path))) else {
            return (Vec::new(), SourceState::Unavailable);
        };
        // The time of a copy or a fresh checkout says nothing about its text.
        let is_newer = moved.is_none()
            && self.recorded_ns.is_some_and(|recorded| changed_ns > recorded.into());
        let state = match self.checksum(image, path) {
            Some(checksum) if checksum == md5::compute(&text).0 => SourceState::Verified,
            Some(_) => SourceState::ChangedSinceBuild,
            None if is_newer => SourceState::ChangedSinceRecording,
            None => SourceState::Unverified,
        };
        (text, state)
    }
}

/// Gives the text, and when it was last written in nanoseconds since 1970.
fn read_file(path: &Path) -> Option<(Vec<u8>, i128)> {
    let path = path.canonicalize().ok()?;
    let ending = path.extension()?;
    let is_source = ENDINGS.split(' ').any(|known| ending.eq_ignore_ascii_case(known));
    let file = path.metadata().ok()?;
    if !is_source || !file.is_file() || file.len() > MAX_BYTES {
        return None;
    }
    let written_ns = i128::from(file.mtime()) * 1_000_000_000 + i128::from(file.mtime_nsec());
    Some((fs::read(path).ok()?, written_ns))
}
