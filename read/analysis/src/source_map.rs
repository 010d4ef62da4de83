//! Where the source files that debug information names are now.

use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A folder or a file that has moved since the build. It is written `OLD=NEW`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceMove {
    /// `.` stands for the folder that relative paths start from.
    pub old: PathBuf,
    pub new: PathBuf,
}

/// Text that is not of the form `OLD=NEW`.
#[derive(Debug, thiserror::Error)]
#[error("give the folder at the build and the folder now, as in /build/src=/home/me/src")]
pub struct NotAMove;

impl SourceMove {
    /// Where the file at `path` is now, by the most specific of `moves` that holds it.
    pub fn apply(moves: &[Self], path: &Path) -> Option<PathBuf> {
        let fitting = moves.iter().filter_map(|it| Some((it, it.rest_of(path)?)));
        let (best, rest) = fitting.min_by_key(|(_, rest)| rest.components().count())?;
        // Joining an empty rest would end a file's name in a slash.
        Some(if rest.as_os_str().is_empty() { best.new.clone() } else { best.new.join(rest) })
    }

    fn rest_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let old = self.old.strip_prefix(".").unwrap_or(&self.old);
        let rest = path.strip_prefix(".").unwrap_or(path).strip_prefix(old).ok()?;
        if rest.is_relative() { Some(rest) } else { None }
    }
}

impl FromStr for SourceMove {
    type Err = NotAMove;

    fn from_str(text: &str) -> Result<Self, NotAMove> {
        let (old, new) = text.split_once('=').ok_or(NotAMove)?;
        if old.is_empty() || new.is_empty() {
            return Err(NotAMove);
        }
        // A shell does not expand a tilde in the middle of a word.
        let new = match (Path::new(new).strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => new.into(),
        };
        Ok(Self { old: old.into(), new })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_move_applies_and_only_to_whole_names() {
        let moves = ["/build=/a", "/build/lib/=/b", ".=/c", "/build/k.py=/d/new.py"];
        let moves = moves.map(|text| text.parse::<SourceMove>().unwrap());
        for (path, now) in [
            ("/build/k.hip", Some("/a/k.hip")),
            ("/build/lib/k.h", Some("/b/k.h")),
            ("/build/k.py", Some("/d/new.py")),
            ("./src/k.hip", Some("/c/src/k.hip")),
            ("src/k.hip", Some("/c/src/k.hip")),
            ("/builder/k.hip", None),
        ] {
            let found = SourceMove::apply(&moves, Path::new(path));
            assert_eq!(found.as_ref().and_then(|it| it.to_str()), now, "{path}");
        }
        assert!(
            ["/build", "=/a", "/build="].iter().all(|text| text.parse::<SourceMove>().is_err())
        );
    }
}
