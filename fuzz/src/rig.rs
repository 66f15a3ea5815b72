//! Sessions in a scratch folder, and what becomes of a find.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::{env, fs, panic, process};

use tallow::{Engine, Error, Options, Output, Session};

use crate::watchdog::watched;

/// A new session costs more than most inputs do, so each serves this many.
const INPUTS_EACH: usize = 500;

static INPUT: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
/// Where finds are gathered, if a run is to go on after one.
static FINDS: OnceLock<Option<PathBuf>> = OnceLock::new();

thread_local! {
    static RIG: RefCell<Option<Rig>> = const { RefCell::new(None) };
}

pub struct Rig {
    pub sessions: Vec<Session>,
    inputs: usize,
}

impl Rig {
    /// Tries one input on sessions that have each run their code on their engine.
    pub fn with(input: &[u8], setups: &[(Engine, &str)], work: impl FnOnce(&mut Self)) {
        FINDS.get_or_init(start);
        *INPUT.lock().unwrap() = input.to_vec();
        RIG.with_borrow_mut(|rig| {
            rig.take_if(|rig| rig.inputs == INPUTS_EACH);
            let rig = rig.get_or_insert_with(|| Self {
                sessions: setups.iter().map(session).collect(),
                inputs: 0,
            });
            rig.inputs += 1;
            work(rig);
        });
    }

    pub fn watched<T>(&mut self, session: usize, work: impl FnOnce(&mut Session) -> T) -> T {
        let session = &mut self.sessions[session];
        watched(session.interrupter(), || work(session))
    }

    pub fn run(&mut self, session: usize, code: &str) -> Result<Vec<Output>, Error> {
        self.watched(session, |session| session.run(code))
    }
}

fn session(&(engine, setup): &(Engine, &str)) -> Session {
    let mut options = Options::default();
    (options.engine, options.threads) = (engine, Some(1));
    let mut session = Session::with_options(options).unwrap();
    session.run(setup).unwrap();
    session
}

/// Under `cfg(fuzzing)` every path means a file in the working folder, so that is made a scratch one.
fn start() -> Option<PathBuf> {
    let finds = env::var_os("TALLOW_FINDS").map(|folder| std::path::absolute(folder).unwrap());
    let scratch = env::temp_dir().join(format!("tallow-fuzz-{}", process::id()));
    fs::create_dir(&scratch).unwrap();
    env::set_current_dir(scratch).unwrap();
    // A session catches a panic, but this hears of it first.
    panic::set_hook(Box::new(|panic| {
        report(&panic.location().map(ToString::to_string).unwrap_or_default(), &panic.to_string())
    }));
    finds
}

/// Ends the run, or else keeps the first input that shows this kind of fault.
pub fn report(kind: &str, details: &str) {
    let Some(Some(folder)) = FINDS.get() else {
        eprintln!("find: {kind}\n{details}");
        process::abort();
    };
    let name = kind.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let path = folder.join(&name[name.len().saturating_sub(100)..]);
    if SEEN.lock().unwrap().insert(name) && !path.exists() {
        eprintln!("find: {kind}");
        fs::write(&path, &*INPUT.lock().unwrap()).unwrap();
        fs::write(path.with_extension("txt"), details).unwrap();
    }
}
