//! Selecting instructions for the operations on vectors.

use iced_x86::{Code, OpKind, Register};

use super::emitter::{Emitter, Operand, SPARE, vector};
use super::opcodes::{self, Forms};
use crate::backend::cpu::jit::allocate::Home;
use crate::backend::cpu::jit::ir::{Alu, Conversion, Instruction, Op, Value};

const MASK: Operand = Operand::Register(Register::K1);

impl Emitter {
    /// For an instruction that gives a vector.
    pub fn compute(&mut self, instruction: &Instruction) {
        let &Instruction { op, is_wide, operands: [a, b, c], out, .. } = instruction;
        let to = if let Home::Register(own) = self.home(out) { own } else { self.spare[0] };
        let (result, wide, bytes) = (self.whole(to), usize::from(is_wide), self.function.bytes);
        let mut from = to;
        match op {
            Op::Copy if matches!(self.home(out), Home::Constant(_)) => {}
            Op::Copy if matches!(self.home(out), Home::Spilled(_)) => from = self.register(a, 0),
            Op::Copy => self.bring(a, to),
            Op::Alu(op) => self.alu(op, is_wide, result, [a, b]),
            Op::UnlessNan(op) => from = self.unless_nan(op, wide, to, [a, b]),
            Op::MulAdd => from = self.mul_add(wide, to, [a, b, c]),
            Op::Select => from = self.select(to, [a, b, c]),
            Op::Sqrt => self.op(opcodes::SQRT[wide], &[result, self.source(a)]),
            Op::Round(mode) => {
                self.op(opcodes::ROUND[wide], &[result, self.source(a), Operand::byte(mode as u8)])
            }
            Op::Convert(conversion) => self.convert(conversion, is_wide, to, a),
            Op::Join => {
                let (low, high) = (self.register(a, 0), vector(self.register(b, 1), bytes / 2));
                self.op(opcodes::JOIN, &[result, self.whole(low), high, Operand::byte(1)])
            }
            Op::Permute => self.permute(result, a, b),
            Op::Broadcast(bytes) => {
                let address = self.address(instruction);
                self.op(opcodes::broadcast(bytes), &[result, address])
            }
            Op::Load(bytes) => self.load(instruction, bytes, to),
            Op::FromWord => {
                let (word, low) = (self.word(a, 0), vector(to, 16));
                self.op(opcodes::FROM_WORD, &[low, word.into()]);
                self.op(opcodes::broadcast(8), &[result, low])
            }
            _ => unreachable!("it gives no vector"),
        }
        self.deliver(from, out);
    }

    fn is_register(&self, value: Value) -> bool {
        matches!(self.home(value), Home::Register(_))
    }

    fn alu(&mut self, op: Alu, is_wide: bool, result: Operand, [mut a, mut b]: [Value; 2]) {
        use Alu::*;
        let commutes = matches!(op, Add | Multiply | Equal | NotEqual | And | Or | Xor)
            || matches!(op, IntAdd | IntMultiply | IntEqual);
        if commutes && !self.is_register(a) {
            (a, b) = (b, a);
        }
        let (forms, predicate) = (opcodes::alu(op)[usize::from(is_wide)], opcodes::predicate(op));
        let to_mask =
            self.has_masks() && (predicate.is_some() || matches!(op, IntEqual | IntGreater));
        let (first, last) = (self.register(a, 0), Operand::byte(predicate.unwrap_or(0)));
        let all = [if to_mask { MASK } else { result }, self.whole(first), self.source(b), last];
        self.op(forms, &all[..3 + usize::from(predicate.is_some())]);
        if to_mask {
            let code =
                if is_wide { Code::EVEX_Vpmovm2q_zmm_kr } else { Code::EVEX_Vpmovm2d_zmm_kr };
            self.raw(code, &[result, MASK]);
        }
    }

    fn unless_nan(&mut self, op: Alu, wide: usize, to: u8, [a, b]: [Value; 2]) -> u8 {
        let to = if self.home(b) == Home::Register(to) { self.spare[0] } else { to };
        self.bring(a, to);
        let (own, equal) = (self.whole(to), opcodes::predicate(Alu::Equal).expect("it compares"));
        self.op(opcodes::alu(Alu::Equal)[wide], &[MASK, own, own, Operand::byte(equal)]);
        self.masked(opcodes::alu(op)[wide][1], &[own, own, self.source(b)], Some(false));
        to
    }

    /// For an instruction that overwrites one of three operands and may read one from memory: their
    /// positions in its order, and its operands. The first is in the register `to`.
    fn arrange(&mut self, to: u8, operands: [Value; 3]) -> ([usize; 3], [Operand; 3]) {
        let find = |wanted: &dyn Fn(Value) -> bool| (0..3).rfind(|&at| wanted(operands[at]));
        let first = find(&|own| self.home(own) == Home::Register(to))
            .or_else(|| find(&|own| !self.is_register(own)))
            .unwrap_or(2);
        let mut order = [first, (first + 1) % 3, (first + 2) % 3];
        if !self.is_register(operands[order[1]]) {
            order.swap(1, 2);
        }
        self.bring(operands[first], to);
        let second = self.register(operands[order[1]], 1);
        (order, [self.whole(to), self.whole(second), self.source(operands[order[2]])])
    }

    fn mul_add(&mut self, wide: usize, to: u8, operands: [Value; 3]) -> u8 {
        let (order, operands) = self.arrange(to, operands);
        let form = if order[1] == 2 { 0 } else { 1 + usize::from(order[0] == 2) };
        self.op(opcodes::MUL_ADD[form][wide], &operands);
        to
    }

    fn select(&mut self, to: u8, [mask, yes, no]: [Value; 3]) -> u8 {
        if self.has_masks() {
            let (order, [x, y, z]) = self.arrange(to, [mask, yes, no]);
            let mut tables = [0u8; 3];
            order.into_iter().zip([0xf0, 0xcc, 0xaa]).for_each(|(at, own)| tables[at] = own);
            let table = Operand::byte(tables[0] & tables[1] | !tables[0] & tables[2]);
            self.raw(Code::EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, &[x, y, z, table]);
            return to;
        }
        let (code, last) = match self.words_of(mask) {
            Some(words) => {
                let bits = (0..8).fold(0, |bits, at| bits | u8::from(words[at] != 0) << at);
                (Code::VEX_Vblendps_ymm_ymm_ymmm256_imm8, Operand::byte(bits))
            }
            None => (Code::VEX_Vblendvps_ymm_ymm_ymmm256_ymm, vector(self.register(mask, 1), 32)),
        };
        let first = self.register(no, 0);
        self.raw(code, &[self.whole(to), self.whole(first), self.source(yes), last]);
        to
    }

    fn convert(&mut self, conversion: Conversion, is_wide: bool, to: u8, value: Value) {
        let (from, bytes) = (self.register(value, 0), self.function.bytes);
        if let (Conversion::Pack(size), false) = (conversion, self.has_masks()) {
            // Each half puts its bytes where they end, and clears the others.
            let (size, width) = (usize::from(size), if is_wide { 8 } else { 4 });
            let byte = |at: usize| {
                let source = at % 16 / size * width + at % size;
                if source / 16 == at / 16 { (source % 16) as u8 } else { 0x80 }
            };
            let word =
                |at: usize| u32::from_le_bytes(std::array::from_fn(|own| byte(4 * at + own)));
            let (picks, high) = (self.constant(std::array::from_fn(word)), self.spare[1]);
            let (whole, low, high) = (self.whole(to), vector(to, 16), vector(high, 16));
            self.raw(Code::VEX_Vpshufb_ymm_ymm_ymmm256, &[whole, self.whole(from), picks]);
            self.raw(Code::VEX_Vextractf128_xmmm128_ymm_imm8, &[high, whole, Operand::byte(1)]);
            return self.raw(Code::VEX_Vpor_xmm_xmm_xmmm128, &[low, low, high]);
        }
        let (forms, immediate, shares) = opcodes::conversion(conversion, is_wide);
        let [result, operand] =
            [(to, shares[0]), (from, shares[1])].map(|own| vector(own.0, bytes / own.1));
        let all = [result, operand, Operand::byte(immediate.unwrap_or(0))];
        self.op(forms, &all[..2 + usize::from(immediate.is_some())]);
    }

    fn permute(&mut self, result: Operand, value: Value, picks: Value) {
        let words = self.words_of(picks).expect("the picks are constant").map(|own| own as usize);
        let follows = |rule: &dyn Fn(usize) -> usize| {
            (0..self.function.bytes / 4).all(|at| words[at] == rule(at))
        };
        let packed = |field: &dyn Fn(usize) -> usize| {
            Operand::byte((0..4).fold(0, |bits, at| bits | (field(at) as u8) << (2 * at)))
        };
        if follows(&|at| at / 4 * 4 + words[at % 4] % 4) {
            self.op(opcodes::PERMUTE_FOURS, &[result, self.source(value), packed(&|at| words[at])]);
        } else if !self.has_masks() && follows(&|at| at ^ 4) {
            let own = vector(self.register(value, 0), 32);
            let code = Code::VEX_Vperm2f128_ymm_ymm_ymmm256_imm8;
            self.raw(code, &[result, own, own, Operand::byte(1)]);
        } else if !self.has_masks() && follows(&|at| words[at & !1] / 2 * 2 + at % 2) {
            let picks = packed(&|at| words[2 * at] / 2);
            self.raw(Code::VEX_Vpermpd_ymm_ymmm256_imm8, &[result, self.source(value), picks]);
        } else {
            let picks = self.register(picks, 1);
            self.op(opcodes::PERMUTE, &[result, self.whole(picks), self.source(value)]);
        }
    }

    /// Gives the first mask register a bit for each of this many bytes.
    fn first_bytes(&mut self, bytes: u8) {
        let bits = (u64::MAX >> (64 - bytes)) as i64;
        self.bring_word(Operand::Immediate(OpKind::Immediate64, bits), SPARE[0]);
        self.raw(Code::VEX_Kmovq_kr_r64, &[MASK, SPARE[0].into()]);
    }

    /// It touches no byte but its own, and clears the rest of the register.
    fn load(&mut self, instruction: &Instruction, bytes: u8, to: u8) {
        let plain: Option<Forms> = opcodes::load(bytes);
        if plain.is_none() && self.has_masks() {
            self.first_bytes(bytes);
        }
        let (address, result) = (self.address(instruction), self.whole(to));
        if let Some(forms) = plain {
            self.op(forms, &[vector(to, bytes.into()), address]);
        } else if self.has_masks() {
            self.masked(Code::EVEX_Vmovdqu8_zmm_k1z_zmmm512, &[result, address], Some(true));
        } else if bytes.is_multiple_of(4) {
            let word = |at: usize| if 4 * at < bytes.into() { u32::MAX } else { 0 };
            let (words, mask) =
                (self.constant(std::array::from_fn(word)), self.whole(self.spare[1]));
            self.op(opcodes::MOVE, &[mask, words]);
            self.raw(Code::VEX_Vmaskmovps_ymm_ymm_m256, &[result, mask, address]);
        } else {
            let low = vector(to, 16);
            self.op(opcodes::alu(Alu::Xor)[0], &[result; 3]);
            for at in 0..bytes {
                let operands = [low, low, address.moved(at.into()), Operand::byte(at)];
                self.raw(Code::VEX_Vpinsrb_xmm_xmm_r32m8_imm8, &operands);
            }
        }
    }

    pub fn store(&mut self, instruction: &Instruction, bytes: u8) {
        let (plain, mut from) = (opcodes::store(bytes), self.register(instruction.operands[2], 0));
        if plain.is_none() && self.has_masks() {
            self.first_bytes(bytes);
        }
        let address = self.address(instruction);
        if let Some(forms) = plain {
            return self.op(forms, &[address, vector(from, bytes.into())]);
        }
        if self.has_masks() {
            let operands = [address, self.whole(from)];
            return self.masked(Code::EVEX_Vmovdqu8_zmmm512_k1z_zmm, &operands, Some(false));
        }
        // In pieces, since a masked store is microcoded on AMD's processors.
        let mut done = bytes & 16;
        if done > 0 {
            self.raw(Code::VEX_Vmovups_xmmm128_xmm, &[address, vector(from, 16)]);
            let operands = [vector(self.spare[1], 16), self.whole(from), Operand::byte(1)];
            self.raw(Code::VEX_Vextractf128_xmmm128_ymm_imm8, &operands);
            from = self.spare[1];
        }
        let pieces = [
            (8, Code::VEX_Vpextrq_rm64_xmm_imm8),
            (4, Code::VEX_Vpextrd_rm32_xmm_imm8),
            (2, Code::VEX_Vpextrw_r32m16_xmm_imm8),
            (1, Code::VEX_Vpextrb_r32m8_xmm_imm8),
        ];
        for (size, code) in pieces.into_iter().filter(|piece| bytes & piece.0 != 0) {
            let (to, low, place) = (address.moved(done.into()), vector(from, 16), done % 16 / size);
            match opcodes::store(size).filter(|_| place == 0) {
                Some(forms) => self.op(forms, &[to, low]),
                None => self.raw(code, &[to, low, Operand::byte(place)]),
            }
            done += size;
        }
    }

    /// Leaves in the first spare word a bit for each word of a mask.
    pub fn any(&mut self, mask: Value) {
        let (own, word) = (self.register(mask, 0), Register::EAX.into());
        if self.has_masks() {
            self.raw(Code::EVEX_Vpmovd2m_kr_zmm, &[MASK, self.whole(own)]);
            self.raw(Code::VEX_Kmovw_r32_kr, &[word, MASK]);
        } else {
            self.raw(Code::VEX_Vmovmskps_r32_ymm, &[word, self.whole(own)]);
        }
    }
}
