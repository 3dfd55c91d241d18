//! Turns the outline of a function's IR into its summary.

use chordal::module::{Access, Call, Procedure, Room, Surveyor, Visits};
use chordal::{Costs, EdgeKind, Function, Instruction, Kind, Set, Successor, Target};

use super::bridge::{EventKind, ProcedureInfo};
use crate::bridge::{NO_INDEX, Runs, frequency};

/// The buffers for that.
pub struct Outliner {
    /// An outline has no values, so any machine will do.
    target: Target,
    function: Function,
    surveyor: Surveyor,
}

impl Default for Outliner {
    fn default() -> Self {
        let target = Target::new(String::new(), Vec::new(), Vec::new(), Costs::default());
        let target = target.expect("there is nothing to be wrong");
        Self { target, function: Function::default(), surveyor: Surveyor::default() }
    }
}

impl Outliner {
    pub fn summarize(&mut self, info: &ProcedureInfo) -> Procedure {
        let room =
            |bank| Room { arguments: info.room.arguments[bank], results: info.room.results[bank] };
        let mut procedure = Procedure {
            name: info.name.to_str().into(),
            binding: info.binding.into(),
            linkage: info.linkage.into(),
            escapes: info.escapes,
            signature: info.signature,
            entries: frequency(info.entries),
            room: info.room.exists.then(|| [room(0), room(1)]),
            ..Procedure::default()
        };
        if info.blocks.is_empty() {
            return procedure;
        }
        let mut events = Runs::new(&info.events);
        for (block, &Visits { count, is_doomed }) in info.blocks.iter().zip(self.survey(info)) {
            procedure.work += count * block.instructions as f32;
            for event in events.until(block.events_end) {
                let global = event.subject;
                match event.kind {
                    EventKind::Call | EventKind::TailCall => procedure.calls.push(Call {
                        callee: Some(event.subject).filter(|&callee| callee != NO_INDEX),
                        count,
                        is_tail: event.kind == EventKind::TailCall,
                        is_doomed,
                    }),
                    EventKind::Barrier if is_doomed => {}
                    EventKind::Barrier => *procedure.barriers.get_or_insert(0.0) += count,
                    EventKind::Load => {
                        procedure.accesses.push(Access { global, loads: count, stores: None })
                    }
                    EventKind::Store => {
                        procedure.accesses.push(Access { global, loads: 0.0, stores: Some(count) })
                    }
                }
            }
        }
        procedure.tally();
        procedure
    }

    fn survey(&mut self, info: &ProcedureInfo) -> &[Visits] {
        let function = &mut self.function;
        function.clear();
        let (mut events, mut jumps) = (Runs::new(&info.events), Runs::new(&info.jumps));
        for block in info.blocks.iter() {
            function.add_block(frequency(block.frequency));
            let calls = events.until(block.events_end).iter().any(|it| it.kind == EventKind::Call);
            let kinds = [
                calls.then_some(Kind::Call),
                Some(if block.returns { Kind::Return } else { Kind::Plain }),
            ];
            for kind in kinds.into_iter().flatten() {
                function.add_inst(Instruction { kind, ..Instruction::default() }, []);
            }
            for jump in jumps.until(block.jumps_end) {
                let kind = if jump.throws {
                    EdgeKind::Exceptional(Set::EMPTY)
                } else {
                    EdgeKind::Splittable
                };
                function.add_edge(
                    Successor { block: jump.to, kind, weight: frequency(jump.weight) },
                    [],
                );
            }
        }
        self.surveyor.survey(&self.target, function).expect("LLVM has verified the flow graph")
    }
}
