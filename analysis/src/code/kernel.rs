//! What results are grouped by.

use wavetap_codeobj::{Function, demangle, short_name};

use super::Location;

/// The code at which waves begin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The symbol without `.kd`, or a description where there is no symbol.
    pub symbol: String,
    /// The start of its function, if its code is known.
    pub start: Option<Location>,
}

impl Kernel {
    /// The demangled name, with parameters.
    pub fn name(&self) -> String {
        demangle(&self.symbol)
    }

    pub fn short_name(&self) -> String {
        short_name(&self.symbol)
    }

    pub fn function(&self) -> Option<&Function> {
        let Location { image, vaddr } = self.start.as_ref()?;
        Some(&image.functions()[image.function_index(*vaddr)?])
    }

    /// How many work-items one of its waves has, if its code object says.
    pub fn wave_size(&self) -> Option<u32> {
        Some(if self.function()?.descriptor?.is_wave32() { 32 } else { 64 })
    }

    pub(crate) fn sort_key(&self) -> impl Ord + use<> {
        (self.symbol.clone(), self.start.as_ref().map(Location::sort_key))
    }
}
