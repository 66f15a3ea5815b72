//! The instructions, each as its form for AVX2 and then for AVX-512.

use iced_x86::Code::{self, *};

use crate::backend::cpu::jit::ir::{Alu, Conversion};

pub type Forms = [Code; 2];

pub const MOVE: Forms = [VEX_Vmovaps_ymm_ymmm256, EVEX_Vmovaps_zmm_k1z_zmmm512];
pub const STORE: Forms = [VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm];
pub const STREAM: Forms = [VEX_Vmovntps_m256_ymm, EVEX_Vmovntps_m512_zmm];
pub const JOIN: Forms =
    [VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8];
pub const PERMUTE: Forms = [VEX_Vpermps_ymm_ymm_ymmm256, EVEX_Vpermps_zmm_k1z_zmm_zmmm512b32];
pub const PERMUTE_FOURS: Forms =
    [VEX_Vpermilps_ymm_ymmm256_imm8, EVEX_Vpermilps_zmm_k1z_zmmm512b32_imm8];
pub const FROM_WORD: Forms = [VEX_Vmovq_xmm_rm64, EVEX_Vmovq_xmm_rm64];
pub const TO_WORD: Forms = [VEX_Vmovq_rm64_xmm, EVEX_Vmovq_rm64_xmm];

// These are for narrow lanes and then for wide ones.
pub const SQRT: [Forms; 2] = [
    [VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er],
    [VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er],
];
pub const ROUND: [Forms; 2] = [
    [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae],
    [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae],
];
/// `x = x * z + y`, `x = y * x + z` and `x = y * z + x`.
pub const MUL_ADD: [[Forms; 2]; 3] = [
    [
        [VEX_Vfmadd132ps_ymm_ymm_ymmm256, EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er],
        [VEX_Vfmadd132pd_ymm_ymm_ymmm256, EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er],
    ],
    [
        [VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er],
        [VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er],
    ],
    [
        [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
        [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
    ],
];

/// Of just this many bytes, if there is one.
pub fn load(bytes: u8) -> Option<Forms> {
    Some(match bytes {
        4 => [VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32],
        8 => [VEX_Vmovq_xmm_xmmm64, EVEX_Vmovq_xmm_xmmm64],
        16 => [VEX_Vmovups_xmm_xmmm128, EVEX_Vmovups_xmm_k1z_xmmm128],
        32 => [VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_ymm_k1z_ymmm256],
        64 => [INVALID, EVEX_Vmovups_zmm_k1z_zmmm512],
        _ => return None,
    })
}

pub fn store(bytes: u8) -> Option<Forms> {
    Some(match bytes {
        4 => [VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm],
        8 => [VEX_Vmovq_xmmm64_xmm, EVEX_Vmovq_xmmm64_xmm],
        16 => [VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_xmmm128_k1z_xmm],
        32 => [VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_ymmm256_k1z_ymm],
        64 => [INVALID, EVEX_Vmovups_zmmm512_k1z_zmm],
        _ => return None,
    })
}

pub fn broadcast(bytes: u8) -> Forms {
    match bytes {
        1 => [VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
        2 => [VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
        4 => [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
        _ => [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
    }
}

/// For narrow lanes and then for wide ones. With AVX-512 a comparison gives a mask register.
#[rustfmt::skip]
pub fn alu(op: Alu) -> [Forms; 2] {
    match op {
        Alu::Add => [
            [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er]],
        Alu::Subtract => [
            [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er]],
        Alu::Multiply => [
            [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er]],
        Alu::Divide => [
            [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er]],
        Alu::Least => [
            [VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
            [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae]],
        Alu::Most => [
            [VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
            [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae]],
        Alu::Equal | Alu::NotEqual | Alu::Less | Alu::LessEqual | Alu::Unordered => [
            [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae],
            [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae]],
        Alu::And => [[VEX_Vandps_ymm_ymm_ymmm256, EVEX_Vandps_zmm_k1z_zmm_zmmm512b32]; 2],
        Alu::AndNot => [[VEX_Vandnps_ymm_ymm_ymmm256, EVEX_Vandnps_zmm_k1z_zmm_zmmm512b32]; 2],
        Alu::Or => [[VEX_Vorps_ymm_ymm_ymmm256, EVEX_Vorps_zmm_k1z_zmm_zmmm512b32]; 2],
        Alu::Xor => [[VEX_Vxorps_ymm_ymm_ymmm256, EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32]; 2],
        Alu::IntAdd => [
            [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
            [VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64]],
        Alu::IntSubtract => [
            [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
            [VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64]],
        Alu::IntMultiply => [
            [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
            [VEX_Vpmuludq_ymm_ymm_ymmm256, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64]],
        Alu::IntEqual => [
            [VEX_Vpcmpeqd_ymm_ymm_ymmm256, EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32],
            [VEX_Vpcmpeqq_ymm_ymm_ymmm256, EVEX_Vpcmpeqq_kr_k1_zmm_zmmm512b64]],
        Alu::IntGreater => [
            [VEX_Vpcmpgtd_ymm_ymm_ymmm256, EVEX_Vpcmpgtd_kr_k1_zmm_zmmm512b32],
            [VEX_Vpcmpgtq_ymm_ymm_ymmm256, EVEX_Vpcmpgtq_kr_k1_zmm_zmmm512b64]],
        Alu::ShiftLeft => [
            [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
            [VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64]],
        Alu::ShiftRight => [
            [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
            [VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64]],
    }
}

/// The immediate of a comparison of floats.
pub fn predicate(op: Alu) -> Option<u8> {
    let all = [Alu::Equal, Alu::Less, Alu::LessEqual, Alu::Unordered, Alu::NotEqual];
    all.iter().position(|&own| own == op).map(|at| at as u8)
}

/// With its immediate, and by how much its result and its operand are shorter than a register.
/// AVX2 has nothing that packs.
#[rustfmt::skip]
pub fn conversion(conversion: Conversion, is_wide: bool) -> (Forms, Option<u8>, [usize; 2]) {
    use Conversion::*;
    match (conversion, is_wide) {
        (F32ToF64, _) => ([VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae], None, [1, 2]),
        (F64ToF32, _) => ([VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er], None, [2, 1]),
        (I32ToF32, _) => ([VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er], None, [1, 1]),
        (I32ToI64, _) => ([VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_zmm_k1z_ymmm256], None, [1, 2]),
        (F16ToF32, _) => ([VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae], None, [1, 2]),
        (F32ToF16, _) => ([VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae], Some(0), [2, 1]),
        (Unpack(1), false) => ([VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128], None, [1, 4]),
        (Unpack(1), true) => ([VEX_Vpmovzxbq_ymm_xmmm32, EVEX_Vpmovzxbq_zmm_k1z_xmmm64], None, [1, 8]),
        (Unpack(_), _) => ([VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256], None, [1, 2]),
        (Pack(1), false) => ([INVALID, EVEX_Vpmovdb_xmmm128_k1z_zmm], None, [4, 1]),
        (Pack(1), true) => ([INVALID, EVEX_Vpmovqb_xmmm64_k1z_zmm], None, [8, 1]),
        (Pack(2), _) => ([INVALID, EVEX_Vpmovdw_ymmm256_k1z_zmm], None, [2, 1]),
        (Pack(_), _) => ([INVALID, EVEX_Vpmovqd_ymmm256_k1z_zmm], None, [2, 1]),
        (UpperHalf, _) => ([VEX_Vextractf128_xmmm128_ymm_imm8, EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8], Some(1), [2, 1]),
    }
}
