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
    /// The function that holds `location`. `dispatched` names it if its code has no symbol.
    pub(crate) fn holding(Location { image, vaddr }: &Location, dispatched: Option<&str>) -> Self {
        let Some(index) = image.function_index(*vaddr).filter(|_| image.has_addresses()) else {
            return Self::without_code(dispatched);
        };
        let function = &image.functions()[index];
        let symbol = match (&*function.name, dispatched) {
            ("", Some(name)) => name.to_owned(),
            ("", None) => format!("(kernel at {:#x})", function.vaddr),
            (name, _) => name.to_owned(),
        };
        Self { symbol, start: Some(Location { image: image.clone(), vaddr: function.vaddr }) }
    }

    pub(crate) fn without_code(dispatched: Option<&str>) -> Self {
        Self { symbol: dispatched.unwrap_or("(unknown kernel)").to_owned(), start: None }
    }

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
