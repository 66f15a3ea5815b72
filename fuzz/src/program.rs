//! Turns bytes into a short program that calls the library with fitting, odd and senseless arguments.

use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::Unstructured;

use crate::{EDGES, prelude};

/// The arrays that programs start from: a name, a dtype, a shape with named lengths, and a value.
pub const LEAVES: &[(&str, &str, &str, &str)] = &[
    ("scalar", "f64", "", "0.75"),
    ("count", "i64", "", "2"),
    ("flag", "bool", "", "True"),
    ("vector", "f64", "[n]", "[0.5, -1.25, 2.0]"),
    ("wild", "f64", "[?]", "[nan, inf, -0.0]"),
    ("picks", "i64", "[n]", "[2, 0, 2]"),
    ("mask", "bool", "[n]", "[True, False, True]"),
    ("square3", "f64", "[n, n]", "[[4, 1, 0.5], [1, 3, 0.25], [0.5, 0.25, 2]]"),
    ("wide", "f32", "[m, n]", "[[1, -2, 3.5], [0.25, 5, -6]]"),
    ("column", "i32", "[n, ?]", "[[-1], [0], [2147483647]]"),
    ("bytes", "u8", "[m]", "[255, 1]"),
    ("halves", "f16", "[n]", "[0.5, 2, -3]"),
    ("coarse", "bf16", "[?, n]", "[[0.5, 2, -3]]"),
    ("empty", "f64", "[?]", "zeros(0)"),
    ("hollow", "f32", "[?, n]", "zeros((0, 3))"),
    ("cube", "f64", "[m, n, n]", "arange(18).reshape(2, 3, 3) * 7 % 11 / 4"),
    ("image", "f32", "[?, m, n, n]", "arange(18).reshape(1, 2, 3, 3) * 5 % 7"),
    ("long", "f32", "[?]", "arange(67) * 29 % 31 / 8"),
];

const DTYPES: &str = "bool|u8|i32|i64|f16|bf16|f32|f64|None";
const SMALL: &str =
    "0|1|2|3|-1|-2|-3|4|None|(0, 1)|(1, 0)|(-1,)|()|(2, 0, 1)|count|vector.shape[0]";
const SHAPES: &str = "3|0|()|(2, 3)|(3, 3)|(3, 1)|(1, 3)|(-1, 1)|-1|(0, 3)|(2, 3, 3)|count|wide.shape|(count, -1)|[1] * 64|((1, 0), (0, 2))";
const WORDS: &str = "''|'é'|'ij,jk->ik'|'ii->i'|'...i,i'|'i,i'|'ij->'|'right'|'edge'|'reflect'|'wrap'|'clip'|'same'|'complete'|'r'|'U'|'fro'|'nuc'|'tanh'|'zero'|'svg'|'dot'|'json'|'pbtxt'|'plan'|'optimized'|'>8.3f'|'a.npy'|'a.npz'|'a.csv'|'a.onnx'|'a.pb'|'a.pbtxt'|'a.safetensors'|'a.svg'";
const ODD: &str = "None|...|[]|[[]]|[[1], [2, 3]]|[None]|dict()|dict(a=1)|range(3)|range(0)|slice(1, None)|nan|inf|-inf|1e308|5e-324|-0.0|0.5|True|False|sum|(1, 'a')|zeros((0, 0))|zeros([1] * 64)|zeros((0, 1 << 40))|broadcast_to(1.0, (1 << 20, 1 << 20))";
const OPERATORS: &str = "+|-|*|/|//|%|**|@|&|^|<<|>>|<|==|>=|in";
const METHODS: &str = "append|extend|insert|pop|remove|index|count|sort|join|split|replace|strip|find|format|center|zfill|get|item|tolist";

struct Function {
    name: String,
    /// Each name, with its stars, and whether it may be left out.
    parameters: Vec<(String, bool)>,
}

static LIBRARY: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let function = |text: &str| {
        let (name, rest) = text.split_once('(')?;
        let end = [") =", ") {"].iter().filter_map(|end| rest.find(end)).min()?;
        let parameter =
            |text: &str| (text.split('=').next().unwrap_or(text).trim().into(), text.contains('='));
        let parameters =
            rest[..end].split(',').filter(|text| !text.is_empty()).map(parameter).collect();
        // These two change the session for the programs that follow.
        let is_fit = !name.starts_with('_') && !["config", "restore"].contains(&name);
        is_fit.then(|| Function { name: name.into(), parameters })
    };
    prelude("").split("\ndef ").skip(1).filter_map(function).collect()
});

/// Statements, of which the one at `k` binds `vk` and reads only the leaves and earlier results.
pub fn statements(bytes: &[u8]) -> Vec<String> {
    let mut writer = Writer { bytes: Unstructured::new(bytes), names: Vec::new() };
    let mut statements = Vec::new();
    while !writer.bytes.is_empty() && statements.len() < 5 {
        let name = format!("v{}", statements.len());
        statements.push(writer.statement(&name));
        writer.names.push(name);
    }
    statements
}

struct Writer<'a> {
    bytes: Unstructured<'a>,
    /// Earlier results, and the parameters of the lambdas that are open.
    names: Vec<String>,
}

impl Writer<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.bytes.choose_index(count).unwrap_or(0)
    }

    fn one_of(&mut self, choices: &str) -> String {
        let choices: Vec<_> = choices.split('|').collect();
        choices[self.below(choices.len())].into()
    }

    fn several(&mut self, item: impl Fn(&mut Self) -> String) -> String {
        (0..=self.below(3)).map(|_| item(self)).collect::<Vec<_>>().join(", ")
    }

    fn statement(&mut self, name: &str) -> String {
        let form = self.below(16);
        if form < 13 {
            return format!("{name} = {}", self.operation());
        }
        let (start, view, sign, new) =
            (self.array(), self.view(), self.one_of("=|+=|*=|//="), self.argument(""));
        match form {
            13 => format!("{name} = {start}; {name}{view} {sign} {new}"),
            14 => {
                format!("shared {name} = settled({start}); set {name}{view} {sign} settled({new})")
            }
            _ => format!(
                "shared {name} = settled({start}); fn change() {{ update {name}{view} {sign} closed({new}) }}; change();"
            ),
        }
    }

    fn view(&mut self) -> String {
        let turn = self.one_of("|||.T|.reshape(-1)|[::-1]");
        let index = self.several(|writer| match writer.below(5) {
            0 => writer.one_of(":|...|None|::-1|1:|:0|::2|mask|picks|[]"),
            1 => writer.one_of(SMALL),
            2 => [(); 3].map(|()| writer.one_of("||1|-1|2|-9|count|1 << 62")).join(":"),
            _ => writer.argument("indices"),
        });
        format!("{turn}[{index}]")
    }

    fn operation(&mut self) -> String {
        match self.below(32) {
            0..22 => self.call(),
            22..25 => format!(
                "({}) {} ({})",
                self.argument(""),
                self.one_of(OPERATORS),
                self.argument("")
            ),
            25..27 => format!("{}{}", self.array(), self.view()),
            27 | 28 => format!(
                "{}(sum({}), {}, disconnected='zero')",
                self.one_of("grad|grad|hessian"),
                self.array(),
                self.array()
            ),
            29 => format!("vmap({})({})", self.lambda("row", false), self.array()),
            30 => format!(
                "scan({}, {}, {})",
                self.lambda("carry, row", true),
                self.array(),
                self.array()
            ),
            _ => format!(
                "({}).{}({})",
                self.anything(),
                self.one_of(METHODS),
                self.several(Self::anything)
            ),
        }
    }

    fn call(&mut self) -> String {
        let Function { name, parameters } = &LIBRARY[self.below(LIBRARY.len())];
        let mut arguments = Vec::new();
        for (parameter, is_optional) in parameters {
            match parameter.strip_prefix('*') {
                Some(rest) if rest.is_empty() || rest.starts_with('*') => {}
                Some(rest) => arguments.extend(
                    (self.below(4) > 0).then(|| self.several(|writer| writer.argument(rest))),
                ),
                None if !is_optional => arguments.push(self.argument(parameter)),
                None if self.below(parameters.len().max(3)) == 1 => {
                    arguments.push(format!("{parameter}={}", self.argument(parameter)))
                }
                None => {}
            }
        }
        arguments.sort_by_key(|argument| {
            argument
                .split_once('=')
                .is_some_and(|(key, _)| parameters.iter().any(|(name, _)| name == key))
        });
        format!("{name}({})", arguments.join(", "))
    }

    /// Mostly of the kind that a parameter of this name takes.
    fn argument(&mut self, parameter: &str) -> String {
        let is = |names: &str| names.split(' ').any(|name| name == parameter);
        match () {
            () if self.below(8) == 7 => self.anything(),
            () if is("dtype") => self.one_of(DTYPES),
            () if is("shape lengths reps pad_width") => self.one_of(SHAPES),
            () if is("f test backward key") => self.lambda("row", false),
            () if is("step") => self.one_of("1|-1|0.5|count|lambda c: c + 1|lambda c, r: (c, r)"),
            () if is("arrays params grads") => format!("[{}]", self.several(Self::array)),
            () if is(
                "subscripts mode side format stage spec path file name label UPLO approximate",
            ) =>
            {
                self.one_of(WORDS)
            }
            () if is("keepdims reverse endpoint full_matrices upper")
                || parameter.starts_with("return_") =>
            {
                self.one_of("True|False")
            }
            () if parameter.contains("axis")
                || is(
                    "axes order source destination k n N M num offset ord size stride padding dilation groups shift decimals ddof length start stop repeats indices_or_sections which",
                ) =>
            {
                self.one_of(SMALL)
            }
            () => self.array(),
        }
    }

    fn lambda(&mut self, parameters: &str, gives_pair: bool) -> String {
        let outer = self.names.len();
        self.names.extend(parameters.split(", ").map(String::from));
        let body = if outer > 8 { self.array() } else { self.operation() };
        let body = if gives_pair { format!("({body}, {})", self.array()) } else { body };
        self.names.truncate(outer);
        format!("lambda {parameters}: ({body})")
    }

    fn array(&mut self) -> String {
        let leaf = match (self.below(2), self.names.len()) {
            (0, count @ 1..) => {
                let back = self.below(count);
                return self.names[count - 1 - back].clone();
            }
            _ => LEAVES[self.below(LEAVES.len())].0,
        };
        format!("{leaf}{}", self.one_of("||_shared|_value"))
    }

    fn anything(&mut self) -> String {
        match self.below(7) {
            0 => self.array(),
            1 => format!("({} - 1)", EDGES[self.below(EDGES.len())].wrapping_add(1).max(-i64::MAX)),
            kind => self.one_of([SMALL, SHAPES, WORDS, ODD, ODD][kind - 2]),
        }
    }
}
