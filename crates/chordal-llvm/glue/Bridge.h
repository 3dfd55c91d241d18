// The plain data and the calls that cross between the glue and the Rust library.
//
// This mirrors src/bridge/ field for field. The meaning of each field is that of its namesake in
// the `chordal` crate. An `...End` field closes a run, in the array that it names, which starts
// where the previous element's ended.

#pragma once

#include "chordal/Backend.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include <cstdint>
#include <vector>

namespace chordal {

using RegId = uint16_t;
using ClassId = uint16_t;
using SetId = uint32_t;
using ValueId = uint32_t;
using InstId = uint32_t;

constexpr SetId EmptySet = 0;
constexpr uint16_t NoId = UINT16_MAX;
constexpr uint32_t NoIndex = UINT32_MAX;
constexpr uint8_t NotOffered = UINT8_MAX;
constexpr float NoFrequency = -1;

template <typename T> struct Slice {
  const T *Data;
  size_t Size;

  const T *begin() const { return Data; }
  const T *end() const { return Data + Size; }
  const T &operator[](size_t Index) const { return Data[Index]; }
};

template <typename Range> auto slice(const Range &Items) {
  return Slice<std::decay_t<decltype(*Items.data())>>{Items.data(), Items.size()};
}

using Text = Slice<char>;

inline llvm::StringRef str(Text T) { return {T.Data, T.Size}; }

struct Part {
  RegId Reg;
  uint32_t Offset;
};

enum class Role : uint8_t { Use, LateUse, Def, EarlyDef };

/// `Own` stands for the value's whole class, which may not be known yet when an operand is made.
enum class Constraint : uint8_t { Own, Class, Fixed, Foldable, Tied, Part };

struct Operand {
  ValueId Value;
  Role Access;
  Constraint Limit;
  /// The class, register, operand position or offset that `Limit` speaks of.
  uint16_t Argument = 0;
};

enum class Kind : uint8_t { Plain, Copy, Undef, Call, CallTwice, Return };

struct Inst {
  uint32_t OperandsEnd = 0;
  SetId Clobbers = EmptySet;
  SetId Pinned = EmptySet;
  Kind What = Kind::Plain;
  uint8_t Remat = NotOffered;
  uint8_t Commutes = NotOffered;
  uint8_t Untied = NotOffered;
  bool NeedsFrame = false;
};

enum class EdgeKind : uint8_t { Splittable, Unsplittable, Exceptional };

struct Edge {
  uint32_t To;
  uint32_t ArgsEnd;
  float Weight;
  SetId Clobbers;
  EdgeKind What;
};

struct Block {
  uint32_t ParamsEnd;
  uint32_t InstsEnd;
  uint32_t EdgesEnd;
  float Frequency;
};

enum class Linkage : uint8_t { Replaceable, Exact, Internal };

struct Bundle {
  InstId First;
  InstId Last;
};

struct Member {
  enum : uint32_t { Inst, Move, Spill, Reload, Remat } Is;
  /// An instruction or a class.
  uint32_t Index;
};

struct Question {
  Slice<Member> Bundle;
  Member Subject;
  enum : uint8_t { CanLeave, Leave, CanJoin, Join } Asks;
  Exit To;
};

struct Bundling {
  Slice<Bundle> List;
  void *Context;
  /// Null if the function can have no bundles.
  bool (*Answer)(void *Context, const Question *);
};

struct Packet {
  uint32_t EditsBegin, EditsEnd;
  InstId InstsBegin, InstsEnd;
};

/// What a dump says of an instruction.
struct Label {
  Text Mnemonic;
  Text Directory = {};
  Text File = {};
  /// 0 if it has no source.
  uint32_t Line = 0;
};

/// As `chordal::Delayer::delay`, if the order of instructions may change.
struct Delaying {
  void *Glue;
  bool (*Delay)(void *Glue, InstId I, InstId Past);
};

struct Input {
  Text Name;
  SetId Reserved;
  SetId CalleeSaved;
  Saves Saving;
  Slice<ClassId> Classes;
  Slice<Block> Blocks;
  Slice<ValueId> Params;
  Slice<Inst> Insts;
  Slice<Operand> Operands;
  Slice<Edge> Edges;
  Slice<ValueId> Args;
  Slice<ValueId> Watched;
  /// One for each instruction if the function is to be dumped, else none.
  Slice<Label> Labels;
  Linkage Linked;
  SetId Waivable;
  /// Negative if there is no waiver.
  float Price;
  Bundling Bundles = {};
  /// How many registers each class is cut down to, or 0.
  uint32_t MostRegisters = 0;
  Delaying Delays = {};
};

struct Place {
  enum : uint32_t { None, Reg, Slot } In;
  uint32_t Index;
};

enum class Form : uint8_t { AsWritten, Commuted, Untied, Deleted };

struct Point {
  /// An instruction, or else an edge.
  uint32_t Index;
  bool IsEdge;

  bool operator==(Point Other) const { return Index == Other.Index && IsEdge == Other.IsEdge; }
  bool operator!=(Point Other) const { return !(*this == Other); }
};

struct Edit {
  Point At;
  enum : uint16_t { Move, Spill, Reload, Remat, Save, Restore, OpenFrame, CloseFrame } Action;
  ClassId Class;
  /// A register, a slot or, for `Remat`, an instruction.
  uint32_t From;
  uint32_t To;
  /// For `Remat`, a register for each use of the instruction.
  RegId Inputs[2];
};

struct SlotShape {
  uint32_t Size;
  uint32_t Align;
};

struct LiveIn {
  Point At;
  RegId Reg;
};

struct Location {
  ValueId Value;
  Place Where;
  InstId First;
  InstId Last;
};

/// Valid until the next call on the same engine.
struct Output {
  Slice<Place> Places;
  Slice<Form> Forms;
  Slice<Edit> Edits;
  Slice<SlotShape> Slots;
  Slice<RegId> FrameSaves;
  Slice<RegId> Waived;
  Slice<LiveIn> LiveIns;
  Slice<Location> Locations;
  Slice<Packet> Packets;
};

/// Valid until the next call on the same engine.
struct Failure {
  Text Message;
  /// The instruction at fault, or `NoIndex`.
  InstId At;
};

/// The target, the allocator and the dump of one module.
struct Engine;

// Registers and classes are added first, and numbered as they come. The first set completes the
// target. A fault in it is reported by every `chordal_allocate`.
extern "C" {
Engine *chordal_engine_new(Text TargetName, uint8_t Rest, bool Check);
void chordal_engine_free(Engine *);
void chordal_add_register(Engine *, Text Name, Slice<uint32_t> Units, Slice<Part> Parts);
void chordal_add_class(Engine *, Text Name, Slice<RegId> Regs, SlotShape Shape, bool IsShort);
SetId chordal_add_set(Engine *, Text Name, Slice<RegId> Regs, Slice<RegId> Except);
bool chordal_allocate(Engine *, const Input *, Output *, Failure *);
/// The order that the last function was put in, even if it was then refused. Empty if unchanged.
void chordal_order(Engine *, Slice<InstId> *);
/// As `Allocator::trim`.
bool chordal_trim(Engine *);
bool chordal_write_dump(Engine *, Text Directory, Text ModuleName, Failure *);
}

} // namespace chordal
