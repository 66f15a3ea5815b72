//! A `tallow` block runs cleanly, and a `repl` or `console` block is a true transcript.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tallow::{Output, Session};

use crate::page::Page;

/// It also leaves the project's folder, since examples write files.
fn pages() -> Vec<Page> {
    env::set_current_dir(env!("CARGO_TARGET_TMPDIR")).unwrap();
    Page::all()
}

/// The error, or else the first warning, that code gives in a fresh session.
fn complaint(code: &str) -> Option<String> {
    match Session::new().run(code) {
        Ok(outputs) => {
            outputs.iter().find(|it| matches!(it, Output::Warning(_))).map(Output::to_string)
        }
        Err(error) => Some(error.to_string()),
    }
}

#[test]
fn every_example_runs_without_an_error_or_a_warning() {
    let (mut count, mut failures) = (0, Vec::new());
    for page in pages() {
        for block in page.blocks().iter().filter(|block| block.language == "tallow") {
            count += 1;
            let place = page.path.display();
            failures.extend(complaint(block.code).map(|text| format!("{place}\n{text}")));
        }
    }
    assert!(count > 10, "only {count} examples were found");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// The transcript's entries, each followed by its answer as it is now.
fn replayed(transcript: &str, prompt: &str, mut answer: impl FnMut(&str) -> String) -> String {
    let transcript = format!("\n{transcript}");
    let exchange = |old: &str| {
        let mut lines = old.lines();
        let first = lines.next();
        let more = lines.map_while(|line| line.strip_prefix("... "));
        let entry: Vec<_> = first.into_iter().chain(more).collect();
        let text = format!("{prompt}{}\n{}", entry.join("\n... "), answer(&entry.join("\n")));
        format!("{}\n", text.trim_end())
    };
    transcript.split(&format!("\n{prompt}")).skip(1).map(exchange).collect()
}

fn prompt_answer(session: &mut Session, entry: &str) -> String {
    match session.run(entry) {
        Ok(outputs) => {
            outputs.iter().map(|it| format!("{}\n", it.to_string().trim_end())).collect()
        }
        Err(error) => error.to_string(),
    }
}

fn shell_answer(folder: &Path, command: &str) -> String {
    let ours = Path::new(env!("CARGO_BIN_EXE_tallow")).parent().unwrap();
    let path = format!("{}:{}", ours.display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    let output =
        shell.args(["-ec", command]).env("PATH", path).current_dir(folder).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// A page's `repl` blocks are one session, and its `console` blocks share one folder.
#[test]
fn every_transcript_is_what_the_prompt_or_the_shell_shows() {
    let mut count = 0;
    for page in pages() {
        let (mut session, folder) = (Session::new(), tempfile::tempdir().unwrap());
        let text = page.rewritten(|block| {
            if let Some(file) = block.file {
                fs::write(folder.path().join(file), block.code).unwrap();
            }
            let transcript = match block.language {
                "repl" => replayed(block.code, ">>> ", |it| prompt_answer(&mut session, it)),
                "console" => replayed(block.code, "$ ", |it| shell_answer(folder.path(), it)),
                _ => return None,
            };
            count += 1;
            Some(transcript)
        });
        page.assert_is(&text);
    }
    assert!(count > 10, "only {count} transcripts were found");
}
