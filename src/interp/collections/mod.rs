//! Python's lists, tuples, strings, ranges and dicts, their items, and the operators of all values.
//!
//! It calls no function. No borrow of a list or dict is held while the user's code runs, because that
//! code may change it.

mod compare;
mod complex;
mod items;
mod members;
mod operators;
mod template;

pub use compare::compare_on_host;
pub use items::{is_count, position};
pub use members::{has_method, is_changing, members, method_names, text_keys};
pub use operators::{elementwise, on_host, on_numbers};
pub use template::fill_braces;
