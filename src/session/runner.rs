//! The door to the interpreter. Every call through it starts clean, and survives a panic.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;

use super::stablehlo::{CallTypes, StableHlo, written};
use super::{Ending, Error, Notice, Report, Value};
use crate::array::Array;
use crate::diagnostic::{self, Source, error};
use crate::inspect::Medium;
use crate::interp::{
    Arguments, Datum, Handle, Interp, foreign_state, host_call, host_function, host_get, host_run,
    host_set, host_value, set_foreign_state, settle,
};

/// Where the outputs of a program's calls go: they are text, and each call is an entry.
pub const PLAIN: Medium =
    Medium { is_notebook: false, is_interactive: true, is_silent: false, columns: None };

type Sink = Box<dyn FnMut(Notice)>;

/// Targets, and what an entry begins by setting them to.
pub type Inputs = Vec<(String, Datum)>;

pub trait Runner {
    fn interp(&self) -> &Interp;
    fn next_is_cell(&mut self, id: Option<String>);
    fn run(
        &mut self,
        source: Source,
        inputs: Inputs,
        medium: Medium,
        sink: Sink,
    ) -> Result<Ending, Error>;
    fn set(&mut self, target: &str, value: Datum) -> Result<(), Error>;
    fn get(&mut self, expression: &str) -> Result<Array, Error>;
    fn function(&mut self, expression: &str) -> Result<Handle, Error>;
    fn call(&mut self, handle: &Handle, data: Vec<Datum>, sink: Sink) -> Result<Vec<Array>, Error>;
    fn value(&mut self, expression: &str) -> Result<Value, Error>;
    fn call_with(
        &mut self,
        handle: &Handle,
        arguments: Arguments,
        sink: Sink,
    ) -> Result<Value, Error>;
    fn state(&mut self, handle: &Handle) -> Result<Vec<(String, Array)>, Error>;
    fn set_state(&mut self, handle: &Handle, state: &[(String, Array)]) -> Result<(), Error>;
    fn stablehlo(&mut self, handle: &Handle, call: CallTypes) -> Result<StableHlo, Error>;
}

impl Runner for Interp {
    fn interp(&self) -> &Interp {
        self
    }

    fn next_is_cell(&mut self, id: Option<String>) {
        self.script.next_cell = id;
    }

    fn run(
        &mut self,
        source: Source,
        inputs: Inputs,
        medium: Medium,
        sink: Sink,
    ) -> Result<Ending, Error> {
        guarded(self, medium, sink, |interp| host_run(interp, source, inputs))?;
        Ok(if self.script.quit { Ending::Quit } else { Ending::Finished })
    }

    fn set(&mut self, target: &str, value: Datum) -> Result<(), Error> {
        guarded(self, PLAIN, Box::new(drop), |interp| host_set(interp, target, value))
    }

    fn get(&mut self, expression: &str) -> Result<Array, Error> {
        guarded(self, PLAIN, Box::new(drop), |interp| host_get(interp, expression))
    }

    fn function(&mut self, expression: &str) -> Result<Handle, Error> {
        guarded(self, PLAIN, Box::new(drop), |interp| host_function(interp, expression))
    }

    fn call(&mut self, handle: &Handle, data: Vec<Datum>, sink: Sink) -> Result<Vec<Array>, Error> {
        guarded(self, PLAIN, sink, |interp| {
            let (returned, mut arrays) =
                (host_call(interp, handle, Arguments::of(data), true)?, Vec::new());
            returned.leaves(&mut |leaf| arrays.extend(leaf.array().cloned())).map(|()| arrays)
        })
    }

    fn value(&mut self, expression: &str) -> Result<Value, Error> {
        guarded(self, PLAIN, Box::new(drop), |interp| {
            let (value, span) = host_value(interp, expression)?;
            Value::exported(&value, interp, &span, 0)
        })
    }

    fn call_with(
        &mut self,
        handle: &Handle,
        arguments: Arguments,
        sink: Sink,
    ) -> Result<Value, Error> {
        guarded(self, PLAIN, sink, |interp| {
            Value::exported(&host_call(interp, handle, arguments, false)?, interp, handle.span(), 0)
        })
    }

    fn state(&mut self, handle: &Handle) -> Result<Vec<(String, Array)>, Error> {
        guarded(self, PLAIN, Box::new(drop), |interp| foreign_state(interp, handle))
    }

    fn set_state(&mut self, handle: &Handle, state: &[(String, Array)]) -> Result<(), Error> {
        guarded(self, PLAIN, Box::new(drop), |interp| set_foreign_state(interp, handle, state))
    }

    fn stablehlo(&mut self, handle: &Handle, call: CallTypes) -> Result<StableHlo, Error> {
        guarded(self, PLAIN, Box::new(drop), |interp| written(interp, handle, call))
    }
}

fn guarded<T>(
    interp: &mut Interp,
    medium: Medium,
    mut sink: Sink,
    work: impl FnOnce(&mut Interp) -> diagnostic::Result<T>,
) -> Result<T, Error> {
    interp.medium = medium;
    interp.sink = Box::new(move |event| sink(event.into()));
    // A bug in one entry should not cost the user all that the session holds.
    let result = panic::catch_unwind(AssertUnwindSafe(|| work(interp))).unwrap_or_else(|panic| {
        settle(interp);
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(error!("this is a bug in Tallow, not in your code: {text}")
            .help("please report it, with the code that led to it"))
    });
    interp.settings.interrupt.0.store(false, Ordering::SeqCst);
    result.map_err(|error| Report::new(&error))
}
