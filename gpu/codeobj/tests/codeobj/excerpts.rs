//! Excerpts of large code objects, judged by their originals and by LLVM's tools.

use std::fs;

use wavetap_codeobj::{CodeObject, Excerpt, Function, Patch, find_code_objects};
use wavetap_testkit::{debian, needs};

use crate::llvm::llvm;
use crate::variant;

fn apply(patches: Vec<Patch>, file: &mut [u8]) {
    for Patch { offset, bytes } in patches {
        file[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
    }
}

fn kernel<'o>(object: &'o CodeObject, name: &str) -> &'o Function {
    object.kernels().find(|kernel| kernel.name == name).unwrap()
}

/// What one of LLVM's tools prints of `elf`, without the file's name.
fn printed(tool: &str, options: &[String], elf: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, elf).unwrap();
    let path = file.path().display().to_string();
    llvm(tool, options.iter().chain([&path])).replace(&path, "")
}

/// Checks that the kernel is in the excerpt as it is in the original, to us and to LLVM.
fn assert_holds(excerpt: &[u8], original: &[u8], name: &str) {
    let (ours, theirs) =
        (CodeObject::parse(excerpt).unwrap(), CodeObject::parse(original).unwrap());
    let function = kernel(&theirs, name);
    assert_eq!(kernel(&ours, name), function);
    assert_eq!(ours.kernel_id(function), theirs.kernel_id(function));
    assert_eq!(ours.source_lines().at(function.vaddr), theirs.source_lines().at(function.vaddr));
    let described = |object: &CodeObject| object.metadata().into_iter().find(|it| it.name == name);
    assert_eq!(described(&ours).unwrap(), described(&theirs).unwrap());

    // The disassembly has the kernel's labels in it.
    let range = [
        format!("--start-address={}", function.vaddr),
        format!("--stop-address={}", function.end()),
    ];
    let options = [&["--disassemble".to_owned()], &range[..]].concat();
    let listing = printed("llvm-objdump", &options, excerpt);
    assert!(listing.contains("s_endpgm") && listing == printed("llvm-objdump", &options, original));
    let notes = printed("llvm-readelf", &["--notes".to_owned()], excerpt);
    assert_eq!(notes.matches(".symbol:").count(), ours.kernels().count());
}

#[test]
fn an_excerpt_grows_by_each_kernel_and_its_callees() {
    let original = variant("gfx942", "-DLARGE -DNEIGHBOURS -g");
    let object = CodeObject::parse(&original).unwrap();
    let (mut excerpt, mut file) = (Excerpt::default(), vec![0; original.len()]);
    let mut add = |vaddrs: &[u64]| {
        apply(excerpt.add(&object, vaddrs), &mut file);
        apply(excerpt.add_debug_information(&object), &mut file);
        file.clone()
    };
    let functions = |elf: &[u8]| CodeObject::parse(elf).unwrap().functions().len();
    assert_eq!(functions(&add(&[])), 0);

    let first = add(&[kernel(&object, "subject").vaddr + 8]);
    assert_holds(&first, &original, "subject");
    assert_eq!(functions(&first), 3, "the kernel, `branch` and `leaf`");
    assert!(first.iter().filter(|&&byte| byte != 0).count() < original.len() / 10);

    let second = add(&[kernel(&object, "neighbour").descriptor.unwrap().vaddr]);
    assert_eq!(functions(&second), 5);
    // With the last kernel, the rewritten note no longer fits.
    let all = add(&[kernel(&object, "filler").vaddr]);
    for (elf, name) in [(&second, "subject"), (&second, "neighbour"), (&all, "filler")] {
        assert_holds(elf, &original, name);
    }
    assert_eq!(excerpt.add(&object, &[kernel(&object, "subject").vaddr]), []);
}

#[test]
fn callees_are_found_without_their_symbols() {
    let original = variant("gfx1100", "-DLARGE -Xoffload-linker --strip-all");
    let object = CodeObject::parse(&original).unwrap();
    let mut file = vec![0; original.len()];
    apply(Excerpt::default().add(&object, &[kernel(&object, "subject").vaddr]), &mut file);
    assert_holds(&file, &original, "subject");
}

#[test]
fn a_kernel_that_names_a_whole_library_takes_only_a_mebibyte_of_it() {
    let original = variant("gfx942", "-DLARGE_CALLEES");
    let object = CodeObject::parse(&original).unwrap();
    let mut file = vec![0; original.len()];
    apply(Excerpt::default().add(&object, &[kernel(&object, "generic").vaddr]), &mut file);
    assert_holds(&file, &original, "generic");
    assert_eq!(CodeObject::parse(&file).unwrap().functions().len(), 1 + 2);
}

/// Tensile's kernels have labels, and symbols without a size.
#[needs(rocm7)]
#[test]
fn a_kernel_of_rocblas_keeps_its_labels_and_its_extent() {
    let root = debian::root();
    let rocblas = root.path(&format!("/usr/lib/{}-linux-gnu/rocblas", std::env::consts::ARCH));
    let versions = fs::read_dir(rocblas).unwrap().map(|entry| entry.unwrap().path());
    let name = "library/TensileLibrary_Type_I8I_HPA_Contraction_l_Ailk_Bljk_Cijk_Dijk_gfx942.co";
    let bundle = versions.filter_map(|folder| fs::read(folder.join(name)).ok()).last().unwrap();
    let original = find_code_objects(&bundle).unwrap().remove(0).elf;
    let object = CodeObject::parse(&original).unwrap();
    let chosen = object.kernels().nth(object.kernels().count() / 2).unwrap();

    let mut file = vec![0; original.len()];
    apply(Excerpt::default().add(&object, &[chosen.vaddr]), &mut file);
    assert_holds(&file, &original, &chosen.name);
    assert_eq!(CodeObject::parse(&file).unwrap().functions().len(), 1);
}
