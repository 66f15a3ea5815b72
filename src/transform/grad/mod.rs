//! Derivatives, in reverse and forward mode. Each is made of differentiable nodes, so any order works.

mod accumulate;
mod checkpoints;
mod complex;
mod cotangent;
mod custom;
mod derive;
mod edits;
mod elementwise;
mod forward;
mod fourier;
mod jets;
mod kink;
mod linalg;
mod loops;
mod marks;
mod named;
mod remat;
mod residuals;
mod reverse;
mod scatters;
mod settle;
mod squares;
mod structure;
mod support;
mod ties;

pub use cotangent::Cotangent;
pub use custom::deferred_rule;
pub use derive::{Retaker, derive, derive_forward};
pub use marks::{is_mark, is_ordering};
pub use remat::rematerialised;
pub use reverse::pull_back;
