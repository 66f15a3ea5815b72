//! What `:undo` takes back, and what it says.

use insta::assert_snapshot;

use crate::prompt::{Prompt, program, transcript};

#[test]
fn names_variables_draws_and_settings_come_back_level_by_level() {
    assert_snapshot!(transcript(&[
        ":undo",
        "shared w = [1.0, 2.0]; rate = 0.5",
        "set w[0] = 9; rate = 2; extra = 1",
        "config(floatx=f32)",
        "uniform()",
        ":undo",
        "uniform()",
        ":undo",
        ":undo",
        "print(w, rate, ones(1).dtype)",
        ":vars",
        ":dump w * 2",
        ":undo",
        "print(w, rate)",
        "extra",
    ]));
}

#[test]
fn lists_dicts_and_closures_come_back_for_all_who_hold_them() {
    assert_snapshot!(transcript(&[
        "def counter() {\n  n = 0\n  def next() { nonlocal n; n += 1; return n }\n  return next\n}",
        "tick = counter(); log = [3, 1]; table = dict(log=log, inner=[0]); a = arange(3)",
        "log.append(tick()); log.sort(); table.inner[0] = 5; table.pop('log'); a[1] = 7",
        "print(log, table, a)",
        ":undo",
        "table.inner.append(1)",
        ":undo",
        "tick()",
        "def squares() { all = []; for i in range(3) { all.append(i * i) }; return all }",
        "squares()",
        ":undo",
        "print(log, table, a, tick(), table.log is log)",
    ]));
}

#[test]
fn optimiser_state_comes_back() {
    let mut prompt = Prompt::new();
    prompt.enter("shared w = [1.0, -2.0]; fn train() { adam(sum(w ** 4), [w], rate=0.25) }");
    prompt.enter("train()");
    let first = prompt.enter("train(); train(); json(w)");
    prompt.enter(":undo");
    assert_eq!(prompt.enter("train(); train(); json(w)"), first);
    assert_snapshot!(prompt.transcript);
}

#[test]
fn a_failed_entry_is_taken_back_and_a_failed_command_is_not_one() {
    assert_snapshot!(transcript(&[
        "shared w = 0",
        "for i in range(3) {\n  set w += 1 // (1 - i)\n}",
        "w",
        ":undo now",
        ":undo",
        "missing",
        ":undo",
        "w",
    ]));
}

#[test]
fn in_a_cell_what_stands_before_it_is_the_last_entry() {
    assert_snapshot!(transcript(&["x = 1", "x = 2\n:undo\ny = x + 10", "y", ":undo", ":vars"]));
}

#[test]
fn it_stops_at_a_reset_at_a_change_from_rust_and_at_its_depth() {
    let mut prompt = Prompt::new();
    prompt.enter_all(&["x = 1", ":reset\nx = 2", ":undo", ":undo", "x = 3"]);
    prompt.session.set("x", 4).unwrap();
    prompt.enter(":undo");
    (0..101).for_each(|number| drop(prompt.ask(&format!("x = {number}"))));
    (0..100).for_each(|_| drop(prompt.ask(":undo")));
    prompt.enter_all(&[":undo", "x"]);
    assert_snapshot!(prompt.transcript);
}

#[test]
fn it_is_an_error_in_a_script_and_in_a_used_file() {
    let mut prompt = Prompt::new();
    prompt.write("undo.tl", ":undo");
    prompt.enter("x = 1");
    assert!(prompt.enter(":load $HERE/undo.tl").contains("only at the prompt"));
    assert_snapshot!(program(&["-e", "x = 1\n:undo"]));
}

#[test]
fn slices_come_back_bit_for_bit_however_many_were_written() {
    let mut prompt = Prompt::new();
    prompt.enter("shared m = normal((200, 100), dtype=f32); old = value(m) + 0");
    prompt.enter("fn step(i: i64) { update m[:, i] += 1; update m[[i, 3, i], ::-7] *= 2 }");
    for steps in [1, 5, 100] {
        for last in ["pass", "set m.T[5:9] = 0", "set m = 1"] {
            prompt.enter(&format!("for i in range({steps}) {{ step(i) }}; {last}"));
            prompt.enter("step(2)");
            prompt.enter_all(&[":undo", ":undo"]);
            assert_eq!(prompt.enter("array_equal(m, old)"), "True\n", "{}", prompt.transcript);
        }
    }
}

#[test]
fn past_the_size_limit_slices_come_back_and_the_loss_of_more_is_told() {
    let mut prompt = Prompt::new();
    prompt.enter_all(&[
        "shared big = zeros(250_000_001, dtype=u8); small = 1",
        "set big[-3:] = 7",
        ":undo",
        "big[-1]",
        "set big[:] = 1; small = 2",
        ":undo",
        "print(big[-1], small)",
        ":undo",
    ]);
    prompt.save();
    assert_snapshot!(prompt.transcript);
}

#[test]
fn a_label_goes_with_the_entry_that_gave_it() {
    for naming in ["y = _", "for y in [_] { }", "def keep(e) { y = e }; keep(_)"] {
        let mut prompt = Prompt::new();
        prompt.enter_all(&["input x: f64", "x * 2", naming, ":undo", "z = _"]);
        let dump = prompt.enter(":dump z");
        assert!(dump.contains("# z") && !dump.contains("# y"), "{}", prompt.transcript);
    }
}

#[test]
fn a_restore_is_taken_back_and_both_replay() {
    let mut prompt = Prompt::new();
    prompt.enter("shared w = [1.0, -2.0]; fn train() { adam(sum(w ** 4 * uniform()), [w]) }");
    prompt.enter_all(&["train(); rate = 1", "checkpoint('$HERE/a.ckpt')", "train(); rate = 2"]);
    let probe = "train(); print(json(w), rate, uniform())";
    let expected = prompt.enter(probe);
    prompt.enter_all(&[":undo", "restore('$HERE/a.ckpt')", "train()", ":undo", ":undo"]);
    assert_eq!(prompt.enter(probe), expected, "{}", prompt.transcript);
    prompt.enter("restore('$HERE/a.ckpt')");
    prompt.assert_replays(probe);
}

#[test]
fn a_cycle_that_only_it_holds_comes_back_whole() {
    let mut prompt = Prompt::new();
    prompt.enter("def ring(n) { xs = [n]; xs.append(xs); return xs }; kept = ring(7)");
    prompt.enter("kept = None; for i in range(500) { ring(i) }");
    prompt.enter(":undo");
    assert_eq!(prompt.ask("kept[1][1][0]").trim(), "7");
}
