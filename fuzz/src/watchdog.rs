//! Stops work that goes on too long. It counts the processor's time, so a busy machine raises no alarm.

use std::sync::{Mutex, Once};
use std::thread;
use std::time::Duration;

use tallow::Interrupter;

const PATIENCE: Duration = Duration::from_millis(150);
/// Work that outlasts its interrupt by this much is a find.
const DEAF: Duration = Duration::from_secs(8);

static WATCHED: Mutex<Option<(Duration, Interrupter)>> = Mutex::new(None);

fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec` that outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn watched<T>(interrupter: Interrupter, work: impl FnOnce() -> T) -> T {
    static START: Once = Once::new();
    START.call_once(|| drop(thread::spawn(watch)));
    *WATCHED.lock().unwrap() = Some((processor_time(), interrupter));
    let result = work();
    *WATCHED.lock().unwrap() = None;
    result
}

fn watch() {
    loop {
        thread::sleep(PATIENCE / 4);
        let Some((start, interrupter)) = &*WATCHED.lock().unwrap() else { continue };
        let spent = processor_time() - *start;
        if spent > PATIENCE + DEAF {
            eprintln!("find: deaf to the interrupt");
            std::process::abort();
        } else if spent > PATIENCE {
            interrupter.interrupt();
        }
    }
}
