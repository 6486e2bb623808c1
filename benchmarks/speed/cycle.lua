-- For wrk, with one thread: `-- BODIES SECONDS`. Posts the file's lines in turn, then waits for the last answers and
-- prints "drained", so that a subject has done no work that is not counted as a request.
local ffi = require("ffi")
ffi.cdef("typedef struct { long s; long us; } moment; int gettimeofday(moment *, void *);")

local moment = ffi.new("moment")
local requests, turn, seconds, began, threads = {}, 0, 0, nil, {}
sent, answered, failed, status_seen, elapsed = 0, 0, 0, 0, 0

local function now()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.s) + tonumber(moment.us) / 1e6
end

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, nil, body))
  end
  seconds = tonumber(args[2])
end

-- Called before each request of each connection.
function delay()
  began = began or now()
  if now() - began < seconds then
    sent = sent + 1
    return 0
  end
  if answered == sent and elapsed == 0 then
    elapsed = now() - began
    print("drained")
    io.stdout:flush()
  end
  return 1e7
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status)
  answered = answered + 1
  if status ~= 200 then
    failed, status_seen = failed + 1, status
  end
end

function done(summary, latency)
  local thread, errors = threads[1], summary.errors
  print(string.format(
    '{"answered":%d,"failed":%d,"status":%d,"lost":%d,"seconds":%f,"p50":%d,"p95":%d,"p99":%d}',
    thread:get("answered"), thread:get("failed"), thread:get("status_seen"),
    errors.connect + errors.read + errors.write + errors.timeout + thread:get("sent") - thread:get("answered"),
    thread:get("elapsed"), latency:percentile(50), latency:percentile(95), latency:percentile(99)
  ))
end
