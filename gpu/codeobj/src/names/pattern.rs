//! The one rule by which `--kernel` and `--exclude-kernel` choose kernels.

use std::str::FromStr;

use regex::Regex;

use super::shorten::{GAP, TAG_DIGITS, TAG_MARK, tag};
use super::{demangle, without_signature};

/// Selects kernels by name.
///
/// A pattern is a regular expression. It is searched for in a kernel's symbol, in its demangled
/// name, and in that name without parameters and return type. A name that was copied from a
/// report, from rocprofv3 or from `c++filt` also matches as it stands, although its `(` and `*`
/// would mean something else in a regular expression.
///
/// ```
/// use wavetap_codeobj::KernelPattern;
///
/// for text in ["^scale$", "sc.*e", "scale(float*, int)", "_Z5scalePfi.kd"] {
///     assert!(text.parse::<KernelPattern>()?.matches("_Z5scalePfi"));
/// }
/// # Ok::<(), wavetap_codeobj::PatternError>(())
/// ```
#[derive(Clone, Debug)]
pub struct KernelPattern {
    text: String,
    /// `None` if the text can only be a name.
    regex: Option<Regex>,
    /// The text as a name without spaces: the parts between the gaps of a shortened name, or else
    /// just one. Demanglers differ in their spaces, as in `> >` and `>>`.
    parts: Vec<String>,
    /// The tag that ends a shortened name.
    tag: Option<String>,
}

/// A pattern that is neither a regular expression nor a name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; to match a character such as ( or *, put a \\ before it")]
pub struct PatternError {
    cause: String,
}

impl KernelPattern {
    /// The pattern as the user gave it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// `name` is a symbol, with or without `.kd`, or a name that is demangled already.
    pub fn matches(&self, name: &str) -> bool {
        let symbol = name.strip_suffix(".kd").unwrap_or(name);
        let demangled = demangle(symbol);
        let forms = [symbol, &demangled, without_signature(&demangled)];
        forms.into_iter().any(|form| self.matches_as_regex(form) || self.matches_as_name(form))
    }

    fn matches_as_regex(&self, name: &str) -> bool {
        self.regex.as_ref().is_some_and(|regex| regex.is_match(name))
    }

    fn matches_as_name(&self, name: &str) -> bool {
        if self.tag.as_ref().is_some_and(|wanted| *wanted != tag(name)) {
            return false;
        }
        let name = name.replace(' ', "");
        let mut rest = name.as_str();
        for part in &self.parts {
            let Some((_, after)) = rest.split_once(part.as_str()) else { return false };
            rest = after;
        }
        true
    }
}

impl FromStr for KernelPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let (name, tag) = split_tag(text);
        // As a regular expression, the name `k()` would select `k2(int)` too.
        let is_only_a_name = text.contains(GAP) || (text.ends_with("()") && could_be_a_name(text));
        let regex = match Regex::new(text) {
            _ if is_only_a_name => None,
            Ok(regex) => Some(regex),
            Err(_) if could_be_a_name(text) => None,
            Err(error) => {
                // The library's message draws the pattern over several lines, and ends with the cause.
                let message = error.to_string();
                let cause = message.lines().last().unwrap_or_default();
                return Err(PatternError { cause: cause.trim_start_matches("error: ").to_owned() });
            }
        };
        // rocprofv3 keeps the descriptor's `.kd` on plain names, and `c++filt` takes it for a clone.
        let name = name.trim_end_matches(" [clone .kd]").trim_end_matches(".kd");
        let parts = name.split(GAP).map(|part| part.replace(' ', "")).collect();
        Ok(Self { text: text.to_owned(), regex, parts, tag: tag.map(str::to_owned) })
    }
}

/// A shortened name without its tag, and the tag.
fn split_tag(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(TAG_MARK) {
        Some((name, tag)) if name.contains(GAP) && tag.len() == TAG_DIGITS => (name, Some(tag)),
        _ => (text, None),
    }
}

/// A name begins as one, has none of the operators that only regular expressions have, and closes
/// its brackets. Anything else that does not compile is more likely a mistyped regular expression.
fn could_be_a_name(text: &str) -> bool {
    let closes = |open, close| text.matches(open).count() == text.matches(close).count();
    !text.starts_with(['*', '+', '?', '^'])
        && !text.contains('\\')
        && !text.contains(".*")
        && closes('(', ')')
        && closes('[', ']')
        && closes('{', '}')
}
