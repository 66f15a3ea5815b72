//! Assignment: to names, by unpacking, and to items, which rebinds a name to a changed copy.

use std::rc::Rc;

use super::Interp;
use super::collections::{Iter, is_count};
use super::operators::{elementwise, on_host};
use super::scope::{Compiler, Frame, Local, Slot};
use super::suffixes::Suffix;
use super::terms::{At, Code};
use super::value::Value;
use crate::diagnostic::{Diagnostic, Result, Span, bail, error};
use crate::graph::holds;
use crate::stack::deeper;
use crate::syntax::{Operator, Postfix, Statement, StatementKind, Term, TermKind};

pub enum Target {
    Name(Binding),
    /// The targets, and which of them is starred.
    Unpack(Vec<Target>, Option<usize>, At),
    Item(Box<ItemTarget>),
}

pub struct Binding {
    pub name: Rc<str>,
    pub slot: Slot,
    span: Span,
    at: At,
    /// False in the library, whose names say nothing of the user's graph.
    labels: bool,
    /// A parameter that holds a variable is not the variable's own name, whatever it is called.
    is_parameter: bool,
    /// Nothing will read what is stored here, so it can only have been meant for a variable.
    is_lost: bool,
}

pub struct ItemTarget {
    /// The name that the chain of indices and attributes starts from, if it does.
    root: Option<Binding>,
    container: Code,
    keys: Vec<Suffix>,
    at: At,
    span: Span,
}

impl Compiler<'_> {
    pub fn binding(&mut self, name: &Rc<str>, span: &Span) -> Binding {
        let slot = self.resolve(name);
        let is_parameter = matches!(slot, Slot::Local(local) if local < self.scope().parameters);
        let is_here = |own: &Span| Rc::ptr_eq(&own.source, &span.source) && own.start == span.start;
        Binding {
            name: name.clone(),
            slot,
            is_parameter,
            is_lost: self.lost_store.as_ref().is_some_and(is_here),
            span: span.clone(),
            at: self.at(span),
            labels: !self.in_library,
        }
    }

    pub fn target(&mut self, target: &Term) -> Result<Target> {
        let at = self.at(&target.span);
        Ok(match &target.kind {
            TermKind::Name(name) => Target::Name(self.binding(name, &target.span)),
            TermKind::Star(inner) => self.target(inner)?,
            TermKind::List(targets) | TermKind::Tuple(targets) => {
                let star =
                    targets.iter().position(|target| matches!(target.kind, TermKind::Star(_)));
                Target::Unpack(
                    targets.iter().map(|target| self.target(target)).collect::<Result<_>>()?,
                    star,
                    at,
                )
            }
            TermKind::Postfix(first, postfixes) => {
                let start = postfixes
                    .iter()
                    .rposition(|(postfix, _)| matches!(postfix, Postfix::Call(_)))
                    .map_or(0, |call| call + 1);
                let root = match &first.kind {
                    TermKind::Name(name) if start == 0 => Some(self.binding(name, &first.span)),
                    _ => None,
                };
                let container = self.postfixes(first, &postfixes[..start])?;
                let keys = postfixes[start..]
                    .iter()
                    .map(|(postfix, _)| self.suffix(postfix))
                    .collect::<Result<_>>()?;
                Target::Item(Box::new(ItemTarget {
                    root,
                    container,
                    keys,
                    at,
                    span: target.span.clone(),
                }))
            }
            _ => return Err(error!("this cannot be assigned to").at(&target.span)),
        })
    }
}

impl Binding {
    #[inline]
    pub fn bind(&self, interp: &mut Interp, frame: &mut Frame, value: Value) -> Result<()> {
        if let Some(expr) = value.expr().filter(|_| self.labels)
            && let Some(former) = expr.swap_label(&self.name)
        {
            interp.script.trail.relabelled(former);
        }
        self.store(interp, frame, value)
    }

    #[inline]
    fn store(&self, interp: &mut Interp, frame: &mut Frame, value: Value) -> Result<()> {
        let is_lasting = interp.store(frame, self.slot, value, &self.span);
        if is_lasting && self.labels { interp.count_change() } else { Ok(()) }
    }

    /// Binds a value that was taken out to be changed in place. A failure is no change.
    fn put_back(
        &self,
        interp: &mut Interp,
        frame: &mut Frame,
        value: Value,
        done: Result<()>,
    ) -> Result<()> {
        if done.is_ok() {
            return self.bind(interp, frame, value);
        }
        interp.store(frame, self.slot, value, &self.span);
        done
    }

    /// Warns if `value` is computed from the variable that this name holds, or holds a view of, and
    /// either that was declared under this name or `value` is lost.
    fn warn_of_relabelling(&self, interp: &mut Interp, frame: &Frame, value: &Value) {
        let Some(new) =
            value.expr().filter(|expr| self.labels && !self.is_parameter && expr.reads().variable)
        else {
            return;
        };
        let old =
            interp.peek(frame, self.slot).and_then(|old| interp.graph.place(old.expr()?).ok());
        let Some(old) = old
            .as_ref()
            .map(|place| &place.variable)
            .filter(|old| self.is_lost || old.label().as_ref() == Some(&self.name))
        else {
            return;
        };
        if interp.graph.place(new).is_err() && holds(new, old) {
            let (name, verb) =
                (&self.name, if interp.building.is_empty() { "set" } else { "update" });
            let warning = Diagnostic::warning(format!(
                "this only relabels `{name}`: the shared variable does not change"
            ));
            interp.warn(
                warning
                    .at(&self.span)
                    .help(format!("to change the variable, write `{verb} {name} = ...`")),
            );
        }
    }

    /// `name += value` and its kin.
    #[inline]
    fn augment(
        &self,
        interp: &mut Interp,
        frame: &mut Frame,
        operator: Operator,
        value: &Code,
        at: &At,
    ) -> Result<()> {
        let Some(mut old) = interp.peek(frame, self.slot) else {
            return Err(self.at.blame(interp.undefined(&self.name, self.slot, &[], &self.at)));
        };
        let value = value(interp, frame)?;
        if let Some(result) = on_host(operator, &old, &value) {
            return self.store(interp, frame, result);
        }
        at.run(interp, |interp| {
            if self.labels && interp.building.is_empty() {
                interp.refuse_variable(&old, &self.span, Some(operator))?;
            }
            if old.array().is_some() {
                interp.vacate(frame, self.slot);
            }
            let done = interp.augmented(&mut old, operator, &value);
            if done.is_ok() {
                self.warn_of_relabelling(interp, frame, &old);
            }
            let is_list = matches!(old, Value::List(_));
            self.put_back(interp, frame, old, done)?;
            // Through a local name, too, a list is changed for all who hold it.
            if is_list && self.labels { interp.count_change() } else { Ok(()) }
        })
    }
}

impl Target {
    /// Where the last statement of a loop over this target assigns to one of its names.
    pub fn lost_store(&self, body: &[Statement]) -> Option<Span> {
        let stored = match &body.last()?.kind {
            StatementKind::Assign { targets, .. } if targets.len() == 1 => &targets[0],
            StatementKind::Augment { target, .. } => target,
            _ => return None,
        };
        matches!(&stored.kind, TermKind::Name(name) if self.binds(name))
            .then(|| stored.span.clone())
    }

    fn binds(&self, name: &str) -> bool {
        match self {
            Self::Name(binding) => *binding.name == *name,
            Self::Unpack(targets, ..) => targets.iter().any(|target| target.binds(name)),
            Self::Item(_) => false,
        }
    }

    /// Assigns a loop's next item, and says whether there was one.
    #[inline(always)]
    pub fn take_next(
        &self,
        interp: &mut Interp,
        frame: &mut Frame,
        items: &mut Iter,
        at: &At,
    ) -> Result<bool> {
        if let Self::Name(Binding { slot: Slot::Local(slot), .. }) = self
            && let Local::Value(Value::Int(count)) = &mut frame[*slot]
            && let Some(next) = items.next_count()
        {
            *count = next;
            return Ok(true);
        }
        let Some(item) = at.run(interp, |interp| items.next(interp))? else { return Ok(false) };
        self.assign(interp, frame, item).map(|()| true)
    }

    #[inline]
    pub fn assign(&self, interp: &mut Interp, frame: &mut Frame, value: Value) -> Result<()> {
        match self {
            Self::Name(binding) => {
                if value.expr().is_some() {
                    binding.warn_of_relabelling(interp, frame, &value);
                }
                binding.bind(interp, frame, value)
            }
            Self::Unpack(targets, star, at) => {
                let values =
                    at.run(interp, |interp| unpacked(interp.items(&value)?, targets.len(), *star))?;
                targets
                    .iter()
                    .zip(values)
                    .try_for_each(|(target, value)| target.assign(interp, frame, value))
            }
            Self::Item(item) => item.change(interp, frame, None, &|_, _| Ok(value.clone())),
        }
    }

    #[inline]
    pub fn augment(
        &self,
        interp: &mut Interp,
        frame: &mut Frame,
        operator: Operator,
        value: &Code,
        at: &At,
    ) -> Result<()> {
        match self {
            Self::Name(binding) => binding.augment(interp, frame, operator, value, at),
            Self::Item(item) => item.change(interp, frame, Some(operator), value),
            Self::Unpack(..) => Err(at.blame(error!("`{}=` takes one target", operator.symbol()))),
        }
    }
}

fn unpacked(mut values: Vec<Value>, targets: usize, star: Option<usize>) -> Result<Vec<Value>> {
    match star {
        None if values.len() != targets => {
            bail!("cannot unpack {} values into {targets} targets", values.len())
        }
        Some(_) if values.len() + 1 < targets => {
            bail!("cannot unpack {} values into at least {} targets", values.len(), targets - 1)
        }
        None => {}
        Some(star) => {
            let middle = values.drain(star..star + values.len() + 1 - targets).collect();
            values.insert(star, Value::list(middle));
        }
    }
    Ok(values)
}

impl ItemTarget {
    fn change(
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
                Suffix::Attribute(name) => (Value::Text(name.clone()), true),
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
        let value = value(interp, frame)?;
        self.at.run(interp, |interp| {
            if !matches!(container, Value::Tensor(_)) {
                interp.change_item(&mut container, keys, read, operator, &value, &self.span)?;
                return if self.at.is_users() { interp.count_change() } else { Ok(()) };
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
            interp.vacate(frame, root.slot);
            let done = interp.change_item(&mut container, keys, None, operator, &value, &self.span);
            root.put_back(interp, frame, container, done)
        })
    }
}

impl Interp {
    /// An assignment to a variable would change only a label, which is never what was meant.
    fn refuse_variable(
        &self,
        value: &Value,
        target: &Span,
        operator: Option<Operator>,
    ) -> Result<()> {
        if value.expr().is_none_or(|expr| self.graph.place(expr).is_err()) {
            return Ok(());
        }
        let (verb, symbol) = (
            if self.building.is_empty() { "set" } else { "update" },
            operator.map_or("", Operator::symbol),
        );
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
        deeper(|| self.change_item(&mut item, rest, None, operator, value, span))?;
        match container {
            _ if is_shared => Ok(()),
            Value::Tensor(tensor) => self.write(tensor, Some(key), None, &item, evaluate),
            _ => self.set_collection_item(container, key, item),
        }
    }

    /// As in NumPy, an array of rank 1 or more keeps its dtype and shape; as in Python, a list grows.
    fn augmented(&mut self, target: &mut Value, operator: Operator, value: &Value) -> Result<()> {
        match (&mut *target, elementwise(operator)) {
            (Value::List(list), _)
                if operator == Operator::Add
                    && !matches!(value, Value::Tensor(_))
                    && value.number().is_none() =>
            {
                self.extend_list(list, value)
            }
            (Value::List(list), _) if operator == Operator::Multiply && is_count(value) => {
                let repeated = self.operate(operator, &Value::List(list.clone()), value)?;
                self.script.trail.changing_list(list);
                list.values.replace(self.items(&repeated)?);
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
