//! Compiling what follows a term: calls, indices and attributes, and the calls that are syntax.

use std::rc::Rc;

use super::Interp;
use super::call::Arguments;
use super::scope::{Compiler, Frame};
use super::terms::{At, Code};
use super::value::Value;
use crate::diagnostic::{Result, Span, bail};
use crate::graph::Binary;
use crate::syntax::{Argument, Postfix, Term, TermKind};

const SHAPE_WORDS: [&str; 4] = ["shape", "ndim", "size", "dtype"];

fn is_length_of_name(callee: &Term, postfixes: &[(Postfix, Span)]) -> bool {
    matches!((&callee.kind, postfixes), (TermKind::Name(name), [(Postfix::Call(arguments), _), ..])
        if &**name == "len"
            && matches!(&arguments[..], [Argument::Positional(Term { kind: TermKind::Name(_), .. })]))
}

/// What follows a term: a call, an index or an attribute.
pub enum Suffix {
    Call(Vec<Passed>),
    Index(Code),
    Attribute(Rc<str>),
}

pub enum Passed {
    One(Code),
    Keyword(Rc<str>, Code),
    Star(Code),
    DoubleStar(Code),
}

impl Compiler<'_> {
    /// `cond(c, a, b)`, if it is sure to mean the library's function, which must not run both sides.
    fn lazy_cond(&mut self, callee: &Term, postfixes: &[(Postfix, Span)]) -> Result<Option<Code>> {
        let (TermKind::Name(name), Some((Postfix::Call(arguments), span))) =
            (&callee.kind, postfixes.first())
        else {
            return Ok(None);
        };
        match &arguments[..] {
            [Argument::Positional(test), Argument::Positional(yes), Argument::Positional(no)]
                if &**name == "cond" && self.means_library(name) =>
            {
                self.conditional(span, [test, yes, no], true).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub fn suffix(&mut self, postfix: &Postfix) -> Result<Suffix> {
        Ok(match postfix {
            Postfix::Index(index) => Suffix::Index(self.term(index)?),
            Postfix::Attribute(name) => Suffix::Attribute(name.text.clone()),
            Postfix::Call(arguments) => {
                let passed = |argument: &Argument| {
                    Ok(match argument {
                        Argument::Positional(term) => Passed::One(self.term(term)?),
                        Argument::Keyword(name, term) => {
                            Passed::Keyword(name.text.clone(), self.term(term)?)
                        }
                        Argument::Star(term) => Passed::Star(self.term(term)?),
                        Argument::DoubleStar(term) => Passed::DoubleStar(self.term(term)?),
                    })
                };
                Suffix::Call(arguments.iter().map(passed).collect::<Result<_>>()?)
            }
        })
    }

    pub fn postfixes(&mut self, first: &Term, postfixes: &[(Postfix, Span)]) -> Result<Code> {
        let named = match (&first.kind, postfixes) {
            (TermKind::Name(name), [(Postfix::Call(_), _)]) => Some(self.resolve(name)),
            _ => None,
        };
        let (first, postfixes) = match self
            .subtensor(first, postfixes)?
            .map_or_else(|| self.lazy_cond(first, postfixes), |code| Ok(Some(code)))?
        {
            Some(changed) => (changed, &postfixes[1..]),
            None => {
                self.wants_shape = matches!(first.kind, TermKind::Name(_))
                    && matches!(postfixes, [(Postfix::Attribute(name), _), ..] if SHAPE_WORDS.contains(&&*name.text));
                let code = self.term(first)?;
                self.wants_shape = is_length_of_name(first, postfixes);
                (code, postfixes)
            }
        };
        let suffixes = postfixes
            .iter()
            .map(|(postfix, span)| Ok((self.suffix(postfix)?, self.at(span))))
            .collect::<Result<Vec<_>>>()?;
        // The library's changes to its own lists are not the session's, and so are not counted.
        let calls_own_methods = self.in_library
            && postfixes.iter().any(|(postfix, _)| matches!(postfix, Postfix::Attribute(_)));
        let chain = Chain { first, suffixes, calls_own_methods };
        Ok(Box::new(move |interp, frame| {
            if let (Some(slot), [(Suffix::Call(passed), at)]) = (named, &chain.suffixes[..])
                && let Some(function) = interp.function_in(frame, slot)
            {
                let mut arguments = Arguments::default();
                gather(interp, frame, passed, at, &mut arguments)?;
                return interp.call_function_at(at, &function, &mut arguments);
            }
            chain.run(interp, frame)
        }))
    }

    /// `set_subtensor(a[i], v)` and `inc_subtensor(a[i], v)`, which must see `a` and `i` apart.
    fn subtensor(&mut self, callee: &Term, postfixes: &[(Postfix, Span)]) -> Result<Option<Code>> {
        let op = match &callee.kind {
            TermKind::Name(name) if &**name == "set_subtensor" => None,
            TermKind::Name(name) if &**name == "inc_subtensor" => Some(Binary::Add),
            _ => return Ok(None),
        };
        let Some((Postfix::Call(arguments), span)) = postfixes.first() else { return Ok(None) };
        let [Argument::Positional(part), Argument::Positional(value) | Argument::Keyword(_, value)] =
            &arguments[..]
        else {
            return Ok(None);
        };
        let TermKind::Postfix(first, own) = &part.kind else { return Ok(None) };
        let Some(((Postfix::Index(index), _), before)) = own.split_last() else { return Ok(None) };
        let (at, base, index, value) =
            (self.at(span), self.postfixes(first, before)?, self.term(index)?, self.term(value)?);
        Ok(Some(Box::new(move |interp, frame| {
            let (base, index, value) =
                (base(interp, frame)?, index(interp, frame)?, value(interp, frame)?);
            at.run(interp, |interp| {
                let mut changed = interp.strong(&base)?;
                interp.write(&mut changed, Some(&index), op, &value, false).map(|()| changed.into())
            })
        })))
    }
}

/// A term and all that follows it.
struct Chain {
    first: Code,
    suffixes: Vec<(Suffix, At)>,
    calls_own_methods: bool,
}

impl Chain {
    #[inline(never)]
    fn run(&self, interp: &mut Interp, frame: &mut Frame) -> Result<Value> {
        let mut value = (self.first)(interp, frame)?;
        for (suffix, at) in &self.suffixes {
            value = match suffix {
                Suffix::Attribute(name) => {
                    at.run(interp, |interp| interp.attribute(&value, name))?
                }
                Suffix::Index(index) => {
                    let index = index(interp, frame)?;
                    at.run(interp, |interp| interp.item(&value, &index))?
                }
                Suffix::Call(passed) => {
                    let mut arguments = Arguments::default();
                    gather(interp, frame, passed, at, &mut arguments)?;
                    at.run(interp, |interp| match &value {
                        Value::Method(method) if self.calls_own_methods => {
                            interp.call_bound(&method.0, &method.1, arguments)
                        }
                        _ => interp.call(&value, arguments),
                    })?
                }
            };
        }
        Ok(value)
    }
}

#[inline(always)]
fn gather(
    interp: &mut Interp,
    frame: &mut Frame,
    passed: &[Passed],
    at: &At,
    arguments: &mut Arguments,
) -> Result<()> {
    for argument in passed {
        match argument {
            Passed::One(term) => arguments.positional.push(term(interp, frame)?),
            Passed::Keyword(name, term) => {
                arguments.keywords.push((name.clone(), term(interp, frame)?))
            }
            Passed::Star(term) => {
                let items = term(interp, frame)?;
                arguments.positional.extend(at.run(interp, |interp| interp.items(&items))?);
            }
            Passed::DoubleStar(term) => {
                let entries = term(interp, frame)?;
                at.run(interp, |interp| {
                    interp.note_use(|uses| uses.whole(&entries));
                    let Value::Dict(dict) = &entries else {
                        bail!("`**` needs a dict, but this is {}", entries.kind())
                    };
                    dict.keys().iter().zip(dict.values()).try_for_each(|(key, value)| {
                        arguments.keywords.push((key.as_text("a keyword")?.to_name(), value));
                        Ok(())
                    })
                })?;
            }
        }
    }
    Ok(())
}
