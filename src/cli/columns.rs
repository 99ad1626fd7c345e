//! Columns of Parquet and Arrow files, read a part at a time.

use std::{
    fs::File,
    io::{BufReader, Read, Seek},
    path::{Path, PathBuf},
};

use arrow_array::{ArrayRef, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::Schema;
use parquet::{
    arrow::{ProjectionMask, arrow_reader::ParquetRecordBatchReaderBuilder},
    basic::Compression,
};

use super::failure::{Failure, Outcome, about, fail};
use crate::arrow::Column;

/// Which column of which file.
#[derive(Clone, Debug)]
pub struct ColumnName {
    pub file: PathBuf,
    pub format: Format,
    pub column: String,
    /// Whether the user left the column out, so that a file's only column will do.
    pub implied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Arrow,
}

impl Format {
    /// The format that a file's extension names.
    pub fn of(file: &Path) -> Option<Self> {
        match &*file.extension()?.to_str()?.to_ascii_lowercase() {
            "parquet" | "pq" => Some(Self::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Some(Self::Arrow),
            _ => None,
        }
    }
}

pub struct ColumnReader {
    /// For messages.
    subject: String,
    /// Each holds this column alone.
    batches: Box<dyn RecordBatchReader>,
    /// What is left of the last batch.
    rest: Option<ArrayRef>,
    rows_read: usize,
    /// The number of rows, if the file says.
    pub row_count: Option<usize>,
}

impl ColumnReader {
    /// Opens a column that will be read `rows` at a time.
    pub fn open(name: &ColumnName, rows: usize) -> Outcome<Self> {
        let (batches, row_count) = about(name.file.display(), || name.open(rows))?;
        let subject = format!("{}:{}", name.file.display(), batches.schema().field(0).name());
        Ok(Self { subject, batches, rest: None, rows_read: 0, row_count })
    }

    /// The next `rows` rows, or as many as are left, and their number.
    pub fn read(&mut self, rows: usize) -> Outcome<(Column, usize)> {
        about(self.subject.clone(), || {
            let (mut chunks, mut count) = (Vec::new(), 0);
            while count < rows
                && let Some(chunk) = self.next_chunk()?
            {
                let taken = chunk.len().min(rows - count);
                self.rest = (taken < chunk.len()).then(|| chunk.slice(taken, chunk.len() - taken));
                chunks.push(chunk.slice(0, taken));
                count += taken;
            }
            let joined = Column::joined(&chunks, self.batches.schema().field(0).data_type())?;
            self.rows_read += count;
            Ok((Column::starting_at(&joined, self.rows_read - count)?, count))
        })
    }

    fn next_chunk(&mut self) -> Outcome<Option<ArrayRef>> {
        if self.rest.is_some() {
            return Ok(self.rest.take());
        }
        let batch = self.batches.next().transpose().map_err(Failure::new)?;
        Ok(batch.map(|batch| batch.column(0).clone()))
    }
}

impl ColumnName {
    fn open(&self, rows: usize) -> Outcome<(Box<dyn RecordBatchReader>, Option<usize>)> {
        let mut file = File::open(&self.file)?;
        if self.format == Format::Parquet {
            let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(Failure::new)?;
            let only = ProjectionMask::roots(
                builder.parquet_schema(),
                [self.position_in(builder.schema())?],
            );
            let mut chunks = builder.metadata().row_groups().iter().flat_map(|group| {
                group.columns().iter().enumerate().filter(|it| only.leaf_included(it.0))
            });
            if chunks.any(|it| matches!(it.1.compression(), Compression::BROTLI(_))) {
                fail!("Brotli is not supported: compress it with Snappy, Zstandard, LZ4 or gzip");
            }
            let row_count = builder.metadata().file_metadata().num_rows().try_into().ok();
            let reader = builder.with_projection(only).with_batch_size(rows).build();
            return Ok((Box::new(reader.map_err(Failure::new)?), row_count));
        }
        // Arrow has a format for files and one for streams, and both go by one extension.
        let mut magic = [0; 6];
        let is_file = file.read_exact(&mut magic).is_ok() && magic == *b"ARROW1";
        let reader = |only: Option<Vec<usize>>| -> Outcome<Box<dyn RecordBatchReader>> {
            let mut file = BufReader::new(file.try_clone()?);
            file.rewind()?;
            Ok(match is_file {
                true => Box::new(FileReader::try_new(file, only).map_err(Failure::new)?),
                false => Box::new(StreamReader::try_new(file, only).map_err(Failure::new)?),
            })
        };
        let position = self.position_in(&reader(None)?.schema())?;
        Ok((reader(Some(vec![position]))?, None))
    }

    fn position_in(&self, schema: &Schema) -> Outcome<usize> {
        let names = Vec::from_iter(schema.fields().iter().map(|field| field.name().as_str()));
        match names.iter().position(|name| *name == self.column) {
            Some(position) => Ok(position),
            None if self.implied && names.len() == 1 => Ok(0),
            None => {
                fail!("there is no column `{}`; the columns are: {}", self.column, names.join(", "))
            }
        }
    }
}
