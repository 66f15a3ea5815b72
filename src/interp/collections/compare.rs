//! Python's `==`, `<`, `in` and `is`, where the answer is one truth value.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Dict;
use super::dict::exact_integer;
use crate::array::{DType, Number};
use crate::diagnostic::{Result, bail, error};
use crate::graph::Expr;
use crate::interp::Interp;
use crate::interp::tensor::{Data, Tensor};
use crate::interp::value::{Items, Value, nested};
use crate::syntax::Comparison;

pub fn identical(a: &Value, b: &Value) -> bool {
    use Value::*;
    match (a, b) {
        (None, None) | (Ellipsis, Ellipsis) => true,
        (Bool(a), Bool(b)) => a == b,
        (Int(a), Int(b)) => a == b,
        (Float(a), Float(b)) => a.to_bits() == b.to_bits(),
        (DType(a), DType(b)) => a == b,
        (Text(a), Text(b)) => a == b,
        (Tensor(a), Tensor(b)) => same_tensor(a, b),
        (List(a), List(b)) | (Tuple(a), Tuple(b)) | (Slice(a), Slice(b)) => Rc::ptr_eq(a, b),
        (Dict(a), Dict(b)) => Rc::ptr_eq(a, b),
        (Range(a), Range(b)) => Rc::ptr_eq(a, b),
        (Def(a), Def(b)) => Rc::ptr_eq(a, b),
        (Fn(a), Fn(b)) => Rc::ptr_eq(a, b),
        (Method(a), Method(b)) => Rc::ptr_eq(a, b),
        _ => false,
    }
}

fn same_tensor(a: &Tensor, b: &Tensor) -> bool {
    match (&a.data, &b.data) {
        (Data::Array(a), Data::Array(b)) => a.is(b),
        (Data::Expr(a), Data::Expr(b)) => a.id() == b.id(),
        _ => false,
    }
}

fn order_numbers(a: Number, b: Number) -> Option<Ordering> {
    match (exact_integer(a), exact_integer(b)) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.to::<f64>().partial_cmp(&b.to()),
    }
}

impl Interp {
    pub(in crate::interp) fn equal(&mut self, a: &Value, b: &Value) -> Result<bool> {
        self.equal_at(a, b, 0)
    }

    fn equal_at(&mut self, a: &Value, b: &Value, depth: usize) -> Result<bool> {
        if depth > 0 && identical(a, b) {
            return Ok(true);
        }
        Ok(match (a, b) {
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::DType(dtype), Value::Text(name)) | (Value::Text(name), Value::DType(dtype)) => {
                DType::parse(name) == Some(*dtype)
            }
            (Value::List(a), Value::List(b))
            | (Value::Tuple(a), Value::Tuple(b))
            | (Value::Slice(a), Value::Slice(b)) => {
                a.values.borrow().len() == b.values.borrow().len()
                    && self.first_difference(a, b, depth)?.is_none()
            }
            (Value::Dict(a), Value::Dict(b)) => self.equal_dicts(a, b, depth)?,
            (Value::Range(a), Value::Range(b)) => a.same_items(b),
            (array, Value::List(_) | Value::Tuple(_))
            | (Value::List(_) | Value::Tuple(_), array)
                if array.is_array_like() =>
            {
                self.equal_elements(a, b)?
            }
            _ if a.is_numeric() && b.is_numeric() => self.equal_elements(a, b)?,
            _ => identical(a, b),
        })
    }

    fn equal_elements(&mut self, a: &Value, b: &Value) -> Result<bool> {
        let same = self.compare(Comparison::Equal, a, b)?;
        self.truth(&same, "`==`")
    }

    fn equal_dicts(&mut self, a: &Dict, b: &Dict, depth: usize) -> Result<bool> {
        if a.len() != b.len() {
            return Ok(false);
        }
        for (key, value) in a.entries() {
            self.engine.interrupt.check()?;
            match b.get(&key)? {
                Some(other) if self.equal_at(&value, &other, nested(depth)?)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn first_difference(
        &mut self,
        a: &Items,
        b: &Items,
        depth: usize,
    ) -> Result<Option<(Value, Value)>> {
        for (a, b) in a.values.borrow().iter().zip(b.values.borrow().iter()) {
            self.engine.interrupt.check()?;
            if !self.equal_at(a, b, nested(depth)?)? {
                return Ok(Some((a.clone(), b.clone())));
            }
        }
        Ok(None)
    }

    /// `None` if a NaN decides it.
    pub(in crate::interp) fn order(&mut self, a: &Value, b: &Value) -> Result<Option<Ordering>> {
        self.order_at(a, b, 0)
    }

    fn order_at(&mut self, a: &Value, b: &Value, depth: usize) -> Result<Option<Ordering>> {
        match (a, b) {
            (Value::Int(a), Value::Int(b)) => Ok(Some(a.cmp(b))),
            (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b)),
            (Value::Text(a), Value::Text(b)) => Ok(Some(a.cmp(b))),
            (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => {
                match self.first_difference(a, b, depth)? {
                    Some((a, b)) => self.order_at(&a, &b, nested(depth)?),
                    None => Ok(Some(a.values.borrow().len().cmp(&b.values.borrow().len()))),
                }
            }
            _ => match (self.scalar_to_order(a)?, self.scalar_to_order(b)?) {
                (Some(a), Some(b)) => Ok(order_numbers(a, b)),
                _ => bail!("{} and {} cannot be put in order", a.kind(), b.kind()),
            },
        }
    }

    fn scalar_to_order(&mut self, value: &Value) -> Result<Option<Number>> {
        Ok(if value.expr().is_some() {
            self.force(value, "ordering")?.number()
        } else {
            value.number()
        })
    }

    pub(in crate::interp) fn contains(&mut self, container: &Value, item: &Value) -> Result<bool> {
        match container {
            Value::Text(text) => Ok(text.contains(&**item.as_text("what is sought in a string")?)),
            Value::Dict(dict) => Ok(dict.get(item)?.is_some()),
            Value::Range(range) => Ok(self
                .force(item, "`in`")?
                .number()
                .and_then(exact_integer)
                .is_some_and(|x| range.holds(x))),
            Value::List(items) | Value::Tuple(items) => {
                Ok(self.find_item(items, item, 0..usize::MAX)?.is_some())
            }
            _ if !container.is_array_like() => {
                Err(error!("`in` cannot look inside {}", container.kind()))
            }
            _ if item.is_numeric() || item.sequence().is_some() => {
                let same = self.compare(Comparison::Equal, container, item)?;
                let same = self.force(&same, "`in`")?;
                match same.array() {
                    Some(same) => Ok((0..same.size()).any(|at| same.get(at).to())),
                    None => self.truth(&same, "`in`"),
                }
            }
            _ => Ok(false),
        }
    }

    /// The first position among `within` that holds `item`. One expression is found among others
    /// by its node, so that `w in variables(f)` asks nothing of their values. Lengths are
    /// compared as numbers.
    pub(super) fn find_item(
        &mut self,
        items: &Items,
        item: &Value,
        within: std::ops::Range<usize>,
    ) -> Result<Option<usize>> {
        for (at, other) in
            items.values.borrow().iter().enumerate().take(within.end).skip(within.start)
        {
            self.engine.interrupt.check()?;
            let found = match (item.expr().map(Expr::id), other.expr().map(Expr::id)) {
                (Some(a), Some(b)) if item.is_array_like() || other.is_array_like() => a == b,
                _ => self.equal_at(item, other, 1)?,
            };
            if found {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }
}
