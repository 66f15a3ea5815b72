//! A cell that runs again is an edit.

use fastrand::Rng;
use tallow::{Output, Session};

use crate::client::Kernel;

struct Notebook(Kernel);

impl Notebook {
    fn of(cells: &[(&str, &str)]) -> Self {
        let mut notebook = Self(Kernel::start());
        cells.iter().for_each(|(id, code)| drop(notebook.run(id, code)));
        notebook
    }

    /// What the cell prints.
    #[track_caller]
    fn run(&mut self, id: &str, code: &str) -> String {
        let answer = self.0.run_cell(id, code);
        assert_eq!(answer.reply["status"], "ok", "{code}\n{:#}", answer.reply["traceback"]);
        assert_eq!(answer.stream("stderr"), "");
        answer.stream("stdout")
    }

    #[track_caller]
    fn refuses(&mut self, code: &str, words: &[&str]) {
        let error = self.0.run_cell("look", code).reply["traceback"].to_string();
        assert!(words.iter().all(|word| error.contains(word)), "expected {words:?} in {error}");
    }

    /// What `code` prints after the saved script has run in a fresh session.
    fn replayed(&mut self, code: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("saved.tl");
        self.run("save", &format!(":save {path:?}"));
        last_line(&format!(":load {path:?}"), code)
    }
}

fn last_line(setup: &str, code: &str) -> String {
    let mut session = Session::new();
    session.run(setup).unwrap_or_else(|error| panic!("{setup}\n{error}"));
    let outputs = session.run(code).unwrap_or_else(|error| panic!("{setup}\n{error}"));
    outputs.last().map(Output::to_string).unwrap_or_default()
}

const LOOP: &str = "for i in range(2) { loss_now = train() }\nprint(w)";
const CELLS: [(&str, &str); 5] = [
    ("settings", "rate = 0.25\ndata = array([4.0, 4.0])\ndef error(a, b) = (a - b) ** 2"),
    ("weights", "shared w = 0.0"),
    ("loss", "params = [w]\ncount = len(data)\nloss = sum(error(w, data)) / count"),
    ("train", "fn train() { sgd(loss, params, rate); return loss }"),
    ("loop", LOOP),
];

#[test]
fn after_any_cell_runs_again_the_loop_trains_what_the_notebook_shows() {
    for (at, from, to, printed) in [
        (0, "0.25", "0.5", "rebuilt `train`\n4.0\n"),
        (0, "4.0, 4.0", "7.0", "rebuilt `count`, `loss` and `train`\n6.0\n"),
        (0, "(a - b) ** 2", "a * b", "rebuilt `loss` and `train`\n1.0\n"),
        (0, "rate", "rate", "3.75\n"),
        (1, "0.0", "8.0", "rebuilt `loss`, `params` and `train`\n5.0\n"),
        (2, "sum(error(w, data))", "2 * w", "rebuilt `train`\n2.5\n"),
        (3, "rate", "0", "3.0\n"),
    ] {
        let mut notebook = Notebook::of(&CELLS);
        assert_eq!(notebook.run(CELLS[at].0, &CELLS[at].1.replace(from, to)), "");
        assert_eq!(notebook.run("loop", LOOP), printed, "{to}");
        assert_eq!(notebook.replayed("print(w)"), notebook.run("look", "print(w)"));
    }
}

#[test]
fn optimiser_state_outlasts_an_edit_and_undo_brings_back_the_old_definitions() {
    let train = "fn train() { sgd(loss, [w], rate, momentum=1) }";
    let mut notebook = Notebook::of(&[
        ("rate", "rate = 1"),
        ("w", "shared w = 0.0"),
        ("loss", "loss = -w"),
        ("train", train),
    ]);
    let step = "train(); print(w)";
    assert_eq!(notebook.run("step", step), "1.0\n");
    notebook.run("rate", "rate = 10");
    assert_eq!(notebook.run("step", step), "rebuilt `train`\n21.0\n");
    notebook.run("w", "shared w = 0.0");
    assert_eq!(notebook.run("look", "print(loss)"), "rebuilt `loss`\n-0.0\n");
    assert_eq!(notebook.run("step", step), "rebuilt `train`\n10.0\n");
    notebook.run("undo", ":undo\n:undo");
    assert_eq!(notebook.run("step", step), "51.0\n");
    assert_eq!(notebook.replayed(step), notebook.run("step", step));
}

#[test]
fn sets_calls_snapshots_and_other_cells_variables_are_not_run_again() {
    let mut notebook = Notebook::of(&[
        ("k", "k = 1"),
        (
            "rest",
            "shared w = k; set w += k; fn f() { update w += k }; f()\nbefore = value(w); twice = 2 * k",
        ),
        ("noise", "noisy = w * k + normal(); drawn = value(noisy) - 3"),
    ]);
    notebook.run("k", "k = 10");
    assert_eq!(notebook.run("look", "print(w, before, twice)"), "3 3 2\n");
    assert_eq!(
        notebook.run("look", "print(isclose(noisy, 30 + drawn))"),
        "rebuilt `noisy`\nTrue\n"
    );
}

#[test]
fn what_would_need_new_variables_names_its_cell() {
    let layer = "def layer(x) { shared w = 2.0; return act(x * w) }";
    let model = "input x: f64\ny = layer(x)";
    let mut notebook = Notebook::of(&[
        ("act", "act = abs"),
        ("layer", layer),
        ("model", model),
        ("f", "fn f(x) = y"),
    ]);
    notebook.run("act", "act = square");
    notebook.refuses(
        "f(1)",
        &["`y` was built from an earlier `act`", "new variables", "run <cell 3> again"],
    );
    notebook.run("model", model);
    assert_eq!(notebook.run("look", "print(f(3))"), "rebuilt `f`\n36.0\n");

    notebook.run("g", "fn g() = act(3.0)");
    notebook.run("act", "shared count = 0\ndef act(x) { shared w = 1.0; return x * w }");
    notebook.refuses("g()", &["`g` was built from an earlier `act`", "new variables"]);
}

#[test]
fn a_cell_that_builds_on_its_own_name_does_so_once() {
    let penalty = "loss = loss + 100 * w\nterms.append(loss)";
    let mut notebook = Notebook::of(&[
        ("w", "shared w = 1"),
        ("loss", "loss = 2 * w\nterms = [w]"),
        ("penalty", penalty),
        ("f", "fn f() = loss + sum(terms)"),
        ("count", "runs = 0"),
        ("more", "runs += 1"),
        ("more", "runs += 1"),
    ]);
    let look = |notebook: &mut Notebook| {
        let printed = notebook.run("look", "print(f(), loss, terms, runs)");
        assert!(printed.ends_with(&notebook.replayed("print(f(), loss, terms, runs)")));
        printed.lines().last().unwrap().to_owned()
    };
    notebook.run("penalty", penalty);
    assert_eq!(look(&mut notebook), "205 102 [1, 102] 2");
    notebook.run("loss", "loss = 3 * w\nterms = [-w]");
    assert_eq!(look(&mut notebook), "205 103 [-1, 103] 2");
    notebook.run("penalty", "# no penalty");
    assert_eq!(look(&mut notebook), "2 3 [-1] 2");
    notebook.run("w", "shared w = 2");
    assert_eq!(look(&mut notebook), "4 6 [-2] 2");
}

#[test]
fn a_branch_that_was_not_taken_is_taken_after_an_edit() {
    let cells = [
        ("flag", "is_on = False"),
        ("loss", "shared w = 1; loss = 2 * w"),
        ("if", "if is_on { loss += 10 }"),
    ];
    let mut notebook = Notebook::of(&cells);
    notebook.run("f", "fn f() = loss");
    for (flag, printed) in [("True", "12\n"), ("False", "2\n"), ("True", "12\n")] {
        notebook.run("flag", &format!("is_on = {flag}"));
        assert!(notebook.run("look", "print(f())").ends_with(printed));
    }
}

#[test]
fn a_result_under_a_graphs_name_does_not_hide_the_graph_from_an_edit() {
    let train = "fn train() { sgd(loss, w, 0.25); return loss }";
    let mut notebook =
        Notebook::of(&[("w", "shared w = 4.0"), ("loss", "loss = w * w"), ("train", train)]);
    notebook.run("loop", "loss = train()");
    notebook.run("w", "shared w = 8.0");
    assert!(notebook.run("loop", "loss = train(); print(w)").ends_with("4.0\n"));
    notebook.run("train", &train.replace("0.25", "0.5"));
    assert_eq!(notebook.run("loop", "print(loss); loss = train(); print(w)"), "64.0\n0.0\n");
}

#[test]
fn a_cell_that_makes_progress_or_collects_results_goes_on_from_its_last_run() {
    let mut notebook =
        Notebook::of(&[("start", "x = zeros(1); runs = []; rate = 1"), ("w", "shared w = 0")]);
    let (step, collect) =
        ("for i in range(2) { x = x + 1 }; rate *= 2", "set w += rate; runs.append(w)");
    for _ in 0..3 {
        notebook.run("step", step);
        notebook.run("f", "fn f() = x * rate");
        notebook.run("w", "shared w = 0");
        notebook.run("collect", collect);
    }
    assert_eq!(notebook.run("look", "print(f(), runs)"), "[48.] [2, 4, 8]\n");
}

#[test]
fn a_cells_plain_values_follow_an_edit_together_once_a_graph_or_a_call_takes_one() {
    let mut notebook = Notebook::of(&[
        ("k", "k = 1; data = arange(3)"),
        ("split", "head = data[:k]\ntail = data[k:]"),
        ("scaled", "scaled = data * k"),
        ("f", "shared w = 1; fn f() = w * sum(head)\nfn g(x: i64[n]) = sum(x)"),
        ("call", "g(scaled)"),
        ("wide", "wide = [0] * 1000; wide[500] = w * k"),
    ]);
    notebook.run("k", "k = 2; data = arange(3)");
    let printed = notebook.run("look", "print(tail, f(), g(scaled), wide[500])");
    assert_eq!(printed.lines().last(), Some("[2] 1 6 2"));
}

#[test]
fn a_model_is_made_again_only_for_an_edit_of_what_it_read() {
    let dense = "def dense(width) { shared w = ones(width); return lambda x: x * sum(w) }";
    let settings = "options = dict(width=2, rate=1)";
    let mut notebook = Notebook::of(&[
        ("options", settings),
        ("dense", dense),
        ("net", "net = dense(options.width)"),
    ]);
    notebook.run("options", &settings.replace("rate=1", "rate=5"));
    assert_eq!(notebook.run("look", "print(net(1))"), "2.0\n");
    notebook.run("dense", &dense.replace("sum", "max"));
    notebook.refuses("net(1)", &["`net` was built from an earlier `dense`", "run <cell 3> again"]);
}

#[test]
fn a_new_cell_is_no_edit_and_neither_is_a_request_without_an_id() {
    let mut notebook = Notebook::of(&CELLS);
    notebook.run("new", "rate = 0.5");
    notebook.refuses("train()", &["`train` is stale: `rate` has changed"]);
    assert_eq!(notebook.run("refresh", ":refresh"), "rebuilt `train`\n");
    notebook.0.run("shared w = 0.0");
    notebook.refuses("train()", &["`w` was declared anew"]);
}

/// A cell's text, with `#` for each number that an edit may change.
fn template(random: &mut Rng, at: usize, names: &mut [Vec<String>; 5]) -> String {
    let [numbers, exprs, defs, lists, functions] = names;
    let mut pick = |names: &[String]| random.choice(names).cloned().unwrap();
    let (k, a, b, act, list, f) =
        (pick(numbers), pick(exprs), pick(exprs), pick(defs), pick(lists), pick(functions));
    // A cell that runs again reads what a name holds now, so no other may come between these two.
    let latest = exprs.last().filter(|name| at > 0 && **name == format!("e{}", at - 1)).cloned();
    let new = |names: &mut Vec<String>, stem: &str| {
        names.push(format!("{stem}{at}"));
        format!("{stem}{at}")
    };
    match random.usize(..12) {
        0 | 6 | 11 if let Some(a) = &latest => format!("{a} = {a} * # + {b}"),
        9 | 10 if let Some(a) = &latest => format!("if {k} > # {{ {a} = {a} + {b} }}"),
        0 => format!("{} = #", new(numbers, "k")),
        1 => format!("{0} = {k} + #; {0} = {0} * 2", new(numbers, "k")),
        2 => format!("shared {} = #.0", new(exprs, "w")),
        3 => format!("def {}(x) = {act}(x) * # + {k}", new(defs, "act")),
        4 => format!("{} = {act}({a}) - {k} * {b} + #", new(exprs, "e")),
        5 => format!("h = {a} + #; h = tanh(h); {} = h * {b}", new(exprs, "e")),
        7 => format!("{} = [{a} * j for j in range(# + 1)]", new(lists, "list")),
        8 => format!(
            "{0} = [{a}]; for item in {list} {{ {0}.append(item + #) }}",
            new(lists, "list")
        ),
        10 => format!("fn {}(x: f64) = {f}(x) + {a} * #", new(functions, "f")),
        _ => format!("fn {}(x: f64) = {act}(x) * {a} + sum({list}) * {k} + #", new(functions, "f")),
    }
}

#[test]
fn after_random_edits_the_definitions_are_those_of_a_fresh_run() {
    let seeds: u64 = std::env::var("TALLOW_SEEDS").map_or(1, |times| times.parse().unwrap());
    let mut notebook = Notebook(Kernel::start());
    for seed in 0..40 * seeds {
        let random = &mut Rng::with_seed(seed);
        let mut names = ["k", "w", "act", "list", "f"].map(|name| vec![name.to_owned()]);
        let first = [
            "k = #",
            "shared w = #.5",
            "def act(x) = x + #",
            "list = [w * #]",
            "fn f(x: f64) = x * k + #",
        ];
        let mut templates: Vec<String> = first.map(String::from).into();
        templates.extend((0..12).map(|at| template(random, at, &mut names)));
        let mut filled = |at: usize| (at, templates[at].replace('#', &random.u8(..4).to_string()));
        let (mut cells, mut log): (Vec<_>, _) =
            ((0..templates.len()).map(&mut filled).collect(), String::new());
        let mut order = Rng::with_seed(!seed);
        let calls: Vec<_> = names[4].iter().map(|f| format!("{f}(0.5)")).collect();
        let look = format!(
            "print(json([{}]))",
            [&names[1], &names[3], &calls].map(|it| it.join(", ")).join(", ")
        );
        notebook.run("reset", ":reset");
        cells.iter().for_each(|(at, code)| drop(notebook.run(&at.to_string(), code)));
        for _ in 0..10 {
            let (at, code) = filled(order.usize(..cells.len()));
            log += &format!("cell {at}: {code}\n");
            notebook.run(&at.to_string(), &code);
            if order.bool() {
                notebook.run("look", &format!("print({})", order.choice(&calls).unwrap()));
            }
            match order.u8(..4) {
                0 => log += &format!("undone{}\n", notebook.run("undo", ":undo")),
                _ => cells[at].1 = code,
            }
        }
        let text: String = cells.iter().map(|(_, code)| format!("{code}\n")).collect();
        let (fresh, printed) = (last_line(&text, &look), notebook.run("look", &look));
        assert_eq!(printed.lines().last(), fresh.lines().last(), "seed {seed}\n{text}\n{log}");
        assert_eq!(notebook.replayed(&look), fresh, "seed {seed}, saved\n{text}\n{log}");
    }
}
