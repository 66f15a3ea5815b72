//! Matching the arguments of a call with parameters.

use std::rc::Rc;

use crate::diagnostic::{Result, bail, error};
use crate::graph::listed;
use crate::interp::spellings::{missing_argument, unknown_keyword};
use crate::interp::store::{Dict, Value, Values};
use crate::syntax::ParameterKind;

#[derive(Default)]
pub struct Arguments {
    pub positional: Values,
    pub keywords: Vec<(Rc<str>, Value)>,
}

impl Arguments {
    pub fn of(values: impl IntoIterator<Item = Value>) -> Self {
        Self { positional: values.into_iter().collect(), keywords: Vec::new() }
    }

    /// Whether they are one for each parameter, in order, with nothing to match.
    #[inline(always)]
    pub fn fits(&self, mut kinds: impl ExactSizeIterator<Item = ParameterKind>) -> bool {
        self.keywords.is_empty()
            && self.positional.len() == kinds.len()
            && kinds.all(|kind| kind == ParameterKind::Plain)
    }

    /// A value for each parameter, in order. `default` gives that of a parameter by its position.
    #[inline]
    pub fn bind<'a>(
        self,
        callee: &str,
        parameters: impl ExactSizeIterator<Item = (&'a Rc<str>, ParameterKind)> + Clone,
        default: impl Fn(usize) -> Option<Value>,
    ) -> Result<Values> {
        if self.fits(parameters.clone().map(|(_, kind)| kind)) {
            return Ok(self.positional);
        }
        // The first arguments stay where they are, since moving values is much of a short call's time.
        let Self { positional: mut bound, mut keywords } = self;
        let is_settled = |(name, kind): &(&Rc<str>, ParameterKind)| {
            *kind == ParameterKind::Plain && keywords.iter().all(|(keyword, _)| keyword != *name)
        };
        let (given, mut missing, mut rest) = (bound.len(), None, Vec::new());
        let settled = parameters.clone().take(given).take_while(is_settled).count();
        if settled < given {
            rest.extend(bound.drain(settled..));
        }
        let mut positional = rest.into_iter();
        for (position, (name, kind)) in parameters.clone().enumerate().skip(settled) {
            if keywords.is_empty()
                && positional.len() == 0
                && matches!(kind, ParameterKind::Plain | ParameterKind::KeywordOnly)
                && let Some(value) = default(position)
            {
                bound.push(value);
                continue;
            }
            let by_position = match kind {
                ParameterKind::Plain => positional.next(),
                ParameterKind::KeywordOnly => None,
                ParameterKind::Star => Some(Value::tuple(positional.by_ref().collect())),
                ParameterKind::DoubleStar => {
                    Some(Value::Dict(Rc::new(Dict::from_names(std::mem::take(&mut keywords)))))
                }
            };
            let at = keywords.iter().position(|(keyword, _)| keyword == name);
            let by_name =
                at.filter(|_| kind != ParameterKind::Star).map(|at| keywords.remove(at).1);
            if by_position.is_some() && by_name.is_some() {
                bail!("`{callee}` got two values for `{name}`");
            }
            bound.push(by_position.or(by_name).or_else(|| default(position)).unwrap_or_else(
                || {
                    missing.get_or_insert(name);
                    Value::None
                },
            ));
        }
        if keywords.is_empty() && missing.is_none() && positional.len() == 0 {
            return Ok(bound);
        }
        let names: Vec<&str> = parameters.map(|(name, _)| &**name).collect();
        Err(match (keywords.first(), missing) {
            (Some((keyword, _)), _) => unknown_keyword(callee, keyword, &names),
            (_, Some(name)) => missing_argument(callee, name, &names),
            _ => error!(
                "`{callee}` takes {} by position, but got {given}",
                count(given - positional.len())
            )
            .help(format!("its parameters are ({})", listed(names))),
        })
    }
}

fn count(arguments: usize) -> String {
    match arguments {
        0 => "no arguments".into(),
        1 => "1 argument".into(),
        _ => format!("{arguments} arguments"),
    }
}
