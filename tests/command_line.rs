//! The program as a shell sees it: flags, streams, signals and exit statuses.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

#[derive(Debug)]
struct Run {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Run {
    fn of(child: Child) -> Run {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn prints(&self, stdout: &str) {
        assert_eq!((self.status, &*self.stdout, &*self.stderr), (Some(0), stdout, ""));
    }

    #[track_caller]
    fn fails(&self, status: i32, words: &str) {
        assert!(self.status == Some(status) && self.stderr.contains(words), "{self:#?}");
    }
}

fn tallow(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tallow"));
    command.args(arguments).env_remove("NO_COLOR");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(arguments: &[&str]) -> Run {
    Run::of(tallow(arguments).spawn().unwrap())
}

fn run_in(folder: &TempDir, arguments: &[&str]) -> Run {
    Run::of(tallow(arguments).current_dir(folder).spawn().unwrap())
}

fn run_piped(arguments: &[&str], input: &str) -> Run {
    let mut child = tallow(arguments).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    Run::of(child)
}

fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

/// Starts code, waits for its first line, and closes the pipe that it came through.
fn start_and_read_line(code: &str) -> (Child, String) {
    let mut child = tallow(&["-e", code]).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    (child, line)
}

#[test]
fn a_script_comes_from_a_file_a_flag_or_a_pipe() {
    let code = "x = 20\nx + 1\nx + 2;\nprint(x)";
    let folder = folder_with(&[("a.tl", code.as_bytes())]);
    run_in(&folder, &["a.tl"]).prints("21\n20\n");
    run_in(&folder, &["run", "a.tl"]).prints("21\n20\n");
    run(&["-e", code]).prints("21\n20\n");
    run_piped(&[], code).prints("21\n20\n");
    run_piped(&["-"], code).prints("21\n20\n");
    run(&["-e", "-1"]).prints("-1\n");
    run(&[]).prints("");
}

#[test]
fn version_and_help_go_to_standard_output() {
    run(&["--version"]).prints(concat!("tallow ", env!("CARGO_PKG_VERSION"), "\n"));
    let help = run(&["--help"]);
    assert_eq!(help.status, Some(0));
    for flag in ["--device", "--engine", "--floatx", "--seed", "--threads", "--set", "--color"] {
        assert!(help.stdout.contains(flag), "{help:#?}");
    }
}

#[test]
fn completions_name_the_flags_and_their_choices() {
    for shell in ["bash", "zsh", "fish"] {
        let Run { status, stdout, .. } = run(&["--completions", shell]);
        assert!(
            status == Some(0) && stdout.contains("engine") && stdout.contains("candle"),
            "{stdout}"
        );
    }
    run(&["--completions", "cmd"]).fails(2, "bash");
}

#[test]
fn flags_add_up_on_both_sides_of_the_file() {
    let folder = folder_with(&[("a.tl", b"print(param('a', 0), param('b', ''), param('c', 3))")]);
    let arguments = ["--set", "a=1", "run", "--threads", "1", "a.tl", "--set", "b=x=y"];
    run_in(&folder, &arguments).prints("1 x=y 3\n");
}

#[test]
fn floatx_chooses_the_default_float() {
    run(&["-e", "print(zeros(1).dtype == f64)"]).prints("True\n");
    run(&["--floatx", "f32", "-e", "print(zeros(1).dtype == f32)"]).prints("True\n");
}

#[test]
fn draws_follow_the_seed_on_either_engine() {
    let draws = |flags: &[&str]| run(&[flags, &["-e", "print(uniform((3,)))"]].concat());
    let first = draws(&[]).stdout;
    draws(&["--seed", "0", "--engine", "candle", "--device", "cpu"]).prints(&first);
    assert_ne!(draws(&["--seed", "1"]).stdout, first);
}

#[test]
fn a_loop_in_bands_gives_the_same_bits_on_any_number_of_threads() {
    let code = "shared w = normal((48, 48), std=0.2); shared xs = normal((19, 131, 48))
        h = scan(lambda h, x: (tanh(h @ w + x), None), xs[0], xs)[0]
        fn f() = grad(sum(h * h), w)
        assert 'bands of rows' in dump(f, stage='plan')
        json(f())";
    let alone = run(&["--threads", "1", "-e", code]);
    assert_eq!(alone.status, Some(0), "{alone:?}");
    for threads in ["2", "5"] {
        run(&["--threads", threads, "-e", code]).prints(&alone.stdout);
    }
}

#[test]
fn bad_usage_exits_with_2_and_runs_nothing() {
    let folder = folder_with(&[("a.tl", b"print(1)")]);
    for (arguments, words) in [
        (&["a.tl", "--fast"][..], "--fast"),
        (&["a.tl", "--device", "cuda:x"], "cuda:N"),
        (&["a.tl", "--engine", "steam"], "fused or candle"),
        (&["a.tl", "--floatx", "i32"], "f32 or f64"),
        (&["a.tl", "--seed", "-1"], "--seed"),
        (&["a.tl", "--threads", "0"], "at least 1"),
        (&["a.tl", "--threads", "5000"], "from 1 to 1024"),
        (&["a.tl", "--seed", "9223372036854775808"], "at most"),
        (&["a.tl", "--set", "rate"], "NAME=VALUE"),
        (&["a.tl", "--color", "red"], "--color"),
        (&["a.tl", "-e", "1"], "-e"),
        (&["a.tl", "b.tl"], "one script"),
        (&["run"], "needs a script"),
        (&["missing.tl"], "cannot read `missing.tl`"),
        (&["."], "cannot read `.`"),
    ] {
        let run = run_in(&folder, arguments);
        run.fails(2, words);
        assert_eq!(run.stdout, "");
    }
}

#[test]
#[cfg(not(feature = "cuda"))]
fn a_device_that_was_not_built_in_is_bad_usage() {
    run(&["--device", "cuda", "-e", "1"]).fails(2, "cuda");
}

#[test]
fn an_error_exits_with_1_and_names_its_place() {
    let code = "print(1)\ny = missing\nprint(2)\n";
    let folder = folder_with(&[("models/a.tl", code.as_bytes())]);
    for (run, name) in [
        (run_in(&folder, &["models/a.tl"]), "models/a.tl"),
        (run(&["-e", code]), "<-e>"),
        (run_piped(&[], code), "<stdin>"),
    ] {
        run.fails(1, &format!(" --> {name}:2:5\n  |\n2 | y = missing\n  |     ^^^^^^^"));
        assert!(run.stderr.starts_with("error: ") && run.stdout == "1\n", "{run:#?}");
    }
}

#[test]
fn a_syntax_error_stops_a_script_before_it_starts() {
    let run = run(&["-e", "print(1)\nf(2"]);
    run.fails(1, "<-e>:2:2");
    assert_eq!(run.stdout, "");
}

#[test]
fn quit_ends_a_script_with_success() {
    run(&["-e", "print(1)\n:quit\nprint(2)"]).prints("1\n");
}

#[test]
fn use_starts_at_the_scripts_folder() {
    let folder = folder_with(&[("in/a.tl", b"use 'b.tl'\nprint(x)"), ("in/b.tl", b"x = 5")]);
    run_in(&folder, &["in/a.tl"]).prints("5\n");
}

#[test]
fn files_are_found_from_the_script_or_else_from_the_working_folder() {
    let code = "save('copy.txt', load('which.txt')); load('copy.txt')";
    let folder = folder_with(&[
        ("in/a.tl", code.as_bytes()),
        ("in/which.txt", b"in"),
        ("which.txt", b"out"),
    ]);
    run_in(&folder, &["in/a.tl"]).prints("in\n");
    assert!(!folder.path().join("copy.txt").exists());
    run_in(&folder, &["-e", code]).prints("out\n");
    let piped = fs::File::open(folder.path().join("in/a.tl")).unwrap();
    Run::of(tallow(&[]).current_dir(&folder).stdin(piped).spawn().unwrap()).prints("out\n");
}

#[test]
fn every_command_but_undo_works_in_a_script() {
    let script = "shared w = 1.0\nfn f() = w\n:dump f\n:source f\n:node f, 0\n:inputs f\n\
        :variables f\n:outputs f\n:variable f, 'w'\n:fingerprint f\n:same_graph f, f\n:diff f, f\n\
        :explain f\n:profile f\n:watch f\n:stats\n:help\n:help f\n:vars\n:type w\n:time f()\n\
        :device\n:save b.tl\n:reset\n:load b.tl\nprint('loaded', f())\n:quit\nmissing";
    let run = run_in(&folder_with(&[("a.tl", script.as_bytes())]), &["a.tl"]);
    assert!(run.status == Some(0) && run.stdout.ends_with("loaded 1.0\n"), "{run:#?}");
}

#[test]
fn a_file_that_uses_itself_is_an_error_before_it_runs_again() {
    let folder =
        folder_with(&[("a.tl", b"print(1)\nuse 'in/b.tl'"), ("in/b.tl", b"use '../a.tl'")]);
    let run = run_in(&folder, &["a.tl"]);
    run.fails(1, "uses itself");
    assert_eq!(run.stdout, "1\n");
}

#[test]
fn a_used_file_must_be_a_text() {
    let folder = folder_with(&[("in/latin.tl", b"# caf\xe9\n")]);
    run_in(&folder, &["-e", "use 'in'"]).fails(1, "cannot read `in`");
    run_in(&folder, &["-e", ":load missing.tl"]).fails(1, "cannot read `missing.tl`");
    run_in(&folder, &["-e", "use 'in/latin.tl'"]).fails(1, "not UTF-8");
    fs::File::create(folder.path().join("huge.tl")).unwrap().set_len(250_000_001).unwrap();
    run_in(&folder, &["huge.tl"]).fails(1, "too long");
}

#[test]
fn a_saved_session_replays_from_any_folder_and_without_the_flags() {
    let folder = folder_with(&[
        ("in/model.tl", b"shared w = normal((3,))\n# Halves it.\nfn halve() { update w /= 2 }"),
        ("in/more.tl", b"set w += 1"),
        ("out/empty.tl", b""),
    ]);
    let report = "print(json(w), w.dtype, json(normal((2,))))\n:help halve";
    let entries = "use 'in/model.tl'\nmissing\nfor i in range(2) { use 'in/more.tl' }\n\
        :load in/more.tl\nhalve();\n:type halve()\n:vars\n:save out/my work.tl\n";
    let mut command = tallow(&["-i", "--seed", "7", "--floatx", "f32"]);
    let mut child = command.current_dir(&folder).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(format!("{entries}{report}\n").as_bytes()).unwrap();
    let first = Run::of(child);
    assert!(!first.stderr.contains("warning"), "{first:#?}");

    let code = format!(":load \"my work.tl\"\n{report}");
    let replay =
        Run::of(tallow(&["-e", &code]).current_dir(folder.path().join("out")).spawn().unwrap());
    assert!(
        replay.stdout.contains("Halves it.") && first.stdout.ends_with(&replay.stdout),
        "{first:#?}\n{replay:#?}"
    );
    assert_eq!(fs::read_dir(folder.path().join("out")).unwrap().count(), 2);
}

#[test]
fn a_loop_that_stopped_midway_replays_as_far() {
    let folder = folder_with(&[]);
    let saved = folder.path().join("saved.tl");
    let entries = format!(
        "shared w = 0\nfor i in range(3) {{\nset w += 1 // (1 - i)\n}}\n:save {}\n",
        saved.display()
    );
    assert!(!run_piped(&["-i"], &entries).stderr.contains("warning"));
    run_in(&folder, &["-e", "use 'saved.tl'; print(w, i)"]).prints("1 1\n");
}

#[test]
fn saving_replaces_only_a_plain_file() {
    let folder = folder_with(&[("in/a.tl", b"")]);
    run_in(&folder, &["-e", ":save in"]).fails(1, "not a plain file");
    run_in(&folder, &["-e", ":save nowhere/a.tl"]).fails(1, "cannot write `nowhere/a.tl`");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let folder = folder_with(&[("a.tl", b"\xef\xbb\xbfx = 1\r\nprint(x)\r\nmissing\r\n")]);
    let run = run_in(&folder, &["a.tl"]);
    run.fails(1, "a.tl:3:1");
    assert!(run.stdout == "1\n" && !run.stderr.contains('\r'), "{run:#?}");
}

#[test]
fn a_script_that_is_not_utf8_is_told_so() {
    let folder = folder_with(&[("latin.tl", b"1\n# caf\xe9\n"), ("wide.tl", b"\xff\xfe1\0")]);
    run_in(&folder, &["latin.tl"])
        .fails(1, "not UTF-8 text: it has the byte 0xe9\n --> latin.tl:2:6");
    run_in(&folder, &["wide.tl"]).fails(1, "UTF-16");
}

#[test]
fn results_and_warnings_take_their_own_streams_in_order() {
    let code = "print('before')\nshared w = 1.0\nw = w - 1\nprint('after')";
    let apart = run(&["-e", code]);
    assert_eq!((apart.status, &*apart.stdout), (Some(0), "before\nafter\n"));
    assert!(apart.stderr.starts_with("warning: "), "{apart:#?}");

    let (mut reader, writer) = io::pipe().unwrap();
    let child = tallow(&["-e", code]).stdout(writer.try_clone().unwrap()).stderr(writer).spawn();
    let mut together = String::new();
    reader.read_to_string(&mut together).unwrap();
    assert_eq!(Run::of(child.unwrap()).status, Some(0));
    assert_eq!(together, format!("before\n{}after\n", apart.stderr));
}

#[test]
fn a_pipe_gets_colour_only_when_it_is_asked_for() {
    assert!(!run(&["-e", "missing"]).stderr.contains('\x1b'));
    assert!(run(&["-e", "missing", "--color", "always"]).stderr.contains('\x1b'));
}

#[test]
fn piped_entries_after_a_script_carry_on_past_errors() {
    let run = run_piped(&["-i", "-e", "x = 4"], "missing\n(x +\n1)\n");
    run.fails(0, "<input 1>:1:1");
    assert_eq!(run.stdout, "5\n");
}

#[test]
fn output_arrives_while_a_script_runs_and_sigint_exits_with_130() {
    let (child, line) = start_and_read_line("print('started')\nwhile True { }");
    assert_eq!(line, "started\n");
    // SAFETY: `kill` takes no pointers, and the child has not been waited for, so the id is its.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    Run::of(child).fails(130, "interrupted");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let (child, line) = start_and_read_line("while True { print(1) }");
    assert_eq!(line, "1\n");
    Run::of(child).prints("");
}

#[test]
fn output_that_cannot_be_stored_is_an_error() {
    let Ok(full) = fs::OpenOptions::new().write(true).open("/dev/full") else {
        // Written past the harness, which hides what a passing test prints.
        return writeln!(io::stderr(), "skipped: there is no /dev/full").unwrap();
    };
    Run::of(tallow(&["-e", "1"]).stdout(full).spawn().unwrap()).fails(1, "cannot write the output");
}

#[test]
fn debug_print_speaks_at_each_step_and_only_on_the_side_taken() {
    let code = "fn f(s: i64) = cond(s > 0, debug_print('yes', s), debug_print('no', s))\nf(2);\n\
                scan(lambda c, _: (debug_print('c', c) + 1, None), array(0), length=2);";
    run(&["-e", code]).prints("yes: 2\nc: 0\nc: 1\n");
}

#[test]
fn a_carriage_return_alone_ends_a_line() {
    let code = "# Mine.\rdef f() = '''a\rb'''\r:help f\rprint(repr(f()))\r\rmissing\r";
    let folder = folder_with(&[("a.tl", code.as_bytes())]);
    for arguments in [&["a.tl"][..], &["-e", code], &["-e", "use 'a.tl'"]] {
        let run = run_in(&folder, arguments);
        run.fails(1, ":7:1\n  |\n7 | missing\n");
        assert_eq!(run.stdout, "f()\n  Mine.\n'a\\nb'\n");
    }
}

#[test]
fn a_tilde_in_a_path_is_the_home_folder() {
    let home = folder_with(&[]);
    let mut command = tallow(&["-e", "x = 4\n:save ~/a.tl\n:reset\n:load ~/a.tl\nx"]);
    Run::of(command.env("HOME", home.path()).spawn().unwrap()).prints("4\n");
    assert!(home.path().join("a.tl").is_file());
}
