//! Demangled names, judged by GNU's `c++filt`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use wavetap_codeobj::{CodeObject, Error, demangle, find_code_objects};
use wavetap_testkit::debian::{self, Root};
use wavetap_testkit::{count, needs, run};

/// Each symbol for which our name is not that of `c++filt`, with both names.
fn disagreements(root: &Root, symbols: &[&str]) -> Vec<String> {
    let list = tempfile::NamedTempFile::new().unwrap();
    fs::write(&list, symbols.join("\n")).unwrap();
    let mut filter = root.command("sh");
    filter.args(["-c", "c++filt < \"$0\""]).arg(list.path());
    let theirs = run(&mut filter).expect(0).stdout;
    assert_eq!(theirs.lines().count(), symbols.len());

    let mut found = Vec::new();
    for (symbol, theirs) in symbols.iter().zip(theirs.lines()) {
        let ours = demangle(symbol);
        if ours != theirs {
            found.push(format!("{symbol}\n  c++filt: {theirs}\n  wavetap: {ours}"));
        }
    }
    found
}

/// The shared libraries and code objects in `folder`, at any depth.
fn libraries(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (kind, name) = (entry.file_type().unwrap(), entry.file_name());
        let name = name.to_string_lossy();
        if kind.is_dir() {
            found.extend(libraries(&entry.path()));
        } else if kind.is_file() && (name.contains(".so") || name.ends_with("co")) {
            found.push(entry.path());
        }
    }
    found
}

#[needs(rocm7)]
#[test]
fn each_part_of_the_grammar_is_spelled_as_cxxfilt_spells_it() {
    let root = debian::root();
    let symbols: Vec<_> = include_str!("symbols.txt").lines().collect();
    let found = disagreements(&root, &symbols);
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[needs(rocm7)]
#[test]
fn the_kernels_of_amds_libraries_are_spelled_as_cxxfilt_spells_them() {
    let root = debian::root();
    let mut files = libraries(&root.path("/usr/lib"));
    files.retain(|path| path.to_string_lossy().contains(count("librocrand.so", "")));

    let mut symbols = BTreeSet::new();
    for path in files {
        let file = fs::read(&path).unwrap();
        let objects = match find_code_objects(&file) {
            Ok(objects) => objects,
            Err(Error::NoCode | Error::Elf(_)) => continue,
            Err(error) => panic!("{}: {error}", path.display()),
        };
        for object in objects {
            let object = CodeObject::parse(&object.elf).unwrap();
            symbols.extend(object.kernels().map(|kernel| kernel.name.clone()));
        }
    }
    // Tensile's many plain names would flatter the share.
    let mangled: Vec<_> =
        symbols.iter().map(String::as_str).filter(|it| it.starts_with("_Z")).collect();
    let found = disagreements(&root, &mangled);
    eprintln!("{} of {} mangled names differ", found.len(), mangled.len());
    assert!(mangled.len() > count(1000, 10_000));
    assert!(found.len() * 100 <= mangled.len(), "{}", found[..10].join("\n"));
}

#[test]
fn a_descriptors_suffix_goes_and_a_plain_name_stays() {
    assert_eq!(demangle("_Z5sizedILm2EEvPf.kd"), "void sized<2ul>(float*)");
    assert_eq!(["f.kd", "f", "_Zé"].map(demangle), ["f", "f", "_Zé"]);
}

#[test]
fn a_symbol_past_a_limit_stays_as_it_is_even_on_a_small_stack() {
    // Each template argument is a pair of the one before it, so the name doubles 60 times.
    let mut doubling = "_Z1k1AIiiE".to_owned();
    for level in 0..60 {
        let digit = |value| char::from_digit(value, 36).unwrap().to_ascii_uppercase();
        let earlier = format!("S{}{}_", digit(level / 36), digit(level % 36));
        doubling.push_str(&format!("S_I{earlier}{earlier}E"));
    }
    let nested =
        |start: &str, end: &str| format!("_Z1k{}i{}", start.repeat(5000), end.repeat(5000));
    let symbols = [
        doubling,
        nested("P", ""),
        nested("1AI", "E"),
        nested("PFv", "E"),
        nested("DTplLi1EcvN1AI", "EE_EE"),
        format!("_ZN{}E", "1a".repeat(5000)),
        format!("_Z1k{}", "i".repeat(70_000)),
        "_Z1kIT_EvT_".to_owned(),
    ];
    let check = move || {
        for symbol in symbols {
            assert!(demangle(&symbol) == symbol, "{symbol:.40}");
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}
