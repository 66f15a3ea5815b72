//! A write that fails or is killed leaves the old file whole.

#![cfg(target_os = "linux")]

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use crate::folder::Folder;

/// Runs code with room for only a small file, which stands in for a full disk.
fn cramped(folder: &Folder, code: &str) -> Output {
    let limit = || {
        let room = libc::rlimit { rlim_cur: 100_000, rlim_max: 100_000 };
        // SAFETY: both calls are safe between fork and exec, and `room` outlives them.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &room);
        }
        Ok(())
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_tallow"));
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(limit) };
    command.args(["-e", code]).current_dir(folder.path("")).output().unwrap()
}

#[test]
fn a_full_disk_is_one_error_and_leaves_only_the_old_file() {
    for (name, call) in [
        ("a.npy", "save('a.npy', x)"),
        ("a.npz", "save('a.npz', dict(x=x, y=x))"),
        ("a.npz", "save('a.npz', dict(x=x, y=x), compress=True)"),
        ("a.safetensors", "save('a.safetensors', dict(x=x))"),
        ("a.csv", "save('a.csv', x)"),
        ("a.txt", "save('a.txt', json(x))"),
        ("a.ckpt", "checkpoint('a.ckpt')"),
        ("a.onnx", "save('a.onnx', constant(x) + 1)"),
        ("a.pb", "save('a.pb', constant(x) + 1)"),
        ("a.svg", "imshow(uniform((250, 250, 3)), file='a.svg')"),
        ("a.tl", &format!("text = '{}'\n:save a.tl", "a".repeat(100_000))),
    ] {
        let folder = Folder::new();
        folder.write(name, "old");
        let output = cramped(&folder, &format!("x = normal(50000); {call}"));
        let error = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{error}");
        assert!(error.starts_with("error: cannot") && error.contains("too large"), "{error}");
        assert_eq!(folder.read(name), b"old");
        assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
    }
}

/// `TALLOW_STRESS=50` kills fifty times as often.
#[test]
fn a_kill_at_any_moment_leaves_a_whole_file() {
    let stress: usize = std::env::var("TALLOW_STRESS").map_or(1, |times| times.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(0);
    let text = format!("text = '{}'", "a".repeat(300_000));
    for (setup, write, check) in [
        ("", "checkpoint('a.ckpt')", "restore('a.ckpt')"),
        ("", "save('a.npy', x)", "x = load('a.npy')"),
        ("", "save('a.npz', dict(x=x))", "x = load('a.npz').x"),
        ("", "save('a.csv', x)", "x = load('a.csv')"),
        (&text, ":save a.tl", "use 'a.tl'; assert len(text) == 300000"),
    ] {
        let mut folder = Folder::new();
        let rounds = (0..1000).map(|n| format!("x = full(50000, {n})\n{write}\nprint()\n"));
        folder.write("writer.tl", format!("{setup}\n{}", rounds.collect::<String>()));
        for _ in 0..3 * stress {
            let mut command = Command::new(env!("CARGO_BIN_EXE_tallow"));
            let mut child = command
                .arg(folder.path("writer.tl"))
                .current_dir(folder.path(""))
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            // After its first file it does little but write the next.
            assert!(BufReader::new(child.stdout.as_mut().unwrap()).lines().next().is_some());
            thread::sleep(Duration::from_micros(rng.u64(..20_000)));
            child.kill().unwrap();
            child.wait().unwrap();
            folder.run(&format!("x = None; {check}; assert array_equal(x, full(50000, x[0]))"));
        }
    }
}

#[test]
fn links_and_permissions_stay_and_a_read_only_file_is_not_replaced() {
    let mut folder = Folder::new();
    symlink("target.txt", folder.path("link.txt")).unwrap();
    folder.run("save('link.txt', 'first')");
    fs::set_permissions(folder.path("target.txt"), Permissions::from_mode(0o600)).unwrap();
    folder.run("save('link.txt', 'second')");
    assert!(folder.path("link.txt").is_symlink());
    assert_eq!(
        fs::metadata(folder.path("target.txt")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    fs::set_permissions(folder.path("target.txt"), Permissions::from_mode(0o400)).unwrap();
    folder.refuses("save('link.txt', 'third')", &["read-only"]);
    folder.refuses("save('absent/a.txt', 'third')", &["cannot save", "No such file"]);
    assert_eq!(folder.read("target.txt"), b"second");
}
