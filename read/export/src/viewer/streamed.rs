//! JSON with lists that are too long to hold in memory.

use std::io;

use serde::{Serialize, Serializer};

use crate::Folder;

/// A list whose items the function yields while it is being written.
pub struct Streamed<Items>(pub Items);

impl<Items, Iter> Serialize for Streamed<Items>
where
    Items: Fn() -> Iter,
    Iter: Iterator<Item: Serialize>,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

pub fn write_json(folder: &Folder, name: &str, contents: &impl Serialize) -> io::Result<()> {
    folder.write(name, |out| Ok(serde_json::to_writer(out, contents)?))
}
