//! Stopping a loop that fills the memory bit by bit, while there is still room to go on afterwards.
//!
//! A large request is refused where it is made. Small ones are not checked, and the system would
//! end the process over the last of them.

use std::time::{Duration, Instant};

use super::Interp;
use crate::array::{byte_text, check_available};
use crate::diagnostic::{Result, error};

const STEPS_BETWEEN_GLANCES: u8 = 32;
const BETWEEN_CHECKS: Duration = Duration::from_millis(40);
/// What is kept free, besides a share for the tables that double as they grow.
const LEAST_ROOM: usize = 256 << 20;
/// Work that has grown by less since the last check is not why memory is short.
const LEAST_GROWTH: usize = 256 << 10;

pub struct Headroom {
    steps_left: u8,
    checked: Instant,
    /// What the process held at the last check, if there was room then.
    held: Option<usize>,
}

impl Default for Headroom {
    fn default() -> Self {
        Self { steps_left: STEPS_BETWEEN_GLANCES, checked: Instant::now(), held: None }
    }
}

impl Interp {
    /// Comes before each turn of a loop and each call. It fails after Ctrl-C, or if memory is running out.
    #[inline]
    pub(super) fn step(&mut self) -> Result<()> {
        self.headroom.steps_left -= 1;
        if self.headroom.steps_left == 0 {
            self.headroom.check()?;
        }
        self.engine.interrupt.check()
    }
}

impl Headroom {
    #[cold]
    fn check(&mut self) -> Result<()> {
        self.steps_left = STEPS_BETWEEN_GLANCES;
        if self.checked.elapsed() < BETWEEN_CHECKS {
            return Ok(());
        }
        self.checked = Instant::now();
        let Some(held) = resident_bytes() else { return Ok(()) };
        let before = self.held.take();
        if check_available(LEAST_ROOM + held / 8).is_ok() {
            self.held = Some(held);
        } else if before.is_some_and(|before| held >= before + LEAST_GROWTH) {
            return Err(error!(
                "not enough memory: the session holds {}, and this keeps adding to it",
                byte_text(held)
            )
            .help("a list or a graph may be growing at each step; `:vars` shows the sizes"));
        }
        Ok(())
    }
}

/// Known on Linux only.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kilobytes.parse::<usize>().ok()? << 10)
}
