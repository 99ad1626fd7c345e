//! The `NAME=VALUE` arguments.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    columns::{ColumnName, ColumnReader, Format},
    failure::{Failure, Outcome, about, fail},
    json, npy,
    types::Type,
};
use crate::{Element, Value, arrow::Column};

/// One argument, as it was written.
pub struct Input {
    pub name: String,
    /// The type that JSON is read as.
    pub ty: Option<Type>,
    /// Without a type, the dtype that JSON's numbers take.
    pub element: Option<Element>,
    pub source: Source,
}

pub enum Source {
    Json(serde_json::Value),
    JsonFile(PathBuf),
    Npy(PathBuf),
    Column(ColumnName),
    Type(Type),
}

/// One argument, read.
pub struct Given {
    pub name: String,
    pub data: Data,
}

pub enum Data {
    Value(Value),
    Column(Column),
}

impl Input {
    pub fn parse(text: &str) -> Outcome<Self> {
        let Some((left, value)) = text.split_once('=') else {
            fail!("`{text}` has no name: write NAME=VALUE, in quotes if it has spaces");
        };
        // The name of a model's input may hold a colon too.
        let typed = left
            .match_indices(':')
            .find_map(|(at, _)| Some((&left[..at], Type::parse(&left[at + 1..])?)));
        let (name, ty) = typed.map_or((left, None), |(name, ty)| (name, Some(ty)));
        let source = about(format!("`{name}`"), || Source::parse(value, name))?;
        if ty.is_some() && !matches!(source, Source::Json(_) | Source::JsonFile(_)) {
            fail!("`{name}` is given a type, which only JSON can be");
        }
        let is_float = matches!(&source, Source::Json(json) if json.is_f64());
        if is_float
            && ty.is_none()
            && value.parse::<i64>().is_err()
            && !value.contains(['.', 'e', 'E'])
        {
            fail!("`{name}` is an integer of more than 64 bits");
        }
        Ok(Self { name: name.into(), ty, element: None, source })
    }

    pub fn is_type(&self) -> bool {
        matches!(self.source, Source::Type(_))
    }

    pub fn read(&self) -> Outcome<Given> {
        let value = match &self.source {
            Source::Column(name) => {
                let (column, _) = ColumnReader::open(name, usize::MAX)?.read(usize::MAX)?;
                return Ok(Given { name: self.name.clone(), data: Data::Column(column) });
            }
            Source::Json(json) => {
                about(format!("`{}`", self.name), || json::to_value(json, self.ty, self.element))?
            }
            Source::JsonFile(file) => about(file.display(), || {
                let text = fs::read_to_string(file)?;
                let json = json::parse(text.trim_start_matches('\u{feff}')).map_err(not_json)?;
                json::to_value(&json, self.ty, self.element)
            })?,
            Source::Npy(file) => about(file.display(), || npy::read(fs::read(file)?))?.into(),
            Source::Type(ty) => ty.example()?,
        };
        Ok(Given { name: self.name.clone(), data: Data::Value(value) })
    }
}

impl Source {
    fn parse(text: &str, name: &str) -> Outcome<Self> {
        let why = match json::parse(text) {
            Ok(json) => return Ok(Self::Json(json)),
            Err(why) => why,
        };
        let column = |file: &str, column: Option<&str>| {
            let (format, implied) = (Format::of(Path::new(file))?, column.is_none());
            Some(Self::Column(ColumnName {
                file: file.into(),
                format,
                column: column.unwrap_or(name).into(),
                implied,
            }))
        };
        let mut colons = text.match_indices(':');
        let column = colons
            .find_map(|(at, _)| column(&text[..at], Some(&text[at + 1..])))
            .or_else(|| column(text, None));
        if let Some(found) = column.or(Type::parse(text).map(Self::Type)) {
            return Ok(found);
        }
        match &*extension(Path::new(text)) {
            "json" => Ok(Self::JsonFile(text.into())),
            "npy" => Ok(Self::Npy(text.into())),
            _ if text.trim_start().starts_with(['[', '{', '"']) => Err(not_json(why)),
            _ => fail!(
                "`{text}` is not JSON, a type, or a .npy, .json, .parquet or .arrow file \
                 (JSON has true, null, 0.5 and '\"text\"')"
            ),
        }
    }
}

impl Given {
    pub fn all(inputs: &[Input]) -> Outcome<Vec<Self>> {
        inputs.iter().map(Input::read).collect()
    }
}

fn not_json(why: serde_json::Error) -> Failure {
    Failure::new(format!("this is not JSON: {why}"))
}

/// A file's extension, in lower case.
pub fn extension(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
