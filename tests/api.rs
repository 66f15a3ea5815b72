//! The Rust API, as a program that depends on Tallow uses it.

use std::thread;

use tallow::ndarray::{self, Array2, ArrayD, ShapeBuilder, arr0, array, s};
use tallow::{Error, Output, Session, Value};

fn session(code: &str) -> Session {
    let mut session = Session::new();
    session.run(code).unwrap();
    session
}

fn shown(session: &mut Session, code: &str) -> String {
    session.run(code).unwrap().iter().map(Output::to_string).collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_variable_is_set_read_and_drawn() -> Result<(), Error> {
    let mut s = tallow::Session::new();
    s.run("shared w = zeros(2)")?;
    s.set("w", tallow::ndarray::array![1.0, 2.0])?;
    let y: ndarray::ArrayD<f64> = s.get("w * 2")?;
    assert_eq!(y, array![2.0, 4.0].into_dyn());
    assert_eq!(s.get::<f64>("sum(w)")?, arr0(3.0).into_dyn());
    let cell = s.cell(r#":dump w * 2"#);
    let [Output::Result(dump)] = cell.outputs() else { panic!("{cell}") };
    assert!(dump.text().contains("multiply") && dump.svg().unwrap().contains("<svg"));
    Ok(())
}

#[test]
fn arrays_of_any_layout_go_in() -> Result<(), Error> {
    let mut session = Session::new();
    let by_columns = Array2::from_shape_fn((3, 4).f(), |(i, j)| (i * 4 + j) as i32);
    let row = array![1, 2, 3];
    for view in [
        by_columns.view(),
        by_columns.t(),
        by_columns.slice(s![..;-1, 1..;2]),
        by_columns.slice(s![0..0, ..]),
        row.broadcast((2, 3)).unwrap(),
    ] {
        session.set("a", view)?;
        assert_eq!(session.get::<i32>("a")?, view.into_dyn());
        assert_eq!(session.get::<i32>("a.T[::-1]")?, view.t().slice(s![..;-1, ..]).into_dyn());
    }
    let one = arr0(1.0);
    assert_fails(session.set("a", one.broadcast((1 << 30, 1 << 30)).unwrap()), "memory");
    Ok(())
}

#[test]
fn arrays_keep_their_dtype_and_numbers_are_weak() -> Result<(), Error> {
    let mut session = Session::new();
    session.set("single", vec![1f32, 2.0])?;
    session.set("mask", [true, false])?;
    session.set("rate", 0.5)?;
    session.set("n", 2usize)?;
    session.set("name", "<x>")?;
    let code = "print((single * rate).dtype, mask.dtype, name); input x: f64[n]; x.shape";
    assert_eq!(shown(&mut session, code), "f32 bool <x>\n(2,)");
    assert_fails(session.set("n", usize::MAX), "does not fit");
    session.set("seed", 7u64)?;
    session.set("step", -2i16)?;
    assert_eq!(shown(&mut session, "seed * step"), "-14");
    Ok(())
}

#[test]
fn setting_a_variable_reaches_the_functions_that_read_it() -> Result<(), Error> {
    let mut session = session("shared w = zeros((2, 2), dtype=f32); row = w[1]; fn f() = sum(w)");
    let before = session.get::<f32>("w")?;
    session.set("w", 1)?;
    session.set("row", array![2.0, 3.0])?;
    session.set("w[0, 0]", 4.0)?;
    assert_eq!(shown(&mut session, "f(); w.dtype"), "f32");
    assert_eq!(session.get::<f32>("f()")?, arr0(10.0).into_dyn());
    assert_eq!(before, ArrayD::<f32>::zeros(vec![2, 2]));
    Ok(())
}

#[test]
fn a_refused_value_changes_nothing() {
    let mut session = session("shared k = [1, 2]; plain = [1, 2]");
    assert_fails(session.set("k", array![1.5, 2.5]), "a float cannot be stored");
    assert_fails(session.set("k", array![1, 2, 3]), "shape (3,)");
    assert_fails(session.set("k[2]", 0), "<set>:1:");
    assert_fails(session.set("k", "text"), "a string");
    assert_fails(session.set("plain[0]", 0), "not a shared variable");
    assert_fails(session.set("k = 0; x", 0), "one expression");
    assert_fails(session.set("", 0), "one expression");
    assert_eq!(shown(&mut session, "k"), "[1, 2]");
}

#[test]
fn reading_never_drops_a_fraction_or_wraps() {
    let mut session = session("input x: f64[n]");
    assert_eq!(session.get::<f32>("[1, 300]").unwrap(), array![1.0, 300.0].into_dyn());
    assert_fails(session.get::<u8>("[1, 300]"), "300, which does not fit in u8");
    assert_fails(session.get::<bool>("2"), "does not fit in bool");
    assert_fails(session.get::<i64>("1.5"), "a float cannot be read as i64");
    assert_fails(session.get::<f64>("x + 1"), "the input `x`");
    assert_fails(session.get::<f64>("1 + missing"), "<get>:1:5");
    assert_fails(session.get::<f64>("'text'"), "a string");
    assert_fails(session.get::<f64>("y = 1"), "one expression");
}

#[test]
fn a_handle_trains_with_one_compile() -> Result<(), Error> {
    let mut session = session(
        "shared w = zeros(2)
        fn train(x: f64[n, 2], t: f64[n], rate: f64 = 0.25) {
          loss = mean((x @ w - t) ** 2)
          update w -= rate * grad(loss, w)
          return loss
        }",
    );
    let train = session.function("train")?;
    assert_eq!(train.to_string(), "fn train(x: f64[n, 2], t: f64[n], rate: f64) -> f64");
    let (x, t) = (Array2::<f64>::eye(2), array![2.0, 4.0]);
    assert_eq!(session.call(&train, (&x, &t))?.get::<f64>(0)?.sum(), 10.0);
    session.run("train = None")?;
    let results = session.call(&train, (x.t(), t.view(), 1))?;
    assert_eq!(session.get::<f64>("w")?, t.clone().into_dyn());
    assert_eq!(shown(&mut session, "stats().compiles"), "1");

    assert_fails(results.get::<f64>(1), "no result 1");
    assert_fails(session.call(&train, (&x,)), "needs an argument for `t`");
    assert_fails(session.call(&train, (&x, [1.0, 2.0, 3.0])), "`n`");
    assert_eq!(session.get::<f64>("w")?, t.into_dyn());
    Ok(())
}

#[test]
fn a_call_gives_its_results_in_order_and_what_it_printed() -> Result<(), Error> {
    let mut session =
        session("fn f(a: i64, b: i64) = dict(sum=debug_print('sum', a + b), both=[a, b])");
    let f = session.function("f")?;
    let results = session.call(&f, vec![1, 2])?;
    assert_eq!(format!("{results:?}"), "[i64 = 3, i64 = 1, i64 = 2]");
    assert_eq!(results.outputs(), [Output::Print("sum: 3\n".into())]);
    Ok(())
}

#[test]
fn a_handle_serves_only_the_session_that_made_it() {
    let mut first = session("fn f() = 1; def g() = 1");
    assert_fails(first.function("g"), "not a `fn`");
    let f = first.function("f").unwrap();
    assert_fails(Session::new().call(&f, ()), "another session's");
    assert_eq!(first.call(&f, ()).unwrap().len(), 1);
    first.run(":reset").unwrap();
    assert_fails(first.call(&f, ()), "`:reset`");
}

#[test]
fn complex_values_cross_as_parts_that_must_match() -> Result<(), Error> {
    let mut session = session("fn turn(z: c128[n], by: c128 = 1) = z * by");
    let Value::ComplexArray(re, im) = session.value("array([1, 2 + 3j])")? else { panic!() };
    let (turn, z) = (session.function("turn")?, Value::ComplexArray(re.clone(), im));
    let turned =
        session.call_with(&turn, &[z], &[("by".into(), Value::Complex(0.0, 1.0))], drop)?;
    session.set_value("turned", &turned)?;
    assert_eq!(session.get::<f64>("real(turned)")?, array![0.0, -3.0].into_dyn());
    assert_fails(session.call(&turn, ([1.0],)), "call_with");
    for other in ["ones(3)", "ones(2, dtype=f32)"] {
        let Value::Array(other) = session.value(other)? else { panic!() };
        assert_fails(session.set_value("z", &Value::ComplexArray(re.clone(), other)), "one shape");
    }
    assert_fails(Session::new().set_value("f", &Value::Function(turn)), "another session");
    Ok(())
}

#[test]
fn a_handle_is_refused_for_what_it_returns_after_a_refresh() -> Result<(), Error> {
    let mut session = session("def g(x) = x * 1j; fn f(x: f64) = g(x)");
    let f = session.function("f")?;
    assert_fails(session.call(&f, (1.0,)), "call_with");
    session.run("def g(x) = x * 2\n:refresh")?;
    assert_eq!(session.call(&f, (1.0,))?.len(), 1);
    session.run("def g(x) = x * 3j\n:refresh")?;
    assert_fails(session.call(&f, (1.0,)), "call_with");
    Ok(())
}

#[test]
fn undo_and_save_know_of_a_change_from_rust_but_not_of_a_look() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let save = format!(":save {}", folder.path().join("saved.tl").display());
    let mut session = session("shared w = 1; fn read() = w; fn double() { update w *= 2 }");
    let [read, double] = [session.function("read")?, session.function("double")?];
    session.run("set w = 2")?;
    session.call(&read, ())?;
    session.get::<i64>("w")?;
    session.run(":undo")?;
    assert!(!shown(&mut session, &save).contains("warning"));

    session.call(&double, ())?;
    assert_fails(session.run(":undo"), "from Rust");
    session.run("set w = 3")?;
    session.set("w", 4)?;
    assert_fails(session.run(":undo"), "from Rust");
    assert!(shown(&mut session, &save).contains("warning"));
    assert_eq!(shown(&mut session, "w"), "4");
    Ok(())
}

#[test]
fn packed_weights_follow_undo_and_a_change_from_rust() -> Result<(), Error> {
    let mut session = session(
        "shared w = ones((64, 64)); fn total() = sum(ones((20, 64)) @ w.T) / 20
        fn bump() { update w[0, 0] += 1 }",
    );
    let total = session.function("total")?;
    let assert_total = |session: &mut Session, expected: f64| {
        for _ in 0..3 {
            assert_eq!(session.call(&total, ()).unwrap().get::<f64>(0).unwrap().sum(), expected);
        }
    };
    assert_total(&mut session, 4096.0);
    for (change, changed) in [("set w[1] = 2", 4160.0), ("set w = 2", 8192.0), ("bump()", 4097.0)] {
        session.run(change)?;
        assert_total(&mut session, changed);
        session.run(":undo")?;
        assert_total(&mut session, 4096.0);
    }
    session.set("w", Array2::<f64>::eye(64))?;
    assert_total(&mut session, 64.0);
    Ok(())
}

#[test]
fn another_thread_interrupts_a_call_which_changes_nothing() {
    let mut session = session(
        "shared w = 1
        fn spin() { update w = while_loop(lambda i: i >= 0, lambda i: i % 2, w) }",
    );
    let spin = session.function("spin").unwrap();
    let interrupter = session.interrupter();
    let other = thread::spawn(move || interrupter.interrupt());
    assert!(session.call(&spin, ()).unwrap_err().is_interrupt());
    other.join().unwrap();
    assert_eq!(shown(&mut session, "w"), "1");
}

#[test]
fn a_cell_keeps_its_outputs_before_an_error_and_only_it_makes_tables() {
    let mut session = Session::new();
    let cell = session.cell("eye(2)\nmissing");
    let [Output::Result(matrix)] = cell.outputs() else { panic!("{cell}") };
    assert!(matrix.html().unwrap().contains("<td>1.0</td><td>0.0</td>"));
    assert!(cell.error().unwrap().to_string().contains("2 | missing"));
    assert!(
        matches!(&session.run("eye(2)").unwrap()[..], [Output::Result(m)] if m.html().is_none())
    );
}

#[test]
fn a_flooded_cell_keeps_its_start_and_its_end() {
    let text = Session::new().cell("for i in range(200000) { print(i) }").to_string();
    assert!(text.starts_with("0\n1\n") && text.ends_with("\n199999"));
    let note = text.lines().find(|line| line.ends_with("lines left out ...")).unwrap();
    let left_out: usize = note.replace(|c: char| !c.is_ascii_digit(), "").parse().unwrap();
    assert_eq!(text.lines().count() - 1 + left_out, 200_000);
}

#[test]
fn all_but_a_session_and_its_handles_can_leave_their_thread() {
    fn travels<T: Clone + std::fmt::Debug + Send + Sync + 'static>(value: T) -> String {
        thread::spawn(move || format!("{value:?}")).join().unwrap()
    }
    let mut session = Session::new();
    assert!(travels(tallow::Options::default()).contains("Fused"));
    assert!(travels(session.run("6 * 7").unwrap()).contains("42"));
    assert!(travels(session.run("missing").unwrap_err()).contains("missing"));
    assert!(travels(session.interrupter()).contains("false"));
}
