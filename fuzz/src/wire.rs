//! Mutates a protocol buffer by its fields, so that the lengths around a change stay right.

use fastrand::Rng;
use prost::encoding::{decode_varint, encode_varint};

use crate::EDGES;

#[derive(Clone)]
struct Field {
    key: u64,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    Integer(u64),
    Fixed(Vec<u8>),
    Bytes(Vec<u8>),
    Message(Vec<Field>),
}

/// Without a schema, whatever parses as a message and is not a name is taken for one.
fn parsed(mut bytes: &[u8], depth: usize) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = decode_varint(&mut bytes).ok().filter(|key| (8..256).contains(key))?;
        let contents = match key % 8 {
            0 => Contents::Integer(decode_varint(&mut bytes).ok()?),
            1 => Contents::Fixed(bytes.split_off(..8)?.to_vec()),
            5 => Contents::Fixed(bytes.split_off(..4)?.to_vec()),
            2 => {
                let length = decode_varint(&mut bytes).ok()? as usize;
                let inner = bytes.split_off(..length)?;
                let may_nest = depth < 30 && !inner.iter().all(u8::is_ascii_graphic);
                let message = may_nest.then(|| parsed(inner, depth + 1)).flatten();
                message.map_or_else(|| Contents::Bytes(inner.to_vec()), Contents::Message)
            }
            _ => return None,
        };
        fields.push(Field { key, contents });
    }
    Some(fields)
}

fn written(fields: &[Field]) -> Vec<u8> {
    let mut out = Vec::new();
    for Field { key, contents } in fields {
        encode_varint(*key, &mut out);
        let mut measured = |bytes: &[u8]| {
            encode_varint(bytes.len() as u64, &mut out);
            out.extend(bytes);
        };
        match contents {
            Contents::Bytes(bytes) => measured(bytes),
            Contents::Message(fields) => measured(&written(fields)),
            Contents::Integer(integer) => encode_varint(*integer, &mut out),
            Contents::Fixed(bytes) => out.extend(bytes),
        }
    }
    out
}

/// Each field, with the positions that lead to it.
fn all<'a>(fields: &'a [Field], path: &[usize], found: &mut Vec<(Vec<usize>, &'a Field)>) {
    for (at, field) in fields.iter().enumerate() {
        let path = [path, &[at]].concat();
        if let Contents::Message(inner) = &field.contents {
            all(inner, &path, found);
        }
        found.push((path, field));
    }
}

/// Changes one field of `message`, perhaps to one of its kind in `donor`.
pub fn changed(
    message: &[u8],
    donor: &[u8],
    vocabulary: &[Vec<u8>],
    rng: &mut Rng,
) -> Option<Vec<u8>> {
    let (mut root, donor) = (parsed(message, 0)?, parsed(donor, 0)?);
    let (mut own, mut others) = (Vec::new(), Vec::new());
    all(&root, &[], &mut own);
    all(&donor, &[], &mut others);
    let (path, key) = rng.choice(own).map(|(path, field)| (path, field.key))?;
    others.retain(|(other, field)| field.key == key && other.len() == path.len());
    let other = rng.choice(others)?.1.clone();
    let (&at, path) = path.split_last()?;
    let fields = path.iter().try_fold(&mut root, |fields, &at| match &mut fields[at].contents {
        Contents::Message(inner) => Some(inner),
        _ => None,
    })?;
    match (rng.u8(..8), &mut fields[at].contents) {
        (0, _) => drop(fields.remove(at)),
        (1, _) => fields.insert(at, other),
        (2, _) | (_, Contents::Message(_)) => fields[at] = other,
        (3 | 4, Contents::Integer(integer)) => *integer = rng.u64(..24),
        (_, Contents::Integer(integer)) => *integer = *rng.choice(EDGES)? as u64,
        (_, Contents::Bytes(name)) if name.iter().all(u8::is_ascii_graphic) => {
            // An operator has a capital, and an attribute has none.
            let is_capital = |name: &[u8]| name.first().is_some_and(u8::is_ascii_uppercase);
            let alike: Vec<_> =
                vocabulary.iter().filter(|it| is_capital(it) == is_capital(name)).collect();
            name.clone_from(rng.choice(alike)?);
        }
        (_, Contents::Bytes(bytes) | Contents::Fixed(bytes)) => {
            let width = *rng.choice(&[1, 4, 8])?;
            let (edge, count) = (rng.choice(EDGES)?.to_le_bytes(), bytes.len() / width);
            bytes[rng.choice(0..count)? * width..][..width].copy_from_slice(&edge[..width]);
        }
    }
    Some(written(&root))
}
