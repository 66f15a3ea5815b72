//! What the language promises, rule by rule, on both engines.
//!
//! Each paragraph of a script here is one rule, and runs in a fresh session. Its code is cut into
//! entries by comments that say what the entry above them gives; without any, it gives nothing.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `#> text` | A line of output. Alone, it only ends the entry |
//! | `#! words` | An error with a place, whose text has these words |
//! | `#? words` | A warning that has these words |
//! | `#= file name` | The rule is pinned by that file under `tests`, or by that test in it |

use std::fs;
use std::path::Path;

use tallow::{Engine, Options, Output, Session};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

#[derive(Default)]
struct Entry<'a> {
    code: String,
    expected: Vec<&'a str>,
}

impl Entry<'_> {
    fn marked(&self, mark: &str) -> Vec<&str> {
        self.expected.iter().filter_map(|line| line.strip_prefix(mark)).collect()
    }

    /// What it gave, if that is not what was expected.
    fn surprise(&self, session: &mut Session) -> Option<String> {
        let (mut shown, mut warned, mut error) = (String::new(), String::new(), String::new());
        for output in session.run(&self.code).map_err(|e| error = e.to_string()).iter().flatten() {
            match output {
                Output::Warning(_) => warned += &format!("{output}\n"),
                Output::Print(text) => shown += text,
                _ => shown += &format!("{output}\n"),
            }
        }
        let agrees = |text: &str, mark| match &self.marked(mark)[..] {
            [] => text.is_empty(),
            words => text.contains("--> ") && words.iter().all(|words| text.contains(words)),
        };
        let holds =
            shown.lines().eq(self.marked("#> ")) && agrees(&warned, "#? ") && agrees(&error, "#! ");
        (!holds).then(|| format!("expected {:?}, but got\n{shown}{warned}{error}", self.expected))
    }
}

fn entries(rule: &str) -> Vec<Entry<'_>> {
    let mut entries = vec![Entry::default()];
    for line in rule.lines() {
        let is_expectation = ["#>", "#!", "#?"].iter().any(|mark| line.starts_with(mark));
        match entries.last_mut().unwrap() {
            last if is_expectation => last.expected.push(line),
            last if last.expected.is_empty() => last.code.extend([line, "\n"]),
            _ => entries.push(Entry { code: format!("{line}\n"), expected: Vec::new() }),
        }
    }
    entries
}

fn rules() -> Vec<String> {
    let folder = fs::read_dir(Path::new(TESTS).join("contract")).unwrap();
    let mut scripts: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "tl"));
    scripts.sort();
    let texts = scripts.iter().map(|path| fs::read_to_string(path).unwrap().replace('\r', ""));
    let rules: Vec<_> =
        texts.flat_map(|text| text.split("\n\n").map(String::from).collect::<Vec<_>>()).collect();
    assert!(rules.len() > 100, "only {} rules were found", rules.len());
    rules
}

#[test]
fn every_rule_holds() {
    // Rules write files.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("contract");
    fs::create_dir_all(&folder).and_then(|()| std::env::set_current_dir(&folder)).unwrap();

    let mut failures = Vec::new();
    for rule in rules() {
        for engine in [Engine::Fused, Engine::Candle] {
            let mut options = Options::default();
            options.engine = engine;
            let mut session = Session::with_options(options).unwrap();
            if let Some(surprise) = entries(&rule).iter().find_map(|it| it.surprise(&mut session)) {
                failures.push(format!("{}\n{engine:?}: {surprise}", rule.lines().next().unwrap()));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn every_rule_has_code_or_names_a_test_that_exists() {
    for rule in rules() {
        assert!(rule.lines().any(|line| !line.starts_with("# ")), "nothing pins {rule}");
        for reference in rule.lines().filter_map(|line| line.strip_prefix("#= ")) {
            let (file, name) = reference.split_once(' ').unwrap_or((reference, ""));
            let text = fs::read_to_string(Path::new(TESTS).join(file));
            assert!(text.is_ok_and(|text| text.contains(name)), "there is no {reference}");
        }
    }
}
