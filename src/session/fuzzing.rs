//! What the fuzz targets need and the public API does not give.

use super::Session;
use crate::syntax;

impl Session {
    /// Does with a text all that a prompt does while it is typed.
    pub fn read_as_typed(&self, code: &str) {
        syntax::is_incomplete(code);
        syntax::ends_in_string(code);
        syntax::highlighted(code);
        for cursor in [code.floor_char_boundary(code.len() / 2), code.len()] {
            self.complete(code, cursor);
            self.signature_at(code, cursor);
            self.describe_at(code, cursor);
        }
    }
}
