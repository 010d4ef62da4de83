//! What text calls each kernel: a short name, and what tells it from others of that name.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavetap_capture::Dispatch;
use wavetap_codeobj::{KernelId, shorten, shorten_all};

use crate::{Kernel, KernelKey, LaunchShape, Occupancy};

/// The kernels that one report shows.
#[derive(Clone, Debug, Default)]
pub struct Titles {
    /// By demangled name, and then by id.
    kernels: BTreeMap<String, BTreeMap<Option<KernelId>, Variant>>,
    short_names: FxHashMap<String, String>,
}

#[derive(Clone, Debug)]
struct Variant {
    kernel: Kernel,
    /// That of its first launch, and whether a later one had another.
    shape: Option<LaunchShape>,
    has_other_shapes: bool,
    /// It comes from a table that has no code, so its id is made from its name.
    is_from_table: bool,
}

impl Titles {
    pub(crate) fn add(&mut self, name: &str, kernel: &Kernel, shape: Option<LaunchShape>) {
        let variants = match self.kernels.get_mut(name) {
            Some(variants) => variants,
            None => self.kernels.entry(name.to_owned()).or_default(),
        };
        let new = || Variant {
            kernel: kernel.clone(),
            shape,
            has_other_shapes: false,
            is_from_table: false,
        };
        let variant = variants.entry(kernel.id).or_insert_with(new);
        if let Some(shape) = shape {
            variant.has_other_shapes |= *variant.shape.get_or_insert(shape) != shape;
        }
    }

    /// Adds a kernel that was counted in `dispatch`.
    pub(crate) fn add_counted(&mut self, name: &str, kernel: &Kernel, dispatch: &Dispatch) {
        self.add(name, kernel, LaunchShape::of(dispatch));
        if let Some(variant) = self.kernels.get_mut(name).and_then(|it| it.get_mut(&kernel.id)) {
            variant.is_from_table = dispatch.code_object.is_none() && kernel.start.is_none();
        }
    }

    /// Adds a kernel that was timed in `dispatch`, unless a trace or a reading has told more of it.
    pub(crate) fn add_timed(&mut self, name: &str, kernel: &Kernel, dispatch: &Dispatch) {
        if !self.kernels.get(name).is_some_and(|variants| variants.contains_key(&kernel.id)) {
            self.add_counted(name, kernel, dispatch);
        }
    }

    /// The kernel of a table of counters that goes with `key`. Only the name can join the two, so
    /// there is none if a third kernel has that name.
    pub fn namesake_in_table(&self, key: &KernelKey) -> Option<KernelKey> {
        let variants = self.kernels.get(&key.name).filter(|variants| variants.len() == 2)?;
        let (&id, other) = variants.iter().find(|&(&id, _)| id != key.id)?;
        if other.is_from_table { Some(KernelKey { id, name: key.name.clone() }) } else { None }
    }

    /// Shortens the names together, so that each keeps the words in which it differs from the rest.
    pub(crate) fn finish(&mut self) {
        let names: Vec<String> = self.kernels.keys().cloned().collect();
        let short_names = shorten_all(&names);
        self.short_names = names.into_iter().zip(short_names).collect();
    }

    /// A demangled name, short enough for a line of text.
    pub fn short_name(&self, name: &str) -> String {
        self.short_names.get(name).cloned().unwrap_or_else(|| shorten(name))
    }

    /// The kernel's symbol, or else its name.
    pub(crate) fn symbol<'a>(&'a self, key: &'a KernelKey) -> &'a str {
        let variant = self.kernels.get(&key.name).and_then(|variants| variants.get(&key.id));
        variant.map_or(&key.name, |variant| &variant.kernel.symbol)
    }

    /// How many kernels have this demangled name.
    pub fn variants(&self, name: &str) -> usize {
        self.kernels.get(name).map_or(0, BTreeMap::len)
    }

    /// The kernel's id, launch shape and registers, if another kernel has the same name.
    pub fn distinction(&self, key: &KernelKey) -> Option<String> {
        let variants = self.kernels.get(&key.name).filter(|variants| variants.len() > 1)?;
        let variant = variants.get(&key.id)?;
        if !variant.is_from_table && self.namesake_in_table(key).is_some() {
            return None;
        }
        let mut parts = vec![format!("id {}", key.id?)];
        if variant.has_other_shapes {
            parts.push("several launch shapes".to_owned());
        } else if let Some(shape) = variant.shape {
            parts.push(shape.to_string());
        }
        if let Some(occupancy) = Occupancy::of(&variant.kernel, None) {
            parts.push(format!("{} VGPRs", occupancy.vgprs));
        }
        Some(parts.join(", "))
    }

    /// The short name with its [`Self::distinction`], for use inside a sentence.
    pub fn title(&self, key: &KernelKey) -> String {
        let name = self.short_name(&key.name);
        match self.distinction(key) {
            Some(distinction) => format!("{name} [{distinction}]"),
            None => name,
        }
    }
}
