//! What running code gives back: outputs, warnings and errors.

use std::fmt;

use crate::diagnostic::{Diagnostic, Severity};
use crate::inspect::Shown;
use crate::interp::Event;
use crate::picture::Bar;

/// One thing that running code has to say.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// What `print` wrote, with its newline.
    Print(String),
    /// The result of an expression statement, a picture or a command's answer.
    Result(Shown),
    /// Something that is allowed, but is probably a slip.
    Warning(Report),
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Print(text) => f.write_str(text),
            Self::Result(shown) => shown.fmt(f),
            Self::Warning(report) => report.fmt(f),
        }
    }
}

/// What a front end hears while code runs.
pub(crate) enum Notice {
    Output(Output),
    /// Every loop over `progress` that is running or has just ended, the outermost first.
    Progress(Vec<Bar>),
}

impl From<Event> for Notice {
    fn from(event: Event) -> Self {
        Self::Output(match event {
            Event::Print(text) => Output::Print(text),
            Event::Show(shown) => Output::Result(shown),
            Event::Warning(warning) => Output::Warning(Report::new(&warning)),
            Event::Progress(bars) => return Self::Progress(bars),
        })
    }
}

/// An error or a warning, rendered with the source lines that it points at.
#[derive(Clone, PartialEq, Eq)]
pub struct Report {
    message: String,
    plain: String,
    colored: String,
    is_interrupt: bool,
}

/// Why a session could not start, or why code stopped.
pub type Error = Report;

impl Report {
    pub(super) fn new(diagnostic: &Diagnostic) -> Self {
        Self {
            message: diagnostic.message().into(),
            plain: diagnostic.render(false),
            colored: diagnostic.render(true),
            is_interrupt: diagnostic.severity() == Severity::Interrupted,
        }
    }

    /// What is wrong, without the source lines.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The whole text, with a terminal's colour codes if `color` is set.
    pub fn render(&self, color: bool) -> &str {
        if color { &self.colored } else { &self.plain }
    }

    /// Whether the code was stopped by an [`Interrupter`](crate::Interrupter), and not by a fault.
    pub fn is_interrupt(&self) -> bool {
        self.is_interrupt
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.plain)
    }
}

// `unwrap`, `main` and notebooks all show an error's `Debug`, so it is the readable text too.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.plain)
    }
}

impl std::error::Error for Report {}

/// How code that did not fail came to an end.
pub(crate) enum Ending {
    Finished,
    Quit,
}
