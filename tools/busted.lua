-- Starts busted under the interpreter that runs this file: the `busted` command may pick Lua 5.1.
require("busted.runner")({ standalone = false })
