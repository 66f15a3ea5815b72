//! Reductions, running totals and sorting.

use super::arrays::{array_of, axes_of, axis_of};
use super::sort::best;
use crate::array::{Array, DType, Number};
use crate::diagnostic::{Result, bail, error, try_map};
use crate::graph::{Along, Binary, Builder, Domain, Item, Op, Prim, Reduce, Walk};
use crate::interp::Interp;
use crate::interp::code::Native;
use crate::interp::state::Arguments;
use crate::interp::store::{Range, Tensor, Value};
use crate::syntax::Operator;
use crate::transform::definition;

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "sum" => sum,
        "prod" => |interp, arguments| total(interp, Reduce::Prod, arguments),
        "max" => |interp, arguments| extreme(interp, Reduce::Max, arguments),
        "min" => |interp, arguments| extreme(interp, Reduce::Min, arguments),
        "any" => |interp, arguments| logical(interp, "any", Reduce::Max, arguments),
        "all" => |interp, arguments| logical(interp, "all", Reduce::Min, arguments),
        "argmax" => |interp, arguments| locate(interp, Along::Argmax, arguments),
        "argmin" => |interp, arguments| locate(interp, Along::Argmin, arguments),
        "_formula" => formula,
        "_size_along" => size_along,
        "_plain_mean" => plain_mean,
        "_plain_top" => plain_top,
        "cumsum" => |interp, arguments| accumulate(interp, Along::Cumsum, arguments),
        "cumprod" => |interp, arguments| accumulate(interp, Along::Cumprod, arguments),
        "sort" => |interp, arguments| sort(interp, Along::Sort, arguments),
        "argsort" => |interp, arguments| sort(interp, Along::Argsort, arguments),
        _ => return None,
    })
}

fn reduce(
    interp: &mut Interp,
    op: Reduce,
    array: Tensor,
    axis: &Value,
    keep: &Value,
) -> Result<Tensor> {
    // As in NumPy, a scalar may be reduced along its one element.
    let is_own_element = array.rank() == 0 && matches!(axis, Value::Int(0 | -1));
    let mut axes = axes_of(interp, if is_own_element { &Value::None } else { axis }, array.rank())?;
    axes.sort_unstable();
    let keep = interp.truth(keep, "`keepdims`")?;
    let plain = array.weak;
    let result =
        interp.apply_exactly(Prim::Reduce { op, axes: axes.into(), keep }, &[array], plain)?;
    let is_number = plain && result.rank() == 0;
    Ok(result.weakened(is_number))
}

/// As `array_of`, but plain integers stay weak, so that their total is a plain integer too.
fn operand(interp: &mut Interp, value: &Value, dtype: &Value) -> Result<Tensor> {
    let tensor = interp.tensor(value)?;
    if tensor.weak && !tensor.dtype().is_float() && dtype.is_none() {
        return Ok(tensor);
    }
    array_of(interp, &Value::Tensor(tensor), dtype)
}

/// As `Interp::cast`, but a weak tensor stays so.
fn recast(interp: &mut Interp, tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    Ok(interp.cast(tensor, dtype)?.weakened(tensor.weak))
}

/// Applies a definition that the transformations share, to values or to expressions.
fn formula(interp: &mut Interp, arguments: &[Value]) -> Result<Value> {
    let given = interp.items(&arguments[1])?;
    let mut tensors = try_map(given.iter(), |it| interp.tensor(it))?;
    let (dtype, weak) = interp.common_dtype(&tensors);
    let float = interp.in_domain("", Domain::Floats, dtype, weak)?;
    for tensor in &mut tensors {
        let promoted = interp.promoted(tensor, dtype)?;
        *tensor = interp.cast(&promoted, float)?;
    }
    let mut axes = axes_of(interp, &arguments[2], tensors[0].rank())?;
    axes.sort_unstable();
    let b = Builder { graph: &interp.graph, span: &interp.site };
    let parameter = |(at, tensor): (_, &Tensor)| b.graph.parameter(at, &tensor.ty(), b.span);
    let parameters = Vec::from_iter(tensors.iter().enumerate().map(parameter));
    let body =
        definition(&b, arguments[0].as_text("a name")?, &Vec::from_iter(&parameters), &axes)?;
    let result = Walk::new([&body]).evaluate(|node, operands| match node.op() {
        Op::Parameter(position) => Ok(tensors[*position].clone()),
        Op::Constant { array, .. } => Ok(array.clone().into()),
        Op::Prim(prim) => interp.apply(prim.clone(), operands),
        op => unreachable!("a formula holds no `{}`", op.name()),
    })?;
    Ok(result.weakened(weak).into())
}

fn size_along(interp: &mut Interp, arguments: &[Value]) -> Result<Value> {
    let (array, mut size) = (interp.tensor(&arguments[0])?, Value::Int(1));
    for axis in axes_of(interp, &arguments[1], array.rank())? {
        size = match (size, interp.length(&array, axis.into())?) {
            (Value::Int(1), length) => length,
            (size, length) => interp.operate(Operator::Multiply, &size, &length)?,
        };
    }
    Ok(size)
}

/// The mean of a value of wide floats, if it is finite. Anything else gives `None`, and is left to the prelude.
fn plain_mean(interp: &mut Interp, arguments: &[Value]) -> Result<Value> {
    let [Value::Tensor(tensor), axis, keep] = arguments else { return Ok(Value::None) };
    let is_plain = |array: &&Array| {
        matches!(array.dtype(), DType::F32 | DType::F64) && array.rank() > 0 && !array.on_device()
    };
    let Some(array) =
        tensor.array().filter(is_plain).filter(|array| array.size() > 0 && !tensor.weak)
    else {
        return Ok(Value::None);
    };
    let total = reduce(interp, Reduce::Sum, tensor.clone(), axis, keep)?;
    let count = total.array().map_or(0, |total| array.size() / total.size());
    let count = Array::scalar(array.dtype(), Number::Int(count as i64));
    let mean = interp.apply(Prim::Binary(Binary::Divide), &[total, count.into()])?;
    let is_finite =
        |mean: &Array| !mean.on_device() && mean.view().find(|x: &f64| !x.is_finite()).is_none();
    Ok(if mean.array().is_some_and(is_finite) { mean.into() } else { Value::None })
}

/// `topk` of a plain value, or `None` for what the prelude must check and compose.
fn plain_top(interp: &mut Interp, arguments: &[Value]) -> Result<Value> {
    let &[Value::Tensor(ref x), Value::Int(count), Value::Int(axis), Value::Bool(largest)] =
        arguments
    else {
        return Ok(Value::None);
    };
    let found = x.array().filter(|_| !x.weak).and_then(|x| {
        let axis = if axis < 0 { axis + x.rank() as i64 } else { axis };
        interp.engine.evaluator.top(x, axis.try_into().ok()?, count.try_into().ok()?, largest)
    });
    let Some([values, positions]) = found.transpose()? else { return Ok(Value::None) };
    let marks = x.marks.clone().filter(|_| values.dtype().is_float());
    Ok(Value::tuple(vec![Tensor { marks, ..values.into() }.into(), Tensor::from(positions).into()]))
}

/// The array in the dtype that it is summed in, and the dtype of the result.
fn summable(interp: &mut Interp, array: &Value, dtype: &Value) -> Result<(Tensor, DType)> {
    let array = operand(interp, array, dtype)?;
    let result =
        if dtype.is_none() && !array.dtype().is_float() { DType::I64 } else { array.dtype() };
    Ok((recast(interp, &array, if result == DType::Bool { DType::I64 } else { result })?, result))
}

/// A reduction with `initial` or `where`, which the prelude composes from plain ones.
fn reduce_from(interp: &mut Interp, name: &str, arguments: [&Value; 6]) -> Result<Value> {
    let composed = interp.store.private("_reduce_from").expect("the prelude has it").clone();
    let arguments = [Value::text(name)].into_iter().chain(arguments.into_iter().cloned());
    interp.call(&composed, Arguments::of(arguments))
}

fn sum(interp: &mut Interp, arguments: &[Value]) -> Result<Value> {
    let [numpys @ .., start] = arguments else { unreachable!("the prelude declares `start` last") };
    if start.is_none() {
        return total(interp, Reduce::Sum, numpys);
    }
    let [items, Value::None, Value::None, Value::Bool(false), Value::None, Value::None] = numpys
    else {
        return Err(error!("`start` goes with a sequence alone")
            .help("with NumPy's arguments, use `initial`"));
    };
    let items = interp.items(items)?;
    items.iter().try_fold(start.clone(), |total, item| {
        interp.step()?;
        interp.operate(Operator::Add, &total, item)
    })
}

fn total(interp: &mut Interp, op: Reduce, arguments: &[Value]) -> Result<Value> {
    if let [array, axis, dtype, keep, initial, mask] = arguments
        && !(initial.is_none() && mask.is_none())
    {
        return reduce_from(interp, op.name(), [array, axis, dtype, keep, initial, mask]);
    }
    // No items would make an array of floats, but Python's answer is an integer.
    let is_empty = arguments[0].sequence().is_some_and(|items| items.borrow().is_empty());
    let no_integers = is_empty.then(|| Value::Range(Range { start: 0, stop: 0, step: 1 }.into()));
    let (array, dtype) =
        summable(interp, no_integers.as_ref().unwrap_or(&arguments[0]), &arguments[2])?;
    let total = reduce(interp, op, array, &arguments[1], &arguments[3])?;
    Ok(recast(interp, &total, dtype)?.into())
}

/// Whether no array could be made of it, so that a function with Python's name has Python's meaning.
pub fn is_not_numeric(value: &Value) -> Result<bool> {
    let mut found = matches!(value, Value::Dict(_));
    value.leaves(&mut |leaf| found |= matches!(leaf, Value::Text(_) | Value::None))?;
    Ok(found)
}

fn extreme(interp: &mut Interp, op: Reduce, arguments: &[Value]) -> Result<Value> {
    let [first, axis, more, keep, initial, mask, key, default] = arguments else {
        unreachable!("the prelude declares eight parameters")
    };
    let more = interp.items(more)?;
    if !matches!(default, Value::Ellipsis) && !axis.is_none() {
        bail!("`default` goes with one sequence, and not with an axis or several arguments");
    }
    if !matches!(default, Value::Ellipsis) && interp.iterate(first)?.remaining() == 0 {
        return Ok(default.clone());
    }
    let is_numpys = !(initial.is_none() && mask.is_none() && matches!(keep, Value::Bool(false)));
    if !key.is_none() || is_not_numeric(first)? {
        if is_numpys {
            bail!("`keepdims`, `initial` and `where` are for arrays of numbers, without `key`");
        }
        if !axis.is_none() || !more.is_empty() {
            bail!("an axis is for arrays of numbers, without `key`");
        }
        return best(interp, op, first, key);
    }
    if more.is_empty() && !(initial.is_none() && mask.is_none()) {
        return reduce_from(interp, op.name(), [first, axis, &Value::None, keep, initial, mask]);
    }
    if !more.is_empty()
        || matches!(axis, Value::Float(_))
        || matches!(axis, Value::Tensor(axis) if axis.dtype().is_float())
    {
        return Err(error!("`{}` takes an array and an axis, or several scalars", op.name())
            .help(format!("to compare element by element, use `{}`", Binary::folding(op).name())));
    }
    let array = operand(interp, first, &Value::None)?;
    // On booleans the primitive is `any` or `all`, which have an answer for nothing.
    let dtype = array.dtype();
    let array = if dtype == DType::Bool { interp.cast(&array, DType::U8)? } else { array };
    let extreme = reduce(interp, op, array, axis, keep)?;
    Ok(recast(interp, &extreme, dtype)?.into())
}

fn logical(interp: &mut Interp, name: &str, op: Reduce, arguments: &[Value]) -> Result<Value> {
    if let [array, axis, keep, mask] = arguments
        && !mask.is_none()
    {
        return reduce_from(interp, name, [array, axis, &Value::None, keep, &Value::None, mask]);
    }
    if arguments[1].is_none() && is_not_numeric(&arguments[0])? {
        let decisive = op == Reduce::Max;
        for item in interp.items(&arguments[0])? {
            if interp.truth(&item, "an item")? == decisive {
                return Ok(Value::Bool(decisive));
            }
        }
        return Ok(Value::Bool(!decisive));
    }
    let array = interp.tensor(&arguments[0])?;
    let truth = interp.cast(&array, DType::Bool)?;
    Ok(reduce(interp, op, truth, &arguments[1], &arguments[2])?.into())
}

/// With no axis, or for a scalar, the elements are taken as one vector.
fn on_lines(interp: &mut Interp, op: Along, array: Tensor, axis: &Value) -> Result<(Tensor, u8)> {
    let plain = array.weak;
    let array = if axis.is_none() || array.rank() == 0 { interp.flattened(array)? } else { array };
    let axis = if axis.is_none() { 0 } else { axis_of(interp, axis, array.rank())? };
    Ok((interp.apply_exactly(Prim::Along { op, axis }, &[array], plain)?, axis))
}

/// A function of an array and an axis.
pub fn along(interp: &mut Interp, op: Along, arguments: &[Value]) -> Result<Value> {
    let array = interp.strong(&arguments[0])?;
    Ok(on_lines(interp, op, array, &arguments[1])?.0.into())
}

fn locate(interp: &mut Interp, op: Along, arguments: &[Value]) -> Result<Value> {
    let array = interp.strong(&arguments[0])?;
    let rank = array.rank();
    let (found, axis) = on_lines(interp, op, array, &arguments[1])?;
    if !interp.truth(&arguments[2], "`keepdims`")? {
        return Ok(found.into());
    }
    let items = std::iter::repeat_n(Item::WHOLE, axis as usize)
        .chain(std::iter::repeat_n(Item::NewAxis, rank - found.rank()));
    Ok(interp.apply(Prim::Index(items.collect()), &[found])?.into())
}

fn accumulate(interp: &mut Interp, op: Along, arguments: &[Value]) -> Result<Value> {
    let (array, dtype) = summable(interp, &arguments[0], &arguments[2])?;
    let (totals, _) = on_lines(interp, op, array, &arguments[1])?;
    Ok(interp.cast(&totals, dtype)?.into())
}

fn sort(interp: &mut Interp, op: Along, arguments: &[Value]) -> Result<Value> {
    let array = interp.strong(&arguments[0])?;
    if op == Along::Sort && array.rank() == 0 && !arguments[1].is_none() {
        return Err(error!("a scalar has no axis to sort along"));
    }
    if interp.truth(&arguments[4], "`descending`")? {
        let composed = interp.store.private("_descending").expect("the prelude has it").clone();
        let arguments = [array.into(), arguments[1].clone(), Value::Bool(op == Along::Argsort)];
        return interp.call(&composed, Arguments::of(arguments));
    }
    Ok(on_lines(interp, op, array, &arguments[1])?.0.into())
}
