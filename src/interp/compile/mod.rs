//! Turning syntax into closures that run it, with each name resolved to a slot.
//!
//! It knows no built-in function and no command.

mod declare;
mod numbers;
mod scope;
mod statements;
mod terms;

pub use scope::{Compiler, Scope};
