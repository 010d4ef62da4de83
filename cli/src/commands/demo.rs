//! `wavetap demo`: the whole product on the simulated GPU, with nothing installed.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Context;
use wavetap_capture::Capture;
use wavetap_launch::{CaptureFile, Identity, Naming};
use wavetap_session::{Deadlines, Options, Session};
use wavetap_sim::{Config, Hardware, Matmul, Runtime};

use crate::exit::{Exit, say};
use crate::input::{Input, Selection};
use crate::views::{self, Format};

/// Rows and columns of each matrix.
const ORDER: u32 = 96;

#[derive(clap::Args)]
pub struct Args {
    /// The capture. An earlier one is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "demo.wavetap")]
    output: PathBuf,
}

pub fn run(Args { output }: Args) -> anyhow::Result<Exit> {
    let (who, naming) = (Identity::of_this_process(), Naming::new(&output, SystemTime::now()));
    let cannot_write = || format!("cannot write {}", output.display());
    naming.check(&who).with_context(cannot_write)?;
    let run = who.run(vec!["wavetap".to_owned(), "demo".to_owned()], true);
    let file = Arc::new(CaptureFile::new(naming, who, None));
    file.want().with_context(cannot_write)?;

    multiply(&Arc::new(Session::new(run, file.clone(), Deadlines::default())))?;
    let path = file.path().with_context(cannot_write)?;
    let capture = Capture::open(&path).with_context(cannot_write)?;

    let selection = Selection::default();
    let input = Input::of_capture(&capture, &selection);
    writeln!(
        io::stdout(),
        "A trace was started before the runtime existed. It waited for queue interposition:\n"
    )?;
    views::print(views::transitions::show, &input, Format::Text, None)?;
    writeln!(
        io::stdout(),
        "\nThe simulated GPU multiplied two {ORDER}x{ORDER} matrices, and the CPU agrees.\n"
    )?;
    let exit = views::print(views::summary::show, &input, Format::Text, None)?;
    say(format_args!(
        "wrote {0}; try `wavetap report {0} --view waits`",
        output.with_file_name(path.file_name().unwrap_or_default()).display()
    ));
    Ok(exit)
}

fn multiply(session: &Arc<Session>) -> anyhow::Result<()> {
    let context = session.create_context(Options::default())?;
    session.start(context)?;

    let runtime = Runtime::init(session, &Hardware::new(&Config::default(), 1));
    let queue = runtime.create_queue(0)?;
    Matmul::load(&runtime, 0)?.run(&runtime, queue, ORDER)?;

    session.stop(context)?;
    runtime.destroy_queue(queue)?;
    runtime.shut_down();
    Ok(())
}
