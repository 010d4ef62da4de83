//! Inputs that another program cuts while they are read.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use wavetap_capture::{Capture, Trace, Writer};

use crate::{Desk, assert_says};

#[test]
fn an_input_that_is_cut_while_it_is_read_gives_an_error() {
    let desk = Desk::new();
    desk.run("demo", 0);
    let demo = Capture::open(desk.path("demo.wavetap")).unwrap();
    let mut writer = Writer::new(Vec::new(), &demo.run).unwrap();
    writer.append(&demo).unwrap();
    for id in 100..400 {
        let trace = demo.traces[0].map_data(|data| data.read().unwrap());
        writer.trace(&Trace { id, dispatch: None, ..trace }).unwrap();
    }
    let whole = writer.finish().unwrap();

    for length in [0, whole.len() as u64 / 2] {
        fs::write(desk.path("cut.wavetap"), &whole).unwrap();
        // The output is far more than a pipe holds, so the command waits for us in mid-read.
        let mut command = desk.command("report cut.wavetap --view waves --format json".split(' '));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        File::options()
            .write(true)
            .open(desk.path("cut.wavetap"))
            .unwrap()
            .set_len(length)
            .unwrap();

        let ended = child.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&ended.stderr);
        assert_eq!(ended.status.code(), Some(2), "{}: {message}", ended.status);
        assert_says(&message, &["cut.wavetap was cut short while it was being read"]);
    }
}
