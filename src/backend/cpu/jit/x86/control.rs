//! A whole function: its entry and exits, its jumps and calls, and the operations on words.

use std::mem::offset_of;

use iced_x86::{Code, OpKind, Register};

use super::emitter::{Emitter, GENERAL, KEPT, Operand, SCRATCH, SPARE, vector};
use super::opcodes::STREAM;
use super::opcodes::{MOVE, STORE, TO_WORD};
use crate::backend::cpu::jit::allocate::{Home, allocate};
use crate::backend::cpu::jit::ir::{Function, Header, Instruction, Kind, NONE, Op, Test, Value};
use crate::backend::cpu::jit::liveness::{coalesce, drop_unneeded, split};

pub struct Emitted {
    /// They are to lie at a multiple of a register's bytes.
    pub bytes: Vec<u8>,
    pub entry: usize,
    /// The bytes of scratch that it needs.
    pub room: usize,
}

/// It follows the System V convention on every system. `callee` is what a `Call` goes through: it
/// gets the two operands, and the address of the scratch.
pub fn emit(mut function: Function, callee: usize) -> Emitted {
    drop_unneeded(&mut function);
    coalesce(&mut function);
    split(&mut function);
    let vectors = if function.bytes == 64 { 30 } else { 14 };
    let allocation = allocate(&function, [vectors, GENERAL.len() as u8]);
    let is_used = |number: usize| {
        let mut all = function.kinds.iter().zip(&allocation.homes);
        all.any(|(kind, home)| *kind == Kind::Word && *home == Home::Register(number as u8))
    };
    let used = (KEPT..GENERAL.len()).take_while(|&number| is_used(number)).count();
    let mut saved = [&[SCRATCH], &GENERAL[KEPT..KEPT + used]].concat();
    // An odd number of them aligns the stack for a call.
    saved.extend(saved.len().is_multiple_of(2).then_some(SPARE[1]));
    let code = std::mem::take(&mut function.code);
    let (room, bytes) = (allocation.room, function.bytes);
    let mut out = Emitter::new(function, allocation, [vectors, vectors + 1]);

    saved.iter().for_each(|&register| out.raw(Code::Push_r64, &[register.into()]));
    out.bring_word(Register::RDI.into(), SCRATCH);
    // Each open block's beginning, and the jumps to its end.
    let (mut open, mut failures) = (Vec::<(usize, Vec<usize>)>::new(), Vec::new());
    let mut busy_until = [[0; 32]; 2];
    for (at, instruction) in (0..).zip(&code) {
        let &Instruction { op, operands: [a, b, _], out: result, .. } = instruction;
        let is_word = out.function.kind(result) == Kind::Word;
        match op {
            Op::Begin(_) => open.push((out.length, Vec::new())),
            Op::End => {
                let (jumps, end) = (open.pop().expect("blocks nest").1, out.length);
                out.patches.extend(jumps.into_iter().map(|jump| (jump, end)));
            }
            Op::Leave(test) | Op::Repeat(test) | Op::Fail(test) => {
                let jump = out.jump_if(test, a, b);
                match (op, open.last_mut()) {
                    (Op::Leave(_), Some(block)) => block.1.push(jump),
                    (Op::Repeat(_), Some(block)) => out.patches.push((jump, block.0)),
                    _ => failures.push((jump, instruction)),
                }
            }
            Op::Call => out.call(callee, [a, b], busy_until.map(|all| all.map(|end| end > at))),
            Op::Store(bytes) => out.store(instruction, bytes),
            Op::Stream => {
                let (from, address) =
                    (out.register(instruction.operands[2], 0), out.address(instruction));
                out.op(STREAM, &[address, out.whole(from)]);
            }
            Op::Fence => out.raw(Code::Sfence, &[]),
            Op::Prefetch => {
                let address = out.address(instruction);
                out.raw(Code::Prefetcht0_m8, &[address]);
            }
            Op::StoreWord => {
                let address = out.address(instruction);
                out.raw(Code::Lea_r64_m, &[SPARE[0].into(), address]);
                let word = out.word(instruction.operands[2], 1);
                let address = Operand::Memory(SPARE[0], Register::None, 1, 0);
                out.raw(Code::Mov_rm64_r64, &[address, word.into()]);
            }
            _ if is_word => out.compute_word(instruction),
            _ => out.compute(instruction),
        }
        if let (Home::Register(own), true) = (out.home(result), result != NONE) {
            let end = out.allocation.lives[result.0 as usize].end;
            busy_until[usize::from(is_word)][usize::from(own)] = end;
        }
    }

    out.raw(Code::Xor_r32_rm32, &[Register::EAX.into(); 2]);
    let exit = out.length;
    out.raw(Code::VEX_Vzeroupper, &[]);
    saved.iter().rev().for_each(|&register| out.raw(Code::Pop_r64, &[register.into()]));
    out.raw(Code::Retnq, &[]);
    for (jump, instruction) in failures {
        out.patches.push((jump, out.length));
        let detail = out.word(instruction.operands[2], 0).into();
        out.raw(Code::Mov_rm64_r64, &[Operand::scratch(offset_of!(Header, detail)), detail]);
        let code = Operand::Immediate(OpKind::Immediate64, instruction.offset.into());
        out.bring_word(code, Register::RAX);
        let back = out.jump(Code::Jmp_rel32_64);
        out.patches.push((back, exit));
    }
    let has_calls = code.iter().any(|instruction| instruction.op == Op::Call);
    let room = room + if has_calls { (32 + KEPT) * bytes } else { 0 };
    let (bytes, entry) = out.finish();
    Emitted { bytes, entry, room: room.next_multiple_of(64) }
}

impl Emitter {
    /// The second operand of an instruction, with the form that takes it.
    fn second(&mut self, value: Value, [plain, immediate]: [Code; 2]) -> (Code, Operand) {
        match self.word_source(value) {
            Operand::Immediate(_, word) if i32::try_from(word).is_ok() => {
                (immediate, Operand::Immediate(OpKind::Immediate32to64, word))
            }
            Operand::Immediate(..) => (plain, self.word(value, 1).into()),
            operand => (plain, operand),
        }
    }

    fn jump_if(&mut self, test: Test, a: Value, b: Value) -> usize {
        let (first, (code, second)) =
            (self.word(a, 0), self.second(b, [Code::Cmp_r64_rm64, Code::Cmp_rm64_imm32]));
        self.raw(code, &[first.into(), second]);
        self.jump(match test {
            Test::Equal => Code::Je_rel32_64,
            Test::NotEqual => Code::Jne_rel32_64,
            Test::Below => Code::Jb_rel32_64,
            Test::NotBelow => Code::Jae_rel32_64,
            Test::Negative => Code::Js_rel32_64,
            Test::NotNegative => Code::Jns_rel32_64,
        })
    }

    fn compute_word(&mut self, instruction: &Instruction) {
        let &Instruction { op, operands: [mut a, mut b, _], out, .. } = instruction;
        let home = self.word_source(out);
        let mut to = if let Operand::Register(own) = home { own } else { SPARE[0] };
        match op {
            Op::Copy => self.bring_word(self.word_source(a), to),
            Op::LoadWord | Op::LoadByte => {
                let code =
                    if op == Op::LoadWord { Code::Mov_r64_rm64 } else { Code::Movzx_r64_rm8 };
                let address = self.address(instruction);
                self.raw(code, &[to.into(), address]);
            }
            Op::AddWords | Op::MultiplyWords => {
                if self.word_source(b) == to.into() {
                    (a, b) = (b, a);
                }
                self.bring_word(self.word_source(a), to);
                let (code, second) = match op {
                    Op::AddWords => self.second(b, [Code::Add_r64_rm64, Code::Add_rm64_imm32]),
                    _ => self.second(b, [Code::Imul_r64_rm64, Code::Imul_r64_rm64_imm32]),
                };
                let all = [to.into(), to.into(), second];
                self.raw(code, &all[usize::from(code != Code::Imul_r64_rm64_imm32)..]);
            }
            Op::ToWord => {
                let low = vector(self.register(a, 0), 16);
                self.op(TO_WORD, &[to.into(), low]);
            }
            Op::Any => {
                self.any(a);
                to = SPARE[0];
            }
            _ => unreachable!("it gives no word"),
        }
        if home != to.into() {
            self.raw(Code::Mov_rm64_r64, &[home, to.into()]);
        }
    }

    /// `is_busy` says which vector and general registers are to be kept. The operands are immediates.
    fn call(&mut self, callee: usize, operands: [Value; 2], is_busy: [[bool; 32]; 2]) {
        let (room, bytes) = (self.allocation.room, self.function.bytes);
        let slot = |number: usize| Operand::scratch(room + number * bytes);
        let vectors = (0..32).filter(|&own| is_busy[0][own]);
        let words = (0..KEPT).filter(|&own| is_busy[1][own]);
        vectors.clone().for_each(|own| self.op(STORE, &[slot(own), self.whole(own as u8)]));
        for own in words.clone() {
            self.raw(Code::Mov_rm64_r64, &[slot(32 + own), GENERAL[own].into()]);
        }
        let [run, count] = operands.map(|operand| self.word_source(operand));
        let callee = Operand::Immediate(OpKind::Immediate64, callee as i64);
        let arguments = [run, count, SCRATCH.into(), callee];
        let registers = [Register::RDI, Register::RSI, Register::RDX, Register::RAX];
        arguments.into_iter().zip(registers).for_each(|(from, to)| self.bring_word(from, to));
        self.raw(Code::VEX_Vzeroupper, &[]);
        self.raw(Code::Call_rm64, &[Register::RAX.into()]);
        vectors.for_each(|own| self.op(MOVE, &[self.whole(own as u8), slot(own)]));
        words.for_each(|own| self.bring_word(slot(32 + own), GENERAL[own]));
    }
}
