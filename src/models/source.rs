//! The bytes of a model and of the weight files beside it.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs,
    path::{Component, Path, PathBuf},
};

use prost::{Message, bytes::Bytes};

/// Everything needed to read a model again, with no file system.
#[derive(Clone, Message)]
pub struct Source {
    #[prost(bytes = "bytes", tag = "1")]
    pub model: Bytes,
    /// The name of an OpenVINO model's weight file.
    #[prost(string, tag = "2")]
    pub weights: String,
    #[prost(btree_map = "string, bytes", tag = "3")]
    pub files: BTreeMap<String, Bytes>,
}

/// Reads weight files into a [`Source`] as they are asked for.
pub struct Files {
    pub source: Source,
    /// Where the model was read from, if it was.
    folder: Option<PathBuf>,
    bytes: usize,
}

impl Files {
    pub fn new(source: Source, folder: Option<PathBuf>) -> Self {
        let bytes = source.model.len() + source.files.values().map(Bytes::len).sum::<usize>();
        Self { source, folder, bytes }
    }

    /// The size of all the files so far.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `length` bytes, or all that remain, from `offset` on in the named file.
    pub fn read(
        &mut self,
        name: &str,
        offset: usize,
        length: Option<usize>,
    ) -> Result<&[u8], String> {
        let bytes = match self.source.files.entry(name.into()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let folder = self.folder.as_deref();
                let folder = folder.ok_or("a model given as bytes has no folder".into());
                let bytes = folder.and_then(|folder| read_within(folder, Path::new(name)));
                let bytes = bytes.map_err(|why| format!("cannot read '{name}': {why}"))?;
                self.bytes += bytes.len();
                entry.insert(bytes.into())
            }
        };
        let rest = bytes.get(offset..);
        let part = rest.and_then(|rest| rest.get(..length.unwrap_or(rest.len())));
        part.ok_or_else(|| format!("its data lie outside the {} bytes of '{name}'", bytes.len()))
    }
}

fn read_within(folder: &Path, name: &Path) -> Result<Vec<u8>, String> {
    let outside = || Err("it is not a file within the model's folder".into());
    if name.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
        return outside();
    }
    // Links are followed first, since one may lead anywhere.
    let real = |path: PathBuf| path.canonicalize().map_err(|error| error.to_string());
    let (path, folder) = (real(folder.join(name))?, real(folder.join("."))?);
    if !path.starts_with(folder) || !path.is_file() {
        return outside();
    }
    fs::read(path).map_err(|error| error.to_string())
}
