//! A pseudo-terminal to type into, and an emulator that draws its screen.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rexpect::process::{PtyProcess, Signal, WaitStatus};
use tempfile::TempDir;

const ROWS: u16 = 500;
const COLUMNS: u16 = 120;
/// Only a test that has failed waits this long.
const DEADLINE: Duration = Duration::from_secs(60);
/// Long enough that the next key is not taken to be pasted.
const PAUSE: Duration = Duration::from_millis(50);

pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const HOME: &str = "\x1b[H";
pub const END: &str = "\x1b[F";
pub const BACKSPACE: &str = "\x7f";
pub const ALT_ENTER: &str = "\x1b\r";
pub const LEFT: &str = "\x1b[D";
pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";

pub struct Terminal {
    process: PtyProcess,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    /// All that has been drawn, as the program wrote it.
    pub written: Vec<u8>,
}

/// The program, with `home` as its working folder and as the place for all that it keeps.
pub fn tallow(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tallow"));
    command.current_dir(home).env("XDG_STATE_HOME", home).env("TERM", "xterm");
    command.env_remove("NO_COLOR").env_remove("TALLOW_HISTORY");
    command
}

pub fn start() -> (Terminal, TempDir) {
    start_with(|command| command)
}

pub fn start_with(adjust: impl FnOnce(&mut Command) -> &mut Command) -> (Terminal, TempDir) {
    let home = TempDir::new().unwrap();
    let mut command = tallow(home.path());
    adjust(&mut command);
    (Terminal::open(command), home)
}

impl Terminal {
    /// Starts a command, and waits for its first prompt.
    pub fn open(mut command: Command) -> Terminal {
        let set_up = || {
            let size = libc::winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
            // SAFETY: this request only reads one `winsize`.
            unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSWINSZ, &size) };
            // SAFETY: it installs no handler. Under `nohup` the signal would stay ignored.
            unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: the closure only makes system calls, and does not allocate or lock.
        unsafe { command.pre_exec(set_up) };
        let mut process = PtyProcess::new(command).unwrap();
        process.set_kill_timeout(Some(1000));
        let keyboard = process.get_file_handle().unwrap();

        let mut display = keyboard.try_clone().unwrap();
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut bytes) {
                if sender.send(bytes[..count].to_vec()).is_err() {
                    break;
                }
            }
        });
        let emulator = vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0);
        let mut terminal = Terminal { process, keyboard, output, emulator, written: Vec::new() };
        terminal.prompt_from(0);
        terminal
    }

    pub fn row(&self) -> usize {
        self.emulator.screen().cursor_position().0.into()
    }

    /// The screen's lines, down to the cursor's.
    pub fn lines(&self) -> Vec<String> {
        let rows = self.emulator.screen().rows(0, COLUMNS).take(self.row() + 1);
        rows.map(|row| row.trim_end().to_owned()).collect()
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn wait_until(&mut self, is_done: impl Fn(&[String]) -> bool) {
        self.wait_for(|terminal| is_done(&terminal.lines()));
    }

    pub fn wait_for(&mut self, is_done: impl Fn(&Terminal) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            match self.output.recv_timeout(DEADLINE) {
                Ok(bytes) if start.elapsed() < DEADLINE => {
                    self.emulator.process(&bytes);
                    self.written.extend(bytes);
                }
                _ => panic!("it never came; the screen shows:\n{}", self.screen().join("\n")),
            }
        }
    }

    /// All the screen's lines, down to the last that is not blank.
    pub fn screen(&self) -> Vec<String> {
        let rows = self.emulator.screen().rows(0, COLUMNS).map(|row| row.trim_end().to_owned());
        rows.collect::<Vec<_>>().join("\n").trim_end().lines().map(String::from).collect()
    }

    /// Waits until the screen ends with these lines.
    pub fn shows(&mut self, lines: &[&str]) {
        let lines: Vec<String> = lines.iter().map(|&line| line.into()).collect();
        self.wait_for(|terminal| terminal.screen().ends_with(&lines));
    }

    /// Presses keys at a person's pace, once the screen ends with this line.
    pub fn after(&mut self, line: &str, keys: &str) {
        self.shows(&[line]);
        std::thread::sleep(PAUSE);
        self.press(keys);
    }

    /// The cell where this text last begins on the screen.
    pub fn cell(&self, text: &str) -> &vt100::Cell {
        let rows = self.screen();
        let found = rows
            .iter()
            .enumerate()
            .rev()
            .find_map(|(row, line)| Some((row, line[..line.rfind(text)?].chars().count())));
        let (row, column) = found.unwrap_or_else(|| panic!("no `{text}` in {rows:#?}"));
        self.emulator.screen().cell(row as u16, column as u16).unwrap()
    }

    /// Ends the program as a closed window or a lack of memory would.
    pub fn kill(mut self, signal: Signal) {
        self.process.signal(signal).unwrap();
        assert!(matches!(self.process.wait().unwrap(), WaitStatus::Signaled(..)));
    }

    /// Waits for an empty prompt on or below a row, and returns the lines from that row up to it.
    pub fn prompt_from(&mut self, row: usize) -> String {
        self.wait_until(|lines| {
            lines.len() > row && matches!(lines[lines.len() - 1].as_str(), ">>>" | "...")
        });
        self.lines()[row..self.row()].join("\n")
    }

    /// Types keys and Enter, and returns what appears before the next prompt.
    pub fn enter(&mut self, keys: &str) -> String {
        let row = self.row();
        self.press(&format!("{keys}\r"));
        self.prompt_from(row + 1)
    }

    #[track_caller]
    pub fn expect(&mut self, keys: &str, words: &str) {
        let answer = self.enter(keys);
        assert!(answer.contains(words), "no `{words}` in the answer to `{keys}`:\n{answer}");
    }

    pub fn is_coloured(&self, text: &str) -> bool {
        self.cell(text).fgcolor() != vt100::Color::Default
    }

    /// Presses keys that must end the program with success.
    #[track_caller]
    pub fn leave(mut self, keys: &str) {
        self.press(keys);
        loop {
            match self.output.recv_timeout(DEADLINE) {
                Ok(_) => {}
                Err(error) => break assert_eq!(error, mpsc::RecvTimeoutError::Disconnected),
            }
        }
        assert!(matches!(self.process.wait().unwrap(), WaitStatus::Exited(_, 0)));
    }
}
