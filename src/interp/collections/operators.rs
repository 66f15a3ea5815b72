//! Python's operators, on every kind of value. Host numbers never leave their fast path.

use super::compare::may_be_array;
use super::items::{is_count, like};
use super::template::fill_percents;
use crate::array::{DType, Number, check_available, reserved};
use crate::diagnostic::{Result, bail, error};
use crate::graph::{Binary, Prim, Unary};
use crate::interp::Interp;
use crate::interp::arrays::working_dtype;
use crate::interp::store::{Value, join};
use crate::syntax::{Operator, Prefix};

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
    on_numbers(operator, left.plain_number()?, right.plain_number()?).map(Value::from)
}

#[inline(always)]
pub fn on_numbers(operator: Operator, left: Number, right: Number) -> Option<Number> {
    let (a, b) = match (left, right) {
        (Number::Int(a), Number::Int(b)) => match operator {
            Operator::Add => return a.checked_add(b).map(Number::Int),
            Operator::Subtract => return a.checked_sub(b).map(Number::Int),
            Operator::Multiply => return a.checked_mul(b).map(Number::Int),
            Operator::FloorDivide if b > 0 => return Some(Number::Int(a.div_euclid(b))),
            Operator::Mod if b > 0 => return Some(Number::Int(a.rem_euclid(b))),
            Operator::Divide => (a as f64, b as f64),
            Operator::Power if b < 0 => return Some(Number::Float((a as f64).powf(b as f64))),
            Operator::Power => return a.checked_pow(b.try_into().ok()?).map(Number::Int),
            Operator::ShiftLeft if (0..63).contains(&b) => {
                return a.checked_mul(1 << b).map(Number::Int);
            }
            _ => return None,
        },
        (Number::Float(a), Number::Float(b)) => (a, b),
        (Number::Float(a), Number::Int(b)) => (a, b as f64),
        (Number::Int(a), Number::Float(b)) => (a as f64, b),
        _ => return None,
    };
    Some(Number::Float(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ => return None,
    }))
}

fn complex_number(value: &Value) -> Option<[f64; 2]> {
    match value {
        Value::Complex(parts) if let [Value::Float(re), Value::Float(im)] = **parts => {
            Some([re, im])
        }
        Value::Float(x) => Some([*x, 0.0]),
        Value::Int(x) => Some([*x as f64, 0.0]),
        _ => None,
    }
}

/// The common cases on complex host numbers, as the library computes them.
fn complex_on_host(operator: Operator, left: &Value, right: &Value) -> Option<Value> {
    let ([a, b], [c, d]) = (complex_number(left)?, complex_number(right)?);
    let parts = match operator {
        Operator::Add => [a + c, b + d],
        Operator::Subtract => [a - c, b - d],
        Operator::Multiply => [a * c - b * d, a * d + b * c],
        _ => return None,
    };
    Some(Value::complex(parts.map(Value::Float)))
}

impl Interp {
    pub fn operate(&mut self, operator: Operator, left: &Value, right: &Value) -> Result<Value> {
        if let Some(result) = on_host(operator, left, right) {
            return Ok(result);
        }
        if !left.is_numeric() || !right.is_numeric() {
            if let Some(result) = self.collection_operator(operator, left, right)? {
                return Ok(result);
            }
            let is_operand = |value: &Value| may_be_array(value.real_part());
            if is_operand(left)
                && is_operand(right)
                && (left.holds_complex() || right.holds_complex())
            {
                return self.complex_operator(operator, left, right);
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

    /// An operator of which an operand holds complex numbers.
    pub fn complex_operator(&mut self, operator: Operator, a: &Value, b: &Value) -> Result<Value> {
        use Operator::*;
        if !matches!(operator, Add | Subtract | Multiply | Divide | Power | MatMul) {
            bail!("`{}` is not defined on complex numbers", operator.symbol());
        }
        let name = elementwise(operator).map_or("matmul", |op| op.name());
        complex_on_host(operator, a, b)
            .map_or_else(|| (self.hooks.call_library)(self, name, &[a, b]), Ok)
    }

    pub fn matmul(&mut self, left: &Value, right: &Value) -> Result<Value> {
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

    pub fn prefix(&mut self, prefix: Prefix, operand: &Value) -> Result<Value> {
        match (prefix, operand) {
            (Prefix::Not, _) => Ok(Value::Bool(!self.truth(operand, "`not`")?)),
            (Prefix::Minus, &Value::Int(x)) if x != i64::MIN => Ok(Value::Int(-x)),
            (Prefix::Minus, Value::Float(x)) => Ok(Value::Float(-x)),
            (Prefix::Minus | Prefix::Plus, _) if operand.holds_complex() => {
                let parts = self.operand_parts(operand)?;
                self.partwise(&parts, |interp, part| interp.prefix(prefix, part))
            }
            (Prefix::Minus, _) => self.unary(Unary::Negative, operand),
            (Prefix::Invert, _) => self.unary(Unary::Invert, operand),
            (Prefix::Plus, _) => Ok(self.tensor(operand)?.into()),
        }
    }

    /// `None` if the operands are to be taken as arrays.
    pub fn collection_operator(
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
                let (first, second) = (first.borrow(), second.borrow());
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
                let (count, items) = (self.integer(count, "repeating a list")?, items.borrow());
                let total = items.len().saturating_mul(count.max(0) as usize);
                let mut values = reserved(total)?;
                while values.len() < total {
                    self.engine.interrupt.check()?;
                    values.extend_from_slice(&items);
                }
                like(model, values)
            }
            (Operator::Mod, Text(template), _) => Value::text(fill_percents(self, template, b)?),
            _ => return Ok(None),
        }))
    }
}
