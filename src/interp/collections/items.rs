//! Reading and writing items, and joining and repeating sequences.

use super::Sequence;
use crate::array::{check_available, reserved};
use crate::diagnostic::{Result, bail, error};
use crate::graph::Window;
use crate::interp::Interp;
use crate::interp::text::join;
use crate::interp::value::{Items, Value};
use crate::syntax::Operator;

/// An index counted from the front. `container` is for the message.
#[inline]
pub(super) fn position(index: i64, length: usize, container: &Value) -> Result<usize> {
    let position =
        if index < 0 { length.checked_add_signed(index as isize) } else { Some(index as usize) };
    position.filter(|&position| position < length).ok_or_else(|| {
        error!("index {index} is out of range for {} of length {length}", container.kind())
    })
}

/// A list if `model` is one, and otherwise a tuple.
fn like(model: &Value, values: Vec<Value>) -> Value {
    if let Value::List(_) = model { Value::list(values) } else { Value::tuple(values) }
}

/// An integer scalar repeats a list, as NumPy's do. A length that is not yet known counts too, so
/// that `[0] * n` never becomes a product instead.
pub fn is_count(value: &Value) -> bool {
    value.python_number().is_some_and(|dtype| !dtype.is_float())
        || value.array().is_some_and(|array| array.rank() == 0 && array.dtype().is_integer())
}

fn text_part(text: &str, bounds: [Option<i64>; 3]) -> Result<Value> {
    if text.is_ascii() {
        let window = Window::new(text.len(), bounds)?;
        if window.step == 1 {
            return Ok(Value::text(&text[window.start..][..window.count]));
        }
    }
    let window = Window::new(text.chars().count(), bounds)?;
    let stride = window.step.unsigned_abs() as usize;
    let part: String = if window.step > 0 {
        text.chars().skip(window.start).step_by(stride).take(window.count).collect()
    } else {
        let end =
            text.char_indices().nth(window.start + 1).map_or(text.len(), |(offset, _)| offset);
        text[..end].chars().rev().step_by(stride).take(window.count).collect()
    };
    Ok(Value::text(part))
}

impl Interp {
    fn slice_bounds(&mut self, slice: &Items) -> Result<[Option<i64>; 3]> {
        let mut bounds = [None; 3];
        for (bound, value) in bounds.iter_mut().zip(slice.values.borrow().iter()) {
            *bound = self.optional_integer(value, "a slice")?;
        }
        Ok(bounds)
    }

    pub(super) fn optional_integer(&mut self, value: &Value, user: &str) -> Result<Option<i64>> {
        if value.is_none() { Ok(None) } else { self.integer(value, user).map(Some) }
    }

    pub(in crate::interp) fn collection_item(
        &mut self,
        container: &Value,
        index: &Value,
    ) -> Result<Value> {
        self.note_use(|uses| match index {
            Value::Slice(_) => uses.whole(container),
            _ => uses.entry(container, Some(index)),
        });
        match (container, index) {
            (Value::Dict(dict), key) => dict.get(key)?.ok_or_else(|| self.missing_key(dict, key)),
            (Value::List(items) | Value::Tuple(items), Value::Slice(slice)) => {
                let bounds = self.slice_bounds(slice)?;
                let values = items.values.borrow();
                let window = Window::new(values.len(), bounds)?;
                let mut part = reserved(window.count)?;
                part.extend(window.positions().map(|at| values[at].clone()));
                Ok(like(container, part))
            }
            (Value::List(items) | Value::Tuple(items), _) => {
                let index = self.integer(index, "the index of a list or tuple")?;
                let values = items.values.borrow();
                Ok(values[position(index, values.len(), container)?].clone())
            }
            (Value::Text(text), Value::Slice(slice)) => text_part(text, self.slice_bounds(slice)?),
            (Value::Text(text), _) => {
                let index = self.integer(index, "the index of a string")?;
                let found = if index < 0 {
                    text.chars().nth_back(!index as usize)
                } else {
                    text.chars().nth(index as usize)
                };
                let missing = || {
                    error!(
                        "index {index} is out of range for a string of length {}",
                        text.chars().count()
                    )
                };
                Ok(Value::text(&*found.ok_or_else(missing)?.encode_utf8(&mut [0; 4])))
            }
            (Value::Range(range), Value::Slice(slice)) => {
                let window = Window::new(range.checked_len()? as usize, self.slice_bounds(slice)?)?;
                Ok(Value::Range(range.part(window)?.into()))
            }
            (Value::Range(range), _) => {
                let index = self.integer(index, "the index of a range")?;
                Ok(Value::Int(range.get(position(index, range.len(), container)?)))
            }
            _ => bail!("{} cannot be indexed", container.kind()),
        }
    }

    pub(in crate::interp) fn set_collection_item(
        &mut self,
        container: &Value,
        index: &Value,
        value: Value,
    ) -> Result<()> {
        self.note_use(|uses| uses.entry(container, None));
        let list = match container {
            Value::Dict(dict) => {
                self.script.trail.changing_dict(dict);
                return dict.insert(index, value);
            }
            Value::List(list) => list,
            _ => bail!("{} has no items that can be changed", container.kind()),
        };
        self.script.trail.changing_list(list);
        if let Value::Slice(slice) = index {
            let (bounds, new) = (self.slice_bounds(slice)?, self.items(&value)?);
            replace_part(&mut list.values.borrow_mut(), bounds, new)?;
        } else {
            let index = self.integer(index, "the index of a list")?;
            let mut values = list.values.borrow_mut();
            let at = position(index, values.len(), container)?;
            values[at] = value;
        }
        Ok(())
    }

    /// `None` if the operands are to be taken as arrays.
    pub(in crate::interp) fn collection_operator(
        &mut self,
        op: Operator,
        a: &Value,
        b: &Value,
    ) -> Result<Option<Value>> {
        use Value::{List, Text, Tuple};
        self.note_use(|uses| [a, b].into_iter().for_each(|operand| uses.whole(operand)));
        Ok(Some(match (op, a, b) {
            (Operator::Add, Text(a), Text(b)) => Value::text(join(&[a, b], "")?),
            (Operator::Add, List(first), List(second))
            | (Operator::Add, Tuple(first), Tuple(second)) => {
                let (first, second) = (first.values.borrow(), second.values.borrow());
                let mut values = reserved(first.len() + second.len())?;
                values.extend(first.iter().chain(second.iter()).cloned());
                like(a, values)
            }
            (Operator::Add, List(_) | Tuple(_), List(_) | Tuple(_)) => {
                return Err(error!("`+` cannot join {} and {}", a.kind(), b.kind())
                    .help("convert one with `list(...)` or `tuple(...)`"));
            }
            (Operator::Add, Text(_), _) | (Operator::Add, _, Text(_)) => {
                return Err(error!("`+` cannot join {} and {}", a.kind(), b.kind())
                    .help("use `str(...)` or an f-string"));
            }
            (Operator::Multiply, Text(text), count) | (Operator::Multiply, count, Text(text)) => {
                let count = self.integer(count, "repeating a string")?.max(0) as usize;
                check_available(text.len().saturating_mul(count).saturating_mul(2))?;
                Value::text(text.repeat(count))
            }
            (Operator::Multiply, model @ (List(items) | Tuple(items)), count)
            | (Operator::Multiply, count, model @ (List(items) | Tuple(items)))
                if is_count(count) =>
            {
                let (count, items) =
                    (self.integer(count, "repeating a list")?, items.values.borrow());
                let total = items.len().saturating_mul(count.max(0) as usize);
                let mut values = reserved(total)?;
                while values.len() < total {
                    self.engine.interrupt.check()?;
                    values.extend_from_slice(&items);
                }
                like(model, values)
            }
            (Operator::Mod, Text(template), _) => Value::text(self.fill_percents(template, b)?),
            _ => return Ok(None),
        }))
    }
}

fn replace_part(values: &mut Sequence, bounds: [Option<i64>; 3], new: Vec<Value>) -> Result<()> {
    let window = Window::new(values.len(), bounds)?;
    if window.step == 1 {
        // An empty window forgets where it is, and that is where the new items go.
        let start = Window::new(values.len(), [None, bounds[0].or(Some(0)), None])?.count;
        values.splice(start, window.count, new)?;
    } else if window.count == new.len() {
        window.positions().zip(new).for_each(|(at, value)| values[at] = value);
    } else {
        bail!(
            "this slice has a step, so it needs exactly {} items, not {}",
            window.count,
            new.len()
        );
    }
    Ok(())
}
