/* Embeds a file's text in the library. Paths are relative to the repository's root, where builds
 * run. */
#ifndef GPUFUNC_BASE_EMBED_H
#define GPUFUNC_BASE_EMBED_H

/* For LuaJIT, the Makefile points this at the lowered copies of the binding's scripts. */
#ifndef EMBED_ROOT
#define EMBED_ROOT ""
#endif

/* Declares `const char name[]`, which ends in a zero byte. */
#define EMBED_TEXT(name, path) \
  __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" \
          ".incbin \"" EMBED_ROOT path "\"\n.byte 0\n.popsection"); \
  extern const char(name)[] __attribute__((visibility("hidden")))

#endif
