// Instructions that C++ reaches only through a builtin or inline assembly, against their
// definitions written out for the CPU.
#include "differential.h"

#define AMDGCN(name) __builtin_amdgcn_##name

// One instruction, with its result in %0 and a, b and c in %1 to %3. `file` is "v" or "s".
#define RUN(R, file, text, a, b, c)                                                                \
  ({                                                                                               \
    R result = R(kOld);                                                                            \
    asm volatile(text : "+&" file(result) : file(a), file(b), file(c) : "vcc", "scc");             \
    result;                                                                                        \
  })
#define VECTOR(R, T, text, ...) EQUAL(R, T, T, T, RUN(R, "v", text, a, b, c), __VA_ARGS__)

// The scalar unit sees one lane at a time. %1 is 64 bits wide, and %2 and %3 are 32.
#define SCALAR(R, text, ...)                                                                       \
  EQUAL(R, u64, u32, u32, ({                                                                       \
          R own = 0;                                                                               \
          for (unsigned lane = 0; lane < kWave; ++lane) {                                          \
            const R value =                                                                        \
                RUN(R, "s", text, of_lane(a, lane), of_lane(b, lane), of_lane(c, lane));           \
            own = lane == THREAD_ID ? value : own;                                                 \
          }                                                                                        \
          own;                                                                                     \
        }),                                                                                        \
        __VA_ARGS__)

// What RUN leaves in the bits that an instruction preserves.
constexpr u32 kOld = 0x12345678;

__device__ u32 of_lane(u32 value, unsigned lane) { return AMDGCN(readlane)(value, lane); }
__device__ u64 of_lane(u64 value, unsigned lane) {
  return u64{of_lane(u32(value >> 32), lane)} << 32 | of_lane(u32(value), lane);
}

template <class T> i64 clamped(i64 value) {
  const i64 least = std::is_signed_v<T> ? -(i64{1} << (8 * sizeof(T) - 1)) : 0;
  const i64 most = least + (i64{1} << 8 * sizeof(T)) - 1;
  return value < least ? least : value > most ? most : value;
}

static i64 field(u64 value, u32 low, u32 width, bool is_signed) {
  const u64 top = value >> low << (64 - width);
  return is_signed ? i64(top) >> (64 - width) : i64(top >> (64 - width));
}

template <class Term> i64 sum_of_pairs(u32 a, u32 b, u32 width, bool is_signed, Term term) {
  i64 sum = 0;
  for (u32 low = 0; low < 32; low += width)
    sum += term(field(a, low, width, is_signed), field(b, low, width, is_signed), low);
  return sum;
}

static i64 dot(u32 a, u32 b, u32 width, bool is_signed) {
  return sum_of_pairs(a, b, width, is_signed, [](i64 x, i64 y, u32) { return x * y; });
}

static i64 distance(u32 a, u32 b, u32 width, bool masked = false) {
  return sum_of_pairs(a, b, width, false,
                      [=](i64 x, i64 y, u32) { return masked && y == 0 ? 0 : llabs(x - y); });
}

static u32 halves(u32 low, u32 high) { return (low & 0xffff) | high << 16; }

static u32 permuted(u64 bytes, u32 selectors) {
  return sum_of_pairs(selectors, 0, 8, false, [=](i64 selector, i64, u32 low) {
    const i64 sign = selector < 12    ? field(bytes, selector % 4 * 16 + 15, 1, true)
                     : selector == 12 ? 0
                                      : -1;
    return ((selector < 8 ? field(bytes, selector * 8, 8, false) : sign) & 0xff) << low;
  });
}

static u16 toward_zero(f32 value) {
  const f16 near = f16(value);
  return as<u16>(near) - (__builtin_fabsf(near) > __builtin_fabsf(value) ? 1 : 0);
}

// Moderate values, in which no denormal mode or overflow plays a part.
BOTH f32 tame(u32 bits) { return f32(i16(bits)) / 64; }
static f32 unit(f32 value, f32 least) { return __builtin_fminf(__builtin_fmaxf(value, least), 1); }

using i16x2 = Vector<i16, 2>;
using u16x2 = Vector<u16, 2>;
using f16x2 = Vector<f16, 2>;

BOTH f16x2 tame_pair(u32 bits) { return {f16(i8(bits)), f16(i8(bits >> 8))}; }

static void bytes_and_dots() {
  EQUAL(u32, u32, u32, u32, AMDGCN(perm)(a, b, c & 0x0f0f0f0f),
        permuted(u64{a} << 32 | b, c & 0x0f0f0f0f));
  EQUAL(u32, u32, u32, u32, AMDGCN(alignbyte)(a, b, c), (u64{a} << 32 | b) >> (c % 4 * 8));
  EQUAL(u32, u32, u32, u32, AMDGCN(sbfe)(a, b % 16, c % 16 + 1),
        field(a, b % 16, c % 16 + 1, true));
  EQUAL(u32, u32, u32, u32, AMDGCN(sad_u8)(a, b, c), distance(a, b, 8) + c);
  EQUAL(u32, u32, u32, u32, AMDGCN(sad_hi_u8)(a, b, c), (distance(a, b, 8) << 16) + c);
  EQUAL(u32, u32, u32, u32, AMDGCN(sad_u16)(a, b, c), distance(a, b, 16) + c);
  EQUAL(u32, u32, u32, u32, AMDGCN(msad_u8)(a, b, c), distance(a, b, 8, true) + c);
  EQUAL(u16, u64, u32, u64, AMDGCN(qsad_pk_u16_u8)(a, b, c) >> 32,
        distance(a >> 16, b, 8) + (c >> 32));
  EQUAL(u32, u32, u32, u32, AMDGCN(lerp)(a, b, c),
        sum_of_pairs(a, b, 8, false,
                     [=](i64 x, i64 y, u32 low) { return (x + y + (c >> low & 1)) / 2 << low; }));
  EQUAL(i32, u32, u32, i32, AMDGCN(sdot2)(as<i16x2>(a), as<i16x2>(b), c, true),
        clamped<i32>(dot(a, b, 16, true) + c));
  EQUAL(u32, u32, u32, u32, AMDGCN(udot2)(as<u16x2>(a), as<u16x2>(b), c, true),
        clamped<u32>(dot(a, b, 16, false) + c));
  EQUAL(i32, u32, u32, i32, AMDGCN(sdot4)(a, b, c, false), dot(a, b, 8, true) + c);
  EQUAL(u32, u32, u32, u32, AMDGCN(udot4)(a, b, c, false), dot(a, b, 8, false) + c);
  EQUAL(i32, u32, u32, i32, AMDGCN(sdot8)(a, b, c, false), dot(a, b, 4, true) + c);
  EQUAL(u32, u32, u32, u32, AMDGCN(udot8)(a, b, c, false), dot(a, b, 4, false) + c);
  EQUAL(f32, u32, u32, i8, AMDGCN(fdot2)(tame_pair(a), tame_pair(b), c, false),
        dot(u16(a), u16(b), 8, true) + c);
  EQUAL(f32, u32, u32, i8, AMDGCN(fdot2)(tame_pair(a), -tame_pair(b), c, true),
        unit(c - dot(u16(a), u16(b), 8, true), 0));
}

static void floats() {
  EQUAL(f32, u32, u32, u32, AMDGCN(fmed3f)(tame(a), tame(b), tame(c)),
        tame(a) + tame(b) + tame(c) - __builtin_fmaxf(tame(a), __builtin_fmaxf(tame(b), tame(c))) -
            __builtin_fminf(tame(a), __builtin_fminf(tame(b), tame(c))));
  EQUAL(f32, u32, u32, u32, AMDGCN(fractf)(tame(a)), tame(a) - __builtin_floorf(tame(a)));
  EQUAL(f64, f64, u32, u32, AMDGCN(fract)(a),
        a - a == 0 ? __builtin_fmin(a - __builtin_floor(a), 0x1.fffffffffffffp-1) : a - a);
  WITHIN(1, f32, u32, u32, u32, AMDGCN(rsqf)(tame(a)), 1 / __builtin_sqrt(tame(a)));
  EQUAL(f32, u32, u32, u32, AMDGCN(cubema)(tame(a), 0, 0) + AMDGCN(cubeid)(0, tame(b | 1), 0),
        2 * tame(a) + (tame(b | 1) < 0 ? 3 : 2));
  // The first two segments of 2/pi hold more of it than a double does.
  EQUAL(f64, u32, u32, u32, AMDGCN(trig_preop)(f64(a), 0) + AMDGCN(trig_preop)(f64(a), 1),
        0.63661977236758134308);
  EQUAL(f16x2, f32, f32, u32, as<f16x2>(AMDGCN(cvt_pkrtz)(a, b)),
        as<f16x2>(halves(toward_zero(a), toward_zero(b))));
  EQUAL(u32, i32, i32, u32, as<u32>(AMDGCN(cvt_pk_i16)(a, b)),
        halves(clamped<i16>(a), clamped<i16>(b)));
  EQUAL(u32, u32, u32, u32, as<u32>(AMDGCN(cvt_pk_u16)(a, b)),
        halves(clamped<u16>(a), clamped<u16>(b)));
  EQUAL(u32, u32, u32, u32, as<u32>(AMDGCN(cvt_pknorm_i16)(tame(a) / 256, 1)),
        halves(__builtin_lrint(unit(tame(a) / 256, -1) * 32767.0), 32767));
  EQUAL(u32, i16, u32, u32, AMDGCN(cvt_pk_u8_f32)(a, 2, c),
        (c & 0xff00ffff) | clamped<u8>(a) << 16);
  VECTOR(f32, f32, "v_mul_f32_e64 %0, -|%1|, %2 clamp", unit(-__builtin_fabsf(a) * b, 0) + 0);
  VECTOR(f32, u32, "v_cvt_off_f32_i4 %0, %1", f32(field(a, 0, 4, true)) / 16);
  VECTOR(f32, f32, "v_mul_legacy_f32 %0, %1, %2", a == 0 || b == 0 ? 0 : a * b);
}

static void modifiers() {
  VECTOR(u32, u32,
         "v_add_u32_sdwa %0, sext(%1), %2 dst_sel:BYTE_2 dst_unused:UNUSED_SEXT src0_sel:BYTE_1 "
         "src1_sel:WORD_1",
         u32(i8((a >> 8) + (b >> 16))) << 16);
  VECTOR(u32, u32,
         "v_xor_b32_sdwa %0, %1, %2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3 "
         "src1_sel:DWORD",
         (kOld & 0xffff00ff) | u8(a >> 24 ^ b) << 8);
  VECTOR(u32, u32, "v_add_u16 %0, %1, %2", u16(a + b));
  VECTOR(u32, u32, "v_mad_u16 %0, %1, %2, %3 op_sel:[1,0,1,1]",
         halves(kOld, (a >> 16) * b + (c >> 16)));
  VECTOR(u32, u32, "v_max3_i16 %0, %1, %2, %2", halves(i16(a) > i16(b) ? a : b, kOld >> 16));
  VECTOR(u32, u32, "v_mad_i32_i16 %0, %1, %2, %3 op_sel:[0,1,0,0]", i16(a) * i16(b >> 16) + c);
  VECTOR(u32, u32, "v_pk_mad_i16 %0, %1, %2, %3 op_sel:[1,0,0] op_sel_hi:[0,1,0] clamp",
         halves(clamped<i16>(i16(a >> 16) * i16(b) + i16(c)),
                clamped<i16>(i16(a) * i16(b >> 16) + i16(c))));
  VECTOR(u32, u32, "v_mad_i32_i24 %0, %1, %2, %3 clamp",
         clamped<i32>(field(a, 0, 24, true) * field(b, 0, 24, true) + i32(c)));
  VECTOR(u32, u32, "v_sat_pk_u8_i16 %0, %1", clamped<u8>(i16(a)) | clamped<u8>(i16(a >> 16)) << 8);
  VECTOR(u32, u32, "v_cmpx_lt_u32 %1, %2\n v_mov_b32 %0, %3\n s_mov_b64 exec, -1",
         a < b ? c : kOld);
}

static void scalars() {
// Unoptimised, clang cannot keep the operands in scalar registers.
#ifdef __OPTIMIZE__
  SCALAR(u32, "s_absdiff_i32 %0, %2, %3", llabs(i32(b - c)));
  SCALAR(u32, "s_lshl3_add_u32 %0, %2, %3\n s_addc_u32 %0, %0, 0",
         (b << 3) + c + (u64{b} * 8 + c > ~0U ? 1 : 0));
  SCALAR(u32, "s_sub_i32 %0, %2, %3\n s_cselect_b32 %0, 1, 0", i64{i32(b)} - i32(c) != i32(b - c));
  SCALAR(u32, "s_cmpk_lt_u32 %2, 0x8000\n s_cmovk_i32 %0, 0x8001\n s_mulk_i32 %0, -3",
         (b < 0x8000 ? 0xffff8001 : kOld) * -3);
  SCALAR(u32, "s_bcnt0_i32_b64 %0, %1", 64 - __builtin_popcountll(a));
  SCALAR(u32, "s_ff0_i32_b64 %0, %1", __builtin_ctzg(~a, -1));
  SCALAR(u32, "s_flbit_i32_i64 %0, %1", a + 1 < 2 ? -1 : __builtin_clrsbll(a) + 1);
  SCALAR(u64, "s_bfe_i64 %0, %1, 0x230007", field(a, 7, 35, true));
  SCALAR(u64, "s_bfm_b64 %0, %2, %3", ((u64{1} << b % 64) - 1) << c % 64);
  SCALAR(u64, "s_bitset1_b64 %0, %2\n s_bitset0_b64 %0, %3",
         (kOld | u64{1} << b % 64) & ~(u64{1} << c % 64));
  SCALAR(u64, "s_wqm_b64 %0, %1", ((a | a >> 1 | a >> 2 | a >> 3) & 0x1111111111111111) * 15);
  SCALAR(u64, "s_andn1_saveexec_b64 vcc, %1\n s_mov_b64 %0, exec\n s_mov_b64 exec, vcc", ~a);
#endif
}

int main() {
  bytes_and_dots();
  floats();
  modifiers();
  scalars();
  return verdict("intrinsics");
}
