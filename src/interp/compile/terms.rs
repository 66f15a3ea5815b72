//! Compiling terms, with their suffixes, `given`s, targets and lambdas. Each of these may hold any
//! other, so they share a file.

use std::rc::Rc;

use super::scope::{Compiler, Scope};
use crate::array::reserve;
use crate::diagnostic::{Diagnostic, Result, Span, error, try_map};
use crate::graph::{Binary, variables};
use crate::interp::Interp;
use crate::interp::arrays::folded;
use crate::interp::code::{Action, At, Block, Code, Flow, RoutineBody};
use crate::interp::collections::{compare_on_host, elementwise, on_host};
use crate::interp::edits::first_read;
use crate::interp::function::{call_function_at, check_function, finished, function_in};
use crate::interp::live::{
    begin_pass, check_difference, check_meeting, check_repeats, in_loop, is_of_identity, keep,
};
use crate::interp::lost::target_names;
use crate::interp::mistakes::undefined;
use crate::interp::run::{
    Chain, GivenClause, ItemTarget, NameTarget, Passed, Sides, Suffix, Target, choose, gather,
    side_value,
};
use crate::interp::state::Arguments;
use crate::interp::store::{
    Author, Closure, Frame, Items, Local, OnComplex, Routine, Slot, Table, Value,
};
use crate::interp::text::formatted;
use crate::stack::deeper;
use crate::syntax::{
    Argument, Clause, Comparison, Definition, Given, Operator, Piece, Postfix, Statement,
    StatementKind, Term, TermKind,
};

enum Loop {
    For(Target, Code, At),
    If(Code, At),
}

fn constant(value: Value) -> Code {
    Box::new(move |_, _| Ok(value.copied()))
}

impl Compiler<'_> {
    pub fn at(&self, span: &Span) -> At {
        At((!self.in_library).then(|| span.clone()))
    }

    pub fn term(&mut self, term: &Term) -> Result<Code> {
        let code = deeper(|| self.term_here(term))?;
        let Some(&(_, local)) = self.kept_terms.iter().find(|it| std::ptr::eq(it.0, term)) else {
            return Ok(code);
        };
        Ok(Box::new(move |interp, frame| {
            code(interp, frame).inspect(|value| frame[local] = Local::Value(value.copied()))
        }))
    }

    fn term_here(&mut self, term: &Term) -> Result<Code> {
        if let Some(integer) = folded(term).and_then(|worth| worth.try_into().ok()) {
            return Ok(constant(Value::Int(integer)));
        }
        let at = self.at(&term.span);
        self.note_comparison(term);
        Ok(match &term.kind {
            TermKind::None => constant(Value::None),
            TermKind::Ellipsis => constant(Value::Ellipsis),
            TermKind::Bool(x) => constant(Value::Bool(*x)),
            TermKind::Int(x) => constant(Value::Int(*x)),
            TermKind::Float(x) => constant(Value::Float(*x)),
            TermKind::Imaginary(x) => constant(Value::complex([0.0, *x].map(Value::Float))),
            TermKind::Text(text) => constant(Value::text(&**text)),
            TermKind::Format(pieces) => self.format(pieces)?,
            TermKind::Name(name) => self.name(name, &term.span),
            TermKind::List(items) => self.sequence(items, at, Value::list)?,
            TermKind::Tuple(items) => self.sequence(items, at, Value::tuple)?,
            TermKind::Dict(pairs) => {
                let pairs = self.term(pairs)?;
                Box::new(move |interp, frame| {
                    let (pairs, mut dict) = (pairs(interp, frame)?, Table::default());
                    at.run(interp, |interp| interp.update_dict(&mut dict, Arguments::of([pairs])))?;
                    Ok(dict.into())
                })
            }
            TermKind::Star(_) => {
                return Err(error!("`*` unpacks only in a call, a list or a tuple").at(&term.span));
            }
            TermKind::Comprehension(item, clauses) => self.comprehension(item, clauses)?,
            TermKind::Slice(bounds) => {
                let bounds = try_map(bounds.iter(), |bound| {
                    bound
                        .as_ref()
                        .map_or_else(|| Ok(constant(Value::None)), |bound| self.term(bound))
                })?;
                Box::new(move |interp, frame| {
                    Ok(Value::Slice(Items::new(try_map(bounds.iter(), |bound| {
                        bound(interp, frame)
                    })?)))
                })
            }
            TermKind::Prefix(prefix, operand) => {
                let (prefix, operand) = (*prefix, self.term(operand)?);
                Box::new(move |interp, frame| {
                    let operand = operand(interp, frame)?;
                    at.run(interp, |interp| interp.prefix(prefix, &operand))
                })
            }
            TermKind::Chain(first, links) => self.chain(first, links)?,
            TermKind::Compare(first, links) if is_of_identity(links[0].0) => {
                let left = self.apart(false, |compiler| compiler.term(first))?;
                self.apart(false, |compiler| compiler.comparisons(left, &first.span, links))?
            }
            TermKind::Compare(first, links) => {
                let left = self.term(first)?;
                self.comparisons(left, &first.span, links)?
            }
            TermKind::And(terms) => self.shortcut(terms, false, "`and`")?,
            TermKind::Or(terms) => self.shortcut(terms, true, "`or`")?,
            TermKind::Conditional { test, yes, no } => {
                self.conditional(&term.span, [test, yes, no], false)?
            }
            TermKind::Postfix(first, postfixes) => self.postfixes(first, postfixes)?,
            TermKind::Lambda(definition) => {
                self.closure(definition, |it, lambda| it.lambda_body(lambda))?
            }
            TermKind::Given(subject, givens) => self.given(subject, givens)?,
        })
    }

    /// `yes if test else no`, or, `as_call`, `cond(test, yes, no)`: only a side that is needed runs.
    pub fn conditional(
        &mut self,
        span: &Span,
        [test, yes, no]: [&Term; 3],
        as_call: bool,
    ) -> Result<Code> {
        let (at, test, sides) =
            (self.at(span), self.term(test)?, [self.term(no)?, self.term(yes)?]);
        Ok(Box::new(move |interp, frame| match test(interp, frame)? {
            Value::Bool(true) if !as_call => sides[1](interp, frame),
            test => at.run(interp, |interp| {
                choose(interp, &test, as_call, &mut |interp, taken| {
                    let side = deeper(|| sides[usize::from(taken)](interp, frame))?;
                    if as_call { side_value(interp, side) } else { Ok(side) }
                })
            }),
        }))
    }

    fn name(&mut self, name: &Rc<str>, span: &Span) -> Code {
        let (name, slot, at) = (name.clone(), self.resolve(name), self.at(span));
        let (locals, meeting) = (self.locals_near(slot), self.meet(&name, slot, span));
        let is_of_shape = std::mem::take(&mut self.wants_shape);
        let global = if let (Slot::Global(slot), false) = (slot, self.in_library) {
            Some(slot)
        } else {
            None
        };
        self.reads(slot);
        Box::new(move |interp, frame| {
            if let Some(slot) = global
                && interp.store.is_unread(slot)
            {
                first_read(interp, slot, is_of_shape).map_err(|error| at.blame(error))?;
            }
            // An array goes straight to its place. Each move of a fresh copy would wait for its parts.
            if let Some(Value::Tensor(tensor)) = interp.borrowed(frame, slot)
                && tensor.array().is_some()
            {
                return Ok(Value::Tensor(tensor.clone()));
            }
            let Some(value) = interp.peek(frame, slot) else {
                return Err(at.blame(undefined(interp, &name, slot, &locals, &at)));
            };
            if let Some(expr) = value.real_part().expr()
                && let (Some(meeting), Some(span)) = (&meeting, at.span())
            {
                check_meeting(interp, frame, meeting, (&name, span), expr)?;
            }
            Ok(value)
        })
    }

    fn format(&mut self, pieces: &[Piece]) -> Result<Code> {
        let mut parts: Vec<Code> = Vec::new();
        for piece in pieces {
            parts.push(match piece {
                Piece::Text(text) => constant(Value::text(&**text)),
                Piece::Field { value, conversion, spec } => {
                    let (at, value, conversion, spec) =
                        (self.at(&value.span), self.term(value)?, *conversion, self.format(spec)?);
                    Box::new(move |interp, frame| {
                        let (value, spec) = (value(interp, frame)?, spec(interp, frame)?);
                        at.run(interp, |interp| {
                            formatted(interp, &value, conversion, spec.as_text("a format")?)
                        })
                        .map(Value::text)
                    })
                }
            });
        }
        Ok(Box::new(move |interp, frame| {
            let mut text = String::new();
            for part in &parts {
                let part = part(interp, frame)?;
                let part = part.as_text("a field")?;
                crate::array::check_available(2 * (text.len() + part.len()))?;
                text.push_str(part);
            }
            Ok(Value::text(text))
        }))
    }

    fn sequence(&mut self, items: &[Term], at: At, make: fn(Vec<Value>) -> Value) -> Result<Code> {
        let item = |item: &Term| match &item.kind {
            TermKind::Star(items) => Ok((true, self.term(items)?)),
            _ => Ok((false, self.term(item)?)),
        };
        let items = try_map(items.iter(), item)?;
        Ok(Box::new(move |interp, frame| {
            let mut values = Vec::with_capacity(items.len());
            for (starred, item) in &items {
                let value = item(interp, frame)?;
                if *starred {
                    at.run(interp, |interp| {
                        let more = interp.items(&value)?;
                        reserve(&mut values, more.len()).map(|()| values.extend(more))
                    })?;
                } else {
                    values.push(value);
                }
            }
            Ok(make(values))
        }))
    }

    fn comprehension(&mut self, item: &Term, clauses: &[Clause]) -> Result<Code> {
        let (mut loops, mut locals) = (Vec::new(), Vec::new());
        for clause in clauses {
            loops.push(match clause {
                Clause::If(test) => Loop::If(self.term(test)?, self.at(&test.span)),
                Clause::For { target, items } => {
                    let (at, items) = (self.at(&items.span), self.term(items)?);
                    let mut names = Vec::new();
                    target_names(target, &mut names);
                    locals.extend(names.iter().map(|name| self.declare(name)));
                    Loop::For(self.loop_target(target)?, items, at)
                }
            });
        }
        let (at, item) = (self.at(&item.span), self.term(item)?);
        self.forget(&locals);
        Ok(Box::new(move |interp, frame| {
            let mut values = Vec::new();
            let done = match at.is_users() {
                true => in_loop(interp, frame, &[], |interp, frame| {
                    run_loops(interp, frame, &loops, &item, &at, &mut values)
                }),
                false => run_loops(interp, frame, &loops, &item, &at, &mut values),
            };
            locals.iter().for_each(|&local| frame[local] = Local::Empty);
            done.map(|()| Value::list(values)).map_err(|error| at.blame(error))
        }))
    }

    fn chain(&mut self, first: &Term, links: &[(Operator, Term)]) -> Result<Code> {
        let meeting = (!self.in_library).then(|| self.meeting.clone());
        let link = |(operator, term): &(Operator, Term)| {
            Ok((*operator, self.term(term)?, self.at(&first.span.to(&term.span))))
        };
        let (links, first, arithmetic) =
            (try_map(links.iter(), link)?, self.term(first)?, self.arithmetic(first, links));
        Ok(Box::new(move |interp, frame| {
            if let Some(number) = arithmetic.as_ref().and_then(|own| own.value(interp, frame)) {
                return Ok(number.into());
            }
            let mut left = first(interp, frame)?;
            for (operator, right, at) in &links {
                let right = right(interp, frame)?;
                if let Some(result) = on_host(*operator, &left, &right) {
                    std::mem::replace(&mut left, result).discard();
                    right.discard();
                    continue;
                }
                left = at.run(interp, |interp| {
                    if let (Operator::Subtract, Some(meeting)) = (operator, &meeting) {
                        check_difference(interp, meeting, &left, &right)?;
                    }
                    interp.operate(*operator, &left, &right)
                })?;
            }
            Ok(left)
        }))
    }

    /// `start` is where the first operand is written.
    fn comparisons(
        &mut self,
        first: Code,
        start: &Span,
        links: &[(Comparison, Term)],
    ) -> Result<Code> {
        let meeting = (!self.in_library).then(|| self.meeting.clone());
        let link = |(comparison, term): &(Comparison, Term)| {
            Ok((*comparison, self.term(term)?, self.at(&start.to(&term.span))))
        };
        let links = try_map(links.iter(), link)?;
        Ok(Box::new(move |interp, frame| {
            let (mut left, mut all) = (first(interp, frame)?, Value::Bool(true));
            for (comparison, right, at) in &links {
                // Arrays and expressions are not asked for their truth: their links are joined by `&`.
                let is_host = matches!(all, Value::Bool(_));
                if matches!(all, Value::Bool(false))
                    || all
                        .array()
                        .is_some_and(|array| array.rank() == 0 && !array.get(0).to::<bool>())
                {
                    break;
                }
                let right = right(interp, frame)?;
                let holds = match compare_on_host(*comparison, &left, &right) {
                    Some(holds) => Value::Bool(holds),
                    None => at.run(interp, |interp| {
                        interp.note_use(|uses| match (comparison, &right) {
                            (Comparison::In | Comparison::NotIn, Value::Dict(_)) => {
                                uses.entry(&right, Some(&left))
                            }
                            _ => [&left, &right].into_iter().for_each(|side| uses.whole(side)),
                        });
                        let is_order =
                            !matches!(comparison, Comparison::Equal | Comparison::NotEqual)
                                && !is_of_identity(*comparison);
                        if let (true, Some(meeting)) = (is_order, &meeting) {
                            check_difference(interp, meeting, &left, &right)?;
                        }
                        interp.compare(*comparison, &left, &right)
                    })?,
                };
                all = if is_host {
                    holds
                } else {
                    at.run(interp, |interp| interp.binary(Binary::And, &all, &holds))?
                };
                std::mem::replace(&mut left, right).discard();
            }
            left.discard();
            Ok(all)
        }))
    }

    /// `and` and `or`, which give the first operand whose truth is `decisive`, or else the last.
    fn shortcut(&mut self, terms: &[Term], decisive: bool, user: &'static str) -> Result<Code> {
        let terms = try_map(terms.iter(), |term| Ok((self.term(term)?, self.at(&term.span))))?;
        Ok(Box::new(move |interp, frame| {
            let mut value = Value::None;
            for (number, (term, at)) in terms.iter().enumerate() {
                value = term(interp, frame)?;
                let is_last = number + 1 == terms.len();
                if value.real_part().expr().is_some_and(|expr| {
                    !is_last || interp.building.is_empty() && !expr.reads().input
                }) {
                    value = at.run(interp, |interp| interp.force(&value, user))?;
                }
                if is_last || at.run(interp, |interp| interp.truth(&value, user))? == decisive {
                    break;
                }
            }
            Ok(value)
        }))
    }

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
                Suffix::Call(try_map(arguments.iter(), passed)?)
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
        let suffixes = try_map(postfixes.iter(), |(postfix, span)| {
            Ok((self.suffix(postfix)?, self.at(span)))
        })?;
        // The library's changes to its own lists are not the session's, and so are not counted.
        let calls_own_methods = self.in_library
            && postfixes.iter().any(|(postfix, _)| matches!(postfix, Postfix::Attribute(_)));
        let chain = Chain { first, suffixes, calls_own_methods };
        Ok(Box::new(move |interp, frame| {
            if let (Some(slot), [(Suffix::Call(passed), at)]) = (named, &chain.suffixes[..])
                && let Some(function) = function_in(interp, frame, slot)
            {
                let mut arguments = Arguments::default();
                gather(interp, frame, passed, at, &mut arguments)?;
                return call_function_at(interp, at, &function, &mut arguments);
            }
            chain.run(interp, frame)
        }))
    }

    /// `set_subtensor(a[i], v)` and `inc_subtensor(a[i], v)`, which must see `a` and `i` apart.
    fn subtensor(&mut self, callee: &Term, postfixes: &[(Postfix, Span)]) -> Result<Option<Code>> {
        let op = match &callee.kind {
            TermKind::Name(name) if &**name == "set_subtensor" => None,
            TermKind::Name(name) if &**name == "inc_subtensor" => Some(Operator::Add),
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
                if let Value::Complex(mut parts) = interp.stacked_complex(&base)? {
                    interp.write_complex(&mut parts, Some(&index), op, &value, false)?;
                    return Ok(Value::Complex(parts));
                }
                let (mut changed, op) = (interp.strong(&base)?, op.and_then(elementwise));
                interp.write(&mut changed, Some(&index), op, &value, false).map(|()| changed.into())
            })
        })))
    }

    pub fn binding(&mut self, name: &Rc<str>, span: &Span) -> NameTarget {
        let slot = self.resolve(name);
        let is_parameter = matches!(slot, Slot::Local(local) if local < self.scope().parameters);
        let is_here = |own: &Span| Rc::ptr_eq(&own.source, &span.source) && own.start == span.start;
        let lost = self.lost_writes.iter().position(|lost| is_here(&lost.name));
        NameTarget {
            name: if let Slot::Global(_) = slot { self.qualified(name) } else { name.clone() },
            slot,
            is_parameter,
            lost: lost.map(|at| self.lost_writes.swap_remove(at)),
            keeps: !self.in_library,
            span: span.clone(),
            at: self.at(span),
            author: Author::user_if(!self.in_library),
        }
    }

    pub fn loop_target(&mut self, target: &Term) -> Result<Target> {
        let mut target = self.target(target)?;
        let mut pending = vec![&mut target];
        while let Some(part) = pending.pop() {
            match part {
                Target::Name(binding) => binding.keeps = false,
                Target::Unpack(parts, ..) => pending.extend(parts),
                Target::Item(_) => {}
            }
        }
        Ok(target)
    }

    pub fn target(&mut self, target: &Term) -> Result<Target> {
        let at = self.at(&target.span);
        Ok(match &target.kind {
            TermKind::Name(name) => Target::Name(self.binding(name, &target.span)),
            TermKind::Star(inner) => self.target(inner)?,
            TermKind::List(targets) | TermKind::Tuple(targets) => {
                let star =
                    targets.iter().position(|target| matches!(target.kind, TermKind::Star(_)));
                Target::Unpack(try_map(targets.iter(), |target| self.target(target))?, star, at)
            }
            TermKind::Postfix(first, postfixes) => {
                let call =
                    postfixes.iter().rposition(|(postfix, _)| matches!(postfix, Postfix::Call(_)));
                let start = call.map_or(0, |call| call + 1);
                let root = match &first.kind {
                    TermKind::Name(name) if start == 0 => Some(self.binding(name, &first.span)),
                    _ => None,
                };
                let container = self.postfixes(first, &postfixes[..start])?;
                let keys = try_map(postfixes[start..].iter(), |(postfix, _)| self.suffix(postfix))?;
                Target::Item(Box::new(ItemTarget {
                    root,
                    container,
                    keys,
                    at,
                    span: target.span.clone(),
                }))
            }
            _ => return Err(error!("this cannot be assigned to").at(&target.span)),
        })
    }

    pub fn clause(&mut self, given: &Given) -> Result<GivenClause> {
        let sides = |(left, right): &(Term, Term)| {
            let name =
                if let TermKind::Name(name) = &left.kind { Some(name.clone()) } else { None };
            Ok(Sides {
                left: self.term(left)?,
                name,
                right: self.term(right)?,
                span: left.span.to(&right.span),
            })
        };
        Ok(GivenClause { sides: try_map(&given.pairs, sides)?, at: self.at(&given.span) })
    }

    pub fn given(&mut self, subject: &Term, givens: &[Given]) -> Result<Code> {
        let (subject, clauses) =
            (self.term(subject)?, try_map(givens.iter(), |given| self.clause(given))?);
        Ok(Box::new(move |interp, frame| {
            let subject = subject(interp, frame)?;
            clauses.iter().try_fold(subject, |subject, clause| match &subject {
                Value::Fn(source) => {
                    let function = clause.on_function(interp, frame, source, false)?;
                    clause.at.run(interp, |interp| check_function(interp, &function))?;
                    Ok(finished(interp, function, &variables(source.body().roots())))
                }
                _ => clause.on_expressions(interp, frame, &subject),
            })
        }))
    }

    /// Code that makes a closure of a `def` or a `lambda`.
    pub fn closure(&mut self, definition: &Rc<Definition>, body: CompileBody) -> Result<Code> {
        let (make, ()) = self.routine(definition, body, |_| Ok(()))?;
        Ok(Box::new(move |interp, frame| {
            make(interp, frame).map(|closure| Value::Def(Rc::new(closure)))
        }))
    }

    /// Compiles a definition, and with `inside` whatever else belongs in its scope.
    pub fn routine<T, F: FnOnce(&mut Self) -> Result<T>>(
        &mut self,
        definition: &Rc<Definition>,
        body: CompileBody,
        inside: F,
    ) -> Result<(MakeClosure, T)> {
        let defaults = try_map(&definition.parameters, |parameter| {
            parameter.default.as_ref().map(|default| self.term(default)).transpose()
        })?;
        let (routine, extra) = self.compiled(definition, body, inside)?;
        let make: MakeClosure = Box::new(move |interp, frame| {
            let defaults = try_map(defaults.iter(), |default| {
                default.as_ref().map(|default| default(interp, frame)).transpose()
            })?;
            let captured =
                routine.captures.iter().map(|capture| frame[capture.theirs].capture()).collect();
            Ok(Closure { routine: routine.clone(), defaults, captured })
        });
        Ok((make, extra))
    }

    /// As `routine`, without the defaults.
    pub fn compiled<T>(
        &mut self,
        definition: &Rc<Definition>,
        body: CompileBody,
        inside: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Rc<Routine>, T)> {
        self.scopes.push(Scope::default());
        for parameter in &definition.parameters {
            self.declare(&parameter.name.text);
        }
        self.scope().parameters = definition.parameters.len();
        let body = Box::new(body(self, definition)?);
        let extra = inside(self)?;
        let Scope { locals, captures, mut globals, .. } = self.scopes.pop().unwrap_or_default();
        globals.sort_unstable();
        globals.dedup();
        self.scope().globals.extend(&globals);
        let is_node = self.in_library && definition.comment.lines().any(|line| line == "@node");
        let routine = Rc::new(Routine {
            definition: definition.clone(),
            in_library: self.in_library,
            namespace: self.namespace.clone(),
            is_node,
            on_complex: OnComplex::Runs,
            body,
            locals,
            captures,
            globals,
        });
        Ok((routine, extra))
    }

    fn lambda_body(&mut self, lambda: &Definition) -> Result<RoutineBody> {
        let [Statement { kind: StatementKind::Return(Some(term)), span }] = &lambda.body[..] else {
            unreachable!("a lambda returns one term")
        };
        Ok(RoutineBody::Block(Block(vec![self.apart(false, |it| it.returning(term, span))?])))
    }

    pub fn returning(&mut self, term: &Term, span: &Span) -> Result<Action> {
        let (at, term) = (self.at(span), self.term(term)?);
        Ok(Box::new(move |interp, frame| {
            let mut value = term(interp, frame)?;
            // Two calls may give one expression, with a write between them.
            if let (Some(_), Some(span)) = (value.real_part().expr(), at.span()) {
                keep(interp, &mut value, span, None)?;
            }
            Ok(Flow::Return(value))
        }))
    }
}

fn run_loops(
    interp: &mut Interp,
    frame: &mut Frame,
    loops: &[Loop],
    item: &Code,
    item_at: &At,
    values: &mut Vec<Value>,
) -> Result<()> {
    match loops.split_first() {
        None => {
            reserve(values, 1)?;
            let mut value = item(interp, frame)?;
            if let Some(span) = item_at.span() {
                keep(interp, &mut value, span, None)?;
                check_repeats(interp, values, &value, span)?;
            }
            values.push(value);
        }
        Some((Loop::If(test, at), rest)) => {
            let test = test(interp, frame)?;
            if at.run(interp, |interp| interp.truth(&test, "`if`"))? {
                deeper(|| run_loops(interp, frame, rest, item, item_at, values))?;
            }
        }
        Some((Loop::For(target, items, at), rest)) => {
            let items = items(interp, frame)?;
            if let (Value::Range(range), []) = (&items, rest) {
                reserve(values, range.len())?;
            }
            let items = at.run(interp, |interp| interp.iterate(&items))?;
            items.drive(interp, |interp, items| {
                deeper(|| {
                    while target.take_next(interp, frame, items, at)? {
                        at.run(interp, Interp::step)?;
                        if at.is_users() {
                            begin_pass(interp);
                        }
                        run_loops(interp, frame, rest, item, item_at, values)?;
                    }
                    Ok::<(), Diagnostic>(())
                })
            })?;
        }
    }
    Ok(())
}

const SHAPE_WORDS: [&str; 4] = ["shape", "ndim", "size", "dtype"];

fn is_length_of_name(callee: &Term, postfixes: &[(Postfix, Span)]) -> bool {
    matches!((&callee.kind, postfixes), (TermKind::Name(name), [(Postfix::Call(arguments), _), ..])
        if &**name == "len"
            && matches!(&arguments[..], [Argument::Positional(Term { kind: TermKind::Name(_), .. })]))
}

pub type MakeClosure = Box<dyn Fn(&mut Interp, &mut Frame) -> Result<Closure>>;

pub type CompileBody = fn(&mut Compiler, &Definition) -> Result<RoutineBody>;
