//! Code in a terminal's colours. They are among the basic sixteen, so they follow the user's theme.

use std::ops::Range;

use colored::{Color, ColoredString, Styles};

use super::lexemes::{Class, Lexeme, lexemes};
use crate::paint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style(Option<Color>, &'static [Styles]);

impl Style {
    pub const BOLD: Self = Self(None, &[Styles::Bold]);
    pub const FAINT: Self = Self(None, &[Styles::Dimmed]);
    pub const PROMPT: Self = Self(Some(Color::Green), &[Styles::Bold]);
    pub const PARTNER: Self = Self(None, &[Styles::Bold, Styles::Underline]);
    const KEYWORD: Self = Self(Some(Color::Magenta), &[Styles::Bold]);
    const COMMAND: Self = Self(Some(Color::Blue), &[Styles::Bold]);
    const CALLEE: Self = Self(Some(Color::Blue), &[]);
    const LITERAL: Self = Self(Some(Color::Cyan), &[]);
    const STRING: Self = Self(Some(Color::Yellow), &[]);

    pub fn paint(self, text: &str) -> String {
        let mut painted = ColoredString::from(text);
        painted.fgcolor = self.0;
        self.1.iter().for_each(|&style| painted.style.add(style));
        paint::escaped(&painted)
    }
}

/// The parts of some code that have a style, in order.
pub fn styles(code: &str) -> Vec<(Range<usize>, Style)> {
    let mut flat = Vec::new();
    for lexeme in lexemes(code) {
        match lexeme.class {
            Class::Rest => flat.extend(
                lexemes(lexeme.text)
                    .into_iter()
                    .map(|inner| Lexeme { start: lexeme.start + inner.start, ..inner }),
            ),
            _ => flat.push(lexeme),
        }
    }
    let styled = flat.iter().enumerate().filter_map(|(index, lexeme)| {
        Some((lexeme.start..lexeme.end(), style_of(lexeme, flat.get(index + 1))?))
    });
    styled.collect()
}

fn style_of(lexeme: &Lexeme, next: Option<&Lexeme>) -> Option<Style> {
    Some(match lexeme.class {
        Class::Keyword => Style::KEYWORD,
        Class::Command => Style::COMMAND,
        Class::Literal => Style::LITERAL,
        Class::StringOpen | Class::Characters | Class::StringClose => Style::STRING,
        Class::Comment => Style::FAINT,
        Class::Name if next.is_some_and(|next| next.is("(")) => Style::CALLEE,
        _ => return None,
    })
}

/// The text from `start` on, with these styles. No style runs past the end of a line.
pub fn painted(text: &str, start: usize, styles: &[(Range<usize>, Style)]) -> String {
    let (mut result, mut done) = (String::new(), start);
    for (range, style) in styles {
        let from = range.start.max(done);
        if from < range.end {
            let lines: Vec<_> = text[from..range.end].split('\n').map(|l| style.paint(l)).collect();
            result += &text[done..from];
            result += &lines.join("\n");
            done = range.end;
        }
    }
    result + &text[done..]
}

pub fn highlighted(code: &str) -> String {
    painted(code, 0, &styles(code))
}
