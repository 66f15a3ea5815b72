//! Mutates text by its words and brackets, so that most of what is tried still parses.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use crate::{EDGES, prelude};

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The names in the code of a folder of the prelude, and those in a dictionary.
pub fn vocabulary(folder: Option<&str>, dictionary: &str) -> Vec<Vec<u8>> {
    let text = folder.map(prelude).unwrap_or_default() + dictionary;
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#')).map(str::as_bytes);
    let words = lines.flat_map(|line| line.split(|byte| !is_letter(byte)));
    let names = words.filter(|word| word.first().is_some_and(u8::is_ascii_alphabetic));
    names.collect::<BTreeSet<_>>().into_iter().map(<[u8]>::to_vec).collect()
}

/// Runs `change` in place of libFuzzer's own mutations, four times in five.
pub fn mutate(
    data: &mut [u8],
    size: usize,
    most: usize,
    seed: u32,
    change: impl FnOnce(&[u8], &mut Rng) -> Option<Vec<u8>>,
) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let changed = (rng.u8(..5) > 0).then(|| change(&data[..size], &mut rng)).flatten();
    match changed.filter(|changed| changed.len() <= most) {
        Some(changed) => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
}

pub fn changed(text: &[u8], vocabulary: &[Vec<u8>], rng: &mut Rng) -> Option<Vec<u8>> {
    let (place, new) = match rng.u8(..8) {
        0..6 => word(text, vocabulary, rng)?,
        6 => {
            let groups = groups(text);
            let place = rng.choice(&groups)?.clone();
            let alike: Vec<_> =
                groups.iter().filter(|it| text[it.start] == text[place.start]).collect();
            (place, text[(*rng.choice(alike)?).clone()].to_vec())
        }
        _ => {
            let (place, other) = (item(text, rng)?, item(text, rng)?);
            let new = [&text[place.clone()], &text[other]].concat();
            (place, if rng.bool() { new } else { Vec::new() })
        }
    };
    Some([&text[..place.start], &new, &text[place.end..]].concat())
}

/// A number becomes a number, and a name becomes a name, most often one that follows the same word.
fn word(text: &[u8], vocabulary: &[Vec<u8>], rng: &mut Rng) -> Option<(Range<usize>, Vec<u8>)> {
    let (mut words, mut end) = (Vec::new(), 0);
    for run in text.chunk_by(|a, b| is_letter(a) == is_letter(b)) {
        end += run.len();
        words.extend(is_letter(&run[0]).then_some(end - run.len()..end));
    }
    let at = rng.choice(0..words.len())?;
    let spelled = |at: usize| words.get(at).map_or(&[][..], |place| &text[place.clone()]);
    let before = |at: usize| spelled(at.wrapping_sub(1));
    let number = str::from_utf8(spelled(at)).ok()?.parse::<i64>();
    let new = match (number, rng.u8(..3)) {
        (Ok(_), 0) => rng.choice(EDGES)?.to_string().into(),
        (Ok(number), _) => number.wrapping_add(rng.i64(-3..=3)).to_string().into(),
        (_, 0) => rng.choice(vocabulary)?.clone(),
        (_, 1) => spelled(rng.usize(..words.len())).to_vec(),
        _ => {
            let alike: Vec<_> =
                (0..words.len()).filter(|&other| before(other) == before(at)).collect();
            spelled(rng.choice(alike)?).to_vec()
        }
    };
    Some((words[at].clone(), new))
}

/// Each pair of brackets, with what it holds.
fn groups(text: &[u8]) -> Vec<Range<usize>> {
    let (mut open, mut groups) = (Vec::new(), Vec::new());
    for (at, byte) in text.iter().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => open.push(at),
            b')' | b']' | b'}' => groups.extend(open.pop().map(|start| start..at + 1)),
            _ => {}
        }
    }
    groups
}

/// From after one comma or line break to the next.
fn item(text: &[u8], rng: &mut Rng) -> Option<Range<usize>> {
    let mark = if rng.bool() { b',' } else { b'\n' };
    let next = |from: usize| Some(from + 1 + text[from..].iter().position(|&byte| byte == mark)?);
    let start = next(rng.choice(0..text.len())?)?;
    Some(start..next(start)?)
}

/// Defines the mutator of a target whose input is text. Its arguments are those of [`vocabulary`].
#[macro_export]
macro_rules! text_mutator {
    ($folder:expr, $dictionary:expr) => {
        static WORDS: std::sync::LazyLock<Vec<Vec<u8>>> =
            std::sync::LazyLock::new(|| $crate::words::vocabulary($folder, $dictionary));

        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::words::mutate(data, size, most, seed, |text, rng| {
                $crate::words::changed(text, &WORDS, rng)
            })
        });
    };
}
