//! Where results go. A file appears under its name only once it is complete.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

use super::{
    columns::Format,
    draft::Draft,
    failure::{Failure, Outcome, about, fail},
    input::extension,
    json, npy,
    table::{as_array, table},
};
use crate::Value;

/// A Parquet row group stays in memory until it is this large.
const ROW_GROUP_BYTES: usize = 4 << 20;

/// Takes one result whole, or the results of batches one after another.
pub struct Sink {
    /// The file's name and its draft, or `None` for standard output.
    file: Option<(PathBuf, Draft)>,
    encoder: Encoder,
}

enum Encoder {
    Json {
        out: BufWriter<Box<dyn Write>>,
        rows: usize,
    },
    Npy(BufWriter<File>),
    /// The writer starts with the first rows, which tell the types.
    Table {
        format: Format,
        file: File,
        name: String,
        writer: Option<Box<TableWriter>>,
        last: Option<RecordBatch>,
    },
}

#[expect(clippy::large_enum_variant, reason = "there is one, in a box")]
enum TableWriter {
    Parquet(ArrowWriter<File>),
    Arrow(FileWriter<BufWriter<File>>),
}

impl Sink {
    /// `name` is that of the column, if the result becomes one.
    pub fn create(path: Option<&Path>, name: &str) -> Outcome<Self> {
        let json = |out| Encoder::Json { out: BufWriter::new(out), rows: 0 };
        let Some(path) = path else {
            return Ok(Self { file: None, encoder: json(Box::new(io::stdout())) });
        };
        about(path.display(), || {
            let draft = Draft::of(path)?;
            let file = draft.file.try_clone()?;
            let encoder = match (&*extension(path), Format::of(path)) {
                ("json", _) => json(Box::new(file)),
                ("npy", _) => Encoder::Npy(BufWriter::new(file)),
                (_, Some(format)) => {
                    Encoder::Table { format, file, name: name.into(), writer: None, last: None }
                }
                _ => fail!("an output's name must end in .json, .npy, .parquet or .arrow"),
            };
            Ok(Self { file: Some((path.into(), draft)), encoder })
        })
    }

    /// Writes the only result.
    pub fn write_whole(self, value: Value) -> Outcome {
        about_file(self.name(), self.encode_whole(value))
    }

    /// Writes the rows of one batch's result after those before.
    pub fn append(&mut self, value: Value) -> Outcome {
        about_file(self.name(), self.encode_rows(value))
    }

    /// Ends what [`append`](Self::append) has written, at least once.
    pub fn finish(self) -> Outcome {
        about_file(self.name(), self.encode_end())
    }

    fn name(&self) -> Option<String> {
        self.file.as_ref().map(|(path, _)| path.display().to_string())
    }

    fn encode_whole(mut self, value: Value) -> Outcome {
        match &mut self.encoder {
            Encoder::Json { out, .. } => {
                json::write(out, &value)?;
                writeln!(out)?;
                out.flush()?;
            }
            Encoder::Npy(out) => {
                let Value::Array(array) = as_array(value)? else {
                    fail!(
                        "a .npy file holds one plain array: write this result to .json, .parquet or .arrow"
                    );
                };
                npy::write(out, &array)?;
                out.flush()?;
            }
            Encoder::Table { .. } => {
                self.encode_rows(value)?;
                return self.encode_end();
            }
        }
        self.publish()
    }

    fn encode_rows(&mut self, value: Value) -> Outcome {
        match &mut self.encoder {
            Encoder::Json { out, rows } => {
                let Some(count) =
                    json::row_count(&value).filter(|_| !matches!(value, Value::Tuple(_)))
                else {
                    fail!(
                        "only arrays and lists stream to JSON; a tuple of them streams to .parquet or .arrow"
                    );
                };
                if count > 0 {
                    out.write_all(if *rows == 0 { b"[" } else { b", " })?;
                    json::write_rows(out, &value)?;
                }
                *rows += count;
                Ok(())
            }
            Encoder::Npy(_) => fail!("--batch-rows writes .parquet, .arrow or .json, not .npy"),
            Encoder::Table { format, file, name, writer, last } => {
                let batch = table(name, value)?;
                if batch.num_rows() == 0 {
                    *last = Some(batch);
                    return Ok(());
                }
                match writer {
                    Some(writer) => writer.write(&batch),
                    None => writer.insert(TableWriter::start(*format, file, &batch)?).write(&batch),
                }
            }
        }
    }

    fn encode_end(mut self) -> Outcome {
        match &mut self.encoder {
            Encoder::Json { out, rows } => {
                writeln!(out, "{}", if *rows == 0 { "[]" } else { "]" })?;
                out.flush()?;
            }
            Encoder::Table { writer: Some(writer), .. } => writer.finish()?,
            Encoder::Table { format, file, last: Some(empty), .. } => {
                TableWriter::start(*format, file, empty)?.finish()?;
            }
            _ => {}
        }
        self.publish()
    }

    fn publish(self) -> Outcome {
        Ok(self.file.map_or(Ok(()), |(_, draft)| draft.publish())?)
    }
}

fn about_file(name: Option<String>, outcome: Outcome) -> Outcome {
    outcome.map_err(|failure| name.into_iter().fold(failure, Failure::about))
}

impl TableWriter {
    fn start(format: Format, file: &File, first: &RecordBatch) -> Outcome<Box<Self>> {
        let (file, schema) = (file.try_clone()?, first.schema());
        // A dictionary is regrown for every row group, which fragments the heap over a long stream.
        let properties = WriterProperties::builder().set_dictionary_enabled(false);
        let properties = properties.set_compression(Compression::SNAPPY).build();
        Ok(Box::new(match format {
            Format::Parquet => Self::Parquet(
                ArrowWriter::try_new(file, schema, Some(properties)).map_err(Failure::new)?,
            ),
            Format::Arrow => {
                Self::Arrow(FileWriter::try_new_buffered(file, &schema).map_err(Failure::new)?)
            }
        }))
    }

    fn write(&mut self, batch: &RecordBatch) -> Outcome {
        match self {
            Self::Parquet(writer) => {
                writer.write(batch).map_err(Failure::new)?;
                if writer.memory_size() >= ROW_GROUP_BYTES {
                    writer.flush().map_err(Failure::new)
                } else {
                    Ok(())
                }
            }
            Self::Arrow(writer) => writer.write(batch).map_err(Failure::new),
        }
    }

    fn finish(&mut self) -> Outcome {
        match self {
            Self::Parquet(writer) => writer.finish().map(drop).map_err(Failure::new),
            Self::Arrow(writer) => writer.finish().map_err(Failure::new),
        }
    }
}
