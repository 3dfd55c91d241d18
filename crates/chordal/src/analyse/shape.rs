//! Where the operands of a plain step are.
//!
//! Mispredicted branches take half of an allocator's time, and a loop over a step's operands is the
//! worst of them. So every plain step is seen as having three uses and a definition. Its last use is
//! repeated in place of those that it lacks, and the phases make it harmless to see a use again.

/// The most uses that a plain step has.
const USES: usize = 3;

/// Positions among a step's operands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    /// In order. If there are none, the definition's.
    pub(super) uses: [u8; USES],
    /// If there is no definition, the last use's.
    pub(super) def: u8,
    pub has_uses: bool,
    pub has_def: bool,
}

impl Shape {
    /// The shape of `len` operands whose definitions have their bits set in `defs`, if that is plain.
    #[inline]
    pub(super) fn of(len: usize, defs: u32) -> Option<Self> {
        const ALL: [[Option<Shape>; 1 << (USES + 1)]; USES + 2] = {
            let mut all = [[None; _]; _];
            let mut key = 0;
            while key < all.len() * all[0].len() {
                let (len, defs) = (key / all[0].len(), key % all[0].len());
                all[len][defs] = Shape::work_out(len as u8, defs as u32);
                key += 1;
            }
            all
        };
        *const { &ALL }.get(len)?.get(defs as usize)?
    }

    const fn work_out(len: u8, defs: u32) -> Option<Self> {
        let (has_def, def) = (defs != 0, defs.trailing_zeros() as u8);
        if defs.count_ones() > 1 || has_def && def >= len || len as usize > USES + has_def as usize
        {
            return None;
        }
        let count = len - has_def as u8;
        let (mut uses, mut index) = ([0; USES], 0);
        while index < USES as u8 && count > 0 {
            let nth = if index < count { index } else { count - 1 };
            uses[index as usize] = nth + (nth >= def) as u8;
            index += 1;
        }
        Some(Self {
            uses,
            def: if has_def { def } else { uses[USES - 1] },
            has_uses: count > 0,
            has_def,
        })
    }
}
