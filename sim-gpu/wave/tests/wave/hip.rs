//! Builds a HIP program and serves its HIP calls from a [`Device`], with no ROCm in between.

use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use wavetap_sim_wave::{Arch, Memory};
use wavetap_testkit::debian::{self, Root};

use crate::device::{Device, Shape};

/// Runs `command` and returns its standard output.
pub fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub fn programs_folder() -> PathBuf {
    wavetap_testkit::workspace_root().join("tests/programs")
}

pub struct Executable {
    folder: tempfile::TempDir,
    /// The Debian root, if the program was built there and so needs its C library.
    root: Option<Root>,
}

impl Executable {
    /// The compiler in `llvm` does not know gfx950, so ROCm 7's compiles for that.
    pub fn build(llvm: &Path, source: &Path, target: &str, flags: &str) -> Self {
        let clang = || Command::new(llvm.join("bin/clang++"));
        static CLIENT: OnceLock<Vec<u8>> = OnceLock::new();
        let client = CLIENT.get_or_init(|| {
            let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wave/hip_client.cpp");
            succeed(clang().args(["-c", "-o", "-", "-I"]).arg(programs_folder()).arg(source))
        });

        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("client.o"), client).unwrap();
        let hip =
            format!("-x hip --offload-arch={target} -nogpuinc -nogpulib -fhip-new-launch-api");
        let compile = format!("{hip} {flags} -Wall -Wno-psabi -Werror -c -o program.o");
        let root = if target == "gfx950" { Some(debian::root()) } else { None };
        let compiler = || root.as_ref().map_or_else(clang, |root| root.command("hipcc"));
        succeed(compiler().args(compile.split(' ')).arg(source).current_dir(&folder));
        let link = "program.o client.o -pthread -static-libgcc -no-hip-rt -o program";
        succeed(compiler().args(link.split(' ')).current_dir(&folder));
        Self { folder, root }
    }

    pub fn code_object(&self) -> Vec<u8> {
        let file = fs::read(self.folder.path().join("program")).unwrap();
        wavetap_codeobj::find_code_objects(&file).unwrap()[0].elf.to_vec()
    }

    /// Returns what went wrong unless the program passes its own checks.
    pub fn run(&self, arch: Arch, samples: u32) -> Result<(), String> {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let messages = self.folder.path().join("messages");
        let program = self.folder.path().join("program");
        let mut command = match &self.root {
            Some(root) => root.command(program),
            None => Command::new(program),
        };
        let mut child = command
            .env("SAMPLES", samples.to_string())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(fs::File::create(&messages).unwrap())
            .spawn()
            .unwrap();
        // The command keeps its end of the socket open, and the server would never see it close.
        drop(command);
        let served =
            Server { socket: ours, device: Device::new(arch, &self.code_object()) }.serve();
        let status = child.wait().unwrap();
        let messages = fs::read_to_string(messages).unwrap();
        match served {
            Ok(()) if status.success() => Ok(()),
            Ok(()) => Err(format!("{messages}{status}")),
            Err(error) => Err(format!("{messages}{error}")),
        }
    }
}

/// The other end of `hip_client.cpp`.
struct Server {
    socket: UnixStream,
    device: Device,
}

impl Server {
    fn serve(mut self) -> io::Result<()> {
        while let Ok([request]) = self.words() {
            match request {
                0 => {
                    let [bytes] = self.words()?;
                    let address = self.device.memory.place(&vec![0xcd; bytes as usize]);
                    self.socket.write_all(&address.to_le_bytes())?;
                }
                1 => {
                    let [address, length] = self.words()?;
                    let bytes = self.bytes(length as usize)?;
                    self.device.memory.write(address, &bytes).unwrap();
                }
                2 => {
                    let [address, length] = self.words()?;
                    let mut bytes = vec![0; length as usize];
                    self.device.memory.read(address, &mut bytes).unwrap();
                    self.socket.write_all(&bytes)?;
                }
                _ => self.launch()?,
            }
        }
        Ok(())
    }

    fn launch(&mut self) -> io::Result<()> {
        let workgroups = self.words()?.map(|count| count as u32);
        let workgroup_size = self.words()?.map(|size| size as u32);
        let [dynamic_lds, name_length] = self.words()?;
        let kernel = String::from_utf8(self.bytes(name_length as usize)?).unwrap();

        let sizes = self.device.argument_sizes(&kernel);
        for word in [&[sizes.len()], &sizes[..]].concat() {
            self.socket.write_all(&word.to_le_bytes())?;
        }
        let values: Vec<_> =
            sizes.iter().map(|&size| self.bytes(size)).collect::<Result<_, _>>()?;
        let values: Vec<&[u8]> = values.iter().map(Vec::as_slice).collect();

        let shape = Shape { workgroups, workgroup_size, dynamic_lds: dynamic_lds as u32 };
        let launch = self.device.prepare(&kernel, shape, &values);
        let outcome = self.device.run(&launch);
        outcome.map_err(|error| io::Error::other(format!("{kernel}: {error}")))
    }

    fn words<const N: usize>(&mut self) -> io::Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.socket.read_exact(words.as_flattened_mut())?;
        Ok(words.map(u64::from_le_bytes))
    }

    fn bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.socket.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
