//! Masks as bits, masks of a vector's first lanes, and stores of the lanes that a mask picks.

use std::sync::LazyLock;

use cranelift_codegen::ir::{self, InstBuilder, types};
use looplift_graph::{DType, MOST_LANES, Node, Value};

use super::{REGISTER_BYTES, integer_lanes};
use crate::emit::{ACCESS, Emitter, WORD};

/// The bytes of the longest mask.
const LONGEST: usize = MOST_LANES * 8;

/// That many bytes of ones, then of zeros. A mask of the first lanes is a window onto it.
static EDGE: [[u8; LONGEST]; 2] = [[0xff; LONGEST], [0; LONGEST]];

/// For lanes of 1, 2, 4 and 8 bytes, and each choice of up to eight of them: the bytes to take so
/// that the chosen lanes come first.
static PICKS: LazyLock<[[[u8; REGISTER_BYTES]; 256]; 4]> = LazyLock::new(|| {
    [1, 2, 4, 8].map(|width| {
        std::array::from_fn(|bits| {
            let lanes = (0..8).filter(|lane| bits >> lane & 1 == 1);
            let mut bytes = lanes.flat_map(|lane| lane * width..(lane + 1) * width);
            [(); REGISTER_BYTES].map(|()| bytes.next().unwrap_or(0))
        })
    })
});

impl Emitter<'_, '_> {
    /// The address of the mask, with lanes of `width` bytes, in which the first `count` are true.
    pub(super) fn first_lanes(&mut self, count: Value, width: usize) -> ir::Value {
        let (count, edge) = (self.get(count), self.word(EDGE[1].as_ptr().addr()));
        let bytes = self.f.ins().ishl_imm_u(count, i64::from(width.ilog2()));
        self.f.ins().isub(edge, bytes)
    }

    /// The word whose bit `k` is lane `k` of a mask.
    pub(in crate::emit) fn bits(&mut self, mask: Value) -> ir::Value {
        let (lanes, own) = (self.lanes(mask), self.width(mask));
        assert!(lanes.is_power_of_two(), "only such masks are counted");
        // Narrowing halves the registers, until the lanes fit one.
        let width = match own.min((REGISTER_BYTES / lanes).max(1)) {
            2 => 1,
            width => width,
        };
        let (per_register, mut word) = (REGISTER_BYTES / width, None);
        for k in 0..self.count(mask, width) {
            let register = self.resized(mask, width, k);
            let register = self.reinterpret(register, integer_lanes(width));
            let bits = self.f.ins().vhigh_bits(types::I32, register);
            let bits = self.f.ins().uextend(WORD, bits);
            word = Some(word.map_or(bits, |low| {
                let high = self.f.ins().ishl_imm_u(bits, (k * per_register) as i64);
                self.f.ins().bor(low, high)
            }));
        }
        self.vectors.forget_resized();
        let word = word.expect("a mask has a register");
        if lanes < per_register { self.f.ins().band_imm_u(word, (1 << lanes) - 1) } else { word }
    }

    /// Stores the chosen lanes of register `k` after those of the registers before.
    pub(super) fn compress(&mut self, node: &Node, k: usize) {
        let (items, dtype) = (node.inputs[1], self.graph.dtype(node.inputs[1]));
        let (width, mut register) = (dtype.size(), self.resized(items, dtype.size(), k));
        if dtype == DType::Bool {
            register = self.f.ins().iabs(register);
        }
        register = self.reinterpret(register, types::I8X16);
        let (per_register, group) = (REGISTER_BYTES / width, (REGISTER_BYTES / width).min(8));
        for first in
            (k * per_register..self.lanes(items).min((k + 1) * per_register)).step_by(group)
        {
            if first > k * per_register {
                register = self.shuffle([register; 2], types::I8X16, |byte| 8 + byte % 8);
            }
            let (mut address, bits) = (self.get(node.inputs[0]), self.get(node.inputs[2]));
            if first > 0 {
                let before = self.f.ins().ishl_imm_u(bits, 64 - first as i64);
                let count = self.f.ins().popcnt(before);
                let bytes = self.f.ins().ishl_imm_u(count, i64::from(width.ilog2()));
                address = self.f.ins().iadd(address, bytes);
            }
            let choice = self.f.ins().rotr_imm_u(bits, (first as i64 - 4) & 63);
            let offset = self.f.ins().band_imm_u(choice, ((1 << group) - 1) << 4);
            let table = self.word(PICKS[width.ilog2() as usize].as_ptr().addr());
            let entry = self.f.ins().iadd(table, offset);
            let picks = self.f.ins().load(types::I8X16, ACCESS, entry, 0);
            let chosen = match self.isa.has_x86_pshufb_lowering() {
                true => self.f.ins().x86_pshufb(register, picks),
                false => self.f.ins().swizzle(register, picks),
            };
            self.f.ins().store(ACCESS, chosen, address, 0);
        }
    }
}
