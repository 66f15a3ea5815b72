//! Where the prompt keeps its history and its journals.

use std::env;
use std::path::{Path, PathBuf};

use crate::folders::{self, make_private};

/// The history file, with its folder made. `None` when there is to be none.
pub fn history_file() -> Option<PathBuf> {
    let path = chosen_history().or_else(|| Some(own_folder()?.join("history")))?;
    // Saving makes the file private, which must not be done to a device such as `/dev/null`.
    if is_no_file(&path) {
        return None;
    }
    make_private(path.parent()?).ok()?;
    Some(path)
}

/// The folder of the journals, made. Whoever wants no history kept wants no journal either.
pub fn journal_folder() -> Option<PathBuf> {
    if chosen_history().is_some_and(|path| is_no_file(&path)) {
        return None;
    }
    let folder = own_folder()?.join("journals");
    make_private(&folder).ok()?;
    Some(folder)
}

fn chosen_history() -> Option<PathBuf> {
    env::var_os("TALLOW_HISTORY").map(PathBuf::from)
}

fn is_no_file(path: &Path) -> bool {
    path.as_os_str().is_empty() || path.metadata().is_ok_and(|found| !found.is_file())
}

fn own_folder() -> Option<PathBuf> {
    folders::state()
}
