-- A busted output handler: failures in full, each reason for skipping once, and then the counts.
return function()
  local busted = require("busted")
  local handler = require("busted.outputHandlers.base")()

  local function print_failure(failure)
    local message = failure.message
    if type(message) ~= "string" then
      message = require("pl.pretty").write(message)
    end
    print(("FAILED %s\n  %s"):format(failure.name, (message:gsub("\n", "\n  "))))
    if failure.isError and failure.trace and failure.trace.traceback then
      print((failure.trace.traceback:gsub("^%s+", "  "):gsub("%s+$", "")))
    end
  end

  local function print_summary()
    for _, failures in ipairs({ handler.failures, handler.errors }) do
      for _, failure in ipairs(failures) do
        print_failure(failure)
      end
    end
    local printed = {}
    for _, skipped in ipairs(handler.pendings) do
      local reason = tostring(skipped.message or skipped.name)
      if not printed[reason] then
        printed[reason] = true
        print("skipped: " .. reason)
      end
    end
    local failed = handler.failuresCount + handler.errorsCount
    print(("%d passed, %d failed, %d skipped"):format(
      handler.successesCount, failed, handler.pendingsCount))
    io.stdout:flush()
    return nil, true
  end

  busted.subscribe({ "suite", "end" }, print_summary)
  return handler
end
