//! A string as a value: shared by its holders, and grown in place by a sole one.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use crate::diagnostic::Result;
use crate::interp::text::append;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(Rc<String>);

impl Text {
    pub fn push(&mut self, more: &str) -> Result<()> {
        append(Rc::make_mut(&mut self.0), more)
    }

    pub fn to_name(&self) -> Rc<str> {
        self.0.as_str().into()
    }
}

impl<T: Into<String>> From<T> for Text {
    fn from(text: T) -> Self {
        Self(Rc::new(text.into()))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
