/* A program is the IR for one element, with its inputs, parameters and outputs. It is immutable
 * once built, is independent of shapes, layouts and devices, and belongs to one Lua state. */
#ifndef GPUFUNC_COMPILER_IR_PROGRAM_H
#define GPUFUNC_COMPILER_IR_PROGRAM_H

#include "compiler/ir/ir.h"

/* Devices' compilers are forbidden to fuse multiplies and adds. Where the mode allows fusing, the
 * IR already has IR_FMA. */
typedef enum { MATH_DEFAULT, MATH_EXACT, MATH_FAST } MathMode;

/* An array that the program indexes explicitly. A complex array is accessed as its real components,
 * so `dtype` is real and offsets count components. */
typedef struct {
  DType dtype;
  bool written;
} ProgramArray;

enum { MAX_BLOCK_SIZE = 1024, MAX_BLOCK_BYTES = 48 << 10 };

/* A shared array starts as zeros, unless it is scratch. */
typedef struct {
  DType dtype;
  uint32_t length;
  bool is_scratch;
} SharedArray;

/* An element of a cooperative kernel is a block of threads, which all run the program. Its shared
 * arrays are numbered after the program's `arrays`. */
typedef struct {
  uint32_t threads; /* 0 in any other program */
  uint32_t barriers;
  /* If threads might disagree about the next barrier, failures[first_failure + n] reports that for
   * barrier n. */
  bool may_diverge;
  uint32_t first_failure;
  VEC(SharedArray) shared;
} ThreadBlock;

/* Each shared array is aligned for wide accesses. One more such unit serves the barriers. */
enum { SHARED_ALIGNMENT = 16 };
uint64_t shared_bytes_of(const ThreadBlock *block);

typedef struct ProgramPart ProgramPart;
typedef struct Offspring Offspring;

typedef struct Program Program;
struct Program {
  uint64_t id; /* never reused in the process, so it can key a cache */
  int references;
  Arena arena;
  IrFunction ir;
  MathMode math;
  VEC(DType) inputs;  /* IR_INPUT has ir_type_of(dtype); a u64 keeps its bits */
  VEC(IrType) params; /* a call supplies a Scalar for each */
  /* If not 0, the program only adds up its indices, each times a parameter, from this one on. */
  uint32_t first_index_factor;
  VEC(ProgramArray) arrays;
  /* At most one block returns. It returns one value for each output, and two for a complex one.
   * Each has the type ir_type_of(dtype), and is already rounded or wrapped to the dtype. */
  VEC(DType) outputs;
  VEC(const char *) failures; /* "chunk:line: what went wrong"; empty if it cannot fail */
  /* The failures that the interpreter would not have, or would word better. General code takes
   * over. */
  VEC(const char *) shortfalls;
  ThreadBlock block;
  Program *serial; /* see passes/serial.h */
  bool is_serial;
  ProgramPart *parts; /* the parts extracted so far: see passes/part.h */
  Offspring *derived; /* likewise: see gradient/derived.h */
  bool is_translated; /* from a Lua function */
  /* See passes/literals.h. If a program has literals, it has a hash of its form, and perhaps a twin
   * without them. A twin has the whole description. */
  IrRefs literals;
  uint64_t form;
  Program *twin;
  VEC(uint64_t) description;
};

/* A program that another one owns. */
struct Offspring {
  Offspring *next;
  Program *program;
};

/* An output of the whole program, which must be real, and the dtype that the part casts it to. */
typedef struct {
  uint32_t index, dtype;
} PartOutput;

/* A part has the same parameters and arrays as the whole program. */
struct ProgramPart {
  ProgramPart *next;
  Program *program;
  VEC(PartOutput) outputs;
  VEC(uint32_t) inputs; /* for each of the part's inputs, its index in the whole program */
};

/* Returns the shared array that an access refers to, or NULL if it refers to a captured one. */
static inline const SharedArray *program_shared(const Program *program, const IrValue *access) {
  int64_t index = access->imm.i - program->arrays.count;
  return index >= 0 ? &program->block.shared.items[index] : NULL;
}

static inline DType program_accessed_dtype(const Program *program, const IrValue *access) {
  const SharedArray *shared = program_shared(program, access);
  return shared ? shared->dtype : program->arrays.items[access->imm.i].dtype;
}

/* Calls `build` to fill a new program, allocating from its arena. The caller gets one reference. */
Program *program_build(void (*build)(Program *program, void *context), void *context, Error *error);
Program *program_retain(Program *program);
void program_release(Program *program); /* takes NULL too */

/* Emits a check: the element fails with `message` unless `condition` holds. */
void program_check(Program *program, IrRef condition, const char *message);

#endif
