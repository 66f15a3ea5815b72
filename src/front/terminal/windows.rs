//! The Windows console. Each item is described in `unix.rs`.

use std::fs::File;
use std::io;
pub use std::os::windows::io::AsHandle as Stream;
use std::time::Duration;

use terminal_size::{terminal_size, terminal_size_of};

pub const SCREEN: &str = "CONOUT$";

/// The console's reads have no time limit to set.
pub const CAN_LOOK_AHEAD: bool = false;

pub fn prepare() {
    // It fails where there is no console, and then nothing is drawn.
    let _ = anstyle_query::windows::enable_ansi_colors();
}

pub fn size(stream: impl Stream) -> Option<(u16, u16)> {
    terminal_size_of(stream).map(|(columns, rows)| (columns.0, rows.0))
}

/// Only an output has a size, so it is that of whichever is the console.
pub fn prompt_size() -> Option<(u16, u16)> {
    terminal_size().map(|(columns, rows)| (columns.0, rows.0))
}

pub fn unbuffered_input() -> io::Result<File> {
    Ok(io::stdin().as_handle().try_clone_to_owned()?.into())
}

/// Whoever is willing to wait does so in the read itself.
pub fn has_input(longest: Duration) -> bool {
    !longest.is_zero()
}

/// Only looking ahead needs it.
pub fn limit_wait(_tenths: u8) {}
