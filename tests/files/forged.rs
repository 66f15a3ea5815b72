//! Checkpoints that are damaged, or that have right checksums around nonsense.

use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};
use tallow::Engine;

use crate::checkpoints::FIXTURE;
use crate::folder::Folder;

const STATE: &str = "print(floatx, json([w, uniform()]), fails(lambda: rate) != None)";
/// A forged loop may never end.
const PATIENCE: Duration = Duration::from_secs(5);

fn parts(file: &[u8]) -> (Value, &[u8]) {
    let end = 20 + u64::from_le_bytes(file[12..20].try_into().unwrap()) as usize;
    (serde_json::from_slice(&file[20..end]).unwrap(), &file[end + 4..file.len() - 4])
}

fn sealed(manifest: &Value, data: &[u8]) -> Vec<u8> {
    let text = manifest.to_string();
    let head = [&FIXTURE[..12], &(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let sum = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
    [&head[..], &sum(&head), data, &sum(data)].concat()
}

#[test]
fn a_cut_or_changed_file_is_refused_and_changes_nothing() {
    let mut folder = Folder::new();
    folder.run("config(floatx=f32); shared w = [1.0]; rate = 2; checkpoint('a.ckpt')");
    let whole = folder.read("a.ckpt");
    let start = "seed(3); shared w = [7.0]";
    folder.restart(Engine::Fused);
    let untouched = folder.run(&format!("{start}; {STATE}"));
    folder.run(start);
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        for bytes in [&whole[..at], &changed] {
            folder.write("a.ckpt", bytes);
            folder.refuses("restore('a.ckpt')", &["cannot restore"]);
        }
    }
    folder.write("a.ckpt", [&whole[..], &[0]].concat());
    folder.refuses("restore('a.ckpt')", &["1 B more"]);
    let (mut manifest, data) = parts(&whole);
    manifest["names"].as_array_mut().unwrap().push(json!(["last", {"function": 0}]));
    folder.write("a.ckpt", sealed(&manifest, data));
    folder.refuses("restore('a.ckpt')", &["not a sound checkpoint"]);
    assert_eq!(folder.run(STATE), untouched);
}

#[test]
fn a_later_version_and_another_format_are_named() {
    let mut folder = Folder::new();
    folder.write("a.ckpt", [&FIXTURE[..8], &[3, 0, 0, 0], &FIXTURE[12..]].concat());
    folder.refuses("restore('a.ckpt')", &["version 3"]);
    folder.refuses("save('a.npy', 1); restore('a.npy')", &["not a checkpoint", "`load`"]);
}

#[test]
fn a_lie_about_memory_or_types_is_refused() {
    let mut folder = Folder::new();
    folder.run("shared w = [1.0, 2.0]; input i: i64; y = w[i] + w; checkpoint('a.ckpt')");
    let whole = folder.read("a.ckpt");
    let (manifest, data) = parts(&whole);
    for (pointer, lie, word) in [
        ("/blocks/0/1", json!(1u64 << 40), "cut short"),
        ("/arrays/0/shape", json!([3]), "beyond its block"),
        ("/arrays/0/offset", json!(-1), "beyond its block"),
        ("/nodes/0/op/variable/leaf/type/0", json!("f32"), "contents do not fit"),
        ("/nodes/1/op/input/type/0", json!("u8"), "`index` cannot take"),
        ("/nodes/3/of", json!([2, 1]), "`add` cannot take"),
        ("/nodes/3/of", json!([3, 3]), "does not hold"),
        ("/nodes/3/of", json!([]), "`add` cannot take"),
        ("/nodes/3/op", json!({"carry": 0}), "does not fit"),
        ("/nodes/3/at/2", json!(9999), "outside its script"),
    ] {
        let mut forged = manifest.clone();
        *forged.pointer_mut(pointer).expect(pointer) = lie;
        folder.write("a.ckpt", sealed(&forged, data));
        folder.refuses("restore('a.ckpt')", &[word]);
    }
}

#[test]
fn a_named_node_must_have_the_body_that_its_rules_expect() {
    let mut folder = Folder::new();
    folder.run("shared w = [1.0, 2.0]; y = relu(w); checkpoint('a.ckpt')");
    let whole = folder.read("a.ckpt");
    let (mut manifest, data) = parts(&whole);
    let last = manifest["nodes"].as_array_mut().unwrap().last_mut().unwrap();
    last["op"]["named"]["name"] = json!("softmax");
    folder.write("a.ckpt", sealed(&manifest, data));
    folder.refuses("restore('a.ckpt')", &["not a sound checkpoint"]);
}

#[test]
fn source_refuses_a_loop_that_computes_with_the_number_of_its_step() {
    for step in ["(c + 1, c)", "(c, 0)", "(0, c)", "(0, sum(normal(c, fresh=True)))"] {
        let mut folder = Folder::new();
        folder.run(&format!("fn f(n: i64) = scan(lambda c, _: {step}, n, length=3)"));
        folder.run("checkpoint('a.ckpt')");
        let whole = folder.read("a.ckpt");
        let (mut manifest, data) = parts(&whole);
        for node in manifest["nodes"].as_array_mut().unwrap() {
            node.pointer_mut("/op/placeholder/index").into_iter().for_each(|at| *at = json!(0));
        }
        folder.write("a.ckpt", sealed(&manifest, data));
        folder.restart(Engine::Fused);
        folder.run("restore('a.ckpt')");
        folder.refuses("source(f)", &["the number of a loop's step"]);
    }
}

/// Every place in a manifest, but for those whose change could only spoil a message.
fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(key, item)| pointers(item, format!("{at}/{key}"), found)),
        Value::Object(fields) => (fields.iter())
            .filter(|(key, _)| !["at", "label", "sources", "text"].contains(&key.as_str()))
            .for_each(|(key, item)| pointers(item, format!("{at}/{key}"), found)),
        _ => {}
    }
    found.push(at);
}

/// Changes one place, mostly to what stands at another of its kind, so that it still parses.
fn mutate(manifest: &mut Value, places: &[String], random: &mut fastrand::Rng) {
    let kind = |place: &str| place.replace(|character: char| character.is_ascii_digit(), "");
    let place = random.choice(places).unwrap();
    let mut others = std::iter::repeat_with(|| random.choice(places).unwrap());
    let other = others.find(|other| kind(other) == kind(place)).unwrap();
    let donor = manifest.pointer(other).unwrap().clone();
    match (manifest.pointer_mut(place).unwrap(), random.u8(..3)) {
        (Value::Bool(truth), _) => *truth = !*truth,
        (Value::Array(items), 0) => drop(items.pop()),
        (Value::Array(items), 1) => items.reverse(),
        (Value::Number(number), 0 | 1) => {
            *number = (number.as_i64().unwrap() + random.i64(-2..=2)).into()
        }
        (value, _) => *value = donor,
    }
}

#[test]
fn nonsense_under_right_checksums_never_panics() {
    let uses = "rows = ones((2, 3)); input y: f64[2, 3]
        for f in [lambda: elementwise([0.3], [1]), lambda: structure(rows), lambda: algebra(eye(3)),
                  lambda: flow(rows, 0), lambda: flow(rows, 1), lambda: train(1), lambda: str(plain),
                  lambda: str(turned), lambda: (train given (x = rows))(0), lambda: dump([hidden, view]),
                  lambda: value(grad(sum(hidden), w) given (x = rows)), lambda: dump(flow),
                  lambda: source(flow), lambda: source(train), lambda: watch(flow, rows, 1),
                  lambda: save('a.onnx', flow), lambda: save('a.pb', flow), lambda: save('a.onnx', structure),
                  lambda: (train given (w = spare))(0), lambda: value(grad(flow(y, 0)[0], y) given (y = rows))] {
          fails(f);
        }";
    let (manifest, data) = parts(FIXTURE);
    let (mut folder, mut places, mut accepted) = (Folder::new(), Vec::new(), 0);
    pointers(&manifest, String::new(), &mut places);
    let scale = env::var("TALLOW_SEEDS").map_or(1, |text| text.parse().unwrap());
    for seed in 0..150 * scale {
        let mut forged = manifest.clone();
        mutate(&mut forged, &places, &mut fastrand::Rng::with_seed(seed));
        folder.write("a.ckpt", sealed(&forged, data));
        folder.restart([Engine::Fused, Engine::Candle][seed as usize % 2]);
        if let Err(error) = folder.attempt("restore('a.ckpt')") {
            assert!(error.contains("cannot restore"), "seed {seed}: {error}");
            continue;
        }
        accepted += 1;
        let ((done, waiting), interrupter) = (mpsc::channel::<()>(), folder.session.interrupter());
        thread::spawn(move || {
            if waiting.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                interrupter.interrupt();
            }
        });
        if let Err(error) = folder.attempt(uses) {
            assert!(error.contains("interrupted"), "seed {seed}: {error}");
        }
        drop(done);
    }
    assert!(accepted > 10, "only {accepted} forgeries got as far as running");
}
