#include "reduce.h"

namespace dbl {
namespace {

template <class To, class From>
To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

uint32_t shift_rounding_to_even(uint32_t bits, int by) {
    return (bits + (1u << (by - 1)) - 1 + (bits >> by & 1)) >> by;
}

struct BFloat {
    uint16_t bits;
    BFloat(float value) : bits(std::isnan(value) ? 0x7fc0 : shift_rounding_to_even(same_bits<uint32_t>(value), 16)) {}
    operator float() const { return same_bits<float>(uint32_t(bits) << 16); }
};

// Scaling by 2^112 moves between the two exponent biases, subnormals included.
struct Half {
    uint16_t bits;
    Half(float value) {
        uint32_t magnitude = shift_rounding_to_even(same_bits<uint32_t>(std::fabs(value) * 0x1p-112f), 13);
        bits = std::isnan(value) ? 0x7e00 : std::min(magnitude, 0x7c00u) | std::signbit(value) << 15;
    }
    operator float() const {
        uint32_t magnitude = bits & 0x7fff;
        float value = magnitude < 0x7c00    ? same_bits<float>(magnitude << 13) * 0x1p112f
                      : magnitude == 0x7c00 ? INFINITY
                                            : NAN;
        return bits >> 15 ? -value : value;
    }
};

template <class Visit>
void with_elements(Type type, char* bytes, Visit visit) {
    switch (type) {
        case Type::I8: return visit(reinterpret_cast<int8_t*>(bytes));
        case Type::U8: return visit(reinterpret_cast<uint8_t*>(bytes));
        case Type::I16: return visit(reinterpret_cast<int16_t*>(bytes));
        case Type::U16: return visit(reinterpret_cast<uint16_t*>(bytes));
        case Type::I32: return visit(reinterpret_cast<int32_t*>(bytes));
        case Type::U32: return visit(reinterpret_cast<uint32_t*>(bytes));
        case Type::I64: return visit(reinterpret_cast<int64_t*>(bytes));
        case Type::U64: return visit(reinterpret_cast<uint64_t*>(bytes));
        case Type::F16: return visit(reinterpret_cast<Half*>(bytes));
        case Type::BF16: return visit(reinterpret_cast<BFloat*>(bytes));
        case Type::F32: return visit(reinterpret_cast<float*>(bytes));
        case Type::F64: return visit(reinterpret_cast<double*>(bytes));
    }
}

template <class T>
T combine(T a, T b, Reduction reduction) {
    if (reduction == Reduction::Max) return a < b ? b : a;
    if (reduction == Reduction::Min) return b < a ? b : a;
    return reduction == Reduction::Product ? T(a * b) : T(a + b);
}

}  // namespace

size_t size_of(Type type) {
    size_t size = 0;
    with_elements(type, nullptr, [&](auto* elements) { size = sizeof *elements; });
    return size;
}

void reduce(char* into, const char* other, size_t count, Type type, Reduction reduction) {
    with_elements(type, into, [=](auto* ours) {
        auto* theirs = reinterpret_cast<decltype(ours)>(const_cast<char*>(other));
        for (size_t i = 0; i < count; i++) ours[i] = combine(ours[i], theirs[i], reduction);
    });
}

void divide(char* values, size_t count, Type type, int divisor) {
    with_elements(type, values, [=](auto* elements) {
        for (size_t i = 0; i < count; i++) elements[i] = elements[i] / divisor;
    });
}

}  // namespace dbl
