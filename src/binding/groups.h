/* The groups of functions and methods. Each adds its own to the tables. */
#ifndef GPUFUNC_BINDING_GROUPS_H
#define GPUFUNC_BINDING_GROUPS_H

#include "binding/tables.h"

typedef void GroupOpener(lua_State *L, Tables tables);

GroupOpener adapt_open;
GroupOpener arithmetic_open;
GroupOpener complex_open;
GroupOpener copies_open;
GroupOpener dlpack_open;
GroupOpener files_open;
GroupOpener indexing_open;
GroupOpener kernels_open;
GroupOpener make_open;
GroupOpener nested_open;
GroupOpener random_open;
GroupOpener raw_kernels_open;
GroupOpener reductions_open;
GroupOpener selection_open;
GroupOpener stencil_open;
GroupOpener views_open;

/* The last, since it tells the compiler the names of all that the module has. */
GroupOpener function_open;

#endif
