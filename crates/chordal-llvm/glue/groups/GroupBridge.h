// What crosses to the library about groups. This mirrors src/groups.rs.

#pragma once

#include "../Bridge.h"

namespace chordal {

/// An operand that names a register variable.
struct GroupBinding {
  Text Group;
  uint32_t Position;
  InstId At;
  uint32_t Operand;
  /// The variable's register, if that is settled.
  RegId Given = NoId;
  bool IsModuleWide = false;
};

/// A member in a conflict. Sketches are numbered as they come.
struct Culprit {
  uint32_t Sketch;
  InstId At;
};

extern "C" {
/// Gives groups to the next sketch, or else to all that is allocated until the next call.
void chordal_bind(Engine *, Slice<GroupBinding>);
void chordal_add_sketch(Engine *, const Input *, float Calls);
bool chordal_choose_registers(Engine *, Failure *);
/// `NoId` if no sketch has an operand there.
RegId chordal_chosen_register(Engine *, Text Group, uint32_t Position);
void chordal_culprits(Engine *, Slice<Culprit> *);
}

/// The members that the last failure speaks of, if any.
inline Slice<Culprit> culpritsOf(Engine &Library) {
  Slice<Culprit> All;
  chordal_culprits(&Library, &All);
  return All;
}

} // namespace chordal
