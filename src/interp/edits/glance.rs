//! Looking into values at a cost that does not grow with them, as is done for every statement.

use std::rc::Rc;

use crate::interp::value::Value;

/// How many values `sample` gives at most.
const SAMPLED: usize = 256;

/// A value and some of what it holds, breadth first: the first and last few items of a container.
pub fn sample(value: &Value) -> Vec<Value> {
    const EACH_END: usize = 32;
    let ends = |length: usize| {
        (0..length.min(EACH_END)).chain(length.saturating_sub(EACH_END).max(EACH_END)..length)
    };
    let (mut all, mut next) = (vec![value.clone()], 0);
    while let Some(value) = all.get(next).cloned().filter(|_| all.len() < SAMPLED) {
        next += 1;
        match &value {
            Value::List(items) | Value::Tuple(items) => {
                let items = items.values.borrow();
                all.extend(ends(items.len()).map(|at| items[at].clone()));
            }
            Value::Dict(dict) => all.extend(dict.end_values(EACH_END)),
            Value::Def(closure) => {
                all.extend(closure.defaults.iter().flatten().cloned());
                all.extend(closure.captured.iter().filter_map(|cell| cell.borrow().clone()));
            }
            Value::Method(method) => all.push(method.0.clone()),
            _ => {}
        }
    }
    all
}

pub fn is_graph(value: &Value) -> bool {
    sample(value).iter().any(|part| part.expr().is_some() || matches!(part, Value::Fn(_)))
}

/// A copy of its containers, unless they are long.
pub(super) fn small_copy(value: &Value) -> Option<Value> {
    fn copy(value: &Value, budget: &mut usize, depth: usize) -> Option<Value> {
        let mut all = |length: usize, items: &dyn Fn() -> Vec<Value>| {
            *budget = budget.checked_sub(length)?;
            items()
                .iter()
                .map(|item| copy(item, budget, depth.checked_sub(1)?))
                .collect::<Option<Vec<_>>>()
        };
        Some(match value {
            Value::List(items) | Value::Tuple(items) => {
                let items = all(items.values.borrow().len(), &|| items.values.borrow().to_vec())?;
                if matches!(value, Value::List(_)) {
                    Value::list(items)
                } else {
                    Value::tuple(items)
                }
            }
            Value::Dict(dict) => {
                Value::Dict(Rc::new(dict.with_values(all(dict.len(), &|| dict.values())?)))
            }
            _ => value.clone(),
        })
    }
    copy(value, &mut 1024, 16)
}
