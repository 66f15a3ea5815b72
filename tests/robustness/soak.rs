//! A long session holds no more than a short one. `bench/soak.py` gives the same entries to the
//! program, and shows its memory.

use tallow::Session;

use crate::stress;

/// One entry a line, in which `{i}` is the number of the round.
const ENTRIES: &str = include_str!("soak.txt");
const FAILING: usize = 3;

#[test]
fn nodes_and_arrays_do_not_pile_up() {
    let mut session = Session::new();
    let mut held = Vec::new();
    for round in 0..100 * stress() {
        let entries = ENTRIES.replace("{i}", &round.to_string());
        let errors: Vec<_> = entries.lines().filter_map(|it| session.run(it).err()).collect();
        assert_eq!(errors.len(), FAILING, "{errors:#?}");
        held.push(session.get::<i64>("[stats().nodes, stats().bytes]").unwrap());
    }
    let (early, late) = held.split_at(held.len() / 2);
    for count in 0..2 {
        let [early, late] =
            [early, late].map(|half| half.iter().map(|it| it[count]).max().unwrap());
        assert!(late <= early + early / 10, "count {count} rose from {early} to {late}");
    }
}

/// Each is the body of a function in which `held` ends up in a cycle.
const CYCLES: [&str; 7] = [
    "def down(k) = held if k == 0 else down(k - 1); down(2)",
    "def even(k) = held if k == 0 else odd(k - 1); def odd(k) = even(k - 1); even(2)",
    "xs = [held]; xs.append(xs)",
    "xs = [held]; xs.append(lambda: xs)",
    "xs = [held, None]; xs[1] = (xs.append,)",
    "xs = [held]; xs += [lambda own=xs: own]",
    "parent = dict(held=held); parent['child'] = dict(parent=parent)",
];

#[test]
fn what_only_holds_itself_is_freed() {
    for cycle in CYCLES {
        let mut session = Session::new();
        session.run(&format!("input x: f64; def make(held) {{ {cycle} }}")).unwrap();
        session.run("for i in range(2000) { make(x + i) }").unwrap();
        let nodes = session.get::<i64>("stats().nodes").unwrap()[[]];
        assert!(nodes < 200, "{nodes} nodes are left of `{cycle}`");
    }
}

#[test]
fn a_cycle_that_is_in_use_is_kept() {
    let script = "
        def make(n) { def down(k) = n if k == 0 else down(k - 1); return down }
        def churn() { for i in range(500) { make(i) } }
        def ring(n) { xs = [n]; xs.append(dict(back=xs)); return xs[1] }
        def local() { own = ring(3); churn(); return own['back'][1]['back'][0] }
        kept = [make(i) for i in range(100)]
        inner = ring(7)
        churn()
        assert [down(3) for down in kept] == list(range(100))
        assert inner['back'][1]['back'][0] == 7 and local() == 3
        assert [ring(5), churn()][0]['back'][0] == 5
    ";
    Session::new().run(script).unwrap();
}
