// chordal, a fast register allocator for code in SSA form. This file is generated.
//
// Describe a target, build a function, and give both to an allocator. Names mean what they do in
// the Rust library, whose documentation is the contract.
//
// A call that fails changes nothing, and chordal_last_error() says why. Every pointer is null or
// valid: a string ends with a zero, an array has as many items as its count says, and a handle has
// not been freed. Nothing that is passed in is kept. Threads may share a target or a function that
// none of them changes, and each needs an allocator of its own.

#ifndef CHORDAL_H
#define CHORDAL_H

#include <stddef.h>
#include <stdint.h>

// In place of an id or a position: there is none.
#define CHORDAL_NONE 4294967295

// An option: prove each result right before it is handed over.
#define CHORDAL_CHECK 1

// An option: list the registers that are live into each block.
#define CHORDAL_LIVE_INS 2

// An option: save everything with the frame, whatever a function allows.
#define CHORDAL_NO_SHRINK_WRAP 4

// A flag of a function: values may be assigned many times, and chordal makes the SSA form.
#define CHORDAL_VARIABLES 1

// A flag of a function: chordal says which callee-saved registers to save, and where.
#define CHORDAL_WRAP_SAVES 2

// A flag of a function: as CHORDAL_WRAP_SAVES, and it also says where the frame is up.
#define CHORDAL_WRAP_FRAME 4

// A flag of a value: its locations are wanted, for debug info.
#define CHORDAL_WATCHED 1

// A flag of a value: a collector may move what it points to.
#define CHORDAL_REFERENCE 2

// In place of a frequency or a weight: chordal estimates it.
#define CHORDAL_ESTIMATE -1.0

// A flag of an instruction: it may be run again elsewhere, at `remat_cost`.
#define CHORDAL_CAN_REMAT 1

// A flag of an instruction: the use at position `commutes` may trade with the tied one.
#define CHORDAL_CAN_COMMUTE 2

// A flag of an instruction: it has a three-address form, at `untie_cost`.
#define CHORDAL_CAN_UNTIE 4

// A flag of an instruction: it uses the host's part of the frame.
#define CHORDAL_NEEDS_FRAME 8

// A flag of an instruction: a collector may run during it.
#define CHORDAL_SAFEPOINT 16

// A flag of an instruction: it is in one bundle with the instruction before.
#define CHORDAL_BUNDLED 32

// A flag of a group: those of its name in all functions of the module are one.
#define CHORDAL_MODULE_WIDE 1

// A flag of a class: it has no move, spill or reload.
#define CHORDAL_UNCOPYABLE 1

// How a call has ended.
typedef enum ChordalStatus {
  // It has succeeded.
  CHORDAL_OK,
  // An argument is null or out of range, or the call is out of order.
  CHORDAL_MISUSE,
  // The target is not valid.
  CHORDAL_BAD_TARGET,
  // The function is not valid, or its constraints cannot be met.
  CHORDAL_BAD_FUNCTION,
  // A fault in chordal: the checker has rejected its result, or it has panicked.
  CHORDAL_INTERNAL,
} ChordalStatus;

// What a place is.
typedef enum ChordalPlaceKind {
  // The operand of a deleted instruction, or an end that an edit does not have.
  CHORDAL_NOWHERE,
  CHORDAL_IN_REGISTER,
  CHORDAL_IN_SLOT,
} ChordalPlaceKind;

// How an instruction is to be emitted.
typedef enum ChordalForm {
  CHORDAL_AS_WRITTEN,
  // With two uses traded. Places still follow the order in which the operands were given.
  CHORDAL_COMMUTED,
  // In its three-address form.
  CHORDAL_UNTIED,
  // Not at all.
  CHORDAL_DELETED,
} ChordalForm;

// What an edit does.
typedef enum ChordalAction {
  CHORDAL_MOVE,
  CHORDAL_SPILL,
  CHORDAL_RELOAD,
  // Runs the instruction `original` again. If that is a CHORDAL_UNDEF, there is nothing to run.
  CHORDAL_REMAT,
  // Stores the caller's value of a callee-saved register.
  CHORDAL_SAVE,
  CHORDAL_RESTORE,
  // Sets up the frame, and saves `frame_saves`.
  CHORDAL_OPEN_FRAME,
  CHORDAL_CLOSE_FRAME,
} ChordalAction;

// An allocator. It holds only buffers, so reusing one saves time and changes no result.
typedef struct ChordalAllocator ChordalAllocator;

// A function to allocate.
typedef struct ChordalFunction ChordalFunction;

// A machine.
typedef struct ChordalTarget ChordalTarget;

// Where a value is.
typedef struct ChordalPlace {
  enum ChordalPlaceKind kind;
  // The register or the slot.
  uint32_t id;
} ChordalPlace;

// Just before an instruction, even a deleted one, or else in a new block on an edge. The other is
// CHORDAL_NONE.
typedef struct ChordalPoint {
  uint32_t inst;
  uint32_t edge;
} ChordalPoint;

// An inserted instruction. An id that its action has no use for is CHORDAL_NONE.
typedef struct ChordalEdit {
  struct ChordalPoint at;
  enum ChordalAction action;
  // The class in which it copies.
  uint32_t class_id;
  struct ChordalPlace from;
  struct ChordalPlace to;
  uint32_t original;
  // A register for each use of `original`.
  uint32_t inputs[2];
} ChordalEdit;

// The size and the alignment of a slot, in bytes.
typedef struct ChordalShape {
  uint32_t size;
  uint32_t align;
} ChordalShape;

// A register that holds a live value on entering a block.
typedef struct ChordalLiveIn {
  struct ChordalPoint at;
  uint32_t reg;
} ChordalLiveIn;

// Where a watched value is as each instruction from `first` to `last` starts.
typedef struct ChordalLocation {
  uint32_t value;
  struct ChordalPlace place;
  uint32_t first;
  uint32_t last;
} ChordalLocation;

// A place that a collector must update at the safepoint `inst`.
typedef struct ChordalRoot {
  uint32_t inst;
  struct ChordalPlace place;
  uint32_t value;
} ChordalRoot;

// Edits and instructions that issue together. The instructions are CHORDAL_NONE if there are none.
typedef struct ChordalPacket {
  size_t first_edit;
  size_t edit_count;
  uint32_t first_inst;
  uint32_t last_inst;
} ChordalPacket;

// The allocation of one function.
typedef struct ChordalAllocation {
  // One for each operand, in the order in which they were added.
  const struct ChordalPlace *places;
  size_t place_count;
  // One for each instruction.
  const enum ChordalForm *forms;
  size_t form_count;
  // Those before instructions and then those on edges, by id and then in the order of execution.
  const struct ChordalEdit *edits;
  size_t edit_count;
  // The function's homes, and then the slots to make room for.
  const struct ChordalShape *slots;
  size_t slot_count;
  // With wrapped saves, the registers that the host saves as it sets up the frame.
  const uint32_t *frame_saves;
  size_t frame_save_count;
  // Only with CHORDAL_LIVE_INS.
  const struct ChordalLiveIn *live_ins;
  size_t live_in_count;
  const struct ChordalLocation *locations;
  size_t location_count;
  // Sorted by safepoint.
  const struct ChordalRoot *roots;
  size_t root_count;
  const struct ChordalPacket *packets;
  size_t packet_count;
} ChordalAllocation;

// The little that chordal knows of what an instruction does.
typedef uint32_t ChordalKind;

// An instruction, apart from its operands. All zeros is a plain one.
typedef struct ChordalInstruction {
  ChordalKind kind;
  uint32_t flags;
  // The set of registers that it destroys.
  uint32_t clobbers;
  // The set of registers in which the host keeps data of its own up to here.
  uint32_t pinned;
  // On a machine with bundles, the slots in which it can issue, one a bit.
  uint32_t issue_slots;
  uint16_t commutes;
  uint8_t remat_cost;
  uint8_t untie_cost;
  // The name of the function that it calls directly, or null.
  const char *callee;
} ChordalInstruction;

// Whether an operand is read or written, and when.
typedef uint32_t ChordalRole;

// Where an operand may be.
typedef uint32_t ChordalConstraint;

// A value that an instruction reads or writes.
typedef struct ChordalOperand {
  uint32_t value;
  ChordalRole role;
  ChordalConstraint constraint;
  uint32_t argument;
} ChordalOperand;

// Whether code can be put on an edge.
typedef uint32_t ChordalEdgeKind;

// Where an edge leads.
typedef struct ChordalEdge {
  uint32_t block;
  // How often it is taken, relative to the block's other edges; or CHORDAL_ESTIMATE.
  float weight;
  ChordalEdgeKind kind;
  uint32_t clobbers;
} ChordalEdge;

// What callers may learn from a function's code.
typedef uint32_t ChordalLinkage;

// An operand that names a register variable of a group.
typedef struct ChordalBinding {
  uint32_t inst;
  // Its position in the instruction.
  uint32_t operand;
  // All operands that name one variable get the same register. Variables count up from 0.
  uint32_t variable;
} ChordalBinding;

// Why a call has failed. Each position is CHORDAL_NONE unless the fault is there.
typedef struct ChordalError {
  // A sentence without a full stop.
  const char *message;
  // A block.
  uint32_t block;
  // An edge.
  uint32_t edge;
  // An instruction.
  uint32_t inst;
  // A position among the operands of that instruction.
  uint32_t operand;
} ChordalError;

// A sub-register.
typedef struct ChordalPart {
  // The register.
  uint32_t reg;
  // How many bytes of the whole lie below it.
  uint32_t offset;
} ChordalPart;

// A physical register.
typedef struct ChordalRegister {
  const char *name;
  // At least one. Two registers overlap when they share a unit.
  const uint32_t *units;
  size_t unit_count;
  // All its sub-registers, direct or not.
  const struct ChordalPart *parts;
  size_t part_count;
} ChordalRegister;

// Registers that are interchangeable for some purpose.
typedef struct ChordalClass {
  const char *name;
  // The members, most preferred first.
  const uint32_t *regs;
  size_t reg_count;
  // How many bytes a move, spill or reload carries.
  uint32_t size;
  // The alignment of its stack slots.
  uint32_t align;
  // 0 or CHORDAL_UNCOPYABLE.
  uint32_t flags;
} ChordalClass;

// What inserted code costs each time it runs. Only the ratios matter.
typedef struct ChordalCosts {
  uint8_t copy;
  uint8_t load;
  uint8_t store;
  // Reading a foldable operand from its slot.
  uint8_t folded;
  uint8_t jump;
} ChordalCosts;

// What a name is of: one of the next three.
typedef uint32_t ChordalSort;

// Read before any CHORDAL_DEF is written.
#define CHORDAL_USE 0

// Still needed when the definitions and clobbers are written.
#define CHORDAL_LATE_USE 1

// Written after every CHORDAL_USE is read.
#define CHORDAL_DEF 2

// Written while the uses are still needed.
#define CHORDAL_EARLY_DEF 3

// In a register of the class `argument`.
#define CHORDAL_CLASS 0

// In the register `argument`.
#define CHORDAL_FIXED 1

// In a register of the class `argument`, or in a slot at a cost.
#define CHORDAL_FOLDABLE 2

// In any register or slot, at no cost.
#define CHORDAL_ANY 3

// In a slot.
#define CHORDAL_STACK 4

// For a definition: where the use at position `argument` is.
#define CHORDAL_TIED 5

// In the part at byte `argument` of the tuple that the instruction builds or takes apart.
#define CHORDAL_PART 6

// Anything else.
#define CHORDAL_PLAIN 0

// Copies its second operand to its first, and is deleted if they can be one.
#define CHORDAL_COPY 1

// Defines its operand as no value in particular.
#define CHORDAL_UNDEF 2

// Calls a function.
#define CHORDAL_CALL 3

// Calls a function that may return twice.
#define CHORDAL_CALL_TWICE 4

// Leaves the function, by a return or a tail call.
#define CHORDAL_RETURN 5

// The host can put a new block on it.
#define CHORDAL_SPLITTABLE 0

// The host cannot.
#define CHORDAL_UNSPLITTABLE 1

// It is taken when the terminator throws, and destroys the set `clobbers`.
#define CHORDAL_EXCEPTIONAL 2

// Nothing, as with a weak or patchable function. This is the default.
#define CHORDAL_REPLACEABLE 0

// A call that names it runs this very code.
#define CHORDAL_EXACT 1

// As CHORDAL_EXACT, and nothing calls it but the calls of its module that name it.
#define CHORDAL_PRIVATE 2

// A register.
#define CHORDAL_A_REGISTER 0

// A class.
#define CHORDAL_A_CLASS 1

// A set.
#define CHORDAL_A_SET 2

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The version of the library, such as "0.1.0".
const char *chordal_version(void);

// Makes an allocator.
struct ChordalAllocator *chordal_allocator_new(void);

// Frees an allocator, unless it is null.
void chordal_allocator_free(struct ChordalAllocator *allocator);

// Allocates a function. The arrays of the result last until the allocator is next used, or freed.
enum ChordalStatus chordal_allocate_function(struct ChordalAllocator *allocator,
                                             const struct ChordalTarget *target,
                                             const struct ChordalFunction *function,
                                             uint32_t options,
                                             struct ChordalAllocation *allocation);

// Allocates functions that call one another, so that a caller guards only against what its callee
// destroys, and chooses the registers of module-wide groups. `allocations` has room for a result
// for each. Their arrays last until the allocator is next used, or freed.
enum ChordalStatus chordal_allocate_module(struct ChordalAllocator *allocator,
                                           const struct ChordalTarget *target,
                                           const struct ChordalFunction *const *functions,
                                           size_t function_count, uint32_t options,
                                           struct ChordalAllocation *allocations);

// Makes an empty function, to be used again and again.
struct ChordalFunction *chordal_function_new(void);

// Frees a function, unless it is null.
void chordal_function_free(struct ChordalFunction *function);

// Empties the function, and starts another that leaves the set `reserved` alone and preserves the
// set `callee_saved`. Unless `function_flags` say otherwise, the host saves on entry what is
// written.
enum ChordalStatus chordal_function_start(struct ChordalFunction *function, const char *name,
                                          uint32_t reserved, uint32_t callee_saved,
                                          uint32_t function_flags);

// Adds a value. The ids of values, blocks, instructions, edges and homes each count up from 0, so
// the pointer that receives one may be null.
enum ChordalStatus chordal_add_value(struct ChordalFunction *function, uint32_t class_id,
                                     uint32_t value_flags, uint32_t *value);

// Adds a slot that the host owns, and in which these values may be. Homes are the first slots.
enum ChordalStatus chordal_add_home(struct ChordalFunction *function, struct ChordalShape shape,
                                    const uint32_t *values, size_t value_count, uint32_t *slot);

// Starts a block, to which instructions and edges then go. `frequency` is relative to the entry's,
// or is CHORDAL_ESTIMATE.
enum ChordalStatus chordal_add_block(struct ChordalFunction *function, float frequency,
                                     const uint32_t *params, size_t param_count, uint32_t *block);

// Adds an instruction. A null `instruction` is a plain one.
enum ChordalStatus chordal_add_inst(struct ChordalFunction *function,
                                    const struct ChordalInstruction *instruction,
                                    const struct ChordalOperand *operands, size_t operand_count,
                                    uint32_t *inst);

// Adds an edge out of the block's last instruction, with an argument for each parameter of its
// successor.
enum ChordalStatus chordal_add_edge(struct ChordalFunction *function, struct ChordalEdge to,
                                    const uint32_t *args, size_t arg_count, uint32_t *edge);

// Gives the function as a .ra file, for `chordal explain` or a bug report. The text lasts until the
// function is next dumped, or freed.
enum ChordalStatus chordal_function_dump(struct ChordalFunction *function,
                                         const struct ChordalTarget *target, const char **text);

// Says how the function is called within its module. `overhead` is the set that a call to it
// destroys besides what its instructions show, such as a link register.
enum ChordalStatus chordal_set_linkage(struct ChordalFunction *function, ChordalLinkage linkage,
                                       uint32_t overhead);

// Adds a group of instructions that must use the same registers. `regs` has those of its first
// variables, each CHORDAL_NONE if chordal is to choose it, as it does for all the others.
enum ChordalStatus chordal_add_group(struct ChordalFunction *function, const char *name,
                                     uint32_t group_flags, const struct ChordalBinding *bindings,
                                     size_t binding_count, const uint32_t *regs, size_t reg_count);

// Why the last call on this thread failed, of those that did. The message lasts until the next
// fails.
struct ChordalError chordal_last_error(void);

// Describes a machine. The id of a register or a class is its position. `costs` may be null.
enum ChordalStatus chordal_target_new(const char *name, const struct ChordalRegister *registers,
                                      size_t register_count, const struct ChordalClass *classes,
                                      size_t class_count, const struct ChordalCosts *costs,
                                      struct ChordalTarget **target);

// Reads the target of a .ra file, such as "version 1\ntarget x86-64\n", with its sets.
enum ChordalStatus chordal_target_read(const char *text, struct ChordalTarget **target);

// Frees a target, unless it is null.
void chordal_target_free(struct ChordalTarget *target);

// Adds the set of what overlaps `covered`, but for `except` and their parts. Set 0 is always the
// empty one.
enum ChordalStatus chordal_target_add_set(struct ChordalTarget *target, const char *name,
                                          const uint32_t *covered, size_t covered_count,
                                          const uint32_t *except, size_t except_count,
                                          uint32_t *set);

// On a machine with bundles, says in which issue slots inserted code can go, one a bit.
enum ChordalStatus chordal_target_set_issue_slots(struct ChordalTarget *target, uint32_t moves,
                                                  uint32_t spills, uint32_t reloads);

// Finds the id of the first register, class or set of this name.
enum ChordalStatus chordal_target_find(const struct ChordalTarget *target, ChordalSort sort,
                                       const char *name, uint32_t *id);

// The name of a register, which lasts as long as the target; or null if there is none such.
const char *chordal_register_name(const struct ChordalTarget *target, uint32_t reg);

#ifdef __cplusplus
} // extern "C"
#endif // __cplusplus

#endif /* CHORDAL_H */
