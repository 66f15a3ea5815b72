//! Addressing the lines of an array along one axis.

use crate::array::Layout;
use crate::backend::cuda::code::{Code, sum};

/// Element `j` of the line that starts at `first`.
pub fn along(code: &mut Code, first: String, layout: &Layout, axis: usize) -> String {
    sum([first, format!("(i64)j * {}", code.number(layout.strides[axis] as i64))])
}
