//! Files that are cut while they are mapped.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::{env, fs};

use tempfile::NamedTempFile;
use wavetap_capture::{Bytes, CutWatch};

const LENGTH: usize = 1 << 20;
const CHILD_VARIABLE: &str = "WAVETAP_TEST_FOREIGN_FAULT";

fn file_of_ones() -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, vec![1; LENGTH]).unwrap();
    file
}

#[test]
fn a_cut_of_any_size_is_noticed_and_growth_is_not() {
    for length in [0, 5000, LENGTH - 1] {
        let (file, watch) = (file_of_ones(), CutWatch::begin());
        let bytes = Bytes::map(file.path()).unwrap();
        file.as_file().set_len(2 * LENGTH as u64).unwrap();
        assert!(bytes.check_uncut().is_ok());

        file.as_file().set_len(length as u64).unwrap();
        assert_eq!(bytes.iter().filter(|&&byte| byte == 1).count(), length);
        assert_eq!(bytes.check_uncut().unwrap_err().path, file.path());
        drop(bytes);
        assert!(watch.check().is_err() && CutWatch::begin().check().is_ok());
    }
}

/// The test runs itself again, as the process that is to die.
#[test]
fn a_fault_in_a_frontends_own_mapping_still_ends_it() {
    if let Some(path) = env::var_os(CHILD_VARIABLE) {
        let _ours = Bytes::map(path.as_ref()).unwrap();
        let file = File::options().read(true).write(true).open(path).unwrap();
        // SAFETY: the fault is what is being tested.
        let theirs = unsafe { memmap2::Mmap::map(&file) }.unwrap();
        file.set_len(0).unwrap();
        std::hint::black_box(theirs[LENGTH / 2]);
        return;
    }
    let file = file_of_ones();
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg("a_fault_in_a_frontends_own_mapping").env(CHILD_VARIABLE, file.path());
    assert_eq!(child.output().unwrap().status.signal(), Some(libc::SIGBUS));
}
