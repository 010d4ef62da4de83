//! Addresses of instructions, and where code objects were loaded.

use std::collections::BTreeMap;

/// The address of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pc {
    /// The code object's id, or 0 if `address` lies in none that is known.
    pub code_object: u64,
    /// The ELF address within the code object, or else the GPU's address.
    pub address: u64,
}

impl Pc {
    /// The entry of a wave that started while a draw was running. No published token says which
    /// shader such a wave runs, and the compute program of its pipe would be the wrong one.
    pub const DURING_DRAW: Self = Self::absolute(u64::MAX);

    /// A GPU address that is not tied to a code object.
    pub const fn absolute(address: u64) -> Self {
        Self { code_object: 0, address }
    }

    pub(crate) fn offset(self, bytes: i64) -> Self {
        Self { address: self.address.wrapping_add_signed(bytes), ..self }
    }
}

/// A code object in the GPU's address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// Its id, which is never 0.
    pub code_object: u64,
    /// GPU address minus ELF address.
    pub base: u64,
    /// How many bytes from `base` belong to it.
    pub size: u64,
}

/// Turns GPU addresses into addresses within code objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressMap {
    by_base: BTreeMap<u64, Load>,
}

impl AddressMap {
    /// Adds `load`, which takes over from its base on where it overlaps one with a lower base.
    pub fn insert(&mut self, load: Load) {
        self.by_base.insert(load.base, load);
    }

    /// The loads, by address.
    pub fn iter(&self) -> impl Iterator<Item = &Load> {
        self.by_base.values()
    }

    /// `address` within its code object, if it lies in one.
    pub fn translate(&self, address: u64) -> Option<Pc> {
        let load = self.holding(address)?;
        Some(Pc { code_object: load.code_object, address: address - load.base })
    }

    pub(crate) fn holding(&self, address: u64) -> Option<&Load> {
        let (base, load) = self.by_base.range(..=address).next_back()?;
        (address - base < load.size).then_some(load)
    }

    pub(crate) fn overlaps(&self, load: &Load) -> bool {
        self.holding(load.base).is_some()
            || self.by_base.range(load.base..load.base.saturating_add(load.size)).next().is_some()
    }

    pub(crate) fn remove(&mut self, base: u64) {
        self.by_base.remove(&base);
    }
}

impl FromIterator<Load> for AddressMap {
    fn from_iter<I: IntoIterator<Item = Load>>(loads: I) -> Self {
        Self { by_base: loads.into_iter().map(|load| (load.base, load)).collect() }
    }
}
