/* Each source file of functions has an opener, which adds them to the module and to the arrays'
 * methods and metatable. */
#ifndef GPUFUNC_BINDING_GROUPS_H
#define GPUFUNC_BINDING_GROUPS_H

#include "binding/tables.h"

typedef void GroupOpener(lua_State *L, Tables tables);

GroupOpener adapt_open;
GroupOpener arithmetic_open;
GroupOpener buffers_open;
GroupOpener compile_open;
GroupOpener complex_open;
GroupOpener copies_open;
GroupOpener dlpack_open;
GroupOpener files_open;
GroupOpener grad_open; /* after arithmetic_open */
GroupOpener indexing_open;
GroupOpener kernels_open;
GroupOpener make_open;
GroupOpener mpi_open;
GroupOpener nested_open;
GroupOpener product_open;
GroupOpener profile_open;
GroupOpener random_open;
GroupOpener raw_kernels_open;
GroupOpener reductions_open;
GroupOpener scripted_open;
GroupOpener selection_open;
GroupOpener stencil_open;
GroupOpener strings_open;
GroupOpener views_open;

/* This one must run last, since it records the names of all the module's functions for the
 * compiler. */
GroupOpener function_open;

#endif
