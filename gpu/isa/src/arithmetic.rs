//! The arithmetic of a vector instruction, in the kinds that the `SQ_INSTS_VALU_*` counters tell apart.

use crate::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// A packed instruction works on two values in each lane.
    Float {
        operation: FloatOperation,
        precision: Precision,
        is_packed: bool,
    },
    Int32,
    Int64,
    Conversion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOperation {
    /// Or a subtraction.
    Add,
    Multiply,
    MultiplyAdd,
    Transcendental,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    F16,
    F32,
    F64,
}

impl Arithmetic {
    /// `None` for moves, bit operations, matrix instructions, and comparisons of floats.
    pub fn of(mnemonic: &str) -> Option<Self> {
        let class = Class::of(mnemonic);
        if class != Class::Vector && class != Class::Transcendental {
            return None;
        }
        let is_packed = mnemonic.starts_with("v_pk_");
        let mut words = mnemonic.split('_').skip(1 + usize::from(is_packed));
        let verb = words.next()?;
        if verb == "cvt" {
            return Some(Self::Conversion);
        }
        // The first type in a name is that of the result, as in `v_mad_u64_u32`.
        let precision = loop {
            match words.next()? {
                "i32" | "u32" => return Some(Self::Int32),
                "i64" | "u64" => return Some(Self::Int64),
                "f16" => break Precision::F16,
                "f32" => break Precision::F32,
                "f64" => break Precision::F64,
                _ => {}
            }
        };
        let operation = match verb {
            _ if class == Class::Transcendental => FloatOperation::Transcendental,
            "add" | "sub" | "subrev" => FloatOperation::Add,
            "mul" => FloatOperation::Multiply,
            _ if verb.starts_with("fma") || verb.starts_with("mad") || verb == "mac" => {
                FloatOperation::MultiplyAdd
            }
            _ => return None,
        };
        Some(Self::Float { operation, precision, is_packed })
    }
}
