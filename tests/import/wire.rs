//! Small ONNX files, written field by field so that they owe nothing to the reader's declarations.

use prost::encoding::{WireType, encode_key, encode_varint};

pub type Bytes = Vec<u8>;

pub const F32: i64 = 1;
pub const I8: i64 = 3;
pub const I64: i64 = 7;
pub const BOOL: i64 = 9;

pub fn int(tag: u32, value: i64) -> Bytes {
    let mut bytes = Vec::new();
    encode_key(tag, WireType::Varint, &mut bytes);
    encode_varint(value as u64, &mut bytes);
    bytes
}

pub fn field(tag: u32, contents: impl AsRef<[u8]>) -> Bytes {
    let mut bytes = Vec::new();
    encode_key(tag, WireType::LengthDelimited, &mut bytes);
    encode_varint(contents.as_ref().len() as u64, &mut bytes);
    [&bytes, contents.as_ref()].concat()
}

fn each_int(tag: u32, values: &[i64]) -> Bytes {
    values.iter().flat_map(|&value| int(tag, value)).collect()
}

/// A model of the parts of a graph, which the functions below make.
pub fn model(opset: i64, parts: &[Bytes]) -> Bytes {
    [int(1, 8), field(7, parts.concat()), field(8, int(2, opset))].concat()
}

/// `lengths` is numbers and names, with spaces between.
pub fn input(name: &str, dtype: i64, lengths: &str) -> Bytes {
    let dim = |word: &str| field(1, word.parse().map_or_else(|_| field(2, word), |n| int(1, n)));
    let shape: Bytes = lengths.split_whitespace().flat_map(dim).collect();
    let ty = field(1, [int(1, dtype), field(2, shape)].concat());
    field(11, [field(1, name), field(2, ty)].concat())
}

pub fn outputs(names: &str) -> Bytes {
    names.split(' ').flat_map(|name| field(12, field(1, name))).collect()
}

/// From `"y = Add x w"`, where `_` is an input that is left out.
pub fn node(line: &str, attributes: &[Bytes]) -> Bytes {
    let (results, call) = line.split_once(" = ").unwrap();
    let mut words = call.split(' ');
    let operator = words.next().unwrap();
    let (domain, operator) = operator.rsplit_once('.').unwrap_or(("", operator));
    let inputs = words.flat_map(|name| field(1, if name == "_" { "" } else { name })).collect();
    let results = results.split(' ').flat_map(|name| field(2, name)).collect();
    field(1, [inputs, results, field(4, operator), field(7, domain), attributes.concat()].concat())
}

/// One node without attributes for each line.
pub fn nodes(lines: &str) -> Bytes {
    lines.lines().flat_map(|line| node(line.trim(), &[])).collect()
}

fn attribute(name: &str, kind: i64, value: Bytes) -> Bytes {
    field(5, [field(1, name), int(20, kind), value].concat())
}

pub fn number(name: &str, value: i64) -> Bytes {
    attribute(name, 2, int(3, value))
}

pub fn text(name: &str, value: &str) -> Bytes {
    attribute(name, 3, field(4, value))
}

pub fn numbers(name: &str, values: &[i64]) -> Bytes {
    attribute(name, 7, each_int(8, values))
}

/// A `Constant` node.
pub fn constant_node(name: &str, shape: &[i64], values: &[f32]) -> Bytes {
    node(&format!("{name} = Constant"), &[attribute("value", 4, floats("", shape, values))])
}

/// An entry of the `metadata_props` that has this tag.
pub fn property(tag: u32, key: &str, value: &str) -> Bytes {
    field(tag, [field(1, key), field(2, value)].concat())
}

pub fn subgraph(name: &str, parts: &[Bytes]) -> Bytes {
    attribute(name, 5, field(6, parts.concat()))
}

pub fn tensor(name: &str, dtype: i64, shape: &[i64], data: Bytes) -> Bytes {
    field(5, [each_int(1, shape), int(2, dtype), field(8, name), data].concat())
}

pub fn raw(values: &[f32]) -> Bytes {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn floats(name: &str, shape: &[i64], values: &[f32]) -> Bytes {
    tensor(name, F32, shape, field(9, raw(values)))
}

pub fn integers(name: &str, shape: &[i64], values: &[i64]) -> Bytes {
    tensor(name, I64, shape, each_int(7, values))
}

pub fn external(name: &str, shape: &[i64], location: &str, offset: usize) -> Bytes {
    let entry = |key, value: &str| field(13, [field(1, key), field(2, value)].concat());
    let data = [entry("location", location), entry("offset", &offset.to_string()), int(14, 1)];
    tensor(name, F32, shape, data.concat())
}
