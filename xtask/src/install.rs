//! Proves that Cargo, the archive and pip each install a product that needs nothing of the checkout.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wavetap_testkit::{build, components, workspace_root};

use crate::process::{cargo, output, run};

/// Installs the last commit from a clone, removes the clone, and uses what was installed.
pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [clone, by_cargo, unpacked] =
        ["clone", "by-cargo", "unpacked"].map(|name| scratch.path().join(name));
    run(Command::new("git").args(["clone", "--quiet"]).arg(workspace_root()).arg(&clone))?;
    let in_clone = |arguments: &str| {
        let mut command = cargo(arguments);
        command.current_dir(&clone).env("CARGO_TARGET_DIR", clone.join("target"));
        command.env_remove("WAVETAP_INJECTED");
        command
    };

    let mut install = in_clone("install --locked wavetap --root");
    run(install.arg(&by_cargo).arg("--git").arg(format!("file://{}", clone.display())))?;
    let archive = output(in_clone("xtask dist --program").arg(by_cargo.join("bin/wavetap")))?;
    fs::create_dir(&unpacked)?;
    let mut tar = Command::new("tar");
    run(tar.args(["--strip-components=1", "-xf", archive.trim_end(), "-C"]).arg(&unpacked))?;
    let python = crate::python::Environment::install(&clone)?;
    fs::remove_dir_all(&clone)?;

    check_program(&by_cargo)?;
    check_archive(&unpacked)?;
    python.check()
}

/// Uses an unpacked archive as a user and as the author of a frontend.
pub fn check_archive(prefix: &Path) -> Result<()> {
    let prefix = &std::path::absolute(prefix)?;
    check_program(prefix)?;
    let user = User::new(prefix)?;
    user.test_example_under_valgrind()?;
    user.build_example_with_cmake()?;
    user.trace_with_the_static_library()
}

fn check_program(prefix: &Path) -> Result<()> {
    let user = User::new(prefix)?;
    expect(&mut user.wavetap("demo"), "matmul")?;
    expect(&mut user.wavetap("report demo.wavetap"), "matmul")?;
    let program = build::hip("tests/programs/reduce.hip", "gfx942");
    run(user.wavetap("record --sim -o run.wavetap --").arg(program))?;
    expect(&mut user.wavetap("report run.wavetap --format json"), "\"complete\"")
}

fn expect(command: &mut Command, words: &str) -> Result<()> {
    let printed = output(command)?;
    ensure!(printed.contains(words), "{command:?} did not print {words:?}:\n{printed}");
    Ok(())
}

/// Someone in an empty folder, who has only what is in `prefix`.
struct User {
    prefix: PathBuf,
    example: PathBuf,
    folder: tempfile::TempDir,
}

impl User {
    fn new(prefix: &Path) -> Result<Self> {
        let example = prefix.join("share/wavetap/example");
        Ok(Self { prefix: prefix.to_owned(), example, folder: tempfile::tempdir()? })
    }

    fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.folder);
        command.env("PKG_CONFIG_PATH", self.prefix.join("lib/pkgconfig"));
        command.env("LD_LIBRARY_PATH", self.prefix.join("lib"));
        command
    }

    fn wavetap(&self, arguments: &str) -> Command {
        self.command(self.prefix.join("bin/wavetap"), arguments)
    }

    /// Compiles one file of the example and the frontend, with `flags` after them.
    fn compile(&self, source: &str, flags: &str) -> Command {
        let mut cc = self.command("cc", "");
        cc.args([source, "frontend.c"].map(|name| self.example.join(name)));
        cc.args(flags.split_whitespace());
        cc
    }

    fn test_example_under_valgrind(&self) -> Result<()> {
        let flags = output(&mut self.command("pkg-config", "--cflags --libs wavetap"))?;
        run(self.compile("simulated_test.c", &flags).args(["-o", "test"]))?;
        if !wavetap_testkit::has_program("valgrind") {
            eprintln!("The leak check did not run: it needs valgrind.");
            return run(&mut self.command("./test", ""));
        }
        let options = "--quiet --error-exitcode=9 --leak-check=full --show-leak-kinds=definite,indirect \
                       --errors-for-leak-kinds=definite,indirect ./test";
        let log = output(&mut self.command("valgrind", options))?;
        let expected = fs::read_to_string(self.example.join("transitions.txt"))?;
        ensure!(log == expected, "the example's transition log is not transitions.txt:\n{log}");
        Ok(())
    }

    fn build_example_with_cmake(&self) -> Result<()> {
        let (tools, rocm) = (components::tools(), components::rocm());
        let cmake = |arguments| self.command(tools.join("bin/cmake"), arguments);
        let prefixes = format!("-DCMAKE_PREFIX_PATH={};{}", self.prefix.display(), rocm.display());
        run(cmake("-B build --log-level=WARNING -S").arg(&self.example).arg(prefixes))?;
        run(&mut cmake("--build build"))?;
        self.trace_on_rocr("build/on_rocr")
    }

    /// The frontend is a shared library of its own, with ours inside it.
    fn trace_with_the_static_library(&self) -> Result<()> {
        let rocm = components::rocm();
        let flags = output(&mut self.command("pkg-config", "--cflags --libs --static wavetap"))?;
        let mut cc = self.command("cc", "-shared -fPIC -o libfrontend.so");
        cc.arg(self.example.join("frontend.c"));
        run(cc.args(flags.replace("-lwavetap", "-l:libwavetap.a").split_whitespace()))?;

        let mut cc = self.command("cc", "-o static");
        cc.arg(self.example.join("on_rocr.c")).arg("-I").arg(self.prefix.join("include"));
        let flags = "-L. -lfrontend -Wl,-rpath,$ORIGIN -isystem@/include -L@/lib -Wl,-rpath,@/lib -lhsa-runtime64";
        run(cc.args(flags.split(' ').map(|flag| flag.replace('@', &rocm.to_string_lossy()))))?;
        self.trace_on_rocr("./static")
    }

    fn trace_on_rocr(&self, program: &str) -> Result<()> {
        let driver = self.prefix.join("lib/wavetap/libwavetap_sim_kfd.so");
        let mut command = self.command(program, "");
        command.arg(self.example.join("matmul.hsaco"));
        command.env("LD_PRELOAD", &driver).env("HSA_TOOLS_LIB", &driver);
        expect(&mut command, "waves; matmul: ").context("on the real runtime")
    }
}
