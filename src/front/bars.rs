//! Progress bars, redrawn in place at the foot of standard error's terminal.
//!
//! The cursor rests on the line below them. Whoever writes to the terminal hides them first.

use std::io::{self, Write};

use super::terminal::{self, Size};
use crate::picture::Bar;

#[derive(Default)]
pub struct Bars {
    /// One for each loop that is running, the outermost first.
    lines: Vec<String>,
    /// How many rows above the cursor hold them now.
    drawn: usize,
}

impl Bars {
    /// Takes a report. Returns the last line of a loop that has ended inside no other, to be kept.
    pub fn update(&mut self, bars: &[Bar]) -> Option<String> {
        let size = Size::of(io::stderr())?;
        let running = bars.iter().take_while(|bar| !bar.is_over && !terminal::is_dumb());
        // The cursor cannot go back up to a row that has left the screen.
        self.lines = running.take(size.rows - 1).map(|bar| bar.line(size.columns)).collect();
        bars.first().filter(|bar| bar.is_over).map(|bar| bar.line(size.columns))
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.drawn == 0
    }

    pub fn hide(&mut self) {
        write(&self.eraser());
    }

    /// Erases and draws in one write, so that nothing flickers.
    pub fn draw(&mut self) {
        let eraser = self.eraser();
        let text = self.lines.iter().fold(eraser, |text, line| text + line + "\n");
        self.drawn = self.lines.len();
        write(&text);
    }

    /// Leaves them on the screen as they stand, to show how far a run came.
    pub fn abandon(&mut self) {
        *self = Self::default();
    }

    fn eraser(&mut self) -> String {
        match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            rows => format!("\r\x1b[{rows}A\x1b[J"),
        }
    }
}

fn write(text: &str) {
    // There is nowhere to report that standard error is closed.
    let _ = io::stderr().write_all(text.as_bytes());
}
