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
