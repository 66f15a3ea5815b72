//! Python's lists, tuples, strings, ranges and dicts: their items, operators and methods.
//!
//! It does no arithmetic on arrays and builds no nodes itself. No borrow of a list or dict is held
//! while the user's code runs, because that code may change it.

mod compare;
mod dict;
mod items;
mod iterate;
mod methods;
mod progress;
mod range;
mod sequence;
mod sort;
mod strings;
mod text;

pub use compare::identical;
pub use dict::Dict;
pub use items::is_count;
pub use iterate::Iter;
pub use methods::{has_method, is_changing, method_names};
pub use progress::{Bars, Form, Progress};
pub use range::Range;
pub use sequence::Sequence;
pub use text::Text;
