//! What an export may say about its sender, and what it has said.
//!
//! Exports get passed on. Every format therefore takes paths, messages, source text and code
//! objects through a [`Disclosure`].

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use wavetap_analysis::SourceMove;
use wavetap_capture::{CodeFormat, Run};
use wavetap_codeobj::{CodeObject, hide_folders};

use crate::source_files::{SourceFiles, SourceState};

/// By default, the command line, the host's name and all folders stay out.
#[derive(Default)]
pub struct Disclosure {
    with_command: bool,
    with_paths: bool,
    hosts: BTreeSet<String>,
    /// The name that each path goes by in the export. Different files get different names.
    names: HashMap<String, String>,
    taken_names: HashSet<String>,
    pub sources: SourceFiles,
    /// Rewrites a setting that a sentence on the HTML page names, such as `` `buffer_size=1GiB` ``,
    /// in the terms of the caller's own interface.
    pub spell_settings: Option<fn(&str) -> String>,
}

impl Disclosure {
    pub fn new(with_command: bool, with_paths: bool) -> Self {
        Self { with_command, with_paths, ..Self::default() }
    }

    /// For output that stays with the user, as a report does.
    pub fn everything() -> Self {
        Self::new(true, true)
    }

    /// Source files are read from where `moves` say that they are now.
    pub fn use_source_map(&mut self, moves: &[SourceMove]) {
        self.sources.use_map(moves);
    }

    /// Call this before a process's results are exported.
    pub fn begin_process(&mut self, run: &Run) {
        if !run.host.is_empty() {
            self.hosts.insert(run.host.clone());
        }
        self.sources.note_recording(run.started_ns);
    }

    /// Each source file whose text was copied or withheld, by its path on this machine.
    pub fn source_files(&self) -> impl Iterator<Item = (&str, SourceState)> {
        self.sources.states()
    }

    pub fn command(&self, run: &Run) -> Option<String> {
        self.with_command.then(|| run.command.join(" "))
    }

    /// A path within a project stays as it is. Any other is cut to the file's name.
    pub fn path(&mut self, path: &str) -> String {
        if self.with_paths {
            return path.to_owned();
        }
        if let Some(name) = self.names.get(path) {
            return name.clone();
        }
        let short = without_folders(path);
        let mut name = short.to_owned();
        let mut number = 1;
        while !self.taken_names.insert(name.clone()) {
            number += 1;
            name = format!("{number}-{short}");
        }
        self.names.insert(path.to_owned(), name.clone());
        name
    }

    /// An instruction's source, such as `inner.h:3 -> outer.hip:40`.
    pub fn source(&mut self, source: &str) -> String {
        let mut frames = Vec::new();
        for frame in source.split(" -> ") {
            frames.push(match frame.rsplit_once(':') {
                Some((path, line)) => format!("{}:{line}", self.path(path)),
                None => self.message(frame),
            });
        }
        frames.join(" -> ")
    }

    /// A sentence that may name files, as a shortfall does.
    pub fn message(&self, message: &str) -> String {
        if self.with_paths {
            return message.to_owned();
        }
        let mut words = Vec::new();
        for word in message.split(' ') {
            let path = word.trim_start_matches(['"', '\'', '`', '(']);
            let mut name = without_folders(path).to_owned();
            // `%hostname%` puts the host into a capture's name.
            if path.contains(['/', '.']) {
                for host in &self.hosts {
                    name = name.replace(host, "HOST");
                }
            }
            words.push(format!("{}{name}", &word[..word.len() - path.len()]));
        }
        words.join(" ")
    }

    /// Treats every string in `value` as a message.
    pub(crate) fn messages_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.message(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.messages_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.messages_in(item)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// A whole code object, for the formats that hold them.
    pub(crate) fn code<'a>(&mut self, bytes: &'a [u8], format: &CodeFormat) -> Cow<'a, [u8]> {
        let object = CodeObject::parse(bytes).ok();
        if let Some(object) = &object {
            self.sources.note_embedded(object);
        }
        if self.with_paths {
            return bytes.into();
        }
        let mut copy = bytes.to_vec();
        if let Some(object) = &object {
            object.hide_source_folders(&mut copy);
        } else if let CodeFormat::Listing(listing) = format {
            let frames = listing.lines.iter().flat_map(|line| line.source.split(" -> "));
            let folders = frames.filter_map(|frame| Some(frame.rsplit_once('/')?.0.as_bytes()));
            hide_folders(&mut copy, &folders.collect());
        }
        copy.into()
    }
}

fn without_folders(path: &str) -> &str {
    let is_within_project = !path.starts_with('/') && !path.split('/').any(|part| part == "..");
    if is_within_project {
        return path;
    }
    path.trim_end_matches('/').rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_one_name_stay_apart_without_their_folders() {
        let mut disclosure = Disclosure::default();
        let source = "/home/a/k.h:1 -> ../../b/k.h:2 -> /home/a/k.h:3 -> src/k.hip:4";
        assert_eq!(disclosure.source(source), "k.h:1 -> 2-k.h:2 -> k.h:3 -> src/k.hip:4");
        assert_eq!(Disclosure::everything().source(source), source);
    }

    #[test]
    fn a_message_names_neither_folders_nor_the_host() {
        let mut disclosure = Disclosure::default();
        disclosure.begin_process(&Run { host: "node7".to_owned(), ..Run::default() });
        assert_eq!(
            disclosure.message("cannot read \"/home/a/run.node7.wavetap\": 1 / 2 of it is cut"),
            "cannot read \"run.HOST.wavetap\": 1 / 2 of it is cut"
        );
    }
}
