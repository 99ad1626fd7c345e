//! Moving lanes: between scalars and registers, and between types of other sizes.

use cranelift_codegen::ir::{self, ConstantData, InstBuilder, condcodes::IntCC, types};
use looplift_graph::{DType, MachineOp, Node, Op, Scalar, Value};
use smallvec::SmallVec;

use super::{REGISTER_BYTES, integer_lanes, register_type};
use crate::emit::{ACCESS, Emitter};

impl Emitter<'_, '_> {
    /// Register `k` of a mask or a vector of integers, with lanes of `width` bytes.
    pub(super) fn resized(&mut self, value: Value, width: usize, k: usize) -> ir::Value {
        let (own, dtype) = (self.width(value), self.graph.dtype(value));
        let first_count = self.first_count(value);
        if own == width && first_count.is_none() {
            return self.register(value, k);
        }
        if let Some(&register) = self.vectors.resized.get(&(value, width, k)) {
            return register;
        }
        let register = if let Some(count) = first_count {
            let known = self.vectors.edges.get(&(value, width)).copied();
            let address = known.unwrap_or_else(|| self.first_lanes(count, width));
            self.vectors.edges.insert((value, width), address);
            self.f.ins().load(integer_lanes(width), ACCESS, address, (k * REGISTER_BYTES) as i32)
        } else if dtype == DType::Bool && self.is_splat(value) {
            let mask = self.register(value, 0);
            self.reinterpret(mask, integer_lanes(width))
        } else if own < width {
            let source = self.resized(value, width / 2, k / 2);
            match (dtype.is_signed() || dtype == DType::Bool, k % 2) {
                (true, 0) => self.f.ins().swiden_low(source),
                (true, _) => self.f.ins().swiden_high(source),
                (false, 0) => self.f.ins().uwiden_low(source),
                (false, _) => self.f.ins().uwiden_high(source),
            }
        } else {
            let last = self.count(value, 2 * width) - 1;
            let [low, high] =
                [2 * k, last.min(2 * k + 1)].map(|k| self.resized(value, 2 * width, k));
            match dtype == DType::Bool && width < 4 {
                true => self.f.ins().snarrow(low, high),
                false => self.shuffle([low, high], integer_lanes(width), |byte| {
                    byte / width * 2 * width + byte % width
                }),
            }
        };
        self.vectors.resized.insert((value, width, k), register);
        register
    }

    /// The register whose every byte is the one at `source(byte)` in the pair.
    pub(super) fn shuffle(
        &mut self,
        pair: [ir::Value; 2],
        ty: ir::Type,
        source: impl Fn(usize) -> usize,
    ) -> ir::Value {
        let bytes: Vec<u8> = (0..REGISTER_BYTES).map(|byte| source(byte) as u8).collect();
        let pattern = self.f.func.dfg.immediates.push(ConstantData::from(bytes));
        let [a, b] = pair.map(|register| self.reinterpret(register, types::I8X16));
        let shuffled = self.f.ins().shuffle(a, b, pattern);
        self.reinterpret(shuffled, ty)
    }

    pub(in crate::emit) fn constant_register(
        &mut self,
        ty: ir::Type,
        item: impl Fn(usize) -> Scalar,
    ) -> ir::Value {
        let width = ty.lane_bits() as usize / 8;
        let lane = |lane| match item(lane) {
            flag if flag.dtype() == DType::Bool => flag.bits().wrapping_neg(),
            number => number.bits(),
        };
        let bytes = (0..REGISTER_BYTES).map(|byte| lane(byte / width).to_le_bytes()[byte % width]);
        let constant = self.f.func.dfg.constants.insert(bytes.collect::<Vec<u8>>().into());
        self.f.ins().vconst(ty, constant)
    }

    /// A register of these scalars, if all but perhaps one were extracted from one or two registers.
    pub(super) fn rearranged(&mut self, ty: ir::Type, scalars: &[Value]) -> Option<ir::Value> {
        let width = ty.lane_bits() as usize / 8;
        let place = |&scalar: &Value| match self.graph.producer(scalar)? {
            Node { op: Op::Machine(MachineOp::Extract(lane)), inputs, .. }
                if self.graph.dtype(scalar) != DType::Bool
                    && self.registers.contains_key(&inputs[0]) =>
            {
                let byte = usize::from(*lane) * width;
                Some(((inputs[0], byte / REGISTER_BYTES), byte % REGISTER_BYTES))
            }
            _ => None,
        };
        let places: SmallVec<[_; 4]> = scalars.iter().map(place).collect();
        let (first, last) = (places.iter().flatten().next()?.0, places.iter().flatten().last()?.0);
        let other = places.iter().position(Option::is_none);
        let is_known =
            |place: &&Option<(_, _)>| place.is_some_and(|(own, _)| own == first || own == last);
        (places.iter().filter(is_known).count() + usize::from(other.is_some()) == places.len())
            .then_some(())?;
        let mut pair = [first, last].map(|(vector, k)| self.register(vector, k));
        // One shuffle takes the other scalar too, where the second register is free for it.
        let joined = other.filter(|_| first == last);
        if let Some(lane) = joined {
            let item = self.get(scalars[lane]);
            pair[1] = self.in_first_lane(ty, item);
        }
        // This way round, floats get a shuffle of their own kind, which is quicker.
        let turn = if ty == types::F64X2 && pair[0] != pair[1] {
            pair.reverse();
            REGISTER_BYTES
        } else {
            0
        };
        let shuffled = self.shuffle(pair, ty, |byte| {
            turn ^ match places[byte / width] {
                Some((own, start)) => {
                    start + byte % width + if own == first { 0 } else { REGISTER_BYTES }
                }
                None => REGISTER_BYTES + byte % width,
            }
        });
        Some(other.filter(|_| joined.is_none()).map_or(shuffled, |lane| {
            let item = self.get(scalars[lane]);
            self.f.ins().insertlane(shuffled, item, lane as u8)
        }))
    }

    /// A register with a scalar in its first lane, and anything in the others.
    pub(super) fn in_first_lane(&mut self, ty: ir::Type, item: ir::Value) -> ir::Value {
        // Cranelift cannot move a lone byte to a vector.
        match ty {
            types::I8X16 => self.f.ins().splat(ty, item),
            _ => self.f.ins().scalar_to_vector(ty, item),
        }
    }

    /// A register whose first `count` lanes are these scalars, and whose others repeat the first.
    pub(super) fn assemble(
        &mut self,
        ty: ir::Type,
        dtype: DType,
        count: usize,
        mut scalar: impl FnMut(&mut Self, usize) -> ir::Value,
    ) -> ir::Value {
        let mut item = |this: &mut Self, lane| match (scalar(this, lane), dtype) {
            (flag, DType::Bool) => this.f.ins().bmask(ty.lane_type(), flag),
            (number, _) => number,
        };
        let first = item(self, 0);
        let register =
            match count == ty.lane_count() as usize && !dtype.is_float() && ty.lane_bits() >= 32 {
                true => self.in_first_lane(ty, first),
                false => self.f.ins().splat(ty, first),
            };
        (1..count).fold(register, |register, lane| {
            let item = item(self, lane);
            self.f.ins().insertlane(register, item, lane as u8)
        })
    }

    pub(super) fn cast_register(
        &mut self,
        source: Value,
        to: DType,
        k: usize,
    ) -> Option<ir::Value> {
        let (from, ty) = (self.graph.dtype(source), register_type(to, to.size()));
        Some(match (from, to) {
            (DType::Bool, _) => {
                let mask = self.resized(source, to.size(), k);
                let mask = self.reinterpret(mask, ty);
                let one = self.constant_register(ty, |_| Scalar::from_int(to, 1));
                self.f.ins().band(mask, one)
            }
            (DType::F32, DType::F64) => {
                let whole = self.register(source, k / 2);
                let half = match k % 2 {
                    0 => whole,
                    _ => self.shuffle([whole; 2], types::F32X4, |byte| 8 + byte % 8),
                };
                self.f.ins().fvpromote_low(half)
            }
            (DType::F64, DType::F32) => {
                let last = self.count(source, 8) - 1;
                let halves = [2 * k, last.min(2 * k + 1)].map(|k| {
                    let wide = self.register(source, k);
                    self.f.ins().fvdemote(wide)
                });
                self.shuffle(halves, ty, |byte| byte / 8 * 16 + byte % 8)
            }
            (
                DType::F32 | DType::F64,
                DType::I32 | DType::I16 | DType::U16 | DType::I8 | DType::U8,
            ) => self.truncated(source, to, k),
            _ if from.is_float() => return None,
            _ if !to.is_float() => self.resized(source, to.size(), k),
            // Only integers that fit 32 signed bits convert in one instruction.
            (DType::U32 | DType::I64 | DType::U64, _) => return None,
            (_, DType::F32) => {
                let integers = self.resized(source, 4, k);
                self.f.ins().fcvt_from_sint(ty, integers)
            }
            _ => {
                let whole = self.resized(source, 4, k / 2);
                let half = match k % 2 {
                    0 => whole,
                    _ => self.shuffle([whole; 2], types::I32X4, |byte| 8 + byte % 8),
                };
                let wide = self.f.ins().swiden_low(half);
                self.f.ins().fcvt_from_sint(ty, wide)
            }
        })
    }

    /// Register `k` of floats as short integers. They saturate at 32 bits, and wrap below that.
    pub(super) fn truncated(&mut self, source: Value, to: DType, k: usize) -> ir::Value {
        if (self.graph.dtype(source), to) == (DType::F32, DType::I32) {
            let floats = self.register(source, k);
            return self.f.ins().fcvt_to_sint_sat(types::I32X4, floats);
        }
        let last = self.count(source, 2 * to.size()) - 1;
        let halves = [2 * k, last.min(2 * k + 1)];
        if to == DType::I32 {
            // Cranelift converts in vectors only what is narrowed beside zeros.
            let halves = halves.map(|k| {
                let floats = self.register(source, k);
                let zeros = self.constant_register(types::I64X2, |_| false.into());
                let wide = self.f.ins().fcvt_to_sint_sat(types::I64X2, floats);
                self.f.ins().snarrow(wide, zeros)
            });
            return self.shuffle(halves, types::I32X4, |byte| byte / 8 * 16 + byte % 8);
        }
        let wider = if to.size() == 2 { DType::I32 } else { DType::I16 };
        let (halves, width) = (halves.map(|k| self.truncated(source, wider, k)), to.size());
        self.shuffle(halves, integer_lanes(width), |byte| byte / width * 2 * width + byte % width)
    }

    /// One lane of a vector.
    pub(in crate::emit) fn lane(&mut self, vector: Value, lane: usize) -> ir::Value {
        let per_register = REGISTER_BYTES / self.width(vector);
        let register = self.register(vector, lane / per_register);
        self.scalar_in(register, lane % per_register, self.graph.dtype(vector))
    }

    pub(super) fn scalar_in(
        &mut self,
        register: ir::Value,
        lane: usize,
        dtype: DType,
    ) -> ir::Value {
        let item = self.f.ins().extractlane(register, lane as u8);
        if dtype == DType::Bool { self.f.ins().icmp_imm_u(IntCC::NotEqual, item, 0) } else { item }
    }
}
