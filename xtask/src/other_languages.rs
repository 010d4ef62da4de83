//! Lints the sources that are not Rust: C, C++ and HIP, Python, and the HTML page's typed JavaScript.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use wavetap_testkit::{components, debian, workspace_root};

use crate::process::{run, target_folder};

pub fn lint() -> Result<()> {
    let (llvm, rocm) = (components::llvm(), components::rocm());
    ensure!(debian::is_installed(), "run `cargo xtask test` first, to install ROCm 7's headers");
    let root = debian::root();
    let tool = |program: &Path, arguments: &str| {
        let mut command = Command::new(program);
        command.current_dir(workspace_root()).args(arguments.split(' '));
        command
    };
    let format = "--dry-run --Werror";
    run(tool(&llvm.join("bin/clang-format"), format)
        .args(sources("*.hip *.cpp *.c tests/*.h sim-gpu/*.h")?))?;

    for (patterns, language) in [
        // This clang lacks the builtins of gfx950, and HIP's own headers, which the rest use.
        (
            "*.hip :!tests/programs/gfx950 :!*/rocm7/* :!examples/tutorial",
            "-xhip -std=c++17 --offload-host-only -nogpuinc -nogpulib",
        ),
        ("*.cpp", "-std=c++17"),
        ("*.c", "-std=c11 -D_DEFAULT_SOURCE"),
    ] {
        let files = sources(patterns)?;
        let mut tidy =
            tool(&llvm.join("bin/clang-tidy"), "--quiet --config-file=tests/programs/.clang-tidy");
        tidy.args(&files)
            .args(["--", "-Wall", "-Itests/programs", "-Icapi/include", "-Iexamples/c"])
            .args(language.split(' '));
        tidy.args(
            ["include", "include/hsa"]
                .map(|folder| format!("-isystem{}", rocm.join(folder).display())),
        );
        // aqlprofile's headers are only in the Debian root, which must not hide the machine's own.
        tidy.arg(format!("-idirafter{}", root.path("/usr/include").display()));
        if !files.is_empty() {
            run(&mut tidy)?;
        }
    }
    lint_python(&components::python())?;
    run(Command::new("npm").args(["run", "lint"]).current_dir(components::page_tools()))
}

fn lint_python(prefix: &Path) -> Result<()> {
    for (program, arguments) in
        [("ruff", "format --check"), ("ruff", "check"), ("mypy", "--no-error-summary")]
    {
        let mut command = Command::new(prefix.join("bin").join(program));
        command.current_dir(workspace_root());
        command.env("RUFF_NO_CACHE", "true").env("MYPY_CACHE_DIR", target_folder().join("mypy"));
        run(command.args(arguments.split(' ')))?;
    }
    Ok(())
}

/// The tracked files that match any of the patterns.
fn sources(patterns: &str) -> Result<Vec<String>> {
    let listed = Command::new("git")
        .current_dir(workspace_root())
        .arg("ls-files")
        .args(patterns.split(' '))
        .output()?;
    ensure!(listed.status.success(), "git cannot list the sources");
    Ok(String::from_utf8(listed.stdout)?.lines().map(str::to_owned).collect())
}
