//! Files that we recognise and do not read.

use wavetap_codeobj::CodeObject;
use wavetap_isa::Arch;

/// What a file is, and what to give in its place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    #[error("it is {kind}; unpack it with {tool}, and give what was in it")]
    Archive { kind: &'static str, tool: &'static str },
    #[error("it is in AMD's newer RDF container, and only the original .rgp format can be read")]
    Rdf,
    #[error(
        "it is part of a thread trace of rocprofv2, whose files wavetap does not read; \
         trace the program again with wavetap or with rocprofv3"
    )]
    Rocprofv2,
    #[error(
        "it is a table of the first rocprof, which wavetap does not read; \
         record the program again with wavetap or with rocprofv3"
    )]
    Rocprofv1,
    #[error(
        "it is a database of AMD's older rpd tracer, and not of rocprofv3; \
         record the program again with wavetap or with rocprofv3"
    )]
    Rpd,
    #[error("it is an SQLite database without rocpd's tables; give the one that rocprofv3 wrote")]
    OtherDatabase,
    #[error(
        "the database is still being written, or its writer was killed and left {journal}; \
         wait for the writer, or else open it once with sqlite3, which completes it"
    )]
    UnfinishedDatabase { journal: String },
    #[error("it is a code object, and no recording; give it with `code`, beside a trace of it")]
    CodeObject,
    #[error(
        "it is a code object for {target}, a chip whose code and thread traces wavetap does not \
         decode yet; give rocprofv3's database, its CSV files or its ui_output folder instead"
    )]
    NewerChip { target: &'static str },
    #[error("it is a program, and no recording; run it under `wavetap record`")]
    Program,
    #[error("it is {what}; give {instead}")]
    Other { what: &'static str, instead: &'static str },
}

/// The first bytes of each kind of archive, what to call it, and the program that unpacks it.
const ARCHIVES: [(&[u8], &str, &str); 6] = [
    (b"PK\x03\x04", "a zip archive", "unzip"),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", "7z"),
    (GZIP_MAGIC, "an archive or a file compressed with gzip", "tar or gunzip"),
    (b"\xfd7zXZ\0", "an archive or a file compressed with xz", "tar or unxz"),
    (b"\x28\xb5\x2f\xfd", "an archive or a file compressed with zstd", "tar or unzstd"),
    (b"BZh", "an archive or a file compressed with bzip2", "tar or bunzip2"),
];
pub(crate) const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const TAR_MAGIC_OFFSET: usize = 257;
const RDF_MAGIC: &[u8] = b"AMD_RDF ";
const ELF_MAGIC: &[u8] = b"\x7fELF";
const OWN_OUTPUT: &str = "the database, the JSON or the CSV files of the same run";

impl Unsupported {
    /// Recognises a file by its first bytes.
    pub(crate) fn by_contents(file: &[u8]) -> Option<Self> {
        if let Some(&(_, kind, tool)) = ARCHIVES.iter().find(|(magic, ..)| file.starts_with(magic))
        {
            return Some(Self::Archive { kind, tool });
        }
        if file.get(TAR_MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar")) {
            return Some(Self::Archive { kind: "a tar archive", tool: "tar" });
        }
        if file.starts_with(RDF_MAGIC) {
            return Some(Self::Rdf);
        }
        if !file.starts_with(ELF_MAGIC) {
            return None;
        }
        Some(match CodeObject::parse(file).map(|object| object.target()) {
            Ok(Some(target)) if Arch::from_name(target).is_none() => Self::NewerChip { target },
            Ok(_) => Self::CodeObject,
            Err(wavetap_codeobj::Error::NotAmdGpu { .. }) => Self::Program,
            Err(_) => return None,
        })
    }

    /// Recognises a file by the name that its tool gave it.
    pub(crate) fn by_name(name: &str) -> Option<Self> {
        if is_of_rocprofv2(name) {
            return Some(Self::Rocprofv2);
        }
        let (what, instead) = if name.ends_with(".pftrace") {
            ("a timeline for Perfetto", OWN_OUTPUT)
        } else if name.ends_with(".otf2") {
            ("a timeline in OTF2", OWN_OUTPUT)
        } else if name.starts_with("stats_ui_output") {
            ("rocprofv3's totals of one thread trace", "the folder that it lies in")
        } else if ["filenames.json", "code.json", "occupancy.json"].contains(&name) {
            ("one file of a Compute Viewer folder", "the whole folder")
        } else if name.contains("spm_counter_collection") {
            ("a table of streamed counters, which wavetap does not read", "counters of dispatches")
        } else if is_other_statistics(name) {
            ("rocprofv3's statistics of something other than kernels", "its kernel_stats.csv")
        } else {
            return None;
        };
        Some(Self::Other { what, instead })
    }
}

/// rocprofv2 writes `KERNEL_vRUN_seENGINE.att`, and `KERNEL_vRUN_kernel.txt` beside them.
fn is_of_rocprofv2(name: &str) -> bool {
    let without_number = |text: &'_ str, prefix: &str| -> Option<usize> {
        let (before, number) = text.rsplit_once(prefix)?;
        number.parse::<u32>().ok().map(|_| before.len())
    };
    let stem = match name.strip_suffix(".att") {
        Some(stem) => without_number(stem, "_se").map(|length| &stem[..length]),
        None => name.strip_suffix("_kernel.txt"),
    };
    stem.is_some_and(|stem| without_number(stem, "_v").is_some())
}

/// These have the columns of the kernels' statistics, so only the name tells them apart.
fn is_other_statistics(name: &str) -> bool {
    const TOPICS: [&str; 12] = [
        "api_stats",
        "domain_stats",
        "memory_copy_stats",
        "memory_allocation_stats",
        "scratch_memory_stats",
        "domain_summary",
        "hip_summary",
        "hsa_summary",
        "markers_summary",
        "regions_summary",
        "memory_copies_summary",
        "memory_allocations_summary",
    ];
    name.ends_with(".csv") && TOPICS.iter().any(|topic| name.contains(topic))
}
