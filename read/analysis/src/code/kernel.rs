//! What results are grouped by.

use serde::Serialize;
use wavetap_capture::Dispatch;
use wavetap_codeobj::{Function, KernelId, demangle, short_name, shorten};

use super::Location;
use crate::short_source;

/// The code at which waves begin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The symbol without `.kd`, or a description where there is no symbol.
    pub symbol: String,
    /// `None` if neither its code nor its name is known.
    pub id: Option<KernelId>,
    /// The start of its function, if its code is known.
    pub start: Option<Location>,
}

/// What joins one kernel's traces, samples and counters. Kernels with different names may have
/// compiled to the same code, so the id alone is not enough.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct KernelKey {
    pub id: Option<KernelId>,
    /// Demangled, and whole.
    #[serde(rename = "kernel")]
    pub name: String,
}

impl Kernel {
    /// The function that holds `location`. `dispatched` names it if its code has no symbol.
    pub fn holding(Location { image, vaddr }: &Location, dispatched: Option<&Self>) -> Self {
        let Some(index) = image.function_index(*vaddr).filter(|_| image.has_addresses()) else {
            return Self::without_code(dispatched);
        };
        let function = &image.functions()[index];
        let symbol = match (&*function.name, dispatched) {
            ("", Some(dispatched)) => dispatched.symbol.clone(),
            ("", None) => format!("(kernel at {:#x})", function.vaddr),
            (name, _) => name.to_owned(),
        };
        let start = Location { image: image.clone(), vaddr: function.vaddr };
        Self { symbol, id: Some(image.function_id(index)), start: Some(start) }
    }

    /// The kernel of waves that cannot be tied to any code.
    pub(crate) fn without_code(dispatched: Option<&Self>) -> Self {
        match dispatched {
            Some(dispatched) => Self { start: None, ..dispatched.clone() },
            None => Self::described("(unknown kernel)"),
        }
    }

    /// One of which there is neither code nor a name.
    pub(crate) fn described(description: &str) -> Self {
        Self { symbol: description.to_owned(), id: None, start: None }
    }

    /// The kernel of a dispatch whose code is not at hand. If the record has no id either, the
    /// name is all that there is to go by.
    pub(crate) fn named_by(dispatch: &Dispatch) -> Option<Self> {
        let symbol = dispatch.symbol()?;
        let id = dispatch.kernel_id.unwrap_or_else(|| KernelId::of_text([demangle(symbol)]));
        Some(Self { symbol: symbol.to_owned(), id: Some(id), start: None })
    }

    pub fn key(&self) -> KernelKey {
        KernelKey { id: self.id, name: self.name() }
    }

    /// The demangled name, with parameters.
    pub fn name(&self) -> String {
        demangle(&self.symbol)
    }

    pub fn short_name(&self) -> String {
        short_name(&self.symbol)
    }

    pub fn function(&self) -> Option<&Function> {
        self.start.as_ref()?.function()
    }

    /// The short name of the function that holds `location`, if that is one that the kernel calls.
    pub fn callee_at(&self, location: &Location) -> Option<String> {
        let function = location.function()?;
        if function.name.is_empty() || self.function() == Some(function) {
            return None;
        }
        Some(shorten(&short_name(&function.name)))
    }

    /// Where `location` is, as the kernel's author knows it: its source line, its assembly
    /// label, and the function if that is not the kernel. It is empty if none of those is known.
    pub fn place(&self, location: &Location) -> String {
        self.place_with(&location.source(), location)
    }

    pub(crate) fn place_with(&self, source: &str, location: &Location) -> String {
        let mut parts = Vec::new();
        let source = short_source(source);
        if !source.is_empty() {
            parts.push(source);
        }
        if let Some(label) = location.label() {
            parts.push(label.to_owned());
        }
        if let Some(callee) = self.callee_at(location) {
            parts.push(format!("in {callee}"));
        }
        parts.join(", ")
    }

    /// How many work-items one of its waves has, if its code object says.
    pub fn wave_size(&self) -> Option<u32> {
        Some(if self.function()?.descriptor?.is_wave32() { 32 } else { 64 })
    }

    pub(crate) fn sort_key(&self) -> impl Ord + use<> {
        (self.symbol.clone(), self.start.as_ref().map(Location::sort_key))
    }
}
