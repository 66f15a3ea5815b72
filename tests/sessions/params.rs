//! `--set` and `param`.

use insta::assert_snapshot;

use crate::prompt::{Prompt, program};

#[test]
fn the_text_is_read_as_the_kind_of_the_default() {
    let cases: [(&str, &[&str]); 12] = [
        ("0.1", &["3e-4", "2", "fast", ""]),
        ("100", &["1_000", "1e6", "2.5", "True"]),
        ("False", &["true", "1", "2", "maybe"]),
        ("'adam'", &["007", " a, b "]),
        ("f32", &["bf16", "float64", "f31"]),
        ("[64, 64]", &["[8, 16, 32]", "8,16", "8", "[]", "[8, x]", "[8,,16]", "[8"]),
        ("(1, 0.5)", &["(1, 2)"]),
        ("['relu']", &["tanh, 'a,b', 3"]),
        ("[[1], [2]]", &["[[1, 2], [3]]", "[1], [2]", "[1, 2]"]),
        ("zeros(2, dtype=f32)", &["1, 2, 3", "a"]),
        ("None", &["3", "0.5", "false", "None", "[1, a, [2]]", "out.npy", "a,b"]),
        ("dict()", &["1"]),
    ];
    let mut table = String::new();
    for (default, texts) in cases {
        table += &format!("param('p', {default})\n");
        for text in texts {
            let mut prompt =
                Prompt::with(|options| options.params = vec![("p".into(), text.to_string())]);
            let answer = prompt.ask(&format!("repr(param('p', {default}))"));
            table += &format!("  {:22}{}\n", format!("p={text}"), answer.lines().next().unwrap());
        }
    }
    assert_snapshot!(table);
}

#[test]
fn a_scalar_of_any_kind_gives_a_weak_number_with_or_without_a_set() {
    for (default, text, other) in [
        ("0.5", "0.5", "f16"),
        ("cast(0.5, f32)", "0.5", "f16"),
        ("cast(3, i32)", "3", "u8"),
        ("array(True)", "true", "u8"),
    ] {
        for params in [vec![], vec![("p".into(), text.to_string())]] {
            let mut prompt = Prompt::with(|options| options.params = params);
            prompt.enter(&format!("plain = {default}; shared live = plain"));
            for code in ["param('p', plain)", "param('p', live)", "param('p', constant(plain))"] {
                let product = format!("({code} * ones(1, {other}))");
                let said = prompt.ask(&format!("print({product}.dtype, {code} == plain)"));
                assert_eq!(said.trim_end(), format!("{other} True"), "{code} of {default}");
            }
        }
    }
}

#[test]
fn a_set_that_nothing_reads_is_told() {
    let code = "print(param('rate', 0.1), param('steps', 5))";
    let said = [
        program(&["--set", "rtae=1", "--set", "steps=2", "-e", code]),
        program(&["--set", "rate=1", "-e", "1"]),
        program(&["--set", "b=1", "-e", "print([param(name, 0) for name in 'xy'])"]),
        program(&["--set", "rate=1", "-e", "if False { param('rate', 0) }"]),
        program(&["--set", "rate=1", "-e", &format!("{code}\n:reset")]),
    ];
    assert_snapshot!(said.join("---\n"));
}

#[test]
fn brackets_without_end_are_refused() {
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    let mut prompt = Prompt::with(|options| options.params = vec![("p".into(), deep)]);
    assert!(prompt.ask("param('p', [[1]])").starts_with("error: `p` must be a list of lists"));
}
