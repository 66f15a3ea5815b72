//! The vector IR: operations on whole registers, in structured blocks.
//!
//! A register has lanes of 32 bits, or wide ones of 64. A scalar is a vector whose lanes are equal,
//! and a boolean is a lane of all ones or all zeros. Only a variable is assigned more than once.

use indexmap::IndexSet;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Value(pub u32);

/// Stands for an operand or a result that an instruction does not have.
pub const NONE: Value = Value(0);
/// The address of the function's working memory, which starts with a [`Header`].
pub const SCRATCH: Value = Value(1);

/// The 32-bit words of the widest register.
pub type Words = [u32; 16];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Vector,
    /// An address or a count, in a general register.
    Word,
    /// A vector, by its place among the function's constants.
    Constant(u32),
    Immediate(i64),
    Scratch,
}

/// What a function and its caller tell each other.
#[repr(C, align(64))]
pub struct Header {
    pub table: *mut *mut u8,
    /// For a tile, its place at each level of its nest. Otherwise the flag that Ctrl-C sets.
    pub context: *const u8,
    /// How many steps a loop that stacks nothing may take.
    pub most_steps: i64,
    /// The number that a failure is about.
    pub detail: i64,
}

/// The most registers that go through a function of the library at once.
pub const MOST_PARTS: usize = 8;
/// The result and the operands of a `Call` each have this many bytes, in turn, after the header.
pub const CALL_BYTES: usize = MOST_PARTS * size_of::<Words>();

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Alu {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// The first if it is less, and otherwise the second.
    Least,
    Most,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Unordered,
    And,
    /// The second without the bits of the first.
    AndNot,
    Or,
    Xor,
    IntAdd,
    IntSubtract,
    /// Of wide lanes, the whole product of their low halves.
    IntMultiply,
    IntEqual,
    IntGreater,
    /// Both give zero for a count past the width.
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    Down,
    Up,
    ToZero,
}

/// One that widens reads the start of its operand, and one that narrows fills the start of its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Conversion {
    F32ToF64,
    F64ToF32,
    I32ToF32,
    I32ToI64,
    F16ToF32,
    F32ToF16,
    /// Unsigned integers of this many bytes to lanes, which are wide if the instruction is.
    Unpack(u8),
    /// The low bytes of each lane.
    Pack(u8),
    UpperHalf,
}

/// On two words. All but `Negative` take them as unsigned.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Test {
    Equal,
    NotEqual,
    Below,
    NotBelow,
    Negative,
    NotNegative,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Op {
    Alu(Alu),
    /// As `Alu`, but where the first operand is NaN it is the result. It needs mask registers.
    UnlessNan(Alu),
    /// `a * b + c`, rounded once.
    MulAdd,
    Sqrt,
    Round(Rounding),
    Convert(Conversion),
    /// The lower halves of two vectors.
    Join,
    /// A mask, if true, if false.
    Select,
    /// A vector, and a constant that says which of its words each word is to be.
    Permute,
    /// Reads or writes a variable, or brings a constant near its users.
    Copy,

    // These take a base, an index and perhaps a value. A number counts bytes.
    Load(u8),
    Broadcast(u8),
    Store(u8),
    /// Stores a whole register around the caches, at an address that is a multiple of its bytes.
    Stream,
    Prefetch,
    LoadByte,
    LoadWord,
    StoreWord,

    AddWords,
    MultiplyWords,
    /// The first wide lane.
    ToWord,
    FromWord,
    /// A word that is zero just if a mask is false throughout.
    Any,

    /// Orders each earlier `Stream` before all later stores.
    Fence,

    Begin(Frequency),
    End,
    /// Goes to the end of the innermost block.
    Leave(Test),
    /// Goes to its beginning.
    Repeat(Test),
    /// Returns the instruction's offset, with the third operand as the detail.
    Fail(Test),
    /// Runs a `Lanes`, given its address and a count.
    Call,
}

/// How often a block runs, for each time that the one around it does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Frequency {
    Rare,
    Once,
    /// A side of the user's branch, which nothing is computed ahead of.
    Side,
    Loop,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub is_wide: bool,
    /// An address is `base + index * scale + offset`.
    pub scale: u8,
    pub offset: i32,
    pub operands: [Value; 3],
    pub out: Value,
}

impl Instruction {
    pub fn new(op: Op, given: &[Value]) -> Self {
        let operands = std::array::from_fn(|at| given.get(at).copied().unwrap_or(NONE));
        Self { op, is_wide: false, scale: 1, offset: 0, operands, out: NONE }
    }
}

/// It takes the address of its scratch, and returns zero unless it fails.
#[derive(Default)]
pub struct Function {
    /// Those of a register: 32 or 64.
    pub bytes: usize,
    pub code: Vec<Instruction>,
    pub kinds: Vec<Kind>,
    pub is_variable: Vec<bool>,
    pub constants: IndexSet<Words, foldhash::fast::RandomState>,
    /// The bytes of scratch that its instructions name.
    pub room: usize,
}

impl Function {
    pub fn kind(&self, value: Value) -> Kind {
        self.kinds[value.0 as usize]
    }
}
