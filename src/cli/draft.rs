//! A file that has no name until it is complete, so that nothing is left if the process is killed.

use std::{
    fs::{self, File},
    io::{self, Seek},
    path::{Path, PathBuf},
};

/// As many symbolic links as Linux follows.
const MOST_LINKS: usize = 40;

pub struct Draft {
    pub file: File,
    target: PathBuf,
}

impl Draft {
    /// A draft of the file at `path`, or of the one that it links to, which need not exist.
    pub fn of(path: &Path) -> io::Result<Self> {
        match fs::metadata(path) {
            Ok(found) if !found.is_file() => {
                return Err(io::Error::other("it is not a plain file"));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let follow = |link: &PathBuf| Some(folder(link).join(fs::read_link(link).ok()?));
        let links = std::iter::successors(Some(path.into()), follow).take(1 + MOST_LINKS);
        let target = links.last().unwrap_or_default();
        Ok(Self { file: tempfile::tempfile_in(folder(&target))?, target })
    }

    /// Puts it in the place of its target, in one step.
    pub fn publish(mut self) -> io::Result<()> {
        self.file.sync_all()?;
        let mut names = tempfile::Builder::new();
        let (names, folder) = (names.prefix(".looplift-"), folder(&self.target));
        #[cfg(target_os = "linux")]
        if let Ok(linked) = names.make_in(folder, |name| link(&self.file, name)) {
            return Ok(linked.persist(&self.target)?);
        }
        // Unlike a temporary file, the copy has the permissions that the result should have.
        let mut copy = names.make_in(folder, |name| File::create_new(name))?;
        self.file.rewind()?;
        io::copy(&mut self.file, copy.as_file_mut())?;
        copy.as_file().sync_all()?;
        Ok(copy.persist(&self.target).map(drop)?)
    }
}

fn folder(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Gives a name to a file that has none, if its file system can.
#[cfg(target_os = "linux")]
fn link(file: &File, name: &Path) -> io::Result<()> {
    use rustix::{
        fd::AsRawFd,
        fs::{AtFlags, CWD, linkat},
    };
    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, own, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}
