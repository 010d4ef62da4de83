//! JSON that is written as it is produced.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

/// An object whose values may be too large to hold.
pub struct Object<W> {
    out: W,
    has_keys: bool,
}

pub fn value(out: impl Write, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    Ok(serde_json::to_writer(out, value)?)
}

pub fn array(out: impl Write, items: impl IntoIterator<Item: Serialize>) -> io::Result<()> {
    Ok(serde_json::Serializer::new(out).collect_seq(items)?)
}

impl<W: Write> Object<W> {
    pub fn new(out: W) -> Self {
        Self { out, has_keys: false }
    }

    /// Writes a key, and returns the place for its value.
    pub fn key(&mut self, key: &str) -> io::Result<&mut W> {
        self.out.write_all(if std::mem::replace(&mut self.has_keys, true) {
            b","
        } else {
            b"{"
        })?;
        value(&mut self.out, key)?;
        self.out.write_all(b":")?;
        Ok(&mut self.out)
    }

    pub fn field(&mut self, key: &str, field: &(impl Serialize + ?Sized)) -> io::Result<&mut Self> {
        value(self.key(key)?, field)?;
        Ok(self)
    }

    pub fn end(&mut self) -> io::Result<()> {
        self.out.write_all(if self.has_keys { b"}" } else { b"{}" })
    }
}
