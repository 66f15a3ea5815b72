//! NumPy's indexing: from what stands between the brackets to reads and writes.

use std::sync::{Arc, LazyLock};

use super::dtypes::spoils;
use crate::array::{Array, DType};
use crate::diagnostic::{Result, bail, error, try_map};
use crate::graph::{Binary, Dim, Item, Prim, Reduce, Step, Write, position};
use crate::interp::Interp;
use crate::interp::store::{Data, Tensor, Value, joined};

/// One entry of an index, before it is matched with axes.
enum Entry {
    NewAxis,
    Ellipsis,
    Range([Option<Tensor>; 3]),
    Positions(Tensor),
    Mask(Tensor),
}

impl Entry {
    fn axes(&self) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            Self::Range(_) | Self::Positions(_) => 1,
            Self::Mask(mask) => mask.rank(),
        }
    }
}

/// The steps from an array to the part that an index names, and all their operands.
struct Path {
    steps: Vec<Step>,
    operands: Vec<Tensor>,
}

impl Interp {
    fn entry(&mut self, value: &Value) -> Result<Entry> {
        Ok(match value {
            Value::None => Entry::NewAxis,
            Value::Ellipsis => Entry::Ellipsis,
            Value::Slice(bounds) => {
                let mut sizes = [None, None, None];
                for (size, bound) in sizes
                    .iter_mut()
                    .zip(bounds.borrow().iter())
                    .filter(|(_, bound)| !bound.is_none())
                {
                    *size = Some(self.size(bound, "a slice's bound")?);
                }
                Entry::Range(sizes)
            }
            _ => {
                let tensor =
                    self.tensor(value).map_err(|error| error.context("this cannot be an index"))?;
                let is_empty_list =
                    tensor.weak && tensor.array().is_some_and(|array| array.size() == 0);
                match tensor.dtype() {
                    DType::Bool => Entry::Mask(tensor),
                    dtype if dtype.is_float() && !is_empty_list => {
                        return Err(error!(
                            "an index must be integers or booleans, but this is {}",
                            value.kind()
                        )
                        .help("divide with `//`, or convert with cast(..., i64)"));
                    }
                    _ => Entry::Positions(self.cast(&tensor, DType::I64)?),
                }
            }
        })
    }

    fn path(&mut self, base: &Tensor, index: &Value) -> Result<Path> {
        let entries = match index {
            Value::Tuple(items) => try_map(items.borrow().iter(), |item| self.entry(item))?,
            _ => vec![self.entry(index)?],
        };
        let taken: usize = entries.iter().map(Entry::axes).sum();
        if taken > base.rank() {
            bail!(
                "too many indices: {} has {} axes, but {taken} are indexed",
                base.ty(),
                base.rank()
            );
        }
        if entries.iter().filter(|entry| matches!(entry, Entry::Ellipsis)).count() > 1 {
            bail!("an index may hold only one `...`");
        }
        let (mut items, mut operands, mut axis) = (Vec::new(), Vec::new(), 0);
        // A scalar mask picks from a new axis, which a step before this one must add.
        let mut widening = Vec::new();
        for entry in entries {
            let axes =
                if matches!(entry, Entry::Ellipsis) { base.rank() - taken } else { entry.axes() };
            match entry {
                Entry::NewAxis => items.push(Item::NewAxis),
                Entry::Ellipsis if axes == 0 => items.push(Item::Gap),
                Entry::Ellipsis => items.extend(std::iter::repeat_n(Item::WHOLE, axes)),
                Entry::Range(bounds) => {
                    items.push(Item::Range(bounds.each_ref().map(Option::is_some)));
                    operands.extend(bounds.into_iter().flatten());
                }
                Entry::Positions(positions) => {
                    if let (Some(array), Some(length)) = (
                        positions.array().filter(|_| base.expr().is_some()),
                        base.dim(axis).known(),
                    ) {
                        let mut checked = Ok(0);
                        array.view().each(|index| {
                            checked = checked.clone().and_then(|_| position(index, length, axis))
                        });
                        checked?;
                    }
                    items.push(Item::At);
                    operands.push(positions);
                }
                Entry::Mask(mut mask) => {
                    if axes == 0 {
                        widening.resize(
                            axis + widening.iter().filter(|&&item| item == Item::NewAxis).count(),
                            Item::WHOLE,
                        );
                        widening.push(Item::NewAxis);
                        mask = self.apply(Prim::Reshape, &[mask, Tensor::int(1)])?;
                    }
                    for own in 0..axes {
                        if mask.dim(own).unify(&base.dim(axis + own)).is_none() {
                            bail!(
                                "the mask has length {} where axis {} has length {}",
                                mask.dim(own),
                                axis + own,
                                base.dim(axis + own)
                            );
                        }
                        let length = self.length(base, axis + own)?;
                        mask = self.same_length(mask, own, &length)?;
                    }
                    items.extend(std::iter::repeat_n(Item::At, mask.rank()));
                    operands.extend(self.nonzero(&mask)?);
                }
            }
            axis += axes;
        }
        let step = |items: Vec<Item>, arity| Step { prim: Prim::Index(items.into()), arity };
        let before = (!widening.is_empty()).then(|| step(widening, 0));
        Ok(Path {
            steps: before.into_iter().chain([step(items, operands.len())]).collect(),
            operands,
        })
    }

    /// `tensor`, behind a check that one of its lengths is `length` unless that is known to hold.
    pub fn same_length(&mut self, tensor: Tensor, axis: usize, length: &Value) -> Result<Tensor> {
        if matches!((tensor.dim(axis), length), (Dim::Known(own), &Value::Int(wanted)) if own as i64 == wanted)
        {
            return Ok(tensor);
        }
        let (weak, length) = (tensor.weak, self.size(length, "a length")?);
        Ok(self.apply(Prim::CheckLength { axis: axis as u8 }, &[tensor, length])?.weakened(weak))
    }

    /// For each axis of a boolean array of rank 1 or more, the positions of its true elements.
    pub fn nonzero(&mut self, mask: &Tensor) -> Result<Vec<Tensor>> {
        let flat = self.flattened(mask.clone())?;
        let ones = self.cast(&flat, DType::I64)?;
        let count = self.apply(
            Prim::Reduce { op: Reduce::Sum, axes: [0].into_iter().collect(), keep: false },
            &[ones],
        )?;
        let mut rest = Value::from(self.apply(Prim::Nonzero, &[flat, count])?);
        let mut positions = Vec::new();
        for axis in (1..mask.rank()).rev() {
            let length = self.length(mask, axis)?;
            positions.push(self.binary(Binary::Mod, &rest, &length)?);
            rest = self.binary(Binary::FloorDivide, &rest, &length)?;
        }
        positions.push(rest);
        positions.iter().rev().map(|position| self.tensor(position)).collect()
    }

    #[inline]
    fn part_of(&mut self, whole: Tensor, steps: &[Step], operands: &[Tensor]) -> Result<Tensor> {
        steps.iter().try_fold(whole, |part, Step { prim, arity }| {
            self.apply(prim.clone(), &[&[part], &operands[..*arity]].concat())
        })
    }

    /// Changes `base[index]`, or all of `base`, in place if nothing else holds it. On an error
    /// `base` is as it was. With `evaluate`, expressions stored into a value are evaluated.
    pub fn write(
        &mut self,
        base: &mut Tensor,
        index: Option<&Value>,
        op: Option<Binary>,
        value: &Value,
        evaluate: bool,
    ) -> Result<()> {
        let Path { steps, mut operands } = self.path(base, index.unwrap_or(&Value::Ellipsis))?;
        let combine = op.map(|op| Self::combination(op, base.dtype())).transpose()?;
        operands.insert(0, self.tensor(value)?);
        if evaluate
            && base.array().is_some()
            && operands.iter().any(|operand| operand.expr().is_some())
        {
            let values =
                self.snapshot(&Value::tuple(operands.into_iter().map(Value::Tensor).collect()))?;
            operands = try_map(&values.to_vec(), |value| self.tensor(value))?;
        }
        if let Some(op) = combine.filter(|_| spoils(base.dtype(), &operands[0])) {
            return self.write_in_f32(base, steps, operands, op);
        }
        operands[0] = self.stored(&operands[0], base.dtype(), &|| "the array".into())?;
        self.put(base, Write { path: steps, combine }, operands)
    }

    /// Combines half floats with an operand that rounding would spoil, and rounds only the result.
    fn write_in_f32(
        &mut self,
        base: &mut Tensor,
        path: Vec<Step>,
        mut operands: Vec<Tensor>,
        op: Binary,
    ) -> Result<()> {
        let (dtype, value) = (base.dtype(), self.cast(&operands[0], DType::F32)?);
        let mut write = Write { path, combine: Some(op) };
        // An array of indices may repeat an element, whose steps only a write can combine.
        if operands[1..].iter().any(|index| index.rank() > 0) {
            let mut wide = self.cast(base, DType::F32)?;
            operands[0] = value;
            self.put(&mut wide, write, operands)?;
            *base = self.cast(&wide, dtype)?;
            return Ok(());
        }
        let part = self.part_of(base.clone(), &write.path, &operands[1..])?;
        let sides = [self.cast(&part, DType::F32)?, value];
        drop(part);
        let result = self.apply(Prim::Binary(op), &sides)?;
        (operands[0], write.combine) = (self.cast(&result, dtype)?, None);
        self.put(base, write, operands)
    }

    /// `operands` are the value, of `base`'s dtype, and then the path's.
    #[inline]
    fn put(&mut self, base: &mut Tensor, write: Write, mut operands: Vec<Tensor>) -> Result<()> {
        match (&mut base.data, operands.iter().map(Tensor::array).collect::<Option<Vec<&Array>>>())
        {
            (Data::Array(target), Some(arrays)) => {
                let was_shared = !target.is_sole_owner();
                self.engine.write(&write, target, &arrays)?;
                if was_shared {
                    self.copied_arrays.note(target);
                }
                base.marks = joined([&base.marks, &operands[0].marks].into_iter());
                Ok(())
            }
            _ => {
                operands.insert(0, base.clone());
                *base = self.apply(Prim::Write(Arc::new(write)), &operands)?;
                Ok(())
            }
        }
    }

    /// The operation of `+=` or its kin on elements of `dtype`, which it must not change.
    pub fn combination(op: Binary, dtype: DType) -> Result<Binary> {
        match Self::for_dtype(op, dtype)? {
            op if op.domain().contains(dtype) => Ok(op),
            Binary::Divide => {
                Err(error!("the target holds {dtype}, and a quotient is a float").help("use `//=`"))
            }
            op => bail!("`{}` cannot change elements of {dtype}", op.name()),
        }
    }

    pub fn array_item(&mut self, container: &Value, index: &Value) -> Result<Value> {
        if !container.is_numeric()
            && let Value::Complex(parts) = self.stacked_complex(container)?
        {
            return self.partwise(&parts, |interp, part| interp.array_item(part, index));
        }
        if let (Value::Tensor(whole), Value::Tensor(picks)) = (container, index)
            && let (Some(table), Some(positions)) = (whole.array(), picks.array())
            && !whole.weak
            && table.rank() > 0
            && positions.rank() > 0
            && positions.dtype() == DType::I64
        {
            // A gather from a value needs no path, and makes an array of its own.
            static GATHER: LazyLock<Prim> = LazyLock::new(|| Prim::Index([Item::At].into()));
            let rows = self.engine.apply(&GATHER, &[table, positions])?;
            return Ok(Tensor {
                marks: whole.marks.clone().filter(|_| table.dtype().is_float()),
                ..rows.into()
            }
            .into());
        }
        let whole = self.strong(container)?;
        let Path { steps, operands } = self.path(&whole, index)?;
        let mut part = self.part_of(whole, &steps, &operands)?;
        if let (Some(whole), Data::Array(own)) = (container.array(), &mut part.data)
            && self.copied_arrays.charge(whole, own)
        {
            *own = own.copy(&self.engine.pool)?;
        }
        Ok(part.into())
    }
}
