//! The commands, `:dump f` and the rest. They answer through the sink and never print.

mod help;
mod look;
mod running;
mod tour;
mod vars;

use super::assist::command_for;
use super::script::Level;
use super::{Event, Interp};
use crate::diagnostic::{Result, Span, bail, error};
use crate::inspect::Shown;
use crate::syntax::{self, Argument, Name, TermKind};

/// Each command's name, what follows it, and what it does.
const COMMANDS: &[(&str, &str, &str)] = &[
    (
        "dump",
        "GRAPH",
        "list its nodes; add stage=\"optimized\" or stage=\"plan\" to see later stages",
    ),
    ("source", "GRAPH", "code that rebuilds it"),
    ("node", "GRAPH, N", "the node with this number or label"),
    ("variable", "GRAPH, NAME", "its shared variable of this name"),
    ("diff", "A, B", "the nodes in which two graphs differ"),
    ("explain", "FN", "the rewrites that fired, and why each compile happened"),
    ("profile", "FN, ARGS", "time and memory by source line"),
    ("watch", "FN, ARGS", "each node's range, and where a NaN or an infinity began"),
    ("fingerprint", "GRAPH", "a digest of its structure"),
    ("same_graph", "A, B", "whether two graphs have the same structure"),
    ("inputs", "GRAPH", "its inputs"),
    ("variables", "GRAPH", "its shared variables"),
    ("outputs", "FN", "its results"),
    ("stats", "", "count compiles, cache hits, nodes and bytes"),
    ("vars", "", "list your names, with their types, sizes and device"),
    ("type", "EXPRESSION", "its type, without computing its value"),
    ("time", "STATEMENT", "run it once, and show how long it took and what it compiled"),
    ("device", "[DEVICE]", "show where graphs run, or switch to cpu, cuda or cuda:N"),
    ("undo", "", "take back the last entry that did more than look"),
    ("refresh", "", "build stale functions again, from what their names hold now"),
    ("help", "[NAME]", "an overview, or the help for a function, keyword or command"),
    ("tour", "[STOP]", "a walk through Tallow, in five minutes"),
    ("save", "FILE", "write a script that replays to this state"),
    ("replay", "KEY=VALUE", "in a saved script, bring back what the statements do not say"),
    ("load", "FILE", "run a script in this session"),
    ("recover", "", "run again what was typed in a terminal that was killed"),
    ("reset", "", "forget everything and start again"),
    ("quit", "", "leave"),
];

/// A longer name does not push the other rows of a table to the right.
const NAME_COLUMN: usize = 32;

impl Interp {
    pub(super) fn command(&mut self, name: &Name, rest: &Span) -> Result<()> {
        let Some(&(name, operand, _)) = COMMANDS.iter().find(|command| command.0 == &*name.text)
        else {
            let error = error!("there is no command `:{}`", name.text).at(&name.span);
            return Err(match command_for(&name.text) {
                Some(ours) => error.help(format!("did you mean `{ours}`?")),
                None => error
                    .help("`:help` lists the commands")
                    .suggest(name.span.text(), Self::command_names()),
            });
        };
        if operand.is_empty() && !rest.text().is_empty() {
            return Err(error!("`:{name}` takes nothing after it").at(rest));
        }
        if operand.starts_with(char::is_alphabetic) && rest.text().is_empty() {
            return Err(error!("`:{name}` needs something after it")
                .help(format!("write `:{name} {operand}`")));
        }
        let answer = match name {
            "vars" => Shown::plain(self.vars()),
            "type" => Shown::plain(self.type_of(rest)?),
            "help" => self.help(rest.text()).map_err(|error| error.at(rest))?,
            "tour" => return self.tour(rest),
            // The terminal has the journals, so it takes this entry before it comes here.
            "recover" => bail!("`:recover` works only on its own, at a terminal's prompt"),
            "time" => Shown::plain(self.time(rest)?),
            "device" => return self.device(rest),
            "undo" => return self.undo(),
            "refresh" => {
                let (line, done) = self.refresh_recorded();
                let line = line.or_else(|| done.is_ok().then(|| "nothing is stale\n".into()));
                line.into_iter().for_each(|line| (self.sink)(Event::Print(line)));
                return done;
            }
            "replay" => return self.replay(rest),
            "save" => return self.save_session(&path(rest)?, rest),
            "load" => return self.run_file(&path(rest)?, rest, Level::Top),
            "reset" => return self.reset(),
            "quit" => {
                self.script.quit = true;
                return Ok(());
            }
            _ => self.look(name, rest)?,
        };
        (self.sink)(Event::Show(answer));
        Ok(())
    }
}

/// A path as it stands, or else a string literal's text.
fn path(rest: &Span) -> Result<String> {
    if !rest.text().starts_with(['"', '\'']) {
        return Ok(rest.text().into());
    }
    if let [Argument::Positional(term)] = &syntax::parse_arguments(rest)?[..]
        && let TermKind::Text(text) = &term.kind
    {
        return Ok(text.to_string());
    }
    bail!("expected one path, with or without quotes")
}
