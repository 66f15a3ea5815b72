//! `param`: the text of a `--set`, read as the kind of thing that its default is.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::array::{DType, Number};
use crate::diagnostic::{Diagnostic, Result, error};
use crate::interp::store::{MAX_NESTING, Value, natural};
use crate::interp::{Event, Interp};

pub fn param(interp: &mut Interp, name: &Rc<str>, default: &Value) -> Result<Value> {
    interp.edits.running.has_param = true;
    let value = read_param(interp, name, default)?;
    interp.script.params.values.insert(name.clone(), value.clone());
    Ok(value)
}

/// Each name that `param` has read, and what it last gave for that.
pub fn params_read(interp: &Interp) -> Vec<(Rc<str>, Value)> {
    interp.script.params.values.clone().into_iter().collect()
}

fn read_param(interp: &mut Interp, name: &Rc<str>, default: &Value) -> Result<Value> {
    let params = &mut interp.script.params;
    params.asked.insert(name.clone());
    let mut given = params.replayed.iter().chain(&interp.settings.params);
    let Some((_, text)) = given.rfind(|(own, _)| own == &**name).cloned() else {
        warn_of_misspelling(interp, name);
        return weak_if_scalar(interp, default);
    };
    let misfit =
        |expected: &str| error!("`{name}` must be {expected}, but --set gives it as \"{text}\"");
    match default {
        Value::Text(_) => Ok(Value::text(&*text)),
        Value::Tensor(tensor) => {
            let element = Value::from(default_element(tensor.dtype()));
            let like = (0..tensor.rank()).fold(element, |like, _| Value::list(vec![like]));
            let lists = read(&text, &like, 0).ok_or_else(|| misfit(&kind(&like, false)))?;
            if tensor.rank() == 0 {
                return Ok(lists);
            }
            let numbers = interp.tensor(&lists)?;
            let stored = interp.stored(&numbers, tensor.dtype(), &|| format!("`{name}`"))?;
            Ok(stored.weakened(tensor.weak).into())
        }
        Value::Dict(_) | Value::Def(_) | Value::Fn(_) | Value::Method(_) => {
            Err(error!("--set cannot give `{name}`, whose default is {}", default.kind())
                .help("it gives numbers, booleans, strings, dtypes and lists of them"))
        }
        _ => read(&text, default, 0).ok_or_else(|| misfit(&kind(default, false))),
    }
}

/// A session has no end at which to tell that a `--set` was never read.
fn warn_of_misspelling(interp: &mut Interp, name: &str) {
    let is_near = |given: &&str| name.len() > 3 && strsim::osa_distance(given, name) == 1;
    let unread = interp.medium.is_interactive.then(|| unread_params(interp));
    let near = unread.into_iter().flatten().find(is_near).map(str::to_owned);
    if let Some(given) = near {
        let text = format!("`{name}` has its default, and no `param` has read --set {given}");
        interp.warn(Diagnostic::warning(text));
    }
}

/// A scalar default is weak, as the number from a `--set` would be.
fn weak_if_scalar(interp: &mut Interp, default: &Value) -> Result<Value> {
    Ok(match (default.number(), default) {
        (Some(number), _) => number.into(),
        (_, Value::Tensor(tensor)) if tensor.rank() == 0 => {
            let held = natural(default_element(tensor.dtype()));
            interp.cast(tensor, held)?.weakened(true).into()
        }
        _ => default.clone(),
    })
}

/// The names that `--set` gave and no `param` has read.
fn unread_params(interp: &Interp) -> BTreeSet<&str> {
    let given = interp.settings.params.iter().map(|(name, _)| &**name);
    given.filter(|&name| !interp.script.params.asked.contains(name)).collect()
}

/// A script that does not so much as mention a `--set` would run with its default instead.
/// Before it runs, that is sure only if all the names that it can read are written in it.
pub fn check_params_are_known(interp: &Interp, script: &str, has_run: bool) -> Result<()> {
    let Some(name) = unread_params(interp).into_iter().find(|name| !script.contains(name)) else {
        return Ok(());
    };
    let mut words = script.split(|letter| !unicode_ident::is_xid_continue(letter));
    let calls: Vec<&str> = script.split("param(").skip(1).collect();
    let written: Vec<&str> = calls
        .iter()
        .filter_map(|call| {
            let (name, rest) = call.strip_prefix(['"', '\''])?.split_once(['"', '\''])?;
            rest.starts_with(',').then_some(name)
        })
        .collect();
    let is_open = words.clone().filter(|&word| word == "param").count() > written.len()
        || words.any(|word| matches!(word, "use" | "restore"))
        || script.contains(":load");
    if interp.medium.is_interactive || is_open && !has_run {
        return Ok(());
    }
    let known: BTreeSet<&str> =
        interp.script.params.asked.iter().map(|it| &**it).chain(written).collect();
    Err(error!("--set {name} has no effect: no `param` reads it").help(advice(name, known)))
}

/// Comes when a script has run to its end, or a session is left.
pub fn warn_of_unread_params(interp: &mut Interp) {
    if std::mem::replace(&mut interp.script.params.has_warned, true) {
        return;
    }
    let warning = |name| {
        let help = advice(name, interp.script.params.asked.iter().map(|name| &**name).collect());
        Diagnostic::warning(format!("--set {name} had no effect: no `param` read it")).help(help)
    };
    let warnings: Vec<_> = unread_params(interp).into_iter().map(warning).collect();
    warnings.into_iter().for_each(|warning| (interp.sink)(Event::Warning(warning)));
}

fn advice(name: &str, known: BTreeSet<&str>) -> String {
    match known.is_empty() {
        true => format!("read it with `param(\"{name}\", default)`"),
        false => format!("the names that are read: {}", Vec::from_iter(known).join(", ")),
    }
}

fn default_element(dtype: DType) -> Number {
    match dtype {
        DType::Bool => Number::Bool(false),
        _ if dtype.is_float() => Number::Float(0.0),
        _ => Number::Int(0),
    }
}

/// What `read` accepts for this default.
fn kind(like: &Value, plural: bool) -> String {
    let (one, many) = match (like, like.number()) {
        (Value::List(_) | Value::Tuple(_) | Value::Range(_), _) => {
            let list = if plural { "lists" } else { "a list" };
            return match common_item(like) {
                Value::None => list.into(),
                item if item.sequence().is_some() => format!("{list} of lists"),
                item => format!("{list} of {}", kind(&item, true)),
            };
        }
        (_, Some(Number::Bool(_))) => ("True or False", "booleans"),
        (_, Some(_)) => ("a number", "numbers"),
        (Value::DType(_), _) => ("a dtype", "dtypes"),
        _ => ("a string", "strings"),
    };
    if plural { many } else { one }.into()
}

/// An item that stands for all in a default, or `None` if they are of several kinds.
fn common_item(default: &Value) -> Value {
    let Some(items) = default.sequence() else { return Value::Int(0) };
    let items = items.borrow();
    let class = |item: &Value| match item.number() {
        Some(Number::Bool(_)) => "boolean".into(),
        Some(_) => "number".into(),
        None => item.kind(),
    };
    let is_float = |item: &&Value| matches!(item.number(), Some(Number::Float(_)));
    match items.iter().find(is_float).or(items.first()) {
        Some(model) if items.iter().all(|item| class(item) == class(model)) => model.clone(),
        _ => Value::None,
    }
}

/// `None` if the text is not of the kind of `like`. Any kind will do for a `like` of `None`.
fn read(text: &str, like: &Value, depth: usize) -> Option<Value> {
    let text = text.trim();
    let digits = text.replace('_', "");
    let int = || digits.parse().ok().map(Value::Int);
    let float = || digits.parse().ok().map(Value::Float);
    let truth = |words: [&str; 2]| {
        words.iter().position(|word| text.eq_ignore_ascii_case(word)).map(|at| Value::Bool(at == 1))
    };
    let string = || Value::text(between(text, &["\"\"", "''"]).unwrap_or(text));
    match (like, like.number()) {
        (Value::List(_) | Value::Tuple(_) | Value::Range(_), _) => read_list(text, like, depth),
        (_, Some(Number::Bool(_))) => truth(["false", "true"]).or_else(|| truth(["0", "1"])),
        (_, Some(Number::Int(_))) => int().or_else(|| float().map(whole)),
        (_, Some(Number::Float(_))) => float(),
        (Value::DType(_), _) => DType::parse(text).map(Value::DType),
        (Value::Text(_), _) => Some(string()),
        _ if text == "None" => Some(Value::None),
        _ => int()
            .or_else(float)
            .or_else(|| truth(["false", "true"]))
            .or_else(|| between(text, &["[]"]).and_then(|_| read_list(text, like, depth)))
            .or_else(|| Some(string())),
    }
}

/// `1e6` is a count where an integer is expected.
fn whole(value: Value) -> Value {
    match value {
        Value::Float(x) if x.fract() == 0.0 && x.abs() < 2f64.powi(53) => Value::Int(x as i64),
        other => other,
    }
}

/// The text inside one of these pairs of marks.
fn between<'a>(text: &'a str, pairs: &[&str]) -> Option<&'a str> {
    pairs.iter().find_map(|pair| text.strip_prefix(&pair[..1])?.strip_suffix(&pair[1..]))
}

/// The outermost brackets may be left out.
fn read_list(text: &str, like: &Value, depth: usize) -> Option<Value> {
    let parts = match between(text, &["[]", "()"]).and_then(split) {
        _ if depth >= MAX_NESTING => None,
        None if depth == 0 => split(text),
        parts => parts,
    }?;
    let item = if like.is_none() { Value::None } else { common_item(like) };
    let items = parts.iter().map(|part| read(part, &item, depth + 1)).collect::<Option<_>>()?;
    Some(if matches!(like, Value::Tuple(_)) { Value::tuple(items) } else { Value::list(items) })
}

/// Cuts at the commas outside brackets and quotes, if those are all closed and no item is blank.
fn split(text: &str) -> Option<Vec<&str>> {
    let (mut parts, mut start, mut open, mut quote) = (Vec::new(), 0, 0usize, None);
    for (at, character) in text.char_indices() {
        match (quote, character) {
            (Some(mark), _) => quote = (character != mark).then_some(mark),
            (_, '"' | '\'') => quote = Some(character),
            (_, '[' | '(') => open += 1,
            (_, ']' | ')') => open = open.checked_sub(1)?,
            (_, ',') if open == 0 => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.extend(Some(text[start..].trim()).filter(|last| !last.is_empty()));
    (open == 0 && quote.is_none() && !parts.contains(&"")).then_some(parts)
}
