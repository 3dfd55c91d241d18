//! Where the operands of a plain step are.
//!
//! Mispredicted branches take much of an allocator's time, and a loop over a step's operands is the
//! worst of them. So every plain step is seen as having three uses and a definition. Its last use is
//! repeated in place of those that it lacks, and the phases make it harmless to see a use again.

/// The most uses that a plain step has.
const USES: usize = 3;

/// Positions among a step's operands.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(crate) struct Shape {
    /// In order. If there are none, the definition's.
    pub(super) uses: [u8; USES],
    /// If there is no definition, the last use's.
    pub(super) def: u8,
    pub has_uses: bool,
    pub has_def: bool,
    /// The operands are few enough for a plain step. Otherwise the rest means nothing.
    pub(super) fits: bool,
}

impl Shape {
    /// The shape of `len` operands whose definitions have their bits set in `defs`.
    #[inline]
    pub(super) fn of(len: usize, defs: u32) -> Self {
        const MASKS: usize = 1 << (USES + 1);
        static ALL: [[Shape; MASKS]; USES + 3] = {
            let (mut all, mut key) = ([[Shape::work_out(0, 0); _]; _], 0);
            while key < all.len() * MASKS {
                all[key / MASKS][key % MASKS] = Shape::work_out(key / MASKS, key % MASKS);
                key += 1;
            }
            all
        };
        ALL[len.min(USES + 2)][defs as usize % MASKS]
    }

    const fn work_out(len: usize, defs: usize) -> Self {
        let (has_def, def) = (defs != 0, defs.trailing_zeros() as usize);
        let count = len.saturating_sub(has_def as usize);
        let (mut uses, mut index) = ([0; USES], 0);
        while index < USES && count > 0 {
            let nth = if index < count { index } else { count - 1 };
            uses[index] = nth as u8 + (nth >= def) as u8;
            index += 1;
        }
        let def = if has_def { def as u8 } else { uses[USES - 1] };
        Self {
            uses,
            def,
            has_uses: count > 0,
            has_def,
            fits: count <= USES && defs.count_ones() <= 1,
        }
    }
}
