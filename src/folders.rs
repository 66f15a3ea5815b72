//! The folders in which Tallow keeps things for its user. Imports nothing from the rest of the crate.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::{env, io};

/// Ours, under the folder that an XDG variable names, or else under this one in the user's home.
pub fn own(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(in_home)))?.join("tallow"))
}

/// Makes a folder that only its user can read. On Windows it has the rights of the one above it.
pub fn make_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
