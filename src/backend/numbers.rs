//! Arithmetic on the bytes of each type of element.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::protocol::{Element, Reduction};

trait Number<const BYTES: usize>: Copy + PartialOrd {
    fn load(bytes: [u8; BYTES]) -> Self;
    fn store(self) -> [u8; BYTES];
    fn of(value: f64) -> Self;
    fn value(self) -> f64;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($($type:ty),* => |$a:ident, $b:ident| $of:expr, $value:expr, $plus:expr, $times:expr) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Number<{ size_of::<$type>() }> for $type {
            fn load(bytes: [u8; size_of::<$type>()]) -> Self { Self::from_le_bytes(bytes) }
            fn store(self) -> [u8; size_of::<$type>()] { self.to_le_bytes() }
            fn of($a: f64) -> Self { $of }
            fn value(self) -> f64 { let $a = self; $value }
            fn plus(self, $b: Self) -> Self { let $a = self; $plus }
            fn times(self, $b: Self) -> Self { let $a = self; $times }
        }
    )*};
}

numbers!(i8, u8, i16, u16, i32, u32, i64, u64 => |a, b|
    a as Self, a as f64, a.wrapping_add(b), a.wrapping_mul(b));
numbers!(f32, f64 => |a, b| a as Self, a as f64, a + b, a * b);
// Through f32, as the devices round them.
numbers!(f16, bf16 => |a, b| Self::from_f32(a as f32), a.to_f64(), a + b, a * b);

/// Calls the generic `function` with the type that `element` stands for.
macro_rules! for_type {
    ($element:expr, $function:ident $arguments:tt) => {
        match $element {
            Element::Int8 => $function::<i8, 1> $arguments,
            Element::Uint8 => $function::<u8, 1> $arguments,
            Element::Int16 => $function::<i16, 2> $arguments,
            Element::Uint16 => $function::<u16, 2> $arguments,
            Element::Int32 => $function::<i32, 4> $arguments,
            Element::Uint32 => $function::<u32, 4> $arguments,
            Element::Int64 => $function::<i64, 8> $arguments,
            Element::Uint64 => $function::<u64, 8> $arguments,
            Element::Float16 => $function::<f16, 2> $arguments,
            Element::Float32 => $function::<f32, 4> $arguments,
            Element::Float64 => $function::<f64, 8> $arguments,
            Element::Bfloat16 => $function::<bf16, 2> $arguments,
        }
    };
}

impl Element {
    /// Every whole number from zero to this one is stored exactly.
    pub fn exact_up_to(self) -> usize {
        match self {
            Self::Int8 => i8::MAX as usize,
            Self::Uint8 => u8::MAX as usize,
            Self::Bfloat16 => 1 << 8,
            Self::Float16 => 1 << 11,
            Self::Int16 | Self::Uint16 => i16::MAX as usize,
            _ => 1 << 24,
        }
    }

    /// An integer type drops the fraction.
    pub fn encode(self, values: &[f64]) -> Vec<u8> {
        fn encode<T: Number<N>, const N: usize>(values: &[f64]) -> Vec<u8> {
            values.iter().flat_map(|&value| T::of(value).store()).collect()
        }
        for_type!(self, encode(values))
    }

    /// The value of the first element.
    pub fn decode(self, bytes: &[u8]) -> f64 {
        fn decode<T: Number<N>, const N: usize>(bytes: &[u8]) -> f64 {
            bytes.first_chunk().map_or(f64::NAN, |&bytes| T::load(bytes).value())
        }
        for_type!(self, decode(bytes))
    }

    /// Reduces each of `terms` into its place. An average is a sum until it is divided.
    pub fn combine(self, reduction: Reduction, into: &mut [u8], terms: &[u8]) {
        match self {
            Self::Float16 => combine_halves(reduction, into, terms),
            _ => for_type!(self, combine(reduction, into, terms)),
        }
    }

    pub fn divide(self, sums: &mut [u8], members: usize) {
        fn divide<T: Number<N>, const N: usize>(sums: &mut [u8], by: f64) {
            for sum in sums.as_chunks_mut().0 {
                *sum = T::of(T::load(*sum).value() / by).store();
            }
        }
        for_type!(self, divide(sums, members as f64))
    }
}

/// As floats, in batches: a CPU converts those many times faster than single numbers.
fn combine_halves(reduction: Reduction, into: &mut [u8], terms: &[u8]) {
    const BATCH: usize = 256;
    let widen = |bytes: &[u8]| {
        let (mut halves, mut floats) = ([f16::ZERO; BATCH], [0.0; BATCH]);
        halves.iter_mut().zip(bytes.as_chunks().0).for_each(|(half, &it)| *half = f16::load(it));
        halves.convert_to_f32_slice(&mut floats);
        floats.map(f32::store)
    };
    for (into, terms) in into.chunks_mut(2 * BATCH).zip(terms.chunks(2 * BATCH)) {
        let (mut results, mut halves) = (widen(into), [f16::ZERO; BATCH]);
        combine::<f32, 4>(reduction, results.as_flattened_mut(), widen(terms).as_flattened());
        halves.convert_from_f32_slice(&results.map(f32::load));
        into.as_chunks_mut().0.iter_mut().zip(halves).for_each(|(place, it)| *place = it.store());
    }
}

fn combine<T: Number<N>, const N: usize>(reduction: Reduction, into: &mut [u8], terms: &[u8]) {
    // A loop for each reduction, so that each is vectorised.
    fn each<T: Number<N>, const N: usize>(into: &mut [u8], terms: &[u8], f: impl Fn(T, T) -> T) {
        // The release is built for size, which vectorises only loops of a known length.
        const BLOCK: usize = 128;
        let (places, terms) = (into.as_chunks_mut::<N>().0, terms.as_chunks::<N>().0);
        let blocks = places.as_chunks_mut::<BLOCK>().0.iter_mut().zip(terms.as_chunks::<BLOCK>().0);
        let done = blocks.len() * BLOCK;
        for (places, terms) in blocks {
            for at in 0..BLOCK {
                places[at] = f(T::load(places[at]), T::load(terms[at])).store();
            }
        }
        for (place, &term) in places[done..].iter_mut().zip(&terms[done..]) {
            *place = f(T::load(*place), T::load(term)).store();
        }
    }
    match reduction {
        Reduction::Sum | Reduction::Avg => each(into, terms, T::plus),
        Reduction::Prod => each(into, terms, T::times),
        Reduction::Max => each(into, terms, |a: T, b| if a < b { b } else { a }),
        Reduction::Min => each(into, terms, |a: T, b| if b < a { b } else { a }),
    }
}
