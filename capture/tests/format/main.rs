//! The capture file.

mod cutting;
mod damage;
mod following;
mod large;
mod merging;
mod packed;
mod stored;
mod times;

use wavetap_capture::{
    Capture, CodeObject, Dispatch, Engine, Gpu, Outcome, Run, Shortfall, Trace, Transition, Unload,
    Writer,
};

const ELF: &[u8] = b"the bytes of a code object";

/// What engine `engine` of trace `trace` holds.
fn data(trace: u64, engine: u32) -> Vec<u8> {
    format!("trace {trace}, engine {engine}. ").repeat(3).into_bytes()
}

/// A capture with every kind of record. It is sealed once on the way, as after `hsa_shut_down`.
fn sample(pid: u32) -> Vec<u8> {
    let run = Run { command: vec!["./program".into()], pid, simulated: true, ..Run::default() };
    let mut writer = Writer::new(Vec::new(), &run).unwrap();
    writer.gpu(&Gpu { target: "gfx942".into(), ..Gpu::default() }).unwrap();
    for id in 1..=2 {
        let object = CodeObject { id, load_delta: Some(id << 32), ..CodeObject::default() };
        writer.code_object(&object, ELF).unwrap();
        let kernel = "_Z3addPf.kd".into();
        writer
            .dispatch(&Dispatch { id, kernel, code_object: Some(id), ..Dispatch::default() })
            .unwrap();
        let engines = (0..2).map(|index| Engine { index, data: data(id, index) }).collect();
        let mut trace = Trace { id, dispatch: Some(id), engines, ..Trace::default() };
        if id == 2 {
            trace.shortfalls.push(Shortfall::BufferFull { engine: 1, buffer_bytes: 1 << 20 });
        }
        writer.trace(&trace).unwrap();
        if id == 1 {
            writer.unload(&Unload { code_object: id }).unwrap();
            writer.seal().unwrap();
        }
    }
    let (machine, from, event) = ("runtime".into(), "Pending".into(), "load".into());
    let outcome = Outcome::To("ResourcesReady".into());
    writer.transitions(&[Transition { sequence: 0, machine, from, event, outcome }], 5).unwrap();
    writer.finish().unwrap()
}

/// Checks that `capture` holds all that [`sample`] wrote.
#[track_caller]
fn assert_is_sample(capture: &Capture, pid: u32) {
    assert_eq!((capture.run.pid, capture.run.simulated), (pid, true));
    assert_eq!(capture.run.command, ["./program"]);
    assert_eq!(capture.gpus[&0].target, "gfx942");
    for id in 1..=2 {
        let code = &capture.code[&id];
        assert_eq!((code.object.load_delta, code.unloaded), (Some(id << 32), id == 1));
        assert_eq!(&*code.contents.read().unwrap(), ELF);
        let trace = &capture.traces[id as usize - 1];
        assert_eq!(capture.dispatch_of(trace).unwrap().symbol(), Some("_Z3addPf"));
        let engines: Vec<_> =
            trace.engines.iter().map(|e| e.data.read().unwrap().to_vec()).collect();
        assert_eq!(engines, [data(id, 0), data(id, 1)]);
    }
    assert_eq!(
        capture.traces[1].shortfalls,
        [Shortfall::BufferFull { engine: 1, buffer_bytes: 1 << 20 }]
    );
    assert_eq!(capture.transitions[0].outcome, Outcome::To("ResourcesReady".into()));
    assert_eq!(capture.transitions_overwritten, 5);
}
