// The plain data and the calls by which the glue describes a whole module to the library.
//
// This mirrors src/program/bridge.rs field for field, as Bridge.h does its own namesake. Procedures
// and globals are numbered as they are added.

#pragma once

#include "../Bridge.h"

namespace chordal {

/// A bit for each scratch register.
using ScratchSet = uint64_t;

enum class Binding : uint8_t { Declared, Exported, Local };

struct GlobalInfo {
  Text Name;
  Text Shape;
  Binding Bound;
  bool IsFloat;
  bool Escapes;
};

struct Event {
  enum Kind : uint32_t { Call, TailCall, Barrier, Load, Store } What;
  /// The callee, which may be `NoIndex`, or the global.
  uint32_t Subject = NoIndex;
};

struct Jump {
  uint32_t To;
  float Weight;
  bool Throws;
};

struct Outline {
  uint32_t EventsEnd;
  uint32_t JumpsEnd;
  uint32_t Instructions;
  float Frequency;
  bool Returns;
};

/// Each array has a number for integers and one for floats.
struct Room {
  bool Exists = false;
  uint8_t Arguments[2] = {};
  uint8_t Results[2] = {};
};

struct ProcedureInfo {
  Text Name;
  Binding Bound;
  Linkage Linked;
  bool Escapes;
  Room Spare;
  float Entries;
  uint64_t Signature;
  Slice<Outline> Blocks;
  Slice<Jump> Jumps;
  Slice<Event> Events;
};

struct Needs {
  ScratchSet Scratch;
  uint8_t Saved[2];
};

struct Promoted {
  uint32_t Number;
  /// `NoIndex` if the module does not have it.
  uint32_t Position;
  Text Name;
  Text Shape;
};

struct Hold {
  uint32_t Global;
  bool Takes;
  bool Gives;
};

struct Terms {
  uint32_t Procedure;
  bool HasClobbers;
  ScratchSet Clobbers;
  Slice<Hold> Holds;
  Slice<uint32_t> Spares;
};

/// A module's part of a plan. Valid as long as its `Program`.
struct Duties {
  Slice<Promoted> Globals;
  Slice<Terms> Procedures;
  /// Tells a plan in a file from all others.
  uint64_t PlanId;
};

/// Valid as long as its `Program`.
struct Schedule {
  Slice<uint32_t> Order;
  /// Negative for a procedure that may waive nothing.
  Slice<float> Prices;
};

/// The summary of one module, and what has been worked out from it.
struct Program;

extern "C" {
Program *chordal_program_new(Text Name);
void chordal_program_free(Program *);
void chordal_add_scratch(Program *, Text Name, bool IsFloat);
void chordal_add_global(Program *, const GlobalInfo *);
void chordal_add_procedure(Program *, const ProcedureInfo *);
/// Completes the summary with a digest of the code, if it is to be written or found in a plan.
void chordal_seal_summary(Program *, uint64_t Digest);
void chordal_add_needs(Program *, uint32_t Procedure, Needs);
bool chordal_write_summary(Program *, Text Path, Failure *);
/// Reads the plan at `Path`. If that is empty, plans the module as a program of its own.
bool chordal_find_duties(Program *, Text Path, Duties *, Failure *);
bool chordal_schedule(Program *, Schedule *, Failure *);
}

} // namespace chordal
