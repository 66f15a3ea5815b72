//! Where a library's meaning is not the obvious one. `tests/interop` asks the libraries themselves.

use crate::Folder;
use crate::graphdef::{constant, function, node as text_node, node_of, placeholder};
use crate::wire::*;

fn onnx(opset: i64, parts: &[Bytes]) -> Folder {
    Folder::with("m.onnx", model(opset, parts))
}

#[test]
fn a_float_range_is_counted_as_its_library_counts() {
    let ends = ["a", "b", "c"];
    let graph =
        ends.map(|name| placeholder(name, &[])).concat() + &text_node("y = Range a b c", &[]);
    Folder::with("g.pbtxt", graph).passes(
        "f = load('g.pbtxt')
         assert len(f(0, 1, 0.01)) == 100 and len(f(0, 0.3, 0.1)) == 3 and len(f(1, 0, -0.01)) == 100
         assert len(f(1, 1, -1)) == 0 and 'leads away' in fails(lambda: f(5, 1, 1))",
    );
    let inputs = ends.map(|name| input(name, F32, "")).concat();
    onnx(18, &[inputs, nodes("y = Range a b c"), outputs("y")])
        .passes("f = load('m.onnx'); assert len(f(0, 1, 0.01)) == 101 and len(f(5, 1, 1)) == 0");
}

#[test]
fn the_bodys_condition_ends_a_loop_that_was_given_none() {
    let body = [
        input("i", I64, ""),
        input("going", BOOL, ""),
        input("y", F32, ""),
        nodes("next = Add y y\nagain = Less next limit"),
        outputs("again next i"),
    ];
    let looping = |head: &str| {
        let parts = [
            input("x", F32, ""),
            floats("limit", &[], &[10.]),
            integers("count", &[], &[5]),
            integers("most", &[], &[i64::MAX]),
            node(&format!("last steps = Loop {head} x"), &[subgraph("body", &body)]),
            outputs("last steps"),
        ];
        onnx(16, &parts)
    };
    for head in ["count _", "most _", "_ _"] {
        looping(head).passes(
            "f = load('m.onnx'); input x: f32
             assert json(f(3)) == '[12.0, [0, 1]]' and json(f(11)) == '[22.0, [0]]'
             assert (grad(f(x)[0], x) given (x = 3)) == 4",
        );
    }
    looping("count _").passes("assert load('m.onnx')(-1)[0] == -32");
}

#[test]
fn nan_is_the_largest_for_top_k() {
    let parts = [
        input("x", F32, "n"),
        integers("k", &[1], &[6]),
        nodes("_1 down = TopK x k"),
        node("_2 up = TopK x k", &[number("largest", 0)]),
        outputs("down up"),
    ];
    onnx(18, &parts).passes(
        "assert array_equal(load('m.onnx')([1, nan, 3, inf, nan, 1]), [[1, 4, 3, 2, 0, 5], [0, 5, 2, 3, 1, 4]])",
    );
}

#[test]
fn a_backward_slice_to_the_largest_integer_reaches_the_start() {
    let parts = [
        input("x", F32, "n"),
        input("end", I64, "1"),
        integers("first", &[1], &[0]),
        integers("back", &[1], &[-1]),
        integers("most", &[1], &[i64::MAX]),
        nodes("y = Slice x back end first back\nz = Slice x back most first back"),
        outputs("y z"),
    ];
    onnx(18, &parts).passes(
        "f = load('m.onnx')
         for end in [2 ** 31 - 1, 9223372036854775807] { assert array_equal(f([1, 2, 3], [end]), [[3, 2, 1]] * 2) }
         assert len(f([1, 2, 3], [2 ** 31])[0]) == 0",
    );
}

#[test]
fn what_a_widened_type_cannot_hold_is_an_error() {
    for (to, held, expected, beyond) in [
        (13, "[2.0 ** 62, 1.5]", "[2 ** 62, 1]", "[1e19, -1, nan, inf]"),
        (12, "[3e9, -1]", "[3000000000, 2 ** 32 - 1]", "[5e9, -3e9, nan]"),
        (I8, "[300, -1.5]", "[44, -1]", "[3e9, nan]"),
    ] {
        let cast = node("y = Cast x", &[number("to", to)]);
        onnx(18, &[input("x", F32, "n"), cast, outputs("y")]).passes(&format!(
            "f = load('m.onnx'); assert array_equal(f({held}), {expected})
             for x in {beyond} {{ assert 'too large' in fails(lambda: f([x])), x }}"
        ));
    }
    let cast = node("y = Cast x", &[number("to", F32)]);
    onnx(18, &[input("x", I8, ""), cast, outputs("y")]).passes(
        "f = load('m.onnx'); assert f(-128) == -128 and 'not fit in int8' in fails(lambda: f(128))",
    );
}

#[test]
fn old_attributes_load_where_their_meaning_is_kept() {
    let normalising = |opset, shape: &[i64], attributes: &[Bytes]| {
        let values = &[1., 4., 9., 16.][..shape.iter().product::<i64>() as usize];
        let parts = [
            input("x", F32, "n 2 2"),
            floats("v", shape, values),
            node("y = BatchNormalization x v v v v", attributes),
            outputs("y"),
        ];
        onnx(opset, &parts)
    };
    let gives =
        |rows| format!("assert allclose(load('m.onnx')(zeros((1, 2, 2))), [{rows}], atol=1e-4)");
    normalising(7, &[2], &[number("spatial", 1)]).passes(&gives("[[0, 0], [-4, -4]]"));
    normalising(7, &[2, 2], &[number("spatial", 0)]).passes(&gives("[[0, -4], [-18, -48]]"));
    let old = [number("is_test", 1), numbers("consumed_inputs", &[0, 0, 0, 1, 1])];
    normalising(1, &[2], &old).passes(&gives("[[0, 0], [-4, -4]]"));
    normalising(6, &[2], &[]).refuses("load('m.onnx')", "from opset 7 on");

    let adding = |attributes: &[Bytes]| {
        let sum = node("y = Add x b", attributes);
        onnx(6, &[input("x", F32, "2 2"), floats("b", &[2], &[1., 2.]), sum, outputs("y")])
    };
    adding(&[number("broadcast", 1)]).passes("assert all(load('m.onnx')(zeros((2, 2))) == [1, 2])");
    adding(&[number("broadcast", 1), number("axis", 0)]).refuses("load('m.onnx')", "`axis`");
}

#[test]
fn tensorflow_has_no_negative_indices() {
    let nodes = [
        placeholder("x", &[3]),
        text_node("at = Placeholder", &[("dtype", "type: DT_INT32"), ("shape", "shape { }")]),
        constant("axis", &[], "int_val: 0"),
        text_node("y = GatherV2 x at axis", &[]),
    ];
    Folder::with("g.pbtxt", nodes.concat()).passes(
        "f = load('g.pbtxt'); assert f([1, 2, 3], 2) == 3 and 'negative' in fails(lambda: f([1, 2, 3], -1))",
    );
}

#[test]
fn an_assertion_is_made_also_in_a_call_that_only_has_to_come_first() {
    let inner = |line, attributes: &[_]| node_of("node_def", line, attributes);
    let guard = function(
        "guard",
        &[
            inner("text = Const", &[("value", "tensor { dtype: DT_STRING string_val: 'no NaN' }")]),
            inner("ok = Equal x x", &[]),
            inner("check = Assert ok:z:0 text:output:0", &[]),
            inner("y = Identity x ^check", &[]),
        ],
    );
    let nodes = [
        placeholder("x", &[]),
        text_node("first = guard x", &[]),
        text_node("y = Neg x ^first", &[]),
        format!("library {{ {guard} }}"),
    ];
    Folder::with("g.pbtxt", nodes.concat()).passes(
        "f = load('g.pbtxt'); assert f(2) == -2 and 'failed: no NaN' in fails(lambda: f(nan))",
    );
}
