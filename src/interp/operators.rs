//! Python's operators, on every kind of value. Host numbers never leave their fast path.

use std::cmp::Ordering;

use super::Interp;
use super::collections::identical;
use super::promote::working_dtype;
use super::value::Value;
use crate::array::DType;
use crate::diagnostic::{Result, bail};
use crate::graph::{Binary, Prim, Unary};
use crate::syntax::{Comparison, Operator, Prefix};

/// `None` for `@`, the one operator that is not elementwise.
pub fn elementwise(operator: Operator) -> Option<Binary> {
    Some(match operator {
        Operator::Add => Binary::Add,
        Operator::Subtract => Binary::Subtract,
        Operator::Multiply => Binary::Multiply,
        Operator::Divide => Binary::Divide,
        Operator::FloorDivide => Binary::FloorDivide,
        Operator::Mod => Binary::Mod,
        Operator::Power => Binary::Power,
        Operator::And => Binary::And,
        Operator::Or => Binary::Or,
        Operator::Xor => Binary::Xor,
        Operator::ShiftLeft => Binary::ShiftLeft,
        Operator::ShiftRight => Binary::ShiftRight,
        Operator::MatMul => return None,
    })
}

/// The common cases of arithmetic on host numbers. The rest go the way of arrays, with the same meaning.
#[inline(always)]
pub fn on_host(operator: Operator, left: &Value, right: &Value) -> Option<Value> {
    let (a, b) = match (left, right) {
        (&Value::Int(a), &Value::Int(b)) => match operator {
            Operator::Add => return a.checked_add(b).map(Value::Int),
            Operator::Subtract => return a.checked_sub(b).map(Value::Int),
            Operator::Multiply => return a.checked_mul(b).map(Value::Int),
            Operator::FloorDivide if b > 0 => return Some(Value::Int(a.div_euclid(b))),
            Operator::Mod if b > 0 => return Some(Value::Int(a.rem_euclid(b))),
            Operator::Divide => (a as f64, b as f64),
            Operator::Power if b < 0 => return Some(Value::Float((a as f64).powf(b as f64))),
            Operator::Power => return a.checked_pow(b.try_into().ok()?).map(Value::Int),
            Operator::ShiftLeft if (0..63).contains(&b) => {
                return a.checked_mul(1 << b).map(Value::Int);
            }
            _ => return None,
        },
        (&Value::Float(a), &Value::Float(b)) => (a, b),
        (&Value::Float(a), &Value::Int(b)) => (a, b as f64),
        (&Value::Int(a), &Value::Float(b)) => (a as f64, b),
        _ => return None,
    };
    Some(Value::Float(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ => return None,
    }))
}

#[inline(always)]
fn holds(comparison: Comparison, order: Option<Ordering>) -> Option<bool> {
    Some(match comparison {
        Comparison::Equal => order == Some(Ordering::Equal),
        Comparison::NotEqual => order != Some(Ordering::Equal),
        Comparison::Less => order == Some(Ordering::Less),
        Comparison::LessEqual => order.is_some_and(Ordering::is_le),
        Comparison::Greater => order == Some(Ordering::Greater),
        Comparison::GreaterEqual => order.is_some_and(Ordering::is_ge),
        _ => return None,
    })
}

#[inline(always)]
pub fn compare_on_host(comparison: Comparison, left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => holds(comparison, a.partial_cmp(b)),
        (Value::Float(a), Value::Float(b)) => holds(comparison, a.partial_cmp(b)),
        (Value::Float(a), &Value::Int(b)) => holds(comparison, a.partial_cmp(&(b as f64))),
        (&Value::Int(a), Value::Float(b)) => holds(comparison, (a as f64).partial_cmp(b)),
        _ => None,
    }
}

fn may_be_array(value: &Value) -> bool {
    value.is_numeric() || matches!(value, Value::List(_) | Value::Tuple(_) | Value::Range(_))
}

impl Interp {
    pub(super) fn operate(
        &mut self,
        operator: Operator,
        left: &Value,
        right: &Value,
    ) -> Result<Value> {
        if let Some(result) = on_host(operator, left, right) {
            return Ok(result);
        }
        if !left.is_numeric() || !right.is_numeric() {
            if let Some(result) = self.collection_operator(operator, left, right)? {
                return Ok(result);
            }
            if !may_be_array(left) || !may_be_array(right) {
                bail!(
                    "`{}` cannot be applied to {} and {}",
                    operator.symbol(),
                    left.kind(),
                    right.kind()
                );
            }
        }
        let Some(op) = elementwise(operator) else { return self.matmul(left, right) };
        let dtype = match (left.python_number(), right.python_number()) {
            // Python's booleans count as numbers.
            (Some(DType::Bool), Some(DType::Bool))
                if !matches!(op, Binary::And | Binary::Or | Binary::Xor) =>
            {
                DType::I64
            }
            (Some(_), _) if op == Binary::Power && matches!(right, Value::Int(..0)) => DType::F64,
            _ => return self.binary(op, left, right),
        };
        let left = self.tensor(left)?;
        let left = self.cast(&left, dtype)?.weakened(true).into();
        self.binary(op, &left, right)
    }

    pub(super) fn matmul(&mut self, left: &Value, right: &Value) -> Result<Value> {
        let mut operands = [self.tensor(left)?, self.tensor(right)?];
        let (dtype, weak) = self.common_dtype(&operands);
        let dtype = self.settled((dtype, weak));
        let working =
            if dtype == DType::Bool { DType::I64 } else { working_dtype(dtype, &operands) };
        for operand in &mut operands {
            *operand = self.promoted(operand, working)?;
        }
        let product = self.apply_exactly(Prim::MatMul, &operands, weak)?;
        Ok(self.cast(&product, dtype)?.into())
    }

    pub(super) fn prefix(&mut self, prefix: Prefix, operand: &Value) -> Result<Value> {
        match (prefix, operand) {
            (Prefix::Not, _) => Ok(Value::Bool(!self.truth(operand, "`not`")?)),
            (Prefix::Minus, &Value::Int(x)) if x != i64::MIN => Ok(Value::Int(-x)),
            (Prefix::Minus, Value::Float(x)) => Ok(Value::Float(-x)),
            (Prefix::Minus, _) => self.unary(Unary::Negative, operand),
            (Prefix::Invert, _) => self.unary(Unary::Invert, operand),
            (Prefix::Plus, _) => Ok(self.tensor(operand)?.into()),
        }
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: &Value,
        right: &Value,
    ) -> Result<Value> {
        if let Some(holds) = compare_on_host(comparison, left, right) {
            return Ok(Value::Bool(holds));
        }
        let op = match comparison {
            Comparison::Is | Comparison::IsNot => {
                return Ok(Value::Bool(identical(left, right) == (comparison == Comparison::Is)));
            }
            Comparison::In | Comparison::NotIn => {
                return Ok(Value::Bool(
                    self.contains(right, left)? == (comparison == Comparison::In),
                ));
            }
            Comparison::Equal => Binary::Equal,
            Comparison::NotEqual => Binary::NotEqual,
            Comparison::Less => Binary::Less,
            Comparison::LessEqual => Binary::LessEqual,
            Comparison::Greater => Binary::Greater,
            Comparison::GreaterEqual => Binary::GreaterEqual,
        };
        // `float` and `int` are also spellings of dtypes.
        if let (
            (Value::DType(dtype), other @ Value::Def(_))
            | (other @ Value::Def(_), Value::DType(dtype)),
            Binary::Equal | Binary::NotEqual,
        ) = ((left, right), op)
        {
            return Ok(Value::Bool(
                (self.dtype(other).ok() == Some(*dtype)) == (op == Binary::Equal),
            ));
        }
        let has_array = left.is_array_like() || right.is_array_like();
        let is_equality = matches!(op, Binary::Equal | Binary::NotEqual);
        let mixed_order = !is_equality && left.is_numeric() != right.is_numeric();
        if may_be_array(left)
            && may_be_array(right)
            && (has_array || mixed_order || left.is_numeric() && right.is_numeric())
        {
            return self.binary(op, left, right);
        }
        Ok(Value::Bool(match is_equality {
            true => (!has_array && self.equal(left, right)?) == (op == Binary::Equal),
            false => holds(comparison, self.order(left, right)?) == Some(true),
        }))
    }
}
