//! Everything that a value holds, through containers and closures, and copies of the containers.

use std::rc::Rc;

use foldhash::HashSet;

use super::value::Value;
use crate::graph::Expr;

/// How many parts are looked at where the cost must not grow with the value.
pub const GLANCE: usize = 256;

/// A value and then its parts, depth first. Each container comes once, so a cycle ends.
pub struct Parts {
    first: Option<Value>,
    /// The containers that are being gone through, each with the position of its next part.
    open: Vec<(Value, usize)>,
    seen: HashSet<usize>,
}

/// The part at `position` or after it, which it moves past that.
fn next_part(whole: &Value, position: &mut usize) -> Option<Value> {
    if let Value::Dict(dict) = whole {
        return dict.next_entry(position).map(|(_, value)| value);
    }
    let at = std::mem::replace(position, *position + 1);
    match whole {
        Value::List(items) | Value::Tuple(items) | Value::Slice(items) => {
            items.values.borrow().get(at).cloned()
        }
        Value::Def(closure) => Some(match at.checked_sub(closure.defaults.len()) {
            None => closure.defaults[at].clone().unwrap_or_default(),
            Some(at) => closure.captured.get(at)?.borrow().clone().unwrap_or_default(),
        }),
        Value::Method(method) => (at == 0).then(|| method.0.clone()),
        Value::Progress(progress) => progress.sources.get(at).cloned(),
        _ => None,
    }
}

impl Iterator for Parts {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        loop {
            let part = match self.first.take() {
                Some(first) => first,
                None => {
                    let (whole, position) = self.open.last_mut()?;
                    let Some(part) = next_part(whole, position) else {
                        self.open.pop();
                        continue;
                    };
                    part
                }
            };
            match part.address() {
                Some(address) if !self.seen.insert(address) => continue,
                None if !matches!(part, Value::Method(_) | Value::Progress(_)) => {}
                _ => self.open.push((part.clone(), 0)),
            }
            return Some(part);
        }
    }
}

impl Value {
    pub fn parts(&self) -> Parts {
        Parts { first: Some(self.clone()), open: Vec::new(), seen: HashSet::default() }
    }

    /// Whether it holds an expression or a `fn`.
    pub fn holds_graph(&self) -> bool {
        self.parts().any(|part| part.expr().is_some() || matches!(part, Value::Fn(_)))
    }

    /// The roots of every graph in it.
    pub fn graphs(&self) -> Vec<Expr> {
        let roots = |part: Value| match &part {
            Value::Fn(function) => function.body().roots().cloned().collect(),
            _ => Vec::from_iter(part.expr().cloned()),
        };
        self.parts().flat_map(roots).collect()
    }

    /// A copy of its lists, tuples and dicts, unless they are long or deep.
    pub fn small_copy(&self) -> Option<Value> {
        self.copy_within(&mut 1024, 16)
    }

    fn copy_within(&self, budget: &mut usize, depth: usize) -> Option<Value> {
        let mut all = |length: usize, items: &dyn Fn() -> Vec<Value>| {
            *budget = budget.checked_sub(length)?;
            items()
                .iter()
                .map(|item| item.copy_within(budget, depth.checked_sub(1)?))
                .collect::<Option<Vec<_>>>()
        };
        Some(match self {
            Self::List(items) | Self::Tuple(items) => {
                let items = all(items.values.borrow().len(), &|| items.values.borrow().to_vec())?;
                if matches!(self, Self::List(_)) { Self::list(items) } else { Self::tuple(items) }
            }
            Self::Dict(dict) => {
                Self::Dict(Rc::new(dict.with_values(all(dict.len(), &|| dict.values())?)))
            }
            _ => self.clone(),
        })
    }
}
