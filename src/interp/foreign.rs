//! Handing a `fn` to another runtime, and taking its state back.

use std::rc::Rc;

use foldhash::HashMap;

use super::Interp;
use super::builtins::{Subject, check_storable, stablehlo_module};
use super::function::{argument_array, check_fresh};
use super::handle::Handle;
use super::host::host_entry;
use super::state::Arguments;
use super::store::{Function, Value};
use crate::array::{Array, DType, Shape};
use crate::diagnostic::{Result, error, try_map};
use crate::formats::export::stablehlo::{Module, State, generator_position};
use crate::graph::listed;
use crate::runtime::Generator;

type ArrayType = (DType, Shape);

pub struct ForeignCall {
    pub state: Vec<(String, ArrayType)>,
    pub positional: Vec<ArrayType>,
    pub keywords: Vec<(String, ArrayType)>,
    /// The dtype in which results of `i64` are given.
    pub integers: DType,
}

fn with_state<T>(
    interp: &mut Interp,
    handle: &Handle,
    work: impl FnOnce(&mut Interp, &Rc<Function>, State) -> Result<T>,
) -> Result<T> {
    host_entry(interp, handle.span(), |interp| {
        let function = &handle.edited(interp)?;
        check_fresh(interp, function)?;
        work(interp, function, State::of(function.body()))
    })
}

/// Where each of the state's arrays is among those that were given.
fn positions<T>(function: &Function, state: &State, given: &[(String, T)]) -> Result<Vec<usize>> {
    let misfit = |what: String| {
        error!("this is not the state of `{}`: {what}", function.name)
            .help(format!("its state has ({})", listed(&state.names)))
    };
    let mut places: HashMap<&str, usize> = given.iter().map(|it| &*it.0).zip(0..).collect();
    let place = |name: &Rc<str>| {
        places.remove(&**name).ok_or_else(|| misfit(format!("`{name}` is missing")))
    };
    let positions = try_map(&state.names, place)?;
    match places.into_values().min() {
        Some(extra) => Err(misfit(format!("`{}` is no part of it", given[extra].0))),
        None => Ok(positions),
    }
}

pub fn foreign_state(interp: &mut Interp, handle: &Handle) -> Result<Vec<(String, Array)>> {
    with_state(interp, handle, |interp, _, state| {
        let arrays = state.arrays(interp.engine.random.get().position())?;
        arrays.iter().try_for_each(Array::fetch)?;
        Ok(state.names.iter().map(|name| name.to_string()).zip(arrays).collect())
    })
}

pub fn set_foreign_state(
    interp: &mut Interp,
    handle: &Handle,
    given: &[(String, Array)],
) -> Result<()> {
    with_state(interp, handle, |interp, function, state| {
        let arrays =
            Vec::from_iter(positions(function, &state, given)?.iter().map(|&at| &given[at].1));
        let types = Vec::from_iter(arrays.iter().map(|own| (own.dtype(), own.shape().into())));
        check_storable(&state, &types)?;
        let values = arrays.iter().map(|&array| Value::from(array.clone()));
        let stores = Vec::from_iter(state.variables.iter().cloned().zip(values));
        interp.set(&stores, None, handle.span())?;
        if let Some(random) = arrays.get(stores.len()) {
            let (seed, evaluations) = generator_position(random);
            interp.engine.random.set(Generator::at(seed, evaluations));
        }
        Ok(())
    })
}

/// Which of a call's arrays a module's `main` takes, each with its declared dtype.
type Inputs = Vec<(usize, DType)>;

/// The module, its inputs, and what the `fn` returns, with the numbers of outputs for arrays.
pub fn foreign_module(
    interp: &mut Interp,
    handle: &Handle,
    call: &ForeignCall,
) -> Result<(Module, Inputs, Value)> {
    with_state(interp, handle, |interp, function, state| {
        let subject = Subject::runnable(interp, &Value::Fn(function.clone()))?;
        subject.refuse_complex("StableHLO is not written for")?;
        let kept = positions(function, &state, &call.state)?;
        let mut types = Vec::from_iter(kept.iter().map(|&at| call.state[at].1.clone()));
        let mut inputs = Vec::from_iter(kept.into_iter().zip(state.dtypes()));

        // Each argument's number stands for it while they are matched with the parameters.
        let numbers = |from: usize| (from as i64..).map(Value::Int);
        let mut arguments = Arguments::of(numbers(0).take(call.positional.len()));
        let names = call.keywords.iter().map(|(name, _)| Rc::from(&**name));
        arguments.keywords.extend(names.zip(numbers(call.positional.len())));
        let (parameters, mut constants) = (&function.parameters, Vec::new());
        let kinds = parameters.iter().map(|own| (&own.name, own.kind));
        let default = |at: usize| parameters[at].default.as_ref().map(|_| Value::None);
        let given =
            Vec::from_iter(call.positional.iter().chain(call.keywords.iter().map(|it| &it.1)));
        for (own, bound) in parameters.iter().zip(arguments.bind(&function.name, kinds, default)?) {
            if let Value::Int(at) = bound {
                types.push(given[at as usize].clone());
                inputs.push((call.state.len() + at as usize, own.input.dtype()));
                constants.push(None);
                continue;
            }
            let default = own.default.clone().unwrap_or_default();
            if default.holds_expr()? {
                return Err(error!("the default of `{}` is computed at each call", own.name)
                    .help("a pure function cannot do that, so pass the argument"));
            }
            let array = argument_array(interp, own, &default)?;
            types.push((array.dtype(), array.shape().into()));
            constants.push(Some(array));
        }
        let module = stablehlo_module(interp, &subject, &state, &types, &constants, call.integers)?;
        Ok((module, inputs, function.pack(numbers(state.names.len()))?))
    })
}
