//! Styled text for a terminal. Imports nothing from the rest of the crate.

use colored::ColoredString;

/// Text with its escape codes. Whoever gave it a style has already decided that its stream takes
/// them, which `colored` would otherwise decide for standard output alone.
pub fn escaped(text: &ColoredString) -> String {
    if text.is_plain() || text.is_empty() {
        return text.input.clone();
    }
    colored::control::set_override(true);
    text.to_string()
}
