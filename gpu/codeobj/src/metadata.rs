//! The compiler's description of each kernel: MessagePack in the `AMDGPU` note.

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::Note;
use rmpv::ValueRef;

pub(crate) const NOTE_NAME: &[u8] = b"AMDGPU";
/// `NT_AMDGPU_METADATA`
pub(crate) const NOTE_TYPE: u32 = 32;
const KERNELS_KEY: &str = "amdhsa.kernels";

/// What the compiler says of one kernel. Hand-written kernels may leave out any part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelMetadata {
    /// The mangled name, without `.kd`.
    pub name: String,
    pub sgpr_count: Option<u32>,
    pub vgpr_count: Option<u32>,
    pub agpr_count: Option<u32>,
    pub sgpr_spill_count: Option<u32>,
    pub vgpr_spill_count: Option<u32>,
    pub wavefront_size: Option<u32>,
    pub max_flat_workgroup_size: Option<u32>,
    pub reqd_workgroup_size: Option<[u32; 3]>,
    pub args: Vec<Argument>,
}

/// One kernel argument.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    pub name: Option<String>,
    pub offset: u32,
    pub size: u32,
    /// Such as `global_buffer`, `by_value` or `hidden_block_count_x`.
    pub value_kind: String,
}

/// Real metadata nests six deep, and the reader counts each level twice.
pub(crate) const MAX_DEPTH: usize = 32;

/// One note taken apart, so that it can be written again with fewer kernels.
pub(crate) struct Split {
    /// A note's description up to its first kernel. Its last four bytes count the kernels.
    pub preamble: Vec<u8>,
    /// Each kernel's name and encoded entry.
    pub kernels: Vec<(String, Vec<u8>)>,
}

pub(crate) fn is_metadata(note: &Note<FileHeader64<LittleEndian>>) -> bool {
    note.name() == NOTE_NAME && note.n_type(LittleEndian).0 == NOTE_TYPE
}

pub(crate) fn split(mut note: &[u8]) -> Option<Split> {
    /// MessagePack's markers for a map and for a list whose length follows in four bytes.
    const MAP_32: u8 = 0xdf;
    const ARRAY_32: u8 = 0xdd;

    let root = rmpv::decode::read_value_ref_with_max_depth(&mut note, MAX_DEPTH).ok()?;
    let ValueRef::Map(entries) = &root else { return None };
    let others: Vec<_> =
        entries.iter().filter(|(key, _)| string(key) != Some(KERNELS_KEY)).collect();
    let mut preamble = vec![MAP_32];
    preamble.extend((others.len() as u32 + 1).to_be_bytes());
    for (key, value) in others {
        preamble.extend([encode(key)?, encode(value)?].concat());
    }
    preamble.extend(encode(&KERNELS_KEY.into())?);
    preamble.extend([ARRAY_32, 0, 0, 0, 0]);

    let mut kernels = Vec::new();
    for entry in list(&root, KERNELS_KEY) {
        kernels.push((kernel_name(entry)?.to_owned(), encode(entry)?));
    }
    Some(Split { preamble, kernels })
}

fn encode(value: &ValueRef) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value_ref(&mut bytes, value).ok()?;
    Some(bytes)
}

/// The kernels that one note describes; none if it does not parse.
pub(crate) fn parse(mut note: &[u8]) -> Vec<KernelMetadata> {
    let Ok(root) = rmpv::decode::read_value_ref_with_max_depth(&mut note, MAX_DEPTH) else {
        return Vec::new();
    };
    list(&root, KERNELS_KEY).iter().filter_map(kernel).collect()
}

fn kernel_name<'v>(map: &'v ValueRef) -> Option<&'v str> {
    let symbol = text(map, ".symbol").or_else(|| text(map, ".name"))?;
    Some(symbol.strip_suffix(".kd").unwrap_or(symbol))
}

fn kernel(map: &ValueRef) -> Option<KernelMetadata> {
    let required: Vec<u32> = list(map, ".reqd_workgroup_size").iter().filter_map(small).collect();
    Some(KernelMetadata {
        name: kernel_name(map)?.to_owned(),
        sgpr_count: number(map, ".sgpr_count"),
        vgpr_count: number(map, ".vgpr_count"),
        agpr_count: number(map, ".agpr_count"),
        sgpr_spill_count: number(map, ".sgpr_spill_count"),
        vgpr_spill_count: number(map, ".vgpr_spill_count"),
        wavefront_size: number(map, ".wavefront_size"),
        max_flat_workgroup_size: number(map, ".max_flat_workgroup_size"),
        reqd_workgroup_size: required.try_into().ok(),
        args: list(map, ".args").iter().filter_map(argument).collect(),
    })
}

fn argument(map: &ValueRef) -> Option<Argument> {
    Some(Argument {
        name: text(map, ".name").map(str::to_owned),
        offset: number(map, ".offset")?,
        size: number(map, ".size")?,
        value_kind: text(map, ".value_kind").unwrap_or_default().to_owned(),
    })
}

pub(crate) fn field<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> Option<&'v ValueRef<'a>> {
    let ValueRef::Map(entries) = map else { return None };
    entries.iter().find(|(name, _)| string(name) == Some(key)).map(|(_, value)| value)
}

pub(crate) fn list<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> &'v [ValueRef<'a>] {
    match field(map, key) {
        Some(ValueRef::Array(items)) => items,
        _ => &[],
    }
}

pub(crate) fn text<'v>(map: &'v ValueRef, key: &str) -> Option<&'v str> {
    string(field(map, key)?)
}

pub(crate) fn number(map: &ValueRef, key: &str) -> Option<u32> {
    small(field(map, key)?)
}

fn string<'v>(value: &'v ValueRef) -> Option<&'v str> {
    let ValueRef::String(string) = value else { return None };
    string.as_str()
}

fn small(value: &ValueRef) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}
