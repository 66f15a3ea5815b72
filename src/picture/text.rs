//! Making any text safe and short enough to draw.

use std::time::Duration;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// With escapes for the characters that XML forbids or that a terminal would obey.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// As XML and HTML need it, between tags or in an attribute.
pub fn with_entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Printable, and at most `columns` wide.
pub fn shortened(text: &str, columns: usize) -> String {
    let text = printable(text);
    if text.width() <= columns {
        return text;
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain((columns > 0).then_some('…')).collect()
}

/// `12,345`.
pub fn thousands(count: usize) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// `1 node`, `12,345 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}

/// A bar that is `length` columns long, to an eighth of one.
pub fn eighths(length: f64) -> String {
    let count = (length * 8.0) as usize;
    let part = (count % 8).checked_sub(1).and_then(|at| "▏▎▍▌▋▊▉".chars().nth(at));
    std::iter::repeat_n('█', count / 8).chain(part).collect()
}

/// Three digits, in the unit that suits.
pub fn duration_text(duration: Duration) -> String {
    let (amount, unit) = match duration.as_secs_f64() {
        seconds if seconds < 0.9995e-3 => (seconds * 1e6, "µs"),
        seconds if seconds < 0.9995 => (seconds * 1e3, "ms"),
        seconds => (seconds, "s"),
    };
    let decimals = usize::from(amount < 99.95) + usize::from(amount < 9.995);
    format!("{amount:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_three_digits() {
        let nanoseconds = [4_250, 999_700, 12_340_000, 99_960_000, 3_600_000_000_000];
        let texts = nanoseconds.map(|count| duration_text(Duration::from_nanos(count)));
        assert_eq!(texts, ["4.25 µs", "1.00 ms", "12.3 ms", "100 ms", "3600 s"]);
    }
}
