//! Writes any JSON into the page, with each string made fit to be there.
//!
//! All data passes through here, so a field that is added to a view needs no further care:
//!
//! | a string in the field | becomes |
//! |---|---|
//! | `kernel` | its position among the page's names, since a name can be thousands of characters long and is in every row |
//! | `source` | the same source location, without the folders that the [`Disclosure`] withholds |
//! | `text`, `title`, `command` | itself: it is code, a name, or something that the sender asked for |
//! | any other | the same sentence, without such folders and with the caller's spelling of settings |
//!
//! No `<` is written as such, so nothing in a capture can end the block that holds it.

use std::borrow::Cow;
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::ser::{CharEscape, Formatter, Serializer};
use wavetap_export::Disclosure;

/// What is remembered of the strings of one page.
pub struct Strings<'a> {
    pub disclosure: &'a mut Disclosure,
    kernel_numbers: FxHashMap<String, usize>,
    /// What each source location and each setting became. Both repeat often.
    sources: FxHashMap<String, String>,
    settings: FxHashMap<String, String>,
}

#[derive(Serialize)]
pub struct KernelName {
    text: String,
}

/// What the strings of a field hold.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Kernel,
    Source,
    Verbatim,
    /// A sentence on the status, which may name an input. An input's name may hold the host's.
    Status,
    Other,
}

/// Serde hands a string over in pieces. This gathers them, and then writes the whole.
struct Rewriter<'s, 'a> {
    strings: &'s mut Strings<'a>,
    /// The field that is being written, for each object that is open.
    fields: Vec<Field>,
    is_in_key: bool,
    string: String,
}

impl<'a> Strings<'a> {
    pub fn new(disclosure: &'a mut Disclosure) -> Self {
        Self {
            disclosure,
            kernel_numbers: FxHashMap::default(),
            sources: FxHashMap::default(),
            settings: FxHashMap::default(),
        }
    }

    pub fn write_json(&mut self, out: impl Write, data: &impl Serialize) -> io::Result<()> {
        let rewriter =
            Rewriter { strings: self, fields: Vec::new(), is_in_key: false, string: String::new() };
        Ok(data.serialize(&mut Serializer::with_formatter(out, rewriter))?)
    }

    /// The names that the numbers in `kernel` fields stand for.
    pub fn take_kernel_names(&mut self) -> Vec<KernelName> {
        let mut numbered: Vec<_> = self.kernel_numbers.drain().collect();
        numbered.sort_by_key(|&(_, number)| number);
        numbered.into_iter().map(|(text, _)| KernelName { text }).collect()
    }

    fn kernel_number(&mut self, name: &str) -> usize {
        if let Some(&number) = self.kernel_numbers.get(name) {
            return number;
        }
        let number = self.kernel_numbers.len();
        self.kernel_numbers.insert(name.to_owned(), number);
        number
    }

    fn source(&mut self, source: &str) -> &str {
        if !self.sources.contains_key(source) {
            self.sources.insert(source.to_owned(), self.disclosure.source(source));
        }
        &self.sources[source]
    }

    fn sentence<'t>(&mut self, text: &'t str, field: Field) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        if field == Field::Status || text.contains('/') {
            text = self.disclosure.message(&text).into();
        }
        if text.contains('`') {
            text = self.with_settings_spelled(&text).into();
        }
        text
    }

    /// The backticks stay, because the page shows what is between them as code.
    fn with_settings_spelled(&mut self, text: &str) -> String {
        let Some(spell) = self.disclosure.spell_settings else { return text.to_owned() };
        let mut parts: Vec<String> = text.split('`').map(str::to_owned).collect();
        for quoted in parts.iter_mut().skip(1).step_by(2) {
            let spelled = self.settings.entry(quoted.clone());
            *quoted = spelled.or_insert_with(|| spell(&format!("`{quoted}`"))).replace('`', "");
        }
        parts.join("`")
    }
}

impl Field {
    fn named(key: &str) -> Self {
        match key {
            "kernel" => Self::Kernel,
            "source" => Self::Source,
            "text" | "title" | "command" => Self::Verbatim,
            "input" | "reason" | "remedy" | "notes" => Self::Status,
            _ => Self::Other,
        }
    }
}

impl Formatter for Rewriter<'_, '_> {
    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.fields.push(Field::Other);
        out.write_all(b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.fields.pop();
        out.write_all(b"}")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_in_key = true;
        if first { Ok(()) } else { out.write_all(b",") }
    }

    fn end_object_key<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.is_in_key = false;
        Ok(())
    }

    fn begin_string<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.string.clear();
        // Serde writes a key that is a number straight to `out`, between these two calls.
        if self.is_in_key { out.write_all(b"\"") } else { Ok(()) }
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        _: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        self.string.push_str(fragment);
        Ok(())
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        _: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        self.string.push(match escape {
            CharEscape::Quote => '"',
            CharEscape::ReverseSolidus => '\\',
            CharEscape::Solidus => '/',
            CharEscape::Backspace => '\x08',
            CharEscape::FormFeed => '\x0c',
            CharEscape::LineFeed => '\n',
            CharEscape::CarriageReturn => '\r',
            CharEscape::Tab => '\t',
            CharEscape::AsciiControl(byte) => byte.into(),
        });
        Ok(())
    }

    fn end_string<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        let Self { strings, fields, is_in_key, string } = self;
        if *is_in_key {
            if let Some(field) = fields.last_mut() {
                *field = Field::named(string);
            }
            write_escaped(out, string)?;
            return out.write_all(b"\"");
        }
        let text = match fields.last().copied().unwrap_or(Field::Other) {
            Field::Kernel => return write!(out, "{}", strings.kernel_number(string)),
            Field::Source => Cow::Borrowed(strings.source(string)),
            Field::Verbatim => Cow::Borrowed(string.as_str()),
            field @ (Field::Status | Field::Other) => strings.sentence(string, field),
        };
        out.write_all(b"\"")?;
        write_escaped(out, &text)?;
        out.write_all(b"\"")
    }
}

fn write_escaped<W: ?Sized + Write>(out: &mut W, text: &str) -> io::Result<()> {
    let needs_escape = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | b'<');
    let mut rest = text.as_bytes();
    while let Some(position) = rest.iter().position(needs_escape) {
        out.write_all(&rest[..position])?;
        write!(out, "\\u{:04x}", rest[position])?;
        rest = &rest[position + 1..];
    }
    out.write_all(rest)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::{Value, json};

    use super::*;

    fn written(disclosure: &mut Disclosure, data: &impl Serialize) -> Value {
        let mut bytes = Vec::new();
        Strings::new(disclosure).write_json(&mut bytes, data).unwrap();
        assert!(!bytes.contains(&b'<'));
        serde_json::from_slice(&bytes).unwrap()
    }

    #[test]
    fn any_text_reads_back_as_it_was() {
        let text: String = ('\0'..='\u{ff}').chain("</script>\u{2028}😀".chars()).collect();
        let data = json!({ "text": text, text.as_str(): [1.5, null, { "other": text }] });
        assert_eq!(written(&mut Disclosure::everything(), &data), data);
        let by_number = BTreeMap::from([(3_u8, "a")]);
        assert_eq!(written(&mut Disclosure::everything(), &by_number), json!({ "3": "a" }));
    }

    #[test]
    fn folders_go_from_every_field_but_code_and_settings_are_spelled() {
        let mut disclosure = Disclosure::default();
        disclosure.spell_settings = Some(|text| text.replace("`trace`", "--trace"));
        let data = json!({
            "rows": [{ "kernel": "b", "source": "/x/k.h:1 -> /y/k.h:2" }, { "kernel": "a" }],
            "new_field": [{ "kernel": "b" }, "see /x/run: use `trace`, not `dmesg`"],
            "text": "a /b/ c",
        });
        let expected = json!({
            "rows": [{ "kernel": 0, "source": "k.h:1 -> 2-k.h:2" }, { "kernel": 1 }],
            "new_field": [{ "kernel": 0 }, "see run: use `--trace`, not `dmesg`"],
            "text": "a /b/ c",
        });
        assert_eq!(written(&mut disclosure, &data), expected);
    }
}
