//! JSON with lists that are too long to hold in memory.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::{CompactFormatter, Formatter};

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
    folder.write(name, |out| {
        Ok(contents.serialize(&mut serde_json::Serializer::with_formatter(out, SmallNumbers))?)
    })
}

/// Most of a viewer's folder is numbers of one or two digits, which need no general formatting.
struct SmallNumbers;

impl Formatter for SmallNumbers {
    #[inline(always)]
    fn write_i64<W: ?Sized + Write>(&mut self, out: &mut W, number: i64) -> io::Result<()> {
        match number {
            0..10 => out.write_all(&[b'0' + number as u8]),
            10..100 => out.write_all(&[b'0' + number as u8 / 10, b'0' + number as u8 % 10]),
            _ => CompactFormatter.write_i64(out, number),
        }
    }
}
