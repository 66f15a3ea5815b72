//! Assignment to an item. A list or a dict changes in place; an array's name is bound to a changed copy.

use super::Binding;
use crate::diagnostic::{Result, Span, error};
use crate::interp::Interp;
use crate::interp::collections::is_count;
use crate::interp::operators::elementwise;
use crate::interp::scope::{Frame, Slot};
use crate::interp::suffixes::Suffix;
use crate::interp::terms::{At, Code};
use crate::interp::value::Value;
use crate::stack::deeper;
use crate::syntax::Operator;

pub struct ItemTarget {
    /// The name that the chain of indices and attributes starts from, if it does.
    pub root: Option<Binding>,
    pub container: Code,
    pub keys: Vec<Suffix>,
    pub at: At,
    pub span: Span,
}

/// Whether changing `old` by `value` costs less if nothing else holds it.
pub fn changes_in_place(old: &Value, value: &Value) -> Result<bool> {
    Ok(match old {
        Value::Text(_) => true,
        _ => old.array().is_some_and(|array| array.rank() > 0) && !value.holds_expr()?,
    })
}

impl ItemTarget {
    pub fn change(
        &self,
        interp: &mut Interp,
        frame: &mut Frame,
        operator: Option<Operator>,
        value: &dyn Fn(&mut Interp, &mut Frame) -> Result<Value>,
    ) -> Result<()> {
        let mut container = (self.container)(interp, frame)?;
        let mut keys = Vec::with_capacity(self.keys.len());
        for key in &self.keys {
            keys.push(match key {
                Suffix::Index(index) => (index(interp, frame)?, false),
                Suffix::Attribute(name) => (Value::text(&**name), true),
                Suffix::Call(_) => unreachable!("calls are part of the container"),
            });
        }
        // As in Python, `xs[0] += g()` reads the item before `g` can change it.
        let (mut keys, mut read) = (&keys[..], None);
        while let (Some(_), [(key, is_attribute), rest @ ..]) = (operator, keys)
            && (matches!(container, Value::Dict(_))
                || container.sequence().is_some() && !is_attribute)
        {
            let item = self.at.run(interp, |interp| interp.item(&container, key))?;
            if rest.is_empty() || !matches!(item, Value::List(_) | Value::Dict(_)) {
                read = rest.is_empty().then_some(item);
                break;
            }
            (container, keys) = (item, rest);
        }
        let mut value = value(interp, frame)?;
        self.at.run(interp, |interp| {
            if !matches!(container, Value::Tensor(_)) {
                if !self.at.is_users() {
                    return interp.change_item(
                        &mut container,
                        keys,
                        read,
                        operator,
                        &value,
                        &self.span,
                    );
                }
                let stored = interp.keep_item(&mut value, &self.span)?;
                interp.change_item(&mut container, keys, read, operator, &value, &self.span)?;
                return interp.note_stored(&container, stored, &self.span);
            }
            let Some(root) = &self.root else {
                return Err(error!(
                    "an array is immutable, and there is no name here to rebind to the changed copy"
                )
                .help("give it a name first, or use `set_subtensor`"));
            };
            let has_attribute = keys.iter().any(|(_, is_attribute)| *is_attribute);
            if matches!(root.slot, Slot::Global(_)) && root.labels && !has_attribute {
                interp.refuse_variable(&container, &self.span, operator)?;
            }
            if !has_attribute {
                root.check_is_read(interp, &container)?;
            }
            if container.array().is_some() {
                interp.vacate(frame, root.slot);
            }
            let done = interp.change_item(&mut container, keys, None, operator, &value, &self.span);
            root.put_back(interp, frame, container, done)
        })
    }
}

impl Interp {
    /// The statement that changes a variable here.
    pub(in crate::interp) fn verb(&self) -> &'static str {
        if self.building.is_empty() { "set" } else { "update" }
    }

    /// An assignment to a variable would change only a label, which is never what was meant.
    pub(super) fn refuse_variable(
        &self,
        value: &Value,
        target: &Span,
        operator: Option<Operator>,
    ) -> Result<()> {
        if value.expr().is_none_or(|expr| self.graph.place(expr).is_err()) {
            return Ok(());
        }
        let (verb, symbol) = (self.verb(), operator.map_or("", Operator::symbol));
        Err(error!("a shared variable is changed with `{verb}`, not by assignment")
            .help(format!("write `{verb} {} {symbol}= ...`", target.text())))
    }

    /// Changes the item that `keys` lead to. Each key says whether it was written as an attribute.
    /// `read` is the first key's item, if that has been read already.
    fn change_item(
        &mut self,
        container: &mut Value,
        keys: &[(Value, bool)],
        read: Option<Value>,
        operator: Option<Operator>,
        value: &Value,
        span: &Span,
    ) -> Result<()> {
        let [(key, is_attribute), rest @ ..] = keys else {
            return match operator {
                Some(operator) => self.augmented(container, operator, value),
                None => {
                    *container = value.clone();
                    Ok(())
                }
            };
        };
        if let (Value::Text(name), true) = (key, *is_attribute)
            && !matches!(container, Value::Dict(_))
        {
            if &**name == "T" {
                self.refuse_variable(container, span, operator)?;
            }
            return Err(self.fixed_attribute(container, name, span, operator));
        }
        if self.building.is_empty() && !rest.iter().any(|(_, is_attribute)| *is_attribute) {
            self.refuse_variable(container, span, operator)?;
        }
        let evaluate = self.building.is_empty();
        if let (Value::Tensor(tensor), [], true) =
            (&mut *container, rest, operator != Some(Operator::MatMul))
        {
            if tensor.weak {
                *tensor = self.strong(&tensor.clone().into())?;
            }
            return self.write(tensor, Some(key), operator.and_then(elementwise), value, evaluate);
        }
        let mut item = match read {
            Some(item) => item,
            None if rest.is_empty() && operator.is_none() => Value::None,
            None => self.item(container, key)?,
        };
        if rest.is_empty() && operator.is_some() && self.building.is_empty() {
            self.refuse_variable(&item, span, operator)?;
        }
        let is_shared = !rest.is_empty() && matches!(item, Value::List(_) | Value::Dict(_));
        let is_lent =
            matches!(container, Value::List(_) | Value::Dict(_)) && changes_in_place(&item, value)?;
        if is_lent {
            self.set_collection_item(container, key, Value::None)?;
        }
        let done = deeper(|| self.change_item(&mut item, rest, None, operator, value, span));
        if is_lent {
            return self.set_collection_item(container, key, item).and(done);
        }
        done?;
        if operator.is_some() && item.expr().is_some() {
            self.keep(&mut item, span, None)?;
        }
        match container {
            _ if is_shared => Ok(()),
            Value::Tensor(tensor) => self.write(tensor, Some(key), None, &item, evaluate),
            _ => self.set_collection_item(container, key, item),
        }
    }

    /// As in NumPy, an array of rank 1 or more keeps its dtype and shape; as in Python, a list grows.
    pub(super) fn augmented(
        &mut self,
        target: &mut Value,
        operator: Operator,
        value: &Value,
    ) -> Result<()> {
        match (&mut *target, elementwise(operator)) {
            (Value::List(list), _)
                if operator == Operator::Add
                    && !matches!(value, Value::Tensor(_))
                    && value.number().is_none() =>
            {
                self.extend_list(list, value)
            }
            (Value::Text(text), _)
                if let (Operator::Add, Value::Text(more)) = (operator, value) =>
            {
                text.push(more)
            }
            (Value::List(list), _) if operator == Operator::Multiply && is_count(value) => {
                let repeated = self.operate(operator, &Value::List(list.clone()), value)?;
                self.script.trail.changing_list(list);
                list.values.replace(self.items(&repeated)?.into());
                Ok(())
            }
            (Value::Tensor(tensor), Some(op))
                if tensor.array().is_some()
                    && tensor.rank() > 0
                    && !tensor.weak
                    && !value.holds_expr()? =>
            {
                self.write(tensor, None, Some(op), value, false)
            }
            _ => {
                *target = self.operate(operator, target, value)?;
                Ok(())
            }
        }
    }
}
