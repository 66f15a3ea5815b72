//! Generated programs. The two engines must agree with each other, and with computing on values.

#![no_main]

use std::sync::LazyLock;

use tallow::ndarray::ArrayD;
use tallow::{Engine, Error};
use tallow_fuzz::program::{LEAVES, statements};
use tallow_fuzz::{Rig, report};

/// What follows these may differ by engine or by run: times, plans, signs of vectors, noise made large.
const UNSETTLED: &str = "clock stats explain profile watch dump leaf source svd eigh qr pinv lstsq inv solve det load checkpoint";
/// What follows these may differ between graphs and values.
const OF_GRAPHS: &str = "cov corrcoef cond grad jacobian hessian jvp vjp normal uniform bernoulli randint permutation categorical dropout inputs outputs variables node diff same_graph fingerprint str repr format fails updated state";

/// Each leaf is an input, a variable and a value, or else a value all three times.
fn setup(has_graphs: bool) -> String {
    let (mut code, mut pairs) = (String::new(), Vec::new());
    for (name, dtype, shape, value) in LEAVES {
        code += &format!("{name}_value = cast({value}, {dtype})\n");
        code += &match has_graphs {
            true => format!(
                "input {name}: {dtype}{shape}\nshared {name}_shared = {name}_value\nshared {name}_any: {dtype}{} = {name}_value\n",
                shape.replace(['m', 'n'], "?")
            ),
            false => format!("{name} = {name}_shared = {name}_any = {name}_value\n"),
        };
        pairs.push(format!("({name}, {name}_any)"));
    }
    code + &format!(
        "pairs = [{}]
        def closed(e) {{
          if fails(lambda: inputs(e)) {{ return e }}
          used = [pair for pair in pairs if any([pair[0] is x for x in inputs(e)])]
          return e given ([x for x, _ in used] = [v for _, v in used]) if used else e
        }}
        def settled(e) = value(closed(e))
        def flat(e) = concatenate([cast(ravel(x), f64) for x in e]) if repr(e)[0] == '(' and e else array(e)",
        pairs.join(", ")
    )
}

static SETUPS: LazyLock<[String; 2]> = LazyLock::new(|| [setup(true), setup(false)]);

/// A result's dtype and elements.
type Outcome = Result<(String, ArrayD<f64>), Error>;

fn outcome(rig: &mut Rig, session: usize, number: usize, statement: &str) -> Outcome {
    let code = format!(
        "seed(0); v{number} = vector\n{statement}\nresult = flat(settled(v{number})); result.dtype"
    );
    let dtype = rig.run(session, &code)?.last().map(ToString::to_string).unwrap_or_default();
    Ok((dtype, rig.watched(session, |session| session.get("result"))?))
}

fn agree(a: &(String, ArrayD<f64>), b: &(String, ArrayD<f64>)) -> bool {
    let scale = a.1.iter().filter(|x| x.is_finite()).fold(1.0, |scale, x| x.abs().max(scale));
    let is_close =
        |(x, y): (&f64, &f64)| x == y || x.is_nan() && y.is_nan() || (x - y).abs() < 0.03 * scale;
    a.0 == b.0 && a.1.shape() == b.1.shape() && a.1.iter().zip(&b.1).all(is_close)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (statements, [graphs, values]) = (statements(input), &*SETUPS);
    let setups = [(Engine::Fused, &**graphs), (Engine::Candle, graphs), (Engine::Fused, values)];
    let shows = std::env::var_os("TALLOW_SHOW").is_some();
    if shows {
        eprintln!("{}", statements.join("\n"));
    }
    Rig::with(input, &setups, |rig| {
        let (mut text, mut follows_values) = (String::new(), true);
        for (number, statement) in statements.iter().enumerate() {
            text += &format!("{statement}\n");
            let mentions =
                |names: &str| names.split(' ').any(|name| statement.contains(&format!("{name}(")));
            let [fused, candle] = [0, 1].map(|session| outcome(rig, session, number, statement));
            follows_values &= !mentions(OF_GRAPHS);
            let plain = follows_values.then(|| outcome(rig, 2, number, statement));
            if shows {
                eprintln!("v{number}: {fused:?}");
            }
            let is_cut_short = |outcome: &Outcome| {
                outcome
                    .as_ref()
                    .is_err_and(|error| error.is_interrupt() || error.message().contains("memory"))
            };
            if mentions(UNSETTLED) || [&fused, &candle].into_iter().chain(&plain).any(is_cut_short)
            {
                continue_unchecked(rig, &statements, number + 1);
                return;
            }
            let (kind, other) = match (&fused, &candle, &plain) {
                (Ok(a), Ok(b), _) if !agree(a, b) => ("engines", &candle),
                (Ok(_), Err(_), _) | (Err(_), Ok(_), _) => ("engines", &candle),
                (Ok(a), _, Some(other @ Ok(b))) if !agree(a, b) => ("values", other),
                _ => {
                    follows_values &= fused.is_ok() && plain.is_some_and(|plain| plain.is_ok());
                    continue;
                }
            };
            let head = statement.split('(').next().unwrap_or_default();
            return report(
                &format!("{kind} {}", head.get(4..).unwrap_or(head)),
                &format!("{text}\n{fused:?}\n\n{other:?}"),
            );
        }
    });
});

/// The rest of a program can still panic.
fn continue_unchecked(rig: &mut Rig, statements: &[String], from: usize) {
    for (number, statement) in statements.iter().enumerate().skip(from) {
        let _ = outcome(rig, 0, number, statement);
    }
}
