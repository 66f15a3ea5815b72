//! The folders in which Tallow keeps things for its user. Imports nothing from the rest of the crate.

use std::fs::DirBuilder;
use std::io;
use std::path::{Path, PathBuf};

use etcetera::base_strategy::{BaseStrategy, Xdg};

/// For history and journals. Every system uses the XDG places.
pub fn state() -> Option<PathBuf> {
    Some(Xdg::new().ok()?.state_dir()?.join("tallow"))
}

#[cfg(any(unix, feature = "cuda"))]
pub fn cache() -> Option<PathBuf> {
    Some(Xdg::new().ok()?.cache_dir().join("tallow"))
}

/// Makes a folder that only its user can read. On Windows it has the rights of the one above it.
pub fn make_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
