//! Terminals on Linux, macOS and their kin.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
pub use std::os::fd::AsFd as Stream;
use std::os::fd::AsRawFd;
use std::time::Duration;

/// The file that reaches the screen, wherever standard output goes.
pub const SCREEN: &str = "/dev/tty";

/// Whether input that has come already can be read without waiting for more.
pub const CAN_LOOK_AHEAD: bool = true;

/// Makes the screen obey escape codes, which here it always does.
pub fn prepare() {}

/// Columns and rows.
pub fn size(stream: impl Stream) -> Option<(u16, u16)> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request only writes one `winsize`, and fails on a descriptor that is closed.
    let status = unsafe { libc::ioctl(stream.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    (status == 0).then_some((size.ws_col, size.ws_row))
}

pub fn prompt_size() -> Option<(u16, u16)> {
    size(io::stdin())
}

/// Standard input, without a buffer that would hide what is waiting.
pub fn unbuffered_input() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Waits until a read of standard input would return at once. A signal may end the wait early.
pub fn has_input(longest: Duration) -> bool {
    let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
    // SAFETY: the call is given one `pollfd`, and told so.
    unsafe { libc::poll(&mut input, 1, longest.as_millis() as libc::c_int) > 0 }
}

/// Makes a read of the raw terminal give up, as at the end of a file, after so many tenths of a
/// second without input. The line editor puts the old settings back when its line ends.
pub fn limit_wait(tenths: u8) {
    let mut settings = MaybeUninit::<libc::termios>::uninit();
    // SAFETY: `tcgetattr` fills the structure when it succeeds, and it is read only then.
    unsafe {
        if libc::tcgetattr(libc::STDIN_FILENO, settings.as_mut_ptr()) == 0 {
            let settings = settings.assume_init_mut();
            settings.c_cc[libc::VMIN] = 0;
            settings.c_cc[libc::VTIME] = tenths;
            libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, settings);
        }
    }
}
