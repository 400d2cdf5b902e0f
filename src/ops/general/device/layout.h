/* The memory of the general tier's machine, which the host and the device code share.
 *
 * Memory is an array of cells, and a Ref is the number of one. First comes the image, which the
 * host writes and all elements share: code, and a copy of the Lua values that the call can reach.
 * Each thread also has a heap of its own. An object is a run of cells, and its fields are 32-bit
 * words. */
#ifndef GPUFUNC_OPS_GENERAL_DEVICE_LAYOUT_H
#define GPUFUNC_OPS_GENERAL_DEVICE_LAYOUT_H

typedef u32 Ref;

/* The low byte of a value's tag. An object's tag also holds a serial number, which is its hash, and
 * `bits` is its Ref. A long string's tag holds its length and its hash. A short string has no
 * object: its tag is TAG_SHORT plus its length, and the value's other 15 bytes are the text. */
enum {
  TAG_NIL,
  TAG_FALSE,
  TAG_TRUE,
  TAG_INTEGER,
  TAG_FLOAT,
  TAG_NATIVE,
  TAG_MOVED, /* these two only start objects */
  TAG_UPVALUE,
  TAG_TABLE,
  TAG_CLOSURE,
  TAG_THREAD,
  TAG_LONG = 15,
  TAG_SHORT,
  SHORT_LENGTH = 15,
};

typedef struct {
  u64 tag;
  i64 bits;
} Value;

/* The words of objects. Word 0 is the low half of the object's tag. */
enum {
  /* A table has an array for the keys from 1 to its capacity. Other keys are entries of two cells,
   * in the order of their insertion. Past FEW_ENTRIES, a hash index of 2 * ROOM words follows them.
   * BORDER is the last length that was found. */
  TABLE_ARRAY = 1,
  TABLE_CAPACITY,
  TABLE_METATABLE,
  TABLE_ENTRIES,
  TABLE_COUNT,
  TABLE_ROOM,
  TABLE_BORDER,
  TABLE_CELLS = 2,
  FEW_ENTRIES = 8,

  /* An open upvalue points into a stack, and a closed one to its own second cell. In the image, an
   * upvalue is a table of one value. */
  UPVALUE_CELL = TABLE_ARRAY,
  UPVALUE_INDEX,
  UPVALUE_THREAD, /* 0 once it is closed */
  UPVALUE_NEXT = 6,
  UPVALUE_CELLS = 2,

  CLOSURE_CODE = 1, /* a Function, which its instructions follow */
  CLOSURE_COUNT,
  CLOSURE_UPVALUES,

  STRING_CELLS = 1, /* of the text, which follows and is padded with zeros */

  /* Values grow up from the start of a stack, and Frames down from its end. BASE, TOP and DEPTH are
   * valid while the thread is not running. CLOSING is 1 plus the last index of a <close> value. */
  THREAD_STACK = 1,
  THREAD_SIZE,
  THREAD_OPEN,
  THREAD_BASE,
  THREAD_TOP,
  THREAD_DEPTH,
  THREAD_CLOSING,
  THREAD_STATUS,
  THREAD_RESUMER,
  THREAD_CELLS = 3,
};

/* Operands x and y are byte offsets: of a register, or of a constant in the image. `a` is a
 * register's. Jumps are relative, in cells. A count may be ALL, as in MANY. */
enum {
  CODE_MOVE,        /* R[a] = x */
  CODE_CLEAR,       /* y registers from R[a] */
  CODE_GET_UPVALUE, /* R[a] = upvalue x */
  CODE_SET_UPVALUE, /* upvalue y = x */
  CODE_GET,         /* R[a] = x[y] */
  CODE_GET_FIELD,   /* the same, for a constant short string whose hash is z */
  CODE_GET_GLOBAL,  /* the same, in upvalue x */
  CODE_SELF,        /* the same, after R[a + 1] = x */
  CODE_SET,         /* x[y] = R[a] */
  CODE_SET_FIELD,
  CODE_NEW_TABLE, /* with room for x values and y entries */
  CODE_SET_LIST,  /* R[a][y + i] = R[a + i], for z values */
  CODE_ADD,       /* R[a] = x + y, and so on in the order of Event */
  CODE_SUB,
  CODE_MUL,
  CODE_MOD,
  CODE_POW,
  CODE_DIV,
  CODE_IDIV,
  CODE_BAND,
  CODE_BOR,
  CODE_BXOR,
  CODE_SHL,
  CODE_SHR,
  CODE_UNM,
  CODE_BNOT,
  CODE_SUB_BY_ADDING,
  CODE_EQ, /* jumps by z if the result is the SENSE */
  CODE_LT,
  CODE_LE,
  CODE_CDATA_EQ, /* CODE_EQ, where a number may equal a table that stands for cdata */
  CODE_LENGTH,
  CODE_DOUBLE_ADD, /* LuaJIT's arithmetic, in which an integer only stands for a double */
  CODE_DOUBLE_SUB,
  CODE_DOUBLE_MUL,
  CODE_DOUBLE_MOD,
  CODE_DOUBLE_UNM,
  CODE_CONCAT, /* z registers from R[a] */
  CODE_NOT,
  CODE_TEST,
  CODE_TEST_SET,
  CODE_JUMP,
  CODE_CALL, /* R[a] with z arguments, for y results */
  CODE_TAIL_CALL,
  CODE_RETURN,
  CODE_FOR_START, /* jumps if there is no trip; y is 1 for LuaJIT's loop over doubles */
  CODE_FOR_STEP,
  CODE_EACH_START,
  CODE_EACH_CALL, /* for y results */
  CODE_EACH_TEST,
  CODE_CLOSURE, /* of the Function at x, with the Captures at y */
  CODE_VARARG,
  CODE_CLOSE,
  CODE_TO_BE_CLOSED,
  CODE_TRIP, /* tells ROOT_TRIP of a loop, of a tail call, or of a call of z cells of code */
  CODE_HALT,
  CODE_ENTER, /* never in the image: it repeats a call that was prepared */
  ALL = -1,
  TRIP_OF_LOOP = 0,
  TRIP_OF_TAIL_CALL = -1,
};

enum {
  X_IS_CONSTANT = 1,
  Y_IS_CONSTANT = 2,
  SENSE = 4,
  KEEPS_TOP = 8,      /* the next instruction takes ALL the values that the last one left */
  IN_LIBRARY = 16,    /* the code stands for a C function */
  IN_OTHER_FILE = 32, /* its writes are a module's private affair */
  CATCHES = 64,       /* it is the code of ROOT_CATCH */
  HANDLES = 128,      /* it is the code of xpcall */
};

typedef struct {
  u8 op, flags;
  u16 a;
  u32 x, y;
  i32 z;
} Code;

/* Each instruction is followed by its Site. The Refs are of cells that hold strings, or 0. */
typedef struct {
  u32 line;
  Ref chunk, names[2];
} Site;

enum { CODE_CELLS = 2 };

typedef struct {
  u32 frame_size, parameter_count, upvalue_count;
  u8 is_vararg, is_library;
} Function;

enum { CAPTURES_REGISTER = 1 << 16 }; /* or else an upvalue of the enclosing closure */

/* What a return does with its results. */
enum { RESUME_AFTER, RESUME_STORING, RESUME_TESTING, RESUME_AGAIN };

/* How to return from a call. It starts as nil does, so the collector may take it for a value. The
 * distances lead down from the callee's base, to the caller's and to where the results go. */
typedef struct {
  u8 zero, resume;
  i16 wanted;
  Ref pc;
  u32 to_base, to_slot;
} Frame;

typedef union GF_ALIGNED(16) {
  Value value;
  Code code;
  Site site;
  Function function;
  Frame frame;
  u32 words[4];
  u8 bytes[16];
} Cell;

/* The first cells of the image hold values of the library, in internal/general/. */
/* clang-format off */
#define GENERAL_ROOTS(X) \
  X(INDEX, "index") X(STORE, "store") X(OPERATE, "operate") X(CONCATENATE, "concatenate") \
  X(CALL, "call") X(BAD_FOR, "bad_for") X(MARK, "mark") X(CLOSE, "close") X(TRIP, "trip") \
  X(CATCH, "catch") X(RECOVER, "recover") X(OVERFLOW, "overflow") X(START, "start") \
  X(STRING_METHODS, "string_methods") X(CONTEXT, "context") X(ENTRY, "entry") \
  X(IS_LUAJIT, "is_luajit")

/* The functions that are device code. Each leaves unusual arguments to its fallback in Lua. */
#define GENERAL_NATIVES(X) \
  X(TYPE, "type") X(SELECT, "select") X(NEXT, "next") X(PAIRS, "pairs") X(IPAIRS, "ipairs") \
  X(IPAIRS_STEP, "ipairs_step") X(RAWGET, "rawget") X(RAWSET, "rawset") X(RAWLEN, "rawlen") \
  X(RAWEQUAL, "rawequal") X(METATABLE, "metatable") X(SETMETATABLE, "setmetatable") \
  X(ASSERT, "assert") X(TOSTRING, "tostring") X(TONUMBER, "tonumber") X(INSERT, "insert") \
  X(REMOVE, "remove") X(UNPACK, "unpack") X(CONCAT, "concat") X(SUB, "sub") X(BYTE, "byte") \
  X(CHAR, "char") X(UPPER, "upper") X(LOWER, "lower") X(REVERSE, "reverse") X(FORMAT, "format") \
  X(FIND, "find") X(MATCH, "match") X(SEARCH, "search") X(MATH_TYPE, "math_type") \
  X(FLOOR, "floor") X(CEIL, "ceil") X(ABS, "abs") X(MIN, "min") X(MAX, "max") \
  X(BAND, "band") X(BOR, "bor") X(BXOR, "bxor") X(TOBIT, "tobit") X(LSHIFT, "lshift") \
  X(RSHIFT, "rshift") X(ARSHIFT, "arshift") X(SET_GLOBALS, "set_globals") X(BITS, "bits") \
  X(FROM_BITS, "from_bits") X(CAST, "cast") X(PHILOX, "philox") X(LOAD, "load") X(STORE, "store") \
  X(UPDATE, "update") X(READ, "read") X(WRITE, "write") X(CREATE, "create") X(STATUS, "status") \
  X(RUNNING, "running") X(CONTEXT, "context") X(STATE, "state") X(SET_STATE, "set_state") X(COPY, "copy") \
  X(ADDRESS, "address") X(SITE, "site") X(CALLER, "caller") X(SET_CLOSING, "set_closing") \
  X(THROW, "throw") X(HALT, "halt") X(RESUME, "resume") X(YIELD, "yield") X(LEAVE, "leave")

#define GENERAL_NAMES(X) \
  X(ADD, "__add") X(SUB, "__sub") X(MUL, "__mul") X(MOD, "__mod") X(POW, "__pow") X(DIV, "__div") \
  X(IDIV, "__idiv") X(BAND, "__band") X(BOR, "__bor") X(BXOR, "__bxor") X(SHL, "__shl") \
  X(SHR, "__shr") X(UNM, "__unm") X(BNOT, "__bnot") X(SUB_BY_ADDING, "__sub") X(EQ, "__eq") \
  X(LT, "__lt") X(LE, "__le") X(CDATA_EQ, "__eq") X(LENGTH, "__len") \
  X(DOUBLE_ADD, "__add") X(DOUBLE_SUB, "__sub") X(DOUBLE_MUL, "__mul") X(DOUBLE_MOD, "__mod") \
  X(DOUBLE_UNM, "__unm") X(INDEX, "__index") X(NEWINDEX, "__newindex") \
  X(CALL, "__call") X(PAIRS, "__pairs") X(METATABLE, "__metatable") X(USERDATA, "__userdata") \
  X(NIL, "nil") X(BOOLEAN, "boolean") X(NUMBER, "number") X(STRING, "string") X(TABLE, "table") \
  X(FUNCTION, "function") X(THREAD, "thread") X(INTEGER, "integer") X(FLOAT, "float")
/* clang-format on */

#define ROOT_ENUMERATOR(name, text) ROOT_##name,
#define NATIVE_ENUMERATOR(name, text) NATIVE_##name,
#define NAME_ENUMERATOR(name, text) NAME_##name,

/* The native NATIVE_MATH + op is the IrOp of that number. All those share one fallback. */
enum { GENERAL_NATIVES(NATIVE_ENUMERATOR) NATIVE_MATH };

enum {
  NO_REF,
  GENERAL_ROOTS(ROOT_ENUMERATOR) GENERAL_NAMES(NAME_ENUMERATOR) FIRST_FALLBACK,
  HALTING_CODE = FIRST_FALLBACK + NATIVE_MATH + 1,
  FIXED_CELLS = HALTING_CODE + CODE_CELLS,
};

/* The words that start a heap. Lua reads and sets those up to HOME_LAST_OBJECT as tables, and the
 * later ones as numbers. */
enum {
  HOME_OWN,    /* the library's state for this element */
  HOME_COPIES, /* maps each object of the image that the element has written to its copy */
  HOME_SITES,  /* and to the instruction that first wrote it, unless that is IN_OTHER_FILE */
  HOME_MARKS,  /* and to a table whose keys record how they are used */
  HOME_THREAD,
  HOME_LAST_OBJECT = HOME_THREAD,
  HOME_ELEMENT,
  HOME_WRITES,    /* counts the writes to the image's objects */
  HOME_DETAIL,    /* why a pattern is malformed */
  HOME_THROWN_AT, /* the user's instruction nearest to the last error */
  HOME_FREE,
  HOME_LIMIT,
  HOME_NEED, /* the cells that an allocation lacked */
  HOME_SERIAL,
  HOME_SPACE,       /* the start of the half of the heap that is in use */
  HOME_SCRATCH = 4, /* the number of a cell, in which short strings are made */
  HOME_CELLS,
};

enum { SUSPENDED, RUNNING, NORMAL, DEAD }; /* a THREAD_STATUS */

enum { MARK_READ = 1, MARK_WRITTEN = 2, MARK_READ_FIRST = 4 };

/* The words of a launch. Buffer 0 is the memory, and buffer 1 has a Tally and then a byte for each
 * element, which is set once the element has ended. */
enum {
  WORD_ELEMENTS,
  WORD_THREADS,
  WORD_IMAGE_CELLS,
  WORD_SPACE_CELLS, /* of each half of a heap */
  WORD_SHIFT, /* 2^this heaps are interleaved cell by cell, so that a warp's accesses coalesce */
  WORD_CHUNK, /* elements that a thread takes at a time */
  WORD_WATCH,
};

enum { TALLY_NEXT, TALLY_ENDED, TALLY_FIRST_FULL, TALLY_HALTED, TALLY_WORDS };

GF_INLINE u32 hash_of(Value key) {
  const bool is_object = (u8)((u8)key.tag - TAG_TABLE) < TAG_SHORT - TAG_TABLE;
  const u64 mixed = (key.tag + (is_object ? 0 : (u64)key.bits * 0x9E3779B97F4A7C15U));
  return (u32)((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9U >> 32);
}

/* A long string's hash is made from its cells in turn, starting at 0. */
GF_INLINE u64 hash_more(u64 hash, Value text) {
  hash = (hash ^ text.tag) * 0x9E3779B97F4A7C15U;
  return (hash ^ hash >> 32 ^ (u64)text.bits) * 0xBF58476D1CE4E5B9U;
}

GF_INLINE u64 long_tag(u32 length, u64 hash) {
  return TAG_LONG | (u64)length << 8 | hash >> 40 << 40;
}

GF_INLINE u32 room_for(u32 count) {
  u32 room = 2 * FEW_ENTRIES;
  while (room < count) room *= 2;
  return count <= FEW_ENTRIES ? count : room;
}

GF_INLINE u32 closure_cells(u32 upvalues) {
  return (CLOSURE_UPVALUES + upvalues + 3) / 4;
}

GF_INLINE u32 entry_cells(u32 room) {
  return 2 * room + (room > FEW_ENTRIES ? room / 2 : 0);
}

#endif
