//! Attributes and methods. Every array function of the library is also a method.

use std::rc::Rc;

use super::Interp;
use super::builtins::overloads::resolve_method;
use super::call::Arguments;
use super::collections::has_method;
use super::value::Value;
use crate::array::DType;
use crate::diagnostic::Result;
use crate::graph::Prim;
use crate::syntax::Operator;

impl Interp {
    pub(super) fn attribute(&mut self, receiver: &Value, name: &Rc<str>) -> Result<Value> {
        let is_array = matches!(
            receiver,
            Value::Tensor(_)
                | Value::Bool(_)
                | Value::Int(_)
                | Value::Float(_)
                | Value::List(_)
                | Value::Tuple(_)
        );
        match (receiver, &**name) {
            (Value::Dict(dict), _) if let Some(entry) = dict.named(name) => {
                self.note_use(|uses| uses.entry(receiver, Some(&Value::text(&**name))));
                Ok(entry)
            }
            (Value::DType(dtype), "itemsize") => Ok(Value::Int(dtype.size() as i64)),
            (Value::DType(dtype), "name") => Ok(Value::text(dtype.names()[0])),
            (Value::DType(dtype), "kind") => Ok(Value::text(match dtype {
                DType::Bool => "b",
                DType::U8 => "u",
                DType::I32 | DType::I64 => "i",
                _ => "f",
            })),
            (_, "dtype") if is_array => Ok(Value::DType(self.tensor(receiver)?.dtype())),
            (_, "ndim") if is_array => Ok(Value::Int(self.tensor(receiver)?.rank() as i64)),
            (_, "shape") if is_array => Ok(Value::tuple(self.shape(receiver)?)),
            (_, "size") if is_array => {
                let mut lengths = self.shape(receiver)?.into_iter();
                let first = lengths.next().unwrap_or(Value::Int(1));
                lengths.try_fold(first, |size, length| {
                    self.operate(Operator::Multiply, &size, &length)
                })
            }
            (_, "T") if is_array => {
                let tensor = self.strong(receiver)?;
                Ok(self
                    .apply(Prim::Transpose((0..tensor.rank() as u8).rev().collect()), &[tensor])?
                    .into())
            }
            _ if has_method(receiver, name) || self.library_method(receiver, name).is_some() => {
                Ok(Value::Method(Rc::new((receiver.clone(), name.clone()))))
            }
            _ => Err(self.unknown_member(receiver, name)),
        }
    }

    fn shape(&mut self, value: &Value) -> Result<Vec<Value>> {
        let tensor = self.tensor(value)?;
        (0..tensor.rank()).map(|axis| self.length(&tensor, axis)).collect()
    }

    pub(super) fn library_method(&self, receiver: &Value, name: &str) -> Option<&Value> {
        let takes_methods = !matches!(
            receiver,
            Value::None
                | Value::Text(_)
                | Value::Dict(_)
                | Value::DType(_)
                | Value::Def(_)
                | Value::Method(_)
        );
        self.globals
            .library(name)
            .filter(|function| takes_methods && matches!(function, Value::Def(_)))
    }

    pub(super) fn call_bound(
        &mut self,
        receiver: &Value,
        name: &str,
        mut arguments: Arguments,
    ) -> Result<Value> {
        match self.library_method(receiver, name).cloned() {
            Some(function) if !has_method(receiver, name) => {
                arguments.positional.insert(0, receiver.clone());
                resolve_method(name, &mut arguments);
                self.call(&function, arguments)
            }
            _ => self.call_method(receiver, name, arguments),
        }
    }
}
