//! Runs a kernel on a few rows of its columns at a time, so that memory stays flat.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{
    columns::ColumnReader,
    failure::{Failure, Outcome, fail},
    input::{Data, Given, Input, Source},
    output::Sink,
    target::Target,
};
use crate::Value;

/// Columns are cut into batches of `rows`. Other arguments go whole to every batch.
pub fn run(target: &Target, inputs: &[Input], rows: usize, mut sink: Sink) -> Outcome {
    let (mut readers, mut arguments) = (Vec::new(), Vec::new());
    for (position, input) in inputs.iter().enumerate() {
        arguments.push(match &input.source {
            Source::Column(name) => {
                readers.push((position, ColumnReader::open(name, rows)?));
                Given { name: input.name.clone(), data: Data::Value(Value::None) }
            }
            _ => input.read()?,
        });
    }
    let Some((first, reader)) = readers.first() else {
        fail!("--batch-rows needs a .parquet or .arrow argument")
    };
    let (first, progress) = (*first, progress_bar(reader.row_count)?);
    loop {
        let (start, mut count) = (progress.position() as usize, None);
        for (position, reader) in &mut readers {
            let (column, length) = reader.read(rows)?;
            if *count.get_or_insert(length) != length {
                fail!(
                    "`{}` and `{}` differ in their number of rows",
                    inputs[first].name,
                    inputs[*position].name
                );
            }
            arguments[*position].data = Data::Column(column);
        }
        // A file with no rows is still run once, for the types of the result.
        let count = count.unwrap_or(0);
        if count > 0 || start == 0 {
            let batch =
                |failure: Failure| failure.about(format!("in the {count} rows from row {start}"));
            sink.append(target.run(&mut arguments).map_err(batch)?)?;
        }
        progress.inc(count as u64);
        if count < rows {
            return sink.finish();
        }
    }
}

/// It draws itself on standard error, and only if that is a terminal.
fn progress_bar(row_count: Option<usize>) -> Outcome<ProgressBar> {
    let (bar, template) = match row_count {
        Some(rows) => {
            (ProgressBar::new(rows as u64), "{wide_bar} {human_pos}/{human_len} rows, {eta} left")
        }
        None => (ProgressBar::no_length(), "{spinner} {human_pos} rows"),
    };
    let style = ProgressStyle::with_template(template).map_err(Failure::new)?;
    Ok(bar.with_style(style).with_finish(ProgressFinish::AndClear))
}
