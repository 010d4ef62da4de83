//! Gets the code of an edit, which was published only as a Compute Viewer folder.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wavetap_codeobj::CodeObject;
use wavetap_testkit::debian;

use crate::figures::Code;

/// Assembles the listing in the archive of the edit `name`.
pub fn assemble(corpus: &Path, name: &str) -> Result<Code> {
    let archive = corpus.join(format!("hardware/edits/{name}.tar.xz"));
    let listing =
        output(Command::new("tar").arg("-xOf").arg(archive).arg(format!("{name}/code.json")))?;
    let listing: Value = serde_json::from_slice(&listing)?;
    let rows = listing["code"].as_array().context("code.json has no code")?;
    let vaddr = rows.first().and_then(|row| row[5].as_u64()).context("code.json has no address")?;

    // Branches are listed as distances, so `.org` checks that no instruction has grown.
    let mut source = String::new();
    for row in rows {
        let (text, address) = row[0].as_str().zip(row[5].as_u64()).context("a row is damaged")?;
        source += &format!(".org {}\n{text}\n", address - vaddr);
    }
    let folder = tempfile::tempdir()?;
    let (source_path, object_path) = (folder.path().join("edit.s"), folder.path().join("edit.o"));
    fs::write(&source_path, source)?;
    let mut clang = debian::root().command("clang-22");
    clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx950", "-nogpulib", "-c"]);
    output(clang.arg(source_path).arg("-o").arg(&object_path))?;

    let object = fs::read(object_path)?;
    let object = CodeObject::parse(&object)?;
    let text = object.text().first().context("the assembler gave no code")?;
    Ok(Code { vaddr, bytes: text.bytes.to_vec() })
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let ended = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let errors = String::from_utf8_lossy(&ended.stderr);
    ensure!(ended.status.success(), "{command:?} failed: {errors}");
    Ok(ended.stdout)
}
