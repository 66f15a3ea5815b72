//! The interpreter: values, scopes, statements and built-in functions.
//!
//! It may import every part but `session` and `front`, and it never prints. Its own parts import
//! each other one way, from `store` and `state` at the bottom to `commands`, `assist` and `host`.

mod arrays;
mod assist;
mod builtins;
mod call;
mod checkpoint;
mod code;
mod collections;
mod commands;
mod compile;
mod complex;
mod edits;
mod evaluate;
mod foreign;
mod found;
mod function;
mod handle;
mod host;
mod import;
mod iterate;
mod live;
mod lost;
mod mistakes;
mod named;
mod operands;
mod run;
mod script;
mod source;
mod spellings;
mod state;
mod store;
mod text;

pub use assist::{Completions, complete, describe_at, signature_at};
pub use foreign::{ForeignCall, foreign_module, foreign_state, set_foreign_state};
pub use handle::Handle;
pub use host::{host_call, host_function, host_get, host_run, host_set, host_value, start};
pub use script::{replay_of_entry, settle};
pub use state::{Arguments, Event, Interp, Settings};
pub use store::{Table, Value as Datum, nested};
