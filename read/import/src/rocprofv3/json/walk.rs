//! Walks through `results.json`, and hands over each wanted object as soon as it is parsed.

use std::fmt;
use std::io::Read;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::contents::{
    CodeObject, Counter, CounterRecord, DispatchRecord, KernelSymbol, MarkerRecord, Metadata,
    SampleRecord, Strings,
};
use crate::ImportError;
use crate::rocprofv3::description::Agent;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Tables,
    Records,
}

pub enum Item {
    /// The items that follow belong to the next process.
    Process,
    Metadata(Metadata),
    Agent(Agent),
    Counter(Counter),
    Strings(Strings),
    CodeObject(CodeObject),
    KernelSymbol(KernelSymbol),
    /// A dispatch that the pass for tables did not parse.
    SkippedDispatch,
    Dispatch(DispatchRecord),
    Counters(CounterRecord),
    Marker(MarkerRecord),
    Sample(SampleRecord),
}

type Visit<'a> = dyn FnMut(Item) -> Result<(), ImportError> + 'a;

pub fn walk(text: impl Read, pass: Pass, visit: &mut Visit) -> Result<(), ImportError> {
    let mut walk = Walk { pass, visit, failure: None };
    let mut input = serde_json::Deserializer::from_reader(text);
    let parsed = Node { walk: &mut walk, section: Section::Root }.deserialize(&mut input);
    match walk.failure {
        Some(failure) => Err(failure),
        None => Ok(parsed.and_then(|()| input.end())?),
    }
}

struct Walk<'a, 'v> {
    pass: Pass,
    visit: &'a mut Visit<'v>,
    /// An error of `visit`, which cannot travel through the parser.
    failure: Option<ImportError>,
}

/// What the value at some place in the file is. A list of such values stands for each of them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Root,
    Process,
    CallbackRecords,
    BufferRecords,
    Metadata,
    Agent,
    Counter,
    Strings,
    CodeObject,
    KernelSymbol,
    Dispatch,
    Counters,
    Marker,
    Sample,
}

impl Section {
    /// The place of the member called `key`, if `pass` needs it.
    fn member(self, key: &str, pass: Pass) -> Option<Self> {
        Some(match (self, key, pass) {
            (Self::Root, "rocprofiler-sdk-tool", _) => Self::Process,
            (Self::Process, "callback_records", _) => Self::CallbackRecords,
            (Self::Process, "buffer_records", _) => Self::BufferRecords,
            (Self::Process, "metadata", Pass::Tables) => Self::Metadata,
            (Self::Process, "agents", Pass::Tables) => Self::Agent,
            (Self::Process, "counters", Pass::Tables) => Self::Counter,
            (Self::Process, "strings", Pass::Tables) => Self::Strings,
            (Self::Process, "code_objects", Pass::Tables) => Self::CodeObject,
            (Self::Process, "kernel_symbols", Pass::Tables) => Self::KernelSymbol,
            (Self::CallbackRecords, "counter_collection", _) => Self::Counters,
            (Self::BufferRecords, "kernel_dispatch", _) => Self::Dispatch,
            (Self::BufferRecords, "marker_api", Pass::Records) => Self::Marker,
            (Self::BufferRecords, "pc_sample_host_trap", Pass::Records) => Self::Sample,
            (Self::BufferRecords, "pc_sample_stochastic", Pass::Records) => Self::Sample,
            _ => return None,
        })
    }
}

struct Node<'w, 'a, 'v> {
    walk: &'w mut Walk<'a, 'v>,
    section: Section,
}

impl Walk<'_, '_> {
    fn hand_over<E: de::Error>(&mut self, item: Item) -> Result<(), E> {
        (self.visit)(item).map_err(|failure| {
            self.failure = Some(failure);
            E::custom("the walk was stopped")
        })
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of rocprofv3, or a list of them")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(Node { walk: self.walk, section: self.section })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        fn parse<'de, T: Deserialize<'de>, A: MapAccess<'de>>(members: A) -> Result<T, A::Error> {
            T::deserialize(de::value::MapAccessDeserializer::new(members))
        }
        let item = match self.section {
            Section::Metadata => Item::Metadata(parse(members)?),
            Section::Agent => Item::Agent(parse(members)?),
            Section::Counter => Item::Counter(parse(members)?),
            Section::Strings => Item::Strings(parse(members)?),
            Section::CodeObject => Item::CodeObject(parse(members)?),
            Section::KernelSymbol => Item::KernelSymbol(parse(members)?),
            Section::Dispatch if self.walk.pass == Pass::Tables => {
                parse(members).map(|IgnoredAny| Item::SkippedDispatch)?
            }
            Section::Dispatch => Item::Dispatch(parse(members)?),
            Section::Counters => Item::Counters(parse(members)?),
            Section::Marker => Item::Marker(parse(members)?),
            Section::Sample => Item::Sample(parse(members)?),
            Section::Root
            | Section::Process
            | Section::CallbackRecords
            | Section::BufferRecords => {
                if self.section == Section::Process {
                    self.walk.hand_over(Item::Process)?;
                }
                while let Some(key) = members.next_key::<String>()? {
                    match self.section.member(&key, self.walk.pass) {
                        Some(section) => {
                            members.next_value_seed(Node { walk: self.walk, section })?
                        }
                        None => members.next_value().map(|IgnoredAny| ())?,
                    }
                }
                return Ok(());
            }
        };
        self.walk.hand_over(item)
    }
}
