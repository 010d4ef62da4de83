//! Real traces of a Triton GEMM, joined with a simulated run of its code object.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use wavetap_analysis::{Hotspots, Reader, Space};
use wavetap_capture::Run;
use wavetap_hw::Target;
use wavetap_hw::aql::{Dispatch, Packet};
use wavetap_session::{Deadlines, MemoryOutput, Options, Session, When};
use wavetap_sim::{Config, Hardware, Runtime};
use wavetap_testkit::{corpus, needs};

/// Traces the first four workgroups of the real launch into a capture at `path`.
fn simulate(code_object: &Path, path: &Path) {
    let output = Arc::new(MemoryOutput::default());
    let run = Run { simulated: true, ..Run::default() };
    let session = Arc::new(Session::new(run, output.clone(), Deadlines::default()));
    let options = Options { when: When::Dispatches(Default::default()), ..Options::default() };
    session.start(session.create_context(options).unwrap()).unwrap();
    let config = Config { target: Target::GFX950, ..Config::default() };
    let runtime = Runtime::init(&session, &Hardware::new(&config, 1));
    let module = runtime.load(0, &fs::read(code_object).unwrap()).unwrap();

    let (arguments, done) = runtime.hardware().with(|machine| {
        let buffers = [262_144, 436_207_616, 3_407_872, 16_384, 27_262_976];
        let mut values = buffers.map(|bytes| machine.allocate(bytes).unwrap()).to_vec();
        values.extend([32 | 53_248 << 32, 0]);
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let arguments = machine.allocate(512).unwrap();
        machine.write(arguments, &bytes).unwrap();
        (arguments, machine.create_signal(1).unwrap())
    });
    let kernel = module.kernel("_gemm_afp4_wfp4_kernel").unwrap();
    let launch = kernel.dispatch([4 * 256, 1, 1], [256, 1, 1], arguments).as_dispatch().unwrap();
    let packet = Packet::dispatch(&Dispatch { group_segment_size: 163_840, ..launch });
    let queue = runtime.create_queue(0).unwrap();
    runtime.submit(queue, &[packet.with_completion_signal(done)]).unwrap();
    runtime.wait(done).unwrap();
    runtime.shut_down();
    fs::write(path, output.bytes()).unwrap();
}

#[needs(corpus)]
#[test]
fn each_memory_instruction_of_a_real_trace_gets_its_accesses() {
    let folder = tempfile::tempdir().unwrap();
    let (raw, simulated) = (corpus().join("captures/gfx950/fp4-gemm"), folder.path().join("run"));
    simulate(&raw.join("13738_gfx950_code_object_id_4.out"), &simulated);
    // The Compute Viewer folders of the same run, and of an edit with the same name.
    for name in ["wide", "wide-counted-waits"] {
        let archive = corpus().join(format!("hardware/edits/{name}.tar.xz"));
        let mut tar = Command::new("tar");
        wavetap_testkit::run(tar.arg("-xf").arg(archive).arg("-C").arg(folder.path())).expect(0);
    }
    let read = |inputs: &[_]| {
        let mut hotspots = Hotspots::default();
        let overview = Reader::new(inputs).with_accesses().measure(&mut hotspots).unwrap();
        let [profile] = hotspots.finish().try_into().unwrap();
        assert!(!overview.simulated);
        (overview.accesses.of(&profile.kernel), profile)
    };

    for real in [raw, folder.path().join("wide")] {
        let (accesses, profile) = read(&[simulated.clone(), real.clone()]);
        assert_eq!(profile.total, read(&[real]).1.total);
        let is_memory = |mnemonic: &str| {
            ["ds_read", "ds_write", "buffer_", "global_"].iter().any(|it| mnemonic.starts_with(it))
        };
        let traced =
            profile.rows.iter().filter(|row| is_memory(row.location.op().unwrap().mnemonic()));
        // The hardware traced 12 waves, and the simulator ran 16. All of them take the same path.
        let on_hardware: Vec<_> =
            traced.map(|row| (row.location.vaddr, row.totals.hits / 12)).collect();
        let vector = accesses.iter().filter(|access| access.space != Space::Scalar);
        let simulated: Vec<_> =
            vector.map(|it| (it.location.vaddr, it.totals.executions / 16)).collect();
        assert!(on_hardware.len() > 50);
        assert_eq!(simulated, on_hardware);
    }
    assert_eq!(read(&[simulated, folder.path().join("wide-counted-waits")]).0, []);
}
