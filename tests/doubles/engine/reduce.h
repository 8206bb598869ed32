// Element types and their arithmetic.
#pragma once

#include "base.h"

namespace dbl {

enum class Type { I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64 };
enum class Reduction { Sum, Product, Max, Min, Average };  // as both vendors number them

size_t size_of(Type type);
// An average is summed here, and divided once at the end.
void reduce(char* into, const char* other, size_t count, Type type, Reduction reduction);
void divide(char* values, size_t count, Type type, int divisor);

}  // namespace dbl
