//! Packs `tables/opcodes.txt` into arrays that hold no pointers.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

const TABLE: &str = "tables/opcodes.txt";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={TABLE}");
    let table = fs::read_to_string(TABLE)?;
    let (mut names, mut name_starts) = (String::new(), HashMap::new());
    let (mut forms, mut form_starts) = (Vec::new(), HashMap::new());
    let (mut format, mut rows) = (String::new(), String::new());
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match &line.split(' ').collect::<Vec<_>>()[..] {
            ["format", encoding, extension] => {
                format = format!("Encoding::{encoding}, Extension::{extension}");
            }
            [opcode, archs, name, form @ ..] => {
                let name_start = *name_starts.entry(*name).or_insert_with(|| {
                    names.push_str(name);
                    names.len() - name.len()
                });
                let form_start = *form_starts.entry(form.to_vec()).or_insert_with(|| {
                    forms.extend_from_slice(form);
                    forms.len() - form.len()
                });
                let (name, form) = ((name_start, name.len()), (form_start, form.len()));
                let key = format!("key({format}, {opcode})");
                writeln!(
                    rows,
                    "Row {{ key: {key}, archs: 0x{archs}, name: {name:?}, form: {form:?} }},"
                )?;
            }
            _ => return Err(format!("{TABLE}: cannot read `{line}`").into()),
        }
    }
    let forms = forms.join(",");
    let code = format!(
        "static NAMES: &str = {names:?};\n\
         static FORMS: &[u16] = &[{forms}];\n\
         static ROWS: &[Row] = &[\n{rows}];\n"
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("opcodes.rs"), code)?)
}
