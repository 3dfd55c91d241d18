// Lua: runs the script beside this file in a fresh interpreter.

#include "workload.h"
#include <lauxlib.h>
#include <lualib.h>

static const char SCRIPT[] = {
#embed "lua.lua"
    , 0};

static int script_sum(lua_State *lua) {
  size_t size;
  const char *text = luaL_checklstring(lua, 1, &size);
  sum_bytes(text, size);
  return 0;
}

static int script_report(lua_State *lua) {
  report(luaL_checkstring(lua, 1));
  return 0;
}

static void run_round(void) {
  static const luaL_Reg libraries[] = {{"_G", luaopen_base},
                                       {"math", luaopen_math},
                                       {"string", luaopen_string},
                                       {"table", luaopen_table},
#ifndef __wasi__
                                       {"coroutine", luaopen_coroutine}
#endif
  };
  lua_State *lua = luaL_newstate();
  REQUIRE(lua);
  for (size_t i = 0; i < COUNT(libraries); i++)
    luaL_requiref(lua, libraries[i].name, libraries[i].func, 1);
  lua_register(lua, "sum", script_sum);
  lua_register(lua, "report", script_report);
  if (luaL_dostring(lua, SCRIPT)) {
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    exit(1);
  }
  lua_close(lua);
}
