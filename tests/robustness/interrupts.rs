//! An interrupt stops any work, and leaves each array wholly old or wholly new.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tallow::{Engine, Options, Session};

use crate::stress;

fn sessions(setup: &str) -> [Session; 2] {
    [Engine::Fused, Engine::Candle].map(|engine| {
        let mut options = Options::default();
        (options.engine, options.threads) = (engine, Some(2));
        let mut session = Session::with_options(options).unwrap();
        run(&mut session, setup);
        session
    })
}

#[track_caller]
fn run(session: &mut Session, code: &str) {
    if let Err(error) = session.run(code) {
        panic!("{error}");
    }
}

/// `code` must have no end of its own, or none for hours.
#[track_caller]
fn interrupt(session: &mut Session, code: &str, delay: Duration) {
    let interrupter = session.interrupter();
    let other = thread::spawn(move || {
        thread::sleep(delay);
        interrupter.interrupt();
    });
    let error = session.run(code).expect_err(code);
    assert!(error.is_interrupt(), "{error}");
    other.join().unwrap();
}

/// Repeats `step`, stops it at random moments, and runs `check` after each.
fn stop_at_random(setup: &str, step: &str, check: &str, times: usize) {
    let mut rng = Rng::with_seed(0);
    for mut session in sessions(setup) {
        // The moments are spread over a few steps, however fast this build is.
        let start = Instant::now();
        run(&mut session, step);
        let span = 3 * start.elapsed();
        run(&mut session, check);
        for _ in 0..times * stress() {
            interrupt(&mut session, &format!("while True {{ {step} }}"), span.mul_f64(rng.f64()));
            run(&mut session, check);
        }
    }
}

#[test]
fn an_interrupted_call_happens_wholly_or_not_at_all() {
    let setup = "
        shared calls = 0; shared noise = 0.0
        shared whole = zeros(100000); shared columns = zeros((300, 200)); shared picked = zeros(20000, f32)
        shared product = zeros((60, 60)); shared looped = zeros(50); shared growing: i64[?] = arange(0)
        fn step() {
          update whole += 1
          update columns[:, ::2] += 1
          update cast(picked, f64)[permutation(20000)] += 1
          update product = product @ eye(60) + 1
          update looped = scan(lambda c, _: (c + 0.125, None), looped, length=8)[0]
          update growing = arange(calls % 3 + 1)
          update noise = normal(())
          update calls += 1
        }
        checked = 0";
    // The generator counts the evaluations that drew, so as many plain draws bring it as far.
    let check = "
        for x in [whole, columns[:, ::2], picked, product, looped] { assert all(x == calls) }
        assert not any(columns[:, 1::2]) and len(value(growing)) == (calls - 1) % 3 + 1
        next = uniform(); seed(0)
        for i in range(calls - checked) { uniform() }
        assert uniform() == next
        seed(0); checked = value(calls)";
    stop_at_random(setup, "step()", check, 30);
}

#[test]
fn an_interrupted_write_in_place_happens_wholly_or_not_at_all() {
    let setup = "shared w = zeros((400, 300)); a = zeros((400, 300)); d = dict(a=zeros(100000))";
    let step =
        "set w += 1; set w.T[::2] -= 1; set w[w < inf] += 1; a += 1; a[:, ::2] -= 1; d.a += 1";
    let check =
        "for x in [w[:, ::2], w[:, 1::2], a[:, ::2], a[:, 1::2], d.a] { assert min(x) == max(x) }";
    stop_at_random(setup, step, check, 20);
}

#[test]
fn an_interrupted_save_or_restore_leaves_whole_files_and_names() {
    let folder = tempfile::tempdir().unwrap();
    let setup = format!(
        "kept, table = {:?}, {:?}; shared v = zeros(50000); shared w = zeros(50000)",
        folder.path().join("a.ckpt"),
        folder.path().join("a.csv")
    );
    let step = "fn both() { update v += 1; update w += 1 }
        both(); checkpoint(kept); save(table, v[:2000]); both(); restore(kept)";
    let check = "assert array_equal(v, w) and len(load(table)) == 2000
        restore(kept); assert array_equal(v, w)";
    stop_at_random(&setup, step, check, 5);
}

#[test]
fn work_that_would_take_hours_is_stopped() {
    let setup = "
        shared w = 1.0
        wide = broadcast_to(1.0, (10 ** 7, 10 ** 7))
        def tree(depth) { x = [1]; for i in range(depth) { x = [x, x] }; return x }
        def fib(n) = n if n < 2 else fib(n - 1) + fib(n - 2)
        fn spin() = scan(lambda c, _: (sin(c), None), w, length=10 ** 15)[0]";
    for mut session in sessions(setup) {
        for code in [
            "for i in range(10 ** 15) { }",
            "[i for i in range(10 ** 15) if i < 0]",
            "fib(99)",
            "sorted([1, 2], key=lambda _: fib(99))",
            "fails(lambda: fib(99))",
            "tree(60) == tree(60)",
            "spin()",
            "profile(spin)",
            "watch(spin)",
            "value(while_loop(lambda c: c > 0, abs, w))",
            "fn unrolled() { for i in range(10 ** 15) { w + 1 } }",
        ] {
            interrupt(&mut session, code, Duration::from_millis(30));
            run(&mut session, "assert w == 1");
        }
    }
}
