//! Getting back what was typed in a terminal that was killed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rexpect::process::Signal;

use crate::terminal::*;

fn journals(home: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(home.join("tallow/journals")).into_iter().flatten();
    listing.map(|entry| entry.unwrap().path()).collect()
}

fn tells_of_a_loss(terminal: &Terminal) -> bool {
    terminal.lines().iter().any(|line| line.contains(":recover"))
}

#[test]
fn a_killed_session_comes_back_with_its_unfinished_entry() {
    let (mut first, home) = start();
    for entry in ["shared w = 40", "set w += 2; missing", "set w = 0", ":undo", "def f() {"] {
        first.enter(entry);
    }
    first.press("return w");
    first.wait_until(|lines| lines.last().unwrap().ends_with("return w"));
    first.kill(Signal::SIGHUP);
    let [journal] = &journals(home.path())[..] else { panic!("not one journal") };
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(journal), mode(journal.parent().unwrap())], [0o600, 0o700]);

    let mut second = Terminal::open(tallow(home.path()));
    assert!(tells_of_a_loss(&second));
    second.press(":recover\r");
    second.wait_until(|lines| lines.last().unwrap().ends_with("return w"));
    second.enter(" }");
    assert_eq!(second.enter("f()"), "42");
    second.leave(CTRL_D);
    assert!(journals(home.path()).is_empty());
}

#[test]
fn an_entry_that_never_ended_is_run_only_as_far_as_it_is_known_to_have_come() {
    let (mut first, home) = start();
    first.enter("x = 1");
    first.press("for x in range(5) { if x == 2 { print('once'); while True { } } }\r");
    first.shows(&["once"]);
    let row = first.row();
    first.press(CTRL_C);
    first.prompt_from(row + 1);
    first.press("x = 3; print('twice'); while True { }\r");
    first.shows(&["twice"]);
    first.kill(Signal::SIGKILL);

    let mut second = Terminal::open(tallow(home.path()));
    second.press(":recover\r");
    second.shows(&[">>> x = 3; print('twice'); while True { }"]);
    let row = second.row();
    second.press(CTRL_C);
    second.prompt_from(row + 1);
    assert_eq!(second.enter("x"), "2");
}

#[test]
fn a_living_session_is_left_alone_and_a_loss_is_told_once() {
    let (mut first, home) = start_with(|command| command.args(["--seed", "5"]));
    first.enter("x = 7");
    let mut second = Terminal::open(tallow(home.path()));
    assert!(!tells_of_a_loss(&second));
    second.expect(":recover", "no lost session");
    first.kill(Signal::SIGKILL);

    let third = Terminal::open(tallow(home.path()));
    assert!(tells_of_a_loss(&third) && third.lines().concat().contains("`tallow --seed 5`"));
    assert!(!tells_of_a_loss(&Terminal::open(tallow(home.path()))));
    second.enter(":recover");
    assert_eq!(second.enter("x"), "7");
}

#[test]
fn only_the_newest_journals_are_kept() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("tallow/journals");
    fs::create_dir_all(&folder).unwrap();
    for number in 10..40 {
        let text = format!("# in /\n# as `tallow`\n>>> x = {number}\n# done\n");
        fs::write(folder.join(format!("{number}-1.lost")), text).unwrap();
    }
    let mut terminal = Terminal::open(tallow(home.path()));
    assert_eq!(journals(home.path()).len(), 20);
    terminal.enter(":recover");
    assert_eq!(terminal.enter("x"), "39");
}

#[test]
fn no_history_means_no_journal() {
    let (mut terminal, home) = start_with(|command| command.env("TALLOW_HISTORY", "/dev/null"));
    terminal.enter("secret = 1");
    assert!(journals(home.path()).is_empty());
}
