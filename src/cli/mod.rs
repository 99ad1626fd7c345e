//! The `looplift` command.

mod columns;
mod draft;
mod failure;
mod input;
mod json;
mod npy;
mod output;
mod stream;
mod table;
mod target;
mod types;

use std::{
    ffi::OsString,
    io::{self, Write},
    num::NonZeroUsize,
    panic,
    path::PathBuf,
};

use clap::{Args, Parser};
use failure::{Failure, Outcome};
use input::{Given, Input};
use output::Sink;
use target::{Report, Target};

use crate::{Stage, call::parse_stage};

const ARGUMENTS: &str = "\
Arguments:
  NAME=JSON                a number, string or nested list; lists of unequal lengths are ragged
  NAME=FILE                .npy, .json, .parquet:COLUMN or .arrow:COLUMN
  NAME:TYPE=JSON           JSON, or a .json file, read as this type
  NAME=TYPE                for dump-clif and explain: any value of this type

Types:
  int  float  bool  f32  i64[:]  f64[:, :]  ragged[f32]  ragged[f32[:]]  ragged[ragged[u8]]

Examples:
  looplift run kernels.py:row_sums 'rows=[[1.0, 2.0], [], [3.0]]'
  looplift run kernels.py:row_sums rows=events.parquet:energy -o sums.parquet --batch-rows 65536
  looplift run decoder.onnx state=state.npy limit=40
  looplift dump-clif kernels.py:row_sums 'rows=ragged[f32]'";

/// Compiles and runs loops over ragged and dense arrays
#[derive(Parser)]
#[command(name = "looplift", version, after_help = ARGUMENTS)]
enum Command {
    /// Run a kernel or a model, and print its result as JSON
    #[command(after_help = ARGUMENTS)]
    Run {
        #[command(flatten)]
        call: CallOptions,
        /// Write the result to a .json, .npy, .parquet or .arrow file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Say that rows are independent, and stream the columns N rows at a time
        #[arg(long, value_name = "N")]
        batch_rows: Option<NonZeroUsize>,
    },
    /// Print the generated code, with the source's names and lines
    #[command(after_help = ARGUMENTS)]
    DumpClif {
        #[command(flatten)]
        call: CallOptions,
        /// graph, lowered, clif, opt or asm
        #[arg(long, default_value = "clif", value_parser = |name: &str| parse_stage(name).map_err(|error| error.message()))]
        stage: Stage,
        /// Compile for another machine, such as aarch64
        #[arg(long, value_name = "MACHINE")]
        target: Option<String>,
        /// Draw the graph, in Graphviz's language
        #[arg(long, conflicts_with_all = ["stage", "target"])]
        dot: bool,
    },
    /// Say what each loop carries, how it runs, and which copies remain
    #[command(after_help = ARGUMENTS)]
    Explain {
        #[command(flatten)]
        call: CallOptions,
    },
}

#[derive(Args)]
struct CallOptions {
    /// FILE.py:FUNCTION, or an .onnx or OpenVINO .xml model
    kernel: String,
    /// The arguments
    #[arg(value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// Let floating-point arithmetic be reassociated and contracted
    #[arg(long)]
    fastmath: bool,
    /// Take the gradient of the result, a float, by these arguments
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    grad: Vec<String>,
}

/// Runs the command with these arguments, and returns its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Command::try_parse_from(["looplift".into()].into_iter().chain(arguments)) {
        Ok(command) => command,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    // Panics in the compiler and in file readers are reported as errors.
    panic::set_hook(Box::new(|_| {}));
    match failure::contained("looplift failed", || command.run()) {
        Ok(()) | Err(Failure::PipeClosed) => 0,
        Err(Failure::Message(message)) => {
            let _ = writeln!(io::stderr(), "{message}");
            1
        }
    }
}

impl Command {
    fn run(self) -> Outcome {
        match self {
            Self::Run { call, output, batch_rows } => {
                let (target, inputs) = call.open()?;
                if let Some(input) = inputs.iter().find(|input| input.is_type()) {
                    failure::fail!("`{}` is given a type, but `run` needs a value", input.name);
                }
                let sink = Sink::create(output.as_deref(), target.name())?;
                match batch_rows {
                    Some(rows) => stream::run(&target, &inputs, rows.get(), sink),
                    None => sink.write_whole(target.run(&mut Given::all(&inputs)?)?),
                }
            }
            Self::DumpClif { call, dot: true, .. } => call.report(Report::Dot),
            Self::DumpClif { call, stage, target, .. } => {
                call.report(Report::Dump(stage, target.as_deref()))
            }
            Self::Explain { call } => call.report(Report::Explanation),
        }
    }
}

impl CallOptions {
    fn open(&self) -> Outcome<(Target, Vec<Input>)> {
        let target = Target::open(&self.kernel, self.fastmath)?.gradient(&self.grad)?;
        let mut inputs =
            self.values.iter().map(|text| Input::parse(text)).collect::<Outcome<Vec<_>>>()?;
        target.arrange(&mut inputs)?;
        Ok((target, inputs))
    }

    fn report(&self, report: Report<'_>) -> Outcome {
        let (target, inputs) = self.open()?;
        let any_extents = inputs.iter().any(Input::is_type);
        let text = target.report(&mut Given::all(&inputs)?, any_extents, report)?;
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }
}
