//! Functions from graphs to graphs.
//!
//! Knows no engine and no syntax: it imports only `graph` and what that imports.

mod algebra;
mod decompose;
mod grad;
mod library;
mod masked;
mod patterns;
mod rewrite;
mod simplify;
mod stable;
mod tidy;

pub use crate::graph::as_written;
pub use algebra::{Simplifier, unsimplified};
pub use decompose::{
    Term, Terms, WINDOW_FITS, decompose, draw, evaluation_key, is_composite, step_key,
};
pub use grad::{
    Cotangent, deferred_rule, derive, derive_forward, is_mark, is_ordering, pull_back,
    rematerialised,
};
pub use library::definition;
pub use masked::Masked;
pub use rewrite::{Rule, Substituter, retyped, rewrite};
pub use simplify::{cheaper_power, simplify};
pub use stable::{average_in_range, may_be_unstable, stabilise, stable_form};
pub use tidy::{Form, Tidy};
