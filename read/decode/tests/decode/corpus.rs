//! Reads the public captures and what AMD's decoder made of them.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use wavetap_decode::{AddressMap, CodeTable, Load, Program};
use wavetap_isa::Arch;

pub struct Capture {
    pub folder: PathBuf,
    manifest: Value,
    /// The ELF file of each code object that has one.
    files: Vec<Option<Vec<u8>>>,
}

pub struct Buffer {
    pub dispatch: u64,
    pub engine: u64,
    pub bytes: Vec<u8>,
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

impl Capture {
    pub fn all() -> Vec<Self> {
        let families = subfolders(&wavetap_testkit::corpus().join("captures"));
        let all: Vec<_> = families.iter().flat_map(|f| subfolders(f)).map(Self::read).collect();
        assert!(!all.is_empty());
        all
    }

    pub fn named(name: &str) -> Self {
        Self::read(wavetap_testkit::corpus().join("captures").join(name))
    }

    fn read(folder: PathBuf) -> Self {
        let manifest: Value =
            serde_json::from_slice(&fs::read(folder.join("capture.json")).unwrap()).unwrap();
        let read = |object: &Value| fs::read(folder.join(object["file"].as_str()?)).ok();
        let files = items(&manifest["code_objects"])
            .map(|object| read(object).filter(|_| object["format"] == "elf"))
            .collect();
        Self { folder, manifest, files }
    }

    /// By dispatch, then engine.
    pub fn buffers(&self) -> Vec<Buffer> {
        let traces = items(&self.manifest["dispatches"])
            .flat_map(|dispatch| items(&dispatch["traces"]).map(move |trace| (dispatch, trace)));
        let read = |(dispatch, trace): (&Value, &Value)| Buffer {
            dispatch: number(&dispatch["id"]),
            engine: number(&trace["shader_engine"]),
            bytes: fs::read(self.folder.join(trace["file"].as_str().unwrap())).unwrap(),
        };
        let mut buffers: Vec<_> = traces.map(read).collect();
        buffers.sort_by_key(|buffer| (buffer.dispatch, buffer.engine));
        buffers
    }

    pub fn loads(&self) -> AddressMap {
        let load = |object: &Value| {
            let (base, size) = (object["load_delta"].as_u64()?, number(&object["load_size"]));
            Some(Load { code_object: number(&object["id"]), base, size })
        };
        items(&self.manifest["code_objects"]).filter_map(load).collect()
    }

    /// Rows of code object, ELF address, size and the text that AMD's decoder was given.
    pub fn listing(&self) -> Vec<(u64, u64, u32, String)> {
        let parse = |row: &str| {
            let [id, vaddr, _, size, text] = row.splitn(5, '\t').collect::<Vec<_>>()[..] else {
                panic!("{row}")
            };
            (id.parse().unwrap(), vaddr.parse().unwrap(), size.parse().unwrap(), text.to_owned())
        };
        self.expected("isa.tsv").lines().map(parse).collect()
    }

    pub fn listed_program(&self) -> Program<'static> {
        let mut program = Program::default();
        for rows in self.listing().chunk_by(|a, b| a.0 == b.0) {
            let table = CodeTable::from_listing(rows.iter().map(|row| (row.1, row.2, &row.3)));
            program.insert(rows[0].0, table);
        }
        program
    }

    /// `None` if the capture has no machine code.
    pub fn machine_program(&self) -> Option<Program<'_>> {
        let arch = Arch::from_name(self.manifest["arch"].as_str().unwrap()).unwrap();
        let mut program = Program::default();
        self.files.first()?;
        for (object, file) in items(&self.manifest["code_objects"]).zip(&self.files) {
            let (file, text) = (file.as_ref()?, &object["text"]);
            let bytes = &file[number(&text["offset"]) as usize..][..number(&text["size"]) as usize];
            let table = CodeTable::from_machine_code(arch, number(&text["vaddr"]), bytes);
            program.insert(number(&object["id"]), table);
        }
        Some(program)
    }

    pub fn addresses_trusted(&self) -> bool {
        let summary: Value = serde_json::from_str(&self.expected("summary.json")).unwrap();
        summary["addresses_trusted"] == true
    }

    /// The text of a file in `expected/`, which is empty if there is none.
    pub fn expected(&self, name: &str) -> String {
        let folder = self.folder.join("expected");
        let mut text = fs::read_to_string(folder.join(name)).unwrap_or_default();
        if let Ok(file) = fs::File::open(folder.join(format!("{name}.gz"))) {
            flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
        }
        text
    }
}
